//! Shows what needs the user, each with its next command.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use verisim_runtime::clients::quote;
use verisim_runtime::{Decision, Expiring, Loss, OpenTask, Overview, PrivateState, Record};

use super::history;
use super::outcome::short_id;
use super::terminal::{GOOD, MARKER, PLAIN, Screen, WARNING, plural};

const HELD_MAX: usize = 10;
const LOSSES_MAX: usize = 10;
const IDLE_TASKS_MAX: usize = 3;

pub(crate) fn draw(screen: &mut Screen, status: &Overview) {
    unindexed(screen, status.unindexed);
    if let Some(damage) = &status.damage {
        screen.warning(damage);
    }
    if !needs_user(status) {
        screen.line(GOOD, "Nothing needs you.");
    }
    held(screen, &status.held);
    losses(screen, &status.losses);
    expiring(screen, &status.expiring);

    let (busy, idle): (Vec<_>, Vec<_>) = status.tasks.iter().partition(|task| has_news(task));
    for one in busy.iter().chain(idle.iter().take(IDLE_TASKS_MAX)) {
        task(screen, one);
    }
    if idle.len() > IDLE_TASKS_MAX {
        let older = plural(idle.len() - IDLE_TASKS_MAX, "older task");
        screen.line(
            PLAIN,
            format!("`--json` also lists {older}, with nothing running."),
        );
    }
    if !status.marks.is_empty() {
        screen.line(PLAIN, "Marks, for `verisim rewind MARK`:");
        screen.list(&status.marks, "  ");
    }
    private(screen, status);
    if status.kept_bytes > 0 {
        let used = status.kept_bytes.div_ceil(1 << 20);
        let budget = status.kept_bytes_max >> 20;
        screen.line(PLAIN, format!("Kept versions take {used} of {budget} MiB."));
    }
}

pub(crate) fn needs_user(status: &Overview) -> bool {
    let is_refused = status.tasks.iter().any(|task| !task.refused.is_empty());
    is_refused
        || !status.held.is_empty()
        || !status.losses.is_empty()
        || !status.expiring.is_empty()
}

/// How a person begins a command for `task`.
pub(crate) fn command_for(task: &OpenTask) -> String {
    match &task.name {
        Some(name) => format!("verisim --task={}", quote(name)),
        None => "verisim".into(),
    }
}

fn has_news(task: &OpenTask) -> bool {
    !task.running.is_empty() || !task.refused.is_empty()
}

fn task(screen: &mut Screen, task: &OpenTask) {
    let name = match &task.name {
        Some(name) => format!("Task {name:?}"),
        None => "The unnamed task".into(),
    };
    let steps = plural(task.steps, "step");
    screen.line(
        PLAIN,
        format!(
            "{name} has taken {steps}, the last at {}.",
            date(task.last_used)
        ),
    );
    let verisim = command_for(task);
    if !task.running.is_empty() {
        screen.line(PLAIN, format!("  It runs these, until `{verisim} end`:"));
        screen.list(
            &Vec::from_iter(task.running.iter().map(|line| history::shortened(line))),
            "    ",
        );
    }
    if !task.refused.is_empty() {
        let remedy =
            format!("`{verisim} allow HOST`, or for good with `verisim allow --always HOST`");
        screen.line(
            WARNING,
            format!("  It was refused these hosts. Grant one with {remedy}."),
        );
        screen.list(&task.refused, "    ");
    }
    if let Some(file) = &task.closed_by {
        screen.line(PLAIN, format!("  It has read {file}, so only trusted hosts are reachable until `{verisim} reopen`."));
    }
}

pub(crate) fn unindexed(screen: &mut Screen, count: u64) {
    if count > 0 {
        let changes = plural(count, "stored change");
        screen.warning(format!(
            "the ledger lacks {changes}. All are kept: run `verisim doctor` to enter them again."
        ));
    }
}

fn private(screen: &mut Screen, status: &Overview) {
    if status.private.is_empty() {
        return;
    }
    let used: u64 = status.private.iter().map(|state| state.bytes).sum();
    let (used, budget) = (used.div_ceil(1 << 20), status.private_bytes_max >> 20);
    screen.line(
        PLAIN,
        format!("Tools keep {used} of {budget} MiB apart from your home. Use `verisim home promote PATH` or `drop PATH`."),
    );
    let describe = |state: &PrivateState| format!("{} ({} KiB)", state.path, state.bytes >> 10);
    screen.list(&Vec::from_iter(status.private.iter().map(describe)), "  ");
}

fn held(screen: &mut Screen, records: &[Record]) {
    if records.is_empty() {
        return;
    }
    screen.line(
        WARNING,
        "Held. Run `verisim review`; or `verisim show ID`, then `verisim approve ID` or `verisim discard ID`.",
    );
    for record in records.iter().take(HELD_MAX) {
        history::summary(screen.put(PLAIN, "  "), record);
        let objections = record
            .findings()
            .iter()
            .filter(|finding| finding.severity() != Decision::Safe);
        for finding in objections {
            screen.line(PLAIN, format!("    {}", finding.rule()));
            screen.list(finding.paths(), "      ");
        }
    }
    if records.len() > HELD_MAX {
        screen.line(
            PLAIN,
            format!(
                "  and {} more, which `verisim log --held` lists",
                records.len() - HELD_MAX
            ),
        );
    }
}

fn losses(screen: &mut Screen, losses: &[Loss]) {
    if losses.is_empty() {
        return;
    }
    screen.line(WARNING, "Lost, and kept. Use `verisim restore PATH --from ID`, or let go with `verisim dismiss ID`.");
    let mut groups = losses.chunk_by(|a, b| a.id == b.id);
    for group in groups.by_ref().take(LOSSES_MAX) {
        screen
            .put(MARKER, format!("  {}", short_id(&group[0].id)))
            .line(PLAIN, format!("  {}", date(group[0].time)));
        let paths: Vec<&str> = group.iter().map(|loss| loss.path.as_str()).collect();
        screen.list(&paths, "    ");
    }
    let older: usize = groups.map(<[Loss]>::len).sum();
    if older > 0 {
        screen.line(
            PLAIN,
            format!("  and {older} more, which `verisim review` lists"),
        );
    }
}

fn expiring(screen: &mut Screen, expiring: &[Expiring]) {
    let Some(first) = expiring.iter().map(|change| change.time).min() else {
        return;
    };
    let count: usize = expiring.iter().map(|change| change.paths.len()).sum();
    let versions = plural(count, "old version");
    screen.line(
        WARNING,
        format!(
            "From {}, age removes {versions} of these files:",
            date(first)
        ),
    );
    // This is the notice, so none is left out.
    let paths: BTreeSet<&String> = expiring.iter().flat_map(|change| &change.paths).collect();
    for path in paths {
        screen.put(PLAIN, "  ").line(PLAIN, path);
    }
    screen.line(PLAIN, "To keep one, raise `retention.kept_days`, or find it with `verisim log PATH` and restore it.");
}

fn date(seconds: i64) -> String {
    let time = SystemTime::UNIX_EPOCH + Duration::from_secs(seconds.unsigned_abs());
    humantime::format_rfc3339_seconds(time).to_string()
}
