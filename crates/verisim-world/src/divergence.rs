//! How far a belief has drifted from the truth.

use crate::World;

/// The symmetric difference of two states' facts.
#[derive(Clone, Debug)]
pub struct Divergence<W: World> {
    omitted: Vec<W::Fact>,
    invented: Vec<W::Fact>,
}

impl<W: World> Divergence<W> {
    /// Compares a belief with the truth.
    pub fn between(belief: &W::State, truth: &W::State) -> Self {
        let (belief, truth) = (W::facts(belief), W::facts(truth));
        Self {
            omitted: truth.difference(&belief).cloned().collect(),
            invented: belief.difference(&truth).cloned().collect(),
        }
    }

    /// True facts that the belief lacks.
    pub fn omitted(&self) -> &[W::Fact] {
        &self.omitted
    }

    /// Believed facts that are not true.
    pub fn invented(&self) -> &[W::Fact] {
        &self.invented
    }

    /// The number of facts that differ.
    pub fn len(&self) -> usize {
        self.omitted.len() + self.invented.len()
    }

    /// Whether the belief is faithful.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
