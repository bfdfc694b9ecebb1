//! What goes into the signed log, and what is read back from it.
//!
//! A change that alters no file, or is stopped, has one `action` event. One that commits has an `intent`
//! event, made durable before any effect shows, and then an `outcome` event. File contents never appear.

mod entry;
mod format;
pub(crate) mod mask;
mod observe;
mod record;
pub(crate) mod sign;
mod summary;

pub(crate) use entry::{Entry, Heading, Resource, Trace};
pub(crate) use format::{Data, RecordedStep};
pub(crate) use observe::observe;
pub use record::Record;
pub(crate) use summary::Summary;
pub use summary::{ActionKind, Actor};
