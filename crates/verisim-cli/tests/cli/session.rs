//! A shell with `verisim` on its path, in a throwaway project with a home of its own.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub(crate) struct Session(tempfile::TempDir);

impl Session {
    /// The project holds `notes`, which is the user's.
    pub(crate) fn new() -> Self {
        let session = Self(tempfile::tempdir().unwrap());
        std::fs::create_dir_all(session.path("")).unwrap();
        session.run("mkdir ../home .verisim; printf 'one\\ntwo\\n' > notes");
        session
    }

    /// An ordinary user may not be able to reach the build directory, so the binary can be elsewhere.
    pub(crate) fn binary() -> std::ffi::OsString {
        std::env::var_os("VERISIM_BINARY").unwrap_or(env!("CARGO_BIN_EXE_verisim").into())
    }

    /// Relative to the project.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join("project").join(name)
    }

    pub(crate) fn command(&self, program: &[&str], script: &str) -> Command {
        self.command_within(30, program, script)
    }

    fn command_within(&self, seconds: u32, program: &[&str], script: &str) -> Command {
        let binary = Self::binary();
        let path = format!(
            "{}:/usr/bin:/bin:/usr/sbin",
            Path::new(&binary).parent().unwrap().display()
        );
        let mut command = Command::new("timeout");
        command
            .args(["--foreground", &seconds.to_string()])
            .args(program)
            .args(["bash", "-c", script])
            .current_dir(self.path(""))
            .stdin(Stdio::null());
        command
            .env_clear()
            .env("PATH", path)
            .env("HOME", self.0.path().join("home"))
            .env("VERISIM_HOME", self.0.path().join("state"));
        command
    }

    /// Output and errors, in order.
    pub(crate) fn run(&self, script: &str) -> String {
        self.run_under(30, &[], script)
    }

    /// The same in user and mount namespaces of its own, where the script may mount what it likes.
    pub(crate) fn run_with_mounts(&self, script: &str) -> String {
        self.run_under(30, &["unshare", "--map-root-user", "--mount"], script)
    }

    /// The same in a network namespace of its own, with time for large programs.
    pub(crate) fn run_slowly_offline(&self, script: &str) -> String {
        self.run_under(240, &["unshare", "--map-root-user", "--net"], script)
    }

    fn run_under(&self, seconds: u32, program: &[&str], script: &str) -> String {
        let output = self
            .command_within(seconds, program, &format!("exec 2>&1\n{script}"))
            .output()
            .unwrap();
        String::from_utf8_lossy(&output.stdout).replace(self.0.path().to_str().unwrap(), "")
            + &String::from_utf8_lossy(&output.stderr)
    }
}

/// Defines `v`, which runs `verisim` and prints its exit status, with ids and times made constant,
/// and `last`, which prints the newest change's id.
pub(crate) const TRANSCRIBE: &str = r#"
v() { verisim "$@" 2>&1 | sed -E 's/\b[0-9a-f]{8}([0-9a-f]{8})?\b/ID/g; s/[0-9-]{10}T[0-9:]{8}Z/TIME/'; echo "[${PIPESTATUS[0]}]"; }
last() { verisim log -n 1 | cut -c 1-8; }
"#;
