//! `verisim log` and `show`: what has been done.

use std::collections::{BTreeMap, HashSet};

use serde_json::json;
use verisim_runtime::{Effect, Finding, Record, Workspace};

use crate::commands::Result;
use crate::outcome::{self, short};
use crate::terminal::{MARKER, PLAIN, STRONG, Screen, WARNING, plural, print_json};
use crate::{contracts, diff};

const LOGGED_COMMAND_CHARS_MAX: usize = 100;
/// Past this many effects, a directory is most likely a tool's output.
const CROWD: usize = 200;

pub(crate) fn log(records: &[Record], json: bool) -> u8 {
    if json {
        print_json(&json!({ "changes": records }));
        return 0;
    }
    let mut screen = Screen::output();
    for record in records {
        let mut command: String = describe(record)
            .chars()
            .take(LOGGED_COMMAND_CHARS_MAX + 1)
            .collect();
        if command.chars().count() > LOGGED_COMMAND_CHARS_MAX {
            command.push('…');
        }
        screen.put(MARKER, short(record.id())).put(
            PLAIN,
            format!("  {}  ", humantime::format_rfc3339_seconds(record.time())),
        );
        match record.is_gap() {
            true => screen.put(WARNING, format!("{:11}", "gap")),
            false => screen.put(
                outcome::style(record.status()),
                format!("{:11}", record.status()),
            ),
        };
        screen.line(
            PLAIN,
            format!(
                "  {:>11}  {command}",
                plural(record.effects().len(), "effect")
            ),
        );
    }
    if records.is_empty() {
        Screen::errors().line(PLAIN, "Nothing has been recorded for this yet.");
    }
    0
}

fn describe(record: &Record) -> String {
    match record.action() {
        "shell" | "program" => record.command().into(),
        action @ ("plan" | "preview") => format!("({action}) {}", record.command()),
        "gap" => format!(
            "({} outside Verisim)",
            [record.command(), "changed"].join(" ").trim_start()
        ),
        action @ ("undo" | "approve-part" | "verify") => {
            format!("({action} {})", short(record.command()))
        }
        action => format!("({})", [action, record.command()].join(" ").trim_end()),
    }
}

pub(crate) fn show(workspace: &Workspace, id: &str, json: bool) -> Result<u8> {
    let record = workspace.find(id)?;
    let is_current = workspace.is_current(&record)?;
    if json {
        let diffs: String = workspace
            .compare(&record, |_| true)?
            .map(|comparison| format!("{}\n{}", comparison.effect(), diff::text(&comparison)))
            .collect();
        let mut object = serde_json::to_value(&record)?;
        object["diff"] = diffs.into();
        if record.attestation().is_some() {
            object["contracts"]["current"] = is_current.into();
        }
        print_json(&object);
        return Ok(0);
    }
    let mut screen = Screen::output();
    screen
        .put(MARKER, format!("change {} ", record.id()))
        .line(outcome::style(record.status()), record.status());
    let task = record
        .task()
        .map(|name| format!(", task {name}"))
        .unwrap_or_default();
    let exit = record
        .exit_code()
        .map(|code| format!(", exit status {code}"))
        .unwrap_or_default();
    screen.line(
        PLAIN,
        format!(
            "{}, judged {}{task}{exit}",
            humantime::format_rfc3339_seconds(record.time()),
            record.verdict()
        ),
    );
    let events: Vec<_> = record.events().iter().map(u64::to_string).collect();
    let [before, after] =
        [record.state_before(), record.state_after()].map(|state| state.to_string());
    screen.line(
        PLAIN,
        format!(
            "signed as event {}, state {before:.8} -> {after:.8}",
            events.join(" and ")
        ),
    );
    describe(&record)
        .split('\n')
        .for_each(|line| screen.put(PLAIN, "  $ ").line(STRONG, line));
    if let Some(signed) = record.attestation() {
        contracts::results(&mut screen, signed);
        if !is_current && signed.base().is_none() {
            screen.line(
                WARNING,
                "This result is stale: the goal or the tree has changed since.",
            );
        }
    }
    outcome::findings(&mut screen, record.findings(), "");
    screen.line(PLAIN, "");
    print_effects(&mut screen, workspace, &record).map(|()| 0)
}

/// What was objected to comes first, and git's files and crowded directories are only counted.
fn print_effects(screen: &mut Screen, workspace: &Workspace, record: &Record) -> Result<()> {
    let objected: HashSet<&str> = record
        .findings()
        .iter()
        .flat_map(Finding::paths)
        .map(String::as_str)
        .collect();
    let is_objected = |effect: &Effect| objected.contains(effect.path());
    let mut summed: BTreeMap<&str, usize> = BTreeMap::new();
    for effect in record
        .effects()
        .iter()
        .filter(|effect| !is_objected(effect))
    {
        *summed.entry(top_of(effect)).or_default() += 1;
    }
    summed.retain(|top, count| *top == ".git" || (!top.is_empty() && *count > CROWD));
    workspace
        .compare(record, is_objected)?
        .for_each(|comparison| diff::print(screen, &comparison));
    let is_next = |effect: &Effect| !is_objected(effect) && !summed.contains_key(top_of(effect));
    workspace
        .compare(record, is_next)?
        .for_each(|comparison| diff::print(screen, &comparison));
    for (top, count) in &summed {
        screen.line(
            STRONG,
            format!("{top}/: {}, which --json shows", plural(*count, "effect")),
        );
    }
    Ok(())
}

/// Empty outside the workspace.
fn top_of(effect: &Effect) -> &str {
    effect.path().split('/').next().unwrap_or_default()
}
