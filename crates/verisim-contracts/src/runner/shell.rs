//! Which programs and files the commands of a script name. Nothing is expanded.

use verisim_shell::{here_document_bodies, written_commands};

use crate::text::among;

const SHELLS: &str = "sh bash dash zsh ksh";
const INTERPRETERS: &str =
    "python pypy node nodejs deno bun tsx ts-node ruby perl php lua Rscript bats expect";
const RUNNERS: &str = "pytest py.test tox nox jest vitest mocha ava tap karma playwright rspec phpunit \
    cargo cargo-nextest go gotestsum make gmake just npm pnpm yarn";
/// Each runs the rest of its words.
const PREFIXES: &str = "exec env export time command nice nohup timeout \
    xvfb-run stdbuf npx bunx uvx cross-env dotenv c8 nyc";
/// Each runs what follows its `run` or `exec`.
const LAUNCHERS: &str = "uv poetry pipenv pdm hatch pixi conda rye coverage bundle";

/// The name without its directory and version: `python` for `/usr/bin/python3.12`.
pub(super) fn family(program: &str) -> &str {
    let name = program.rsplit('/').next().unwrap_or(program);
    name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')
}

pub(super) fn is_shell(program: &str) -> bool {
    among(family(program), SHELLS)
}

pub(super) fn is_interpreter(program: &str) -> bool {
    is_shell(program) || among(family(program), INTERPRETERS)
}

/// Whether `program` runs scripts or tests, and so is not the project's own.
pub(crate) fn is_tool(program: &str) -> bool {
    is_interpreter(program) || among(family(program), RUNNERS)
}

/// Whether these words, a program and its arguments, run tests.
pub(super) fn is_test_run(words: &[String]) -> bool {
    let [program, arguments @ ..] = words else {
        return false;
    };
    let asks_for_tests = arguments
        .iter()
        .take(3)
        .any(|word| among(word, "test --test check nextest unittest pytest"));
    among(
        family(program),
        "pytest py.test tox nox jest vitest mocha ava rspec phpunit bats gotestsum ctest",
    ) || (asks_for_tests && (is_tool(program) || program == "-m" || program.starts_with('$')))
}

/// Splits a simple command into its assignments, and its program with the arguments.
pub(super) fn unwrapped(mut words: &[String]) -> (Vec<(&str, &str)>, &[String]) {
    let (mut assignments, mut is_wrapped) = (Vec::new(), false);
    while let [word, rest @ ..] = words {
        let name = word.rsplit('/').next().unwrap_or(word);
        let assignment = word.split_once('=').filter(|(name, _)| is_variable(name));
        if among(name, LAUNCHERS) && rest.first().is_some_and(|verb| among(verb, "run exec")) {
            (words, is_wrapped) = (&rest[1..], true);
        } else if assignment.is_some()
            || among(name, PREFIXES)
            || (is_wrapped
                && word != "-m"
                && word.starts_with(|c: char| c == '-' || c.is_ascii_digit()))
        {
            assignments.extend(assignment);
            (words, is_wrapped) = (rest, true);
        } else {
            break;
        }
    }
    (assignments, words)
}

pub(super) fn is_variable(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// `path` without a leading expansion such as `$PWD/` or `$(dirname "$0")/`. None if more is expanded.
pub(super) fn without_base(path: &str) -> Option<&str> {
    let rest = match path.strip_prefix('$') {
        Some("PWD" | "{PWD}" | "(pwd)" | "(PWD)" | "(CURDIR)") => ".",
        Some(expansion) => {
            expansion
                .rsplit_once(")/")
                .or_else(|| expansion.split_once('/'))?
                .1
        }
        None => path,
    };
    (!rest.contains('$')).then_some(rest)
}

/// The words of each simple command. An expansion stays in its word, as written.
///
/// What a command is given as input may be a script, as in `sh < run.sh` or `sh <<END`. So such a file counts as
/// an argument, and the lines of a here-document count as commands.
pub(super) fn commands(script: &str) -> Vec<Vec<String>> {
    let script = script.replace("\r\n", "\n");
    let mut commands = written_commands(&script);
    for body in here_document_bodies(&script) {
        commands.extend(written_commands(&script[body]));
    }
    commands
        .into_iter()
        .map(|command| [command.words, command.inputs].concat())
        .collect()
}

/// The files that `script` touches or sends output to, as they are written.
pub(super) fn written_files(script: &str) -> Vec<String> {
    let mut files = Vec::new();
    for command in written_commands(&script.replace("\r\n", "\n")) {
        if let [program, arguments @ ..] = &command.words[..]
            && program == "touch"
        {
            files.extend(
                arguments
                    .iter()
                    .filter(|word| !word.starts_with('-'))
                    .cloned(),
            );
        }
        files.extend(command.outputs);
    }
    files
}
