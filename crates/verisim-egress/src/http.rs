//! The head of an HTTP/1 request. It is written out anew, so a server reads it as the proxy did.

use verisim_gate::{Rule, Target};

use crate::body::Body;
use crate::client::Parsed;
use crate::fault::{Fault, TOO_LARGE};
use crate::{Credential, Program, Refusal};

pub(crate) const HEADERS_MAX: usize = 256;
const FRAMING_HEADERS: [&str; 3] = ["host", "content-length", "transfer-encoding"];
/// With these, a credential could come back compressed or in parts, and so pass the mask.
const UNMASKABLE_HEADERS: [&str; 4] = ["accept-encoding", "te", "range", "if-range"];
const SUMMARY_CHARS_MAX: usize = 80;

pub(crate) struct Head {
    pub(crate) method: String,
    uri: String,
    minor_version: u8,
    headers: Vec<(String, Vec<u8>)>,
    pub(crate) body: Body,
}

impl Head {
    pub(crate) fn parse(bytes: &[u8]) -> Parsed<Self> {
        let mut space = vec![httparse::EMPTY_HEADER; HEADERS_MAX.min(bytes.len() / 3)];
        let mut request = httparse::Request::new(&mut space);
        let length = match request.parse(bytes) {
            Ok(httparse::Status::Complete(length)) => length,
            Ok(httparse::Status::Partial) => return Ok(None),
            Err(httparse::Error::TooManyHeaders) => {
                return Err(Fault::unreadable(
                    TOO_LARGE,
                    format_args!("it has over {HEADERS_MAX} headers"),
                ));
            }
            Err(error) => {
                return Err(Fault::malformed(format_args!(
                    "it is not HTTP/1 or SOCKS5 ({error})"
                )));
            }
        };
        let mut head = Self {
            method: request.method.unwrap_or_default().into(),
            uri: request.path.unwrap_or_default().into(),
            minor_version: request.version.unwrap_or_default(),
            headers: request
                .headers
                .iter()
                .map(|header| (header.name.into(), header.value.into()))
                .collect(),
            body: Body::Bytes(0),
        };
        head.body = head
            .framing()
            .ok_or_else(|| Fault::malformed("the length of its body is ambiguous"))?;
        Ok(Some((head, length)))
    }

    pub(crate) fn is_connect(&self) -> bool {
        self.method == "CONNECT"
    }

    pub(crate) fn wants_upgrade(&self) -> bool {
        self.has("upgrade")
    }

    /// Whether it offers HTTP/2 or TLS, as Java's clients do, and is content with neither.
    pub(crate) fn offers_upgrade(&self) -> bool {
        self.values("upgrade")
            .any(|value| value == b"h2c" || value.starts_with(b"TLS/"))
    }

    pub(crate) fn decline_upgrade(&mut self) {
        self.remove(&["upgrade", "http2-settings", "connection"]);
    }

    /// Libraries such as libgit2 pass for git, but add their own name in brackets.
    pub(crate) fn program(&self) -> Program {
        let is_git = |agent: &[u8]| agent.starts_with(b"git/") && !agent.contains(&b'(');
        if self.values("user-agent").any(is_git) {
            return Program::Git;
        }
        Program::Other
    }

    /// With its query.
    pub(crate) fn path(&self) -> &str {
        self.split_url().map_or(&self.uri, |(_, path)| path)
    }

    /// For a message. The query is left out, as it often has a key.
    pub(crate) fn summary(&self) -> String {
        let file = self.path().split('?').next().unwrap_or_default();
        let line = format!("{} {file}", self.method);
        let start: String = line.escape_default().take(SUMMARY_CHARS_MAX).collect();
        format!("`{start}`")
    }

    /// Replaces placeholders in headers, and makes sure that the answer can be masked. An address or a body keeps
    /// its placeholders, since a host may publish those.
    pub(crate) fn add_credentials(
        &mut self,
        credentials: &[Credential],
        is_encrypted: bool,
    ) -> Result<(), Fault> {
        if self.wants_upgrade() {
            let message = "Use plain requests. This host is given a credential, which could come back unmasked \
                           in another protocol.";
            return Err(Refusal::new(Rule::NetworkCredential, message).into());
        }
        self.remove(&UNMASKABLE_HEADERS);
        self.headers
            .push(("Accept-Encoding".into(), b"identity".into()));
        for credential in credentials {
            for (_, value) in &mut self.headers {
                let Some(real) = credential.put_into(value) else {
                    continue;
                };
                if credential.needs_tls && !is_encrypted {
                    let message = format!(
                        "Use https://, or the user can name this port in `network.credentials`. {} is not sent \
                         without TLS.",
                        credential.variable
                    );
                    return Err(Refusal::new(Rule::NetworkCredential, message).into());
                }
                *value = real;
            }
        }
        Ok(())
    }

    /// Where a request to a proxy is to go.
    pub(crate) fn target(&self) -> Result<Target, Fault> {
        let target = match self.split_url() {
            _ if self.is_connect() => self.uri.parse(),
            Some((authority, _)) if host_of(authority) == authority => Target::new(authority, 80),
            Some((authority, _)) => authority.parse(),
            None => {
                return Err(Fault::malformed(
                    "a proxy takes a full http:// URL, or CONNECT for anything else",
                ));
            }
        };
        target.map_err(Fault::malformed)
    }

