//! `verisim init`, `record` and `verify`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use verisim_runtime::{
    Action, Attestation, Builder, Decision, Recording, Status, Verification, Workspace,
};

use crate::FAILED;
use crate::commands::Result;
use crate::outcome::{self, short};
use crate::terminal::{BAD, GOOD, PLAIN, STRONG, Screen, WARNING, plural, print_json};

#[derive(Debug, Args)]
pub(crate) struct Record {
    /// Go on from uncommitted work, by default the last, with its failures as feedback
    #[arg(long, value_name = "ID", require_equals = true)]
    resume: Option<Option<String>>,
    /// Treat the agent as claude, codex or gemini, whatever its program is called
    #[arg(long, value_name = "CLIENT")]
    profile: Option<String>,
    /// Take the goal from this file
    #[arg(long, value_name = "FILE")]
    goal: Option<PathBuf>,
    /// Stop the agent after this long, and keep its work uncommitted
    #[arg(long, value_name = "SECONDS", value_parser = crate::args::seconds)]
    timeout: Option<Duration>,
    /// The agent's program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "AGENT")]
    agent: Vec<OsString>,
}

#[derive(Debug, Args)]
pub(crate) struct Verify {
    /// Judge all that differs from this commit, by its goal
    #[arg(long, value_name = "GIT-REF")]
    base: Option<String>,
    /// Take the goal from this file
    #[arg(long, value_name = "FILE")]
    goal: Option<PathBuf>,
}

pub(crate) fn init(workspace: &Workspace, json: bool) -> Result<u8> {
    let done = workspace.init()?;
    if json {
        print_json(&done);
        return Ok(0);
    }
    let mut screen = Screen::output();
    let path = |name| format!("{}/{name}", done.directory());
    done.written()
        .iter()
        .for_each(|name| screen.put(GOOD, "wrote ").line(PLAIN, path(name)));
    done.kept()
        .iter()
        .for_each(|name| screen.put(WARNING, "kept  ").line(PLAIN, path(name)));
    match done.project() {
        _ if !done
            .written()
            .iter()
            .any(|name| name.ends_with("goal.yaml")) => {}
        "unknown" => screen.line(
            PLAIN,
            "No test runner was found. Give the goal a command that checks the work.",
        ),
        kind => {
            screen.line(
                PLAIN,
                format!("Detected: {kind}. Review the goal, then run `verisim record AGENT`."),
            );
            if !done.guards_tests() {
                let gap = "No tests were found, so an agent could weaken them. List them under `readonly`.";
                screen.put(WARNING, "warning ").line(PLAIN, gap);
            }
            if !done.counts_tests() {
                let gap = "This runner writes no JUnit report, so code that exits early with status 0 will pass. \
                           The goal's comments say how to stop that.";
                screen.put(WARNING, "warning ").line(PLAIN, gap);
            }
        }
    }
    if !done.written().is_empty() {
        screen.line(
            PLAIN,
            "Commit these files or have git ignore them: an agent cannot stash or check them out.",
        );
        screen.line(
            PLAIN,
            "A client with Verisim's hooks is held to the goal too, whenever it stops.",
        );
    }
    Ok(0)
}

pub(crate) fn record(builder: Builder, arguments: &Record, json: bool) -> Result<u8> {
    let workspace = arguments
        .goal
        .iter()
        .fold(builder, Builder::goal_file)
        .open()?;
    let agent = Action::program(&arguments.agent)
        .inherit_input()
        .signals(&verisim_runtime::Signals::of_process()?);
    let agent = if json {
        agent.inherit_output_as_errors()
    } else {
        agent.inherit_output()
    };
    let recording = Recording::new(arguments.timeout.into_iter().fold(agent, Action::timeout));
    let recording = match &arguments.resume {
        Some(Some(id)) => recording.resume(id),
        Some(None) => recording.resume_last(),
        None => recording,
    };
    let done = workspace.record(arguments.profile.iter().fold(recording, Recording::profile))?;
    match json {
        true => print_json(&done),
        false => explain(&mut Screen::errors(), &done),
    }
    Ok(match done.attestation() {
        Some(signed) if !signed.verified() => failure(signed),
        Some(_) if done.committed() => 0,
        _ => outcome::exit_status(done.outcome()),
    })
}

pub(crate) fn verify(builder: Builder, arguments: &Verify, json: bool) -> Result<u8> {
    let workspace = arguments
        .goal
        .iter()
        .fold(builder, Builder::goal_file)
        .open()?;
    let done = arguments
        .base
        .as_ref()
        .map_or_else(|| workspace.verify(), |base| workspace.verify_against(base))?;
    if json {
        print_json(&done);
    } else {
        let (mut screen, work) = (Screen::output(), done.outcome());
        done.attestation()
            .iter()
            .for_each(|signed| results(&mut screen, signed));
        let is_stopped = !done.committed() && work.verdict() != Decision::Safe;
        let (style, word) = match done.verified() {
            true if is_stopped => (WARNING, "the contracts hold, but the gate stopped the work"),
            true => (GOOD, "verified"),
            false => (BAD, "not verified"),
        };
        screen.put(style, word).line(
            PLAIN,
            match done.attestation().and_then(Attestation::base) {
                Some(base) => format!(
                    ": {} since {base:.12}",
                    plural(work.effects().len(), "effect")
                ),
                None => format!(": change {}, which is {}", short(work.id()), work.status()),
            },
        );
    }
    Ok(done
        .attestation()
        .filter(|signed| !signed.verified())
        .map_or(0, failure))
}

/// A contract that failed outweighs one that could not be checked.
fn failure(signed: &Attestation) -> u8 {
    if signed.judgement().undecided() {
        FAILED
    } else {
        1
    }
}

fn explain(screen: &mut Screen, done: &Verification) {
    done.attestation()
        .iter()
        .for_each(|signed| results(screen, signed));
    let (work, id) = (done.outcome(), short(done.outcome().id()));
    outcome::explain(screen, work);
    match work.status() {
        Status::Committed => {
            let effects = plural(work.effects().len(), "effect");
            screen.put(STRONG, "verisim: ").put(GOOD, "verified and committed");
            screen.line(PLAIN, format!(" as change {id}, with {effects}"));
        }
        Status::Rejected | Status::TimedOut | Status::Interrupted if !work.effects().is_empty() => screen
            .line(
                PLAIN,
                format!(
                    "Look with `verisim show {id}`, then go on with `verisim record --resume AGENT`, or \
                 `verisim approve {id}` or `verisim discard {id}`."
                ),
            ),
        _ => {}
    }
}

pub(crate) fn results(screen: &mut Screen, signed: &Attestation) {
    for contract in signed.judgement().outcomes() {
        let (style, word) = if contract.passed() {
            (GOOD, "passed ")
        } else {
            (BAD, "FAILED ")
        };
        screen
            .put(style, word)
            .put(STRONG, contract.name())
            .line(PLAIN, format!(": {}", contract.message()));
        outcome::list(screen, contract.paths(), "    ");
        outcome::list(screen, contract.tests(), "    ");
        contract
            .output()
            .lines()
            .for_each(|line| screen.put(PLAIN, "    | ").line(PLAIN, line));
    }
    signed
        .judgement()
        .warnings()
        .iter()
        .for_each(|warning| screen.put(WARNING, "warning ").line(PLAIN, warning));
}
