//! Decides what is packed into the archive and when, and keeps the ledger's sizes true to that.

use verisim_stage::Staged;
use verisim_store::{ChangeFiles, Holding, Packing, Storage, StoredChange, Usage, now};

use super::lock::Lock;
use crate::error::Error;

/// Changes are packed in batches, which share the archive's syncs and compress against each other.
const BATCH_CHANGES: u32 = 32;
/// A batch is smaller if it takes this much.
const BATCH_BYTES: u64 = 4 << 20;
const BATCH_CHANGES_MIN: u64 = 4;
/// A change with more is a build or an install, whose undo data is seldom wanted and not worth packing.
const PACKED_COPIES_MAX: usize = 256;
const PACKED_UNDO_BYTES_MAX: u64 = 12 << 20;

/// What a change has on disk that has just committed.
pub(super) fn first_holding(change: &Staged) -> Holding {
    let sizes = ChangeFiles::measure_loose(change);
    let is_bulky = sizes.undo_bytes > PACKED_UNDO_BYTES_MAX
        || change.copies().nth(PACKED_COPIES_MAX).is_some();
    Holding {
        storage: if is_bulky {
            Storage::Bulky
        } else {
            Storage::Loose
        },
        sizes,
        kept_since: change.kept().next().map(|_| now()),
    }
}

pub(super) fn is_batch_full(usage: &Usage) -> bool {
    usage.loose_changes >= BATCH_CHANGES.into()
        || (usage.loose_changes >= BATCH_CHANGES_MIN && usage.loose_bytes >= BATCH_BYTES)
}

/// Packs the workspace's changes that wait for it.
pub(super) fn pack_loose(lock: &Lock) -> Result<(), Error> {
    loop {
        let rows = lock
            .database
            .stored_as(lock.context.root(), Storage::Loose, BATCH_CHANGES)?;
        if rows.is_empty() {
            return Ok(());
        }
        if let Err(error) = pack(lock, &rows, Packing::All, Storage::Packed) {
            // They are as safe where they are, and no later commit is to try again.
            set_storage(lock, &rows, Storage::Bulky)?;
            return Err(error);
        }
    }
}

/// Makes the user's versions in the workspace as small as they get.
pub(crate) fn compact(lock: &Lock) -> Result<(), Error> {
    pack_loose(lock)?;
    for row in lock
        .database
        .stored_as(lock.context.root(), Storage::Bulky, u32::MAX)?
    {
        if row.holding.kept_since.is_some() {
            pack(lock, &[row], Packing::Kept, Storage::Bulky)?;
        }
    }
    Ok(())
}

/// Packs `rows`, which are stored as `storage` afterwards.
pub(super) fn pack(
    lock: &Lock,
    rows: &[StoredChange],
    packing: Packing,
    storage: Storage,
) -> Result<(), Error> {
    let changes: Vec<Staged> = rows.iter().filter_map(|row| lock.load(row).ok()).collect();
    let shrunk = lock.files.pack(&changes, packing)?;
    let mut holdings = Vec::new();
    for row in rows {
        let mut holding = Holding {
            storage,
            ..row.holding
        };
        if let Some(change) = changes.iter().find(|change| change.name() == row.id) {
            holding.sizes = lock.files.measure(change)?;
        }
        holdings.push((row.id.clone(), holding));
    }
    for id in shrunk {
        if let Some(row) = lock.database.change(&id)?
            && let Ok(change) = lock.load(&row)
        {
            let sizes = lock.files.measure(&change)?;
            holdings.push((
                id,
                Holding {
                    sizes,
                    ..row.holding
                },
            ));
        }
    }
    Ok(lock.database.set_holdings(&holdings)?)
}

/// Notes only the form.
pub(super) fn set_storage(
    lock: &Lock,
    rows: &[StoredChange],
    storage: Storage,
) -> Result<(), Error> {
    let holding = |row: &StoredChange| {
        (
            row.id.clone(),
            Holding {
                storage,
                ..row.holding
            },
        )
    };
    Ok(lock
        .database
        .set_holdings(&Vec::from_iter(rows.iter().map(holding)))?)
}