    /// A server that has many names must not be asked for another than the one that was judged.
    pub(crate) fn check_host(&self, target: &Target) -> Result<(), Fault> {
        let is_path = self.uri.starts_with('/') || self.uri == "*";
        let in_url = (!is_path).then(|| {
            self.split_url()
                .map_or(&*self.uri, |(authority, _)| authority)
        });
        let is_other = |authority: &&[u8]| {
            !str::from_utf8(authority)
                .is_ok_and(|authority| is_same_host(host_of(authority).as_bytes(), target))
        };
        match self
            .values("host")
            .chain(in_url.map(str::as_bytes))
            .find(is_other)
        {
            Some(other) => Err(Fault::mismatch("request's host", other, target)),
            None => Ok(()),
        }
    }

    /// For the server itself, or with `upstream_headers` for another proxy.
    pub(crate) fn rewritten(
        &self,
        target: &Target,
        upstream_headers: Option<&str>,
    ) -> Result<Vec<u8>, Fault> {
        if upstream_headers.is_some() && self.method.eq_ignore_ascii_case("TRACE") {
            return Err(Fault::malformed(
                "TRACE would echo the upstream proxy's password",
            ));
        }
        let authority = target.to_string();
        let authority = authority.strip_suffix(":80").unwrap_or(&authority);
        let origin = upstream_headers
            .map(|_| format!("http://{authority}"))
            .unwrap_or_default();
        let (slash, path) = match self.split_url() {
            Some((_, path)) => (if path.starts_with('/') { "" } else { "/" }, path),
            None => ("", &*self.uri),
        };
        let (method, version, extra) = (
            &self.method,
            self.minor_version,
            upstream_headers.unwrap_or_default(),
        );
        let mut bytes = format!("{method} {origin}{slash}{path} HTTP/1.{version}\r\n").into_bytes();
        let host = (
            "Host",
            self.values("host").next().unwrap_or(authority.as_bytes()),
        );
        let is_passed = |name: &str| {
            !["host", "proxy-connection", "proxy-authorization"]
                .iter()
                .any(|own| name.eq_ignore_ascii_case(own))
        };
        let others = self
            .headers
            .iter()
            .filter(|(name, _)| is_passed(name))
            .map(|(name, value)| (&**name, &**value));
        for (name, value) in [host].into_iter().chain(others) {
            [name.as_bytes(), b": ", value, b"\r\n"]
                .iter()
                .for_each(|part| bytes.extend_from_slice(part));
        }
        bytes.extend(extra.bytes().chain(*b"\r\n"));
        Ok(bytes)
    }

    /// `None` where two readers could disagree on where the next request begins.
    fn framing(&self) -> Option<Body> {
        let mut dropped_on_the_way = self
            .values("connection")
            .flat_map(|value| value.split(|byte| *byte == b','));
        let is_framing = |name: &[u8]| {
            FRAMING_HEADERS
                .iter()
                .any(|own| name.eq_ignore_ascii_case(own.as_bytes()))
        };
        if dropped_on_the_way.any(|name| is_framing(name.trim_ascii())) {
            return None;
        }
        let lengths: Vec<_> = self.values("content-length").collect();
        match (
            &*lengths,
            &*self.values("transfer-encoding").collect::<Vec<_>>(),
        ) {
            ([], []) => Some(Body::Bytes(0)),
            ([length], []) if length.iter().all(u8::is_ascii_digit) => {
                str::from_utf8(length).ok()?.parse().ok().map(Body::Bytes)
            }
            ([], [coding])
                if coding.eq_ignore_ascii_case(b"chunked") && self.minor_version == 1 =>
            {
                Some(Body::Chunked)
            }
            _ => None,
        }
    }

    /// The authority and the rest of an `http://` URL.
    fn split_url(&self) -> Option<(&str, &str)> {
        let (_, rest) = self
            .uri
            .split_once("://")
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("http"))?;
        let (authority, path) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        Some((authority.rsplit('@').next()?, path))
    }

    fn remove(&mut self, names: &[&str]) {
        self.headers.retain(|(name, _)| {
            !names
                .iter()
                .any(|unwanted| name.eq_ignore_ascii_case(unwanted))
        });
    }

    pub(crate) fn has(&self, header: &str) -> bool {
        self.values(header).next().is_some()
    }

    pub(crate) fn values(&self, wanted: &str) -> impl Iterator<Item = &[u8]> {
        self.headers
            .iter()
            .filter(move |(name, _)| name.eq_ignore_ascii_case(wanted))
            .map(|(_, value)| &**value)
    }
}

/// In any spelling. `localhost` is the same as its addresses.
pub(crate) fn is_same_host(host: &[u8], target: &Target) -> bool {
    let named = str::from_utf8(host)
        .ok()
        .and_then(|host| Target::new(host, target.port()).ok());
    named.is_some_and(|named| {
        named == *target
            || named
                .known_addresses()
                .iter()
                .any(|ip| target.known_addresses().contains(ip))
    })
}

fn host_of(authority: &str) -> &str {
    let split = authority
        .rsplit_once(':')
        .filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit()));
    split.map_or(authority, |(host, _)| host)
}
