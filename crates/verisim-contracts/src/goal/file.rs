//! Reads the contracts of a goal file, or says on which line it is wrong and how to mend it.

use std::path::PathBuf;
use std::time::Duration;

use verisim_shell::{Step, quote};

use super::yaml::{Fields, Node, Value};
use super::{Clause, GoalError};
use crate::Check;
use crate::contracts::{ExitCode, Readonly, Run, Scope, Tests};
use crate::pattern::Pattern;
use crate::sight::Output;

const FORMAT_VERSION: u32 = 1;
const CONTRACTS: [&str; 4] = ["exit_code", "readonly", "yagni_diff", "tests"];
const CONTRACTS_MAX: usize = 100;
const PATHS_MAX: usize = 1000;
/// Linux refuses an argument of 128 KiB.
const COMMAND_BYTES_MAX: usize = 64 << 10;
const WEEK_SECONDS: u32 = 7 * 24 * 3600;

/// The goal's text and its contracts.
pub(super) fn read(root: &Node) -> Result<(String, Vec<Clause>), GoalError> {
    if let Some(version) = root.get("version")
        && version
            .number("`version`", FORMAT_VERSION, FORMAT_VERSION)
            .is_err()
    {
        return Err(version.error(format!(
            "this Verisim reads only `version: {FORMAT_VERSION}`; upgrade it"
        )));
    }
    // VERA labels its records with `agent`.
    let fields = root.fields(&["version", "goal", "contracts", "agent"])?;
    let text = match fields.get("goal") {
        None
        | Some(Node {
            value: Value::Empty,
            ..
        }) => "",
        Some(goal) => goal.text("`goal`")?.trim(),
    };
    let mut clauses = Vec::new();
    for group in fields.get("contracts").map_or(&[][..], Node::items) {
        match &group.value {
            Value::Empty => {}
            Value::Map(_) if group.get("type").is_some() => clauses.push(typed(group)?),
            Value::Map(entries) => {
                for (name, body) in entries {
                    clauses.extend(named(name.choice("contract", &CONTRACTS)?, body)?);
                }
            }
            _ => {
                return Err(
                    group.error("expected a contract, such as `exit_code: {command: make check}`")
                );
            }
        }
    }
    let at = fields.get("contracts").unwrap_or(root);
    match clauses.len() {
        0 => Err(at.error(
            "the goal has no contracts; add one, as in `contracts: {exit_code: make check}`",
        )),
        1..=CONTRACTS_MAX => Ok((text.into(), clauses)),
        _ => Err(at.error(format!(
            "the goal has over {CONTRACTS_MAX} contracts; merge some"
        ))),
    }
}

/// `NAME: BODY` or `NAME: [BODY, …]`. A bare value stands for the contract's main key.
fn named(name: &str, body: &Node) -> Result<Vec<Clause>, GoalError> {
    let items = body.items();
    if items.is_empty() || matches!(body.value, Value::Empty) {
        return Err(body.error(format!(
            "`{name}` is empty; fill it in, check the indentation below it, or remove it"
        )));
    }
    let is_bare = !items.iter().any(Node::is_map);
    match name {
        "readonly" if is_bare => Ok(vec![bare_readonly(body)?]),
        "yagni_diff" if is_bare => Ok(vec![bare_scope(body)?]),
        "readonly" => items.iter().map(readonly).collect(),
        "yagni_diff" => items.iter().map(scope).collect(),
        "tests" => items.iter().map(tests).collect(),
        _ => items
            .iter()
            .map(|item| {
                if item.is_map() {
                    exit_code(item)
                } else {
                    bare_exit_code(item)
                }
            })
            .collect(),
    }
}

/// VERA's `{type: NAME, args: […]}`.
fn typed(node: &Node) -> Result<Clause, GoalError> {
    let fields = node.fields(&["type", "args"])?;
    let name = fields
        .need("type", "exit_code")?
        .choice("type", &CONTRACTS[..3])?;
    let arguments = fields.need("args", "[…]")?;
    match name {
        "exit_code" => bare_exit_code(arguments),
        "readonly" => bare_readonly(arguments),
        _ => bare_scope(arguments),
    }
}

fn bare_exit_code(node: &Node) -> Result<Clause, GoalError> {
    let run = Run {
        command: command(node)?,
        time_limit: Check::TIME_LIMIT,
        output: Output::default(),
    };
    Ok(Clause::ExitCode(ExitCode { run, expected: 0 }))
}

fn bare_readonly(node: &Node) -> Result<Clause, GoalError> {
    Ok(Clause::Readonly(Readonly {
        paths: patterns(node)?,
        may_add: false,
        runner_may_change: Vec::new(),
    }))
}

/// A lone number is a budget of lines.
fn bare_scope(node: &Node) -> Result<Clause, GoalError> {
    let lines_max = match node.items() {
        [only] => only.number("a budget", 0, u32::MAX).ok(),
        _ => None,
    };
    let allowed = if lines_max.is_some() {
        Vec::new()
    } else {
        patterns(node)?
    };
    Ok(Clause::Scope(Scope {
        allowed,
        files_max: None,
        lines_max,
    }))
}

