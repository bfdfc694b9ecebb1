//! Calls that act on processes.

use verisim_world::host::{
    Delta, Edit, Ending, Errno, FinalLink, INIT, Path, Pid, Process, Reply, Uid,
};

use super::{Caller, Outcome, SEARCH, done_unless, refuse_if};

impl Caller<'_> {
    pub(super) fn fork(&self) -> Delta {
        let child = self.state.next_pid();
        let mut delta = Delta::new(Reply::Forked(child));
        delta.push(Edit::Spawn {
            parent: self.pid,
            uid: self.process.uid,
            cwd: self.process.cwd,
        });
        delta.extend(
            self.process
                .descriptors
                .iter()
                .map(|(&fd, &open)| Edit::SetDescriptor(child, fd, Some(open))),
        );
        delta
    }

    pub(super) fn exit(&self, code: u8) -> Outcome {
        refuse_if(self.pid == INIT, Errno::EPERM)?;
        Ok(self.end(self.pid, self.process, Ending::Exited(code)))
    }

    pub(super) fn kill(&self, pid: Pid) -> Outcome {
        let target = self.state.process(pid).ok_or(Errno::ESRCH)?;
        refuse_if(
            !self.is_root() && target.uid != self.process.uid,
            Errno::EPERM,
        )?;
        // Linux drops a SIGKILL sent to init from inside its namespace.
        let unaffected = pid == INIT || target.ending.is_some();
        Ok(if unaffected {
            Delta::default()
        } else {
            self.end(pid, target, Ending::Killed)
        })
    }

    pub(super) fn wait(&self, pid: Pid) -> Outcome {
        let child = self
            .state
            .process(pid)
            .filter(|child| child.parent == self.pid)
            .ok_or(Errno::ECHILD)?;
        let mut delta = Delta::new(Reply::Waited(child.ending));
        delta.extend(child.ending.map(|_| Edit::Reap(pid)));
        Ok(delta)
    }

    pub(super) fn setuid(&self, uid: Uid) -> Outcome {
        refuse_if(!self.is_root() && uid != self.process.uid, Errno::EPERM)?;
        done_unless(uid == self.process.uid, Edit::SetUid(self.pid, uid))
    }

    pub(super) fn chdir(&self, path: &Path) -> Outcome {
        let (number, dir) = self.find(path, FinalLink::Follow)?;
        refuse_if(!dir.is_directory(), Errno::ENOTDIR)?;
        self.require(dir, SEARCH)?;
        done_unless(number == self.process.cwd, Edit::SetCwd(self.pid, number))
    }

    fn end(&self, pid: Pid, process: &Process, ending: Ending) -> Delta {
        let mut delta = Delta::default();
        delta.extend(
            process
                .descriptors
                .keys()
                .map(|&fd| Edit::SetDescriptor(pid, fd, None)),
        );
        let orphans = self
            .state
            .processes()
            .filter(|(_, other)| other.parent == pid);
        delta.extend(orphans.map(|(orphan, _)| Edit::Adopt(orphan)));
        delta.with(Edit::End(pid, ending))
    }
}
