//! Fetches the content that a reversal brings back, and checks every byte of it.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustix::fs::OFlags;
use verisim_gate::NodeKind;

use super::directories::Goals;
use super::steps::{Content, Version, is_in_git};
use crate::copies::{self, Vault};
use crate::copy;
use crate::entry::{Entry, Side};
use crate::error::{Clash, Context, Error};
use crate::git;
use crate::rewrite::Bytes;
use crate::staged::Staged;
use crate::state::State;
use crate::tree::{Place, Tree};

/// A reversal whose effects are known, and whose files are yet to be written.
#[derive(Debug)]
pub struct Planned {
    pub(super) change: Staged,
    /// One for each of the change's entries.
    versions: Vec<Option<Version>>,
    pub(super) overruled: Vec<PathBuf>,
}

/// Tells the names of one displaced file from equal files.
type Inode = (Rc<Path>, (u64, u64));

impl Planned {
    pub(super) fn new(directory: &Path, goals: Goals) -> Self {
        let mut entries = Vec::with_capacity(goals.len());
        let mut versions = Vec::with_capacity(goals.len());
        for (path, goal) in goals {
            let after = goal.wanted.as_ref().map(|wanted| wanted.state.clone());
            let time = |state: &Option<State>| state.as_ref().map(|state| state.modified);
            let incidental = goal.wants_directory() && !goal.changes();
            if incidental || goal.changes() || time(&goal.now) != time(&after) {
                // If the old version's file is still there, under any name, it is that file again.
                let continues = after.as_ref().filter(|old| old.is_file());
                entries.push(Entry {
                    incidental,
                    continues: continues.map(|old| old.identity),
                    ..Entry::new(path, goal.now, after)
                });
                versions.push(goal.wanted);
            }
        }
        Self {
            change: Staged::over_root(directory, entries),
            versions,
            overruled: Vec::new(),
        }
    }

    /// The files that were rewritten since and give way all the same, because they look like build output.
    pub fn overruled(&self) -> &[PathBuf] {
        &self.overruled
    }

    /// Its effects. No file of it can be read yet.
    pub fn change(&self) -> &Staged {
        &self.change
    }

    /// Writes the `wanted` files. Those of which no whole copy is left are returned, and stay as they are.
    ///
    /// # Errors
    /// If the disk is full.
    pub fn write(
        self,
        vault: &dyn Vault,
        wanted: impl Fn(&Path) -> bool,
    ) -> Result<(Staged, Vec<PathBuf>), Error> {
        let Self {
            mut change,
            versions,
            ..
        } = self;
        let store = change.store()?;
        let mut first_names = HashMap::new();
        let mut missing = Vec::new();
        let mut left_out = HashSet::new();
        for (index, version) in versions.into_iter().enumerate() {
            let entry = &change.entries[index];
            let Some(version) = version.filter(|version| !version.state.is_directory()) else {
                continue;
            };
            if !wanted(&entry.path) {
                left_out.insert(entry.path.clone());
                continue;
            }
            let written = change.new_name(entry).and_then(|name| {
                write_one(&store, &name, entry, &version, vault, &mut first_names)
            });
            match written.doing("bring back", &entry.path)? {
                Some(state) => change.entries[index].after = Some(state),
                None => missing.push(entry.path.clone()),
            }
        }
        left_out.extend(missing.iter().cloned());
        if !left_out.is_empty() {
            add_directories_left_empty(&change, &mut left_out);
            change.leave_out(|effect| left_out.contains(effect.path));
        }
        Ok((change, missing))
    }
}

impl Staged {
    /// Checks that this reversal takes nothing from later work in git: what is staged, or what a branch needs.
    ///
    /// # Errors
    /// With the clashes.
    pub fn check_later_git_work(&self) -> Result<(), Error> {
        let mut paths = git::indexes_losing_work(self);
        paths.extend(git::refs_left_dangling(self));
        if paths.is_empty() {
            return Ok(());
        }
        Err(Error::Clash(
            paths.iter().map(|path| Clash::at(path)).collect(),
        ))
    }

    /// Whether this reversal would take back only git's refreshing of its index or of its files' times.
    pub fn only_refreshes_git(&self) -> bool {
        let is_refresh = |entry: &Entry| {
            let node = |side| entry.file(side).map(|file| file.node);
            is_in_git(&entry.path)
                && node(Side::Before).is_some()
                && (node(Side::Before) == node(Side::After)
                    || git::is_same_index(self, &entry.path))
        };
        self.effect_entries().all(is_refresh)
    }
}

