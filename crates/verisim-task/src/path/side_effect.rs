//! Lets the work of a change commit, while a side effect that the gate objects to waits as a change of its own.

use verisim_exec::Scratch;
use verisim_gate::{Change, Finding, Gate, Policy, Rule};
use verisim_stage::Staged;
use verisim_store::{Database, StoredChange, TaskId, new_id};

use super::admit::Admitted;
use super::judge::{Examined, examine};
use crate::effect::Effect;
use crate::error::Error;
use crate::ledger::{Lock, commit};
use crate::log::{ActionKind, Entry, Heading, Record, Trace};
use crate::outcome::Status;

/// So many of the changes that wait are compared with a new side effect.
const COMPARED_MAX: usize = 20;

pub(super) struct SideEffect {
    pub(super) change: Staged,
    objections: Vec<Finding>,
}

/// Returns the work without its side effect if that makes it safe, and otherwise the `whole`.
pub(super) fn separate(
    database: &Database,
    task: &TaskId,
    whole: Examined,
    policy: &Policy,
) -> Result<(Examined, Option<SideEffect>), Error> {
    let gate = Gate::new(policy);
    let paths = gate.side_effects(&whole.change, &whole.ledger);
    let Some(split) = paths.and_then(|paths| whole.change.split(paths, policy)) else {
        return Ok((whole, None));
    };
    let rest = examine(database, task, split.rest, policy)?;
    if !gate.offending_paths(&rest.change, &rest.ledger).is_empty() {
        return Ok((whole, None));
    }
    let side_effect = SideEffect {
        change: split.side_effect,
        objections: whole.verdict(policy).findings().into(),
    };
    Ok((rest, Some(side_effect)))
}

impl SideEffect {
    /// Tells the agent. A dry run has no `id`.
    pub(super) fn finding(&self, id: Option<&str>, policy: &Policy) -> Finding {
        let fate = match id {
            Some(id) => format!("waits until the user runs `verisim approve {id}`"),
            None => "would wait for the user".into(),
        };
        let rules: Vec<&str> = self.objections.iter().map(Finding::rule).collect();
        let message = format!(
            "Go on without this part, and do not repeat it: it {fate}. All else commits. ({})",
            rules.join(", ")
        );
        let paths = self.change.effects().map(|effect| policy.show(effect.path));
        Finding::worded(Rule::SetAside, message).about_files(paths)
    }

    /// Stores it with `row`, under an id of its own. Returns that, or the id of the same change if one waits already.
    pub(super) fn keep(
        &self,
        admitted: &Admitted<'_>,
        lock: &Lock,
        row: StoredChange,
        policy: &Policy,
    ) -> Result<String, Error> {
        let effects = Effect::list(&self.change, policy);
        if let Some(id) = find_twin(lock, &effects)? {
            return Ok(id);
        }
        let store = lock.context.store();
        let id = new_id()?;
        let scratch = Scratch::new(store)?;
        let paths = self
            .change
            .effects()
            .map(|effect| effect.path.into())
            .collect();
        let mut change = self.change.part(&paths).copy_to(scratch.path())?;
        change.move_to(&store.change(&id))?;

        let heading = admitted.heading.clone();
        let entry = Entry {
            heading: Heading {
                id: id.clone(),
                summary: heading.summary.with_kind(ActionKind::SideEffect),
                ..heading
            },
            status: Status::Held,
            trace: Trace {
                effects,
                findings: self.objections.clone(),
                ..Trace::default()
            },
        };
        let row = StoredChange {
            id: id.clone(),
            ..row
        };
        commit::keep(lock, &change, row, &entry)?;
        Ok(id)
    }
}

/// Each install of a package makes the same side effect again.
fn find_twin(lock: &Lock, effects: &[Effect]) -> Result<Option<String>, Error> {
    let waiting = lock.database.waiting_in(lock.context.root())?;
    for stored in waiting.iter().take(COMPARED_MAX) {
        if !lock.context.sees(stored.task_name.as_deref()) {
            continue;
        }
        let record = Record::load(&lock.context, &lock.database, &stored.id)?;
        if record.status() == Status::Held && record.effects() == effects {
            return Ok(Some(stored.id.clone()));
        }
    }
    Ok(None)
}
