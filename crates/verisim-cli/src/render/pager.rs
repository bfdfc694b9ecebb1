//! The user's pager.

use std::env;
use std::io::{self, Write};
use std::process::{Child, Command, Stdio};

/// Ends at once if all fits on the screen, and lets colours through.
const DEFAULT: &str = "if command -v less > /dev/null; then exec less -FRX; else exec cat; fi";

/// Waits for the user to leave it when it is dropped.
pub(super) struct Pager(Child);

impl Pager {
    /// `None` if the user wants none.
    pub(super) fn start() -> Option<Self> {
        let chosen = env::var_os("VERISIM_PAGER").or(env::var_os("PAGER"));
        let command = chosen.unwrap_or(DEFAULT.into());
        if command.is_empty() {
            return None;
        }
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(command).stdin(Stdio::piped());
        shell.env("LESS", env::var_os("LESS").unwrap_or("FRX".into()));
        shell.spawn().ok().map(Self)
    }
}

impl Write for Pager {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .stdin
            .as_mut()
            .ok_or(io::ErrorKind::BrokenPipe)?
            .write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Pager {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.0.wait();
    }
}
