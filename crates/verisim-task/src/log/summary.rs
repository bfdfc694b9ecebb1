//! Who asked for what, as the log has it.

use std::ffi::OsString;
use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use verisim_evidence::{redact, redact_arguments};
use verisim_exec::Work;
use verisim_gate::path_text;
use verisim_stage::digest_of;

/// A longer command is cut, and known by its hash.
const COMMAND_BYTES_MAX: usize = 16 << 10;

/// Who did something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Actor {
    /// The agent.
    Agent,
    /// A person.
    Person,
    /// Verisim itself, as when it recovers a commit.
    Automation,
}

/// What was done. It is shown, and stored, in kebab case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum ActionKind {
    /// A script ran.
    Shell,
    /// A program ran.
    Program,
    /// A file was read.
    Read,
    /// A client searched a directory.
    Search,
    /// A file was written.
    Write,
    /// A file was edited.
    Edit,
    /// A file was deleted.
    Delete,
    /// An embedder's tool was called.
    Tool,
    /// A plan ran.
    Plan,
    /// A plan was previewed.
    Preview,
    /// A fork's work was judged as one change.
    Fork,
    /// A whole agent ran.
    Record,
    /// Background processes wrote or read.
    Background,
    /// A part of a command was set aside, and the rest has committed.
    SideEffect,
    /// A recorded client renewed its login.
    Login,
    /// Something in the private layer was moved to the real home directory.
    Promote,
    /// A held change was approved.
    Approve,
    /// A part of a stopped change was judged anew.
    ApprovePart,
    /// A change was thrown away.
    Discard,
    /// A change gave way to a part of itself.
    Split,
    /// A recording gave way to the one that resumed it.
    Resume,
    /// A change was reversed.
    Undo,
    /// Versions that a change had displaced were put back.
    Restore,
    /// All changes since some moment were reversed.
    Rewind,
    /// A moment was named.
    Mark,
    /// Kept versions were let go.
    Dismiss,
    /// The user was shown that kept versions will expire.
    Notice,
    /// Kept versions went after that notice.
    Expire,
    /// The workspace was found at a new place.
    Moved,
    /// A stored change was found of which the log knew nothing.
    Found,
    /// A client's permitted write was found in the tree.
    Adopt,
    /// A commit came to its end.
    Commit,
    /// A commit was taken back.
    RollBack,
    /// Something was found to have changed outside Verisim.
    Gap,
    /// A first scan found what no event had named. Nobody can say since when it has been so.
    Baseline,
    /// A contract's command tried the network or read a secret.
    Check,
    /// Recorded work was judged again.
    Verify,
    /// The tree was judged against a git commit.
    VerifyBase,
    /// A task's commits were judged.
    VerifyTask,
    /// Hosts were granted.
    Grant,
    /// A grant was taken back.
    Revoke,
    /// The network was reopened.
    Reopen,
    /// The workspace's policy was trusted.
    Trust,
    /// A task was ended.
    End,
    /// Something that only a later release knows.
    #[serde(other)]
    Unknown,
}

/// What was asked for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub(crate) kind: ActionKind,
    /// The command with secret-looking text redacted, a path, or the id of another change.
    pub(crate) text: String,
    /// Where a command started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) directory: Option<String>,
}

impl Summary {
    /// `text` is Verisim's own, and holds no secret.
    pub(crate) fn new(kind: ActionKind, text: impl Into<String>) -> Self {
        Self {
            kind,
            text: text.into(),
            directory: None,
        }
    }

    pub(crate) fn of_work(work: &Work) -> Self {
        let name = |path: &Path| redact(&path_text(path)).into_owned();
        match work {
            Work::Shell(script) => Self::of_script(ActionKind::Shell, &path_text(script.as_ref())),
            Work::Program(arguments) => Self::bounded(ActionKind::Program, command_line(arguments)),
            Work::Read(path) | Work::ReadText(path) => Self::bounded(ActionKind::Read, name(path)),
            Work::Write(path, _) => Self::bounded(ActionKind::Write, name(path)),
            Work::Edit { path, .. } => Self::bounded(ActionKind::Edit, name(path)),
            Work::Delete(path) => Self::bounded(ActionKind::Delete, name(path)),
        }
    }

    pub(crate) fn of_script(kind: ActionKind, script: &str) -> Self {
        Self::bounded(kind, redact(&without_bodies(script)).into_owned())
    }

    pub(crate) fn of_tool(name: &str, input: &str) -> Self {
        Self::bounded(
            ActionKind::Tool,
            redact(&format!("{name} {input}")).into_owned(),
        )
    }

    pub(crate) fn with_kind(self, kind: ActionKind) -> Self {
        Self { kind, ..self }
    }

    /// A command as it is, and anything else with its kind.
    pub(crate) fn in_words(&self) -> String {
        match self.kind {
            ActionKind::Shell | ActionKind::Program => self.text.clone(),
            kind => format!("{kind} {}", self.text),
        }
    }

    fn bounded(kind: ActionKind, mut text: String) -> Self {
        if text.len() > COMMAND_BYTES_MAX {
            let digest = digest_of(text.as_bytes());
            text.truncate(text.floor_char_boundary(COMMAND_BYTES_MAX));
            text += &format!(" [cut; the whole has SHA-256 {digest}]");
        }
        Self::new(kind, text)
    }
}

/// Here-documents hold the contents of files, so each body gives way to its size and hash.
fn without_bodies(script: &str) -> String {
    let mut kept = String::new();
    let mut position = 0;
    for body in verisim_shell::here_document_bodies(script) {
        let size = body.len();
        if size > 0 {
            let digest = digest_of(script[body.clone()].as_bytes());
            kept += &script[position..body.start];
            kept += &format!("[{size} bytes, SHA-256 {digest}]\n");
            position = body.end;
        }
    }
    kept + &script[position..]
}

/// Arguments are redacted before they are quoted, since a quote would seem to end a secret.
fn command_line(arguments: &[OsString]) -> String {
    let texts: Vec<String> = arguments
        .iter()
        .map(|word| without_bodies(&path_text(word.as_ref())))
        .collect();
    let words: Vec<String> = redact_arguments(&texts)
        .iter()
        .map(|word| verisim_shell::quote(word))
        .collect();
    words.join(" ")
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for ActionKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
