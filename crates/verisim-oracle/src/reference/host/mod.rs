//! What system calls do to a host. Where several errors apply, Linux's order of checks decides.

mod files;
mod names;
mod processes;

use verisim_world::host::{
    Action, Call, Delta, Edit, Errno, FinalLink, Host, Ino, Inode, Mode, Path, Pid, Place, Process,
    Reply, State, walk,
};
use verisim_world::{Error, Oracle};

use super::Reference;

const READ: Mode = 4;
const WRITE: Mode = 2;
const SEARCH: Mode = 1;

type Outcome = Result<Delta, Errno>;

/// A running process in the middle of a system call.
struct Caller<'a> {
    state: &'a State,
    pid: Pid,
    process: &'a Process,
}

impl Oracle<Host> for Reference {
    fn step(&mut self, state: &State, action: &Action) -> Result<Delta, Error> {
        let outcome = match state.process(action.pid) {
            Some(process) if process.ending.is_none() => Caller {
                state,
                pid: action.pid,
                process,
            }
            .call(&action.call),
            _ => Err(Errno::ESRCH),
        };
        Ok(outcome.unwrap_or_else(|errno| Delta::new(Reply::Failed(errno))))
    }
}

impl Caller<'_> {
    fn call(&self, call: &Call) -> Outcome {
        match *call {
            Call::Fork => Ok(self.fork()),
            Call::Exit(code) => self.exit(code),
            Call::Kill(target) => self.kill(target),
            Call::Wait(child) => self.wait(child),
            Call::Setuid(uid) => self.setuid(uid),
            Call::Chdir(ref path) => self.chdir(path),
            Call::Open {
                ref path,
                fd,
                access,
                create,
                truncate,
            } => self.open(path, fd, access, create, truncate),
            Call::Read(fd) => self.read(fd),
            Call::Write(fd, byte) => self.write(fd, byte),
            Call::Dup { from, to } => self.dup(from, to),
            Call::Close(fd) => self.close(fd),
            Call::Chmod(ref path, mode) => self.chmod(path, mode),
            Call::Mkdir(ref path, mode) => self.mkdir(path, mode),
            Call::Unlink(ref path) => self.unlink(path),
            Call::Rename { ref from, ref to } => self.rename(from, to),
            Call::Link { ref from, ref to } => self.link(from, to),
            Call::Symlink {
                ref target,
                ref path,
            } => self.symlink(target, path),
        }
    }

    fn walk(&self, path: &Path, final_link: FinalLink) -> Result<Place, Errno> {
        let mut search = |dir: &Inode, _| self.require(dir, SEARCH);
        walk(self.state, self.process.cwd, path, final_link, &mut search)
    }

    fn find(&self, path: &Path, final_link: FinalLink) -> Result<(Ino, &Inode), Errno> {
        let number = self.walk(path, final_link)?.inode.ok_or(Errno::ENOENT)?;
        Ok((number, self.inode(number)?))
    }

    fn inode(&self, number: Ino) -> Result<&Inode, Errno> {
        self.state.inode(number).ok_or(Errno::ENOENT)
    }

    fn require(&self, inode: &Inode, wanted: Mode) -> Result<(), Errno> {
        let granted = if inode.owner == self.process.uid {
            inode.mode >> 6
        } else {
            inode.mode
        };
        refuse_if(!self.is_root() && granted & wanted != wanted, Errno::EACCES)
    }

    fn owns(&self, inode: &Inode) -> bool {
        self.is_root() || inode.owner == self.process.uid
    }

    fn is_root(&self) -> bool {
        self.process.uid == 0
    }
}

fn refuse_if(condition: bool, errno: Errno) -> Result<(), Errno> {
    if condition { Err(errno) } else { Ok(()) }
}

/// Success, with `edit` unless things are already so.
fn done_unless(already: bool, edit: Edit) -> Outcome {
    Ok(if already {
        Delta::default()
    } else {
        Delta::default().with(edit)
    })
}
