//! Makes the goals of single paths fit together: all that stays has a directory, and a directory that goes is empty.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use verisim_gate::{Node, NodeKind};

use super::steps::{Version, is_in_git};
use crate::error::{Clash, Context, Error};
use crate::state::{State, Time};
use crate::tree::Tree;
use crate::unlocked::Unlocked;

pub(super) type Goals = BTreeMap<PathBuf, Goal>;

pub(super) struct Goal {
    pub(super) now: Option<State>,
    pub(super) wanted: Option<Version>,
    /// The directory that was here, in case one is needed again.
    pub(super) as_directory: Option<Version>,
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
    pub(super) is_rebuilt: &'a dyn Fn(&Path) -> bool,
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

    fn staying(path: &Path, now: Option<State>) -> Self {
        Self {
            wanted: now.clone().map(|state| Version::real(path, state)),
            now,
            as_directory: None,
        }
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
            match self.removal_of(&child)? {
                Some(removal) => goals.extend(removal),
                None => staying.push(child),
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
        if goal.wanted.is_none() && (self.in_the_way == InTheWay::Stays || is_shared) {
            *goal = Goal::staying(directory, goal.now.take());
        } else {
            clashes.extend(staying.iter().map(|path| Clash::at(path)));
        }
        Ok(())
    }

    /// The goals that remove `top` and all below it, if it may go.
    fn removal_of(&self, top: &Path) -> Result<Option<Goals>, Error> {
        let may_go = |path: &Path| self.in_the_way == InTheWay::Goes || (self.is_rebuilt)(path);
        let mut removal = Goals::new();
        let mut pending = vec![top.to_path_buf()];
        while let Some(path) = pending.pop() {
            let Some(state) = self.unlocked.read(&path).doing("read", &path)? else {
                continue;
            };
            let mut names = Vec::new();
            if state.is_directory() {
                names = self.real.list(&path).doing("list", &path)?;
            }
            if names.is_empty()
                && !may_go(&path)
                && !(state.is_directory() && may_go(&path.join("any")))
            {
                return Ok(None);
            }
            pending.extend(names.into_iter().map(|name| path.join(name)));
            let goal = Goal {
                now: Some(state),
                wanted: None,
                as_directory: None,
            };
            removal.insert(path, goal);
        }
        Ok(Some(removal))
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
                    .unwrap_or_else(|| new_directory(above)),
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
