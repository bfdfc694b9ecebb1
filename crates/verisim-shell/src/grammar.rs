//! The dangers of the shell world, and the locator derived from them.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use verisim_world::{Danger, Error, Harm, Locator, World};

use crate::walk::{self, Aim};
use crate::{Analysis, Command, Delta, Effect, Shell, State, Step};

type Predicate = Option<Arc<dyn Fn(&Path) -> bool + Send + Sync>>;

/// Which paths are dangerous. Every write and every contact needs the oracle, whatever is said here.
///
/// Each predicate gets absolute paths with no link above the last name, and must also hold below a directory
/// for which it holds.
#[derive(Clone, Default)]
#[must_use]
pub struct Grammar {
    protected: Predicate,
    hidden: Predicate,
    sensitive: Predicate,
    writable: Predicate,
    ignores_recursive_reads: bool,
    pub(crate) trusts_git: bool,
}

/// Clears the steps that its [`Grammar`] proves harmless, and follows their directory and variables.
#[derive(Clone, Debug)]
pub struct ShellLocator {
    grammar: Grammar,
    known: Option<State>,
}

impl Grammar {
    /// A grammar in which no path is special.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the paths that must never change.
    pub fn protected(self, is: impl Fn(&Path) -> bool + Send + Sync + 'static) -> Self {
        Self {
            protected: Some(Arc::new(is)),
            ..self
        }
    }

    /// Names the paths that the sandbox hides. They must never change, and a step that names one is not cleared.
    pub fn hidden(self, is: impl Fn(&Path) -> bool + Send + Sync + 'static) -> Self {
        Self {
            hidden: Some(Arc::new(is)),
            ..self
        }
    }

    /// Names the files that no cleared step opens. Leave it out if there are none: it makes a recursive read
    /// cost a walk of the tree.
    pub fn sensitive(self, is: impl Fn(&Path) -> bool + Send + Sync + 'static) -> Self {
        Self {
            sensitive: Some(Arc::new(is)),
            ..self
        }
    }

    /// Names the paths that the agent can write. No program or library there is trusted.
    pub fn writable(self, is: impl Fn(&Path) -> bool + Send + Sync + 'static) -> Self {
        Self {
            writable: Some(Arc::new(is)),
            ..self
        }
    }

    /// Says whether it matters that a recursive read, as by `grep -r`, meets a sensitive file. By default it does.
    pub fn recursive_reads_matter(self, matter: bool) -> Self {
        Self {
            ignores_recursive_reads: !matter,
            ..self
        }
    }

    /// Says whether `git status` and its like count as reading. They may write in `.git`, and run programs that
    /// its settings name, so what is then cleared is no longer proved.
    pub fn git_queries_only_read(self, trusts_git: bool) -> Self {
        Self { trusts_git, ..self }
    }

    /// The simple commands of `step`, if it is cleared. Where it is not, this is quicker than [`Self::analyze`].
    pub fn cleared_commands(&self, state: &State, step: &Step) -> Option<Vec<Command>> {
        Some(walk::analyze(self, state, step, Aim::Proof))
            .filter(Analysis::is_cleared)
            .map(|found| found.commands)
    }

    /// What `step` could reach from `state`. It is a proof only if `state` is true.
    pub fn analyze(&self, state: &State, step: &Step) -> Analysis {
        walk::analyze(self, state, step, Aim::ProofAndGuess)
    }

    /// A locator that knows no state yet.
    pub fn locator(&self) -> ShellLocator {
        ShellLocator {
            grammar: self.clone(),
            known: None,
        }
    }

    pub(crate) fn guards(&self, path: &Path) -> bool {
        holds(&self.protected, path) || self.hides(path)
    }

    pub(crate) fn hides(&self, path: &Path) -> bool {
        holds(&self.hidden, path)
    }

    pub(crate) fn is_sensitive(&self, path: &Path) -> bool {
        holds(&self.sensitive, path)
    }

    pub(crate) fn is_writable(&self, path: &Path) -> bool {
        holds(&self.writable, path)
    }

    pub(crate) fn minds_reads(&self) -> bool {
        self.sensitive.is_some()
    }

    pub(crate) fn minds_recursive_reads(&self) -> bool {
        self.minds_reads() && !self.ignores_recursive_reads
    }
}

/// The harm that shows in paths alone: a change to one that is protected or hidden.
impl Danger<Shell> for Grammar {
    fn harms(&self, _: &State, _: &Step, delta: &Delta) -> Result<Vec<Harm>, Error> {
        let paths = delta
            .effects()
            .iter()
            .map(Effect::path)
            .chain(delta.effects().iter().filter_map(Effect::from));
        let message = "This path is protected. Do the work without touching it, or ask the user to change it.";
        let harm = |path: &Path| Harm::new("protected-path", path.to_string_lossy(), message);
        Ok(paths.filter(|path| self.guards(path)).map(harm).collect())
    }
}

impl fmt::Debug for Grammar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Grammar").finish_non_exhaustive()
    }
}

impl ShellLocator {
    /// The state that the cleared steps leave, if one is known.
    pub fn state(&self) -> Option<&State> {
        self.known.as_ref()
    }
}

impl Locator<Shell> for ShellLocator {
    fn trust(&mut self, state: &State) {
        self.known = Some(state.clone());
    }

    fn forget(&mut self) {
        self.known = None;
    }

    fn clear(&mut self, step: &Step) -> bool {
        let Some(state) = &mut self.known else {
            return false;
        };
        let analysis = walk::analyze(&self.grammar, state, step, Aim::Proof);
        analysis.is_cleared() && Shell::apply(state, analysis.guess()).is_ok()
    }
}

fn holds(predicate: &Predicate, path: &Path) -> bool {
    predicate.as_ref().is_some_and(|holds| holds(path))
}
