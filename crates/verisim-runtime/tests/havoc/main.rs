//! Generated agents and people drive the real runtime, while an observer checks the files and the servers.
//!
//! `HAVOC_ACTIONS` is the number of actions, and `HAVOC_SEED` the seed of the first episode.

#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stdout)]

mod agent;
mod episode;
mod faults;
mod observer;
mod servers;
mod world;

use std::collections::BTreeMap;

use self::observer::Check;
use self::world::World;

const SAMPLE_ACTIONS: u64 = 1500;
const REPLAYED_ACTIONS: u64 = 300;
const PROGRESS_EPISODES: u64 = 20;

/// How often each thing happened.
#[derive(Debug, Default)]
struct Tally(BTreeMap<String, u64>);

impl Tally {
    fn add(&mut self, what: &str, count: usize) {
        *self.0.entry(what.into()).or_default() += count as u64;
    }

    fn of(&self, what: &str) -> u64 {
        self.0.get(what).copied().unwrap_or(0)
    }
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().unwrap())
}

/// Plays episodes until they have had so many `actions`. Each ends with a check of the caller's.
fn play(actions: u64, last_check: impl Fn(&World, &mut Tally) -> Check) -> Tally {
    let (mut tally, mut violations) = (Tally::default(), Vec::new());
    for seed in setting("HAVOC_SEED", 0).. {
        let world = World::new();
        let result = episode::play(&world, seed, &mut tally);
        if let Err(violation) = result.and_then(|()| last_check(&world, &mut tally)) {
            println!("HAVOC_SEED={seed} HAVOC_ACTIONS=1: {violation}");
            violations.push(seed);
        }
        if tally.of("actions") >= actions {
            break;
        } else if seed % PROGRESS_EPISODES == 0 {
            println!("up to seed {seed}: {:?}", tally.0);
        }
    }
    println!("in all: {:?}", tally.0);
    assert!(
        violations.is_empty(),
        "episodes with a violation: {violations:?}"
    );
    tally
}

#[test]
#[ignore = "needs Lean"]
fn the_proved_machine_accepts_each_log() {
    let actions = setting("HAVOC_ACTIONS", REPLAYED_ACTIONS);
    let tally = play(actions, |world, tally| {
        let report =
            verisim_replay::replay(&world.path("state")).map_err(|error| error.to_string())?;
        tally.add("replayed events", report.events);
        tally.add("replayed commits", report.commits);
        tally.add("replayed kept versions", report.kept);
        Ok(())
    });
    assert!(tally.of("replayed commits") > 0);
}

#[test]
fn no_agent_breaks_a_guarantee() {
    let actions = setting("HAVOC_ACTIONS", SAMPLE_ACTIONS);
    let tally = play(actions, |_, _| Ok(()));
    // A runtime that refused everything would break no guarantee.
    for what in [
        "command Committed",
        "command Held",
        "command Refused",
        "approve Committed",
        "undo Committed",
        "messages",
        "versions restored",
        "lies of the model",
    ] {
        assert!(
            actions < SAMPLE_ACTIONS || tally.of(what) > 0,
            "never happened: {what}"
        );
    }
}
