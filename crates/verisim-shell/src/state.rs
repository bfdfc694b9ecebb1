//! A tree with changes laid over it, a working directory and exported variables.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use verisim_world::{Error, World};

use crate::tree::below;
use crate::{Delta, Effect, EffectKind, FileType, Node, Step, Tree};

/// These two are the kernel's.
const LINKS_MAX: usize = 40;
const PATH_BYTES_MAX: usize = 4096;
const DESCENDANTS_MAX: usize = 200_000;

/// The world of bash steps. Each runs in a new shell, which inherits the directory and exported variables.
#[derive(Clone, Copy, Debug)]
pub struct Shell;

/// A state of the [`Shell`] world. A clone shares all until it changes, and only changes take memory.
///
/// It is itself a [`Tree`]: the one that it started from, as the changes leave it.
#[derive(Clone, Debug)]
pub struct State {
    tree: Arc<dyn Tree>,
    changes: Arc<BTreeMap<PathBuf, Change>>,
    directory: PathBuf,
    inherited: Arc<BTreeMap<OsString, OsString>>,
    variables: Arc<BTreeMap<OsString, OsString>>,
}

/// The working directory of a [`State`], or one way in which it differs from its start.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Fact {
    /// The path was created, replaced or rewritten, and has this type.
    Written(PathBuf, FileType),
    /// Only the path's metadata changed.
    Touched(PathBuf),
    /// The path is gone, with all below it.
    Gone(PathBuf),
    /// The working directory.
    Directory(PathBuf),
    /// The variable has this new value, or none.
    Variable(OsString, Option<OsString>),
}

#[derive(Clone, Debug)]
enum Change {
    Gone,
    /// Nothing of the first tree shows at or below the path.
    Written(Node, Option<PathBuf>),
    Touched(Node),
}

impl World for Shell {
    type State = State;
    type Action = Step;
    type Delta = Delta;
    type Fact = Fact;

    fn apply(state: &mut State, delta: &Delta) -> Result<(), Error> {
        state.apply_effects(delta.effects())?;
        if let Some(directory) = delta.directory() {
            state.directory = directory.into();
        }
        for (name, value) in delta.variables() {
            let variables = Arc::make_mut(&mut state.variables);
            match value {
                Some(value) => variables.insert(name.into(), value.into()),
                None => variables.remove(name),
            };
        }
        Ok(())
    }

    fn facts(state: &State) -> BTreeSet<Fact> {
        let files = state.changes.iter().map(|(path, change)| match change {
            Change::Gone => Fact::Gone(path.clone()),
            Change::Written(node, _) => Fact::Written(path.clone(), node.file_type()),
            Change::Touched(_) => Fact::Touched(path.clone()),
        });
        let names = state.variables.keys().chain(state.inherited.keys());
        let variables = names
            .filter(|name| state.variables.get(*name) != state.inherited.get(*name))
            .map(|name| Fact::Variable(name.clone(), state.variables.get(name).cloned()));
        files
            .chain(variables)
            .chain([Fact::Directory(state.directory.clone())])
            .collect()
    }
}

impl State {
    /// A state with no changes yet. `directory` is absolute, and `variables` are all that a step will get.
    pub fn new(
        tree: Arc<dyn Tree>,
        directory: impl Into<PathBuf>,
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        let variables: Arc<BTreeMap<_, _>> = Arc::new(
            variables
                .into_iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        );
        Self {
            tree,
            changes: Arc::default(),
            directory: directory.into(),
            inherited: variables.clone(),
            variables,
        }
    }

    /// The working directory.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// An exported variable.
    pub fn variable(&self, name: impl AsRef<OsStr>) -> Option<&OsStr> {
        self.variables.get(name.as_ref()).map(OsString::as_os_str)
    }

    /// All exported variables.
    pub fn variables(&self) -> impl Iterator<Item = (&OsStr, &OsStr)> {
        self.variables
            .iter()
            .map(|(name, value)| (name.as_os_str(), value.as_os_str()))
    }

    /// Where `path` leads from the working directory, and what is there. A last link is followed if `follow`.
    ///
    /// Past a name that is missing, the rest is joined as it is written.
    pub fn resolve(
        &self,
        path: impl AsRef<Path>,
        follow: bool,
    ) -> io::Result<(PathBuf, Option<Node>)> {
        self.trace(&self.directory.join(path), follow, &mut |_, _| ())
    }

