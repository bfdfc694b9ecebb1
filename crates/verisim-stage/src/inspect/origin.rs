//! An [`Origin`] is how the ledger stores the user's content: a blob for git, and a trace for the loss rule.

use verisim_gate::Origin;
use verisim_loss::Trace;

use crate::git::ObjectId;

pub(super) fn from_blob(blob: ObjectId) -> Origin {
    Origin::new(Some(blob.to_string()), Vec::new())
}

pub(super) fn blob_of(origin: &Origin) -> Option<ObjectId> {
    ObjectId::from_hex(origin.blob.as_ref()?.as_bytes()).ok()
}

pub(super) fn trace_of(origin: &Origin) -> Trace {
    Trace {
        sample: origin.sample.clone(),
        tables: origin.tables.clone(),
        own_columns: origin.own_columns.clone(),
    }
}

pub(super) fn with_trace(mut origin: Origin, trace: Trace) -> Origin {
    origin.sample = trace.sample;
    origin.tables = trace.tables;
    origin.own_columns = trace.own_columns;
    origin
}
