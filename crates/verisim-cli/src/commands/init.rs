//! `verisim init`

use clap::Args;
use verisim_runtime::{Initialised, Trial};

use crate::command::{Command, Context};
use crate::error::Result;
use crate::planner::PlannerChoice;
use crate::render::contracts;
use crate::render::terminal::{GOOD, PLAIN, STRONG, Screen, WARNING, print_json};
use crate::{exit, open};

const NO_RUNNER: &str = "No test runner was found. Give the goal a command that checks the work.";
const NO_TESTS: &str =
    "No tests were found, so an agent could weaken them. List them under `readonly`.";
const NO_REPORT: &str = "\
This runner lists no tests, so code that exits early with status 0 will pass. \
The goal's comments say how to stop that.";
const COMMIT_THEM: &str =
    "Commit these files or have git ignore them: an agent cannot stash or check them out.";
const HOOKS_TOO: &str = "A client with Verisim's hooks is held to the goal too, whenever it stops.";

/// Write a goal and a policy that suit this project; nothing is overwritten
#[derive(Debug, Args)]
#[command(mut_group("PlannerChoice", |group| group.requires("from")))]
pub(crate) struct Init {
    /// Draft them from the task in words, and try the goal on the usual cheats; a planner, if one is chosen, adds checks
    #[arg(long, value_name = "TASK")]
    from: Option<String>,
    #[command(flatten)]
    planner: PlannerChoice,
}

impl Command for Init {
    fn run(&self, context: &Context) -> Result<u8> {
        let workspace = open::workspace(&context.common)?;
        let result = match &self.from {
            Some(task) if self.planner.is_made() => {
                workspace.init_with_planner(task, &mut *self.planner.open()?)?
            }
            Some(task) => workspace.init_from(task)?,
            None => workspace.init()?,
        };
        if context.common.json {
            print_json(&result);
        } else {
            print_files(&mut Screen::output(), &result);
        }
        Ok(if result.trial().is_none_or(Trial::passed) {
            exit::SUCCESS
        } else {
            exit::CHECK_FAILED
        })
    }
}

fn print_files(screen: &mut Screen, result: &Initialised) {
    let path = |name| format!("{}/{name}", result.directory());
    let written = result.written();
    for name in written {
        screen.put(GOOD, "wrote ").line(PLAIN, path(name));
    }
    for name in result.kept() {
        screen.put(WARNING, "kept  ").line(PLAIN, path(name));
    }
    if let Some(trial) = result.trial() {
        for name in written {
            print_draft(screen, name, &path(name));
        }
        contracts::trial(screen, trial);
    }
    if written.iter().any(|name| name.ends_with("goal.yaml")) {
        print_goal_advice(screen, result);
    }
    if !written.is_empty() {
        screen.line(PLAIN, COMMIT_THEM);
        screen.line(PLAIN, HOOKS_TOO);
    }
}

/// Without its comments.
fn print_draft(screen: &mut Screen, name: &str, path: &str) {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    screen.line(STRONG, format!("{name}:"));
    for line in text
        .lines()
        .filter(|line| !line.is_empty() && !line.trim_start().starts_with('#'))
    {
        screen.line(PLAIN, format!("    {line}"));
    }
}

fn print_goal_advice(screen: &mut Screen, result: &Initialised) {
    let kind = result.project();
    if kind == "unknown" {
        // A draft may have the task's own command, and its trial says if it has none.
        if result.trial().is_none_or(|trial| !trial.passed()) {
            screen.line(PLAIN, NO_RUNNER);
        }
        return;
    }
    screen.line(
        PLAIN,
        format!("Detected: {kind}. Review the goal, then run `verisim record AGENT`."),
    );
    if !result.guards_tests() {
        screen.warning(NO_TESTS);
    }
    if !result.counts_tests() {
        screen.warning(NO_REPORT);
    }
}
