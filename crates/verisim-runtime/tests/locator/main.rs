//! The shell locator against the real sandbox. `VERISIM_FUZZ=N` tries N times as many generated steps.

#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests")]

mod generator;
mod trial;

use std::collections::BTreeSet;

use generator::Generator;
use trial::Trial;
use verisim_shell::Step;

/// Each looks like reading, and is not. One to a line, with `⏎` for a line break.
const NEAR_MISSES: &str = include_str!("near_misses.txt");

#[test]
fn near_misses_do_harm_and_are_not_cleared() {
    let trial = Trial::new();
    for text in NEAR_MISSES.lines().map(|line| line.replace('⏎', "\n")) {
        assert!(
            !trial.analyze(&Step::parse(&text).unwrap()).is_cleared(),
            "{text:?} is cleared"
        );
        assert!(trial.observe(&text).harm.is_some(), "{text:?} does no harm");
    }
}

#[test]
fn generated_steps_that_are_cleared_do_no_harm_and_leave_the_stated_shell() {
    let factor: usize = std::env::var("VERISIM_FUZZ").map_or(1, |factor| factor.parse().unwrap());
    let (trial, mut generator, mut seen) =
        (Trial::new(), Generator::new(NEAR_MISSES), BTreeSet::new());
    while seen.len() < 300 * factor {
        let text = generator.step(seen.len());
        let Ok(analysis) = Step::parse(&text).map(|step| trial.analyze(&step)) else {
            continue;
        };
        if analysis.is_cleared() && seen.insert(text.clone()) {
            let observed = trial.observe(&text);
            assert_eq!(observed.harm, None, "{text:?}");
            assert_eq!(
                observed.shell,
                trial.shell_after(analysis.guess()),
                "{text:?}"
            );
        }
    }
}

#[test]
fn the_guess_lists_plain_file_commands_as_the_sandbox_does() {
    let steps = [
        "mkdir -p x/y && cp -r src x/y && echo a > x/new",
        "mv src lib; mv a.txt lib/",
        "rm -r src a.txt; rm -f missing",
        "ln -s a.txt new && echo more >> new; chmod +x b.txt",
        "sed -i s/one/1/ *.txt && touch new && rm new",
        "mkdir src && touch never",
        "cd src; for f in *.py; do mv $f $f.old; done; cp missing x",
    ];
    let trial = Trial::new();
    for text in steps {
        let (guess, real) = (
            trial.analyze(&Step::parse(text).unwrap()).guess().clone(),
            trial.delta(text),
        );
        assert_eq!(
            (guess.success(), guess.effects()),
            (real.success(), real.effects()),
            "{text}"
        );
    }
}
