//! A host at one moment.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::stored::Stored;
use super::{
    Edit, Fact, FinalLink, INIT, INODES_MAX, Ino, Inode, Kind, MODE_BITS, Mode, Name, PID_MAX,
    Path, Pid, Place, Process, ROOT, Uid, walk,
};
use crate::Error;

/// A host at one moment. Every inode number that it holds names an inode.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct State {
    pub(super) inodes: Vec<Inode>,
    pub(super) processes: BTreeMap<Pid, Process>,
    pub(super) next_pid: Pid,
}

impl Default for State {
    /// An empty root directory of mode 755, and [`INIT`] running in it as root.
    fn default() -> Self {
        let init = Process {
            parent: 0,
            uid: 0,
            cwd: ROOT,
            ending: None,
            descriptors: BTreeMap::new(),
        };
        Self {
            inodes: vec![Inode::empty(Kind::Directory, 0, 0o755)],
            processes: BTreeMap::from([(INIT, init)]),
            next_pid: INIT + 1,
        }
    }
}

impl State {
    /// Sets up a host: makes an empty inode at a free path, whatever the permissions.
    pub fn create(
        &mut self,
        path: &Path,
        kind: Kind,
        owner: Uid,
        mode: Mode,
    ) -> Result<Ino, Error> {
        let Ok(Place {
            dir,
            name: Some(name),
            inode: None,
        }) = walk(self, ROOT, path, FinalLink::Keep, &mut |_, _| Ok(()))
        else {
            return Err(Error::Invalid(format!(
                "cannot create {path}; give a free name in a directory"
            )));
        };
        let inode = self.next_inode();
        self.edit(&Edit::Create {
            dir,
            name,
            kind,
            owner,
            mode,
        })?;
        Ok(inode)
    }

    /// An inode by its number.
    #[inline]
    pub fn inode(&self, inode: Ino) -> Option<&Inode> {
        self.inodes.get(inode as usize)
    }

    /// Every inode ever made, in order of number.
    pub fn inodes(&self) -> &[Inode] {
        &self.inodes
    }

    /// A process by its pid.
    #[inline]
    pub fn process(&self, pid: Pid) -> Option<&Process> {
        self.processes.get(&pid)
    }

    /// Every process that is not yet reaped.
    pub fn processes(&self) -> impl ExactSizeIterator<Item = (Pid, &Process)> {
        self.processes.iter().map(|(pid, process)| (*pid, process))
    }

    /// The pid that the next child gets.
    pub fn next_pid(&self) -> Pid {
        self.next_pid
    }

    /// The number that the next inode gets.
    pub fn next_inode(&self) -> Ino {
        self.inodes.len() as Ino
    }

    /// Makes one change.
    pub fn edit(&mut self, edit: &Edit) -> Result<(), Error> {
        match *edit {
            Edit::Spawn { parent, uid, cwd } => self.spawn(parent, uid, cwd)?,
            Edit::Unbind(dir, name) => self.rebind(dir, name, None)?,
            Edit::Create {
                dir,
                name,
                ref kind,
                owner,
                mode,
            } => {
                Error::check_size("inodes", self.inodes.len() + 1, INODES_MAX)?;
                self.of_kind(dir, &Kind::Directory)?;
                let inode = self.next_inode();
                self.inodes.push(Inode::empty(kind.clone(), owner, mode));
                self.rebind(dir, name, Some(inode))?;
            }
            Edit::Bind(dir, name, inode) => self.rebind(dir, name, Some(inode))?,
            Edit::Truncate(file) => self.of_kind(file, &Kind::File)?.content.clear(),
            Edit::Append(file, byte) => self.of_kind(file, &Kind::File)?.content.push(byte),
            Edit::SetMode(inode, mode) => self.inode_mut(inode)?.mode = mode & MODE_BITS,
            Edit::SetDescriptor(pid, fd, Some(descriptor)) => {
                self.inode_mut(descriptor.inode)?;
                self.process_mut(pid)?.descriptors.insert(fd, descriptor);
            }
            Edit::SetDescriptor(pid, fd, None) => {
                self.process_mut(pid)?.descriptors.remove(&fd);
            }
            Edit::SetUid(pid, uid) => self.process_mut(pid)?.uid = uid,
            Edit::SetCwd(pid, cwd) => {
                self.of_kind(cwd, &Kind::Directory)?;
                self.process_mut(pid)?.cwd = cwd;
            }
            Edit::Adopt(pid) => self.process_mut(pid)?.parent = INIT,
            Edit::End(pid, ending) => self.process_mut(pid)?.ending = Some(ending),
            Edit::Reap(pid) => drop(self.processes.remove(&pid)),
        }
        Ok(())
    }

