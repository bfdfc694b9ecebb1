//! Who asked for what, as the log has it.

use std::ffi::{OsStr, OsString};

use serde::{Deserialize, Serialize};
use verisim_evidence::{redact, redact_arguments};
use verisim_gate::path_text;
use verisim_shell::quote;

use super::here_documents::without_bodies;
use crate::action::Work;

/// A longer command is cut, and known by its hash.
const COMMAND_BYTES_MAX: usize = 16 << 10;

/// Who did it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Actor {
    Agent,
    Person,
    /// Verisim itself, as when it recovers a commit.
    Automation,
}

/// What was asked for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Deed {
    pub(super) kind: String,
    /// The command with secret-looking text redacted, a path, or the id of another change.
    pub(super) text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) directory: Option<String>,
}

impl Deed {
    pub(crate) fn new(kind: &str, text: impl Into<String>) -> Self {
        Self {
            kind: kind.into(),
            text: text.into(),
            directory: None,
        }
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// A command as it is, and anything else with its kind.
    pub(crate) fn described(&self) -> String {
        if ["shell", "program"].contains(&&*self.kind) {
            self.text.clone()
        } else {
            format!("{} {}", self.kind, self.text)
        }
    }

    pub(crate) fn background() -> Self {
        Self::new("background", "processes")
    }

    pub(crate) fn of_kind(self, kind: &str) -> Self {
        Self {
            kind: kind.into(),
            ..self
        }
    }

    pub(crate) fn of(work: &Work) -> Self {
        let name = |path| redact(&path_text(path)).into_owned();
        let (kind, mut text) = match work {
            Work::Shell(script) => ("shell", without_secrets(&path_text(script.as_ref()))),
            Work::Program(arguments) => ("program", command_line(arguments)),
            Work::Read(path) => ("read", name(path)),
            Work::Write(path, _) => ("write", name(path)),
            Work::Edit { path, .. } => ("edit", name(path)),
            Work::Delete(path) => ("delete", name(path)),
            Work::Tool { name, input } => ("tool", redact(&format!("{name} {input}")).into_owned()),
        };
        if text.len() > COMMAND_BYTES_MAX {
            let digest = verisim_stage::digest_of(text.as_bytes());
            text.truncate(text.floor_char_boundary(COMMAND_BYTES_MAX));
            text.push_str(&format!(" [cut; the whole has SHA-256 {digest}]"));
        }
        Self::new(kind, text)
    }
}

fn without_secrets(script: &str) -> String {
    redact(&without_bodies(script)).into_owned()
}

fn command_line(arguments: &[OsString]) -> String {
    let texts = arguments
        .iter()
        .map(|word| without_bodies(&path_text(word.as_ref())));
    let words = redact_arguments(&texts.collect::<Vec<_>>());
    let words: Vec<_> = words.iter().map(|word| quote(word)).collect();
    words.join(" ")
}

pub(crate) fn quoted(word: &OsStr) -> String {
    quote(&path_text(word.as_ref()))
}

impl Actor {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Person => "person",
            Self::Automation => "automation",
        }
    }
}
