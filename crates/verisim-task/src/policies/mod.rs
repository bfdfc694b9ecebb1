//! The policy files that apply, and which of them the user has vouched for.

mod combined;
mod in_code;
mod near_miss;
mod source;

pub(crate) use combined::{Choices, Policies};
pub use in_code::Policy;
pub(crate) use source::POLICY_FILE;
