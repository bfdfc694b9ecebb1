//! The system calls behind each action.

use libc::{AT_FDCWD, c_long};
use verisim_world::Error;
use verisim_world::host::{
    Access, Action, Call, Ending, Errno, Fd, INIT, MODE_BITS, Mode, Path, Pid, Reply, State, Uid,
};

use super::machine::{Argument, Bytes, Failure, Machine, PROCESSES_MAX, real_fd};

const READ_BYTES: usize = 256;

const ERRNOS: [(i32, Errno); Errno::ALL.len()] = [
    (libc::EACCES, Errno::EACCES),
    (libc::EBADF, Errno::EBADF),
    (libc::EBUSY, Errno::EBUSY),
    (libc::ECHILD, Errno::ECHILD),
    (libc::EEXIST, Errno::EEXIST),
    (libc::EINVAL, Errno::EINVAL),
    (libc::EISDIR, Errno::EISDIR),
    (libc::ELOOP, Errno::ELOOP),
    (libc::ENOENT, Errno::ENOENT),
    (libc::ENOTDIR, Errno::ENOTDIR),
    (libc::ENOTEMPTY, Errno::ENOTEMPTY),
    (libc::EPERM, Errno::EPERM),
    (libc::ESRCH, Errno::ESRCH),
];

type Outcome = Result<Reply, Failure>;

impl Machine {
    pub(super) fn perform(
        &mut self,
        state: &State,
        Action { pid, call }: &Action,
    ) -> Result<Reply, Error> {
        // These two are the world's conventions: there is nobody to ask, or would be nobody left.
        if !is_running(state, *pid) {
            return Ok(Reply::Failed(Errno::ESRCH));
        } else if matches!((*pid, call), (INIT, Call::Exit(_))) {
            return Ok(Reply::Failed(Errno::EPERM));
        }
        self.call(state, *pid, call).or_else(|failure| {
            let known = ERRNOS
                .iter()
                .find(|(number, _)| matches!(failure, Failure::Errno(n) if n == *number));
            known
                .map(|&(_, errno)| Reply::Failed(errno))
                .ok_or_else(|| failure.into())
        })
    }

    fn call(&mut self, state: &State, pid: Pid, call: &Call) -> Outcome {
        let text = |path: &Path| Bytes(path.to_string());
        let here = &AT_FDCWD;
        match *call {
            Call::Fork => self.fork(pid, state.next_pid()),
            Call::Exit(code) => self.done(pid, libc::SYS_exit_group, &[&code]),
            Call::Kill(target) => self.kill(pid, target, is_running(state, target)),
            Call::Wait(child) => self.wait(pid, child),
            Call::Setuid(uid) => self.setuid(pid, uid),
            Call::Chdir(ref path) => self.done(pid, libc::SYS_chdir, &[&text(path)]),
            Call::Open {
                ref path,
                fd,
                access,
                create,
                truncate,
            } => {
                let flags = open_flags(access) | create.map_or(0, |_| libc::O_CREAT);
                let flags = if truncate {
                    flags | libc::O_TRUNC
                } else {
                    flags
                };
                self.open(pid, &path.to_string(), fd, flags, create.unwrap_or(0))
            }
            Call::Read(fd) => self.read(pid, fd),
            Call::Write(fd, byte) => {
                self.done(pid, libc::SYS_write, &[&real_fd(fd), &Bytes([byte]), &1])
            }
            // As the C library makes dup2 on processors that lack it.
            Call::Dup { from, to } if from == to => {
                self.done(pid, libc::SYS_fcntl, &[&real_fd(from), &libc::F_GETFD])
            }
            Call::Dup { from, to } => {
                self.done(pid, libc::SYS_dup3, &[&real_fd(from), &real_fd(to), &0])
            }
            Call::Close(fd) => self.done(pid, libc::SYS_close, &[&real_fd(fd)]),
            Call::Mkdir(ref path, mode) => self.done(
                pid,
                libc::SYS_mkdirat,
                &[here, &text(path), &(mode & MODE_BITS)],
            ),
            Call::Unlink(ref path) => self.done(pid, libc::SYS_unlinkat, &[here, &text(path), &0]),
            Call::Rename { ref from, ref to } => self.done(
                pid,
                libc::SYS_renameat2,
                &[here, &text(from), here, &text(to), &0],
            ),
            Call::Link { ref from, ref to } => self.done(
                pid,
                libc::SYS_linkat,
                &[here, &text(from), here, &text(to), &0],
            ),
            Call::Symlink {
                ref target,
                ref path,
            } => self.done(
                pid,
                libc::SYS_symlinkat,
                &[&text(target), here, &text(path)],
            ),
            Call::Chmod(ref path, mode) => self.done(
                pid,
                libc::SYS_fchmodat,
                &[here, &text(path), &(mode & MODE_BITS)],
            ),
        }
    }

