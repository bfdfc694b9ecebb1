//! Packs any number of conditions and writes into one transaction that keeps to etcd's limits.
//!
//! etcd limits the length of each list, less the lengths of the lists around it, so long ones are nested.
//! A nested condition that fails would only skip its own branch. Its other branch therefore reads at a revision
//! that cannot exist: etcd checks the chosen branches before it applies any, and refuses the whole.

use verisim_etcd_client::{Compare, Operation, Txn};

use super::change::Change;
use super::fence::Fence;
use crate::config::{Config, Limits};
use crate::error::Error;

/// For the request's header, which names the user.
const HEADER_BYTES: usize = 512;
/// For the lists around one group of keys and its mention of the fence, less the namespace.
const GROUP_BYTES: usize = 256;
const LEVELS: usize = 3;

pub(super) fn build(change: &Change, fence: &Fence, limits: Limits) -> Result<Txn, Error> {
    let mut txn = fence.passing(&change.id);
    let writes: Vec<_> = change
        .effects
        .iter()
        .map(|effect| effect.operation())
        .collect();
    if is_flat(change, limits) {
        txn.compare.extend(change.conditions.iter().cloned());
        txn.success.extend(writes);
    } else {
        let width = limits.txn_operations / LEVELS;
        let abort = Operation::ReadAt(fence.key().into(), i64::MAX);
        let check = |conditions: &[Compare]| Txn {
            compare: conditions.into(),
            success: Vec::new(),
            failure: vec![abort.clone()],
        };
        let group = |operations: &[Operation]| Txn {
            success: operations.into(),
            ..Txn::default()
        };
        let leaves = change
            .conditions
            .chunks(width)
            .map(check)
            .chain(writes.chunks(width).map(group));
        let leaves: Vec<_> = leaves.map(Operation::Txn).collect();
        txn.success
            .extend(leaves.chunks(width).map(group).map(Operation::Txn));
        if txn.success.len() > limits.txn_operations - 2 * width {
            let cause = format!(
                "{} keys pass etcd's limit on operations",
                change.conditions.len()
            );
            return Err(Error::TooLarge { cause });
        }
    }
    check_bytes(txn.bytes(), limits).map(|()| txn)
}

/// Transactions that write nothing, and that etcd refuses unless the user may write every key of the change.
///
/// Some releases of etcd check no permission within a nested transaction, but all check a branch not taken.
pub(super) fn permission_checks(change: &Change, limits: Limits) -> impl Iterator<Item = Txn> {
    let nested = if is_flat(change, limits) {
        &[]
    } else {
        change.effects.as_slice()
    };
    nested.chunks(limits.txn_operations).map(|effects| Txn {
        failure: effects
            .iter()
            .map(|effect| Operation::Put(effect.key.clone(), Vec::new(), 0))
            .collect(),
        ..Txn::default()
    })
}

pub(super) fn check_bytes(bytes: usize, limits: Limits) -> Result<(), Error> {
    if bytes + HEADER_BYTES <= limits.request_bytes {
        return Ok(());
    }
    Err(Error::TooLarge {
        cause: format!(
            "its transaction would pass etcd's limit of {} bytes",
            limits.request_bytes
        ),
    })
}

/// At least what it takes to write one key under a condition.
pub(super) fn cost(key: &[u8], value: Option<&[u8]>) -> usize {
    let framing = Compare::WrittenAt(Vec::new(), 0).bytes()
        + Operation::Put(Vec::new(), Vec::new(), 0).bytes();
    framing + 2 * key.len() + value.map_or(0, <[u8]>::len)
}

/// Whether one transaction can take this many keys, of this [`cost`] together.
///
/// Their number is not checked against the limit on operations, which they have passed once already.
pub(super) fn surely_fits(keys: usize, cost: usize, config: &Config) -> bool {
    let groups = keys.div_ceil(config.limits.txn_operations / LEVELS);
    let around = (2 + groups) * (GROUP_BYTES + config.namespace.len());
    check_bytes(cost + around, config.limits).is_ok()
}

/// Every key that is written has a condition, and the fence takes one place.
fn is_flat(change: &Change, limits: Limits) -> bool {
    change.conditions.len() < limits.txn_operations
}
