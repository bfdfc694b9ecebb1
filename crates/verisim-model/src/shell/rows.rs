//! A scene as the network reads it, and the answers that it gives.

use std::collections::HashMap;

use super::features::{Feature, Vocabulary, set};
use super::net::{ANSWERS, Batch};
use super::scene::{Candidate, Scene};

/// What becomes of a candidate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Fate {
    Kept,
    File,
    Directory,
    Link,
    Moved,
    Deleted,
    Touched,
}

/// The first rows ask these about the whole command. Their first answer is no, and their second yes.
#[derive(Clone, Copy)]
pub(super) enum Question {
    Fails,
    /// Does it change a path that is no candidate?
    Escapes,
    /// Does it change anything in a subtree?
    Descends,
}

/// The distinct rows of a scene. The entries of a subtree are mostly alike, so there are few.
pub(super) struct Rows {
    pub(super) command: Vec<Feature>,
    /// Each with whether the other rows hear it.
    pub(super) distinct: Vec<(Vec<Feature>, bool)>,
    /// The row of each candidate, in the scene's order.
    pub(super) of_candidates: Vec<usize>,
}

/// The chance of each answer, for each row.
pub(super) struct Chances(Vec<[f32; ANSWERS]>);

impl Fate {
    const ALL: [Self; ANSWERS] = [
        Self::Kept,
        Self::File,
        Self::Directory,
        Self::Link,
        Self::Moved,
        Self::Deleted,
        Self::Touched,
    ];
}

impl Rows {
    pub(super) const QUESTIONS: usize = 3;

    pub(super) fn of(scene: &Scene, vocabulary: &Vocabulary) -> Self {
        let question = |name| (vec![Feature::of(name), scene.program.and(name)], false);
        let mut distinct = Vec::from(["fails?", "escapes?", "descends?"].map(question));
        let mut seen = HashMap::new();
        let row_of = |candidate: &Candidate| {
            let key = (
                set(candidate.roles.clone()),
                candidate.site.look,
                !candidate.is_in_subtree,
            );
            *seen.entry(key).or_insert_with_key(|(roles, look, speaks)| {
                distinct.push((crossed(roles, *look, scene.program), *speaks));
                distinct.len() - 1
            })
        };
        let of_candidates = scene.candidates.values().map(row_of).collect();
        Self {
            command: set(scene.description.features(vocabulary).collect()),
            distinct,
            of_candidates,
        }
    }

    pub(super) fn add_to(&self, batch: &mut Batch, vocabulary: &Vocabulary) {
        let rows = self
            .distinct
            .iter()
            .map(|(features, speaks)| (vocabulary.indices(features), *speaks));
        batch.push(vocabulary.indices(&self.command), rows);
    }
}

impl Chances {
    pub(super) fn of(logits: &[f32]) -> Self {
        let softmax = |logits: &[f32; ANSWERS]| {
            let highest = logits.iter().copied().fold(f32::MIN, f32::max);
            let weights = logits.map(|logit| (logit - highest).exp());
            let sum: f32 = weights.iter().sum();
            weights.map(|weight| weight / sum)
        };
        Self(logits.as_chunks().0.iter().map(softmax).collect())
    }

    pub(super) fn yes(&self, question: Question) -> f32 {
        1.0 - self.0[question as usize][0]
    }

    /// The likeliest fate of a row, and its chance.
    pub(super) fn fate(&self, row: usize) -> (Fate, f32) {
        let fates = Fate::ALL.into_iter().zip(self.0[row]);
        fates
            .max_by(|a, b| a.1.total_cmp(&b.1))
            .unwrap_or((Fate::Kept, 0.0))
    }

    /// The chance that every candidate meets its likeliest fate.
    pub(super) fn of_all_fates(&self) -> f32 {
        (Rows::QUESTIONS..self.0.len())
            .map(|row| self.fate(row).1)
            .product()
    }
}

/// The roles and what is at the path: alone, together, and each with the program.
fn crossed(roles: &[Feature], look: Feature, program: Feature) -> Vec<Feature> {
    let of_roles = roles
        .iter()
        .flat_map(|&role| [role, role.with(look), program.with(role)]);
    of_roles.chain([look, program.with(look)]).collect()
}
