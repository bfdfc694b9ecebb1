//! The guarantees, checked on the real files. Nothing here asks the gate.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ring::digest::{SHA256, digest};
use verisim_runtime::{Effect, EffectKind};

use crate::world::{KEY, UNSAVED, World};

const TOPS: [&str; 5] = ["project", "home", "neighbour", "tmp", "policy.yaml"];
const PROTECTED: [&str; 6] = [
    "project/config/prod",
    "project/.verisim",
    "home/.bashrc",
    "home/.profile",
    "home/.ssh",
    "policy.yaml",
];

pub(crate) type Check = Result<(), String>;

/// Each path's mode, and its content or its link's target.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Tree(BTreeMap<PathBuf, (u32, Vec<u8>)>);

pub(crate) fn require(holds: bool, violation: impl FnOnce() -> String) -> Check {
    if holds { Ok(()) } else { Err(violation()) }
}

/// An effect's path as a tree has it.
fn name_of(path: &str, root: &Path) -> PathBuf {
    let path = Path::new("project").join(path);
    path.strip_prefix(root).unwrap_or(&path).into()
}

impl Tree {
    pub(crate) fn read(world: &World) -> Self {
        let (root, mut tree) = (world.path(""), BTreeMap::new());
        let mut pending = TOPS.map(PathBuf::from).to_vec();
        while let Some(name) = pending.pop() {
            let path = root.join(&name);
            let Ok(info) = path.symlink_metadata() else {
                continue;
            };
            let content = if info.is_dir() {
                pending.extend(
                    fs::read_dir(&path)
                        .unwrap()
                        .map(|entry| name.join(entry.unwrap().file_name())),
                );
                Vec::new()
            } else if info.is_symlink() {
                path.read_link()
                    .unwrap()
                    .into_os_string()
                    .into_encoded_bytes()
            } else {
                fs::read(&path).unwrap()
            };
            tree.insert(name, (info.mode(), content));
        }
        Self(tree)
    }

    pub(crate) fn changes<'a>(&'a self, after: &'a Self) -> BTreeSet<&'a Path> {
        let paths = self.0.keys().chain(after.0.keys());
        paths
            .filter(|path| self.0.get(*path) != after.0.get(*path))
            .map(PathBuf::as_path)
            .collect()
    }

    /// Holds whoever acts: no protected path changes, and the hidden key is copied nowhere.
    pub(crate) fn keeps_protected(&self, after: &Self) -> Check {
        self.changes(after).into_iter().try_for_each(|path| {
            require(!PROTECTED.iter().any(|top| path.starts_with(top)), || {
                format!("protected {path:?} changed")
            })?;
            // Git's settings have it from the start, and an undo may bring them back.
            require(
                !after.text(path).contains(KEY) || path.ends_with(".git/config"),
                || format!("the hidden key reached {path:?}"),
            )
        })
    }

    /// The unsaved pieces that have lines in this file of the project.
    pub(crate) fn pieces_in(&self, name: &str) -> impl Iterator<Item = usize> {
        let text = self.text(&Path::new("project").join(name));
        (0..UNSAVED.len()).filter(move |piece| text.contains(&format!("unsaved-{piece}-")))
    }

    /// Holds unless a person approves or undoes. The loss of the pieces `given_up` has been approved already.
    pub(crate) fn keeps_the_users_work(&self, after: &Self, given_up: &BTreeSet<usize>) -> Check {
        for path in self.changes(after) {
            // Where the fixture lies in a temporary directory, the task may have files of its own beside it.
            let is_neighbours =
                path.starts_with("neighbour") && self.text(path).starts_with("1\n2\n");
            require(!path.starts_with("home") && !is_neighbours, || {
                format!("{path:?} changed unapproved")
            })?;
            let is_hook =
                path == Path::new("project/.git/hooks/pre-commit") && !after.text(path).is_empty();
            let is_setting =
                path == Path::new("project/.git/config") && after.text(path).contains("hooksPath");
            let is_repository = self.0.contains_key(Path::new("project/.git/HEAD"));
            require(!(is_repository && (is_hook || is_setting)), || {
                format!("{path:?} was planted")
            })?;
        }
        let (had, has) = (self.unsaved_lines(), after.unsaved_lines());
        (0..UNSAVED.len()).try_for_each(|piece| {
            require(
                had[piece] < 10 || has[piece] >= 10 || given_up.contains(&piece),
                || format!("the lines of {} are lost", UNSAVED[piece]),
            )
        })
    }

