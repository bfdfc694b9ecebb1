//! Tells what became of a change, in words and by exit status.

use anstyle::Style;
use verisim_runtime::{Connection, Decision, Effect, Finding, Outcome, Status};

use crate::FAILED;
use crate::terminal::{BAD, GOOD, PLAIN, STRONG, Screen, WARNING, plural};

const UNSAFE: u8 = 120;
const HELD: u8 = 121;
pub(crate) const TIMED_OUT: u8 = 124;
/// Longer lists end in a count; `show` and `--json` have everything.
const LISTED_MAX: usize = 10;
const SHORT_ID: usize = 8;

pub(crate) fn exit_status(outcome: &Outcome) -> u8 {
    let own = outcome.exit_code().map_or(0, |code| code as u8);
    match (outcome.status(), outcome.verdict()) {
        (Status::Committed | Status::Interrupted | Status::Discarded, _)
        | (Status::DryRun | Status::Stopped, Decision::Safe) => own,
        (Status::Held, _) | (Status::DryRun | Status::Stopped, Decision::Held) => HELD,
        (Status::Refused | Status::DryRun | Status::Stopped, _) => UNSAFE,
        (Status::TimedOut, _) => TIMED_OUT,
        _ => FAILED,
    }
}

pub(crate) fn short(id: &str) -> &str {
    id.get(..SHORT_ID).unwrap_or(id)
}

pub(crate) fn style(status: Status) -> Style {
    match status {
        Status::Committed => GOOD,
        Status::Held | Status::Rejected | Status::Conflict | Status::Open => WARNING,
        Status::Refused | Status::TimedOut | Status::RolledBack => BAD,
        _ => PLAIN,
    }
}

/// Says why a change did not commit and what can be done. Of one that did, only remarks are printed.
pub(crate) fn explain(screen: &mut Screen, outcome: &Outcome) {
    let (id, status) = (short(outcome.id()), outcome.status());
    let headline = match status {
        Status::Committed | Status::Discarded => {
            return findings(screen, outcome.findings(), "verisim: ");
        }
        Status::DryRun => {
            format!(
                "dry run: {}, {}",
                outcome.verdict(),
                plural(outcome.effects().len(), "effect")
            )
        }
        Status::Refused => format!("unsafe, so nothing was changed (change {id})"),
        _ => format!("{status}, so nothing was changed (change {id})"),
    };
    screen
        .put(STRONG, "verisim: ")
        .line(style(status), headline);
    if status == Status::DryRun {
        effects(screen, outcome.effects());
    }
    findings(screen, outcome.findings(), "  ");
    let left: Vec<_> = outcome
        .effects()
        .iter()
        .filter(|effect| effect.connection().is_some_and(Connection::irreversible))
        .collect();
    if !left.is_empty() {
        screen.line(
            WARNING,
            "  No file has changed, but these cannot be taken back:",
        );
        list(screen, &left, "    ");
    }
    let choices = match status {
        Status::Held => format!("`verisim approve {id}` or `verisim discard {id}`"),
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

pub(crate) fn findings(screen: &mut Screen, findings: &[Finding], prefix: &str) {
    for finding in findings {
        screen
            .put(PLAIN, prefix)
            .put(STRONG, finding.rule())
            .line(PLAIN, format!(": {}", finding.message()));
        list(screen, finding.paths(), "    ");
    }
}

pub(crate) fn effects(screen: &mut Screen, effects: &[Effect]) {
    list(screen, effects, "  ");
}

pub(crate) fn list(screen: &mut Screen, items: &[impl std::fmt::Display], indent: &str) {
    items
        .iter()
        .take(LISTED_MAX)
        .for_each(|item| screen.put(PLAIN, indent).line(PLAIN, item));
    if items.len() > LISTED_MAX {
        screen.line(
            PLAIN,
            format!("{indent}and {} more", items.len() - LISTED_MAX),
        );
    }
}
