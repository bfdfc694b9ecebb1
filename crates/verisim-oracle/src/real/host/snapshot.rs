//! Reads the real host, and says how it differs from a state.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use serde::Deserialize;
use verisim_world::host::{
    Access, Delta, Descriptor, Edit, Fd, Host, INIT, Ino, Inode, Kind, Mode, Name, Pid, State, Uid,
};
use verisim_world::{Error, World};

use super::calls::ending;
use super::machine::Machine;
use crate::real::keeper::garbled;

/// Everything that can be reached from the root or from a process, under the kernel's numbers.
#[derive(Deserialize)]
struct Snapshot {
    inodes: Vec<RealInode>,
    processes: Vec<RealProcess>,
}

#[derive(Deserialize)]
struct RealInode {
    number: u64,
    kind: String,
    owner: Uid,
    mode: Mode,
    bytes: Hex,
    entries: Vec<(Hex, u64)>,
}

#[derive(Deserialize)]
struct RealProcess {
    pid: i64,
    parent: i64,
    uid: Uid,
    status: Option<i32>,
    cwd: Option<u64>,
    /// Each with the mode of its link in `/proc`, which says what it is open for.
    descriptors: Vec<(Fd, u64, Mode)>,
}

#[derive(Deserialize)]
struct Hex(#[serde(with = "hex")] Vec<u8>);

impl Machine {
    /// The edits that lead from `state` to the real host. If none do, that is an error.
    pub(super) fn observe(&mut self, state: &State) -> Result<Vec<Edit>, Error> {
        let answer = self.keeper.ask("look")?;
        let snapshot: Snapshot = serde_json::from_str(&answer).map_err(|_| garbled(&answer))?;
        let mut delta = Delta::default();
        delta.extend(self.differences(state, &snapshot)?);
        let mut reached = state.clone();
        Host::apply(&mut reached, &delta)?;
        if !delta.edits().is_empty() && !self.differences(&reached, &snapshot)?.is_empty() {
            return Err(unspeakable("the whole change"));
        }
        self.pids.retain(|&pid, _| reached.process(pid).is_some());
        self.reached = Some(reached);
        Ok(delta.edits().to_vec())
    }

    fn differences(&mut self, state: &State, snapshot: &Snapshot) -> Result<Vec<Edit>, Error> {
        let created = snapshot
            .inodes
            .iter()
            .find(|real| !self.inodes.contains_key(&real.number));
        self.inodes
            .extend(created.map(|real| (real.number, state.next_inode())));
        let mut edits = Vec::new();
        for real in &snapshot.inodes {
            let number = self.inode(real.number)?;
            if let Some(inode) = state.inode(number) {
                edits.extend(real.differences(number, inode)?);
                edits.extend(self.entry_differences(number, inode, real, created)?);
            }
        }
        let mut gone: BTreeSet<_> = state.processes().map(|(pid, _)| pid).collect();
        for real in &snapshot.processes {
            gone.remove(&self.pid(real.pid)?);
            edits.extend(self.process_differences(state, real)?);
            edits.extend(self.descriptor_differences(state, real)?);
        }
        Ok(edits
            .into_iter()
            .chain(gone.into_iter().map(Edit::Reap))
            .collect())
    }

    fn entry_differences(
        &self,
        dir: Ino,
        inode: &Inode,
        real: &RealInode,
        created: Option<&RealInode>,
    ) -> Result<Vec<Edit>, Error> {
        let (mut edits, mut unseen) = (Vec::new(), inode.entries.clone());
        for (name, child) in &real.entries {
            let (name, number): (Name, _) = (name.parse()?, self.inode(*child)?);
            let before = unseen.remove(&name);
            if let Some(new) = created.filter(|new| new.number == *child) {
                edits.push(Edit::Create {
                    dir,
                    name,
                    kind: new.kind()?,
                    owner: new.owner,
                    mode: new.mode,
                });
            } else if before != Some(number) {
                edits.push(Edit::Bind(dir, name, number));
            }
        }
        Ok(edits
            .into_iter()
            .chain(unseen.into_keys().map(|name| Edit::Unbind(dir, name)))
            .collect())
    }

    fn process_differences(&self, state: &State, real: &RealProcess) -> Result<Vec<Edit>, Error> {
        let (pid, uid) = (self.pid(real.pid)?, real.uid);
        let parent = if real.parent == 0 {
            0
        } else {
            self.pid(real.parent)?
        };
        let cwd = real.cwd.map(|cwd| self.inode(cwd)).transpose()?;
        let Some(process) = state.process(pid) else {
            return Ok(vec![Edit::Spawn {
                parent,
                uid,
                cwd: cwd.ok_or_else(|| unspeakable("a new process"))?,
            }]);
        };
        let ending = real.status.map(ending).transpose()?;
        if parent != process.parent && parent != INIT
            || ending.is_none() && process.ending.is_some()
        {
            return Err(unspeakable("a process"));
        }
        let edits = [
            (parent != process.parent).then_some(Edit::Adopt(pid)),
            (uid != process.uid).then_some(Edit::SetUid(pid, uid)),
            cwd.filter(|&cwd| cwd != process.cwd)
                .map(|cwd| Edit::SetCwd(pid, cwd)),
            ending
                .filter(|_| ending != process.ending)
                .map(|ending| Edit::End(pid, ending)),
        ];
        Ok(edits.into_iter().flatten().collect())
    }

    fn descriptor_differences(
        &self,
        state: &State,
        real: &RealProcess,
    ) -> Result<Vec<Edit>, Error> {
        let pid = self.pid(real.pid)?;
        let mut unseen = state
            .process(pid)
            .map_or_else(BTreeMap::new, |process| process.descriptors.clone());
        let mut edits = Vec::new();
        for &(fd, inode, mode) in &real.descriptors {
            let access = match mode {
                0o400 => Access::Read,
                0o200 => Access::Write,
                _ => Access::ReadWrite,
            };
            let open = Some(Descriptor {
                inode: self.inode(inode)?,
                access,
            });
            edits
                .extend((unseen.remove(&fd) != open).then_some(Edit::SetDescriptor(pid, fd, open)));
        }
        Ok(edits
            .into_iter()
            .chain(
                unseen
                    .into_keys()
                    .map(|fd| Edit::SetDescriptor(pid, fd, None)),
            )
            .collect())
    }

    fn inode(&self, real: u64) -> Result<Ino, Error> {
        self.inodes
            .get(&real)
            .copied()
            .ok_or_else(|| unspeakable("a second new inode"))
    }

    fn pid(&self, real: i64) -> Result<Pid, Error> {
        let known = self.pids.iter().find(|&(_, &theirs)| theirs == real);
        known
            .map(|(&pid, _)| pid)
            .ok_or_else(|| unspeakable("a strange process"))
    }
}

impl RealInode {
    fn kind(&self) -> Result<Kind, Error> {
        Ok(match self.kind.as_str() {
            "directory" => Kind::Directory,
            "file" => Kind::File,
            _ => Kind::Symlink(Box::new(self.bytes.parse()?)),
        })
    }

    fn differences(&self, number: Ino, inode: &Inode) -> Result<impl Iterator<Item = Edit>, Error> {
        if self.kind()? != inode.kind || self.owner != inode.owner {
            return Err(unspeakable("an inode's kind or owner"));
        }
        let content = match self.bytes.0.split_last() {
            _ if inode.kind != Kind::File || self.bytes.0 == inode.content => None,
            None => Some(Edit::Truncate(number)),
            Some((&last, rest)) if rest == inode.content => Some(Edit::Append(number, last)),
            Some(_) => return Err(unspeakable("a file's content")),
        };
        Ok(content
            .into_iter()
            .chain((self.mode != inode.mode).then_some(Edit::SetMode(number, self.mode))))
    }
}

impl Hex {
    fn parse<T: FromStr<Err = Error>>(&self) -> Result<T, Error> {
        String::from_utf8_lossy(&self.0).parse()
    }
}

fn unspeakable(what: &str) -> Error {
    Error::backend(format!(
        "the real host differs from the state in {what}, which no edit can describe"
    ))
}
