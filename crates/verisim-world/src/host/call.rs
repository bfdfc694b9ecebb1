//! System calls and their replies.

use serde::{Deserialize, Serialize};

use super::{Content, Fd, Mode, Path, Pid, Uid};

/// One process makes one system call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Action {
    /// The caller. One that is not running gets [`Errno::ESRCH`].
    pub pid: Pid,
    /// What it asks for.
    pub call: Call,
}

/// A system call, with Linux's meaning.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[expect(
    missing_docs,
    reason = "the fields are the arguments of the system calls"
)]
pub enum Call {
    /// The child gets the next pid, and inherits the user, directory and descriptors.
    Fork,
    /// Ends the caller with a code. [`INIT`](super::INIT) may not, and gets [`Errno::EPERM`].
    Exit(u8),
    /// Sends `SIGKILL`.
    Kill(Pid),
    /// `waitpid` with `WNOHANG`.
    Wait(Pid),
    /// Changes the user for good.
    Setuid(Uid),
    /// Changes the working directory.
    Chdir(Path),
    /// Opens with `O_APPEND` onto `fd`, as a shell's redirection does. `create` is `O_CREAT`'s mode.
    Open {
        path: Path,
        fd: Fd,
        access: Access,
        create: Option<Mode>,
        truncate: bool,
    },
    /// Reads the whole file, from its start.
    Read(Fd),
    /// Appends one byte.
    Write(Fd, u8),
    /// `dup2`.
    Dup { from: Fd, to: Fd },
    /// Closes a descriptor.
    Close(Fd),
    /// Makes a directory.
    Mkdir(Path, Mode),
    /// Removes a name that is not a directory's.
    Unlink(Path),
    /// Moves a name.
    Rename { from: Path, to: Path },
    /// Makes a hard link, under `fs.protected_hardlinks = 1`.
    Link { from: Path, to: Path },
    /// Makes a symbolic link at `path`.
    Symlink { target: Path, path: Path },
    /// Changes permission bits.
    Chmod(Path, Mode),
}

/// What a descriptor is open for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// `O_RDONLY`.
    Read,
    /// `O_WRONLY`.
    Write,
    /// `O_RDWR`.
    ReadWrite,
}

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// By its own call, with this code.
    Exited(u8),
    /// By `SIGKILL`.
    Killed,
}

/// What a system call returns.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    /// Success.
    #[default]
    Done,
    /// The new child.
    Forked(Pid),
    /// How the child ended, or `None` while it runs.
    Waited(Option<Ending>),
    /// What was read.
    Data(Content),
    /// Failure, which changes nothing.
    Failed(Errno),
}

/// Linux's reasons for refusing a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "see errno(3)")]
#[non_exhaustive]
pub enum Errno {
    EACCES,
    EBADF,
    EBUSY,
    ECHILD,
    EEXIST,
    EINVAL,
    EISDIR,
    ELOOP,
    ENOENT,
    ENOTDIR,
    ENOTEMPTY,
    EPERM,
    ESRCH,
}

impl Errno {
    /// Every error that the host world gives.
    pub const ALL: [Self; 13] = {
        use Errno::*;
        [
            EACCES, EBADF, EBUSY, ECHILD, EEXIST, EINVAL, EISDIR, ELOOP, ENOENT, ENOTDIR,
            ENOTEMPTY, EPERM, ESRCH,
        ]
    };
}

impl Access {
    /// Whether reading is allowed.
    pub fn reads(self) -> bool {
        self != Self::Write
    }

    /// Whether writing is allowed.
    pub fn writes(self) -> bool {
        self != Self::Read
    }
}
