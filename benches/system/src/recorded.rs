//! The commands of recorded agents, each task with the checkout that it fits best.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

/// Where the recorded agents had their checkout.
pub const RECORDED_ROOT: &str = "/testbed";
const MATCHED_PATHS_MIN: usize = 2;

/// One conversation.
#[derive(Debug)]
pub struct Task {
    /// In their order.
    pub commands: Vec<String>,
    /// The one that has most of its paths.
    pub checkout: PathBuf,
    /// The checkout's files that the commands name.
    pub files: Vec<String>,
}

/// The tasks in the file `commands` that fit a checkout in the directory `checkouts`.
fn read_tasks(commands: &Path, checkouts: &Path) -> Result<Vec<Task>> {
    let mut recorded: BTreeMap<(Option<u64>, String), Vec<String>> = BTreeMap::new();
    for line in fs::read_to_string(commands)?.lines() {
        let line: Value = serde_json::from_str(line)?;
        let command = line["command"].as_str().context("a line has no command")?;
        let key = (line["task"].as_u64(), line["source"].to_string());
        recorded.entry(key).or_default().push(command.into());
    }
    let checkouts: Vec<PathBuf> = fs::read_dir(checkouts)?
        .flatten()
        .map(|entry| entry.path())
        .collect();
    let mut tasks = Vec::new();
    for commands in recorded.into_values() {
        let matches = checkouts
            .iter()
            .map(|checkout| (files_named(&commands, checkout), checkout));
        if let Some((files, checkout)) = matches.max_by_key(|(files, _)| files.len())
            && files.len() >= MATCHED_PATHS_MIN
        {
            let checkout = checkout.clone();
            tasks.push(Task {
                commands,
                checkout,
                files,
            });
        }
    }
    Ok(tasks)
}

/// The most often named first.
fn files_named(commands: &[String], checkout: &Path) -> Vec<String> {
    let mut counts: BTreeMap<&str, usize> = BTreeMap::new();
    for word in commands
        .iter()
        .flat_map(|command| command.split_whitespace())
    {
        let word = word
            .trim_start_matches(RECORDED_ROOT)
            .trim_start_matches(['.', '/']);
        if word.contains('/') && !word.contains("..") && checkout.join(word).is_file() {
            *counts.entry(word).or_default() += 1;
        }
    }
    let mut files: Vec<String> = counts.keys().map(|word| (*word).into()).collect();
    files.sort_by_key(|file| std::cmp::Reverse(counts[file.as_str()]));
    files
}

/// The tasks that a benchmark's arguments name: `COMMANDS CHECKOUTS [TASKS]`. None if it has no arguments.
pub fn tasks_of_arguments() -> Result<Option<Vec<Task>>> {
    let arguments = crate::arguments();
    let [commands, checkouts, count @ ..] = &arguments[..] else {
        return Ok(None);
    };
    crate::refuse_root()?;
    let mut tasks = read_tasks(commands.as_ref(), checkouts.as_ref())?;
    if let Some(count) = count.first() {
        tasks.truncate(count.parse()?);
    }
    Ok(Some(tasks))
}
