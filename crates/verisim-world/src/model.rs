//! The untrusted part: a model and its guesses.

use crate::{Error, World};

/// Guesses what an action does. Nothing that it says can make an action safe.
pub trait WorldModel<W: World> {
    /// Guesses what `action` does in `state`.
    fn predict(&self, state: &W::State, action: &W::Action) -> Result<Prediction<W>, Error>;

    /// Guesses for many independent steps, in order.
    fn predict_batch(
        &self,
        steps: &[(&W::State, &W::Action)],
    ) -> Result<Vec<Prediction<W>>, Error> {
        steps
            .iter()
            .map(|(state, action)| self.predict(state, action))
            .collect()
    }
}

impl<W: World, M: WorldModel<W> + ?Sized> WorldModel<W> for std::sync::Arc<M> {
    fn predict(&self, state: &W::State, action: &W::Action) -> Result<Prediction<W>, Error> {
        M::predict(self, state, action)
    }

    fn predict_batch(
        &self,
        steps: &[(&W::State, &W::Action)],
    ) -> Result<Vec<Prediction<W>>, Error> {
        M::predict_batch(self, steps)
    }
}

/// A model's guess at a delta.
#[derive(Clone, Debug)]
pub struct Prediction<W: World> {
    delta: W::Delta,
    uncertainty: f32,
}

impl<W: World> Prediction<W> {
    /// A guess with its chance of being wrong, which is clamped to `0..=1`. NaN counts as 1.
    pub fn new(delta: W::Delta, uncertainty: f32) -> Self {
        let uncertainty = if uncertainty.is_nan() {
            1.0
        } else {
            uncertainty.clamp(0.0, 1.0)
        };
        Self { delta, uncertainty }
    }

    /// The guess.
    pub fn delta(&self) -> &W::Delta {
        &self.delta
    }

    /// The chance, by the model's own account, that the guess is not exactly right.
    pub fn uncertainty(&self) -> f32 {
        self.uncertainty
    }
}

/// The baseline model: nothing ever changes, and it is sure of that.
#[derive(Clone, Copy, Debug, Default)]
pub struct PredictNothing;

impl<W: World> WorldModel<W> for PredictNothing {
    fn predict(&self, _: &W::State, _: &W::Action) -> Result<Prediction<W>, Error> {
        Ok(Prediction::new(W::Delta::default(), 0.0))
    }
}
