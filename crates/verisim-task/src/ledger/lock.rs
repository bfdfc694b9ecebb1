//! The sole right to judge and commit, with the ledger open.

use verisim_stage::{Journal, Staged};
use verisim_store::{ChangeFiles, Database, StoredChange, now};

use crate::context::Context;
use crate::error::Error;

pub(crate) struct Lock {
    pub(crate) context: Context,
    pub(crate) database: Database,
    pub(crate) files: ChangeFiles,
    pub(super) journal: Journal,
}

impl Lock {
    pub(super) fn acquire(context: &Context) -> Result<Self, Error> {
        let journal = Journal::lock(context.store().root())?;
        let database = with_room(context, || Ok(context.store().database()?))?;
        Ok(Self {
            context: context.clone(),
            database,
            files: context.store().change_files(),
            journal,
        })
    }

    /// When a change that is stored now may be pruned.
    pub(crate) fn expiry(&self) -> i64 {
        now().saturating_add_unsigned(self.context.policy().limits().retained_time().as_secs())
    }

    pub(crate) fn load(&self, row: &StoredChange) -> Result<Staged, Error> {
        Ok(self.files.load_in(&row.id, &row.workspace)?)
    }

    /// Removes what is stored of a change that has failed, unless a person is still to decide about it.
    pub(crate) fn drop_unless_waiting(&self, id: &str) -> Result<(), Error> {
        match self.database.change(id)? {
            Some(stored) if stored.standing.survives_failure() => Ok(()),
            _ => self.drop_uncommitted(id),
        }
    }

    /// The files go before the row, which frees the space that the database may need.
    pub(crate) fn drop_uncommitted(&self, id: &str) -> Result<(), Error> {
        self.files.remove_directory(id)?;
        Ok(self.database.forget_changes(&[id])?)
    }
}

/// If `work` fails, the disk may be full, so it is tried once more with the space that was set aside for that.
pub(super) fn with_room<T>(
    context: &Context,
    mut work: impl FnMut() -> Result<T, Error>,
) -> Result<T, Error> {
    work().or_else(|_| {
        context.store().free_space_set_aside();
        work()
    })
}
