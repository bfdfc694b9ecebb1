//! Plays the same episodes on the reference and on a real oracle.
//!
//! `VERISIM_STEPS` sets the number of steps in each test, and `VERISIM_SEED` the first episode's seed.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use verisim_oracle::Reference;
use verisim_oracle::workload::{Mix, Random, Workload};
use verisim_world::{Oracle, World};

/// The actions among which the adversary chooses at each step.
const CANDIDATES: usize = 12;

pub(crate) trait Subject: World {
    type Real: Oracle<Self>;
    const EPISODE_STEPS: usize;

    fn start() -> Result<Self::Real>;

    /// An action from a tiny space, so that names and hosts collide in every way.
    fn cramped(rng: &mut Rng, state: &Self::State) -> Result<Self::Action>;

    /// The kind of action and of outcome.
    fn case(action: &Self::Action, delta: &Self::Delta) -> String;

    /// Any comparison of whole states that the deltas do not already imply.
    fn compare(real: &mut Self::Real, state: &Self::State) -> Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Agent {
    Random,
    /// Picks the rarest case on offer, and often jumps back to an earlier state, which must be rebuilt.
    Adversary,
}

type Cases = BTreeMap<String, usize>;

/// Gives the number of times that each case came up.
#[expect(
    clippy::print_stderr,
    reason = "the counts of a long run are its result"
)]
pub(crate) fn conform<W: Subject>(agent: Agent, default_steps: usize) -> Result<Cases>
where
    Reference: Oracle<W>,
    Random: Workload<W>,
{
    let (steps, first_seed) = (
        setting("VERISIM_STEPS", default_steps)?,
        setting("VERISIM_SEED", 0)?,
    );
    let (mut real, mut cases) = (W::start()?, Cases::new());
    let seeds = first_seed..first_seed + steps.div_ceil(W::EPISODE_STEPS);
    for seed in seeds.clone() {
        episode::<W>(&mut real, agent, seed as u64, &mut cases)
            .with_context(|| format!("seed {seed}"))?;
    }
    eprintln!(
        "{agent:?}: {} steps agree, seeds {seeds:?}, {} cases",
        cases.values().sum::<usize>(),
        cases.len()
    );
    Ok(cases)
}

/// Takes one step on both sides.
pub(crate) fn agree<W: Subject>(
    real: &mut W::Real,
    state: &mut W::State,
    action: &W::Action,
) -> Result<W::Delta>
where
    Reference: Oracle<W>,
{
    let situation = || format!("{action:?} in {:?}", W::facts(state));
    let (expected, found) = (
        Reference.step(state, action)?,
        real.step(state, action).with_context(situation)?,
    );
    ensure!(
        found == expected,
        "reality gave {found:?}, and the reference {expected:?}, for {}",
        situation()
    );
    W::apply(state, &found)?;
    Ok(found)
}

/// The name of an enum's variant.
pub(crate) fn variant(value: &impl std::fmt::Debug) -> String {
    format!("{value:?}")
        .chars()
        .take_while(char::is_ascii_alphabetic)
        .collect()
}

fn episode<W: Subject>(real: &mut W::Real, agent: Agent, seed: u64, cases: &mut Cases) -> Result<()>
where
    Reference: Oracle<W>,
    Random: Workload<W>,
{
    let mixes = [
        (Mix::Broad, 1),
        (Mix::Indirect, 1),
        (Mix::Broad, 1),
        (Mix::Broad, 2),
        (Mix::Direct, 1),
    ];
    let (mix, scale) = mixes[seed as usize % mixes.len()];
    let (mut workload, mut rng) = (Random::new(mix, seed).scaled(scale)?, Rng::with_seed(seed));
    let mut state = workload.start()?;
    let mut earlier = state.clone();
    for _ in 0..W::EPISODE_STEPS {
        let mut action = workload.action(&state)?;
        if agent == Agent::Adversary {
            match rng.u8(..20) {
                0 | 1 => earlier = state.clone(),
                2 => std::mem::swap(&mut state, &mut earlier),
                _ => {}
            }
            let mut rarest = usize::MAX;
            for _ in 0..CANDIDATES {
                let candidate = if rng.bool() {
                    workload.action(&state)?
                } else {
                    W::cramped(&mut rng, &state)?
                };
                let seen = cases.get(&W::case(&candidate, &Reference.step(&state, &candidate)?));
                if let Some(seen) = Some(seen.copied().unwrap_or(0)).filter(|&seen| seen < rarest) {
                    (action, rarest) = (candidate, seen);
                }
            }
        }
        *cases
            .entry(W::case(&action, &agree::<W>(real, &mut state, &action)?))
            .or_default() += 1;
    }
    W::compare(real, &state)
}

fn setting(name: &str, default: usize) -> Result<usize> {
    std::env::var(name).map_or(Ok(default), |text| {
        text.parse().with_context(|| format!("{name} is no number"))
    })
}
