//! Turns a reversal into a change that is whole, checked, and free of conflicts.

use std::path::PathBuf;

use verisim_exec::{Scratch, Sealed};
use verisim_gate::{Finding, Policy, Rule};
use verisim_sandbox::may_be_open;
use verisim_stage::{Clash, LaterEdits, Reversal, Staged};
use verisim_store::TaskId;

use crate::error::{Error, ErrorKind};
use crate::ledger::{Lock, stored};
use crate::log::Trace;
use crate::path::{Product, Purpose};

const SHOWN_MAX: usize = 5;

/// A reversal, ready to be judged.
pub(super) struct Ready {
    pub(super) sealed: Sealed,
    pub(super) findings: Vec<Finding>,
}

impl Ready {
    pub(super) fn into_product(self, undoes: Option<String>) -> Product {
        let trace = Trace {
            findings: self.findings,
            ..Trace::default()
        };
        Product::change(self.sealed, Purpose::Reverse { undoes }, trace)
    }
}

pub(super) fn stage(
    lock: &Lock,
    task: &TaskId,
    reversal: Reversal,
    later: LaterEdits,
) -> Result<Ready, Error> {
    let context = &lock.context;
    let policy = context.current_policy()?;
    let explain = |error| explained(error, later, &policy);
    let scratch = Scratch::new(context.store())?;
    // It stands for the tree as it is.
    let present = Staged::empty(scratch.path());
    let memory = lock.database.recall(task, &present, &policy)?;

    let remade = present.remade_test(&policy, &memory);
    let planned = reversal
        .plan(scratch.path(), later, &lock.files, &remade)
        .map_err(explain)?;
    let mut findings = Vec::new();
    if !planned.overruled().is_empty() {
        let message = "These were rewritten since, and gave way because they look like build output. Undoing this \
                       change brings them back.";
        let paths = planned.overruled().iter().map(|path| policy.show(path));
        findings.push(Finding::worded(Rule::KeptVersion, message).about(paths));
    }
    let (mut change, missing) = planned.write(&lock.files, |_| true)?;
    let is_output = present.output_test(&policy, &memory);
    // A restore takes what there is. The others are all or nothing, but for what a tool makes again.
    let is_dispensable = |path: &PathBuf| match later {
        LaterEdits::Replace => !change.is_empty(),
        _ => is_output(path, false),
    };
    let needed: Vec<&PathBuf> = missing
        .iter()
        .filter(|path| !is_dispensable(path))
        .collect();
    if !needed.is_empty() {
        let problem = format!(
            "the stored copy of {} has been pruned or dismissed, or is damaged, so nothing was changed; \
             `verisim doctor` checks the store",
            names(needed.into_iter(), &policy)
        );
        return Err(Error::new(ErrorKind::Unavailable, problem));
    }
    if later != LaterEdits::Replace {
        change.check_later_git_work().map_err(explain)?;
    }
    stored::refuse_conflicts(
        &change.conflicts(may_be_open)?,
        &policy,
        "stop the program that uses it, and try again",
    )?;

    if !missing.is_empty() {
        let cause =
            "No whole copy of these is left, so they stay as they are. Build or install them anew.";
        findings.push(
            Finding::new(Rule::NotRestored, cause)
                .about(missing.iter().map(|path| policy.show(path))),
        );
    }
    drop(remade);
    drop(is_output);
    Ok(Ready {
        sealed: Sealed {
            change,
            scratch: Some(scratch),
        },
        findings,
    })
}

fn explained(error: verisim_stage::Error, later: LaterEdits, policy: &Policy) -> Error {
    let verisim_stage::Error::Clash(clashes) = &error else {
        return error.into();
    };
    let paths = names(clashes.iter().map(|clash| &clash.path), policy);
    let problem = match later {
        LaterEdits::Merge => format!(
            "later work clashes with this in {paths}, so nothing was changed. `verisim restore PATH --from ID --to FILE` \
             gives you an old version to compare{}",
            disputed_lines(clashes, policy)
        ),
        _ => format!(
            "{paths} changed since, so nothing was overwritten. Add `--merge` to keep that work, undo the later \
             changes first, or move those files aside"
        ),
    };
    Error::new(ErrorKind::Conflict, problem).because(error)
}

fn disputed_lines(clashes: &[Clash], policy: &Policy) -> String {
    let mut text = String::new();
    for Clash { path, lines } in clashes.iter().take(SHOWN_MAX) {
        if let Some(lines) = lines
            && !policy.is_sensitive(path)
            && !policy.hides(path)
        {
            text += &format!("\n{:?}, {lines}", policy.show(path));
        }
    }
    text
}

fn names<'a>(paths: impl ExactSizeIterator<Item = &'a PathBuf>, policy: &Policy) -> String {
    let count = paths.len();
    let shown: Vec<String> = paths
        .take(SHOWN_MAX)
        .map(|path| format!("{:?}", policy.show(path)))
        .collect();
    match count - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
