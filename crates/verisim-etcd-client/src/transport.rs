//! One request to one endpoint, and what its failure means.

use std::io::ErrorKind;
use std::time::Duration;

use serde::Deserialize;
use ureq::{Agent, Timeout};

use crate::error::{Cause, Error};
use crate::tls::Tls;

const ANSWER_BYTES_MAX: u64 = 64 << 20;
const QUOTED_LETTERS_MAX: usize = 200;

/// gRPC's codes for invalid argument, not found, permission denied, failed precondition, out of range and
/// unauthenticated. "Resource exhausted" is absent: etcd applies the write that fills its quota.
const REFUSALS: [u32; 6] = [3, 5, 7, 9, 11, 16];

pub(crate) struct Request<'a> {
    pub(crate) path: &'a str,
    pub(crate) body: &'a str,
    pub(crate) kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    LocalRead,
    QuorumRead,
    Write,
}

#[derive(Deserialize)]
struct Failure {
    code: u32,
    message: String,
}

pub(crate) fn agent(timeout: Duration, tls: Option<Tls>) -> Agent {
    let mut config = Agent::config_builder()
        .proxy(None)
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_global(Some(timeout))
        // Shorter, so that a connection that was never made can be told from a lost answer.
        .timeout_connect(Some(timeout / 2));
    if let Some(Tls(tls)) = tls {
        config = config.tls_config(tls);
    }
    config.build().into()
}

pub(crate) fn send(
    agent: &Agent,
    endpoint: &str,
    token: Option<&str>,
    request: &Request<'_>,
) -> Result<Vec<u8>, Error> {
    let mut post = agent.post(format!("{endpoint}/v3/{}", request.path));
    if request.kind != Kind::LocalRead {
        // A member without a leader then refuses at once, where it would otherwise hold on to the request.
        post = post.header("Grpc-Metadata-hasleader", "true");
    }
    if let Some(token) = token {
        post = post.header("Authorization", token);
    }
    let broken = |cause| broken(endpoint, cause);
    let mut response = post.send(request.body).map_err(broken)?;
    let answer = response
        .body_mut()
        .with_config()
        .limit(ANSWER_BYTES_MAX)
        .read_to_vec()
        .map_err(broken)?;
    match response.status().as_u16() {
        200 => Ok(answer),
        status => Err(failure(endpoint, status, &answer)),
    }
}

fn broken(endpoint: &str, source: ureq::Error) -> Error {
    let message = format!("{endpoint}: {source}");
    match &source {
        ureq::Error::BodyExceedsLimit(_) => Error::Oversized,
        _ if was_never_sent(&source) => Error::Unavailable(Cause::with_source(message, source)),
        ureq::Error::Timeout(_) => {
            let message = format!("{endpoint}: no answer in time");
            Error::Unknown(Cause::with_source(message, source))
        }
        _ => Error::Unknown(Cause::with_source(message, source)),
    }
}

fn was_never_sent(error: &ureq::Error) -> bool {
    match error {
        ureq::Error::HostNotFound
        | ureq::Error::ConnectionFailed
        | ureq::Error::Timeout(Timeout::Resolve | Timeout::Connect) => true,
        ureq::Error::Io(cause) => cause.kind() == ErrorKind::ConnectionRefused,
        _ => false,
    }
}

fn failure(endpoint: &str, status: u16, answer: &[u8]) -> Error {
    let quote = |text: &str| {
        let text: String = text.trim().chars().take(QUOTED_LETTERS_MAX).collect();
        let text = text.replace(char::is_control, " ");
        Cause::new(format!("{endpoint}: {text}"))
    };
    match serde_json::from_slice(answer) {
        Ok(Failure { message, .. }) if message == "etcdserver: no leader" => {
            Error::Unavailable(quote(&message))
        }
        Ok(Failure { code, message }) if REFUSALS.contains(&code) => {
            Error::Refused(quote(&message))
        }
        Ok(Failure { message, .. }) => Error::Unknown(quote(&message)),
        Err(_) if status == 404 => Error::Refused(quote(
            "it has no JSON gateway; start etcd with `--enable-grpc-gateway`",
        )),
        Err(_) => {
            let message = quote(&format!(
                "HTTP {status} {}",
                String::from_utf8_lossy(answer)
            ));
            // A proxy may give up with any other status after it has passed the request on.
            if matches!(status, 300..=405 | 407 | 411..=415 | 429 | 431) {
                Error::Refused(message)
            } else {
                Error::Unknown(message)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Error, failure};

    #[test]
    fn a_proxy_that_gives_up_leaves_the_outcome_unknown() {
        let is_unknown = |status| matches!(failure("proxy", status, b"sorry"), Error::Unknown(_));
        assert_eq!(
            [403, 408, 499, 504].map(is_unknown),
            [false, true, true, true]
        );
    }
}
