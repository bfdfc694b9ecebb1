//! Puts back what one change displaced, whatever has happened since. What is there now is kept in its turn.

use std::path::{Path, PathBuf};

use verisim_exec::follow_links_above;
use verisim_stage::{LaterEdits, Reversal};
use verisim_store::Task;

use super::stage::stage;
use crate::context::Context;
use crate::error::{Error, ErrorKind};
use crate::history;
use crate::ledger::{self, Lock};
use crate::log::{ActionKind, Summary};
use crate::outcome::Outcome;
use crate::path::{self, Authority, Charge, Request};
use crate::ways::background;

/// Which version to [restore](crate::Workspace::restore), and where to.
#[derive(Clone, Debug)]
#[must_use]
pub struct Restore {
    path: PathBuf,
    from: Option<String>,
    to: Option<PathBuf>,
}

impl Restore {
    /// The file at `path`, or those below it, as they were before the newest loss that is listed for it.
    /// A relative path starts where commands do.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            from: None,
            to: None,
        }
    }

    /// As they were before the change whose id starts with `id`.
    pub fn from(mut self, id: impl Into<String>) -> Self {
        self.from = Some(id.into());
        self
    }

    /// Writes them at `path`, and leaves their own place as it is.
    pub fn to(mut self, path: impl Into<PathBuf>) -> Self {
        self.to = Some(path.into());
        self
    }
}

pub(crate) fn restore(context: &Context, wish: &Restore) -> Result<Outcome, Error> {
    let record = wish
        .from
        .as_deref()
        .map(|id| history::find(context, id))
        .transpose()?;
    let target = wish
        .to
        .as_deref()
        .map(|to| other_place(context, to))
        .transpose()?;
    let lock = ledger::lock(context)?;
    let mut spellings = context.spellings_of(&wish.path).to_vec();
    // Findings and `status` name paths from the top, and their commands must work in any directory.
    if wish.path.file_name().is_some() {
        spellings.push(verisim_gate::normalised(&context.root().join(&wish.path)));
    }
    let id = match &record {
        Some(record) => record.id().to_owned(),
        None => newest_loss(&lock, &spellings)?,
    };
    let shown = context.policy().show(&spellings[0]);
    let unavailable =
        |problem: String| Error::new(ErrorKind::Unavailable, format!("change {id}: {problem}"));

    // The ledger has no say, so that this works without one.
    let change = match lock.files.load_in(&id, context.root()) {
        Ok(change) => change,
        Err(error) if lock.database.change(&id)?.is_some() => return Err(error.into()),
        Err(_) => {
            let problem = "nothing that it displaced is stored any more; `verisim log PATH` lists the other changes";
            return Err(unavailable(problem.into()));
        }
    };
    if record.is_some_and(|record| !record.may_have_displaced()) {
        return Err(unavailable(
            "it has not committed, so it has displaced nothing".into(),
        ));
    }
    let reversals = spellings.iter().map(|path| {
        (
            path,
            Reversal::of_displaced(&change, path, target.as_ref().unwrap_or(path)),
        )
    });
    let Some((path, reversal)) = reversals
        .into_iter()
        .find(|(_, reversal)| !reversal.is_empty())
    else {
        return Err(unavailable(format!(
            "it displaced nothing at {shown:?}; `verisim show {id}` lists what it did"
        )));
    };

    let task = Task::new(context.root(), context.task_name())?;
    let ready = stage(&lock, &task.id, reversal, LaterEdits::Replace)?;
    let summary = Summary::new(
        ActionKind::Restore,
        format!("{} from {id}", context.policy().show(path)),
    );
    let request = Request::new(Authority::Person, summary, Charge::Free(task))?;
    let outcome = path::follow(context, request.under(&lock), |_| {
        Ok(ready.into_product(None))
    })?;
    if outcome.committed() && target.is_none() {
        // If this fails, `status` lists losses too many.
        let _ = lock.database.settle_losses(context.root(), |loss| {
            loss.change == id && loss.path.starts_with(path)
        });
    }
    drop(lock);
    background::show(context, &outcome);
    Ok(outcome)
}

fn other_place(context: &Context, to: &Path) -> Result<PathBuf, Error> {
    let path = follow_links_above(&context.runner.start.join(to));
    match path.symlink_metadata() {
        Ok(info) if !info.is_file() => {
            let problem = format!("{to:?} exists, and is no regular file; name a new one");
            Err(Error::new(ErrorKind::Input, problem))
        }
        _ => Ok(verisim_gate::normalised(&path)),
    }
}

fn newest_loss(lock: &Lock, spellings: &[PathBuf]) -> Result<String, Error> {
    let losses = lock.database.losses_in(lock.context.root())?;
    let mut matching = losses
        .into_iter()
        .filter(|loss| spellings.iter().any(|path| loss.path.starts_with(path)));
    match matching.next() {
        Some(loss) => Ok(loss.change),
        None => Err(Error::new(
            ErrorKind::Unavailable,
            "no loss is listed for that path; pick a change from `verisim log PATH`, and give it with `--from`",
        )),
    }
}
