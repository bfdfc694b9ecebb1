//! Whether to try again, and when, as both providers prescribe.

use std::io::ErrorKind;
use std::time::{Duration, SystemTime};

use ureq::http::Response;

const FIRST_WAIT_SECONDS: f64 = 0.5;
const WAIT_SECONDS_MAX: f64 = 8.0;
/// A server that asks for a longer wait is not tried again, neither then nor sooner.
const ASKED_SECONDS_MAX: f64 = 120.0;
/// These come as 429 too, but waiting brings no money back.
const OUT_OF_FUNDS: [&str; 3] = [
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit_reached",
];

/// The wait before the next try, if `response` to try number `tries` is worth another.
pub(super) fn after_response(response: &Response<String>, tries: u32) -> Option<Duration> {
    let header = |name| response.headers().get(name)?.to_str().ok().map(str::trim);
    let is_transient = matches!(response.status().as_u16(), 408 | 409 | 429 | 500..)
        && !OUT_OF_FUNDS
            .iter()
            .any(|code| response.body().contains(code));
    if !header("x-should-retry")
        .and_then(|advice| advice.parse().ok())
        .unwrap_or(is_transient)
    {
        return None;
    }
    let number = |name| {
        header(name)?
            .parse::<f64>()
            .ok()
            .filter(|number| *number > 0.0)
    };
    let until = |date| {
        httpdate::parse_http_date(date)
            .ok()?
            .duration_since(SystemTime::now())
            .ok()
    };
    let asked = number("retry-after-ms")
        .map(|milliseconds| milliseconds / 1000.0)
        .or(number("retry-after"))
        .or_else(|| Some(until(header("retry-after")?)?.as_secs_f64()));
    match asked {
        Some(seconds) => (seconds <= ASKED_SECONDS_MAX).then(|| Duration::from_secs_f64(seconds)),
        None => Some(backoff(tries)),
    }
}

pub(super) fn after_error(error: &ureq::Error, tries: u32) -> Option<Duration> {
    let is_transient = match error {
        // That is how a bad certificate arrives.
        ureq::Error::Io(error) => error.kind() != ErrorKind::InvalidData,
        ureq::Error::Timeout(_) | ureq::Error::ConnectionFailed | ureq::Error::HostNotFound => true,
        _ => false,
    };
    is_transient.then(|| backoff(tries))
}

/// Doubles each time, less up to a quarter so that clients do not return together.
fn backoff(tries: u32) -> Duration {
    let seconds = (FIRST_WAIT_SECONDS * f64::from(tries - 1).exp2()).min(WAIT_SECONDS_MAX);
    Duration::from_secs_f64(seconds * (1.0 - fastrand::f64() / 4.0))
}
