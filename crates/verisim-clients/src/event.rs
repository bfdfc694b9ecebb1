//! What a client sends to a hook.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::error::{Error, Result};

/// The moments at which a client calls us.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Moment {
    Start,
    BeforeTool,
    AfterTool,
    Stop,
}

impl Moment {
    pub(crate) const ALL: [Self; 4] = [Self::Start, Self::BeforeTool, Self::AfterTool, Self::Stop];
}

/// One call of a hook. Clients send more fields than these.
#[derive(Debug, Deserialize)]
pub(crate) struct Event {
    pub(crate) session_id: String,
    /// For a subagent of Copilot CLI, the conversation that has started it.
    #[serde(default)]
    pub(crate) parent_agent_id: Option<String>,
    pub(crate) cwd: PathBuf,
    pub(crate) hook_event_name: String,
    #[serde(default)]
    pub(crate) transcript_path: Option<PathBuf>,
    #[serde(default)]
    pub(crate) tool_name: String,
    #[serde(default)]
    pub(crate) tool_input: Map<String, Value>,
    #[serde(default)]
    pub(crate) permission_mode: Option<String>,
    /// A hook has already sent the agent back in this turn.
    #[serde(default)]
    pub(crate) stop_hook_active: bool,
}

impl Event {
    /// A field that the tool's input must have.
    pub(crate) fn text(&self, field: &str) -> Result<&str> {
        self.optional_text(field)?
            .ok_or_else(|| Error::new(format!("the tool's input has no text in `{field}`")))
    }

    pub(crate) fn optional_text(&self, field: &str) -> Result<Option<&str>> {
        match self.tool_input.get(field) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(text)) => Ok(Some(text)),
            Some(_) => Err(Error::new(format!("the tool's `{field}` is not text"))),
        }
    }

    /// The first of these fields that is there. Clients rename them between versions.
    pub(crate) fn first_text(&self, fields: &[&str]) -> Result<Option<&str>> {
        for field in fields {
            if let Some(text) = self.optional_text(field)? {
                return Ok(Some(text));
            }
        }
        Ok(None)
    }

    /// Models write a flag as a string now and then, and clients accept that.
    pub(crate) fn is_set(&self, field: &str) -> bool {
        match self.tool_input.get(field) {
            Some(value) => value == true || value == "true",
            None => false,
        }
    }

    /// The tool's input, with other text in one field.
    pub(crate) fn input_with(&self, field: &str, text: &str) -> Map<String, Value> {
        let mut input = self.tool_input.clone();
        input.insert(field.into(), text.into());
        input
    }
}
