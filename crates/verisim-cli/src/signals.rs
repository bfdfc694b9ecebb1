//! The signals on which a command winds up its work.

use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// How a person or a client asks this program to stop.
pub(crate) const STOP_SIGNALS: [i32; 3] = [SIGHUP, SIGINT, SIGTERM];

/// A flag that those signals set, in place of ending the program.
pub(crate) fn stop_flag() -> io::Result<Arc<AtomicBool>> {
    let flag = Arc::new(AtomicBool::new(false));
    for signal in STOP_SIGNALS {
        signal_hook::flag::register(signal, Arc::clone(&flag))?;
    }
    Ok(flag)
}
