//! The proxy that the user's own machine has to go through. Its password never enters the sandbox.

use std::ffi::OsString;
use std::io::{self, Read};
use std::net::TcpStream;
use std::time::Duration;

use base64::Engine;
use verisim_gate::{HostRule, Target};

use crate::client::{HEAD_BYTES_MAX, write_all};
use crate::dial::Purpose;
use crate::socks;

const ANSWER_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct Upstreams {
    for_requests: Option<Result<Upstream, String>>,
    for_tunnels: Option<Result<Upstream, String>>,
    exceptions: Vec<HostRule>,
}

pub(crate) struct Upstream {
    pub(crate) proxy: Target,
    is_socks: bool,
    /// The user name and the password.
    login: Option<[Vec<u8>; 2]>,
}

impl Upstreams {
    pub(crate) fn new(variables: &[(OsString, OsString)]) -> Self {
        let set = |name: &str| {
            variables
                .iter()
                .find(|(key, value)| key == name && !value.is_empty())
        };
        let find = |name: &str| set(name).or_else(|| set(&name.to_uppercase()));
        let upstream = |name| {
            let (name, url) = find(name).or_else(|| find("all_proxy"))?;
            let parsed = Upstream::parse(url.to_string_lossy().trim());
            Some(
                parsed
                    .map_err(|why| format!("the user's {} cannot be used: {why}", name.display())),
            )
        };
        let exceptions = find("no_proxy")
            .map(|(_, list)| list.to_string_lossy())
            .unwrap_or_default();
        Self {
            for_requests: upstream("http_proxy"),
            for_tunnels: upstream("https_proxy"),
            exceptions: exceptions.split([',', ' ']).flat_map(exception).collect(),
        }
    }

    /// Loopback is this machine's own, so it never goes through another.
    pub(crate) fn choose(
        &self,
        target: &Target,
        purpose: Purpose,
    ) -> Result<Option<&Upstream>, String> {
        let is_direct = target.known_addresses().iter().any(|ip| ip.is_loopback())
            || self.exceptions.iter().any(|rule| rule.covers(target));
        // Node's plain requests come through a tunnel too.
        let is_plain =
            purpose == Purpose::Requests || (target.port() == 80 && self.for_tunnels.is_none());
        let chosen = if is_plain {
            &self.for_requests
        } else {
            &self.for_tunnels
        };
        chosen
            .as_ref()
            .filter(|_| !is_direct)
            .map(|parsed| parsed.as_ref().map_err(String::clone))
            .transpose()
    }
}

/// A name in `no_proxy` stands for itself and all below it, on any port unless it has one.
fn exception(entry: &str) -> impl Iterator<Item = HostRule> {
    let host = entry.trim_start_matches("*.").trim_start_matches('.');
    let spellings = [
        format!("{host}:*"),
        format!("*.{host}:*"),
        format!("[{host}]:*"),
        host.into(),
        format!("*.{host}"),
    ];
    spellings.into_iter().filter_map(|text| text.parse().ok())
}

impl Upstream {
    /// The error never repeats the URL, which may hold a password.
    fn parse(url: &str) -> Result<Self, String> {
        let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
        let (is_socks, usual_port) = match &*scheme.to_ascii_lowercase() {
            "http" => (false, 80),
            "socks5" | "socks5h" => (true, 1080),
            _ => return Err("only http:// and socks5:// proxies are supported".into()),
        };
        let (login, place) = rest
            .rsplit_once('@')
            .map_or((None, rest), |(login, place)| (Some(login), place));
        let authority = place.split('/').next().unwrap_or(place);
        let proxy = authority
            .parse()
            .or_else(|error| Target::new(authority, usual_port).map_err(|_| error));
        let login = login.map(|login| {
            let parts: [&str; 2] = login.split_once(':').unwrap_or((login, "")).into();
            parts.map(|part| percent_encoding::percent_decode_str(part).collect())
        });
        Ok(Self {
            proxy: proxy.map_err(|error| error.to_string())?,
            is_socks,
            login,
        })
    }

    /// The header lines to add, if each request goes to this proxy and not through a tunnel.
    pub(crate) fn request_headers(&self, purpose: Purpose) -> Option<String> {
        (!self.is_socks && purpose == Purpose::Requests).then(|| self.authorization())
    }

    /// Makes a fresh connection to this proxy lead to `target`.
    pub(crate) fn open(
        &self,
        stream: &TcpStream,
        target: &Target,
        purpose: Purpose,
    ) -> io::Result<()> {
        stream.set_read_timeout(Some(ANSWER_PATIENCE))?;
        match (self.is_socks, purpose) {
            (true, _) => socks::open(stream, target, self.login.as_ref())?,
            (false, Purpose::Tunnel) => self.connect(stream, target)?,
            (false, Purpose::Requests) => {}
        }
        stream.set_read_timeout(None)
    }

    fn connect(&self, mut stream: &TcpStream, target: &Target) -> io::Result<()> {
        let request = format!(
            "CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{}\r\n",
            self.authorization()
        );
        write_all(stream, request.as_bytes())?;
        // Byte by byte, since the target's own greeting may follow at once.
        let (mut answer, mut byte) = (Vec::new(), [0]);
        while !(answer.ends_with(b"\n\r\n") || answer.ends_with(b"\n\n")) {
            if answer.len() == HEAD_BYTES_MAX {
                return Err(io::Error::other("its answer has no end"));
            }
            stream.read_exact(&mut byte)?;
            answer.extend(byte);
        }
        let mut response = httparse::Response::new(&mut []);
        // Only the status matters, so there is no room for headers.
        let _ = response.parse(&answer);
        Err(io::Error::other(match response.code {
            Some(200..300) => return Ok(()),
            Some(407) => "it answered 407; check the user name and password in its URL".into(),
            Some(code) => format!("it answered {code}"),
            None => "its answer is not HTTP".into(),
        }))
    }

    fn authorization(&self) -> String {
        let encoded = self
            .login
            .as_ref()
            .map(|login| base64::prelude::BASE64_STANDARD.encode(login.join(&b':')));
        encoded
            .map(|encoded| format!("Proxy-Authorization: Basic {encoded}\r\n"))
            .unwrap_or_default()
    }
}
