//! Splits a script into steps.

use std::ops::RangeInclusive;

use verisim_shell::{Step, Ties};

use crate::PlanError;
use crate::error::excerpt;

const SHELLS: [&str; 4] = ["bash", "sh", "dash", "ash"];
/// Between commands that share a step, so that a failure still ends the plan. It leaves `$_` and `PIPESTATUS` alone.
const OR_END: &str = "\ncase $? in 0) ;; *) exit ;; esac\n";

pub(crate) fn steps(script: &str) -> Result<Vec<String>, PlanError> {
    // Bash would take the first for one long line, and run what the second prints.
    if script.contains('\r') && !script.contains('\n') {
        return Err(PlanError::invalid(
            "the script's lines end in CR alone; save it with LF or CRLF",
        ));
    }
    if script.trim_start().starts_with("```") {
        return Err(PlanError::invalid(
            "the plan is in a Markdown code fence; remove the lines with ```",
        ));
    }
    let options = interpreter_options(script)?;
    let commands = Step::split(script).map_err(PlanError::invalid)?;
    let mut steps = join_by_shell(&commands);
    if let Some((options, first)) = options.zip(steps.first_mut()) {
        first.insert_str(0, &format!("set {options}; "));
    }
    Ok(steps)
}

pub(crate) fn check(step: &str) -> Result<(), String> {
    Step::parse(step)
        .map(drop)
        .map_err(|error| format!("cannot be used: {error}"))
}

/// Whether `step` expands `BASH_SOURCE`.
pub(crate) fn uses_source(step: &str) -> bool {
    Step::parse(step).is_ok_and(|step| step.ties().uses_source_path)
}

/// The `-eu` of `#!/bin/bash -eu`.
fn interpreter_options(script: &str) -> Result<Option<String>, PlanError> {
    let Some(line) = script
        .lines()
        .next()
        .and_then(|line| line.strip_prefix("#!"))
    else {
        return Ok(None);
    };
    let is_shell = |word: &str| {
        word.rsplit('/')
            .next()
            .is_some_and(|name| SHELLS.contains(&name))
    };
    let mut words = line.split_whitespace().skip_while(|word| !is_shell(word));
    words.next().ok_or_else(|| {
        PlanError::invalid(format!(
            "the script is for {}; write it in bash, or make a step that runs it",
            excerpt(line, 60)
        ))
    })?;
    let is_option =
        |word: &&str| *word == "pipefail" || word.chars().all(|letter| "-efouvx".contains(letter));
    Ok(Some(words.filter(is_option).collect::<Vec<_>>().join(" "))
        .filter(|options| options.len() > 1))
}

/// Each step has a shell of its own, so commands share a step if they need the same jobs, `$$`, `$_` or `PIPESTATUS`.
fn join_by_shell(commands: &[Step]) -> Vec<String> {
    let ties: Vec<Ties> = commands.iter().map(Step::ties).collect();
    let shared = [sharing_jobs(&ties), sharing_process_id(&ties)];
    let mut steps: Vec<String> = Vec::new();
    for (index, command) in commands.iter().enumerate() {
        let continues =
            |span: &RangeInclusive<usize>| *span.start() < index && index <= *span.end();
        let is_joined = ties[index].uses_previous_command || shared.iter().flatten().any(continues);
        match steps.last_mut() {
            Some(step) if is_joined => step.extend([OR_END, command.text()]),
            _ => steps.push(command.text().into()),
        }
    }
    steps
}

/// From the first command that starts a job to the last that uses one.
fn sharing_jobs(commands: &[Ties]) -> Option<RangeInclusive<usize>> {
    let first = commands.iter().position(|ties| ties.starts_job)?;
    let last = commands.iter().rposition(|ties| ties.uses_jobs)?;
    Some(first..=last)
}

/// From the first `$$` to the last, or to the end if a function or a trap has one.
fn sharing_process_id(commands: &[Ties]) -> Option<RangeInclusive<usize>> {
    let first = commands.iter().position(|ties| ties.uses_process_id)?;
    if commands
        .iter()
        .any(|ties| ties.uses_process_id && ties.defers_code)
    {
        return Some(first..=commands.len());
    }
    let last = commands.iter().rposition(|ties| ties.uses_process_id)?;
    Some(first..=last)
}
