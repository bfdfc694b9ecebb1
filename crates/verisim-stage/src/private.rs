//! Carries what tools have written as their own state from a stage to the workspace's private layer over home.
//!
//! None of it becomes real, so it is not judged. Each file arrives whole, and where two commands write the same one,
//! the later wins.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::Statx;
use verisim_gate::{NodeKind, Policy};

use crate::baseline::Baseline;
use crate::copy;
use crate::error::{Context, Error};
use crate::layers::Layers;
use crate::overlay::{Upper, is_whiteout, join};
use crate::state::{self, State};
use crate::tree::{self, Tree};
use crate::unlocked::walk;

const ARRIVING: &str = ".verisim-arriving";

/// Whether what a command writes at `path` is private: a tool's state, where the user has no file. A directory of the
/// user's that is closed to commands is as good as none.
pub fn is_private(policy: &Policy, path: &Path) -> bool {
    if !policy.is_tool_state(path) {
        return false;
    }
    match path.symlink_metadata() {
        Ok(real) => real.is_dir() && policy.closes(path),
        Err(_) => true,
    }
}

/// Whether a stage's files may be given to the layer, or must be copied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writers {
    /// No process is left.
    Gone,
    /// Some are frozen, and will go on.
    Remain,
}

/// The private writes in one upper directory that a layer lacks.
pub struct PrivateWrites {
    upper: Tree,
    /// The upper directory's root, and where that is within home.
    root: PathBuf,
    root_in_home: PathBuf,
    steps: Vec<(PathBuf, Step)>,
    /// How much the layer would grow at most.
    pub added_bytes: u64,
}

enum Step {
    Remove,
    MakeDirectory,
    Write(Box<State>),
}

impl PrivateWrites {
    /// Compares `upper` with the `layer`, which need not exist. No process may be writing.
    ///
    /// # Errors
    /// If the stage cannot be read.
    pub fn find(
        upper: Upper<'_>,
        baseline: &Baseline,
        layer: &Path,
        policy: &Policy,
    ) -> Result<Option<Self>, Error> {
        let in_home = policy
            .places()
            .home()
            .map(|home| upper.root.strip_prefix(home));
        let Some(Ok(root_in_home)) = in_home else {
            return Ok(None);
        };
        if !root_in_home.as_os_str().is_empty() && !policy.may_hold_tool_state(upper.root) {
            return Ok(None);
        }
        let tree = Tree::borrowed(upper.directory).doing("read the stage of", upper.root)?;
        let stored = Tree::open(&join(layer, root_in_home)).ok();
        let mut steps = Vec::new();
        let mut added_bytes = 0;
        let visit = |relative: &Path, info: &Statx| {
            let path = upper.root.join(relative);
            if is_private(policy, &path) {
                let old = stored
                    .as_ref()
                    .and_then(|stored| stored.stat(relative).ok()?);
                if let Some(step) = step_for(info, old.as_ref()) {
                    added_bytes += tree::allocated(info)
                        .saturating_sub(old.as_ref().map_or(0, tree::allocated));
                    steps.push((relative.to_path_buf(), step));
                } else if let Some(stored) = &stored {
                    let gone = gone_from(&tree, stored, relative, baseline.claimed_children(&path))
                        .unwrap_or_default();
                    steps.extend(gone.into_iter().map(|path| (path, Step::Remove)));
                }
            }
            Ok(policy.may_hold_tool_state(&path))
        };
        walk(&tree, Path::new(""), visit).doing("read the stage of", upper.root)?;
        Ok((!steps.is_empty()).then(|| Self {
            upper: tree,
            root: upper.root.into(),
            root_in_home: root_in_home.into(),
            steps,
            added_bytes,
        }))
    }

