//! What a store of refs holds, in whichever format.

use std::collections::BTreeMap;

use gix_hash::ObjectId;

pub(in crate::git) enum Value {
    Id(ObjectId),
    Symbolic(String),
}

/// The refs and reflogs in one git directory.
#[derive(Default)]
pub(in crate::git) struct Records {
    pub(in crate::git) refs: BTreeMap<String, Value>,
    pub(in crate::git) log: Vec<LogEntry>,
}

/// An id is `None` where the ref did not exist.
pub(in crate::git) struct LogEntry {
    pub(in crate::git) reference: String,
    pub(in crate::git) old: Option<ObjectId>,
    pub(in crate::git) new: Option<ObjectId>,
    pub(in crate::git) seconds: i64,
}

pub(in crate::git) fn id_from_hex(hex: &[u8]) -> Option<ObjectId> {
    let id = ObjectId::from_hex(hex.trim_ascii()).ok()?;
    (!id.is_null()).then_some(id)
}
