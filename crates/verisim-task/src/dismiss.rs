//! Lets kept versions go on a person's word, with every other copy of them, so that a secret is purged too.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::Serialize;
use verisim_gate::{Digest, Standing};
use verisim_stage::StoredCopy;
use verisim_store::{Removal, Storage};

use crate::context::Context;
use crate::error::{Error, ErrorKind};
use crate::history;
use crate::ledger::{self, Lock, kept, repair};
use crate::log::{ActionKind, Record, sign};

/// What has been [dismissed](crate::Workspace::dismiss).
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Dismissed {
    /// How many versions of the user's have gone.
    pub versions: u64,
    /// The held or unsafe changes to the same files. Each has its own copy of them until it is discarded.
    pub uncommitted: Vec<String>,
}

/// The versions that the change `id` displaced.
pub(crate) fn change(context: &Context, id: &str) -> Result<Dismissed, Error> {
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
    let mut dismissed = Dismissed {
        versions: versions.len() as u64,
        uncommitted: Vec::new(),
    };
    for id in history::ids_of_changes_to(context, &lock.database, paths)? {
        let Some(other) = lock.database.change(&id)? else {
            continue;
        };
        if other.holding.storage == Storage::Staged {
            dismissed
                .uncommitted
                .extend((other.standing != Standing::Permitted).then_some(id));
            continue;
        }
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
    Ok(dismissed)
}

/// Every stored version of the file at `path`, or of those below it, under their earlier names too.
pub(crate) fn path(context: &Context, path: &Path) -> Result<Dismissed, Error> {
    let lock = prepare(context)?;
    let spellings = context.spellings_of(path);
    let shown = context.policy().show(&spellings[0]);
    let doomed = names_by_change(&lock, &spellings)?;
    let mut dismissed = Dismissed::default();
    let mut is_stored = false;
    for (id, names) in doomed {
        let Some(row) = lock.database.change(&id)? else {
            continue;
        };
        is_stored = true;
        if row.holding.storage == Storage::Staged && row.standing != Standing::Permitted {
            dismissed.uncommitted.push(id);
        } else if row.holding.storage == Storage::Staged {
            lock.drop_uncommitted(&id)?;
        } else {
            let is_doomed =
                |copy: &StoredCopy<'_>| copy.path().ancestors().any(|above| names.contains(above));
            let change = lock.load(&row)?;
            dismissed.versions += change
                .copies()
                .filter(|copy| is_doomed(copy) && !copy.keep().is_no())
                .count() as u64;
            kept::let_go(&lock, &row, is_doomed, Removal::Purge)?;
        }
    }
    if !is_stored {
        let problem =
            format!("no version of {shown:?} is stored; `verisim status` lists the losses");
        return Err(Error::new(ErrorKind::Unavailable, problem));
    }
    sign::decision(context, ActionKind::Dismiss, shown)?;
    Ok(dismissed)
}

/// The changes to `paths`, oldest first, each with the names that those files had then.
fn names_by_change(
    lock: &Lock,
    paths: &[PathBuf],
) -> Result<Vec<(String, HashSet<PathBuf>)>, Error> {
    let context = &lock.context;
    let mut found: BTreeMap<u64, (String, HashSet<PathBuf>)> = BTreeMap::new();
    // An earlier name counts only up to the move, since another file may have it afterwards.
    let mut pending = vec![(HashSet::from_iter(paths.iter().cloned()), u64::MAX)];
    while let Some((names, until)) = pending.pop() {
        for id in
            history::ids_of_changes_to(context, &lock.database, names.iter().map(PathBuf::as_path))?
        {
            let record = Record::load(context, &lock.database, &id)?;
            let index = record.events().last().copied().unwrap_or_default();
            if index >= until {
                continue;
            }
            let (_, known) = found.entry(index).or_insert_with(|| (id, HashSet::new()));
            known.extend(names.iter().cloned());
            let mut sources = HashSet::new();
            for effect in record
                .effects()
                .iter()
                .filter(|_| record.may_have_displaced())
            {
                let target = context.root().join(effect.path());
                if let Some(source) = effect.from().map(|name| context.root().join(name))
                    && target.ancestors().any(|above| names.contains(above))
                    && !source.ancestors().any(|above| known.contains(above))
                {
                    sources.insert(source);
                }
            }
            if !sources.is_empty() {
                known.extend(sources.iter().cloned());
                pending.push((sources, index));
            }
        }
    }
    Ok(found.into_values().collect())
}

/// A purge that passed over some changes would be a false promise.
fn prepare(context: &Context) -> Result<Rc<Lock>, Error> {
    // This may be how a person makes room on a full disk.
    context.store().free_space_set_aside();
    let lock = ledger::lock(context)?;
    kept::sort_old_changes(&lock)?;
    let strays = repair::strays(&lock)?;
    if strays.iter().any(|id| lock.files.load(id).is_ok()) {
        let problem = "the ledger lacks some stored changes; run `verisim doctor` first";
        return Err(Error::new(ErrorKind::Unavailable, problem));
    }
    Ok(lock)
}