    /// Takes out the real files that were moved here, and returns their new paths. A move stays whole, so they belong
    /// to the change. They are known by what every move keeps, even between file systems: their size and time.
    ///
    /// # Errors
    /// If the stage cannot be read.
    pub fn take_moved(
        &mut self,
        layers: &Layers<'_>,
        policy: &Policy,
    ) -> Result<Vec<PathBuf>, Error> {
        let began = layers.baseline.epoch().0;
        let is_old = |step: &Step| matches!(step, Step::Write(state) if state.modified < began);
        if !self.steps.iter().any(|(_, step)| is_old(step)) {
            return Ok(Vec::new());
        }
        let real = Tree::real().doing("open", Path::new("/"))?;
        let mut displaced = BTreeSet::new();
        for path in layers.changed_paths()? {
            if let Ok(Some(info)) = real.stat(&path)
                && !policy.is_cache(&path)
            {
                let old = State::glance(&info);
                displaced.insert((old.node.size, old.modified));
            }
        }
        let is_moved = |(_, step): &mut (PathBuf, Step)| matches!(step, Step::Write(new) if displaced.contains(&(new.node.size, new.modified)));
        let moved = self.steps.extract_if(.., is_moved);
        let moved: Vec<PathBuf> = moved.map(|(relative, _)| relative).collect();
        for relative in &moved {
            let info = self.upper.stat(relative).ok().flatten();
            let bytes = info.as_ref().map_or(0, tree::allocated);
            self.added_bytes = self.added_bytes.saturating_sub(bytes);
        }
        // Nor are the directories that were made for them a tool's.
        let above: HashSet<&Path> = moved.iter().flat_map(|path| path.ancestors()).collect();
        self.steps.retain(|(path, _)| !above.contains(&**path));
        Ok(moved.iter().map(|path| self.root.join(path)).collect())
    }

    /// The paths that change, as commands see them.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.steps
            .iter()
            .map(|(relative, _)| self.root.join(relative))
    }

    /// Brings the `layer`, which exists, up to date.
    ///
    /// # Errors
    /// If the disk is full.
    pub fn store(&self, layer: &Path, writers: Writers) -> Result<(), Error> {
        let layer = Tree::open(layer).doing("open", layer)?;
        for (relative, step) in &self.steps {
            self.take(&layer, relative, step, writers)
                .doing("keep the private", &self.root.join(relative))?;
        }
        Ok(())
    }

    fn take(&self, layer: &Tree, relative: &Path, step: &Step, writers: Writers) -> io::Result<()> {
        let name = self.root_in_home.join(relative);
        layer.make_directories(name.parent().unwrap_or(&name))?;
        let is_directory = layer
            .stat(&name)?
            .is_some_and(|info| tree::file_type(&info).is_dir());
        let state = match step {
            Step::Remove => return layer.remove(&name),
            Step::MakeDirectory if is_directory => return Ok(()),
            Step::MakeDirectory => {
                layer.remove(&name)?;
                return layer.place(&name)?.make_directory();
            }
            Step::Write(state) => state,
        };
        if is_directory {
            layer.remove(&name)?;
        }
        let from = self.upper.place(relative)?;
        layer.remove(&name.with_file_name(ARRIVING))?;
        let arriving = layer.place(&name.with_file_name(ARRIVING))?;
        // With another name it may be a file of the change, which will be the user's.
        let may_link = writers == Writers::Gone && state.is_file() && state.links == 1;
        if may_link && from.link(&arriving).is_ok() {
            copy::strip_overlay_attributes(&arriving)?;
        } else {
            copy::copy(&from, &arriving, state)?;
        }
        arriving.rename(&layer.place(&name)?)
    }
}

impl std::fmt::Debug for PrivateWrites {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("PrivateWrites").finish_non_exhaustive()
    }
}

fn step_for(staged: &Statx, stored: Option<&Statx>) -> Option<Step> {
    let (new, old) = (State::glance(staged), stored.map(State::glance));
    if is_whiteout(staged) {
        return old.map(|_| Step::Remove);
    }
    match (new.node.kind, old) {
        (NodeKind::Directory, Some(old)) if old.is_directory() => None,
        (NodeKind::Directory, _) => Some(Step::MakeDirectory),
        (_, Some(old)) if old.resembles(&new) => None,
        (NodeKind::File | NodeKind::Symlink, _) => Some(Step::Write(new.into())),
        _ => None,
    }
}

/// The stored children that a directory has lost without a whiteout: it was replaced, or they were among the stage's
/// own `earlier` ones. Any others that it lacks are a parallel command's.
fn gone_from(
    upper: &Tree,
    stored: &Tree,
    directory: &Path,
    earlier: Vec<OsString>,
) -> io::Result<Vec<PathBuf>> {
    let place = upper.place(directory)?;
    if !tree::file_type(&place.stat()?).is_dir() {
        return Ok(Vec::new());
    }
    let (_, marks) = state::attributes(&place.open()?)?;
    let mut names = match marks.opaque {
        true => stored.list(directory)?,
        false => earlier,
    };
    let present = HashSet::<_>::from_iter(upper.list(directory)?);
    names.retain(|name| !present.contains(name));
    Ok(names.iter().map(|name| directory.join(name)).collect())
}
