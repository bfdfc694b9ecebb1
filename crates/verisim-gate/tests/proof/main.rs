//! Compares the gate's decisions with the proved machine's, on generated traces. `.ci/proof` builds that machine.
//!
//! `VERISIM_TRACES` sets the number of traces.

#![allow(clippy::unwrap_used, clippy::expect_used)]

mod event;
mod generate;
mod setting;
mod task;

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;

use self::generate::trace;
use self::setting::Setting;

const MACHINE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/proof/.lake/build/bin/compare");
const SAMPLE: u64 = 10_000;
const SETTINGS: u64 = 256;

#[test]
#[ignore = "needs Lean"]
fn the_gate_decides_as_the_proved_machine_does() {
    let count = std::env::var("VERISIM_TRACES").map_or(SAMPLE, |count| count.parse().unwrap());
    let settings: Vec<_> = (0..SETTINGS).map(Setting::new).collect();
    let machine = Command::new(MACHINE)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn();
    let mut machine = machine.expect("the Lean machine is not built; run `.ci/proof`");
    let mut questions = BufWriter::new(machine.stdin.take().unwrap());
    let answers = BufReader::new(machine.stdout.take().unwrap()).lines();
    let (sender, expectations) = mpsc::channel();
    let (mut compared, mut kinds) = (0, BTreeSet::new());

    std::thread::scope(|scope| {
        let settings = &settings;
        scope.spawn(move || {
            for (events, answer) in (0..count).map(|seed| trace(seed, settings)) {
                let line: String = events.iter().map(event::Event::encode).collect();
                if writeln!(questions, "{line}").is_err() || sender.send(answer).is_err() {
                    break;
                }
            }
        });
        for (seed, (rust, lean)) in (0..).zip(expectations.into_iter().zip(answers)) {
            let lean = lean.unwrap();
            assert!(
                rust == lean,
                "trace {seed} differs:\n{}",
                explain(seed, settings, &lean)
            );
            kinds.extend(
                rust.split(',')
                    .filter_map(|part| part.chars().next())
                    .filter(char::is_ascii_lowercase),
            );
            compared += 1;
        }
    });

    assert!(machine.wait().unwrap().success());
    assert_eq!(compared, count);
    assert_eq!(
        String::from_iter(kinds),
        "abcijnorsx",
        "some kind of crossing never came up"
    );
}

/// Each event with both answers, as far as the first that differ.
fn explain(seed: u64, settings: &[Setting], lean: &str) -> String {
    let (events, rust) = trace(seed, settings);
    let names = events
        .iter()
        .map(|event| format!("{event:?}"))
        .chain(["the last state".into()]);
    let mut text = String::new();
    for (name, (rust, lean)) in names.zip(rust.split(',').zip(lean.split(','))) {
        text += &format!("{name}: Rust {rust:?}, Lean {lean:?}\n");
        if rust != lean {
            break;
        }
    }
    text
}
