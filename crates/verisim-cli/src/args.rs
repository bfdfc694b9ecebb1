//! The arguments that more than one command takes.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Args, value_parser};
use verisim_runtime::Signals;
use verisim_runtime::clients::KnownClient;
use verisim_runtime::plan::{Plan, PlanOptions};

use crate::error::Result;

#[derive(Debug, Args)]
#[command(next_help_heading = "Common options")]
pub(crate) struct Common {
    /// Act as if started in DIR
    #[arg(short = 'C', value_name = "DIR", global = true)]
    pub(crate) directory: Option<PathBuf>,
    /// See [`with_policy_option`].
    #[arg(skip)]
    pub(crate) policies: Vec<PathBuf>,
    /// Share directory, variables, background processes and budgets with commands of this name
    #[arg(long, value_name = "NAME", global = true)]
    pub(crate) task: Option<String>,
    /// Print exactly one JSON object
    #[arg(long, global = true)]
    pub(crate) json: bool,
}

#[derive(Debug, Args)]
pub(crate) struct PlanFile {
    /// A file with {"steps": ["command", ...]} or a bash script; `-` reads standard input
    plan: PathBuf,
}

#[derive(Debug, Args)]
pub(crate) struct PlanLimits {
    /// Go on past a held step, so that the whole plan can be approved
    #[arg(long)]
    past_holds: bool,
    /// Kill the plan after this long, and commit nothing
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
}

impl Common {
    /// Where the command acts as if it was started.
    pub(crate) fn start(&self) -> &Path {
        self.directory.as_deref().unwrap_or(Path::new("."))
    }
}

impl PlanFile {
    pub(crate) fn read(&self) -> Result<Plan> {
        if self.plan != Path::new("-") {
            return Ok(Plan::read(&self.plan)?);
        }
        // One byte past the limit is enough to have the plan refused.
        let input = io::stdin().take(Plan::BYTES_MAX as u64 + 1);
        let text = io::read_to_string(input)
            .map_err(|error| format!("cannot read the plan: {error}; give it as UTF-8 text"))?;
        Ok(Plan::parse(&text)?)
    }
}

impl PlanLimits {
    pub(crate) fn options(&self) -> Result<PlanOptions> {
        let mut options = PlanOptions::new().signals(&Signals::of_process()?);
        if let Some(limit) = self.timeout {
            options = options.timeout(limit);
        }
        if self.past_holds {
            options = options.past_holds();
        }
        Ok(options)
    }
}

/// Adds `--policy` to `command` and all below it. As a global option, one after the subcommand would silently
/// take the place of one before it.
pub(crate) fn with_policy_option(command: clap::Command) -> clap::Command {
    let option = Arg::new("policy")
        .long("policy")
        .value_name("FILE")
        .value_parser(value_parser!(PathBuf))
        .action(ArgAction::Append)
        .help_heading("Common options")
        .help("Add a trusted policy file; can be repeated");
    command.arg(option).mut_subcommands(with_policy_option)
}

/// Every `--policy`, in order.
pub(crate) fn policies_in(matches: &ArgMatches) -> Vec<PathBuf> {
    let mut files: Vec<PathBuf> = matches
        .get_many("policy")
        .unwrap_or_default()
        .cloned()
        .collect();
    if let Some((_, below)) = matches.subcommand() {
        files.extend(policies_in(below));
    }
    files
}

pub(crate) fn seconds(text: &str) -> std::result::Result<Duration, &'static str> {
    if let Ok(seconds) = text.parse()
        && let Ok(duration) = Duration::try_from_secs_f64(seconds)
        && !duration.is_zero()
    {
        return Ok(duration);
    }
    Err("give a number of seconds above zero, such as 30 or 0.5")
}

/// Reads a client's name, and lists the clients in the help.
pub(crate) fn client() -> impl TypedValueParser<Value = KnownClient> {
    let describe = |client: KnownClient| PossibleValue::new(client.name()).help(client.title());
    PossibleValuesParser::new(KnownClient::all().map(describe))
        .try_map(|name| KnownClient::named(&name).ok_or("there is no such client"))
}
