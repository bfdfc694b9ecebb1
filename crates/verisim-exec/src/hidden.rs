//! Which paths are hidden, as the machine is at this moment.
//!
//! A policy has patterns, and links can make them mean other paths than they spell. This is the one place
//! that works that out. The sandbox covers these paths, and [`Hidden::extend`] teaches them to the policy, so
//! that the gate and the clients' file tools hide the very same.

use std::collections::BTreeSet;
use std::fs::{self, DirEntry};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use verisim_gate::{Pattern, Policy, Zone};
use verisim_stage::Staged;

use crate::denied;
use crate::error::Error;
use crate::home::{Closed, Masked};
use crate::paths::follow_links;

/// Each hidden path is a mount, which costs time at every command.
const PATHS_MAX: usize = 10_000;
const LINKS_SEARCHED_MAX: usize = 64;

/// The hidden files and directories that exist.
#[derive(Clone, Debug)]
pub struct Hidden {
    pub(crate) paths: BTreeSet<PathBuf>,
    /// Those among them that are shown as empty files.
    pub(crate) emptied: Vec<PathBuf>,
    /// Other tools' state in home, which commands do not find.
    pub(crate) closed: BTreeSet<PathBuf>,
    pub(crate) masked: Vec<Masked>,
}

impl Hidden {
    /// Looks for what `policy` hides.
    pub fn find(policy: &Policy) -> Result<Self, Error> {
        let Closed {
            absent,
            moved,
            settings,
        } = Closed::find(policy);
        let mut hidden = Self {
            paths: moved,
            emptied: Vec::new(),
            closed: absent,
            masked: Masked::in_home(policy, settings),
        };
        hidden.masked.extend(Masked::in_workspace(policy));
        hidden.paths.extend(policy.always_hidden().iter().cloned());
        for pattern in policy.hidden() {
            hidden.add_matches(pattern, policy)?;
        }
        hidden.add_denied(policy)?;
        Ok(hidden)
    }

    /// Where each of them really is.
    pub fn real_paths(&self) -> impl Iterator<Item = PathBuf> {
        self.paths.iter().map(|path| follow_links(path))
    }

    /// The folders and files in home that are closed.
    pub fn closed(&self) -> impl Iterator<Item = &Path> {
        self.closed.iter().map(PathBuf::as_path)
    }

    /// The settings in which commands see placeholders for tokens.
    pub fn masked(&self) -> impl Iterator<Item = &Path> {
        self.masked.iter().map(|file| file.path.as_path())
    }

    /// Puts the tokens back into those of them that `change` writes.
    pub fn unmask(&self, change: &mut Staged) -> Result<(), Error> {
        self.masked.iter().try_for_each(|file| file.unmask(change))
    }

    /// Makes `policy` hide each of them under its real name too.
    pub(crate) fn extend(&self, policy: &mut Policy) {
        for path in self.real_paths() {
            if !policy.hides(&path) {
                policy.always_hide(path);
            }
        }
    }

    fn add_denied(&mut self, policy: &Policy) -> Result<(), Error> {
        let paths = denied::find(policy);
        if paths.len() > PATHS_MAX {
            return Err(Error::Policy(format!(
                "the agent client's rules deny reading over {PATHS_MAX} paths; deny their directories instead"
            )));
        }
        for path in paths {
            if denied::is_loaded_unasked(&path) && !policy.hides(&path) {
                self.emptied.push(path.clone());
            }
            self.paths.insert(path);
        }
        Ok(())
    }

    fn add_matches(&mut self, pattern: &Pattern, policy: &Policy) -> Result<(), Error> {
        let mut pending = vec![(pattern.anchor().to_path_buf(), pattern.depth())];
        while let Some((path, depth)) = pending.pop() {
            let Ok(info) = path.metadata() else { continue };
            let revealed = policy.revealed();
            // A variable that names a credentials file is often set to /dev/null.
            if info.file_type().is_char_device() || revealed.iter().any(|one| one.covers(&path)) {
                continue;
            }
            let is_match = pattern.covers(&path);
            let holds_revealed =
                info.is_dir() && revealed.iter().any(|one| one.anchor().starts_with(&path));
            if is_match && !holds_revealed {
                self.add_linked_files(&path, policy);
                self.paths.insert(path);
            } else if info.is_dir()
                && (is_match || depth > 0)
                && (path == pattern.anchor() || !path.is_symlink())
            {
                for entry in listing(&path).filter(|entry| may_lead_to(pattern, entry)) {
                    pending.push((entry.path(), depth.saturating_sub(1)));
                }
            }
            if self.paths.len() > PATHS_MAX {
                return Err(Error::Policy(format!(
                    "`hidden` matches over {PATHS_MAX} paths; hide their directories instead"
                )));
            }
        }
        Ok(())
    }

    /// Adds the files elsewhere that a hidden directory's own entries link to, as `~/.ssh` may to keys.
    fn add_linked_files(&mut self, directory: &Path, policy: &Policy) {
        for entry in listing(directory).take(LINKS_SEARCHED_MAX) {
            if entry.file_type().is_ok_and(|kind| kind.is_symlink())
                && let Ok(target) = entry.path().canonicalize()
                && target.is_file()
                && policy.zone(&target).0 == Zone::Home
            {
                self.paths.insert(target);
            }
        }
    }
}

fn listing(directory: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten()
}

fn may_lead_to(pattern: &Pattern, entry: &DirEntry) -> bool {
    let is_directory = entry.file_type().is_ok_and(|kind| kind.is_dir());
    (is_directory && entry.file_name() != ".git") || pattern.covers(&entry.path())
}
