//! Keeps undo data within the policy's `mib` and `days`. Changes that wait for a person are never touched, and nor
//! are the user's versions, which only [`kept`] lets go.

use verisim_gate::Standing;
use verisim_stage::Staged;
use verisim_store::{Packing, Removal, Storage, StoredChange, now};

use super::lock::Lock;
use super::{kept, packing};
use crate::error::Error;
use crate::log::Record;
use crate::outcome::Status;

/// So many changes share one transaction, and the memory for their manifests.
const AT_ONCE: u32 = 64;

/// What has gone.
#[derive(Default)]
pub(crate) struct Pruned {
    pub(crate) changes: u64,
    pub(crate) bytes: u64,
}

/// Does what is due now that the change `id` has committed, which mostly is nothing.
pub(super) fn after_commit(lock: &Lock, id: &str, storage: Storage) -> Result<(), Error> {
    let usage = lock.database.usage(lock.context.root())?;
    let is_batch_full = packing::is_batch_full(&usage);
    if is_batch_full {
        packing::pack_loose(lock)?;
    }
    let is_over = usage.undo_bytes > lock.context.policy().limits().retained_bytes();
    if is_batch_full || is_over || storage == Storage::Bulky {
        prune(lock, Some(id))?;
    }
    Ok(())
}

/// Removes what is past its age in any workspace, or past this one's size, but for the `newest` change.
pub(crate) fn prune(lock: &Lock, newest: Option<&str>) -> Result<Pruned, Error> {
    let mut pruned = Pruned::default();
    kept::sort_old_changes(lock)?;
    prune_uncommitted(lock, newest, &mut pruned)?;
    prune_by_age(lock, newest, &mut pruned)?;
    prune_by_size(lock, newest, &mut pruned)?;
    kept::expire(lock)?;
    Ok(pruned)
}

/// Refused changes are counted apart, so that they never push out what can be undone.
fn prune_uncommitted(lock: &Lock, newest: Option<&str>, pruned: &mut Pruned) -> Result<(), Error> {
    let bytes_max = lock.context.policy().limits().retained_bytes();
    let mut refused_bytes = 0_u64;
    for row in lock.database.uncommitted()? {
        let bytes = row.holding.sizes.undo_bytes + row.holding.sizes.kept_bytes;
        let is_over = match row.standing {
            Standing::Refused if row.workspace == lock.context.root() => {
                refused_bytes = refused_bytes.saturating_add(bytes);
                refused_bytes > bytes_max || row.expires <= now()
            }
            Standing::Refused => row.expires <= now(),
            // No commit is under way while we have the lock, so one that says so was cut short.
            Standing::Committing => has_never_been_real(lock, &row)?,
            _ => false,
        };
        if is_over && Some(row.id.as_str()) != newest {
            lock.drop_uncommitted(&row.id)?;
            pruned.changes += 1;
            pruned.bytes += bytes;
        }
    }
    Ok(())
}

/// A ledger that has lost its last writes may not know of a commit. The log does.
fn has_never_been_real(lock: &Lock, row: &StoredChange) -> Result<bool, Error> {
    let events = lock
        .context
        .store()
        .with_log(|log| log.events_of_change(&row.id))?;
    if events.is_empty() {
        // Its new files are still staged then, unless the log has been lost too.
        return Ok(lock.files.was_never_stored(&row.id)
            || lock
                .load(row)
                .is_ok_and(|change| change.check_intact().is_ok()));
    }
    Ok(Record::of_events(&events, &lock.database)?.status() == Status::RolledBack)
}

fn prune_by_age(lock: &Lock, newest: Option<&str>, pruned: &mut Pruned) -> Result<(), Error> {
    loop {
        let mut rows = lock.database.past_their_age(now(), AT_ONCE)?;
        rows.retain(|row| Some(row.id.as_str()) != newest);
        if rows.is_empty() {
            return Ok(());
        }
        pruned.add(&rows);
        let (keeping, spent): (Vec<_>, Vec<_>) = rows
            .into_iter()
            .partition(|row| row.holding.kept_since.is_some());
        kept::forget(lock, &spent)?;
        drop_undo_data(lock, &keeping, Storage::Expired)?;
    }
}

/// The bulky go first, so that one install does not cost a day of small changes.
fn prune_by_size(lock: &Lock, newest: Option<&str>, pruned: &mut Pruned) -> Result<(), Error> {
    let root = lock.context.root();
    let mut bytes_max = lock.context.policy().limits().retained_bytes();
    if let Some(row) = newest
        .map(|id| lock.database.change(id))
        .transpose()?
        .flatten()
        && row.holding.storage == Storage::Bulky
    {
        bytes_max = bytes_max.saturating_add(row.holding.sizes.undo_bytes);
    }
    for storage in [Storage::Bulky, Storage::Packed, Storage::Loose] {
        loop {
            let mut excess = lock
                .database
                .usage(root)?
                .undo_bytes
                .saturating_sub(bytes_max);
            let mut doomed = Vec::new();
            for row in lock.database.stored_as(root, storage, AT_ONCE)? {
                if excess > 0 && Some(row.id.as_str()) != newest {
                    excess = excess.saturating_sub(row.holding.sizes.undo_bytes);
                    doomed.push(row);
                }
            }
            if doomed.is_empty() {
                break;
            }
            pruned.add(&doomed);
            drop_undo_data(lock, &doomed, Storage::Pruned)?;
        }
    }
    Ok(())
}

/// It is the manifests that say what stays. Of a change whose manifest cannot be read, everything does.
pub(super) fn drop_undo_data(
    lock: &Lock,
    rows: &[StoredChange],
    storage: Storage,
) -> Result<(), Error> {
    if rows.is_empty() {
        return Ok(());
    }
    let changes: Vec<Staged> = rows.iter().filter_map(|row| lock.load(row).ok()).collect();
    lock.files
        .remove_copies(&changes, |copy| copy.keep().is_no(), Removal::InTime)?;
    drop(changes);
    // On a full disk the rest stays where it is.
    packing::pack(lock, rows, Packing::All, storage)
        .or_else(|_| packing::set_storage(lock, rows, storage))
}

impl Pruned {
    fn add(&mut self, rows: &[StoredChange]) {
        for row in rows.iter().filter(|row| !row.holding.storage.is_pruned()) {
            self.changes += 1;
            self.bytes += row.holding.sizes.undo_bytes;
        }
    }
}
