//! Reads the events about workspaces, as an auditor would: from an export, with every signature checked.

use std::path::Path;

use serde::Deserialize;
use verisim_evidence::{Log, Verifier};
use verisim_gate::{Decision, Finding, Rule};
use verisim_task::{ActionKind, Actor, Effect, Status};

use crate::Error;

pub(crate) struct Signed {
    pub(crate) index: u64,
    pub(crate) kind: Kind,
    /// The id of its change.
    pub(crate) id: String,
    /// The workspace's directory.
    pub(crate) scope: String,
    pub(crate) data: Data,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Action,
    Intent,
    Outcome,
    Gap,
}

/// As much of an event's data as the machine has a use for. `docs/evidence.md` describes it.
#[derive(Deserialize)]
pub(crate) struct Data {
    pub(crate) actor: Identity,
    pub(crate) action: Action,
    pub(crate) verdict: Decision,
    pub(crate) state: Status,
    findings: Vec<Finding>,
    /// Only those on files.
    pub(crate) effects: Vec<Effect>,
    #[serde(default)]
    pub(crate) kept: Vec<String>,
    #[serde(default)]
    pub(crate) recoverable: Vec<String>,
}

#[derive(Deserialize)]
pub(crate) struct Identity {
    pub(crate) kind: Actor,
    pub(crate) task: Option<String>,
}

#[derive(Deserialize)]
pub(crate) struct Action {
    pub(crate) kind: ActionKind,
    pub(crate) text: String,
}

impl Data {
    pub(crate) fn finding(&self, rule: Rule) -> Option<&Finding> {
        self.findings.iter().find(|finding| finding.is(rule))
    }
}

/// Oldest first.
pub(crate) fn read(state: &Path) -> Result<Vec<Signed>, Error> {
    let Some(log) = Log::open_existing(&state.join("evidence"))? else {
        return Err(Error::NoLog(state.into()));
    };
    let mut bundle = Vec::new();
    log.export(&mut bundle)?;

    let mut events = Vec::new();
    for event in Verifier::new().read_bundle(bundle.as_slice(), &log.public_key()?)? {
        let kind = match event.kind() {
            "action" => Kind::Action,
            "intent" => Kind::Intent,
            "outcome" => Kind::Outcome,
            "gap" => Kind::Gap,
            _ => continue,
        };
        let (Some(id), Some(scope)) = (event.change(), event.scope()) else {
            continue;
        };
        // A tool's resource has a lineage of its own, and is not staged.
        if event.lineage().is_some_and(|lineage| lineage.of != scope) {
            continue;
        }
        let mut data: Data = event.predicate()?;
        data.effects.retain(|effect| effect.connection().is_none());
        events.push(Signed {
            index: event.index(),
            kind,
            id: id.into(),
            scope: scope.into(),
            data,
        });
    }
    Ok(events)
}
