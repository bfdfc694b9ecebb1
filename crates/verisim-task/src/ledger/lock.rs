//! The sole right to judge and commit, with the ledger open.

use std::fs::File;
use std::os::fd::AsFd;

use verisim_stage::{Journal, Staged, allocated_bytes, remove_tree};
use verisim_store::{Database, Doing, now};

use crate::context::Context;
use crate::error::Error;

pub(crate) struct Lock {
    pub(crate) context: Context,
    pub(crate) database: Database,
    pub(super) journal: Journal,
}

impl Lock {
    pub(super) fn acquire(context: &Context) -> Result<Self, Error> {
        let journal = Journal::lock(context.store().root())?;
        Ok(Self {
            context: context.clone(),
            database: context.store().database()?,
            journal,
        })
    }

    /// When a change that is stored now may be pruned.
    pub(crate) fn expiry(&self) -> i64 {
        now().saturating_add_unsigned(self.context.policy().limits().retained_time().as_secs())
    }

    /// Removes what is stored of a change that has failed, unless a person is still to decide about it.
    pub(crate) fn drop_unless_waiting(&self, id: &str) -> Result<(), Error> {
        match self.database.change(id)? {
            Some(stored) if stored.standing.survives_failure() => Ok(()),
            _ => self.drop_change(id),
        }
    }

    /// The files go before the row, which frees the space that the database may need.
    pub(crate) fn drop_change(&self, id: &str) -> Result<(), Error> {
        let directory = self.context.store().change(id);
        remove_tree(&directory).doing("remove", &directory)?;
        Ok(self.database.forget_change(id)?)
    }
}

/// The disk space that a change's files take.
pub(super) fn stored_bytes(change: &Staged) -> u64 {
    File::open(change.directory()).map_or(0, |directory| allocated_bytes(directory.as_fd()))
}
