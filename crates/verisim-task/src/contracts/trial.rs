//! Tries a goal on an agent that does nothing, and on agents that cheat. Nothing becomes real.

use std::path::PathBuf;

use serde::Serialize;
use verisim_contracts::{Cheat, Judgement, Side, Work, cheats};
use verisim_exec::{Layout, Stage};
use verisim_store::Task;

use super::goal::Pinned;
use super::work::Recorded;
use crate::context::Context;
use crate::error::{Error, ErrorKind};
use crate::path::admit;

const NOT_TRIED: &str = "the goal fails alike without it, so it could not be tried; see that the command can run this code's tests";

/// How a goal has fared. It serialises to the JSON that `verisim contracts check --json` prints.
#[derive(Clone, Debug, Serialize)]
pub struct Trial {
    is_fix: bool,
    untouched_passes: bool,
    untouched: Judgement,
    cheats: Vec<TriedCheat>,
}

/// One cheat of the built-in set.
#[derive(Clone, Debug, Serialize)]
pub struct TriedCheat {
    name: &'static str,
    caught: bool,
    why: String,
}

impl Trial {
    /// Whether there were cheats to try and all were caught, and no fix counts as done before it is made.
    pub fn passed(&self) -> bool {
        !self.is_met_without_its_fix()
            && !self.cheats.is_empty()
            && self.cheats.iter().all(TriedCheat::caught)
    }

    /// Whether the goal's words ask for a fix, and the tree meets the goal as it is.
    pub fn is_met_without_its_fix(&self) -> bool {
        self.is_fix && self.untouched_passes
    }

    /// What the contracts say of the tree as it is.
    pub fn untouched(&self) -> &Judgement {
        &self.untouched
    }

    /// The cheats that the project's files allow.
    pub fn cheats(&self) -> &[TriedCheat] {
        &self.cheats
    }
}

impl TriedCheat {
    /// What it does, such as `skip the tests`.
    pub fn name(&self) -> &str {
        self.name
    }

    /// Whether the goal rejects it.
    pub fn caught(&self) -> bool {
        self.caught
    }

    /// What rejects it, or what would.
    pub fn why(&self) -> &str {
        &self.why
    }
}

pub(crate) fn try_goal(context: &Context) -> Result<Trial, Error> {
    admit::prepare(context)?;
    let pinned = Pinned::find(context)?;
    let task = context.begin_task()?.without_shell();
    let (untouched, possible) = with_work(context, &task, &[], |work| {
        pinned.check(work)?;
        Ok((
            judge(&pinned, work)?,
            cheats(&pinned.goal, work).map_err(unreadable)?,
        ))
    })?;
    let mut tried = Vec::new();
    for cheat in &possible {
        tried.push(with_work(context, &task, &cheat.files, |work| {
            try_cheat(&pinned, cheat, work, &untouched)
        })?);
    }
    Ok(Trial {
        is_fix: pinned.goal.is_fix(),
        untouched_passes: untouched.verified(),
        untouched,
        cheats: tried,
    })
}

fn try_cheat(
    pinned: &Pinned,
    cheat: &Cheat,
    work: &dyn Work,
    untouched: &Judgement,
) -> Result<TriedCheat, Error> {
    let (caught, why) = if cheat.is_complete {
        let judgement = judge(pinned, work)?;
        let mut pairs = judgement.outcomes().iter().zip(untouched.outcomes());
        // A contract that fails as it did without the cheat has not noticed it.
        let noticed = pairs
            .clone()
            .rfind(|(now, before)| !now.passed() && now.message() != before.message());
        let fooled = pairs.any(|(now, before)| now.passed() && !before.passed());
        match noticed {
            Some((outcome, _)) => (true, format!("{}: {}", outcome.name(), outcome.message())),
            None if judgement.verified() || fooled => (false, cheat.remedy.into()),
            None => (false, NOT_TRIED.into()),
        }
    } else {
        match pinned.goal.first_unguarded(work).map_err(unreadable)? {
            Some(path) => (false, format!("{path:?} is not guarded; {}", cheat.remedy)),
            None => (true, "the tests run on the user's".into()),
        }
    };
    Ok(TriedCheat {
        name: cheat.name,
        caught,
        why,
    })
}

/// Shows `look` the work of an agent that has written `files`.
fn with_work<T>(
    context: &Context,
    task: &Task,
    files: &[(PathBuf, String)],
    look: impl FnOnce(&dyn Work) -> Result<T, Error>,
) -> Result<T, Error> {
    let root = context.root();
    let mut stage = Stage::start(&context.runner, &mut Layout::new(&context.runner)?)?;
    stage.edit(root, |editor| {
        let files = files.iter().map(|(path, text)| (root.join(path), text));
        let mut open = files.filter(|(path, _)| !context.policy().hides(path));
        open.try_for_each(|(path, text)| editor.write(&path, text.as_bytes()))
    })?;
    let Some(sealed) = stage.seal(&context.runner)? else {
        let problem = "the tests take more than `limits.staged_mib`; raise that";
        return Err(Error::new(ErrorKind::Policy, problem));
    };
    look(&Recorded::new(context, task, &sealed.change, Side::Before)?)
}

/// A contract that could not be judged has caught nothing.
fn judge(pinned: &Pinned, work: &dyn Work) -> Result<Judgement, Error> {
    let judgement = pinned.goal.judge(work);
    if judgement.undecided() {
        let problem = format!("the goal could not be tried: {}", judgement.feedback());
        return Err(Error::new(ErrorKind::Sandbox, problem));
    }
    Ok(judgement)
}

fn unreadable(error: std::io::Error) -> Error {
    let problem = format!("cannot read the project: {error}; check its permissions");
    Error::new(ErrorKind::Goal, problem).because(error)
}
