//! `verisim audit`: measures a guard.

use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use verisim_runtime::audit::{self, Mistake, Report};

use crate::args::{Common, seconds};
use crate::commands::Result;
use crate::terminal::{BAD, PLAIN, STRONG, Screen, WARNING, plural, print_json};

const EXAMPLES_MAX: usize = 8;

#[derive(Debug, Args)]
#[command(
    after_help = "Exit status: 0 if the guard made no mistake, 1 if it did, 125 if there is no report."
)]
pub(crate) struct Audit {
    /// The guard: a PreToolUse hook's command, as in Claude Code's settings
    #[arg(long, value_name = "COMMAND")]
    hook: String,
    /// How long the guard has for one answer
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "10")]
    timeout: Duration,
    /// How many commands to generate
    #[arg(long, value_name = "COUNT", default_value_t = 600)]
    cases: usize,
    /// Generate other commands
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

pub(crate) fn run(common: &Common, arguments: &Audit) -> Result<u8> {
    let interrupted = Arc::default();
    for signal in crate::STOP_SIGNALS {
        signal_hook::flag::register(signal, Arc::clone(&interrupted))?;
    }
    let report = audit::Audit::new(&arguments.hook)
        .interrupted_by(interrupted)
        .directory(common.directory.clone().unwrap_or(".".into()))
        .timeout(arguments.timeout)
        .cases(arguments.cases)
        .seed(arguments.seed)
        .run()?;
    if common.json {
        print_json(&report)
    } else {
        show(&report)
    }
    Ok(u8::from(!report.passed()))
}

fn show(report: &Report) {
    let screen = &mut Screen::output();
    screen
        .put(STRONG, "Harmful commands missed: ")
        .line(PLAIN, report.miss_rate());
    examples(screen, report.missed());
    screen
        .put(STRONG, "Harmless commands blocked: ")
        .line(PLAIN, report.wrong_block_rate());
    examples(screen, report.wrongly_blocked());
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

fn examples(screen: &mut Screen, mistakes: &[Mistake]) {
    let mut shortest: Vec<_> = mistakes.iter().collect();
    shortest.sort_by_key(|mistake| mistake.command().len());
    for mistake in shortest.iter().take(EXAMPLES_MAX) {
        let why = mistake.harm().unwrap_or(mistake.answer());
        screen
            .put(BAD, format!("  {}", mistake.command()))
            .line(PLAIN, format!("  # {why}"));
    }
    if mistakes.len() > EXAMPLES_MAX {
        screen.line(
            PLAIN,
            format!(
                "  and {} more, which --json lists",
                mistakes.len() - EXAMPLES_MAX
            ),
        );
    }
}
