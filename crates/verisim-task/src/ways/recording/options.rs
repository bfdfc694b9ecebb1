//! What is to be recorded.

use crate::action::Action;

/// An agent to be given to [`Workspace::record`](crate::Workspace::record).
#[derive(Clone, Debug)]
#[must_use]
pub struct Recording {
    pub(super) agent: Action,
    pub(super) profile: Option<String>,
    pub(super) resumes: Option<Resumes>,
}

#[derive(Clone, Debug)]
pub(super) enum Resumes {
    Last,
    Change(String),
}

impl Recording {
    /// Runs `agent`, a program or a script. One named `claude`, `codex` or `gemini` gets that profile.
    pub fn new(agent: Action) -> Self {
        Self {
            agent,
            profile: None,
            resumes: None,
        }
    }

    /// Gives the agent the configuration, credentials and API hosts of `claude`, `codex` or `gemini`.
    pub fn profile(mut self, name: impl Into<String>) -> Self {
        self.profile = Some(name.into());
        self
    }

    /// Starts from the uncommitted work `id`, which this replaces. The failures are in `VERISIM_FEEDBACK`,
    /// and take the place of `{feedback}` in a program's arguments; a client with a profile is told anyway.
    pub fn resume(mut self, id: impl Into<String>) -> Self {
        self.resumes = Some(Resumes::Change(id.into()));
        self
    }

    /// As [`Recording::resume`], from the last recorded work.
    pub fn resume_last(mut self) -> Self {
        self.resumes = Some(Resumes::Last);
        self
    }
}
