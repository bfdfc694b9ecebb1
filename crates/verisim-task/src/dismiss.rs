//! Lets kept versions go on a person's word, with every other copy of them, so that a secret is purged too.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use verisim_gate::Digest;
use verisim_stage::StoredCopy;
use verisim_store::{Removal, Storage, StoredChange};

use crate::context::Context;
use crate::error::{Error, ErrorKind};
use crate::history;
use crate::ledger::{self, Lock, kept, repair};
use crate::log::{ActionKind, sign};

/// The versions that the change `id` displaced. Returns how many there were.
pub(crate) fn change(context: &Context, id: &str) -> Result<u64, Error> {
    let record = history::find(context, id)?;
    let lock = prepare(context)?;
    let row = lock.database.change(record.id())?;
    let Some(row) = row
        .filter(|row| row.holding.kept_since.is_some() || row.holding.storage == Storage::Unsorted)
    else {
        return Err(record.unavailable(
            "it keeps no version of yours; `verisim dismiss PATH` removes undo data too",
        ));
    };
    let mut versions: HashSet<(PathBuf, Option<Digest>)> = HashSet::new();
    match lock.load(&row) {
        Ok(change) => {
            let kept = change.copies().filter(|copy| !copy.keep().is_no());
            versions.extend(kept.map(|copy| (copy.path().into(), copy.digest())));
        }
        // Nothing says which of its files are the user's, and none can be restored.
        Err(_) => kept::forget(&lock, std::slice::from_ref(&row))?,
    }

    // The change that wrote such a version may have a copy of it too.
    let is_copy = |copy: &StoredCopy<'_>| {
        copy.keep().is_no() && versions.contains(&(copy.path().into(), copy.digest()))
    };
    let paths: BTreeSet<&Path> = versions.iter().map(|(path, _)| path.as_path()).collect();
    for other in stored_changes_to(&lock, paths)? {
        if lock
            .load(&other)
            .is_ok_and(|change| change.copies().any(|copy| is_copy(&copy)))
        {
            kept::let_go(&lock, &other, is_copy, Removal::Purge)?;
        }
    }
    if let Some(row) = lock.database.change(&row.id)? {
        kept::let_go(&lock, &row, |copy| !copy.keep().is_no(), Removal::Purge)?;
    }
    sign::decision(context, ActionKind::Dismiss, row.id)?;
    Ok(versions.len() as u64)
}

/// Every stored version of the file at `path`, or of those below it. Returns how many were the user's.
pub(crate) fn path(context: &Context, path: &Path) -> Result<u64, Error> {
    let lock = prepare(context)?;
    let spellings = context.spellings_of(path);
    let shown = context.policy().show(&spellings[0]);
    let rows = stored_changes_to(&lock, spellings.iter().map(PathBuf::as_path))?;
    if rows.is_empty() {
        let problem =
            format!("no version of {shown:?} is stored; `verisim status` lists the losses");
        return Err(Error::new(ErrorKind::Unavailable, problem));
    }
    let is_doomed =
        |copy: &StoredCopy<'_>| spellings.iter().any(|path| copy.path().starts_with(path));
    let mut count = 0;
    for row in rows {
        let change = lock.load(&row)?;
        count += change
            .copies()
            .filter(|copy| is_doomed(copy) && !copy.keep().is_no())
            .count() as u64;
        kept::let_go(&lock, &row, is_doomed, Removal::Purge)?;
    }
    sign::decision(context, ActionKind::Dismiss, shown)?;
    Ok(count)
}

/// A purge that passed over some changes would be a false promise.
fn prepare(context: &Context) -> Result<Rc<Lock>, Error> {
    let lock = ledger::lock(context)?;
    kept::sort_old_changes(&lock)?;
    let strays = repair::strays(&lock)?;
    if strays.iter().any(|id| lock.files.load(id).is_ok()) {
        let problem = "the ledger lacks some stored changes; run `verisim doctor` first";
        return Err(Error::new(ErrorKind::Unavailable, problem));
    }
    Ok(lock)
}

/// The changes with copies that have an effect at or below one of `paths`. The oldest come first, since in the
/// archive nothing depends on those.
fn stored_changes_to<'a>(
    lock: &Lock,
    paths: impl IntoIterator<Item = &'a Path>,
) -> Result<Vec<StoredChange>, Error> {
    let mut rows = Vec::new();
    for id in history::ids_of_changes_to(&lock.context, &lock.database, paths)? {
        rows.extend(
            lock.database
                .change(&id)?
                .filter(|row| row.holding.storage != Storage::Staged),
        );
    }
    Ok(rows)
}
