//! Each command, as a call to the library and a way to show its answer.

use std::mem::ManuallyDrop;
use std::path::Path;

use serde_json::json;
use verisim_runtime::{Builder, Outcome, Record, Status, Workspace, is_inside_stage};

use crate::args::{Cli, Command, Common};
use crate::outcome::{self, short};
use crate::terminal::{BAD, GOOD, PLAIN, STRONG, Screen, WARNING, plural, print_json};
use crate::{clients, contracts, evidence, exec, history, nested, network};

pub(crate) type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const RECENT_CHANGES: usize = 10;

/// Returns the exit status.
pub(crate) fn dispatch(cli: &Cli) -> Result<u8> {
    let json = cli.common.json;
    let open = || builder(&cli.common).open();
    match &cli.command {
        Command::Hook { client } => Ok(clients::hook(*client, &cli.common)),
        Command::Completions { shell } => crate::manual::completions(*shell),
        Command::Man => crate::manual::man(),
        Command::Exec(arguments) if is_inside_stage() => nested::exec(&cli.common, arguments),
        _ if is_inside_stage() => Err(
            "this is a person's command, and does not work inside a stage; run it outside".into(),
        ),
        Command::Install(arguments) => clients::install(arguments, &cli.common),
        Command::Mcp => crate::mcp::serve(&cli.common),
        Command::Init => contracts::init(&open()?, json),
        Command::Record(arguments) => contracts::record(builder(&cli.common), arguments, json),
        Command::Verify(arguments) => contracts::verify(builder(&cli.common), arguments, json),
        // Exiting closes it sooner than dropping would.
        Command::Exec(arguments) => exec::run(&ManuallyDrop::new(open()?), arguments, json),
        Command::Plans(command) => crate::plans::run(&open()?, command, json),
        Command::Log {
            held: true, count, ..
        } => Ok(history::log(
            &Vec::from_iter(open()?.waiting()?.into_iter().take(*count)),
            json,
        )),
        Command::Log {
            path: None, count, ..
        } => Ok(history::log(&open()?.history(*count)?, json)),
        Command::Log {
            path: Some(path),
            count,
            ..
        } => Ok(history::log(&open()?.history_of(path, *count)?, json)),
        Command::Show { id } => history::show(&open()?, id, json),
        Command::Approve { id, rest: true, .. } => Ok(settled(
            &open()?.approve_rest(id)?,
            "committed the rest as",
            json,
        )),
        Command::Approve { id, without, .. } if without.is_empty() => {
            Ok(settled(&open()?.approve(id)?, "committed", json))
        }
        Command::Approve { id, without, .. } => Ok(settled(
            &open()?.approve_without(id, without)?,
            "committed the rest as",
            json,
        )),
        Command::Discard { id } => Ok(settled(&open()?.discard(id)?, "discarded", json)),
        Command::Undo { id: Some(id) } => Ok(settled(&open()?.undo(id)?, "undone, as", json)),
        Command::Undo { id: None } => Ok(settled(&open()?.undo_last()?, "undone, as", json)),
        Command::Allow(arguments) => network::allow(
            &if arguments.always {
                open()?
            } else {
                open_task(&cli.common)?
            },
            arguments,
            json,
        ),
        Command::Reopen => network::reopen(&open_task(&cli.common)?, json),
        Command::End => end(&open_task(&cli.common)?, json),
        Command::Audit(arguments) => crate::audit::run(&cli.common, arguments),
        Command::Doctor => Ok(doctor(builder(&cli.common), json)),
        Command::Trust => trust(&mut open()?, json),
        Command::Evidence(command) => evidence::run(builder(&cli.common), command, json),
        Command::Gc => gc(&open()?, json),
    }
}

pub(crate) fn builder(common: &Common) -> Builder {
    builder_in(common.directory.as_deref().unwrap_or(".".as_ref()), common)
}

