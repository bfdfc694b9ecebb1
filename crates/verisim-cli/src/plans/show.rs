//! Shows a plan's steps and verdict to a person.

use verisim_runtime::plan::{Plan, PlanOutcome, PlanStep, Source};
use verisim_runtime::{Decision, Status};

use crate::outcome::{self, short};
use crate::terminal::{BAD, GOOD, MARKER, PLAIN, STRONG, Screen, WARNING, plural};

const COMMAND_LINES_MAX: usize = 6;
const ERROR_LINES_MAX: usize = 5;
const INDENT: &str = "      ";

/// Printed before a step runs, among the steps' own output.
pub(super) fn announce(plan: &Plan, index: usize) {
    let mut screen = Screen::errors();
    screen.put(MARKER, format!("[{}/{}] ", index + 1, plan.steps().len()));
    command(&mut screen, &plan.steps()[index]);
}

pub(super) fn run(run: &PlanOutcome) {
    let mut screen = Screen::errors();
    if run.committed() {
        let (steps, id) = (plural(run.steps().len(), "step"), short(run.outcome().id()));
        screen
            .put(STRONG, "verisim: ")
            .line(GOOD, format!("committed {steps} as change {id}"));
        outcome::effects(&mut screen, run.outcome().effects());
    }
    outcome::explain(&mut screen, run.outcome());
}

pub(super) fn preview(preview: &PlanOutcome) {
    let mut screen = Screen::output();
    preview
        .steps()
        .iter()
        .enumerate()
        .for_each(|(index, step)| self::step(&mut screen, index, step));
    let (style, verdict) = match preview.verdict() {
        None => (WARNING, "unverified".into()),
        Some(Decision::Safe) if preview.succeeded() => (GOOD, "safe".into()),
        Some(Decision::Safe) => (WARNING, "safe, but it would fail".into()),
        Some(_) if preview.outcome().status() != Status::DryRun => {
            (BAD, preview.outcome().status().to_string())
        }
        Some(decision) => (
            if decision == Decision::Held {
                WARNING
            } else {
                BAD
            },
            decision.to_string(),
        ),
    };
    let executed = plural(preview.oracle_calls(), "step");
    screen.put(style, verdict).line(
        PLAIN,
        format!("; the oracle ran {executed}, and nothing was changed"),
    );
    outcome::findings(&mut screen, preview.outcome().findings(), "  ");
}

fn step(screen: &mut Screen, index: usize, step: &PlanStep) {
    let (style, source) = match step.source() {
        Source::Model => (WARNING, "model"),
        Source::Locator => (MARKER, "locator"),
        Source::Oracle => (MARKER, "oracle"),
    };
    screen
        .put(PLAIN, format!("{:>3} ", index + 1))
        .put(style, format!("{source:8}"));
    command(screen, step.command());
    outcome::list(screen, step.effects(), INDENT);
    if step.source() == Source::Model {
        let sure = 100.0 * (1.0 - step.uncertainty().unwrap_or(1.0));
        let fate = if step.predicted_success() == Some(false) {
            "would fail, "
        } else {
            ""
        };
        screen
            .put(PLAIN, INDENT)
            .line(PLAIN, format!("({fate}{sure:.0}% sure)"));
        outcome::findings(screen, step.findings(), INDENT);
    }
    for (label, facts) in step
        .drift()
        .iter()
        .flat_map(|drift| [("missed", drift.missed()), ("imagined", drift.imagined())])
    {
        outcome::list(
            screen,
            &facts
                .iter()
                .map(|fact| format!("the model {label}: {fact}"))
                .collect::<Vec<_>>(),
            INDENT,
        );
    }
    if step.exit_code().is_some_and(|code| code != 0) {
        let errors = step.stderr();
        let lines: Vec<_> = errors.lines().collect();
        for line in &lines[lines.len().saturating_sub(ERROR_LINES_MAX)..] {
            screen.put(PLAIN, INDENT).put(BAD, "| ").line(PLAIN, line);
        }
    }
}

/// Further lines are marked, so that a command cannot pass for Verisim's own words.
fn command(screen: &mut Screen, text: &str) {
    let lines: Vec<_> = text.trim_end().split('\n').collect();
    for (index, line) in lines.iter().take(COMMAND_LINES_MAX).enumerate() {
        screen
            .put(PLAIN, if index == 0 { "" } else { "    > " })
            .line(STRONG, line);
    }
    if lines.len() > COMMAND_LINES_MAX {
        screen.line(
            PLAIN,
            format!(
                "    and {}",
                plural(lines.len() - COMMAND_LINES_MAX, "more line")
            ),
        );
    }
}
