//! `verisim verify`

use std::path::PathBuf;

use clap::Args;
use verisim_runtime::{Attestation, Decision, Verification};

use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::contracts;
use crate::render::outcome::short_id;
use crate::render::terminal::{BAD, GOOD, PLAIN, Screen, WARNING, plural, print_json};
use crate::{exit, open};

/// Judge the last recorded work again, or the working tree against a git commit
#[derive(Debug, Args)]
#[command(after_help = exit::CONTRACTS_HELP)]
pub(crate) struct Verify {
    /// Judge all that differs from this commit, by its goal
    #[arg(long, value_name = "GIT-REF")]
    base: Option<String>,
    /// Take the goal from this file
    #[arg(long, value_name = "FILE")]
    goal: Option<PathBuf>,
}

impl Command for Verify {
    fn run(&self, context: &Context) -> Result<u8> {
        let mut builder = open::builder(&context.common);
        if let Some(file) = &self.goal {
            builder = builder.goal_file(file);
        }
        let workspace = builder.open()?;

        let verification = match &self.base {
            Some(base) => workspace.verify_against(base)?,
            None => workspace.verify()?,
        };
        if context.common.json {
            print_json(&verification);
        } else {
            explain(&mut Screen::output(), &verification);
        }
        Ok(match verification.attestation() {
            Some(attestation) => exit::of_contracts(attestation),
            None => exit::SUCCESS,
        })
    }
}

fn explain(screen: &mut Screen, verification: &Verification) {
    if let Some(attestation) = verification.attestation() {
        contracts::results(screen, attestation);
    }

    let work = verification.outcome();
    if !verification.verified() {
        screen.put(BAD, "not verified");
    } else if !verification.committed() && work.verdict() != Decision::Safe {
        screen.put(WARNING, "the contracts hold, but the gate stopped the work");
    } else {
        screen.put(GOOD, "verified");
    }

    let subject = match verification.attestation().and_then(Attestation::base) {
        Some(base) => format!(
            "{} since {base:.12}",
            plural(work.effects().len(), "effect")
        ),
        None => format!("change {}, which is {}", short_id(work.id()), work.status()),
    };
    screen.line(PLAIN, format!(": {subject}"));
}
