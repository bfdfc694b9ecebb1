//! A data set, as JSON Lines that each stand alone. It holds one step in memory at a time.

use serde::Serialize;
use serde_json::value::RawValue;
use verisim_world::{Error, Version};

use crate::{Environment, Result, Scenario, Seed, Transition, check_count};

const STEPS_MAX: u32 = 10_000;

/// The lines of a data set, without their line breaks. It ends at its first error.
#[derive(Debug)]
pub struct Rollout {
    environment: Environment,
    scenario: Scenario,
    seed: u32,
    episodes: u32,
    steps: u32,
    /// Where the next line is.
    episode: u32,
    step: u32,
}

#[derive(Serialize)]
struct Line {
    version: Version<1>,
    #[serde(flatten)]
    scenario: Scenario,
    seed: u32,
    episode: u32,
    step: u32,
    state: Box<RawValue>,
    action: Box<RawValue>,
    #[serde(flatten)]
    transition: Transition,
}

impl Rollout {
    /// Up to 2^31 episodes, each of up to 10,000 random steps.
    pub fn new(scenario: Scenario, seed: u32, episodes: u32, steps: u32) -> Result<Self> {
        check_count("episodes", episodes, 1..=Seed::STREAMS)?;
        check_count("steps in an episode", steps, 1..=STEPS_MAX)?;
        Ok(Self {
            environment: Environment::new(scenario)?,
            scenario,
            seed,
            episodes,
            steps,
            episode: 0,
            step: 0,
        })
    }

    fn line(&mut self) -> Result<String> {
        if self.step == 0 {
            self.environment.reset(self.seed, self.episode)?;
        }
        let state = self.environment.state()?;
        let action = self.environment.sample()?;
        let transition = self.environment.step(action.get())?;
        let line = Line {
            version: Version,
            scenario: self.scenario,
            seed: self.seed,
            episode: self.episode,
            step: self.step,
            state,
            action,
            transition,
        };
        serde_json::to_string(&line).map_err(Error::backend)
    }
}

impl Iterator for Rollout {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.episode == self.episodes {
            return None;
        }
        let line = self.line();
        self.step += 1;
        if line.is_err() {
            self.episode = self.episodes;
        } else if self.step == self.steps {
            self.episode += 1;
            self.step = 0;
        }
        Some(line)
    }
}
