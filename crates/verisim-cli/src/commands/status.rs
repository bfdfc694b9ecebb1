//! `verisim status`

use std::path::Path;

use clap::Args;
use serde_json::{Value, json};
use verisim_runtime::clients::quote;
use verisim_runtime::{Overview, Tally, Workspace};

use crate::args::Common;
use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::overview;
use crate::render::terminal::{GOOD, PLAIN, STRONG, Screen, print_json};
use crate::{exit, open};

/// The lists of all workspaces that `--all --json` joins.
const LISTS: [&str; 4] = ["held", "losses", "expiring", "tasks"];

/// Show what needs you: held changes, losses, refused hosts and what runs, each with its next command
#[derive(Debug, Default, Args)]
pub(crate) struct Status {
    /// In every workspace, from any directory
    #[arg(long)]
    all: bool,
    /// One line for a prompt or a status line, or nothing if nothing needs you
    #[arg(long, conflicts_with = "all")]
    short: bool,
}

impl Command for Status {
    fn run(&self, context: &Context) -> Result<u8> {
        let common = &context.common;
        let workspace = open::workspace(common)?;
        match (self.all, self.short, common.json) {
            (true, _, true) => print_json(&all_as_json(&workspace, common)?),
            (true, _, false) => print_all(&workspace, common)?,
            (_, true, true) => print_json(&workspace.tally()?),
            (_, true, false) => print_short(workspace.tally()?),
            (_, _, true) => print_json(&workspace.status()?),
            (_, _, false) => overview::draw(&mut Screen::output(), &workspace.status()?),
        }
        Ok(exit::SUCCESS)
    }
}

fn print_short(tally: Tally) {
    let counts = [(tally.held, "held"), (tally.losses, "lost")];
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    let parts: Vec<String> = counts
        .map(|(count, what)| format!("{count} {what}"))
        .collect();
    if !parts.is_empty() {
        Screen::output().line(PLAIN, format!("verisim: {}", parts.join(", ")));
    }
}

fn print_all(here: &Workspace, common: &Common) -> Result<()> {
    let mut screen = Screen::output();
    let mut is_quiet = true;
    for root in here.all_workspaces()? {
        let status = status_of(&root, common);
        let runs_nothing =
            |status: &Overview| status.tasks.iter().all(|task| task.running.is_empty());
        if status
            .as_ref()
            .is_ok_and(|status| !overview::needs_user(status) && runs_nothing(status))
        {
            continue;
        }
        is_quiet = false;
        let place = quote(&root.to_string_lossy());
        screen.line(
            STRONG,
            format!("In {place}, so give `-C {place}` or go there:"),
        );
        match status {
            Ok(status) => overview::draw(&mut screen, &status),
            Err(error) => screen.warning(error),
        }
        screen.line(PLAIN, "");
    }
    if is_quiet {
        screen.line(GOOD, "Nothing needs you in any workspace.");
    }
    Ok(())
}

fn all_as_json(here: &Workspace, common: &Common) -> Result<Value> {
    let mut lists = LISTS.map(|_| Vec::new());
    let mut errors = Vec::new();
    for root in here.all_workspaces()? {
        let workspace = root.to_string_lossy();
        let mut status = match status_of(&root, common) {
            Ok(status) => serde_json::to_value(status)?,
            Err(error) => {
                errors.push(json!({"workspace": workspace, "error": error.to_string()}));
                continue;
            }
        };
        for (name, list) in LISTS.iter().zip(&mut lists) {
            for item in status[name].as_array_mut().into_iter().flatten() {
                item["workspace"] = json!(workspace);
                list.push(item.take());
            }
        }
    }
    Ok(LISTS
        .into_iter()
        .zip(lists)
        .chain([("errors", errors)])
        .collect())
}

fn status_of(root: &Path, common: &Common) -> Result<Overview> {
    let workspace = match open::builder_in(root, common).open() {
        Err(error) if root.is_dir() => return Err(error.into()),
        opened => opened.ok().filter(|workspace| workspace.root() == root),
    };
    let gone = "this workspace is gone, and its changes are kept; where it is now, run `verisim moved` with this path";
    Ok(workspace.ok_or(gone)?.status()?)
}
