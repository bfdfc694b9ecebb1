//! What commands are shown of the user's tools: which of their folders are [closed], and which of their settings have a
//! token [masked].

mod closed;
mod hints;
mod masked;

pub use closed::open_programs;
pub(crate) use closed::{Closed, around_private};
pub(crate) use hints::explain;
pub(crate) use masked::Masked;
