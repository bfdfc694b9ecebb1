//! The process that holds an oracle's namespaces and acts in them.
//!
//! A program with threads cannot enter a user namespace, so another process must. It is a few lines of perl,
//! which makes raw system calls and spares the embedding program a helper binary.

mod ids;

use std::io::{self, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::fs::Access;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use verisim_world::Error;

pub(super) use self::ids::Users;

/// How long the kernel may take over anything before the oracle gives up with an error.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);

/// Waits for the ids to be mapped, since only then does starting a program keep the capabilities.
const AWAIT_IDS: &str = r#"echo unshared && read -r _ && exec "$@""#;
const PRIVATE: [&str; 6] = [
    "--pid",
    "--fork",
    "--kill-child",
    "--mount-proc",
    "--net",
    "--ipc",
];
/// An ordinary user's `PATH` often lacks the first two.
const SYSTEM_DIRECTORIES: [&str; 4] = ["/usr/sbin", "/sbin", "/usr/bin", "/bin"];

#[derive(Debug)]
pub(super) struct Keeper {
    child: Child,
    channel: UnixStream,
    users: u32,
}

impl Keeper {
    /// Runs `script` as root and process 1 of new namespaces that have no link to any network.
    pub(super) fn start(script: &str, linux: &[(&str, i64)], users: Users) -> Result<Self, Error> {
        let (unshare, perl) = (find("unshare", "util-linux")?, find("perl", "perl-base")?);
        let (channel, theirs) = UnixStream::pair().map_err(Error::backend)?;
        channel
            .set_read_timeout(Some(PATIENCE))
            .map_err(Error::backend)?;
        let child = Command::new(&unshare)
            .args(["--user", "/bin/sh", "-c", AWAIT_IDS, "sh"])
            .arg(&unshare)
            .args(PRIVATE)
            .arg(perl)
            .args(["-e", include_str!("prelude.pl"), "-e", script])
            .arg(format!("close_range={}", libc::SYS_close_range))
            .args(
                linux
                    .iter()
                    .map(|(name, number)| format!("{name}={number}")),
            )
            .env_clear()
            .current_dir("/")
            .process_group(0)
            .stdin(OwnedFd::from(theirs.try_clone().map_err(Error::backend)?))
            .stdout(OwnedFd::from(theirs))
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|error| {
                Error::backend(format!("cannot start {}: {error}", unshare.display()))
            })?;
        let mut keeper = Self {
            child,
            channel,
            users: 0,
        };
        keeper.enter(users).map_err(|error| {
            let cause = keeper.last_words(&error);
            Error::backend(format!(
                "cannot make the oracle's namespaces ({cause}); allow user namespaces, or run as root"
            ))
        })?;
        Ok(keeper)
    }

    /// The users numbered below this exist inside.
    pub(super) fn users(&self) -> u32 {
        self.users
    }

    pub(super) fn ask(&mut self, request: &str) -> Result<String, Error> {
        Ok(self.ask_for_descriptor(request)?.0)
    }

    pub(super) fn ask_for_descriptor(
        &mut self,
        request: &str,
    ) -> Result<(String, Option<OwnedFd>), Error> {
        self.exchange(request).map_err(|error| {
            Error::backend(format!(
                "the oracle's process failed: {}",
                self.last_words(&error)
            ))
        })
    }

    fn enter(&mut self, users: Users) -> io::Result<()> {
        self.receive()?;
        self.users = users.map(self.child.id())?;
        self.exchange("mapped").map(drop)
    }

    fn exchange(&mut self, request: &str) -> io::Result<(String, Option<OwnedFd>)> {
        self.channel.write_all(format!("{request}\n").as_bytes())?;
        self.receive()
    }

    fn receive(&mut self) -> io::Result<(String, Option<OwnedFd>)> {
        let (mut line, mut descriptor, mut bytes) = (Vec::new(), None, [0; 8192]);
        while line.pop_if(|last| *last == b'\n').is_none() {
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let mut extras = RecvAncillaryBuffer::new(&mut space);
            let received = rustix::io::retry_on_intr(|| {
                let into = &mut [IoSliceMut::new(&mut bytes)];
                rustix::net::recvmsg(&self.channel, into, &mut extras, RecvFlags::CMSG_CLOEXEC)
            })?;
            if received.bytes == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            line.extend(&bytes[..received.bytes]);
            if let Some(RecvAncillaryMessage::ScmRights(mut passed)) = extras.drain().next() {
                descriptor = passed.next();
            }
        }
        Ok((String::from_utf8_lossy(&line).into(), descriptor))
    }

    /// Ends the keeper, and gives its own account of the failure if it left one.
    fn last_words(&mut self, error: &io::Error) -> String {
        let _ = (self.channel.shutdown(Shutdown::Both), self.child.kill());
        let mut said = String::new();
        if let Some(mut errors) = self.child.stderr.take() {
            let _ = errors.read_to_string(&mut said);
        }
        match (said.lines().next(), error.kind()) {
            (Some(first), _) => first.into(),
            (None, io::ErrorKind::WouldBlock) => format!("no answer in {PATIENCE:?}"),
            (None, _) => error.to_string(),
        }
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        // Process 1 is reaped only after every other process of its namespace.
        let _ = (self.channel.shutdown(Shutdown::Both), self.child.wait());
    }
}

pub(super) fn find(program: &str, package: &str) -> Result<PathBuf, Error> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let directories = SYSTEM_DIRECTORIES
        .into_iter()
        .map(PathBuf::from)
        .chain(std::env::split_paths(&path));
    directories
        .map(|directory| directory.join(program))
        .find(|file| {
            file.is_absolute()
                && file.is_file()
                && rustix::fs::access(file, Access::EXEC_OK).is_ok()
        })
        .ok_or_else(|| {
            Error::backend(format!(
                "`{program}` is not installed; install the package {package}"
            ))
        })
}

pub(super) fn garbled(answer: impl std::fmt::Display) -> Error {
    Error::backend(format!(
        "the oracle cannot read this answer of the system: {:.200?}",
        answer.to_string()
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_program_is_named_with_its_package() {
        let error = find("verisim-absent", "its-package")
            .unwrap_err()
            .to_string();
        assert_eq!(
            error,
            "`verisim-absent` is not installed; install the package its-package"
        );
    }
}
