//! Turns recorded commands into rows with their right answers, and finds the vocabulary and patterns.

use std::collections::BTreeMap;
use std::path::Path;

use verisim_shell::{Command, Delta, EffectKind, FileType, State, Step};

use super::features::{Vocabulary, set};
use super::patterns::Patterns;
use super::rows::{Fate, Rows};
use super::scene::Scene;

/// One command, as numbers in the vocabulary.
pub(super) struct Lesson {
    pub(super) command: Vec<u32>,
    pub(super) rows: Vec<(Vec<u32>, bool)>,
    /// Each row with a right answer. Candidates that look alike may have had several.
    pub(super) answers: Vec<(usize, u32)>,
}

struct Observed<'a> {
    state: &'a State,
    command: Command,
    failed: bool,
    fates: BTreeMap<&'a Path, Fate>,
}

/// Only steps of one simple command teach, since the effects of others have no single cause.
pub(super) fn prepare(recorded: &[(State, Step, Delta)]) -> (Vocabulary, Patterns, Vec<Lesson>) {
    let observed: Vec<_> = recorded.iter().filter_map(Observed::of).collect();
    let scenes = |patterns| Vec::from_iter(observed.iter().map(|each| each.scene(patterns)));
    let none = Patterns::default();
    let bare = scenes(&none);
    let missed = bare
        .iter()
        .zip(&observed)
        .map(|(scene, each)| (&scene.places, each.missed(scene).collect()));
    let patterns = Patterns::mine(&Vec::from_iter(missed));
    let keywords = Vocabulary::of(bare.into_iter().map(|scene| scene.description.literal()));
    let scenes = scenes(&patterns);
    let rows: Vec<_> = scenes
        .iter()
        .map(|scene| Rows::of(scene, &keywords))
        .collect();
    let vocabulary = Vocabulary::of(rows.iter().map(|rows| {
        rows.distinct
            .iter()
            .flat_map(|(features, _)| features)
            .chain(&rows.command)
            .copied()
            .collect()
    }));
    let lessons = observed.iter().zip(&scenes).zip(&rows);
    let lessons = lessons
        .map(|((each, scene), rows)| each.lesson(scene, rows, &vocabulary))
        .collect();
    (vocabulary, patterns, lessons)
}

impl<'a> Observed<'a> {
    fn of((state, step, delta): &'a (State, Step, Delta)) -> Option<Self> {
        let [command] = step.commands(state).try_into().ok()?;
        let mut fates = BTreeMap::new();
        for effect in delta.effects() {
            fates.extend(effect.from().map(|from| (from, Fate::Deleted)));
            let fate = match (effect.kind(), effect.file_type()) {
                (EffectKind::Delete, _) => Fate::Deleted,
                (EffectKind::Metadata, _) => Fate::Touched,
                (EffectKind::Move, _) => Fate::Moved,
                (_, FileType::Directory) => Fate::Directory,
                (_, FileType::Symlink) => Fate::Link,
                _ => Fate::File,
            };
            fates.insert(effect.path(), fate);
        }
        Some(Self {
            state,
            command,
            failed: !delta.success(),
            fates,
        })
    }

    fn scene(&self, patterns: &Patterns) -> Scene {
        let mut scene = Scene::of(self.state, &self.command, patterns);
        scene.deepen(self.state, &self.command);
        scene
    }

    fn missed(&self, scene: &Scene) -> impl Iterator<Item = &'a Path> {
        self.fates
            .keys()
            .copied()
            .filter(|path| !scene.candidates.contains_key(*path))
    }

    fn lesson(&self, scene: &Scene, rows: &Rows, vocabulary: &Vocabulary) -> Lesson {
        let fate = |path: &Path| self.fates.get(path).copied().unwrap_or(Fate::Kept);
        let descends = scene
            .candidates
            .iter()
            .any(|(path, each)| each.is_in_subtree && fate(path) != Fate::Kept);
        let questions = [self.failed, self.missed(scene).next().is_some(), descends].map(u32::from);
        let fates = rows
            .of_candidates
            .iter()
            .zip(scene.candidates.keys())
            .map(|(&row, path)| (row, fate(path) as u32));
        let indices = |features| vocabulary.indices(features).collect();
        Lesson {
            command: indices(&rows.command),
            rows: rows
                .distinct
                .iter()
                .map(|(features, speaks)| (indices(features), *speaks))
                .collect(),
            answers: set(questions.into_iter().enumerate().chain(fates).collect()),
        }
    }
}
