//! What a user's own commands did before, and what that suggests they will do to the tree of today.
//!
//! Habits are counted, and leave the network's weights alone, so that nothing else is forgotten.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use verisim_shell::{Delta, EffectKind, FileType, State, Tree};

use super::changes::{Change, Outcome};

/// Only the latest runs of a command count, so that a changed script is learned again.
const RUNS_MAX: usize = 8;
const COMMANDS_MAX: usize = 4096;
const PATHS_PER_RUN_MAX: usize = 1024;
const COMMAND_BYTES_MAX: usize = 1024;
/// Stands for the file that a command was given, less its extension. No command or path can hold it.
const HOLE: &str = "\0";

/// A command that really ran, for [`ShellModel::adapted`](super::ShellModel::adapted).
#[derive(Clone, Debug)]
pub struct Precedent {
    command: String,
    directory: PathBuf,
    delta: Delta,
}

/// The latest runs, by directory and command.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Habits(BTreeMap<String, Vec<Run>>);

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Run {
    /// Counts upward through all runs of all commands.
    number: u64,
    succeeded: bool,
    /// It changed more than is listed.
    is_cut: bool,
    paths: BTreeMap<String, Trace>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Trace {
    NewFile,
    NewDirectory,
    NewLink,
    Modified,
    Touched,
    Deleted,
}

impl Precedent {
    /// `command` started in the absolute `directory`, and `delta` has its success and effects.
    pub fn new(command: impl Into<String>, directory: impl Into<PathBuf>, delta: Delta) -> Self {
        Self {
            command: command.into(),
            directory: directory.into(),
            delta,
        }
    }
}

impl Habits {
    pub(super) fn learn(&mut self, history: impl IntoIterator<Item = Precedent>) {
        let first = self
            .0
            .values()
            .flatten()
            .map(|run| run.number.saturating_add(1))
            .max()
            .unwrap_or(0);
        let history = history
            .into_iter()
            .filter(|precedent| precedent.command.len() <= COMMAND_BYTES_MAX);
        for (
            index,
            Precedent {
                command,
                directory,
                delta,
            },
        ) in history.enumerate()
        {
            let run = Run::of(first.saturating_add(index as u64), &delta);
            if let Some((key, run)) =
                holes(&directory, &command).find_map(|(key, stem)| Some((key, run.around(&stem)?)))
            {
                self.push(key, run);
            }
            self.push(key(&directory, command.split_whitespace()), run);
        }
        let latest = |runs: &[Run]| runs.last().map(|run| run.number);
        let mut ages: Vec<_> = self.0.values().map(|runs| latest(runs)).collect();
        ages.sort_unstable();
        if let Some(oldest) = ages.iter().rev().nth(COMMANDS_MAX) {
            self.0.retain(|_, runs| latest(runs) > *oldest);
        }
    }

    pub(super) fn len(&self) -> usize {
        self.0
            .keys()
            .filter(|key| key.matches(HOLE).count() == 1)
            .count()
    }

    /// What `command` is likely to do, if it has run in `directory` before, perhaps on another file.
    pub(super) fn recall(&self, state: &State, directory: &Path, command: &str) -> Option<Outcome> {
        if self.0.is_empty() || command.len() > COMMAND_BYTES_MAX {
            return None;
        }
        let exact = (key(directory, command.split_whitespace()), String::new());
        let mut keys = [exact].into_iter().chain(holes(directory, command));
        let (runs, stem) = keys.find_map(|(key, stem)| Some((self.0.get(&key)?, stem)))?;
        let (latest, successes) = (
            runs.last()?,
            runs.iter().filter(|run| run.succeeded).count(),
        );
        let succeeds = successes * 2 + usize::from(latest.succeeded) > runs.len();
        let alike: Vec<_> = runs
            .iter()
            .filter(|run| run.succeeded == succeeds)
            .collect();
        let place = |path: &str| path_clean::clean(directory.join(path.replace(HOLE, &stem)));
        let mut changes = deletions(state, &alike, &place);
        changes.extend(writes(state, &alike, &place));
        let repeats = alike
            .iter()
            .filter(|run| !run.is_cut && run.paths.keys().eq(latest.paths.keys()))
            .count();
        Some(Outcome {
            changes,
            succeeds,
            confidence: repeats as f32 / (runs.len() + 1) as f32,
        })
    }

    fn push(&mut self, key: String, run: Run) {
        let runs = self.0.entry(key).or_default();
        runs.push(run);
        runs.drain(..runs.len().saturating_sub(RUNS_MAX));
    }
}

impl Run {
    fn of(number: u64, delta: &Delta) -> Self {
        let mut paths = BTreeMap::new();
        for effect in delta.effects() {
            paths.extend(effect.from().map(|from| (from, Trace::Deleted)));
            paths.insert(
                effect.path(),
                match (effect.kind(), effect.file_type()) {
                    (EffectKind::Delete, _) => Trace::Deleted,
                    (EffectKind::Modify, _) => Trace::Modified,
                    (EffectKind::Metadata, _) => Trace::Touched,
                    (_, FileType::Directory) => Trace::NewDirectory,
                    (_, FileType::Symlink) => Trace::NewLink,
                    _ => Trace::NewFile,
                },
            );
        }
        // A deleted directory stands for whatever it holds at the time.
        let is_implied =
            |path: &Path| path.parent().and_then(|above| paths.get(above)) == Some(&Trace::Deleted);
        let mut kept: Vec<_> = paths.iter().filter(|(path, _)| !is_implied(path)).collect();
        kept.sort_by_cached_key(|(path, _)| path.components().count());
        let listed = kept
            .iter()
            .filter_map(|(path, trace)| Some((path.to_str()?.into(), **trace)));
        let paths: BTreeMap<_, _> = listed.take(PATHS_PER_RUN_MAX).collect();
        Self {
            number,
            succeeded: delta.success(),
            is_cut: paths.len() < kept.len(),
            paths,
        }
    }

    /// The same run with a hole for `stem`, if it changed a file of that stem.
    fn around(&self, stem: &str) -> Option<Self> {
        let ending = |path: &str| {
            path.strip_prefix(stem)
                .filter(|rest| rest.starts_with('.'))
                .map(String::from)
        };
        self.paths
            .keys()
            .any(|path| ending(path).is_some())
            .then(|| {
                let holed = |path: &String| {
                    ending(path).map_or_else(|| path.clone(), |rest| format!("{HOLE}{rest}"))
                };
                Self {
                    paths: self
                        .paths
                        .iter()
                        .map(|(path, trace)| (holed(path), *trace))
                        .collect(),
                    ..*self
                }
            })
    }
}

fn key<'a>(directory: &Path, words: impl Iterator<Item = &'a str>) -> String {
    format!(
        "{}{HOLE}{}",
        path_clean::clean(directory).display(),
        Vec::from_iter(words).join(" ")
    )
}

