//! The events that a workspace writes.
//!
//! A change that alters no file, or is stopped, has one `action` event. One that commits has an `intent`
//! event, made durable before any effect shows, and then an `outcome` event. File contents never appear.

use std::borrow::Cow;
use std::ffi::OsStr;

use serde::{Deserialize, Serialize};
use verisim_gate::{Decision, Digest, Finding, path_text};

use crate::action::Work;
use crate::policies::Policies;
use crate::{Effect, Error, Outcome, Status, Workspace};

pub(super) const ACTION: &str = "action";
pub(super) const INTENT: &str = "intent";
pub(super) const OUTCOME: &str = "outcome";
const FORMAT_VERSION: u32 = 1;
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

/// What the kernel enforced. A sandbox starts with all of it or not at all.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Enforced {
    pub(crate) confinement: Vec<Cow<'static, str>>,
    pub(crate) landlock_abi: i32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) memory_limit: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) process_limit: Option<String>,
}

/// An outcome in the making, with what the log adds to it.
pub(crate) struct Report {
    pub(crate) actor: Actor,
    pub(crate) deed: Deed,
    pub(crate) enforced: Option<Enforced>,
    pub(crate) output: Option<[Digest; 2]>,
    pub(crate) outcome: Outcome,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Predicate<'a> {
    version: u32,
    pub(super) actor: Identity,
    pub(super) action: Deed,
    policy: Digest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    enforced: Option<Enforced>,
    pub(super) verdict: Decision,
    pub(super) state: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) exit_code: Option<i32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stdout: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stderr: Option<Digest>,
    pub(super) findings: Cow<'a, [Finding]>,
    pub(super) effects: Cow<'a, [Effect]>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Identity {
    pub(super) kind: Actor,
    uid: u32,
    pub(super) task: Option<String>,
}

impl Deed {
    pub(crate) fn new(kind: &str, text: impl Into<String>) -> Self {
        Self { kind: kind.into(), text: text.into(), directory: None }
    }

    pub(crate) fn of(work: &Work) -> Self {
        let (kind, text) = match work {
            Work::Shell(script) => ("shell", path_text(script.as_ref())),
            Work::Program(arguments) => {
                ("program", arguments.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(" "))
            }
            Work::Read(path) => ("read", path_text(path)),
            Work::Write(path, _) => ("write", path_text(path)),
            Work::Edit { path, .. } => ("edit", path_text(path)),
            Work::Delete(path) => ("delete", path_text(path)),
        };
        let mut text = verisim_evidence::redact(&text).into_owned();
        if text.len() > COMMAND_BYTES_MAX {
            let digest = verisim_stage::digest_of(text.as_bytes());
            text.truncate(text.floor_char_boundary(COMMAND_BYTES_MAX));
            text.push_str(&format!(" [cut; the whole has SHA-256 {digest}]"));
        }
        Self::new(kind, text)
    }
}

fn quoted(word: &OsStr) -> String {
    let text = path_text(word.as_ref());
    let plain = !text.is_empty()
        && text.chars().all(|letter| letter.is_alphanumeric() || "-_./=:,+@%".contains(letter));
    if plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

impl Report {
    pub(crate) fn new(id: String, actor: Actor, deed: Deed) -> Self {
        Self {
            actor,
            deed,
            enforced: None,
            output: None,
            outcome: Outcome::new(id, Decision::Safe, Status::Open),
        }
    }

    /// Ends the report as something that can never commit.
    pub(crate) fn refuse(&mut self, status: Status, finding: Finding) {
        (self.outcome.verdict, self.outcome.status) = (Decision::Unsafe, status);
        self.outcome.findings.insert(0, finding);
    }
}

impl Workspace {
    /// Names this workspace in the log.
    pub(super) fn scope(&self) -> String {
        path_text(self.root())
    }

    pub(crate) fn record(&self, report: &Report) -> Result<(), Error> {
        self.append(ACTION, report, &self.scope(), self.policies.digest())
    }

    /// The intent is durable when this returns.
    pub(crate) fn record_intent(&self, report: &Report) -> Result<(), Error> {
        self.append(INTENT, report, &self.scope(), self.policies.digest())?;
        self.with_log(|log| log.sync())
    }

    /// Closes the change's open intent, if it has one, durably. The change may be another workspace's.
    pub(crate) fn record_outcome(
        &self,
        id: &str,
        status: Status,
        findings: Vec<Finding>,
    ) -> Result<(), Error> {
        let last = self.with_log(|log| log.events_of_change(id))?.pop();
        if let Some(scope) =
            last.as_ref().filter(|event| event.kind() == INTENT).and_then(|event| event.scope())
        {
            let kind = if status == Status::Committed { "commit" } else { "roll-back" };
            let mut report = Report::new(id.into(), Actor::Automation, Deed::new(kind, id));
            (report.outcome.status, report.outcome.findings) = (status, findings);
            self.append(OUTCOME, &report, scope, self.policies.digest())?;
        }
        self.with_log(|log| log.sync())
    }

    pub(crate) fn record_trust(&self, policies: &Policies, keys: &[&str]) -> Result<(), Error> {
        let mut report =
            Report::new(crate::store::new_id()?, Actor::Person, Deed::new("trust", keys.join(", ")));
        report.outcome.status = Status::Committed;
        self.append(ACTION, &report, &self.scope(), policies.digest())
    }

    fn append(&self, kind: &str, report: &Report, scope: &str, policy: Digest) -> Result<(), Error> {
        let outcome = &report.outcome;
        let predicate = Predicate {
            version: FORMAT_VERSION,
            actor: Identity {
                kind: report.actor,
                uid: rustix::process::geteuid().as_raw(),
                task: self.task.clone(),
            },
            action: report.deed.clone(),
            policy,
            enforced: report.enforced.clone(),
            verdict: outcome.verdict,
            state: outcome.status,
            exit_code: outcome.exit_code,
            stdout: report.output.map(|[stdout, _]| stdout),
            stderr: report.output.map(|[_, stderr]| stderr),
            findings: (&outcome.findings).into(),
            effects: (&outcome.effects).into(),
        };
        let paths =
            outcome.effects.iter().flat_map(|effect| [effect.path()].into_iter().chain(effect.from()));
        let record =
            verisim_evidence::Record::new(kind, &predicate).change(&outcome.id).scope(scope).paths(paths);
        self.with_log(|log| log.append(&record)).map(drop)
    }
}
