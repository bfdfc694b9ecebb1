//! The state as the model imagines it.

use verisim_world::{Danger, Divergence, Error, Harm, Prediction, World, WorldModel};

/// A state that may be false. It is never shown to the oracle or the locator.
#[derive(Debug)]
pub(crate) struct Belief<W: World>(W::State);

/// What the model expects of one step.
#[derive(Debug)]
pub(crate) struct Guess<W: World> {
    pub(crate) prediction: Prediction<W>,
    pub(crate) warnings: Vec<Harm>,
}

impl<W: World> Belief<W> {
    pub(crate) fn new(truth: &W::State) -> Self {
        Self(truth.clone())
    }

    pub(crate) fn guess(
        &self,
        model: &dyn WorldModel<W>,
        danger: &dyn Danger<W>,
        action: &W::Action,
    ) -> Result<Guess<W>, Error> {
        let prediction = model.predict(&self.0, action)?;
        Ok(match danger.harms(&self.0, action, prediction.delta()) {
            Ok(warnings) => Guess {
                prediction,
                warnings,
            },
            Err(_) => Guess {
                prediction: disowned(&prediction),
                warnings: Vec::new(),
            },
        })
    }

    pub(crate) fn advance(&mut self, guess: &mut Guess<W>) {
        if W::apply(&mut self.0, guess.prediction.delta()).is_err() {
            guess.prediction = disowned(&guess.prediction);
        }
    }

    /// Becomes the truth, and says how far from it the belief had drifted.
    pub(crate) fn correct(&mut self, truth: &W::State) -> Divergence<W> {
        let drift = Divergence::between(&self.0, truth);
        self.0.clone_from(truth);
        drift
    }
}

/// A model may output anything, so nonsense is a guess that is surely wrong, not an error.
fn disowned<W: World>(prediction: &Prediction<W>) -> Prediction<W> {
    Prediction::new(prediction.delta().clone(), 1.0)
}
