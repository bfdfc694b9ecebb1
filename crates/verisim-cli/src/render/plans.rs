//! Shows a plan's steps and verdict.

use anstyle::Style;
use verisim_runtime::plan::{Plan, PlanOutcome, PlanStep, Source};
use verisim_runtime::{Decision, Status};

use super::outcome::{self, short_id};
use super::terminal::{BAD, GOOD, MARKER, PLAIN, STRONG, Screen, WARNING, plural};

const COMMAND_LINES_MAX: usize = 6;
const ERROR_LINES_MAX: usize = 5;
const INDENT: &str = "      ";

/// Printed before a step runs, among the steps' own output.
pub(crate) fn print_next_step(plan: &Plan, index: usize) {
    let mut screen = Screen::errors();
    screen.put(MARKER, format!("[{}/{}] ", index + 1, plan.steps().len()));
    command(&mut screen, &plan.steps()[index]);
}

pub(crate) fn print_replanning(stopped: &PlanOutcome) {
    let mut screen = Screen::errors();
    let step = stopped.steps().len();
    screen.put(STRONG, "verisim: ").line(
        PLAIN,
        format!("stopped at step {step}, so nothing was changed; asking for another plan"),
    );
    outcome::findings(&mut screen, stopped.outcome().findings(), "  ");
}

pub(crate) fn print_run(run: &PlanOutcome) {
    let mut screen = Screen::errors();
    if run.committed() {
        let steps = plural(run.steps().len(), "step");
        let id = short_id(run.outcome().id());
        screen
            .put(STRONG, "verisim: ")
            .line(GOOD, format!("committed {steps} as change {id}"));
        outcome::effects(&mut screen, run.outcome().effects());
    }
    outcome::explain(&mut screen, run.outcome());
}

pub(crate) fn print_preview(preview: &PlanOutcome) {
    let mut screen = Screen::output();
    for (index, step) in preview.steps().iter().enumerate() {
        previewed_step(&mut screen, index, step);
    }
    let (style, verdict) = verdict(preview);
    let executed = plural(preview.oracle_calls(), "step");
    screen.put(style, verdict).line(
        PLAIN,
        format!("; the oracle ran {executed}, and nothing was changed"),
    );
    outcome::findings(&mut screen, preview.outcome().findings(), "  ");
    outcome::next_commands(&mut screen, preview.outcome());
}

fn verdict(preview: &PlanOutcome) -> (Style, String) {
    let status = preview.outcome().status();
    match preview.verdict() {
        None => (WARNING, "unverified".into()),
        Some(Decision::Safe) if preview.succeeded() => (GOOD, "safe".into()),
        Some(Decision::Safe) => (WARNING, "safe, but it would fail".into()),
        // It was cut short, as by its time limit.
        Some(_) if !matches!(status, Status::DryRun | Status::Held) => (BAD, status.to_string()),
        Some(decision @ Decision::Held) => (WARNING, decision.to_string()),
        Some(decision @ Decision::Unsafe) => (BAD, decision.to_string()),
    }
}

fn previewed_step(screen: &mut Screen, index: usize, step: &PlanStep) {
    let (style, source) = match step.source() {
        Source::Model => (WARNING, "model"),
        Source::Locator => (MARKER, "locator"),
        Source::Oracle => (MARKER, "oracle"),
    };
    screen
        .put(PLAIN, format!("{:>3} ", index + 1))
        .put(style, format!("{source:8}"));
    command(screen, step.command());
    screen.list(step.effects(), INDENT);
    if step.source() == Source::Model {
        prediction(screen, step);
    }
    if let Some(drift) = step.drift() {
        mistakes(screen, "missed", drift.missed());
        mistakes(screen, "imagined", drift.imagined());
    }
    if step.exit_code().is_some_and(|code| code != 0) {
        last_errors(screen, &step.stderr());
    }
}

fn prediction(screen: &mut Screen, step: &PlanStep) {
    let percent_sure = 100.0 * (1.0 - step.uncertainty().unwrap_or(1.0));
    let failure = match step.predicted_success() {
        Some(false) => "would fail, ",
        _ => "",
    };
    screen
        .put(PLAIN, INDENT)
        .line(PLAIN, format!("({failure}{percent_sure:.0}% sure)"));
    outcome::findings(screen, step.findings(), INDENT);
}

fn mistakes(screen: &mut Screen, verb: &str, facts: &[String]) {
    let lines: Vec<String> = facts
        .iter()
        .map(|fact| format!("the model {verb}: {fact}"))
        .collect();
    screen.list(&lines, INDENT);
}

fn last_errors(screen: &mut Screen, errors: &str) {
    let lines: Vec<&str> = errors.lines().collect();
    let first = lines.len().saturating_sub(ERROR_LINES_MAX);
    for line in &lines[first..] {
        screen.put(PLAIN, INDENT).put(BAD, "| ").line(PLAIN, line);
    }
}

fn command(screen: &mut Screen, text: &str) {
    let lines: Vec<&str> = text.trim_end().split('\n').collect();
    for (index, line) in lines.iter().take(COMMAND_LINES_MAX).enumerate() {
        // Further lines are marked, so that a command cannot pass for Verisim's own words.
        if index > 0 {
            screen.put(PLAIN, "    > ");
        }
        screen.line(STRONG, line);
    }
    if lines.len() > COMMAND_LINES_MAX {
        let rest = plural(lines.len() - COMMAND_LINES_MAX, "more line");
        screen.line(PLAIN, format!("    and {rest}"));
    }
}
