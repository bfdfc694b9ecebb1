//! What goes into the signed log, and what is read back from it.

mod event;
mod history;

pub(crate) use event::{Actor, Deed, Enforced, Report};
pub use history::{Comparison, Record};