    pub(super) fn done(&mut self, pid: Pid, number: c_long, arguments: &[Argument]) -> Outcome {
        self.syscall(pid, number, arguments).map(|_| Reply::Done)
    }

    pub(super) fn fork(&mut self, parent: Pid, child: Pid) -> Outcome {
        Error::check_size("real processes", self.pids.len() + 1, PROCESSES_MAX)?;
        let real = self
            .syscall(parent, libc::SYS_clone, &[&libc::SIGCHLD, &0, &0, &0, &0])?
            .value;
        self.pids.insert(child, real);
        Ok(Reply::Forked(child))
    }

    pub(super) fn kill(&mut self, pid: Pid, target: Pid, running: bool) -> Outcome {
        self.syscall(
            pid,
            libc::SYS_kill,
            &[&self.real_pid(target), &libc::SIGKILL],
        )?;
        // A signal takes a moment. The target's next call returns once it has died, or has survived.
        if running {
            self.done(target, libc::SYS_getpid, &[])
        } else {
            Ok(Reply::Done)
        }
    }

    /// The world has no groups, so each user is alone in the group of the same number.
    pub(super) fn setuid(&mut self, pid: Pid, uid: Uid) -> Outcome {
        self.check_user(uid)?;
        match self.syscall(pid, libc::SYS_setgid, &[&uid]) {
            Ok(_) | Err(Failure::Errno(_)) => self.syscall(pid, libc::SYS_setuid, &[&uid])?,
            Err(broken) => return Err(broken),
        };
        // A change of user clears this flag, and without it Linux 6.18 shows any exit status in /proc as 0.
        self.done(pid, libc::SYS_prctl, &[&libc::PR_SET_DUMPABLE, &1])
    }

    pub(super) fn open(&mut self, pid: Pid, path: &str, fd: Fd, flags: i32, mode: Mode) -> Outcome {
        let arguments: [Argument; 4] = [&AT_FDCWD, &Bytes(path), &flags, &(mode & MODE_BITS)];
        let opened = self.syscall(pid, libc::SYS_openat, &arguments)?.value;
        self.syscall(pid, libc::SYS_dup3, &[&opened, &real_fd(fd), &0])?;
        self.done(pid, libc::SYS_close, &[&opened])
    }

    fn wait(&mut self, pid: Pid, child: Pid) -> Outcome {
        let arguments: [Argument; 4] = [&self.real_pid(child), &Bytes([0; 4]), &libc::WNOHANG, &0];
        let waited = self.syscall(pid, libc::SYS_wait4, &arguments)?;
        let status = waited.buffer.first_chunk().filter(|_| waited.value != 0);
        Ok(Reply::Waited(
            status
                .map(|status| ending(i32::from_ne_bytes(*status)))
                .transpose()?,
        ))
    }

    fn read(&mut self, pid: Pid, fd: Fd) -> Outcome {
        let mut content = Vec::new();
        loop {
            let arguments: [Argument; 4] = [
                &real_fd(fd),
                &Bytes([0; READ_BYTES]),
                &READ_BYTES,
                &content.len(),
            ];
            let read = self.syscall(pid, libc::SYS_pread64, &arguments)?;
            content.extend(read.buffer.into_iter().take(read.value as usize));
            if (read.value as usize) < READ_BYTES {
                return Ok(Reply::Data(content));
            }
        }
    }
}

pub(super) fn open_flags(access: Access) -> i32 {
    libc::O_APPEND
        | match access {
            Access::Read => libc::O_RDONLY,
            Access::Write => libc::O_WRONLY,
            Access::ReadWrite => libc::O_RDWR,
        }
}

pub(super) fn ending(status: i32) -> Result<Ending, Error> {
    match libc::WTERMSIG(status) {
        0 => Ok(Ending::Exited(libc::WEXITSTATUS(status) as u8)),
        libc::SIGKILL => Ok(Ending::Killed),
        signal => Err(Error::backend(format!(
            "a process of the real host died of signal {signal}"
        ))),
    }
}

fn is_running(state: &State, pid: Pid) -> bool {
    state
        .process(pid)
        .is_some_and(|process| process.ending.is_none())
}
