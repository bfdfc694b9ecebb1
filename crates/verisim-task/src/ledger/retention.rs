//! Keeps the stored changes within the policy's `retention`. Those that wait for a person are never touched.

use std::collections::BTreeMap;

use verisim_gate::Standing;
use verisim_store::now;

use super::lock::Lock;
use crate::error::Error;

/// Retention is enforced at every this many commits, and at each one that keeps this much.
const PRUNE_EVERY: i64 = 32;
const PRUNE_AT_BYTES: u64 = 1 << 20;

/// The sizes of changes, by id.
type Sizes = BTreeMap<String, u64>;

/// Whether to prune after the commit at `position`, which keeps `bytes`.
pub(super) fn is_due(position: i64, bytes: u64) -> bool {
    position % PRUNE_EVERY == 0 || bytes >= PRUNE_AT_BYTES
}

/// Removes what is past its age in any workspace, or past this one's size, and returns that.
pub(crate) fn prune(lock: &Lock) -> Result<Sizes, Error> {
    let (doomed, _) = over_retention(lock)?;
    remove(lock, doomed)
}

/// As [`prune`], but the change just made stays however large it is.
pub(super) fn prune_sparing_newest(lock: &Lock) -> Result<(), Error> {
    let (mut doomed, newest) = over_retention(lock)?;
    if let Some(newest) = newest {
        doomed.remove(&newest);
    }
    remove(lock, doomed)?;
    Ok(())
}

/// Also returns the id of the workspace's newest change.
fn over_retention(lock: &Lock) -> Result<(Sizes, Option<String>), Error> {
    let bytes_max = lock.context.policy().limits().retained_bytes();
    let mut doomed = Sizes::new();

    let here = lock.database.changes_in(lock.context.root())?;
    let newest = here.first().map(|change| change.id.clone());
    // Refused changes are counted apart, so that they never push out what can be undone.
    let mut refused_bytes = 0_u64;
    let mut undo_bytes = 0_u64;
    for change in here {
        let total = match change.standing {
            Standing::Waiting => continue,
            Standing::Refused => &mut refused_bytes,
            _ => &mut undo_bytes,
        };
        *total = total.saturating_add(change.bytes);
        if *total > bytes_max {
            doomed.insert(change.id, change.bytes);
        }
    }

    let now = now();
    for change in lock.database.all_changes()? {
        // No commit is under way while we have the lock, so one that says so was cut short.
        let is_over = change.expires <= now || change.standing == Standing::Committing;
        if is_over && change.standing != Standing::Waiting {
            doomed.insert(change.id, change.bytes);
        }
    }
    Ok((doomed, newest))
}

fn remove(lock: &Lock, doomed: Sizes) -> Result<Sizes, Error> {
    for id in doomed.keys() {
        lock.drop_change(id)?;
    }
    Ok(doomed)
}