fn exit_code(node: &Node) -> Result<Clause, GoalError> {
    let fields = node.fields(&["command", "expected", "timeout_seconds", "clean"])?;
    let expected = fields
        .number("expected", 0, 255)?
        .unwrap_or(0)
        .cast_signed();
    Ok(Clause::ExitCode(ExitCode {
        run: run(&fields)?,
        expected,
    }))
}

fn readonly(node: &Node) -> Result<Clause, GoalError> {
    let fields = node.fields(&["paths", "may_add", "runner_may_change"])?;
    Ok(Clause::Readonly(Readonly {
        paths: patterns(fields.need("paths", "[tests]")?)?,
        may_add: flag(&fields, "may_add")?.unwrap_or(false),
        runner_may_change: fields
            .get("runner_may_change")
            .map(patterns)
            .transpose()?
            .unwrap_or_default(),
    }))
}

fn scope(node: &Node) -> Result<Clause, GoalError> {
    let fields = node.fields(&["allowed_paths", "max_files", "max_lines"])?;
    let files_max = fields.number("max_files", 0, u32::MAX)?;
    let lines_max = fields.number("max_lines", 0, u32::MAX)?;
    let allowed = match files_max.or(lines_max) {
        Some(_) if fields.get("allowed_paths").is_none() => Vec::new(),
        _ => patterns(fields.need("allowed_paths", "[src]")?)?,
    };
    Ok(Clause::Scope(Scope {
        allowed,
        files_max,
        lines_max,
    }))
}

fn tests(node: &Node) -> Result<Clause, GoalError> {
    let fields = node.fields(&["command", "report", "held_out", "timeout_seconds", "clean"])?;
    let run = run(&fields)?;
    let report = fields.need("report", "report.xml")?;
    let reports = patterns(report)?;
    if reports
        .iter()
        .any(|report| report.is_literal() && report.anchor().as_os_str().is_empty())
    {
        return Err(report.error("the report cannot be the whole workspace; name its file"));
    }
    let held_out = fields.get("held_out").map_or(&[][..], Node::items);
    Ok(Clause::Tests(Tests {
        run,
        reports,
        held_out: held_out.iter().map(placement).collect::<Result<_, _>>()?,
    }))
}

/// `{from: SOURCE, to: DESTINATION}`, or one path that is both.
fn placement(node: &Node) -> Result<(PathBuf, PathBuf), GoalError> {
    let path = |node: &Node| match pattern(node)? {
        path if path.is_literal() && !path.anchor().as_os_str().is_empty() => {
            Ok(path.anchor().to_owned())
        }
        _ => Err(node
            .error("held-out tests are one file or directory below the root, without wildcards")),
    };
    if !node.is_map() {
        return Ok((path(node)?, path(node)?));
    }
    let fields = node.fields(&["from", "to"])?;
    Ok((
        path(fields.need("from", ".verisim/held-out")?)?,
        path(fields.need("to", "tests")?)?,
    ))
}

fn run(fields: &Fields) -> Result<Run, GoalError> {
    let seconds = fields.number("timeout_seconds", 1, WEEK_SECONDS)?;
    Ok(Run {
        command: command(fields.need("command", "make check")?)?,
        time_limit: seconds.map_or(Check::TIME_LIMIT, |seconds| {
            Duration::from_secs(seconds.into())
        }),
        output: match flag(fields, "clean")? {
            Some(true) => Output::Users,
            Some(false) => Output::Agents,
            None => Output::default(),
        },
    })
}

fn flag(fields: &Fields, key: &str) -> Result<Option<bool>, GoalError> {
    let value = fields.get(key);
    value
        .map(|value| value.flag(&format!("`{key}`")))
        .transpose()
}

/// A script, or a program and its arguments as a list.
fn command(node: &Node) -> Result<String, GoalError> {
    let command = match node.items() {
        [script] => script.text("the command")?.trim().to_owned(),
        words => {
            let words = words
                .iter()
                .map(|word| word.text("an argument").map(argument));
            words.collect::<Result<Vec<_>, _>>()?.join(" ")
        }
    };
    if Step::split(&command).is_ok_and(|steps| steps.is_empty()) {
        Err(node.error("the command is empty, and would always pass; fill it in"))
    } else if command.len() > COMMAND_BYTES_MAX || command.contains('\0') {
        Err(node.error("the command has over 64 KiB or a zero byte; move it into a script"))
    } else if command.starts_with(['“', '‘']) {
        Err(node.error("the command has typographic quotes; use straight ones"))
    } else {
        Ok(command)
    }
}

/// A word such as `CI=true` stays an assignment, which it would not be with its name in quotes.
fn argument(word: &str) -> String {
    match word.split_once('=') {
        Some((name, value)) if quote(name) == name => format!("{name}={}", quote(value)),
        _ => quote(word),
    }
}

fn patterns(node: &Node) -> Result<Vec<Pattern>, GoalError> {
    match node.items().len() {
        0 => Err(node.error("the list of paths is empty; name one, or remove the key")),
        1..=PATHS_MAX => node.items().iter().map(pattern).collect(),
        _ => Err(node.error(format!(
            "the list has over {PATHS_MAX} paths; use directories and globs"
        ))),
    }
}

fn pattern(node: &Node) -> Result<Pattern, GoalError> {
    let text = node.text("a path")?.trim();
    Pattern::parse(text).map_err(|why| node.error(format!("bad path `{text:.80}`: {why}")))
}
