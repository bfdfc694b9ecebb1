//! How the two APIs differ. Neither is sent sampling parameters, which newer models refuse.

use serde_json::{Value, json};

use crate::error::excerpt;
use crate::{PlanError, Request};

const ANTHROPIC_VERSION: &str = "2026-10-21";
/// Anthropic requires a limit.
const ANSWER_TOKENS_MAX: u32 = 16_000;
const QUOTED_CHARS_MAX: usize = 100;

#[derive(Clone, Copy, Debug)]
pub(super) enum Dialect {
    OpenAi,
    Anthropic,
}

impl Dialect {
    pub(super) fn default_endpoint(self) -> &'static str {
        match self {
            Self::OpenAi => "https://api.openai.com/v1",
            Self::Anthropic => "https://api.anthropic.com",
        }
    }

    pub(super) fn key_variable(self) -> &'static str {
        match self {
            Self::OpenAi => "OPENAI_API_KEY",
            Self::Anthropic => "ANTHROPIC_API_KEY",
        }
    }

    /// People give the server alone, its `/v1`, or the whole path.
    pub(super) fn url(self, endpoint: &str) -> String {
        let (base, query) = endpoint.split_at(endpoint.find('?').unwrap_or(endpoint.len()));
        let base = base.trim_end_matches('/');
        let has_path = base.matches('/').count() > 2;
        let path = match self {
            Self::OpenAi if base.ends_with("/chat/completions") => "",
            Self::OpenAi if has_path => "/chat/completions",
            Self::OpenAi => "/v1/chat/completions",
            Self::Anthropic if base.ends_with("/v1/messages") => "",
            Self::Anthropic if base.ends_with("/v1") => "/messages",
            Self::Anthropic => "/v1/messages",
        };
        [base, path, query].concat()
    }

    pub(super) fn headers(self, key: Option<&str>) -> Vec<(&'static str, String)> {
        match self {
            Self::OpenAi => {
                Vec::from_iter(key.map(|key| ("authorization", format!("Bearer {key}"))))
            }
            Self::Anthropic => {
                let version = ("anthropic-version", ANTHROPIC_VERSION.into());
                key.map(|key| ("x-api-key", key.into()))
                    .into_iter()
                    .chain([version])
                    .collect()
            }
        }
    }

    pub(super) fn body(self, model: &str, request: &Request) -> Value {
        let user = json!({"role": "user", "content": request.prompt()});
        match self {
            Self::OpenAi => {
                json!({"model": model, "messages": [{"role": "system", "content": request.instructions()}, user]})
            }
            Self::Anthropic => json!({
                "model": model, "max_tokens": ANSWER_TOKENS_MAX, "system": request.instructions(), "messages": [user],
            }),
        }
    }

    /// The model's text, if it got to say all of it.
    pub(super) fn answer(self, body: &str) -> Result<String, PlanError> {
        let reply: Value = serde_json::from_str(body).unwrap_or_default();
        let (content, ending) = match self {
            Self::OpenAi => (
                &reply["choices"][0]["message"]["content"],
                &reply["choices"][0]["finish_reason"],
            ),
            Self::Anthropic => (&reply["content"], &reply["stop_reason"]),
        };
        let declined = reply["choices"][0]["message"]["refusal"]
            .as_str()
            .is_some_and(|why| !why.is_empty());
        match (
            if declined {
                Some("refusal")
            } else {
                ending.as_str()
            },
            content,
        ) {
            (Some("length" | "max_tokens" | "model_context_window_exceeded"), _) => Err(
                PlanError::answer("it was cut off at the model's limit; ask for less at once"),
            ),
            (Some("refusal" | "content_filter"), _) => {
                Err(PlanError::answer("the model declined; ask in other words"))
            }
            (_, Value::String(text)) => Ok(text.clone()),
            (_, Value::Array(blocks)) => Ok(blocks
                .iter()
                .filter(|block| block["type"] == "text")
                .filter_map(|block| block["text"].as_str())
                .collect()),
            _ => Err(PlanError::answer(format!(
                "{} is no reply of this API; check the endpoint and the kind of planner",
                excerpt(body, QUOTED_CHARS_MAX)
            ))),
        }
    }
}
