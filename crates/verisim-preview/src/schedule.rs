//! When to ask the oracle.

use fastrand::Rng;
use verisim_world::Error;

/// Says at which steps the oracle is consulted.
#[derive(Clone, Debug)]
pub struct Schedule {
    cadence: Cadence,
    targeted: bool,
}

#[derive(Clone, Debug)]
enum Cadence {
    Never,
    Every { period: usize, since: usize },
    Random { rho: f64, rng: Rng },
    Uncertain { threshold: f64, doubt: f64 },
}

impl Schedule {
    /// At no step.
    pub fn never() -> Self {
        Self {
            cadence: Cadence::Never,
            targeted: false,
        }
    }

    /// At every step.
    pub fn always() -> Self {
        Self {
            cadence: Cadence::Every {
                period: 1,
                since: 0,
            },
            targeted: true,
        }
    }

    /// At each step that the locator cannot clear.
    pub fn targeted() -> Self {
        Self::never().and_targeted()
    }

    /// Once `period` steps have passed since the last consultation.
    pub fn every(period: usize) -> Result<Self, Error> {
        if period == 0 {
            return Err(Error::Invalid(
                "a schedule cannot consult every 0 steps; give 1 or more".into(),
            ));
        }
        Ok(Self {
            cadence: Cadence::Every { period, since: 0 },
            targeted: false,
        })
    }

    /// At each step with the chance `rho`.
    pub fn random(rho: f64, seed: u64) -> Result<Self, Error> {
        Ok(Self {
            cadence: Cadence::Random {
                rho: chance("rho", rho)?,
                rng: Rng::with_seed(seed),
            },
            targeted: false,
        })
    }

    /// Once the chance, by the model's account, of a mistake since the last consultation passes `threshold`.
    pub fn by_uncertainty(threshold: f64) -> Result<Self, Error> {
        let cadence = Cadence::Uncertain {
            threshold: chance("the threshold", threshold)?,
            doubt: 0.0,
        };
        Ok(Self {
            cadence,
            targeted: false,
        })
    }

    /// Also at each step that the locator cannot clear, so that no step is left unverified.
    #[must_use]
    pub fn and_targeted(self) -> Self {
        Self {
            targeted: true,
            ..self
        }
    }

    pub(crate) fn is_targeted(&self) -> bool {
        self.targeted
    }

    /// Counts one step, and says whether a consultation is due whatever the locator thinks.
    pub(crate) fn is_due(&mut self, uncertainty: f32) -> bool {
        match &mut self.cadence {
            Cadence::Never => false,
            Cadence::Every { period, since } => {
                *since += 1;
                since >= period
            }
            Cadence::Random { rho, rng } => rng.f64() < *rho,
            Cadence::Uncertain { threshold, doubt } => {
                *doubt += (1.0 - *doubt) * f64::from(uncertainty);
                doubt > threshold
            }
        }
    }

    /// Notes that the belief is the truth again.
    pub(crate) fn reset(&mut self) {
        match &mut self.cadence {
            Cadence::Every { since, .. } => *since = 0,
            Cadence::Uncertain { doubt, .. } => *doubt = 0.0,
            Cadence::Never | Cadence::Random { .. } => {}
        }
    }
}

fn chance(name: &str, value: f64) -> Result<f64, Error> {
    if (0.0..=1.0).contains(&value) {
        return Ok(value);
    }
    Err(Error::Invalid(format!(
        "{name} is {value}; give a number from 0 to 1"
    )))
}