/// For each argument with an extension: the key with a hole in its place, and what fills the hole.
fn holes(directory: &Path, command: &str) -> impl Iterator<Item = (String, String)> {
    command
        .split_whitespace()
        .enumerate()
        .skip(1)
        .filter_map(move |(place, word)| {
            let hole = format!("{HOLE}.{}", Path::new(word).extension()?.to_str()?);
            let words = command.split_whitespace().enumerate();
            let key = key(
                directory,
                words.map(|(index, word)| if index == place { &hole } else { word }),
            );
            Some((
                key,
                path_clean::clean(directory.join(word))
                    .with_extension("")
                    .to_str()?
                    .into(),
            ))
        })
}

/// What any run deleted goes again, and so do the neighbours of two deleted files with their extension.
fn deletions(
    state: &State,
    runs: &[&Run],
    place: &dyn Fn(&str) -> PathBuf,
) -> Vec<(PathBuf, Change)> {
    let traces = runs.iter().flat_map(|run| &run.paths);
    let latest: BTreeMap<_, _> = traces.collect();
    let deleted = latest
        .into_iter()
        .filter(|(_, trace)| **trace == Trace::Deleted);
    let mut doomed: BTreeSet<_> = deleted.map(|(path, _)| place(path)).collect();
    let mut kinds: BTreeMap<(&Path, &OsStr), usize> = BTreeMap::new();
    for kind in doomed
        .iter()
        .filter_map(|path| path.parent().zip(path.extension()))
    {
        *kinds.entry(kind).or_default() += 1;
    }
    let mut neighbours = Vec::new();
    for ((above, extension), _) in kinds.into_iter().filter(|(_, count)| *count > 1) {
        let paths = state
            .list(above)
            .unwrap_or_default()
            .into_iter()
            .map(|name| above.join(name));
        neighbours.extend(paths.filter(|path| path.extension() == Some(extension)));
    }
    doomed.extend(neighbours);
    let mut changes = Vec::new();
    for path in doomed {
        let Ok(Some(node)) = state.lstat(&path) else {
            continue;
        };
        if node.file_type() == FileType::Directory {
            let below = state.descendants(&path).unwrap_or_default();
            changes.extend(below.into_iter().map(|(path, _)| (path, Change::Gone)));
        }
        changes.push((path, Change::Gone));
    }
    changes
}

/// A missing path appears if runs tend to write it. One that exists fares as in the runs that found it there.
fn writes(state: &State, runs: &[&Run], place: &dyn Fn(&str) -> PathBuf) -> Vec<(PathBuf, Change)> {
    let mut written: BTreeMap<&str, Vec<Trace>> = BTreeMap::new();
    for (path, trace) in runs.iter().flat_map(|run| &run.paths) {
        written.entry(path).or_default().push(*trace);
    }
    written.retain(|_, traces| traces.last() != Some(&Trace::Deleted));
    let change = |(path, traces): (&str, Vec<Trace>)| {
        let (path, count) = (place(path), |wanted| {
            traces.iter().filter(|trace| **trace == wanted).count()
        });
        let (modified, touched) = (count(Trace::Modified), count(Trace::Touched));
        let created = traces.len() - modified - touched;
        let new_type = match () {
            () if count(Trace::NewDirectory) > 0 => FileType::Directory,
            () if count(Trace::NewLink) > 0 => FileType::Symlink,
            () => FileType::File,
        };
        let change = match state.lstat(&path).ok()?.map(|node| node.file_type()) {
            None if created > 0 && (created > 1 || traces.len() * 2 >= runs.len()) => {
                Change::written(new_type)
            }
            Some(_) if (modified + touched) * 2 < runs.len() - created => return None,
            Some(_) if touched > modified => Change::Touched,
            Some(file_type) => Change::written(file_type),
            None => return None,
        };
        Some((path, change))
    };
    written.into_iter().filter_map(change).collect()
}