    pub(super) fn facts(&self) -> BTreeSet<Fact> {
        let mut facts = Vec::new();
        let mut unvisited = vec![ROOT];
        for (pid, process) in self.processes() {
            facts.push(Fact::Process {
                pid,
                parent: process.parent,
                uid: process.uid,
            });
            facts.push(
                process
                    .ending
                    .map_or(Fact::Cwd(pid, process.cwd), |end| Fact::Ended(pid, end)),
            );
            unvisited.extend(process.ending.is_none().then_some(process.cwd));
            for (&fd, &descriptor) in &process.descriptors {
                facts.push(Fact::Descriptor(pid, fd, descriptor));
                unvisited.push(descriptor.inode);
            }
        }
        let mut visited = vec![false; self.inodes.len()];
        while let Some(inode) = unvisited.pop() {
            if std::mem::replace(&mut visited[inode as usize], true) {
                continue;
            }
            let Inode {
                owner,
                mode,
                kind,
                content,
                entries,
                ..
            } = &self.inodes[inode as usize];
            facts.push(Fact::Inode {
                inode,
                kind: kind.clone(),
                owner: *owner,
                mode: *mode,
            });
            facts.extend((!content.is_empty()).then(|| Fact::Content(inode, content.clone())));
            facts.extend(
                entries
                    .iter()
                    .map(|(&name, &child)| Fact::Entry(inode, name, child)),
            );
            unvisited.extend(entries.values());
        }
        facts.into_iter().collect()
    }

    fn spawn(&mut self, parent: Pid, uid: Uid, cwd: Ino) -> Result<(), Error> {
        Error::check_size("pids", self.next_pid as usize, PID_MAX)?;
        self.of_kind(cwd, &Kind::Directory)?;
        let child = Process {
            parent,
            uid,
            cwd,
            ending: None,
            descriptors: BTreeMap::new(),
        };
        self.processes.insert(self.next_pid, child);
        self.next_pid += 1;
        Ok(())
    }

    fn rebind(&mut self, dir: Ino, name: Name, inode: Option<Ino>) -> Result<(), Error> {
        inode.map_or(Ok(()), |inode| {
            Error::check_id("inode", inode, self.inodes.len())
        })?;
        let entries = &mut self.of_kind(dir, &Kind::Directory)?.entries;
        let displaced = match inode {
            Some(inode) => entries.insert(name, inode),
            None => entries.remove(&name),
        };
        if let Some(displaced) = displaced {
            self.inode_mut(displaced)?.parent = None;
        }
        if let Some(inode) = inode {
            let inode = self.inode_mut(inode)?;
            inode.parent = inode.is_directory().then_some(dir);
        }
        Ok(())
    }

    fn of_kind(&mut self, number: Ino, kind: &Kind) -> Result<&mut Inode, Error> {
        let what = if matches!(kind, Kind::Directory) {
            "directory"
        } else {
            "regular file"
        };
        match self.inodes.get_mut(number as usize) {
            Some(inode) if inode.kind == *kind => Ok(inode),
            _ => Err(Error::Unknown {
                what,
                id: number.into(),
            }),
        }
    }

    fn inode_mut(&mut self, inode: Ino) -> Result<&mut Inode, Error> {
        self.inodes.get_mut(inode as usize).ok_or(Error::Unknown {
            what: "inode",
            id: inode.into(),
        })
    }

    fn process_mut(&mut self, pid: Pid) -> Result<&mut Process, Error> {
        self.processes.get_mut(&pid).ok_or(Error::Unknown {
            what: "process",
            id: pid.into(),
        })
    }
}
