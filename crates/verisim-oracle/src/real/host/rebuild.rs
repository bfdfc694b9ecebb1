//! Makes a real host that is in a given state.
//!
//! Each inode is first made beside the root, under its number. Directories then move into place and other
//! inodes are linked there, so that an open file with no name needs no special case.

use std::collections::BTreeMap;

use libc::AT_FDCWD;
use verisim_world::host::{
    Access, Ending, Fact, Host, INIT, Ino, Inode, Kind, Pid, Process, ROOT, State,
};
use verisim_world::{Error, World};

use super::calls::open_flags;
use super::machine::{Bytes, Failure, Machine, PROCESSES_MAX, real_fd};
use crate::real::keeper::garbled;

/// Every step reads them all.
const INODES_MAX: usize = 4096;

impl Machine {
    pub(super) fn rebuild(&mut self, state: &State) -> Result<(), Error> {
        let live = Host::facts(state)
            .into_iter()
            .filter_map(|fact| match fact {
                Fact::Inode { inode, .. } => Some((inode, state.inode(inode)?)),
                _ => None,
            });
        let inodes: BTreeMap<_, _> = live.collect();
        Error::check_size("real inodes", inodes.len(), INODES_MAX)?;
        Error::check_size("real processes", state.processes().len(), PROCESSES_MAX)?;
        self.keeper.ask("boot")?;
        self.pids = BTreeMap::from([(INIT, 1)]);
        self.inodes.clear();
        match self.build(state, &inodes) {
            Ok(()) if self.observe(state)?.is_empty() => Ok(()),
            Err(Failure::Broken(error)) => Err(error),
            _ => Err(Error::Invalid(
                "no real host can be in this state; start from one that system calls could have made".into(),
            )),
        }
    }

    fn build(&mut self, state: &State, inodes: &BTreeMap<Ino, &Inode>) -> Result<(), Failure> {
        if self.keeper.users() > 1 {
            self.syscall(INIT, libc::SYS_setgroups, &[&0, &0])?;
        }
        inodes
            .iter()
            .try_for_each(|(&number, inode)| self.make(number, inode))?;
        // A parent's pid is the lower, and everybody is still root.
        for (pid, process) in state.processes().filter(|&(pid, _)| pid != INIT) {
            self.fork(process.parent, pid)?;
        }
        state
            .processes()
            .try_for_each(|(pid, process)| self.take_hold(pid, process))?;
        self.name(inodes)?;
        state
            .processes()
            .try_for_each(|(pid, process)| self.settle(pid, process))
    }

    fn make(&mut self, number: Ino, inode: &Inode) -> Result<(), Failure> {
        self.check_user(inode.owner)?;
        let (path, here) = (Bytes(spare(number)), &AT_FDCWD);
        match &inode.kind {
            Kind::Directory => self.done(INIT, libc::SYS_mkdirat, &[here, &path, &inode.mode])?,
            Kind::Symlink(to) => self.done(
                INIT,
                libc::SYS_symlinkat,
                &[&Bytes(to.to_string()), here, &path],
            )?,
            Kind::File => {
                self.open(
                    INIT,
                    &path.0,
                    0,
                    open_flags(Access::Write) | libc::O_CREAT,
                    inode.mode,
                )?;
                let content = &inode.content;
                self.syscall(
                    INIT,
                    libc::SYS_write,
                    &[&real_fd(0), &Bytes(content), &content.len()],
                )?;
                self.done(INIT, libc::SYS_close, &[&real_fd(0)])?
            }
        };
        if inode.owner != 0 {
            let owner = &inode.owner;
            self.syscall(
                INIT,
                libc::SYS_fchownat,
                &[here, &path, owner, owner, &libc::AT_SYMLINK_NOFOLLOW],
            )?;
        }
        let real = self.keeper.ask(&format!("inode {}", hex::encode(path.0)))?;
        self.inodes
            .insert(real.parse().map_err(|_| garbled(&real))?, number);
        Ok(())
    }

    fn take_hold(&mut self, pid: Pid, process: &Process) -> Result<(), Failure> {
        for (&fd, open) in &process.descriptors {
            self.open(pid, &spare(open.inode), fd, open_flags(open.access), 0)?;
        }
        let cwd = if process.ending.is_none() {
            process.cwd
        } else {
            ROOT
        };
        self.syscall(pid, libc::SYS_chdir, &[&Bytes(spare(cwd))])
            .map(drop)
    }

    /// Gives the inodes their names, and takes the spare ones away.
    fn name(&mut self, inodes: &BTreeMap<Ino, &Inode>) -> Result<(), Failure> {
        let (mut spares, here) = (inodes.clone(), &AT_FDCWD);
        let mut unfilled = Vec::from_iter(spares.remove(&ROOT).map(|root| (spare(ROOT), root)));
        while let Some((parent, directory)) = unfilled.pop() {
            for (name, child) in &directory.entries {
                let (from, to) = (Bytes(spare(*child)), Bytes(format!("{parent}/{name}")));
                if inodes.get(child).is_some_and(|inode| inode.is_directory()) {
                    self.syscall(INIT, libc::SYS_renameat2, &[here, &from, here, &to, &0])?;
                    unfilled.extend(spares.remove(child).map(|inode| (to.0, inode)));
                } else {
                    self.syscall(INIT, libc::SYS_linkat, &[here, &from, here, &to, &0])?;
                }
            }
        }
        spares.into_iter().try_for_each(|(number, inode)| {
            let flags = if inode.is_directory() {
                libc::AT_REMOVEDIR
            } else {
                0
            };
            self.syscall(
                INIT,
                libc::SYS_unlinkat,
                &[here, &Bytes(spare(number)), &flags],
            )
            .map(drop)
        })
    }

    fn settle(&mut self, pid: Pid, process: &Process) -> Result<(), Failure> {
        self.syscall(pid, libc::SYS_chroot, &[&Bytes(spare(ROOT))])?;
        self.setuid(pid, process.uid)?;
        match process.ending {
            Some(Ending::Exited(code)) => self.done(pid, libc::SYS_exit_group, &[&code]).map(drop),
            Some(Ending::Killed) => self.kill(pid, pid, false).map(drop),
            None => Ok(()),
        }
    }
}

/// Where an inode is made, on the tmpfs that the keeper mounts.
fn spare(inode: Ino) -> String {
    if inode == ROOT {
        "/tmp/root".into()
    } else {
        format!("/tmp/{inode}")
    }
}
