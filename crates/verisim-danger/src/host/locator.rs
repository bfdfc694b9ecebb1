//! Tracks which names and descriptors may lead to a protected file.
//!
//! It reasons about final names alone, whatever their directory, and assumes that any call may succeed.

use std::collections::BTreeSet;

use verisim_world::Locator;
use verisim_world::host::{
    Action, Call, Fd, FinalLink, Host, Ino, Name, Path, Pid, ROOT, State, walk,
};

use super::rule::Rule;

/// Past this many suspect descriptors and aliases, the locator asks for a fresh look.
const SUSPECTS_MAX: usize = 4096;

/// Clears the system calls that cannot break a host grammar.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostLocator {
    rules: Vec<Rule>,
    guards_content: bool,
    guards_mode: bool,
    known: Option<Knowledge>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Knowledge {
    /// The names looked up on the way to a protected file. While these stand, so does its identity.
    route: BTreeSet<Name>,
    /// Whether a protected path leads nowhere, so that a new name could complete it.
    incomplete: bool,
    /// The names that may lead to a protected file; `None` stands for the root.
    hot: BTreeSet<Option<Name>>,
    /// Pairs in which the second name may lead wherever the first does.
    aliases: BTreeSet<(Option<Name>, Option<Name>)>,
    /// The descriptors that may be open for writing on a protected file.
    writers: BTreeSet<(Pid, Fd)>,
    /// The pids that the next child may get, since any fork may have failed.
    next_pids: (Pid, Pid),
}

impl HostLocator {
    pub(super) fn new(rules: &[Rule]) -> Self {
        Self {
            rules: rules.to_vec(),
            guards_content: rules.iter().any(|rule| matches!(rule, Rule::Content(_))),
            guards_mode: rules.iter().any(|rule| matches!(rule, Rule::Mode(_))),
            known: None,
        }
    }

    fn may_harm(&self, Action { pid, call }: &Action) -> bool {
        let may = |test: &dyn Fn(&Knowledge) -> bool| self.known.as_ref().is_none_or(test);
        let is_hot = |path| may(&|known| known.hot.contains(&last(path)));
        let on_route =
            |path| may(&|known| last(path).is_some_and(|name| known.route.contains(&name)));
        let incomplete = may(&|known| known.incomplete);
        match call {
            Call::Write(fd, _) => {
                self.guards_content && may(&|known| known.writers.contains(&(*pid, *fd)))
            }
            Call::Open {
                path,
                create,
                truncate,
                ..
            } => {
                is_hot(path) && (*truncate && self.guards_content || create.is_some() && incomplete)
            }
            Call::Chmod(path, _) => self.guards_mode && is_hot(path),
            Call::Unlink(path) => on_route(path),
            Call::Rename { from, to } => on_route(from) || on_route(to),
            Call::Mkdir(path, _) | Call::Link { to: path, .. } | Call::Symlink { path, .. } => {
                incomplete && on_route(path)
            }
            Call::Fork
            | Call::Exit(_)
            | Call::Kill(_)
            | Call::Wait(_)
            | Call::Setuid(_)
            | Call::Chdir(_)
            | Call::Read(_)
            | Call::Dup { .. }
            | Call::Close(_) => false,
        }
    }
}

impl Locator<Host> for HostLocator {
    fn trust(&mut self, state: &State) {
        let mut known = Knowledge {
            next_pids: (state.next_pid(), state.next_pid()),
            ..Knowledge::default()
        };
        let files = self
            .rules
            .iter()
            .filter_map(|rule| known.trace(state, rule.file()))
            .collect();
        known.note_names(state, &files);
        for (pid, process) in state.processes() {
            let writers = process
                .descriptors
                .iter()
                .filter(|(_, open)| open.access.writes() && files.contains(&open.inode));
            known.writers.extend(writers.map(|(&fd, _)| (pid, fd)));
        }
        self.known = Some(known);
    }

    fn forget(&mut self) {
        self.known = None;
    }

    fn clear(&mut self, action: &Action) -> bool {
        if self.may_harm(action) {
            return false;
        }
        if let Some(known) = &mut self.known {
            known.widen(action);
        }
        self.known.take_if(|known| known.is_too_vague());
        true
    }
}

impl Knowledge {
    /// Notes the route to a protected file, and finds the file.
    fn trace(&mut self, state: &State, file: &Path) -> Option<Ino> {
        let mut route = Vec::new();
        let place = walk(state, ROOT, file, FinalLink::Follow, &mut |_, name| {
            route.push(name);
            Ok(())
        });
        let inode = place.ok().and_then(|place| place.inode);
        if inode.is_none() {
            self.incomplete = true;
            self.hot.extend(route.last().copied().map(Some));
        }
        self.route.extend(route);
        inode
    }

    fn note_names(&mut self, state: &State, files: &BTreeSet<Ino>) {
        self.hot.extend(files.contains(&ROOT).then_some(None));
        for (&name, &inode) in state.inodes().iter().flat_map(|dir| &dir.entries) {
            self.hot
                .extend(files.contains(&inode).then_some(Some(name)));
            let target = state.inode(inode).and_then(|inode| inode.target());
            self.aliases
                .extend(target.map(|target| (last(target), Some(name))));
        }
        self.spread(self.hot.iter().copied().collect());
    }

    fn widen(&mut self, Action { pid, call }: &Action) {
        match call {
            Call::Open {
                path, fd, access, ..
            } if access.writes() && self.hot.contains(&last(path)) => {
                self.writers.insert((*pid, *fd));
            }
            Call::Dup { from, to } if self.writers.contains(&(*pid, *from)) => {
                self.writers.insert((*pid, *to));
            }
            Call::Close(fd) => {
                self.writers.remove(&(*pid, *fd));
            }
            Call::Fork => self.fork(*pid),
            Call::Link { from, to }
            | Call::Rename { from, to }
            | Call::Symlink {
                target: from,
                path: to,
            } => {
                self.aliases.insert((last(from), last(to)));
                self.spread(self.hot.get(&last(from)).copied().into_iter().collect());
            }
            _ => {}
        }
    }

    fn fork(&mut self, parent: Pid) {
        let inherited: Vec<_> = self
            .writers
            .range((parent, 0)..=(parent, Fd::MAX))
            .map(|&(_, fd)| fd)
            .collect();
        let (lowest, highest) = self.next_pids;
        self.writers.extend(
            inherited
                .into_iter()
                .flat_map(|fd| (lowest..=highest).map(move |child| (child, fd))),
        );
        self.next_pids.1 += 1;
    }

    /// Marks every alias of these hot names, and of those in turn.
    fn spread(&mut self, mut names: Vec<Option<Name>>) {
        while let Some(name) = names.pop() {
            let aliases = self
                .aliases
                .range((name, None)..)
                .take_while(|(source, _)| *source == name);
            names.extend(
                aliases
                    .map(|&(_, alias)| alias)
                    .filter(|&alias| self.hot.insert(alias)),
            );
        }
    }

    fn is_too_vague(&self) -> bool {
        self.writers.len() + self.aliases.len() + (self.next_pids.1 - self.next_pids.0) as usize
            > SUSPECTS_MAX
    }
}

fn last(path: &Path) -> Option<Name> {
    path.names().last().copied()
}
