//! Diagnoses the machine by doing for real what a command needs.

use std::path::PathBuf;

use serde::Serialize;
use verisim_exec::{Job, Layout, Stage, Work};
use verisim_sandbox::{Host, LimitMechanism};
use verisim_store::Task;

use crate::context::Context;
use crate::error::{Error, ErrorKind};
use crate::ledger::{self, repair};

const DAMAGED_SHOWN_MAX: usize = 10;

/// One finding of [`Builder::diagnose`](crate::Builder::diagnose).
#[derive(Clone, Debug, Serialize)]
pub struct Diagnosis {
    name: &'static str,
    passed: bool,
    message: String,
}

impl Diagnosis {
    /// A check of your own, to show beside Verisim's.
    pub fn new(name: &'static str, result: Result<String, impl std::fmt::Display>) -> Self {
        Self {
            name,
            passed: result.is_ok(),
            message: result.unwrap_or_else(|error| error.to_string()),
        }
    }

    /// What was checked.
    pub fn name(&self) -> &str {
        self.name
    }

    /// Whether commands can run as far as this goes.
    pub fn passed(&self) -> bool {
        self.passed
    }

    /// What holds, or the cause and the fix.
    pub fn message(&self) -> &str {
        &self.message
    }
}

/// `opened` is the workspace, or why it could not be opened.
pub(crate) fn diagnose(opened: Result<Context, Error>) -> Vec<Diagnosis> {
    let passed = |name, message| Diagnosis {
        name,
        passed: true,
        message,
    };
    let mut checks = match Host::probe() {
        Ok(host) => vec![
            passed("landlock", describe_landlock(&host)),
            passed("limits", describe_limits(&host)),
            Diagnosis::new("seccomp", describe_seccomp(&host)),
        ],
        Err(error) => vec![Diagnosis::new("landlock", Err(error))],
    };
    match opened {
        Ok(context) => checks.extend([
            Diagnosis::new("workspace", check_workspace(&context)),
            passed("policy", describe_policy(&context)),
            Diagnosis::new("state", check_state(&context)),
            Diagnosis::new("sandbox", check_sandbox(&context)),
        ]),
        Err(error) => checks.push(Diagnosis::new("workspace", Err(error))),
    }
    checks
}

fn describe_landlock(host: &Host) -> String {
    let sockets = if host.landlock_guards_sockets() {
        "host sockets are closed"
    } else {
        "host sockets that exist when a command starts are hidden; from ABI 9 all are closed"
    };
    format!("ABI {} enforced; {sockets}", host.landlock_abi())
}

fn describe_seccomp(host: &Host) -> Result<String, verisim_sandbox::Error> {
    let text = if host.can_listen()? {
        "system calls are filtered and noted"
    } else {
        "system calls are filtered, but another program has the one listener, as under WSL's mirrored networking. So only `mv` \
         can rename an old directory, your `flock` excludes no command, and none runs beside background processes or with an allowed host"
    };
    Ok(text.into())
}

fn describe_limits(host: &Host) -> String {
    let each = if host.memory_mechanism() == LimitMechanism::Rlimit {
        " (for each process)"
    } else {
        ""
    };
    format!(
        "memory by {}{each}, processes by {}",
        host.memory_mechanism(),
        host.process_mechanism()
    )
}

fn describe_policy(context: &Context) -> String {
    let mut text = String::from("the defaults");
    for path in context.policies.files() {
        text += &format!(" and {path:?}");
    }
    for remark in context.policies.remarks() {
        text += &format!(". {}", remark.message().trim_end_matches('.'));
    }
    text
}

fn check_workspace(context: &Context) -> Result<String, Error> {
    context.policies.check_workspace()?;
    Ok(format!("{:?}", context.root()))
}

/// Reads all that is stored, and repairs what it can.
fn check_state(context: &Context) -> Result<String, Error> {
    let (lock, aside) = ledger::lock_soundly(context)?;
    let found = repair::check_and_repair(&lock)?;
    let events = context.store().with_log(|log| log.size())?;
    let mut text = format!("{:?}, with {events} signed events", context.store().root());
    for path in aside {
        text += &format!("; a damaged database was replaced, and you may remove {path:?}");
    }
    if found.indexed > 0 {
        text += &format!(
            "; {} stored changes are in the ledger again, and marks are forgotten",
            found.indexed
        );
    }
    if found.signed > 0 {
        text += &format!(
            "; {} stored changes were missing from the log, and are signed as found",
            found.signed
        );
    }
    if found.pruned > 0 {
        text += &format!(
            "; the damaged undo data of {} changes was dropped",
            found.pruned
        );
    }
    if found.damaged.is_empty() {
        return Ok(text);
    }
    let describe = |(id, path): &(String, Option<PathBuf>)| match path {
        Some(path) => format!("{:?} in change {id}", context.policy().show(path)),
        None => format!("the manifest of change {id}"),
    };
    let shown: Vec<String> = found
        .damaged
        .iter()
        .take(DAMAGED_SHOWN_MAX)
        .map(describe)
        .collect();
    let problem = format!(
        "{text}; {} held or kept files are damaged, such as {}. Restore the state directory from a backup, or give \
         them up with `verisim discard ID` or `verisim dismiss ID`",
        found.damaged.len(),
        shown.join(", ")
    );
    Err(Error::new(ErrorKind::Storage, problem))
}

/// Runs a command that does nothing.
fn check_sandbox(context: &Context) -> Result<String, Error> {
    let runner = &context.runner;
    let mut stage = Stage::start(runner, &mut Layout::new(&context.runner)?)?;
    let job = Job::new(Work::Shell("true".into()));
    let ran = verisim_exec::perform(
        runner,
        &mut stage,
        &Task::new(context.root(), None)?,
        &job,
        None,
    )?;
    if ran.exit.status != 0 {
        let errors = String::from_utf8_lossy(&ran.stderr);
        let problem = format!(
            "bash does not run inside: {}; install it, and check PATH",
            errors.trim()
        );
        return Err(Error::new(ErrorKind::Sandbox, problem));
    }
    let place = if stage.is_in_memory() {
        "in memory, since the state's file system cannot hold one"
    } else {
        "on disk"
    };
    Ok(format!(
        "namespaces, overlays, Landlock and seccomp all work; stages lie {place}"
    ))
}
