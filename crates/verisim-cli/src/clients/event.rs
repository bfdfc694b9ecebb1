//! What a client sends to a hook.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::commands::Result;

#[derive(Deserialize)]
pub(super) struct Event {
    pub(super) session_id: String,
    pub(super) cwd: PathBuf,
    pub(super) hook_event_name: String,
    #[serde(default)]
    pub(super) tool_name: String,
    #[serde(default)]
    pub(super) tool_input: Map<String, Value>,
    #[serde(default)]
    pub(super) stop_hook_active: bool,
}

impl Event {
    pub(super) const BYTES_MAX: u64 = 128 << 20;

    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        let event: Self =
            serde_json::from_slice(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes)).map_err(
                |error| format!("the event is not a client's JSON, of at most 128 MiB: {error}"),
            )?;
        match event.cwd.is_absolute() && !event.session_id.is_empty() {
            true => Ok(event),
            false => Err("the event lacks a session or an absolute `cwd`".into()),
        }
    }

    pub(super) fn text(&self, field: &str) -> Result<&str> {
        Ok(self
            .optional(field)?
            .ok_or_else(|| format!("the tool's input has no text in `{field}`"))?)
    }

    pub(super) fn optional(&self, field: &str) -> Result<Option<&str>> {
        match self.tool_input.get(field) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(text)) => Ok(Some(text)),
            Some(_) => Err(format!("the tool's `{field}` is not text").into()),
        }
    }

    pub(super) fn is_set(&self, field: &str) -> bool {
        self.tool_input
            .get(field)
            .is_some_and(|value| value == true || value == "true")
    }
}
