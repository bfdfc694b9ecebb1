//! Processes and files that cannot outlive this process.
//!
//! Each has a shell beside it that waits on a pipe, which the kernel closes however this process ends.

use std::fs::File;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use verisim_world::Error;

/// The trap ends the shell if the program ends first.
const RUN_UNTIL_CLOSED: &str = r#"trap exit CHLD; "$@" & read -r _; trap - CHLD; kill -9 $!; wait"#;
/// The first try can meet a node that is still writing.
const REMOVE_WHEN_CLOSED: &str = r#"read -r _; rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }"#;

/// A shell that cleans up when this is dropped.
#[derive(Debug)]
pub(super) struct Tether(Child);

impl Tether {
    /// Runs a program, and kills it with `SIGKILL` in the end.
    pub(super) fn run(
        program: &Path,
        arguments: &[String],
        directory: &Path,
        log: File,
    ) -> io::Result<Self> {
        let mut shell = shell(RUN_UNTIL_CLOSED);
        shell
            .arg(program)
            .args(arguments)
            .current_dir(directory)
            .stderr(log)
            .spawn()
            .map(Self)
    }

    /// Removes a directory in the end.
    pub(super) fn removing(directory: &Path) -> io::Result<Self> {
        shell(REMOVE_WHEN_CLOSED)
            .arg(directory)
            .stderr(Stdio::null())
            .spawn()
            .map(Self)
    }

    pub(super) fn has_ended(&mut self) -> bool {
        !matches!(self.0.try_wait(), Ok(None))
    }
}

impl Drop for Tether {
    fn drop(&mut self) {
        // This closes the pipe first.
        let _ = self.0.wait();
    }
}

pub(super) fn find_etcd() -> Result<PathBuf, Error> {
    let is_program = |path: &PathBuf| {
        path.metadata()
            .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut candidates =
        std::env::split_paths(&path).filter_map(|dir| std::path::absolute(dir.join("etcd")).ok());
    candidates.find(is_program).ok_or_else(|| {
        Error::backend(
            "there is no `etcd` on the PATH; install it, as with `apt-get install etcd-server`",
        )
    })
}

fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    // etcd takes settings from its environment. A signal to our group must not end the shell before its work.
    command
        .args(["-c", script, "verisim-cluster"])
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .process_group(0);
    command.stdin(Stdio::piped()).stdout(Stdio::null());
    command
}
