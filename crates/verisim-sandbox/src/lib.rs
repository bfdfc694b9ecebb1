//! Runs commands where they can harm nothing: private namespaces, a read-only root, copy-on-write
//! layers, Landlock, no capabilities and a seccomp filter.
//!
//! A [`Sandbox`] is one init process, forked from the caller, that starts commands on request. It needs
//! no helper program. Init never allocates or locks, so the caller may have any number of threads.
//! If any protection is missing, nothing runs.

#![allow(
    unsafe_code,
    reason = "the one crate that talks to the kernel directly"
)]

#[cfg(not(target_os = "linux"))]
compile_error!(
    "Verisim's sandbox is unsupported on this system, since it needs Linux; use a Linux virtual machine"
);

mod cgroup;
mod command;
mod detached;
mod enclosure;
mod error;
mod heap;
mod host;
mod in_use;
mod init;
mod input;
mod lease;
mod nested;
mod nursery;
mod plan;
mod ports;
mod reaper;
mod relay;
mod sandbox;
mod seccomp;
mod signals;
mod sockets;
mod spare;
mod spec;
mod split;
mod sys;
mod terminal;
mod veils;
#[cfg(test)]
mod weakened;
mod wire;
mod writing_calls;

pub use cgroup::{LimitMechanism, release};
pub use command::{Command, Ending, Exit, Input, Observer, Stream};
pub use detached::spawn_detached;
pub use enclosure::Enclosure;
pub use error::{Error, Step};
pub use host::{Host, mount_points};
pub use in_use::{FileInUse, Process};
pub use lease::{may_be_open, may_be_written};
pub use nested::is_inside;
pub use nursery::Nursery;
pub use ports::{LeftListeners, Listeners};
pub use reaper::reap_ended;
pub use sandbox::{LiveLayer, Sandbox};
pub use signals::Signals;
pub use spare::{Spare, Starting};
pub use spec::{Layer, Limits, RUNTIME_DIRECTORY, Spec, Veil};
pub use terminal::Window;

/// Shows that all of a [deposit](Sandbox::deposit) has been saved.
pub const DEPOSIT_END: &[u8] = b"\nend of deposit\n";
/// Begins an entry of a [record](Sandbox::record_writes) that stands for one path. A zero byte ends it.
pub const RECORDED_PATH: u8 = b'=';
/// The same, for a path and all below it.
pub const RECORDED_TREE: u8 = b'*';
/// How many files a sandbox can [hold](Sandbox::hold).
pub const HELD_FILES_MAX: usize = 384;
/// Begins an entry of the [log of reads](Sandbox::note_reads): a file is opened. Its path follows, and if that may be one
/// of git's objects, the opener's arguments as lines. A zero byte ends each of the two.
pub const NOTED_OPEN: u8 = b'<';
/// The same, for a path that is about to be moved or linked, and its new name.
pub const NOTED_NAME: u8 = b'>';
/// So much is kept of what a command's processes print [after it has ended](Observer::later_output).
pub const LATER_OUTPUT_BYTES_MAX: u64 = 1 << 20;