/// `None` if no whole copy is left.
fn write_one(
    store: &Tree,
    name: &Path,
    entry: &Entry,
    version: &Version,
    vault: &dyn Vault,
    first_names: &mut HashMap<Inode, PathBuf>,
) -> io::Result<Option<State>> {
    store.make_directories(name.parent().unwrap_or(name))?;
    let to = store.place(name)?;
    let inode = match &version.content {
        Content::Stored { directory, .. } if version.state.links > 1 => {
            Some((directory.clone(), version.state.identity))
        }
        _ => None,
    };
    if let Some(first) = inode.as_ref().and_then(|inode| first_names.get(inode)) {
        store.place(first)?.link(&to)?;
        return written_state(&to, &version.state).map(Some);
    }
    let Some(state) = fetch(entry, version, vault, &to)? else {
        return Ok(None);
    };
    first_names.extend(inode.map(|inode| (inode, name.into())));
    Ok(Some(state))
}

/// Tries the change's own copy, the vault, and the file that is there now.
fn fetch(
    entry: &Entry,
    version: &Version,
    vault: &dyn Vault,
    to: &Place,
) -> io::Result<Option<State>> {
    let state = &version.state;
    if !matches!(state.node.kind, NodeKind::File | NodeKind::Symlink) {
        copy::copy(to, to, state)?;
        return written_state(to, state).map(Some);
    }
    for from in version.places() {
        if let Some(copied) = copy_checked(&from, to, state)? {
            return Ok(Some(copied));
        }
    }
    if let Some(content) = version.read(vault) {
        write_content(to, &content, state)?;
        return written_state(to, state).map(Some);
    }
    let is_there = entry
        .before
        .as_ref()
        .is_some_and(|now| now.node.digest == state.node.digest);
    if is_there && state.node.digest.is_some() {
        return copy_checked(&Tree::real()?.place(&entry.path)?, to, state);
    }
    for longer in [Version::real(&entry.path, state.clone())]
        .iter()
        .chain(version.grown.as_deref())
    {
        if let Some(start) = start_of(longer, vault, to, state)? {
            return Ok(Some(start));
        }
    }
    Ok(None)
}

/// No copy is left of a large file that has only grown, since a `longer` version begins with it.
fn start_of(
    longer: &Version,
    vault: &dyn Vault,
    to: &Place,
    state: &State,
) -> io::Result<Option<State>> {
    if !state.is_file() || state.node.digest.is_none() {
        return Ok(None);
    }
    let size = state.node.size;
    let places = longer.places();
    if let Some(from) = places.iter().find(|from| copies::begins_as(from, state)) {
        let file = to.open_with(OFlags::RDWR | OFlags::CREATE | OFlags::EXCL)?;
        let from = copy::open_stored(from)?;
        Bytes { file: &from, size }.write_over(&file)?;
        copy::set_metadata(to, state)?;
    } else {
        let content = longer.read(vault).unwrap_or_default();
        let Some(start) = content.get(..size as usize) else {
            return Ok(None);
        };
        write_content(to, start, state)?;
    }
    let written = written_state(to, state)?;
    if written.node.digest == state.node.digest {
        return Ok(Some(written));
    }
    to.remove(false)?;
    Ok(None)
}

/// It is the copy that is checked, so nobody can write in between.
fn copy_checked(from: &Place, to: &Place, state: &State) -> io::Result<Option<State>> {
    if !from
        .stat()
        .is_ok_and(|info| State::glance(&info).node.kind == state.node.kind)
    {
        return Ok(None);
    }
    copy::copy(from, to, state)?;
    let copied = written_state(to, state)?;
    let is_same = (copied.node.size, copied.node.digest) == (state.node.size, state.node.digest);
    if is_same || copies::begins_as(to, state) {
        return Ok(Some(copied));
    }
    to.remove(false)?;
    Ok(None)
}

fn write_content(to: &Place, content: &[u8], state: &State) -> io::Result<()> {
    if state.node.kind == NodeKind::Symlink {
        rustix::fs::symlinkat(content, &to.parent, &to.name)?;
    } else {
        let mut file = to.open_with(OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?;
        file.write_all(content)?;
    }
    copy::set_metadata(to, state)
}

/// Its other names may be written later, so their number is the recorded one.
fn written_state(place: &Place, recorded: &State) -> io::Result<State> {
    Ok(State {
        links: recorded.links,
        ..copy::read_stored(place)?
    })
}

/// An empty `node_modules` would pass for an installed one.
fn add_directories_left_empty(change: &Staged, left_out: &mut HashSet<PathBuf>) {
    let mut filled = HashSet::new();
    let mut emptied = HashSet::new();
    for entry in change.entries.iter().rev() {
        let path = entry.path.as_path();
        if entry.before.is_none() && emptied.contains(path) && !filled.contains(path) {
            left_out.insert(path.into());
        }
        if left_out.contains(path) {
            emptied.extend(path.parent());
        } else {
            filled.extend(path.parent());
        }
    }
}
