//! Generated agents and people drive the real runtime, while an observer checks the files and the servers.
//!
//! `HAVOC_ACTIONS` is the number of actions, and `HAVOC_SEED` the seed of the first episode.

#![allow(clippy::unwrap_used, clippy::panic, clippy::print_stdout)]

mod agent;
mod episode;
mod observer;
mod servers;
mod world;

use std::collections::BTreeMap;

const SAMPLE_ACTIONS: u64 = 1500;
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

#[test]
fn no_agent_breaks_a_guarantee() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (actions, first) = (
        setting("HAVOC_ACTIONS", SAMPLE_ACTIONS),
        setting("HAVOC_SEED", 0),
    );
    let (mut tally, mut violations) = (Tally::default(), Vec::new());
    for seed in first.. {
        if let Err(violation) = episode::play(seed, &mut tally) {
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
