//! What came of an action.

use std::borrow::Cow;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};
use verisim_exec::FileError;
use verisim_gate::{Decision, Finding};

use crate::effect::Effect;

/// The verdict, effects, findings and output of an action, an approval or an undo.
///
/// It serialises to the JSON that `verisim exec --json` prints.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub(crate) id: String,
    pub(crate) verdict: Decision,
    pub(crate) status: Status,
    pub(crate) exit_code: Option<i32>,
    pub(crate) file_error: Option<FileError>,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: Vec<u8>,
    pub(crate) truncated: bool,
    pub(crate) directory: Option<PathBuf>,
    pub(crate) effects: Vec<Effect>,
    pub(crate) findings: Vec<Finding>,
    pub(crate) set_aside: Option<String>,
}

/// Where a change stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Status {
    /// It is real.
    Committed,
    /// It waits for a person to approve or discard it.
    Held,
    /// It is safe, and waits to be approved or discarded only because that was asked for.
    Kept,
    /// It is a part of a [fork](crate::Fork), and becomes real only with that.
    Forked,
    /// It fails a contract. It is kept to inspect, resume, approve or discard.
    Rejected,
    /// It is unsafe, or broke a limit or budget.
    Refused,
    /// Somebody else changed one of its paths meanwhile. It is kept to inspect.
    Conflict,
    /// The client may do it itself; see [`Workspace::permit`](crate::Workspace::permit).
    Permitted,
    /// It was only tried.
    DryRun,
    /// It was only judged by the contracts.
    Checked,
    /// Its time ran out.
    TimedOut,
    /// It was interrupted.
    Interrupted,
    /// A person threw it away.
    Discarded,
    /// It was committed, and then reversed.
    Undone,
    /// Its commit has begun. The next use of Verisim completes it or takes it back.
    Open,
    /// Its commit failed or was cut short, and was taken back whole.
    RolledBack,
    /// A plan ended at a step that failed or that the gate objected to, or the gate objected to an agent's
    /// undo. Nothing of it is kept.
    Stopped,
}

/// A person's answer about a held change; see [`Builder::on_hold`](crate::Builder::on_hold).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Review {
    /// Commit it.
    Approve,
    /// Throw it away.
    Discard,
    /// Leave it held.
    Later,
}

impl Outcome {
    /// Names the change for `show`, `approve`, `discard` and `undo`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What the gate decided. An action that did not run to its end is unsafe, since it can never commit.
    pub fn verdict(&self) -> Decision {
        self.verdict
    }

    /// What became of the change.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Whether the effects, if any, are real.
    pub fn committed(&self) -> bool {
        self.status == Status::Committed
    }

    /// The command's own exit status, or 128 plus the signal that killed it. `None` if nothing ran.
    pub fn exit_code(&self) -> Option<i32> {
        self.exit_code
    }

    /// Why a file action has failed.
    pub fn file_error(&self) -> Option<FileError> {
        self.file_error
    }

    /// The standard output as text, with invalid bytes replaced.
    pub fn stdout(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.stdout)
    }

    /// The standard error as text, with invalid bytes replaced.
    pub fn stderr(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.stderr)
    }

    /// The standard output as it was written.
    pub fn stdout_bytes(&self) -> &[u8] {
        &self.stdout
    }

    /// The standard error as it was written.
    pub fn stderr_bytes(&self) -> &[u8] {
        &self.stderr
    }

    /// Whether the middle of an output stream was left out. A line in its place says how much.
    pub fn output_truncated(&self) -> bool {
        self.truncated
    }

    /// The directory in which a script of a named task ended, if it committed and that is known.
    pub fn directory(&self) -> Option<&Path> {
        self.directory.as_deref()
    }

    /// What the action did to files, whether or not it committed, and then which hosts it tried.
    pub fn effects(&self) -> &[Effect] {
        &self.effects
    }

    /// The reasons for the verdict, and remarks. They are worded for the agent.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// The id of the held change that has a side effect of this one, if a part was set aside.
    pub fn set_aside(&self) -> Option<&str> {
        self.set_aside.as_deref()
    }
}

impl Serialize for Outcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_struct("Outcome", 10)?;
        object.serialize_field("id", &self.id)?;
        object.serialize_field("verdict", &self.verdict)?;
        object.serialize_field("committed", &self.committed())?;
        object.serialize_field("state", &self.status)?;
        object.serialize_field("exit_code", &self.exit_code)?;
        object.serialize_field("stdout", &self.stdout())?;
        object.serialize_field("stderr", &self.stderr())?;
        object.serialize_field("output_truncated", &self.truncated)?;
        object.serialize_field("effects", &self.effects)?;
        object.serialize_field("findings", &self.findings)?;
        if let Some(error) = &self.file_error {
            object.serialize_field("file_error", error)?;
        }
        if let Some(id) = &self.set_aside {
            object.serialize_field("set_aside", id)?;
        }
        object.end()
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Committed => "committed",
            Self::Held => "held",
            Self::Kept => "kept",
            Self::Forked => "in a fork",
            Self::Rejected => "rejected",
            Self::Permitted => "permitted",
            Self::Checked => "checked",
            Self::Refused => "refused",
            Self::Conflict => "conflict",
            Self::DryRun => "dry run",
            Self::TimedOut => "timed out",
            Self::Interrupted => "interrupted",
            Self::Discarded => "discarded",
            Self::Undone => "undone",
            Self::Open => "open",
            Self::RolledBack => "rolled back",
            Self::Stopped => "stopped",
        })
    }
}