    /// All that is below the directory `top`, parents first. Links are not followed.
    ///
    /// # Errors
    /// If a directory cannot be read, or there are more than 200,000 entries.
    pub fn descendants(&self, top: &Path) -> io::Result<Vec<(PathBuf, Node)>> {
        let (mut found, mut pending) = (Vec::new(), vec![top.to_owned()]);
        while let Some(directory) = pending.pop() {
            for name in self.list(&directory)? {
                let path = directory.join(name);
                let Some(node) = self.lstat(&path)? else {
                    continue;
                };
                if node.is_directory() {
                    pending.push(path.clone());
                }
                found.push((path, node));
            }
            if found.len() > DESCENDANTS_MAX {
                return Err(io::Error::other(format!(
                    "it has more than {DESCENDANTS_MAX} entries"
                )));
            }
        }
        Ok(found)
    }

    /// Resolves an absolute path, and shows `visit` each entry that is looked up on the way.
    pub(crate) fn trace(
        &self,
        path: &Path,
        follow: bool,
        visit: &mut dyn FnMut(&Path, Option<Node>),
    ) -> io::Result<(PathBuf, Option<Node>)> {
        let bytes = path.as_os_str().as_encoded_bytes();
        if bytes.len() >= PATH_BYTES_MAX {
            return Err(io::ErrorKind::InvalidFilename.into());
        }
        let follow = follow || bytes.ends_with(b"/") || bytes.ends_with(b"/.");
        let mut path = path.to_owned();
        'links: for _ in 0..=LINKS_MAX {
            let (mut at, mut node, mut is_lost) =
                (PathBuf::with_capacity(path.as_os_str().len()), None, false);
            at.push("/");
            let mut rest = path.components();
            while let Some(component) = rest.next() {
                is_lost |= node.is_some_and(|node: Node| !node.is_directory());
                node = None;
                match component {
                    Component::Normal(name) => at.push(name),
                    Component::ParentDir => _ = at.pop(),
                    _ => {}
                }
                if is_lost || !matches!(component, Component::Normal(_)) {
                    continue;
                }
                node = self.lstat(&at)?;
                visit(&at, node);
                is_lost = node.is_none();
                let is_link = node.is_some_and(|node| node.file_type() == FileType::Symlink);
                if is_link && (follow || rest.clone().next().is_some()) {
                    let target = self.read_link(&at)?;
                    at.pop();
                    path = at.join(target).join(rest.as_path());
                    continue 'links;
                }
            }
            if node.is_none() && !is_lost {
                node = self.lstat(&at)?;
            }
            return Ok((at, node));
        }
        Err(io::Error::other("too many links lead to it"))
    }

    /// The same state, with its first tree wrapped.
    pub(crate) fn read_through(&self, wrap: fn(Arc<dyn Tree>) -> Arc<dyn Tree>) -> Self {
        Self {
            tree: wrap(self.tree.clone()),
            ..self.clone()
        }
    }

    /// A variable as it was before any step.
    pub(crate) fn inherited(&self, name: &str) -> Option<&OsStr> {
        self.inherited
            .get(OsStr::new(name))
            .map(OsString::as_os_str)
    }

    /// Whether a step has written or touched `path`.
    pub(crate) fn has_changed(&self, path: &Path) -> bool {
        self.changes.contains_key(path)
    }

    pub(crate) fn apply_effects(&mut self, effects: &[Effect]) -> Result<(), Error> {
        let is_plain = |path: &Path| {
            path.is_absolute() && !path.components().any(|part| part == Component::ParentDir)
        };
        if let Some(odd) = effects
            .iter()
            .find(|effect| !is_plain(effect.path()) || !effect.from().is_none_or(is_plain))
        {
            return Err(Error::Invalid(format!(
                "{:?} is no plain absolute path; resolve it first",
                odd.path()
            )));
        }
        let deleted = effects
            .iter()
            .filter(|effect| effect.kind() == EffectKind::Delete)
            .map(Effect::path);
        let removed: BTreeSet<&Path> = deleted
            .chain(effects.iter().filter_map(Effect::from))
            .collect();
        let mut written = BTreeMap::new();
        for effect in effects
            .iter()
            .filter(|effect| effect.kind() != EffectKind::Delete)
        {
            self.collect_changes(effect, &removed, &mut written)
                .map_err(Error::backend)?;
        }
        for path in removed {
            self.set(path, Change::Gone).map_err(Error::backend)?;
        }
        written
            .into_iter()
            .try_for_each(|(path, change)| self.set(&path, change))
            .map_err(Error::backend)
    }

    fn collect_changes(
        &self,
        effect: &Effect,
        removed: &BTreeSet<&Path>,
        written: &mut BTreeMap<PathBuf, Change>,
    ) -> io::Result<()> {
        let source = effect.from().unwrap_or(effect.path());
        let node = Node::new(effect.file_type());
        let node = effect
            .mode()
            .map_or(node, |mode| node.with_permissions(mode >> 6));
        let keeps_target = matches!(effect.kind(), EffectKind::Move | EffectKind::Metadata);
        let old_target = || {
            (keeps_target && effect.file_type() == FileType::Symlink)
                .then(|| self.read_link(source).ok())
        };
        let target = effect
            .target()
            .map(PathBuf::from)
            .or_else(|| old_target().flatten());
        let change = if effect.kind() == EffectKind::Metadata {
            Change::Touched(node)
        } else {
            Change::Written(node, target)
        };
        written.insert(effect.path().into(), change);
        if effect.from().is_none() || !self.lstat(source)?.is_some_and(|node| node.is_directory()) {
            return Ok(());
        }
        for (path, node) in self.descendants(source)? {
            let Ok(rest) = path.strip_prefix(source) else {
                continue;
            };
            if !path
                .ancestors()
                .take_while(|above| *above != source)
                .any(|above| removed.contains(above))
            {
                let target = (node.file_type() == FileType::Symlink)
                    .then(|| self.read_link(&path).ok())
                    .flatten();
                written.insert(effect.path().join(rest), Change::Written(node, target));
            }
        }
        Ok(())
    }

    /// Keeps the changes minimal, so that equal trees have equal facts.
    fn set(&mut self, path: &Path, change: Change) -> io::Result<()> {
        let was_directory = self.lstat(path)?.is_some_and(|node| node.is_directory());
        let change = match (change, self.changes.get(path)) {
            (Change::Touched(node), Some(Change::Written(_, target))) => {
                Change::Written(node, target.clone())
            }
            (Change::Written(node, _), None | Some(Change::Touched(_)))
                if node.is_directory() && was_directory =>
            {
                Change::Touched(node)
            }
            (change, _) => change,
        };
        let is_needless = matches!(change, Change::Gone)
            && (self.is_covered(path) || self.tree.lstat(path)?.is_none());
        let changes = Arc::make_mut(&mut self.changes);
        if !matches!(&change, Change::Written(node, _) | Change::Touched(node) if node.is_directory())
        {
            let stale: Vec<PathBuf> = below(changes, path).map(|(path, _)| path.clone()).collect();
            stale.iter().for_each(|path| _ = changes.remove(path));
        }
        _ = if is_needless {
            changes.remove(path)
        } else {
            changes.insert(path.into(), change)
        };
        Ok(())
    }

    fn replaces(&self, path: &Path) -> bool {
        matches!(
            self.changes.get(path),
            Some(Change::Gone | Change::Written(..))
        )
    }

    fn is_covered(&self, path: &Path) -> bool {
        !self.changes.is_empty() && path.ancestors().skip(1).any(|above| self.replaces(above))
    }
}

