//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};

use crate::audit::Audit;
use crate::clients::{Client, Install};
use crate::contracts::{Record, Verify};
use crate::evidence::Evidence;
use crate::network::Allow;

const STATUSES: &str = "\
Exit status: the command's own if it was safe; 120 unsafe; 121 held; 124 timed out;
125 if Verisim could not do its job, in which case nothing changed.";

const CHECK_STATUSES: &str = "\
Exit status: 0 if every contract holds, 1 if one fails, 125 if they could not be checked.
Where they hold and the gate stops recorded work, 120 if it is unsafe and 121 if it is held.";

/// Runs an agent's commands on a stage, judges what they really did, and commits only what is safe.
#[derive(Debug, Parser)]
#[command(name = "verisim", version, after_help = STATUSES)]
pub(crate) struct Cli {
    #[command(flatten)]
    pub(crate) common: Common,
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Common options")]
pub(crate) struct Common {
    /// Act as if started in DIR
    #[arg(short = 'C', value_name = "DIR", global = true)]
    pub(crate) directory: Option<PathBuf>,
    /// Add a trusted policy file
    #[arg(long, value_name = "FILE", global = true)]
    pub(crate) policy: Option<PathBuf>,
    /// Share directory, variables, background processes and budgets with commands of this name
    #[arg(long, value_name = "NAME", global = true)]
    pub(crate) task: Option<String>,
    /// Print exactly one JSON object
    #[arg(long, global = true)]
    pub(crate) json: bool,
}

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Stage a command, judge its effects, and commit them if they are safe
    #[command(after_help = STATUSES)]
    Exec(Exec),
    #[command(flatten)]
    Plans(crate::plans::Command),
    /// Write a goal and a policy that suit this project; nothing is overwritten
    Init,
    /// Run a whole agent on one stage, and commit its work only if the goal's contracts hold
    #[command(after_help = CHECK_STATUSES)]
    Record(Record),
    /// Judge the last recorded work again, or the working tree against a git commit
    #[command(after_help = CHECK_STATUSES)]
    Verify(Verify),
    /// Put the gate in front of an agent client, by adding hooks to its settings
    Install(Install),
    /// Answer one event of an agent client, from standard input; `install` sets this up
    Hook { client: Client },
    /// Serve an agent's tools over the Model Context Protocol, on standard input and output
    Mcp,
    /// List what has been done in this workspace, newest first
    Log {
        /// Only changes to this file or directory
        path: Option<PathBuf>,
        /// Only those that wait to be approved or discarded
        #[arg(long, conflicts_with = "path")]
        held: bool,
        /// How many to list
        #[arg(short = 'n', long, default_value_t = 30)]
        count: usize,
    },
    /// Show one change with its diff
    Show {
        /// The change's id, or the start of it
        id: String,
    },
    /// Commit a held change as it was staged, without running it again
    Approve {
        /// The change's id, or the start of it
        id: String,
        /// Leave out every path that was objected to, and judge the rest anew
        #[arg(long, conflicts_with = "without")]
        rest: bool,
        /// Leave out this path, relative to the workspace, and judge the rest anew
        #[arg(long, value_name = "PATH")]
        without: Vec<PathBuf>,
    },
    /// Throw away a change that has not committed
    Discard {
        /// The change's id, or the start of it
        id: String,
    },
    /// Reverse a committed change
    Undo {
        /// The change's id; by default, the newest that is neither an undo nor undone
        id: Option<String>,
    },
    /// Let commands reach a host; without one, list what has been granted
    Allow(Allow),
    /// Reopen the task's network after it has read a sensitive file
    Reopen,
    /// End the task: stop its background processes and close its ledger
    End,
    /// Measure a guard for Claude Code against what commands really do
    Audit(Audit),
    /// Check that this machine can run the sandbox, and say how to fix it if not
    Doctor,
    /// Let this workspace's policy, as it is now, loosen the defaults
    Trust,
    /// Remove old undo data and abandoned stages; held changes stay
    Gc,
    /// Check, export or report on the signed log
    #[command(subcommand)]
    Evidence(Evidence),
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
}

#[derive(Debug, Args)]
pub(crate) struct Exec {
    /// A bash script
    #[arg(short = 'c', value_name = "SCRIPT", allow_hyphen_values = true)]
    #[arg(required_unless_present = "arguments", conflicts_with = "arguments")]
    pub(crate) script: Option<OsString>,
    /// Judge the command, and keep nothing of it
    #[arg(long)]
    pub(crate) dry_run: bool,
    /// Kill the command after this long, and commit nothing
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub(crate) timeout: Option<Duration>,
    /// Start here, and neither take nor leave the task's directory and variables
    #[arg(long = "in", value_name = "DIR")]
    pub(crate) start: Option<PathBuf>,
    /// Write the directory in which the script ended to this file
    #[arg(long, value_name = "FILE", requires = "start")]
    pub(crate) directory_to: Option<PathBuf>,
    /// A program and its arguments, after `--`
    #[arg(trailing_var_arg = true, value_name = "ARGV")]
    pub(crate) arguments: Vec<OsString>,
}

pub(crate) fn seconds(text: &str) -> Result<Duration, &'static str> {
    let duration = text
        .parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    duration
        .filter(|duration| !duration.is_zero())
        .ok_or("give a number of seconds above zero, such as 30 or 0.5")
}
