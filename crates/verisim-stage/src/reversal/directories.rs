//! Makes the goals of single paths fit together: all that stays has a directory, and a directory that goes is empty.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use verisim_gate::{Node, NodeKind};

use super::steps::{Version, is_in_git};
use crate::error::{Clash, Context, Error};
use crate::inspect::Remade;
use crate::state::{State, Time};
use crate::tree::Tree;
use crate::unlocked::Unlocked;

/// Boxed, since a map that is filled in order leaves half of its room unused.
pub(super) type Goals = BTreeMap<PathBuf, Box<Goal>>;

pub(super) struct Goal {
    pub(super) now: Option<State>,
    pub(super) wanted: Option<Version>,
    /// The directory that was here, in case one is needed again.
    pub(super) as_directory: Option<Box<Version>>,
}

/// What becomes of something that no change made, in a directory that is to go or in the place of one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum InTheWay {
    Clashes,
    Stays,
    Goes,
}

pub(super) struct Directories<'a> {
    pub(super) real: &'a Tree,
    pub(super) unlocked: &'a Unlocked<'a>,
    pub(super) in_the_way: InTheWay,
    pub(super) remade: &'a dyn Fn(&Path) -> Remade,
}

impl Goal {
    fn is_directory_now(&self) -> bool {
        self.now.as_ref().is_some_and(State::is_directory)
    }

    pub(super) fn wants_directory(&self) -> bool {
        self.wanted
            .as_ref()
            .is_some_and(|wanted| wanted.state.is_directory())
    }

    /// Whether more than a time changes.
    pub(super) fn changes(&self) -> bool {
        match (&self.now, &self.wanted) {
            (Some(now), Some(wanted)) => !now.equals(&wanted.state),
            (None, None) => false,
            _ => true,
        }
    }

    fn staying(path: &Path, now: Option<State>) -> Box<Self> {
        Box::new(Self {
            wanted: now.clone().map(|state| Version::real(path, state)),
            now,
            as_directory: None,
        })
    }
}

impl Directories<'_> {
    pub(super) fn settle(&self, goals: &mut Goals) -> Result<Vec<Clash>, Error> {
        let mut clashes = Vec::new();
        let doomed = goals
            .iter()
            .filter(|(_, goal)| goal.is_directory_now() && !goal.wants_directory());
        let doomed: Vec<PathBuf> = doomed.map(|(path, _)| path.clone()).collect();
        for directory in doomed.iter().rev() {
            self.empty(directory, goals, &mut clashes)?;
        }
        let paths: Vec<PathBuf> = goals.keys().cloned().collect();
        for path in &paths {
            self.add_parents(path, goals, &mut clashes)?;
        }
        Ok(clashes)
    }

    fn empty(
        &self,
        directory: &Path,
        goals: &mut Goals,
        clashes: &mut Vec<Clash>,
    ) -> Result<(), Error> {
        let mut staying = Vec::new();
        for name in self.real.list(directory).doing("list", directory)? {
            let child = directory.join(name);
            if goals.get(&child).is_some_and(|goal| goal.wanted.is_none()) {
                continue;
            }
            match self.survey(&child)? {
                Remade::Plainly => self.remove(&child, goals)?,
                remade => staying.push((child, remade)),
            }
        }
        let Some(goal) = goals.get_mut(directory).filter(|_| !staying.is_empty()) else {
            return Ok(());
        };
        // Git spreads unrelated objects over the same directories.
        let is_shared = is_in_git(directory)
            && directory
                .parent()
                .is_some_and(|above| above.ends_with("objects"));
        let is_only_output = staying.iter().all(|(_, remade)| *remade == Remade::Likely);
        if goal.wanted.is_none()
            && (self.in_the_way == InTheWay::Stays || is_shared || is_only_output)
        {
            *goal = Goal::staying(directory, goal.now.take());
        } else {
            clashes.extend(staying.iter().map(|(path, _)| Clash::at(path)));
        }
        Ok(())
    }

    /// The least that can be said of `top` and all below it.
    fn survey(&self, top: &Path) -> Result<Remade, Error> {
        let mut least = Remade::Plainly;
        let mut pending = vec![top.to_path_buf()];
        while let Some(path) = pending.pop().filter(|_| self.in_the_way != InTheWay::Goes) {
            let Some(info) = self.real.stat(&path).doing("read", &path)? else {
                continue;
            };
            let state = State::glance(&info);
            let mut file = path.clone();
            if state.is_directory() {
                self.unlocked
                    .open_up(&path, &state)
                    .doing("open up", &path)?;
                let names = self.real.list(&path).doing("list", &path)?;
                if !names.is_empty() {
                    pending.extend(names.into_iter().map(|name| path.join(name)));
                    continue;
                }
                file.push("any-file");
            }
            match (self.remade)(&file) {
                Remade::No => return Ok(Remade::No),
                Remade::Likely => least = Remade::Likely,
                Remade::Plainly => {}
            }
        }
        Ok(least)
    }

    fn remove(&self, top: &Path, goals: &mut Goals) -> Result<(), Error> {
        let mut pending = vec![top.to_path_buf()];
        while let Some(path) = pending.pop() {
            let now = self.unlocked.read(&path).doing("read", &path)?;
            if now.as_ref().is_some_and(State::is_directory) {
                let names = self.real.list(&path).doing("list", &path)?;
                pending.extend(names.into_iter().map(|name| path.join(name)));
            }
            let goal = Goal {
                now,
                wanted: None,
                as_directory: None,
            };
            goals.insert(path, goal.into());
        }
        Ok(())
    }

    /// The parent of every effect is an entry too, and is made if something is to be in it.
    fn add_parents(
        &self,
        path: &Path,
        goals: &mut Goals,
        clashes: &mut Vec<Clash>,
    ) -> Result<(), Error> {
        let goal = &goals[path];
        if goal.now.is_none() && goal.wanted.is_none() {
            return Ok(());
        }
        let is_arriving = goal.now.is_none();
        if goal.is_directory_now() && !goal.changes() {
            return Ok(());
        }
        for above in path.ancestors().skip(1) {
            if !goals.contains_key(above) {
                let now = self.unlocked.read(above).doing("read", above)?;
                goals.insert(above.into(), Goal::staying(above, now));
            }
            let Some(parent) = goals.get_mut(above) else {
                break;
            };
            if !is_arriving || parent.wants_directory() {
                break;
            }
            if parent.wanted.is_some() && self.in_the_way != InTheWay::Goes {
                clashes.push(Clash::at(above));
                break;
            }
            if parent.is_directory_now() {
                *parent = Goal::staying(above, parent.now.take());
                continue;
            }
            parent.wanted = Some(
                parent
                    .as_directory
                    .take()
                    .map_or_else(|| new_directory(above), |old| *old),
            );
        }
        Ok(())
    }
}

fn new_directory(path: &Path) -> Version {
    let state = State {
        node: Node {
            kind: NodeKind::Directory,
            mode: 0o755,
            size: 0,
            digest: None,
        },
        modified: Time::now(),
        changed: Time::now(),
        owner: (
            rustix::process::geteuid().as_raw(),
            rustix::process::getegid().as_raw(),
        ),
        identity: (0, 0),
        links: 1,
        attributes: Box::default(),
    };
    Version::real(path, state)
}
