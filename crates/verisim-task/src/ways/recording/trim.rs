//! Leaves out of a recorded change what is no part of the agent's work.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use verisim_contracts::{Goal, Side};
use verisim_gate::{Change, Finding, Policy, Rule};
use verisim_stage::Staged;
use verisim_store::Task;

use crate::context::Context;
use crate::contracts::{Profile, Recorded};
use crate::error::Error;
use crate::path::judge::is_bytecode;

const LISTED_MAX: usize = 20;

/// Leaves out the client's own files, and bytecode, which no check has run.
pub(super) fn client_files(
    change: &mut Staged,
    profile: Option<&Profile>,
    policy: &Policy,
) -> Option<Finding> {
    change.leave_out(|effect| effect.after.is_some() && is_bytecode(effect.path));
    let owns = Profile::owns(profile, policy.places());
    let paths = change.effects().map(|effect| effect.path);
    let (own, work): (Vec<&Path>, Vec<&Path>) = paths.partition(|path| owns(path));
    if own.is_empty() {
        return None;
    }
    let settings = own.iter().filter(|path| policy.is_protected(path));
    let settings: Vec<String> = settings
        .take(LISTED_MAX)
        .map(|path| policy.show(path))
        .collect();

    // A directory that was made only to hold them goes with them.
    let above_own: BTreeSet<&Path> = own.iter().flat_map(|path| path.ancestors()).collect();
    let other_work = work.iter().filter(|path| !above_own.contains(*path));
    let above_work: BTreeSet<&Path> = other_work.flat_map(|path| path.ancestors()).collect();
    let holders: BTreeSet<PathBuf> = above_own.difference(&above_work).map(Into::into).collect();
    change.leave_out(|effect| {
        owns(effect.path) || (effect.before.is_none() && holders.contains(effect.path))
    });

    if settings.is_empty() {
        return None;
    }
    Some(
        Finding::new(
            Rule::ClientFiles,
            "What the client wrote to its own settings was left out.",
        )
        .about(settings),
    )
}

/// Leaves out what the contracts pass over: new times, and what the tests left where nothing may change.
pub(crate) fn leftovers(
    context: &Context,
    task: &Task,
    goal: &Goal,
    change: &mut Staged,
) -> Result<Option<Finding>, Error> {
    let work = Recorded::new(context, task, change, Side::Before)?;
    // Work that cannot be read keeps everything, and the contracts say why.
    let leftovers = goal.leftovers(&work).unwrap_or_default();
    let mut unwanted: BTreeSet<PathBuf> =
        leftovers.iter().map(|path| work.absolute(path)).collect();
    let mut remark = None;
    if !unwanted.is_empty() {
        let cause = "What running the tests left in read-only paths or out of scope was left out.";
        let listed = unwanted
            .iter()
            .take(LISTED_MAX)
            .map(|path| work.policy.show(path));
        remark = Some(Finding::new(Rule::Leftovers, cause).about(listed));
    }
    unwanted.extend(work.merely_touched()?);
    change.leave_out(|effect| unwanted.contains(effect.path));
    Ok(remark)
}
