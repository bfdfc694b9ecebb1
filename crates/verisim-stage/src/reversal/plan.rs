//! Decides what each path is to become, given what is there now.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::directories::{Directories, Goal, Goals, InTheWay};
use super::merge;
use super::steps::{Reversal, Step, Version, are_same, is_in_git};
use super::write::Planned;
use crate::copies::Vault;
use crate::entry::Entry;
use crate::error::{Clash, Context, Error};
use crate::inspect::Remade;
use crate::sqlite::outdated::is_outdated_since;
use crate::state::{State, Time};
use crate::tree::Tree;
use crate::unlocked::Unlocked;

/// What each path has now.
type Present = BTreeMap<PathBuf, Option<Box<Version>>>;

/// What becomes of work that was done after the changes, or between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaterEdits {
    /// Any is a clash.
    Refuse,
    /// It stays, unless it is to the very lines that would change.
    Merge,
    /// It gives way.
    Replace,
}

impl Reversal {
    /// The change from the real tree, for the empty `directory`. Files that tools have made anew give way.
    ///
    /// # Errors
    /// With the clashes, if there are any.
    pub fn plan(
        mut self,
        directory: &Path,
        later: LaterEdits,
        vault: &dyn Vault,
        remade: &dyn Fn(&Path) -> Remade,
    ) -> Result<Planned, Error> {
        let real = Tree::real().doing("open", Path::new("/"))?;
        let unlocked = Unlocked::to_read(&real);
        let mut present = Present::new();
        for path in self.paths.keys() {
            let state = unlocked.read(path).doing("read", path)?;
            present.insert(
                path.clone(),
                state.map(|state| Version::real(path, state).into()),
            );
        }
        if later == LaterEdits::Merge {
            self.follow_moves(&present, vault);
        }

        let mut goals = Goals::new();
        let mut clashes = Vec::new();
        let mut overruled = Vec::new();
        let mut written = HashMap::new();
        // Both are consumed, so that the goals take their place in memory.
        for ((path, steps), now) in self.paths.into_iter().zip(present.into_values()) {
            let now = now.map(|now| *now);
            if let Some(last) = steps.last().and_then(|step| step.after.as_ref())
                && last.state.is_file()
            {
                written.insert(path.clone(), last.state.changed);
            }
            let earliest = || steps[0].before.clone();
            let wanted = if steps.iter().all(|step| step.incidental) {
                with_earlier_time(&steps, now.clone())
            } else if later == LaterEdits::Replace {
                as_newer_than(earliest(), now.as_ref())
            } else {
                match walk_back(&path, &steps, now.clone(), later, vault) {
                    Ok(wanted) => wanted,
                    Err(_) if is_git_index(&path) || remade(&path) == Remade::Plainly => earliest(),
                    Err(_) if remade(&path) == Remade::Likely => {
                        overruled.extend(now.is_some().then(|| path.clone()));
                        earliest()
                    }
                    Err(clash) => {
                        clashes.push(clash);
                        now.clone()
                    }
                }
            };
            let recorded = steps[0]
                .before
                .as_ref()
                .filter(|old| old.state.is_directory());
            let goal = Goal {
                now: now.map(|now| now.state),
                wanted,
                as_directory: recorded.cloned().map(Box::new),
            };
            goals.insert(path, goal.into());
        }

        let in_the_way = match later {
            LaterEdits::Refuse => InTheWay::Clashes,
            LaterEdits::Merge => InTheWay::Stays,
            LaterEdits::Replace => InTheWay::Goes,
        };
        let directories = Directories {
            real: &real,
            unlocked: &unlocked,
            in_the_way,
            remade,
        };
        clashes.extend(directories.settle(&mut goals)?);
        let mut planned = Planned::new(directory, goals);
        planned.overruled = overruled;
        if later != LaterEdits::Replace {
            clashes.extend(outdated_databases(&written, &planned.change.entries, &real));
        }
        if clashes.is_empty() {
            return Ok(planned);
        }
        clashes.sort_by(|a, b| a.path.cmp(&b.path));
        clashes.dedup_by(|a, b| a.path == b.path);
        Err(Error::Clash(clashes))
    }

