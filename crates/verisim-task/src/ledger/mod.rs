//! The lock under which changes commit, and all that is done under it to keep tree, ledger and log in step.

pub(crate) mod commit;
pub(crate) mod gaps;
pub(crate) mod kept;
mod lock;
pub(crate) mod moves;
pub(crate) mod packing;
pub(crate) mod permitted;
pub(crate) mod repair;
pub(crate) mod retention;
pub(crate) mod stored;

use std::path::PathBuf;
use std::rc::Rc;

pub(crate) use lock::Lock;
use verisim_stage::Journal;

use crate::context::Context;
use crate::error::Error;

/// Waits for the lock, and brings the books up to date.
pub(crate) fn lock(context: &Context) -> Result<Rc<Lock>, Error> {
    let lock = Lock::acquire(context)?;
    // A process that was killed in the middle of a commit leaves its journal open.
    if let Some(recovery) = lock.journal.recover()? {
        commit::finish_records(&lock, recovery)?;
    }
    permitted::adopt_arrived(&lock)?;
    Ok(lock.into())
}

/// As [`lock`], but a ledger or an archive that is no sound database is set aside first. Returns their new names.
pub(crate) fn lock_soundly(context: &Context) -> Result<(Rc<Lock>, Vec<PathBuf>), Error> {
    let store = context.store();
    let journal = Journal::lock(store.root())?;
    let mut aside = Vec::from_iter(store.change_files().salvage_archive()?);
    if store
        .database()
        .and_then(|database| database.check())
        .is_err_and(|error| error.is_damage())
    {
        aside.push(store.set_ledger_aside()?);
    }
    drop(journal);
    Ok((lock(context)?, aside))
}

/// Ends a commit that some process left unfinished. Every use of the workspace starts with this.
pub(crate) fn recover(context: &Context) -> Result<(), Error> {
    if Journal::is_open(context.store().root()) {
        lock(context)?;
    }
    Ok(())
}
