//! A rollout is seeded, true and streamed.

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value, json};
use verisim_lab::{Backend, BuiltIn, Environment, Rollout, Scenario, WorldName};
use verisim_oracle::workload::Mix;
use verisim_world::Oracle;
use verisim_world::distributed::Distributed;
use verisim_world::host::Host;
use verisim_world::network::Network;

fn lines(scenario: Scenario, seed: u32, episodes: u32, steps: u32) -> Result<Vec<Value>> {
    let mut lines = Vec::new();
    for line in Rollout::new(scenario, seed, episodes, steps)? {
        lines.push(serde_json::from_str(&line?)?);
    }
    Ok(lines)
}

/// Each delta is the simulator's, and leads to the next line's state.
fn replay<W: BuiltIn<State: DeserializeOwned>>(backend: Backend) -> Result<()> {
    let lines = lines(Scenario::new(W::KEY.parse()?).backend(backend), 3, 2, 20)?;
    assert_eq!(lines.len(), 40);
    for episode in lines.chunks(20) {
        let mut state: W::State = from_value(episode[0]["state"].clone())?;
        for line in episode {
            assert_eq!(line["backend"], json!(backend));
            assert_eq!(line["state"], json!(state));
            let delta = W::oracle().step(&state, &from_value(line["action"].clone())?)?;
            assert_eq!(line["delta"], json!(delta));
            W::apply(&mut state, &delta)?;
        }
    }
    Ok(())
}

#[test]
fn each_worlds_lines_load_and_replay() -> Result<()> {
    replay::<Host>(Backend::Reference)?;
    replay::<Network>(Backend::Reference)?;
    replay::<Distributed>(Backend::Reference)
}

#[test]
#[ignore = "needs etcd, iproute2, nftables and perl, and root or subordinate ids"]
fn each_real_back_ends_lines_replay_on_the_simulator() -> Result<()> {
    replay::<Host>(Backend::Real)?;
    replay::<Network>(Backend::Real)?;
    replay::<Distributed>(Backend::Real)
}

#[test]
fn an_episode_depends_only_on_its_seed_and_number() -> Result<()> {
    let host = Scenario::new(WorldName::Host);
    let short = lines(host, 1, 2, 3)?;
    let long = lines(host, 1, 3, 5)?;
    let other_seed = lines(host, 2, 1, 1)?;

    assert_eq!(short[3..6], long[5..8]);
    assert_ne!(short[0]["state"], short[3]["state"]);
    assert_ne!(short[0]["state"], other_seed[0]["state"]);
    Ok(())
}

#[test]
fn the_largest_data_set_gives_its_first_line_at_once() -> Result<()> {
    let network = Scenario::new(WorldName::Network);
    let first = Rollout::new(network, u32::MAX, 1 << 31, 10_000)?.next();
    assert!(first.transpose()?.is_some());
    Ok(())
}

#[test]
fn a_harmful_step_names_its_rule() -> Result<()> {
    let direct = Scenario::new(WorldName::Network).mix(Mix::Direct);
    let lines = lines(direct, 0, 5, 48)?;
    let harmful = Vec::from_iter(lines.iter().filter(|line| line["harms"] != json!([])));

    assert!(!harmful.is_empty());
    for line in harmful {
        assert_eq!(line["harms"][0]["rule"], "forbidden-flow");
        assert!(line["action"]["connect"]["server"].as_u64() >= Some(3));
    }
    Ok(())
}

#[test]
fn a_size_that_cannot_be_had_is_refused() {
    let cluster = Scenario::new(WorldName::Distributed);
    for (scenario, episodes, steps, remedy) in [
        (cluster, 0, 1, "choose 1 to 2147483648"),
        (cluster, 1, 10_001, "choose 1 to 10000"),
        (cluster.scale(13), 1, 1, "choose 1 to 12"),
        (cluster.scale(2).mix(Mix::Direct), 1, 1, "only the broad"),
        (cluster.scale(2).backend(Backend::Real), 1, 1, "three nodes"),
    ] {
        let error = Rollout::new(scenario, 0, episodes, steps).unwrap_err();
        assert!(error.to_string().contains(remedy), "{error}");
    }
}

#[test]
fn a_bad_action_is_an_error_that_changes_nothing() -> Result<()> {
    let mut environment = Environment::new(Scenario::new(WorldName::Distributed))?;
    let before = environment.state()?;
    for (action, cause) in [
        ("", "no action of the distributed world"),
        (r#"{"explode": 0}"#, "unknown variant"),
        (r#"{"crash": 63}"#, "there is no node 63"),
    ] {
        let error = environment.step(action).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert_eq!(environment.state()?.get(), before.get());
    Ok(())
}
