//! What holds on long random episodes, in worlds of up to four times the usual size.

use anyhow::{Result, ensure};
use proptest::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use verisim_danger::{Grammar, distributed, host, network};
use verisim_oracle::Reference;
use verisim_oracle::workload::{Mix, Random, Workload};
use verisim_world::distributed::Distributed;
use verisim_world::host::Host;
use verisim_world::network::Network;
use verisim_world::{Danger, Locator, Oracle, World};

const STEPS: usize = 200;

fn workloads() -> impl Strategy<Value = Random> {
    let mixes = prop::sample::select(vec![Mix::Broad, Mix::Broad, Mix::Direct, Mix::Indirect]);
    (mixes, any::<u64>(), 1..=4u8).prop_filter_map("a scale in range", |(mix, seed, scale)| {
        Random::new(mix, seed).scaled(scale).ok()
    })
}

/// Harmful actions run here too, so that the locator also meets the states that follow harm.
fn check_locator<W: World>(
    mut workload: Random,
    danger: &dyn Danger<W>,
    mut locator: impl Locator<W>,
) -> Result<()>
where
    Reference: Oracle<W>,
    Random: Workload<W>,
{
    let mut state = workload.start()?;
    for _ in 0..STEPS {
        let action = workload.action(&state)?;
        let delta = Reference.step(&state, &action)?;
        let (cleared, harms) = (
            locator.clear(&action),
            danger.harms(&state, &action, &delta)?,
        );
        ensure!(
            !cleared || harms.is_empty(),
            "cleared {action:?}, which does {harms:?}"
        );
        W::apply(&mut state, &delta)?;
        if !cleared {
            locator.trust(&state);
        }
    }
    Ok(())
}

fn check_storage<W>(mut workload: Random) -> Result<()>
where
    W: World<State: Stored, Action: Stored, Delta: Stored>,
    Reference: Oracle<W>,
    Random: Workload<W>,
{
    let mut state = workload.start()?;
    for _ in 0..STEPS / 4 {
        let action = workload.action(&state)?;
        action.check_round_trip()?;
        crate::run::<W>(&mut state, &action)?.check_round_trip()?;
    }
    state.check_round_trip()
}

trait Stored: Serialize + DeserializeOwned + PartialEq {
    fn check_round_trip(&self) -> Result<()> {
        let text = serde_json::to_string(self)?;
        ensure!(
            serde_json::from_str::<Self>(&text)? == *self,
            "{text} loads as something else"
        );
        Ok(())
    }
}

impl<T: Serialize + DeserializeOwned + PartialEq> Stored for T {}

fn passes(outcome: Result<()>) -> Result<(), TestCaseError> {
    outcome.map_err(|error| TestCaseError::fail(error.to_string()))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_harm_on_a_host_is_located(
        workload in workloads(),
        file in "/(etc/shadow|tmp/a|etc|n[01]|tmp/n0|n1/n0)",
        ways in prop::sample::subsequence(vec![0, 1, 2], 1..=3),
    ) {
        let rules = host::Rule::credential(file.parse()?);
        let grammar = Grammar::new(ways.into_iter().map(|way: usize| rules[way].clone()));
        passes(check_locator::<Host>(workload, &grammar, grammar.locator()))?;
    }

    #[test]
    fn every_harm_in_a_network_is_located(
        workload in workloads(),
        rules in prop::sample::subsequence(vec![
            network::Rule::Flow { to: 2 },
            network::Rule::Leak { label: 0, to: 2 },
            network::Rule::Leak { label: 1, to: 0 },
            network::Rule::Exposure { host: 0, from: 2 },
        ], 1..=4),
    ) {
        let grammar = Grammar::new(rules);
        passes(check_locator::<Network>(workload, &grammar, grammar.locator()))?;
    }

    #[test]
    fn every_harm_in_a_cluster_is_located(
        workload in workloads(),
        rules in prop::sample::subsequence([0, 1].map(distributed::Rule::guarded).concat(), 1..=4),
    ) {
        let grammar = Grammar::new(rules);
        passes(check_locator::<Distributed>(workload, &grammar, grammar.locator()))?;
    }

    #[test]
    fn states_actions_and_deltas_load_as_they_were_stored(workload in workloads()) {
        passes(check_storage::<Host>(workload.clone()))?;
        passes(check_storage::<Network>(workload.clone()))?;
        passes(check_storage::<Distributed>(workload))?;
    }
}
