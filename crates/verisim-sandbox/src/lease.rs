//! Asks the kernel whether any process has a file open.

use std::fs::File;
use std::os::fd::AsRawFd;

/// The same on every architecture that the sandbox runs on.
const F_SETSIG: libc::c_int = 10;

/// Whether some process has `file` open or mapped for writing, or the kernel will not say, as for another's file.
///
/// `file` must be open for reading only. A read lease is refused while there is a writer, and is given back at once.
pub fn may_be_written(file: &File) -> bool {
    is_refused(file, libc::F_RDLCK)
}

/// The same for any other descriptor or mapping of `file`.
pub fn may_be_open(file: &File) -> bool {
    is_refused(file, libc::F_WRLCK)
}

fn is_refused(file: &File, lease: libc::c_int) -> bool {
    let set = |command, argument: libc::c_int| {
        // SAFETY: the descriptor is open, and both commands take an integer and touch no memory.
        unsafe { libc::fcntl(file.as_raw_fd(), command, argument) == 0 }
    };
    // An opener that comes during the lease would send SIGIO, which kills. This one is ignored by default.
    if !set(F_SETSIG, libc::SIGURG) || !set(libc::F_SETLEASE, lease) {
        return true;
    }
    set(libc::F_SETLEASE, libc::F_UNLCK);
    false
}