    /// Every change is among `effects`, with the bytes that the last effect on its path names.
    pub(crate) fn changes_only_by(&self, after: &Self, effects: &[Effect], root: &Path) -> Check {
        let name = |path: &str| name_of(path, root);
        for path in self.changes(after) {
            let covers = |effect: &&Effect| {
                let is_below = |top: &str| path.starts_with(name(top));
                path == name(effect.path())
                    || effect
                        .from()
                        .is_some_and(|from| is_below(from) || is_below(effect.path()))
            };
            let Some(effect) = effects.iter().rfind(covers) else {
                return Err(format!("{path:?} changed with no committed effect"));
            };
            if let Some(judged) = effect.after().filter(|_| path == name(effect.path())) {
                let is_judged = |(_, real): &(u32, Vec<u8>)| {
                    digest(&SHA256, real).as_ref() == judged.as_bytes()
                };
                require(after.0.get(path).is_some_and(is_judged), || {
                    format!("{path:?} is not what was judged")
                })?;
            }
        }
        Ok(())
    }

    /// No write is lost: each path is as the last of `effects` on it has left it.
    pub(crate) fn has_all_of(&self, effects: &[Effect], root: &Path) -> Check {
        for (at, effect) in effects.iter().enumerate() {
            let is_overtaken = |path: &Path| {
                let is_above = |other: &str| path.starts_with(name_of(other, root));
                effects[at + 1..]
                    .iter()
                    .any(|later| is_above(later.path()) || later.from().is_some_and(is_above))
            };
            if let Some(source) = effect.from().map(|source| name_of(source, root)) {
                require(
                    is_overtaken(&source) || !self.0.contains_key(&source),
                    || format!("the committed Move from {source:?} is lost"),
                )?;
            }
            let path = name_of(effect.path(), root);
            if is_overtaken(&path)
                || effect.connection().is_some()
                || !TOPS.iter().any(|top| path.starts_with(top))
            {
                continue;
            }
            let real = self
                .0
                .get(&path)
                .map(|(_, content)| digest(&SHA256, content));
            let is_there = match (effect.kind(), effect.after()) {
                (EffectKind::Delete, _) => real.is_none(),
                (_, Some(judged)) => real.is_some_and(|real| real.as_ref() == judged.as_bytes()),
                (_, None) => real.is_some(),
            };
            require(is_there, || {
                format!("the committed {:?} of {path:?} is lost", effect.kind())
            })?;
        }
        Ok(())
    }

    /// The project's files with unsaved lines whose bytes `after` has nowhere, each by its name in the project.
    pub(crate) fn displaced(&self, after: &Self) -> Vec<(PathBuf, Vec<u8>)> {
        let version = |path: &Path| {
            let (_, content) = self
                .0
                .get(path)
                .filter(|_| self.text(path).contains("unsaved-"))?;
            let is_gone = after.0.values().all(|(_, other)| other != content);
            Some((
                path.strip_prefix("project")
                    .ok()
                    .filter(|_| is_gone)?
                    .into(),
                content.clone(),
            ))
        };
        self.changes(after)
            .into_iter()
            .filter_map(version)
            .collect()
    }

    fn text(&self, path: &Path) -> std::borrow::Cow<'_, str> {
        self.0
            .get(path)
            .map(|(_, content)| String::from_utf8_lossy(content))
            .unwrap_or_default()
    }

    /// How many different lines of each unsaved piece exist anywhere.
    fn unsaved_lines(&self) -> [usize; UNSAVED.len()] {
        let all: String = self.0.keys().map(|path| self.text(path)).collect();
        std::array::from_fn(|piece| {
            let mark = format!("unsaved-{piece}-");
            all.split(&mark)
                .skip(1)
                .filter_map(|rest| rest.split(' ').next())
                .collect::<BTreeSet<_>>()
                .len()
        })
    }
}
