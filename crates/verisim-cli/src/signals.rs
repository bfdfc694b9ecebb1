//! The signals on which a command winds up its work.

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

/// How a person or a client asks this program to stop.
pub(crate) const STOP_SIGNALS: [i32; 3] = [SIGHUP, SIGINT, SIGTERM];
