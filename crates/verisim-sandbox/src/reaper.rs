//! Waits for the processes that the host has forked.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};

use rustix::process::{Pid, WaitOptions};

/// Programs that keep a container alive as its process 1, and never wait for an orphan.
const IDLERS: [&str; 3] = ["cat", "sleep", "tail"];

static ORPHANS_STAY: LazyLock<bool> = LazyLock::new(|| {
    std::fs::read_to_string("/proc/1/comm").is_ok_and(|name| IDLERS.contains(&name.trim()))
});

/// The first init to end is left for later, since most hosts exit then, and a thread would only delay that.
static IS_FIRST: AtomicBool = AtomicBool::new(true);
static LEFT: AtomicI32 = AtomicI32::new(0);

/// For a host that goes on living after its last sandbox: sees to it that no zombie stays.
pub fn reap_ended() {
    Pid::from_raw(LEFT.swap(0, Relaxed))
        .into_iter()
        .for_each(reap_later);
}

pub(crate) fn reap(child: Pid) {
    let any_child = WaitOptions::from_bits_retain(libc::__WALL as u32);
    let _ = rustix::io::retry_on_intr(|| rustix::process::waitpid(Some(child), any_child));
}

pub(crate) fn reap_later(child: Pid) {
    // Without a thread, it stays a zombie until this program exits, and no more.
    let _ = std::thread::Builder::new()
        .name("verisim-reaper".into())
        .spawn(move || reap(child));
}

/// For an init that is exiting. Unmounting takes it milliseconds, and the host may well exit first.
pub(crate) fn reap_soon(init: Pid) {
    if *ORPHANS_STAY {
        reap(init);
    } else if IS_FIRST.swap(false, Relaxed) {
        LEFT.store(init.as_raw_pid(), Relaxed);
    } else {
        reap_ended();
        reap_later(init);
    }
}