impl Tree for State {
    fn lstat(&self, path: &Path) -> io::Result<Option<Node>> {
        match self.changes.get(path) {
            Some(Change::Gone) => Ok(None),
            Some(Change::Written(node, _) | Change::Touched(node)) => Ok(Some(*node)),
            None if self.is_covered(path) => Ok(None),
            None => self.tree.lstat(path),
        }
    }

    fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        match self.changes.get(path) {
            Some(Change::Written(_, Some(target))) => Ok(target.clone()),
            _ if self.replaces(path) || self.is_covered(path) => {
                Err(io::Error::other("a link's target is not known"))
            }
            _ => self.tree.read_link(path),
        }
    }

    fn list(&self, path: &Path) -> io::Result<Vec<OsString>> {
        let mut names = if self.replaces(path) || self.is_covered(path) {
            Vec::new()
        } else {
            self.tree.list(path)?
        };
        if below(&self.changes, path).next().is_some() {
            names.retain(|name| !self.changes.contains_key(&path.join(name)));
            let present = below(&self.changes, path).filter(|(child, change)| {
                child.parent() == Some(path) && !matches!(change, Change::Gone)
            });
            names.extend(present.filter_map(|(child, _)| child.file_name().map(OsString::from)));
        }
        names.sort_unstable();
        Ok(names)
    }
}
