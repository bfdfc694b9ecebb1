//! Tells what became of a change.

use anstyle::Style;
use verisim_runtime::{Connection, Decision, Effect, Finding, Outcome, Status};

use super::terminal::{BAD, GOOD, PLAIN, STRONG, Screen, WARNING, plural};

const SHORT_ID_CHARS: usize = 8;

pub(crate) fn short_id(id: &str) -> &str {
    id.get(..SHORT_ID_CHARS).unwrap_or(id)
}

pub(crate) fn status_style(status: Status) -> Style {
    match status {
        Status::Committed => GOOD,
        Status::Held | Status::Rejected | Status::Conflict | Status::Open => WARNING,
        Status::Refused | Status::TimedOut | Status::RolledBack => BAD,
        _ => PLAIN,
    }
}

/// Tells a person what came of their decision on a change. `done` says it in the past tense, as in "discarded".
pub(crate) fn print_decision(outcome: &Outcome, done: &str) {
    if matches!(outcome.status(), Status::Committed | Status::Discarded) {
        let mut screen = Screen::output();
        screen.line(GOOD, format!("{done} change {}", short_id(outcome.id())));
        effects(&mut screen, outcome.effects());
    }
    let mut screen = Screen::errors();
    if !outcome.committed() {
        explain(&mut screen, outcome);
        return;
    }
    // The person has just overruled the objections, so only remarks are news.
    for remark in outcome.findings() {
        if remark.severity() == Decision::Safe {
            finding(&mut screen, remark, "verisim: ");
        }
    }
}

/// Says why a change did not commit and what can be done. Of one that did, only remarks are printed.
pub(crate) fn explain(screen: &mut Screen, outcome: &Outcome) {
    let status = outcome.status();
    if matches!(status, Status::Committed | Status::Discarded) {
        findings(screen, outcome.findings(), "verisim: ");
        return;
    }
    screen
        .put(STRONG, "verisim: ")
        .line(status_style(status), headline(outcome));
    if matches!(status, Status::DryRun | Status::Kept) {
        effects(screen, outcome.effects());
    }
    findings(screen, outcome.findings(), "  ");
    irreversible_effects(screen, outcome.effects());
    next_commands(screen, outcome);
}

pub(crate) fn findings(screen: &mut Screen, findings: &[Finding], prefix: &str) {
    for one in findings {
        finding(screen, one, prefix);
    }
}

pub(crate) fn effects(screen: &mut Screen, effects: &[Effect]) {
    screen.list(effects, "  ");
}

fn finding(screen: &mut Screen, finding: &Finding, prefix: &str) {
    screen
        .put(PLAIN, prefix)
        .put(STRONG, finding.rule())
        .line(PLAIN, format!(": {}", finding.message()));
    screen.list(finding.paths(), "    ");
}

fn headline(outcome: &Outcome) -> String {
    let id = short_id(outcome.id());
    match outcome.status() {
        Status::DryRun => {
            let effects = plural(outcome.effects().len(), "effect");
            format!("dry run: {}, {effects}", outcome.verdict())
        }
        Status::Refused => format!("unsafe, so nothing was changed (change {id})"),
        status => format!("{status}, so nothing was changed (change {id})"),
    }
}

fn irreversible_effects(screen: &mut Screen, effects: &[Effect]) {
    let irreversible: Vec<&Effect> = effects
        .iter()
        .filter(|effect| effect.connection().is_some_and(Connection::irreversible))
        .collect();
    if irreversible.is_empty() {
        return;
    }
    screen.line(
        WARNING,
        "  No file has changed, but these cannot be taken back:",
    );
    screen.list(&irreversible, "    ");
}

pub(crate) fn next_commands(screen: &mut Screen, outcome: &Outcome) {
    let id = short_id(outcome.id());
    let choices = match outcome.status() {
        Status::Held | Status::Kept => format!("`verisim approve {id}` or `verisim discard {id}`"),
        Status::Refused | Status::Conflict if outcome.effects().len() > 1 => {
            format!("`verisim approve --rest {id}`")
        }
        _ => return,
    };
    screen.line(
        PLAIN,
        format!("The user can look with `verisim show {id}`, then {choices}."),
    );
}
