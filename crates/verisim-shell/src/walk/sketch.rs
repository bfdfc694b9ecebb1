//! The files as a step likely leaves them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::{Effect, EffectKind, FileType, State, Tree};

#[derive(Clone)]
pub(crate) struct Sketch {
    pub(crate) state: State,
    marks: BTreeMap<PathBuf, Mark>,
}

#[derive(Clone, PartialEq, Eq)]
enum Mark {
    Touched,
    Written,
    MovedFrom(PathBuf),
}

impl Sketch {
    pub(super) fn new(state: &State) -> Self {
        Self {
            state: state.clone(),
            marks: BTreeMap::new(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.marks.len()
    }

    /// Creates or replaces an entry, if the directory above it exists.
    pub(crate) fn put(
        &mut self,
        path: &Path,
        file_type: FileType,
        target: Option<PathBuf>,
    ) -> bool {
        let has_place = path
            .parent()
            .is_some_and(|parent| self.file_type(parent) == Some(FileType::Directory));
        let effect = Effect::new(EffectKind::Create, path, file_type).with_mode(0o700);
        has_place
            && self.record(
                target.into_iter().fold(effect, Effect::with_target),
                Mark::Written,
            )
    }

    pub(crate) fn touch(&mut self, path: &Path) -> bool {
        let Some(file_type) = self.file_type(path) else {
            return false;
        };
        self.marks.contains_key(path)
            || self.record(
                Effect::new(EffectKind::Metadata, path, file_type).with_mode(0o700),
                Mark::Touched,
            )
    }

    /// Removes one entry. Those below it must be removed too, for the effects to list them.
    pub(crate) fn remove(&mut self, path: &Path) {
        self.record(
            Effect::new(EffectKind::Delete, path, FileType::File),
            Mark::Written,
        );
    }

    /// Notes that the file just put at `to` has come from `from`.
    pub(crate) fn trace_move(&mut self, from: &Path, to: &Path) {
        let mark = match self.marks.get(from) {
            None | Some(Mark::Touched) => Mark::MovedFrom(from.into()),
            Some(mark) => mark.clone(),
        };
        self.marks.insert(to.into(), mark);
    }

    /// The difference from `start`, listed as the stage lists it: only files and links move.
    pub(super) fn effects(&self, start: &State) -> Vec<Effect> {
        let mut effects = BTreeMap::new();
        for (path, mark) in &self.marks {
            let before = start
                .lstat(path)
                .ok()
                .flatten()
                .map(|node| node.file_type());
            let effect = match (before, self.file_type(path), mark) {
                (None, None, _) => continue,
                (Some(old), None, _) => Effect::new(EffectKind::Delete, path, old),
                (_, Some(new), Mark::MovedFrom(from))
                    if new != FileType::Directory && self.file_type(from).is_none() =>
                {
                    Effect::moved(from, path, new)
                }
                (None, Some(new), _) => Effect::new(EffectKind::Create, path, new),
                (_, Some(new), Mark::Touched) => Effect::new(EffectKind::Metadata, path, new),
                (Some(FileType::Directory), Some(FileType::Directory), _) => continue,
                (_, Some(new), _) => Effect::new(EffectKind::Modify, path, new),
            };
            let target =
                (effect.file_type() == FileType::Symlink).then(|| self.state.read_link(path).ok());
            effects.insert(
                path.clone(),
                target
                    .flatten()
                    .into_iter()
                    .fold(effect, Effect::with_target),
            );
        }
        let sources: Vec<PathBuf> = effects
            .values()
            .filter_map(|effect| effect.from().map(Into::into))
            .collect();
        sources.iter().for_each(|source| _ = effects.remove(source));
        effects.into_values().collect()
    }

    fn file_type(&self, path: &Path) -> Option<FileType> {
        Some(self.state.lstat(path).ok()??.file_type())
    }

    fn record(&mut self, effect: Effect, mark: Mark) -> bool {
        self.marks.insert(effect.path().into(), mark);
        self.state.apply_effects(&[effect]).is_ok()
    }
}
