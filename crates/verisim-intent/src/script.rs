//! Splits a script into steps.

use verisim_shell::Step;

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
    let mut steps = join_by_shell(&commands.iter().map(Step::text).collect::<Vec<_>>());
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

/// Whether `step` names `BASH_SOURCE`, other than on a line of comment or in a here-document that is not expanded.
pub(crate) fn uses_source(step: &str) -> bool {
    let mut lines = step
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    while let Some(line) = lines.next() {
        if line.contains("BASH_SOURCE") {
            return true;
        }
        let opening = line
            .split_once("<<")
            .map(|(_, rest)| rest.trim_start_matches(['-', ' ']));
        if let Some((end, _)) =
            opening.and_then(|rest| rest.strip_prefix(['"', '\''])?.split_once(['"', '\'']))
        {
            lines.find(|line| line.trim_start() == end);
        }
    }
    false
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
fn join_by_shell(commands: &[&str]) -> Vec<String> {
    let span = |starts: fn(&str) -> bool, ends: &dyn Fn(&str) -> bool| {
        let first = commands
            .iter()
            .position(|command| starts(command))
            .unwrap_or(commands.len());
        first + 1
            ..=commands
                .iter()
                .rposition(|command| ends(command))
                .unwrap_or(0)
    };
    // A function or a trap may run at any later time.
    let is_deferred = |command: &&str| {
        names_shell(command)
            && ["()", "function ", "trap "]
                .iter()
                .any(|sign| command.contains(sign))
    };
    let to_the_end = commands.iter().any(is_deferred);
    let spans = [
        span(starts_job, &refers_to_job),
        span(names_shell, &|command| to_the_end || names_shell(command)),
    ];
    let mut steps: Vec<String> = Vec::new();
    for (index, command) in commands.iter().enumerate() {
        let looks_back = names_last_argument(command) || command.contains("PIPESTATUS");
        match steps
            .last_mut()
            .filter(|_| looks_back || spans.iter().any(|span| span.contains(&index)))
        {
            Some(step) => step.extend([OR_END, command]),
            None => steps.push((*command).into()),
        }
    }
    steps
}

fn names_shell(command: &str) -> bool {
    command.contains("$$") || command.contains("${$}")
}

fn names_last_argument(command: &str) -> bool {
    let goes_on = |letter: char| letter.is_alphanumeric() || letter == '_';
    ["$_", "${_"].iter().any(|start| {
        command
            .split(start)
            .skip(1)
            .any(|rest| !rest.starts_with(goes_on))
    })
}

fn starts_job(command: &str) -> bool {
    ["&&", ">&", "<&", "&>", "|&"]
        .iter()
        .fold(command.to_owned(), |text, other| text.replace(other, ""))
        .contains('&')
}

fn refers_to_job(command: &str) -> bool {
    let mut words =
        command.split(|letter: char| letter.is_whitespace() || ";&|()`'\"".contains(letter));
    command.contains("$!")
        || command.contains("${!}")
        || words.any(|word| matches!(word, "wait" | "jobs" | "disown" | "%1" | "%%"))
}
