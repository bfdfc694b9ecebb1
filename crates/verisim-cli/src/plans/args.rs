//! The command line of `preview`, `run`, `do` and `train`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand, ValueEnum};

use crate::args::seconds;

const KEYS: &str = "\
Keys come from OPENAI_API_KEY or ANTHROPIC_API_KEY. The planner is sent your words, the names of files
that are neither hidden nor sensitive, and why earlier plans were stopped; never contents or output.

Example: verisim do --planner openai --endpoint http://localhost:11434/v1 --model qwen3 \"sort the notes by year\"";

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Show what each step of a plan would do; nothing changes and nothing is sent
    Preview(Preview),
    /// Run a plan, judged after every step, and commit all of it or nothing
    Run(Run),
    /// Have a language model turn words into a plan, and run that
    #[command(after_help = KEYS)]
    Do(Do),
    /// Teach the model that previews plans what commands have done in this workspace
    Train,
}

#[derive(Debug, Args)]
pub(crate) struct Run {
    /// A file with {"steps": ["command", ...]} or a bash script; `-` reads standard input
    pub(super) plan: PathBuf,
    #[command(flatten)]
    pub(super) limits: Limits,
}

#[derive(Debug, Args)]
pub(crate) struct Preview {
    #[command(flatten)]
    pub(super) run: Run,
    /// Also run a step that is proved harmless, with this chance from 0 to 1
    #[arg(
        long,
        value_name = "R",
        default_value_t = 0.0,
        allow_negative_numbers = true
    )]
    pub(super) rho: f64,
    /// Ask only the model: nothing runs, and the verdict is `unverified`
    #[arg(long)]
    pub(super) model_only: bool,
}

#[derive(Debug, Args)]
pub(super) struct Limits {
    /// Go on past a held step, so that the whole plan can be approved
    #[arg(long)]
    pub(super) past_holds: bool,
    /// Kill the plan after this long, and commit nothing
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub(super) timeout: Option<Duration>,
}

#[derive(Debug, Args)]
pub(crate) struct Do {
    /// What is to be done
    #[arg(required = true)]
    pub(super) words: Vec<String>,
    /// The kind of planner [env: VERISIM_PLANNER]
    #[arg(long, value_name = "KIND")]
    pub(super) planner: Option<Kind>,
    /// The model's name; for `local`, a hub name or a folder [env: VERISIM_PLANNER_MODEL]
    #[arg(long, value_name = "NAME")]
    pub(super) model: Option<String>,
    /// The API's base URL, if not the provider's own [env: OPENAI_BASE_URL or ANTHROPIC_BASE_URL]
    #[arg(long, value_name = "URL")]
    pub(super) endpoint: Option<String>,
    /// How many plans to ask for at most
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    pub(super) attempts: u8,
    /// Preview the plan instead of running it
    #[arg(long)]
    pub(super) dry_run: bool,
    #[command(flatten)]
    pub(super) limits: Limits,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(super) enum Kind {
    /// Any OpenAI-compatible endpoint: OpenAI, Ollama, llama.cpp, vLLM
    Openai,
    /// Anthropic's Messages API
    Anthropic,
    /// A model run in this process, if built with the feature `local-planner`
    Local,
}