    /// The change from the last of the changes to before the first, whatever the real tree has.
    pub fn as_recorded(self, directory: &Path) -> Planned {
        let mut goals = Goals::new();
        for (path, mut steps) in self.paths {
            let last = steps.last().and_then(|step| step.after.as_ref());
            let goal = Goal {
                now: last.map(|version| version.state.clone()),
                wanted: steps.swap_remove(0).before,
                as_directory: None,
            };
            goals.insert(path, goal.into());
        }
        Planned::new(directory, goals)
    }

    /// A file that was moved, and edited since, goes back to its old name with those edits.
    fn follow_moves(&mut self, present: &Present, vault: &dyn Vault) {
        for (target, source) in std::mem::take(&mut self.moves) {
            let (Some(left), Some(arrived)) = (self.paths.get(&source), self.paths.get(&target))
            else {
                continue;
            };
            let now = present[&target].as_deref().cloned();
            let is_still_moved = left.last().is_some_and(|step| step.after.is_none())
                && present[&source].is_none()
                && arrived[0].before.is_none()
                && now.is_some();
            if !is_still_moved
                || walk_back(&target, arrived, now.clone(), LaterEdits::Refuse, vault).is_ok()
            {
                continue;
            }
            // As if it had had one name all along.
            let mut steps = arrived.clone();
            steps[0].before = left.last().and_then(|step| step.before.clone());
            let Ok(merged) = walk_back(&target, &steps, now.clone(), LaterEdits::Merge, vault)
            else {
                continue;
            };
            if let Some(step) = self
                .paths
                .get_mut(&source)
                .and_then(|steps| steps.last_mut())
            {
                step.before = merged;
            }
            let removal = Step {
                before: None,
                after: now.clone(),
                incidental: false,
                may_have_grown: false,
            };
            self.paths.insert(target, vec![removal]);
        }
    }
}

/// The parts of databases of which another part has been written since the changes had `written` them.
fn outdated_databases(
    written: &HashMap<PathBuf, Time>,
    entries: &[Entry],
    real: &Tree,
) -> Vec<Clash> {
    let mut outdated = Vec::new();
    for entry in entries {
        if let Some(time) = written.get(&entry.path)
            && is_outdated_since(*time, entry, entries, real)
        {
            outdated.push(Clash::at(&entry.path));
        }
    }
    outdated
}

fn walk_back(
    path: &Path,
    steps: &[Step],
    mut version: Option<Version>,
    later: LaterEdits,
    vault: &dyn Vault,
) -> Result<Option<Version>, Clash> {
    for step in steps.iter().rev() {
        if are_same(&version, &step.after) {
            version.clone_from(&step.before);
            continue;
        }
        if are_same(&version, &step.before) || are_same(&step.before, &step.after) {
            continue;
        }
        version = match (&step.before, &step.after, &version) {
            (Some(before), Some(after), Some(now)) if later == LaterEdits::Merge => {
                Some(merge::take_out(path, [before, after, now], vault)?)
            }
            _ => return Err(Clash::at(path)),
        };
    }
    Ok(version)
}

/// With its old time, a source that replaces another would seem to need no new build.
fn as_newer_than(version: Option<Version>, replaced: Option<&Version>) -> Option<Version> {
    let mut version = version?;
    if let Some(replaced) = replaced
        && replaced.state.is_file()
        && replaced.state.node.digest != version.state.node.digest
    {
        version.state.modified = Time::now();
    }
    Some(version)
}

/// A directory gets its old time back, unless something else has happened in it.
fn with_earlier_time(steps: &[Step], now: Option<Version>) -> Option<Version> {
    let mut now = now?;
    if let [
        Step {
            before: Some(before),
            after: Some(after),
            ..
        },
    ] = steps
        && now.state.is_directory()
        && now.state.modified == after.state.modified
    {
        now.state = State {
            modified: before.state.modified,
            ..now.state
        };
    }
    Some(now)
}

/// Git rewrites it when it only looks. Whether work was staged in it is asked once the old one is at hand.
fn is_git_index(path: &Path) -> bool {
    path.ends_with("index") && is_in_git(path) && path.with_file_name("HEAD").is_file()
}
