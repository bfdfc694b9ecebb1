//! Planners behind an HTTP endpoint.

mod dialect;
mod retry;

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use ureq::http::{Response, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use self::dialect::Dialect;
use crate::error::excerpt;
use crate::{Plan, PlanError, Planner, Request};

/// These three are what the providers' own clients use.
const TIMEOUT: Duration = Duration::from_secs(600);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const RETRIES: u32 = 2;
const ANSWER_BYTES_MAX: u64 = 16 << 20;
const QUOTED_CHARS_MAX: usize = 300;
/// A shorter key is a placeholder for a server that wants none, and may be an ordinary word of a plan.
const SECRET_BYTES_MIN: usize = 12;

/// A language model behind an OpenAI-compatible endpoint, or Anthropic's.
///
/// Lost connections, timeouts and the statuses 408, 409, 429 and 5xx are tried again, after the wait that the
/// server asks for or else a growing one. Redirects are never followed, and the key appears in no message.
#[derive(Clone)]
#[must_use]
pub struct RemotePlanner {
    dialect: Dialect,
    model: String,
    endpoint: String,
    key: Option<String>,
    timeout: Duration,
    retries: u32,
}

impl RemotePlanner {
    /// Asks `model` through chat completions, which OpenAI, Ollama, llama.cpp and vLLM serve.
    pub fn openai(model: impl Into<String>) -> Self {
        Self::new(Dialect::OpenAi, model.into())
    }

    /// Asks `model` through Anthropic's Messages API.
    pub fn anthropic(model: impl Into<String>) -> Self {
        Self::new(Dialect::Anthropic, model.into())
    }

    /// Uses this base URL, such as `http://localhost:11434/v1`, instead of the provider's own.
    pub fn endpoint(self, url: impl Into<String>) -> Self {
        Self {
            endpoint: url.into(),
            ..self
        }
    }

    /// Sends this API key.
    pub fn key(self, key: impl Into<String>) -> Self {
        Self {
            key: Some(key.into().trim().to_owned()).filter(|key| !key.is_empty()),
            ..self
        }
    }

    /// Gives up one try after this long. The default is ten minutes.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Tries again this many times at most. The default is 2.
    pub fn retries(self, retries: u32) -> Self {
        Self { retries, ..self }
    }

    fn new(dialect: Dialect, model: String) -> Self {
        let endpoint = dialect.default_endpoint().into();
        Self {
            dialect,
            model,
            endpoint,
            key: None,
            timeout: TIMEOUT,
            retries: RETRIES,
        }
    }

    fn url(&self) -> Result<Uri, PlanError> {
        let is_web =
            |url: &Uri| matches!(url.scheme_str(), Some("http" | "https")) && url.host().is_some();
        let problem =
            "the planner's endpoint is not a URL; give one such as http://localhost:11434/v1";
        self.dialect
            .url(self.endpoint.trim())
            .parse()
            .ok()
            .filter(is_web)
            .ok_or(PlanError::planner(problem))
    }

    fn check_key(&self) -> Result<(), PlanError> {
        match &self.key {
            Some(key) if !key.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err(PlanError::planner(
                    "the API key holds a space or another odd character; copy it again",
                ))
            }
            None if self.endpoint == self.dialect.default_endpoint() => {
                Err(PlanError::planner(format!(
                    "the provider needs an API key; set {}, or name another endpoint",
                    self.dialect.key_variable()
                )))
            }
            _ => Ok(()),
        }
    }

    fn agent(&self, url: &Uri) -> ureq::Agent {
        let mut config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(0)
            .user_agent(concat!("verisim/", env!("CARGO_PKG_VERSION")))
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_global(Some(self.timeout));
        let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
        if host == "localhost"
            || host
                .parse::<IpAddr>()
                .is_ok_and(|address| address.is_loopback())
        {
            config = config.proxy(None);
        }
        let roots = rustls_native_certs::load_native_certs().certs;
        let roots: Vec<_> = roots
            .iter()
            .map(|root| Certificate::from_der(root).to_owned())
            .collect();
        #[allow(
            deprecated,
            reason = "it lacks post-quantum key exchange, but is the one that the log already uses"
        )]
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
            .root_certs(RootCerts::new_with_certs(&roots));
        config.tls_config(tls.build()).build().into()
    }

    fn send(
        &self,
        agent: &ureq::Agent,
        url: &Uri,
        body: &str,
    ) -> Result<Response<String>, ureq::Error> {
        let headers = self.dialect.headers(self.key.as_deref());
        let request = headers
            .iter()
            .fold(agent.post(url), |request, (name, value)| {
                request.header(*name, value)
            });
        let (head, mut body) = request
            .content_type("application/json")
            .send(body)?
            .into_parts();
        let text = body
            .with_config()
            .limit(ANSWER_BYTES_MAX)
            .lossy_utf8(true)
            .read_to_string()?;
        let secret = self
            .key
            .as_ref()
            .filter(|key| key.len() >= SECRET_BYTES_MIN || !head.status.is_success());
        Ok(Response::from_parts(
            head,
            secret
                .iter()
                .fold(text, |text, key| text.replace(*key, "[key]")),
        ))
    }

    fn complaint(&self, response: &Response<String>) -> String {
        let body: Value = serde_json::from_str(response.body()).unwrap_or_default();
        let message = [&body["error"]["message"], &body["error"], &body["message"]]
            .into_iter()
            .find_map(Value::as_str);
        let said = excerpt(message.unwrap_or(response.body()), QUOTED_CHARS_MAX);
        match response.status().as_u16() {
            // Servers quote parts of a key that they refuse.
            status @ (401 | 403) => {
                format!(
                    "refused the API key ({status}); check {}",
                    self.dialect.key_variable()
                )
            }
            status @ 300..=399 => {
                format!("redirects ({status}), which could leak the key; name the final endpoint")
            }
            status @ (408 | 409 | 429 | 500..) => {
                format!("answered {status} {said}; try again later")
            }
            status => format!("answered {status} {said}; check the endpoint and the model's name"),
        }
    }
}

impl Planner for RemotePlanner {
    fn plan(&mut self, request: &Request) -> Result<Plan, PlanError> {
        self.check_key()?;
        let url = self.url()?;
        let (agent, body) = (
            self.agent(&url),
            self.dialect.body(&self.model, request).to_string(),
        );
        let mut tries = 1;
        let problem = loop {
            let (wait, problem) = match self.send(&agent, &url, &body) {
                Ok(response) if response.status().is_success() => {
                    return Plan::from_answer(&self.dialect.answer(response.body())?);
                }
                Ok(response) => (
                    retry::after_response(&response, tries),
                    self.complaint(&response),
                ),
                Err(error) => (
                    retry::after_error(&error, tries),
                    format!("gave no answer ({error}); check that it is up"),
                ),
            };
            match wait.filter(|_| tries <= self.retries) {
                Some(wait) => std::thread::sleep(wait),
                None => break problem,
            }
            tries += 1;
        };
        // The rest of a URL may hold a password.
        let port = url
            .port()
            .map(|port| format!(":{port}"))
            .unwrap_or_default();
        let tried = if tries > 1 {
            format!(", tried {tries} times,")
        } else {
            String::new()
        };
        Err(PlanError::planner(format!(
            "the planner at {}{port}{tried} {problem}",
            url.host().unwrap_or_default()
        )))
    }
}

impl fmt::Debug for RemotePlanner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemotePlanner")
            .field("dialect", &self.dialect)
            .field("model", &self.model)
            .finish_non_exhaustive()
    }
}
