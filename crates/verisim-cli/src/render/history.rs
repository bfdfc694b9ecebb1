//! Shows a change from the log.

use verisim_runtime::{ActionKind, Record};

use super::outcome::{short_id, status_style};
use super::terminal::{MARKER, PLAIN, STRONG, Screen, WARNING, plural};

const COMMAND_CHARS_MAX: usize = 101;

/// One line, for a list.
pub(crate) fn summary(screen: &mut Screen, record: &Record) {
    let time = humantime::format_rfc3339_seconds(record.time());
    screen
        .put(MARKER, short_id(record.id()))
        .put(PLAIN, format!("  {time}  "));
    if record.is_gap() {
        screen.put(WARNING, format!("{:11}", "gap"));
    } else {
        let status = record.status();
        screen.put(status_style(status), format!("{status:11}"));
    }

    let effects = plural(record.effects().len(), "effect");
    screen.line(
        PLAIN,
        format!("  {effects:>11}  {}", shortened(&describe(record))),
    );
}

pub(crate) fn shortened(command: &str) -> String {
    let mut start: String = command.chars().take(COMMAND_CHARS_MAX).collect();
    if start.len() < command.len() {
        start.push('…');
    }
    start
}

/// What was done, when, and where it is signed.
pub(crate) fn heading(screen: &mut Screen, record: &Record) {
    screen
        .put(MARKER, format!("change {} ", record.id()))
        .line(status_style(record.status()), record.status());

    let time = humantime::format_rfc3339_seconds(record.time());
    let mut details = format!("{time}, judged {}", record.verdict());
    if let Some(name) = record.task() {
        details += &format!(", task {name}");
    }
    if let Some(code) = record.exit_code() {
        details += &format!(", exit status {code}");
    }
    screen.line(PLAIN, details);

    let events: Vec<String> = record.events().iter().map(u64::to_string).collect();
    let events = events.join(" and ");
    let before = record.state_before().to_string();
    let after = record.state_after().to_string();
    screen.line(
        PLAIN,
        format!("signed as event {events}, state {before:.8} -> {after:.8}"),
    );

    for line in describe(record).split('\n') {
        screen.put(PLAIN, "  $ ").line(STRONG, line);
    }
}

/// What is not a command stands in parentheses.
pub(crate) fn describe(record: &Record) -> String {
    let action = record.action();
    let command = record.command();
    match action {
        ActionKind::Shell | ActionKind::Program => command.into(),
        ActionKind::Plan | ActionKind::Preview | ActionKind::SideEffect => {
            format!("({action}) {command}")
        }
        ActionKind::Gap => {
            let what = format!("{command} changed");
            format!("({} outside Verisim)", what.trim_start())
        }
        ActionKind::Undo | ActionKind::ApprovePart | ActionKind::Verify => {
            format!("({action} {})", short_id(command))
        }
        _ => {
            let what = format!("{action} {command}");
            format!("({})", what.trim_end())
        }
    }
}
