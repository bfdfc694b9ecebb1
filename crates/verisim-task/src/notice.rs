//! Tells the user that something has begun to wait, and the agent what the user has decided.

use std::fs::File;
use std::io::{Seek, Write};
use std::process::Command;

use rustix::fs::MemfdFlags;
use serde_json::json;
use verisim_gate::{Decision, Finding, Rule, Zone, printable};
use verisim_store::{Note, TaskId};

use crate::context::Context;
use crate::log::{Entry, Record};

const COMMAND_CHARS_MAX: usize = 100;
/// Older decisions are only counted.
const TOLD_MAX: usize = 5;

/// Starts the policy's `notify`, and does not wait for it. What the agent chose is never a part of its command line.
pub(crate) fn tell_user(context: &Context, entry: &Entry) {
    if let Some(program) = context.policy().notifier() {
        // The change waits whether or not this works, and `status` lists it.
        let _ = start(context, program, entry);
    }
}

fn start(context: &Context, program: &str, entry: &Entry) -> std::io::Result<()> {
    let id = &entry.heading.id;
    let workspace = context.scope();
    let mut objections = entry.trace.findings.clone();
    objections.retain(|finding| finding.severity() != Decision::Safe);
    let rule = objections
        .first()
        .map_or(entry.status.to_string(), |finding| finding.rule().into());
    let command = entry.heading.summary.in_words();
    let message =
        format!("Change {id:.8} waits in {workspace} ({rule}): {command:.COMMAND_CHARS_MAX$}");
    // Desktops and chats read these as markup.
    let message = printable(&message)
        .replace('<', "‹")
        .replace('>', "›")
        .replace('&', "＆");
    let details = json!({
        "id": id,
        "workspace": workspace,
        "task": entry.heading.task,
        "command": command,
        "findings": objections,
        "text": message,
    });
    let mut input = File::from(rustix::fs::memfd_create("notice", MemfdFlags::CLOEXEC)?);
    writeln!(input, "{details}")?;
    input.rewind()?;

    let policy = context.policy();
    let search_path = policy
        .places()
        .variable("PATH")
        .unwrap_or("/usr/bin:/bin".as_ref());
    // An agent can write programs there.
    let directories = std::env::split_paths(search_path)
        .filter(|directory| directory.is_absolute() && policy.zone(directory).0 != Zone::Inside);
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", &format!("{program} \"$@\""), "notify", &message])
        .current_dir("/")
        .env_clear()
        .envs(policy.places().variables().iter().cloned())
        .env(
            "PATH",
            std::env::join_paths(directories).unwrap_or_default(),
        )
        .stdin(input);
    verisim_sandbox::spawn_detached(shell)
}

/// Leaves word for the next command of `task`. The decision stands whether or not that works.
pub(crate) fn tell_agent(context: &Context, task: &TaskId, record: &Record, what: &str) {
    let text = format!(
        "The user has {what} change {:.8}: {:.COMMAND_CHARS_MAX$}",
        record.id(),
        record.command()
    );
    let _ = context
        .store()
        .task_news(task)
        .add(&[Note::Decided { text }]);
}

/// What has been left for `task`. Each thing is told once.
pub(crate) fn take_news(context: &Context, task: &TaskId) -> Vec<Finding> {
    let mut findings = Vec::new();
    for note in context.store().task_news(task).take().unwrap_or_default() {
        if let Note::Decided { text } = note {
            findings.push(Finding::new(Rule::Decided, text));
        }
    }
    let older = findings.len().saturating_sub(TOLD_MAX);
    if older > 0 {
        let count = Finding::new(
            Rule::Decided,
            format!("The user has decided on {older} earlier changes."),
        );
        findings.splice(..older, [count]);
    }
    findings
}
