//! The list of clients. Commands, help and messages all take theirs from here.
//!
//! opencode is left out on purpose. In 1.19.5 it skips a plugin that fails to load, its own permission rules would see
//! only the rewritten command, and no hook can keep its agent from stopping, which contracts need.

mod claude;
mod codex;
mod copilot;
mod gemini;

use crate::client::{Client, Prompts};
use crate::profile::Profile;

const CLIENTS: &[&dyn Client] = &[
    &claude::Claude,
    &codex::Codex,
    &gemini::Gemini,
    &copilot::Copilot,
];

/// One of the agent clients that Verisim knows.
#[derive(Clone, Copy, Debug)]
pub struct KnownClient(pub(crate) &'static dyn Client);

impl KnownClient {
    /// Each of them.
    pub fn all() -> impl Iterator<Item = Self> {
        CLIENTS.iter().copied().map(Self)
    }

    /// The one with this [name](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|client| client.name() == name)
    }

    /// All the names, for a sentence: `a, b or c`.
    pub fn choices() -> String {
        let names: Vec<&str> = Self::all().map(Self::name).collect();
        match names.split_last() {
            Some((last, others)) if !others.is_empty() => {
                format!("{} or {last}", others.join(", "))
            }
            _ => names.concat(),
        }
    }

    /// The name of its program, such as `claude`.
    pub fn name(self) -> &'static str {
        self.0.name()
    }

    /// What its makers call it, such as `Claude Code`.
    pub fn title(self) -> &'static str {
        self.0.title()
    }

    /// Whether it asks the user before a command that the gate will judge.
    pub fn prompts(self) -> Prompts {
        self.0.prompts()
    }

    /// What the user must know of it once the hooks are in, such as an option that skips them.
    pub fn caveat(self) -> Option<&'static str> {
        self.0.caveat()
    }

    /// What it needs in order to run whole on a stage.
    pub fn profile(self) -> &'static Profile {
        self.0.profile()
    }
}
