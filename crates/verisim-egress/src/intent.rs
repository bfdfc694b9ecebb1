//! Tells an HTTP request that reads from one that may change something.

use percent_encoding::percent_decode_str;

use crate::body::Body;
use crate::git::{RECEIVE_PACK, UPLOAD_PACK};
use crate::http::Head;

/// Web frameworks take the method from these.
const METHOD_OVERRIDES: [&str; 3] = [
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
];
const FETCH_CONTENT: &[u8] = b"application/x-git-upload-pack-request";

/// What a request is for.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Intent {
    /// GET or HEAD with nothing more, or git's fetch.
    Read,
    /// The question with which git begins a push.
    BeforePush,
    /// A push to the repository at this path.
    Push(String),
    /// Anything else.
    Write,
}

impl Intent {
    pub(crate) fn of(head: &Head) -> Self {
        let intent = Self::of_line(&head.method, head.path());
        let asks_for_more =
            head.wants_upgrade() || METHOD_OVERRIDES.iter().any(|name| head.has(name));
        match intent {
            Self::Push(_) => intent,
            _ if asks_for_more => Self::Write,
            Self::Write if is_fetch(head) => Self::Read,
            _ if !matches!(head.body, Body::Bytes(0)) => Self::Write,
            _ => intent,
        }
    }

    /// As far as the first line tells, if `bytes` begin with a whole one.
    pub(crate) fn of_start(bytes: &[u8]) -> Option<Self> {
        let mut request = httparse::Request::new(&mut []);
        // Whatever is wrong after the version is for the caller to find.
        let _ = request.parse(bytes);
        request.version?;
        let path = request.path?;
        if path.ends_with(UPLOAD_PACK) {
            return Some(Self::Read);
        }
        Some(Self::of_line(request.method?, path))
    }

    fn of_line(method: &str, path: &str) -> Self {
        // A server decodes the path before it looks at it.
        let path = percent_decode_str(path).decode_utf8_lossy();
        if matches!(method, "GET" | "HEAD") {
            let is_before_push = path.contains(&format!("service={RECEIVE_PACK}"));
            return if is_before_push {
                Self::BeforePush
            } else {
                Self::Read
            };
        }
        let file = path
            .split('?')
            .next()
            .unwrap_or_default()
            .trim_end_matches('/');
        match file.strip_suffix(RECEIVE_PACK) {
            Some(repository) => Self::Push(repository.into()),
            None => Self::Write,
        }
    }
}

fn is_fetch(head: &Head) -> bool {
    let path = head.path();
    // After one of these, a server may take the rest for no part of the path.
    let is_plain =
        !percent_decode_str(path).any(|byte| b"?#;".contains(&byte) || byte.is_ascii_control());
    head.method == "POST"
        && is_plain
        && path.rsplit('/').next() == Some(UPLOAD_PACK)
        && head.values("content-type").eq([FETCH_CONTENT])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_get_or_head_and_gits_fetch_are_reads() {
        let fetch = "Content-Type: application/x-git-upload-pack-request\r\nContent-Length: 4\r\n";
        let table = [
            ("GET /a?b", "", Intent::Read),
            ("HEAD /a", "Content-Length: 0\r\n", Intent::Read),
            ("POST /r.git/git-upload-pack", fetch, Intent::Read),
            ("GET /a", "Content-Length: 1\r\n", Intent::Write),
            ("GET /a", "Transfer-Encoding: chunked\r\n", Intent::Write),
            ("GET /a", "Upgrade: websocket\r\n", Intent::Write),
            (
                "GET /a",
                "X-HTTP-Method-Override: DELETE\r\n",
                Intent::Write,
            ),
            ("DELETE /a", "", Intent::Write),
            ("get /a", "", Intent::Write),
            ("POST /r.git/git-upload-pack", "", Intent::Write),
            ("PUT /r.git/git-upload-pack", fetch, Intent::Write),
            ("POST /erase?/git-upload-pack", fetch, Intent::Write),
            ("POST /erase%3B/git-upload-pack", fetch, Intent::Write),
            (
                "GET /r/info/refs?service=git-receive-pack",
                "",
                Intent::BeforePush,
            ),
            (
                "POST /r/git-receive%2Dpack?a",
                "",
                Intent::Push("/r/".into()),
            ),
        ];
        for (line, headers, wanted) in table {
            let text = format!("{line} HTTP/1.1\r\n{headers}\r\n");
            let (head, _) = Head::parse(text.as_bytes()).unwrap().unwrap();
            assert_eq!(Intent::of(&head), wanted, "{text}");
        }
    }
}
