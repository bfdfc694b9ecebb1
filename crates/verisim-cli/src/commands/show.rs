//! `verisim show`

use std::collections::{BTreeMap, HashSet};

use clap::Args;
use serde_json::Value;
use verisim_runtime::{Effect, Finding, Record, Workspace};

use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::terminal::{PLAIN, STRONG, Screen, WARNING, plural, print_json};
use crate::render::{contracts, diff, history, outcome};
use crate::{exit, open};

/// Past this many effects, a directory is most likely a tool's output.
const EFFECTS_IN_DIRECTORY_MAX: usize = 200;

/// Show one change with its diff
#[derive(Debug, Args)]
pub(crate) struct Show {
    /// The change's id, or the start of it
    id: String,
}

impl Command for Show {
    fn run(&self, context: &Context) -> Result<u8> {
        let workspace = open::workspace(&context.common)?;
        let record = workspace.find(&self.id)?;
        if context.common.json {
            print_json(&to_json(&workspace, &record)?);
        } else {
            print_record(&workspace, &record)?;
        }
        Ok(exit::SUCCESS)
    }
}

fn to_json(workspace: &Workspace, record: &Record) -> Result<Value> {
    let is_current = workspace.is_current(record)?;
    let comparisons = workspace.compare(record, |_| true)?;
    let diffs: String = comparisons.map(|one| diff::text(&one)).collect();

    let mut object = serde_json::to_value(record)?;
    object["diff"] = diffs.into();
    if record.attestation().is_some() {
        object["contracts"]["current"] = is_current.into();
    }
    Ok(object)
}

fn print_record(workspace: &Workspace, record: &Record) -> Result<()> {
    let is_current = workspace.is_current(record)?;
    let mut screen = Screen::output();
    history::heading(&mut screen, record);
    if let Some(attestation) = record.attestation() {
        contracts::results(&mut screen, attestation);
        if !is_current && attestation.base().is_none() {
            screen.line(
                WARNING,
                "This result is stale: the goal or the tree has changed since.",
            );
        }
    }
    outcome::findings(&mut screen, record.findings(), "");
    screen.line(PLAIN, "");
    print_effects(&mut screen, workspace, record)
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

    let mut counted: BTreeMap<&str, usize> = BTreeMap::new();
    for effect in record.effects() {
        if !is_objected(effect) {
            *counted.entry(top_directory(effect)).or_default() += 1;
        }
    }
    counted.retain(|directory, count| match *directory {
        ".git" => true,
        "" => false,
        _ => *count > EFFECTS_IN_DIRECTORY_MAX,
    });
    let is_ordinary =
        |effect: &Effect| !is_objected(effect) && !counted.contains_key(top_directory(effect));

    for comparison in workspace.compare(record, is_objected)? {
        diff::print(screen, &comparison);
    }
    for comparison in workspace.compare(record, is_ordinary)? {
        diff::print(screen, &comparison);
    }
    for (directory, count) in &counted {
        let effects = plural(*count, "effect");
        screen.line(
            STRONG,
            format!("{directory}/: {effects}, which --json shows"),
        );
    }
    Ok(())
}

/// Empty outside the workspace.
fn top_directory(effect: &Effect) -> &str {
    effect.path().split('/').next().unwrap_or_default()
}
