//! Holds the reference simulators to their rules, and the locators to the simulators.

mod distributed;
mod exhaustive;
mod host;
mod network;
mod properties;

use anyhow::Result;
use verisim_oracle::Reference;
use verisim_world::{Oracle, World};

/// Carries out one action.
fn run<W: World>(state: &mut W::State, action: &W::Action) -> Result<W::Delta>
where
    Reference: Oracle<W>,
{
    let delta = Reference.step(state, action)?;
    W::apply(state, &delta)?;
    Ok(delta)
}
