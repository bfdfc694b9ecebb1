//! `verisim record`

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use verisim_runtime::clients::KnownClient;
use verisim_runtime::{Action, Recording, Signals, Status, Verification};

use crate::args::{self, Common};
use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::contracts;
use crate::render::outcome::{self, short_id};
use crate::render::terminal::{GOOD, PLAIN, STRONG, Screen, plural, print_json};
use crate::{exit, open};

/// Run a whole agent on one stage, and commit its work only if the goal's contracts hold
#[derive(Debug, Args)]
#[command(after_help = exit::CONTRACTS_HELP)]
pub(crate) struct Record {
    /// Go on from uncommitted work, by default the last, with its failures as feedback
    #[arg(long, value_name = "ID", require_equals = true)]
    resume: Option<Option<String>>,
    #[arg(long, value_name = "CLIENT", help = profile_help())]
    profile: Option<String>,
    /// Take the goal from this file
    #[arg(long, value_name = "FILE")]
    goal: Option<PathBuf>,
    /// Stop the agent after this long, and keep its work uncommitted
    #[arg(long, value_name = "SECONDS", value_parser = args::seconds)]
    timeout: Option<Duration>,
    /// The agent's program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "AGENT")]
    agent: Vec<OsString>,
}

impl Command for Record {
    fn run(&self, context: &Context) -> Result<u8> {
        let mut builder = open::builder(&context.common);
        if let Some(file) = &self.goal {
            builder = builder.goal_file(file);
        }
        let workspace = builder.open()?;

        let verification = workspace.record(self.recording(&context.common)?)?;
        if context.common.json {
            print_json(&verification);
        } else {
            explain(&mut Screen::errors(), &verification);
        }
        Ok(match verification.attestation() {
            Some(attestation) if !attestation.verified() => exit::of_contracts(attestation),
            Some(_) if verification.committed() => exit::SUCCESS,
            _ => exit::of_outcome(verification.outcome()),
        })
    }
}

impl Record {
    fn recording(&self, common: &Common) -> Result<Recording> {
        let mut agent = Action::program(&self.agent)
            .inherit_input()
            .signals(&Signals::of_process()?);
        if common.json {
            agent = agent.inherit_output_as_errors();
        } else {
            agent = agent.inherit_output();
        }
        if let Some(limit) = self.timeout {
            agent = agent.timeout(limit);
        }

        let mut recording = Recording::new(agent);
        match &self.resume {
            Some(Some(id)) => recording = recording.resume(id),
            Some(None) => recording = recording.resume_last(),
            None => {}
        }
        if let Some(name) = &self.profile {
            recording = recording.profile(name);
        }
        Ok(recording)
    }
}

fn profile_help() -> String {
    let clients = KnownClient::choices();
    format!("Treat the agent as {clients}, whatever its program is called")
}

fn explain(screen: &mut Screen, verification: &Verification) {
    if let Some(attestation) = verification.attestation() {
        contracts::results(screen, attestation);
    }
    let work = verification.outcome();
    outcome::explain(screen, work);

    let id = short_id(work.id());
    match work.status() {
        Status::Committed => {
            let effects = plural(work.effects().len(), "effect");
            screen
                .put(STRONG, "verisim: ")
                .put(GOOD, "verified and committed")
                .line(PLAIN, format!(" as change {id}, with {effects}"));
        }
        Status::Rejected | Status::TimedOut | Status::Interrupted if !work.effects().is_empty() => {
            let choices = format!(
                "Look with `verisim show {id}`, then go on with `verisim record --resume AGENT`, \
                 or `verisim approve {id}` or `verisim discard {id}`."
            );
            screen.line(PLAIN, choices);
        }
        _ => {}
    }
}
