//! Is the task done? Finds the goal, shows work to its contracts, and runs their checks.

mod base;
mod check;
pub(crate) mod feedback;
mod git;
mod goal;
mod init;
mod profile;
mod readonly;
mod task;
mod trial;
mod verification;
mod verify;
mod work;

pub(crate) use base::verify_against;
pub(crate) use goal::{Pinned, has_goal};
pub use init::Initialised;
pub(crate) use init::{init, init_from};
pub(crate) use profile::Profile;
pub(crate) use readonly::readonly_digest;
pub(crate) use task::{Detail, verify_staged, verify_task};
pub(crate) use trial::try_goal;
pub use trial::{Trial, TriedCheat};
pub use verification::Verification;
pub(crate) use verify::{find_recording, is_current, verify};
pub(crate) use work::Recorded;
