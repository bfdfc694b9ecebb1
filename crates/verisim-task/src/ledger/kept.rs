//! The user's versions: room for them, and the only two ways in which they go.
//!
//! One is a person's word. The other is age, once `status` has said so and some days have passed. Both are signed.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use verisim_gate::{Finding, Rule};
use verisim_stage::{Staged, StoredCopy};
use verisim_store::{Holding, Removal, Storage, StoredChange, StoredLoss, now};

use super::lock::Lock;
use super::packing;
use crate::error::Error;
use crate::log::{ActionKind, sign};

const NOTICE_SECONDS: i64 = 7 * 24 * 3600;
const AT_ONCE: u32 = 64;

/// Why `change` must wait, if the user's versions in it do not fit the budget.
pub(crate) fn lack_of_room(lock: &Lock, change: &Staged) -> Result<Option<Finding>, Error> {
    let needed: u64 = change
        .kept()
        .filter_map(|(effect, _)| Some(effect.before?.size))
        .sum();
    if needed == 0 {
        return Ok(None);
    }
    let policy = lock.context.policy();
    let budget = policy.limits().kept_bytes();
    let free = || {
        Ok::<_, Error>(budget.saturating_sub(lock.database.usage(lock.context.root())?.kept_bytes))
    };
    if needed <= free()? {
        return Ok(None);
    }
    if needed <= budget {
        // If this fails there is no more room than before.
        let _ = packing::compact(lock);
    }
    let free = free()?;
    if needed <= free {
        return Ok(None);
    }
    let cause = format!(
        "This would displace {} KiB of the user's files, which must be kept, and there is room for {} KiB.",
        needed.div_ceil(1024),
        free / 1024
    );
    let paths = change.kept().map(|(effect, _)| policy.show(effect.path));
    Ok(Some(Finding::new(Rule::KeptBudget, cause).about(paths)))
}

/// Marks the user's versions in what an earlier release has stored for this workspace. What git had then is not
/// known any more, so that is kept too.
pub(crate) fn sort_old_changes(lock: &Lock) -> Result<(), Error> {
    let root = lock.context.root();
    for row in lock.database.stored_as(root, Storage::Unsorted, u32::MAX)? {
        // One that cannot be read stays as it is, for `doctor` to report.
        let Ok(mut change) = lock.load(&row) else {
            continue;
        };
        let memory = lock
            .database
            .recall(&row.task_id, &change, lock.context.policy())?;
        change.keep_quietly(lock.context.policy(), &memory)?;
        lock.files.save(&change)?;
        lock.database
            .set_holdings(&[(row.id, packing::first_holding(&change))])?;
    }
    Ok(())
}

/// The `wanted` changes whose versions are about to expire, each with the time from which they may go.
/// The caller shows them to a person.
pub(crate) fn give_notice(
    lock: &Lock,
    wanted: impl Fn(&StoredChange) -> bool,
) -> Result<Vec<(StoredChange, i64)>, Error> {
    let root = lock.context.root();
    let (age, notice) = periods(lock);
    let since = now().saturating_sub(age) + notice;
    lock.database.withdraw_notices(root, since)?;
    let mut rows = lock.database.kept_since(root, since)?;
    rows.retain(wanted);
    let ids: Vec<&str> = rows.iter().map(|row| row.id.as_str()).collect();
    let time = now();
    let noticed = lock.database.give_notice(&ids, time)?;
    let mut expiring = Vec::new();
    let mut news = Vec::new();
    for (row, noticed) in rows.into_iter().zip(noticed) {
        if noticed == time {
            news.push(row.id.clone());
        }
        let by_age = row
            .holding
            .kept_since
            .unwrap_or_default()
            .saturating_add(age);
        expiring.push((row, by_age.max(noticed + notice)));
    }
    sign::upkeep(&lock.context, ActionKind::Notice, &news)?;
    Ok(expiring)
}

/// Removes the versions of this workspace whose age and notice have both run out.
pub(super) fn expire(lock: &Lock) -> Result<(), Error> {
    let root = lock.context.root();
    let (age, notice) = periods(lock);
    loop {
        let rows = lock.database.past_their_notice(
            root,
            now().saturating_sub(age),
            now() - notice,
            AT_ONCE,
        )?;
        if rows.is_empty() {
            return Ok(());
        }
        let ids: Vec<String> = rows.iter().map(|row| row.id.clone()).collect();
        // Their undo data is mostly long gone, and then nothing of them is left.
        let (expired, others): (Vec<_>, Vec<_>) = rows
            .into_iter()
            .partition(|row| row.holding.storage == Storage::Expired);
        forget(lock, &expired)?;
        for row in others {
            let_go(lock, &row, |copy| !copy.keep().is_no(), Removal::InTime)?;
        }
        // Afterwards, since a full disk may have room only now.
        sign::upkeep(&lock.context, ActionKind::Expire, &ids)?;
    }
}

/// Removes the `doomed` copies of a change, kept or not.
pub(crate) fn let_go(
    lock: &Lock,
    row: &StoredChange,
    doomed: impl Fn(&StoredCopy<'_>) -> bool,
    removal: Removal,
) -> Result<(), Error> {
    let mut change = lock.load(row)?;
    let was_kept = change
        .copies()
        .filter(|copy| doomed(copy) && !copy.keep().is_no());
    let released: HashSet<PathBuf> = was_kept.map(|copy| copy.path().into()).collect();
    // The copies go first: after a kill, the same command finds the manifest unchanged and finishes.
    lock.files
        .remove_copies(std::slice::from_ref(&change), doomed, removal)?;
    if !released.is_empty() {
        change.let_go(|path: &Path| released.contains(path));
        lock.files.save(&change)?;
        let is_released =
            |loss: &StoredLoss| loss.change == row.id && released.contains(&loss.path);
        lock.database.settle_losses(&row.workspace, is_released)?;
    }
    let keeps_any = change.kept().next().is_some();
    if !keeps_any && row.holding.storage == Storage::Expired {
        return forget(lock, std::slice::from_ref(row));
    }
    let holding = Holding {
        storage: row.holding.storage,
        sizes: lock.files.measure(&change)?,
        kept_since: row.holding.kept_since.filter(|_| keeps_any),
    };
    Ok(lock.database.set_holdings(&[(row.id.clone(), holding)])?)
}

/// Removes all of committed changes of which nothing is to be kept.
pub(crate) fn forget(lock: &Lock, rows: &[StoredChange]) -> Result<(), Error> {
    let ids: Vec<&str> = rows.iter().map(|row| row.id.as_str()).collect();
    lock.files.remove(&ids)?;
    Ok(lock.database.forget_changes(&ids)?)
}

/// How long versions are kept, and how long notice runs, in seconds.
fn periods(lock: &Lock) -> (i64, i64) {
    let age = lock.context.policy().limits().kept_time().as_secs();
    let age = i64::try_from(age).unwrap_or(i64::MAX);
    (age, age.min(NOTICE_SECONDS))
}
