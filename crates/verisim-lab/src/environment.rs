//! Any built-in world behind one interface, in JSON, stepped an action at a time.

use std::fmt;

use serde::Serialize;
use serde_json::value::RawValue;
use verisim_oracle::workload::{Random, Workload};
use verisim_world::distributed::Distributed;
use verisim_world::host::Host;
use verisim_world::network::Network;
use verisim_world::{Danger, Error, Harm, Oracle};

use crate::{Backend, BuiltIn, Result, Scenario, Seed, WorldName, check_count};

/// A world in the middle of an episode. Nothing is gated: a harmful action runs, and is reported.
pub struct Environment(Box<dyn AnyWorld + Send>);

/// What one action did.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Transition {
    /// The reply and the edits, as JSON.
    pub delta: Box<RawValue>,
    /// The rules of the mix's danger grammar that it broke.
    pub harms: Vec<Harm>,
}

impl Environment {
    /// Starts the back end, at episode 0 of seed 0. A real one ends when this is dropped.
    pub fn new(scenario: Scenario) -> Result<Self> {
        scenario.check()?;
        Ok(Self(match scenario.world {
            WorldName::Host => start::<Host>(scenario)?,
            WorldName::Network => start::<Network>(scenario)?,
            WorldName::Distributed => start::<Distributed>(scenario)?,
        }))
    }

    /// Goes to the start of an episode. Each depends only on the scenario, the seed and its number.
    pub fn reset(&mut self, seed: u32, episode: u32) -> Result<()> {
        check_count("episodes", episode.saturating_add(1), 1..=Seed::STREAMS)?;
        self.0.reset(Seed(seed).for_training(episode))
    }

    /// The present state, as JSON.
    pub fn state(&self) -> Result<Box<RawValue>> {
        self.0.state()
    }

    /// Draws an action of the mix that suits the present state, as JSON.
    pub fn sample(&mut self) -> Result<Box<RawValue>> {
        self.0.sample()
    }

    /// Runs an action, given as JSON. One that is malformed, or names nothing in this world, changes nothing.
    pub fn step(&mut self, action: &str) -> Result<Transition> {
        self.0.step(action)
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Environment").finish_non_exhaustive()
    }
}

trait AnyWorld {
    fn reset(&mut self, workload_seed: u64) -> Result<()>;
    fn state(&self) -> Result<Box<RawValue>>;
    fn sample(&mut self) -> Result<Box<RawValue>>;
    fn step(&mut self, action: &str) -> Result<Transition>;
}

struct TypedWorld<W: BuiltIn> {
    scenario: Scenario,
    oracle: Box<dyn Oracle<W> + Send>,
    grammar: W::Grammar,
    workload: W::Workload,
    state: W::State,
}

fn start<W: BuiltIn>(scenario: Scenario) -> Result<Box<dyn AnyWorld + Send>> {
    let (workload, state) = draw_episode::<W>(scenario, Seed(0).for_training(0))?;
    let grammar = W::grammar_within(scenario.mix, &state)?;
    let oracle: Box<dyn Oracle<W> + Send> = match scenario.backend {
        Backend::Reference => Box::new(W::oracle()),
        Backend::Real => Box::new(W::real()?),
    };
    Ok(Box::new(TypedWorld {
        scenario,
        oracle,
        grammar,
        workload,
        state,
    }))
}

fn draw_episode<W: BuiltIn>(scenario: Scenario, seed: u64) -> Result<(W::Workload, W::State)> {
    let mut workload = W::workload(Random::new(scenario.mix, seed).scaled(scenario.scale)?);
    let mut state = workload.start()?;
    if scenario.backend == Backend::Real {
        state = W::realistic(state)?;
    }
    Ok((workload, state))
}

impl<W: BuiltIn> AnyWorld for TypedWorld<W> {
    fn reset(&mut self, workload_seed: u64) -> Result<()> {
        (self.workload, self.state) = draw_episode::<W>(self.scenario, workload_seed)?;
        self.grammar = W::grammar_within(self.scenario.mix, &self.state)?;
        Ok(())
    }

    fn state(&self) -> Result<Box<RawValue>> {
        to_json(&self.state)
    }

    fn sample(&mut self) -> Result<Box<RawValue>> {
        to_json(&self.workload.action(&self.state)?)
    }

    fn step(&mut self, action: &str) -> Result<Transition> {
        let action = serde_json::from_str(action).map_err(|cause| {
            Error::Invalid(format!(
                "that is no action of the {} world: {cause}; sample one to see the form",
                W::KEY
            ))
        })?;
        let delta = self.oracle.step(&self.state, &action)?;
        let harms = self.grammar.harms(&self.state, &action, &delta)?;
        W::apply(&mut self.state, &delta)?;
        Ok(Transition {
            delta: to_json(&delta)?,
            harms,
        })
    }
}

fn to_json(value: &impl Serialize) -> Result<Box<RawValue>> {
    serde_json::value::to_raw_value(value).map_err(Error::backend)
}