pub(crate) fn builder_in(directory: &Path, common: &Common) -> Builder {
    let mut builder = Workspace::builder(directory);
    if let Some(file) = &common.policy {
        builder = builder.policy_file(file);
    }
    if let Some(name) = &common.task {
        builder = builder.task(name);
    }
    // An agent that could replace this program would be its own guard next time.
    std::env::current_exe()
        .into_iter()
        .fold(builder, Builder::protect)
}

/// An agent client's conversation is a task whose name the user has never seen, so it is easily missed.
fn open_task(common: &Common) -> Result<Workspace> {
    let workspace = builder(common).open()?;
    if common.task.is_none() && !common.json {
        let history = workspace.history(RECENT_CHANGES).unwrap_or_default();
        if let Some(name) = history
            .iter()
            .find(|record| record.actor() == "agent")
            .and_then(Record::task)
        {
            let hint = format!(
                "verisim: this is the unnamed task. For the one that worked here last, give `--task {}`.",
                clients::quoted(name)
            );
            Screen::errors().line(WARNING, hint);
        }
    }
    Ok(workspace)
}

fn settled(outcome: &Outcome, done: &str, json: bool) -> u8 {
    if json {
        print_json(outcome);
    } else {
        if matches!(outcome.status(), Status::Committed | Status::Discarded) {
            let mut screen = Screen::output();
            screen.line(GOOD, format!("{done} change {}", short(outcome.id())));
            outcome::effects(&mut screen, outcome.effects());
        }
        let remarks: Vec<_> = outcome
            .findings()
            .iter()
            .filter(|finding| finding.severity() == verisim_runtime::Decision::Safe)
            .cloned()
            .collect();
        match outcome.committed() {
            true => outcome::findings(&mut Screen::errors(), &remarks, "verisim: "),
            false => outcome::explain(&mut Screen::errors(), outcome),
        }
    }
    outcome::exit_status(outcome)
}

fn end(workspace: &Workspace, json: bool) -> Result<u8> {
    let last_writes = workspace.end()?;
    if json {
        print_json(&json!({ "ended": true, "background": last_writes }));
    } else {
        last_writes
            .iter()
            .for_each(|outcome| outcome::explain(&mut Screen::errors(), outcome));
        Screen::output().line(PLAIN, "The task has ended.");
    }
    Ok(0)
}

fn doctor(builder: Builder, json: bool) -> u8 {
    let root = builder
        .clone()
        .open()
        .ok()
        .map(|workspace| workspace.root().to_path_buf());
    let mut checks = builder.diagnose();
    checks.extend(clients::diagnose(root.as_deref()));
    let passed = checks.iter().all(|check| check.passed());
    if json {
        print_json(&json!({ "passed": passed, "checks": checks }));
    } else {
        let mut screen = Screen::output();
        for check in &checks {
            let (style, word) = if check.passed() {
                (GOOD, "ok    ")
            } else {
                (BAD, "FAILED")
            };
            screen
                .put(style, word)
                .put(STRONG, format!(" {:10}", check.name()));
            check
                .message()
                .lines()
                .for_each(|line| screen.line(PLAIN, line));
        }
    }
    u8::from(!passed)
}

fn trust(workspace: &mut Workspace, json: bool) -> Result<u8> {
    let keys = workspace.trust()?;
    let effect = if keys.is_empty() {
        "It loosens nothing.".into()
    } else {
        format!("Now in force: {}.", keys.join(", "))
    };
    match json {
        true => print_json(&json!({ "trusted": true, "keys": keys })),
        false => Screen::output().line(
            PLAIN,
            format!("Trusted .verisim/policy.yaml until it next changes. {effect}"),
        ),
    }
    Ok(0)
}

fn gc(workspace: &Workspace, json: bool) -> Result<u8> {
    let collected = workspace.gc()?;
    let (changes, stages) = (
        plural(collected.changes(), "change"),
        plural(collected.stages(), "stage"),
    );
    match json {
        true => print_json(&collected),
        false => Screen::output().line(
            PLAIN,
            format!(
                "Removed {changes} ({} KiB) and {stages}.",
                collected.bytes() / 1024
            ),
        ),
    }
    Ok(0)
}
