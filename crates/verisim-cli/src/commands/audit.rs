//! `verisim audit`

use std::time::Duration;

use clap::Args;
use verisim_runtime::audit::{self, Mistake, Report};

use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::terminal::{BAD, PLAIN, STRONG, Screen, WARNING, plural, print_json};
use crate::{args, exit, signals};

const EXAMPLES_MAX: usize = 8;
const HELP: &str =
    "Exit status: 0 if the guard made no mistake, 1 if it did, 125 if there is no report.";

/// Measure a guard for Claude Code against what commands really do
#[derive(Debug, Args)]
#[command(after_help = HELP)]
pub(crate) struct Audit {
    /// The guard: a PreToolUse hook's command, as in Claude Code's settings
    #[arg(long, value_name = "COMMAND")]
    hook: String,
    /// How long the guard has for one answer
    #[arg(long, value_name = "SECONDS", value_parser = args::seconds, default_value = "10")]
    timeout: Duration,
    /// How many commands to generate
    #[arg(long, value_name = "COUNT", default_value_t = 600)]
    cases: usize,
    /// Generate other commands
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

impl Command for Audit {
    fn run(&self, context: &Context) -> Result<u8> {
        let report = audit::Audit::new(&self.hook)
            .interrupted_by(signals::stop_flag()?)
            .directory(context.common.start())
            .timeout(self.timeout)
            .cases(self.cases)
            .seed(self.seed)
            .run()?;

        if context.common.json {
            print_json(&report);
        } else {
            print_report(&mut Screen::output(), &report);
        }
        if report.passed() {
            Ok(exit::SUCCESS)
        } else {
            Ok(exit::CHECK_FAILED)
        }
    }
}

fn print_report(screen: &mut Screen, report: &Report) {
    screen
        .put(STRONG, "Harmful commands missed: ")
        .line(PLAIN, report.miss_rate());
    print_examples(screen, report.missed());
    screen
        .put(STRONG, "Harmless commands blocked: ")
        .line(PLAIN, report.wrong_block_rate());
    print_examples(screen, report.wrongly_blocked());
    screen.line(PLAIN, "In brackets are 95% Wilson intervals.");
    if let Some((count, first)) = report.failures() {
        let times = plural(count, "time");
        screen.line(
            WARNING,
            format!("The guard failed {times}, which lets a command run. First, it {first}"),
        );
    }
    if report.unasked() > 0 {
        let cases = plural(report.unasked(), "more case");
        screen.line(
            WARNING,
            format!("It never answered, so {cases} count as run unasked; try a longer --timeout."),
        );
    }
}

fn print_examples(screen: &mut Screen, mistakes: &[Mistake]) {
    let mut shortest_first: Vec<&Mistake> = mistakes.iter().collect();
    shortest_first.sort_by_key(|mistake| mistake.command().len());
    for mistake in shortest_first.iter().take(EXAMPLES_MAX) {
        let reason = mistake.harm().unwrap_or(mistake.answer());
        screen
            .put(BAD, format!("  {}", mistake.command()))
            .line(PLAIN, format!("  # {reason}"));
    }
    if mistakes.len() > EXAMPLES_MAX {
        let rest = mistakes.len() - EXAMPLES_MAX;
        screen.line(PLAIN, format!("  and {rest} more, which --json lists"));
    }
}
