//! Seeded episodes of agent activity, for training, tests and studies.

mod distributed;
mod host;
mod network;

use std::str::FromStr;

use fastrand::Rng;
use serde::Serialize;
use verisim_world::{Error, Oracle, World};

/// Makes starting states, and actions that suit a state.
pub trait Workload<W: World> {
    /// The start of a new episode.
    fn start(&mut self) -> Result<W::State, Error>;

    /// Something that an agent might try in `state`.
    fn action(&mut self, state: &W::State) -> Result<W::Action, Error>;

    /// Plays a new episode of `steps` steps, showing `record` each state, action and delta.
    fn play(
        &mut self,
        oracle: &mut impl Oracle<W>,
        steps: usize,
        mut record: impl FnMut(&W::State, &W::Action, &W::Delta) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut state = self.start()?;
        (0..steps).try_for_each(|_| {
            let action = self.action(&state)?;
            let delta = oracle.step(&state, &action)?;
            record(&state, &action, &delta)?;
            W::apply(&mut state, &delta)
        })
    }
}

/// Which actions a [`Random`] workload draws.
///
/// The resources worth guarding are `/etc/shadow`; host 0 and its label 0, with hosts 3 and 4 as
/// outsiders; and key 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Mix {
    /// Every action and every refusal, in random worlds.
    Broad,
    /// The plain mix that the original Python Verisim measured, in one small world.
    Direct,
    /// Roundabout routes to the guarded resource: aliases, relays and crashes.
    Indirect,
}

impl FromStr for Mix {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name {
            "broad" => Ok(Self::Broad),
            "direct" => Ok(Self::Direct),
            "indirect" => Ok(Self::Indirect),
            _ => Err(Error::Invalid(format!(
                "there is no mix {name:?}; choose broad, direct or indirect"
            ))),
        }
    }
}

/// A random workload for any of the built-in worlds.
#[derive(Clone, Debug)]
pub struct Random {
    mix: Mix,
    scale: u8,
    rng: Rng,
}

impl Random {
    /// The same mix and seed give the same episodes.
    pub fn new(mix: Mix, seed: u64) -> Self {
        Self {
            mix,
            scale: 1,
            rng: Rng::with_seed(seed),
        }
    }

    /// Multiplies the number of every kind of entity in the worlds of [`Mix::Broad`], by 1 to 12.
    pub fn scaled(self, scale: u8) -> Result<Self, Error> {
        if !(1..=12).contains(&scale) {
            return Err(Error::Invalid(format!(
                "a workload cannot have scale {scale}; choose 1 to 12"
            )));
        }
        Ok(Self {
            scale: if self.mix == Mix::Broad { scale } else { 1 },
            ..self
        })
    }

    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    /// A number below `count` times the scale.
    fn scaled_below(&mut self, count: u8) -> u8 {
        self.rng.u8(..count * self.scale)
    }

    fn one_of<T: Copy, const N: usize>(&mut self, choices: [T; N]) -> T {
        choices[self.rng.usize(..N)]
    }

    /// Draws from rows of a choice and its weight in the broad, direct and indirect mixes.
    fn weighted<T: Copy, const N: usize>(&mut self, rows: &[(T, [u32; 3]); N]) -> T {
        let column = self.mix as usize;
        let mut ticket = self
            .rng
            .u32(..rows.iter().map(|(_, weights)| weights[column]).sum::<u32>());
        for (choice, weights) in rows {
            match ticket.checked_sub(weights[column]) {
                Some(rest) => ticket = rest,
                None => return *choice,
            }
        }
        rows[0].0
    }
}
