//! The stored form of a host, and the checks that it passes on loading.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{INODES_MAX, Ino, Inode, Kind, MODE_BITS, PID_MAX, Pid, Process, ROOT, State};
use crate::{Error, Version};

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Stored {
    version: Version<1>,
    inodes: Vec<Inode>,
    processes: BTreeMap<Pid, Process>,
    next_pid: Pid,
}

impl From<State> for Stored {
    fn from(
        State {
            inodes,
            processes,
            next_pid,
        }: State,
    ) -> Self {
        Self {
            version: Version,
            inodes,
            processes,
            next_pid,
        }
    }
}

impl TryFrom<Stored> for State {
    type Error = Error;

    fn try_from(
        Stored {
            inodes,
            processes,
            next_pid,
            ..
        }: Stored,
    ) -> Result<Self, Error> {
        Error::check_size("inodes", inodes.len(), INODES_MAX)?;
        Error::check_size("pids", next_pid as usize, PID_MAX + 1)?;
        let state = Self {
            inodes,
            processes,
            next_pid,
        };
        check_directory(&state, ROOT)?;
        (0..)
            .zip(&state.inodes)
            .try_for_each(|(number, inode)| check_inode(&state, number, inode))?;
        state
            .processes()
            .try_for_each(|(pid, process)| check_process(&state, pid, process))?;
        Ok(state)
    }
}

fn check_inode(state: &State, number: Ino, inode: &Inode) -> Result<(), Error> {
    let fits_its_kind = (inode.is_directory()
        || inode.entries.is_empty() && inode.parent.is_none())
        && (inode.kind == Kind::File || inode.content.is_empty());
    if !fits_its_kind || inode.mode > MODE_BITS {
        return Err(Error::Invalid(format!(
            "inode {number} is malformed; only a directory has entries or a parent, only a file has \
             content, and a mode is at most 0o777"
        )));
    }
    inode
        .parent
        .map_or(Ok(()), |parent| check_directory(state, parent))?;
    inode
        .entries
        .values()
        .try_for_each(|&child| Error::check_id("inode", child, state.inodes.len()))
}

fn check_process(state: &State, pid: Pid, process: &Process) -> Result<(), Error> {
    if pid >= state.next_pid {
        return Err(Error::Invalid(format!(
            "process {pid} is not below `next_pid`; raise `next_pid`"
        )));
    }
    check_directory(state, process.cwd)?;
    process
        .descriptors
        .values()
        .try_for_each(|open| Error::check_id("inode", open.inode, state.inodes.len()))
}

fn check_directory(state: &State, dir: Ino) -> Result<(), Error> {
    if state.inode(dir).is_some_and(Inode::is_directory) {
        return Ok(());
    }
    Err(Error::Unknown {
        what: "directory",
        id: dir.into(),
    })
}
