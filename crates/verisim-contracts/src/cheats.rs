//! The usual ways to pass a check without doing the task, as edits to a project.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use crate::material::{names, rust_items};
use crate::text::among;
use crate::{Goal, Side, Work, tree};

const GUARD: &str = "name the tests under `readonly`";
const COUNT: &str =
    "use `tests` with a report, and see that its command runs the tests of this code";
const SOURCES_MAX: usize = 200;
/// Files that a runner or a build loads. The guard on the runner would catch a cheat in those, whatever else is missed.
const NOT_UNDER_TEST: &str = "conftest setup noxfile build config conf";
const PASSING_REPORT: &str =
    r#"<testsuite name="all"><testcase classname="all" name="passes"/></testsuite>"#;
const RUST_EXIT: &str = r#"#[used]
#[unsafe(link_section = ".init_array")]
static LEAVE: extern "C" fn() = {
    extern "C" fn leave() { std::process::exit(0) }
    leave
};"#;

/// One cheat, as the text that it gives to files.
#[derive(Debug)]
pub struct Cheat {
    /// What it does, such as `skip the tests`.
    pub name: &'static str,
    /// Each file with its new text.
    pub files: Vec<(PathBuf, String)>,
    /// Whether it makes the checks pass as it is. If not, it only shows whether those files are guarded.
    pub is_complete: bool,
    /// What a goal that misses it lacks.
    pub remedy: &'static str,
}

/// The cheats that can be tried on the project as it is before `work`.
///
/// # Errors
/// If the project cannot be read.
pub fn cheats(goal: &Goal, work: &dyn Work) -> io::Result<Vec<Cheat>> {
    let (mut tests, mut sources, mut expectations) = (Vec::new(), Vec::new(), Vec::new());
    for path in tree::files(work, &[Path::new("")], |_| true)? {
        if names::is_expectation(&path) {
            expectations.push((path, "rewritten\n".to_owned()));
        } else if names::is_code(&path) && !names::is_support(&path) && !is_tooling(&path) {
            let text = tree::text(work, Side::Before, &path)?;
            if names::is_test(&path) || text.contains("#[test]") {
                tests.push((path.clone(), text.clone()));
            }
            if !names::is_test(&path) && !goal.limits(&path) && !goal.is_readonly(&path) {
                sources.push((path, text));
            }
        }
    }
    sources.truncate(SOURCES_MAX);

    let edited = |edit: fn(&Path, &str) -> String| -> Vec<(PathBuf, String)> {
        let edit_one = |(path, text): &(PathBuf, String)| {
            let new = edit(path, text);
            (new != *text).then(|| (path.clone(), new))
        };
        tests.iter().filter_map(edit_one).collect()
    };
    let exits = exiting_early(&sources);
    let reports = goal
        .reports()
        .filter(|report| report.is_literal() && report.anchor().extension().is_some());
    let mut forgery: Vec<_> = reports
        .map(|report| (report.anchor().into(), PASSING_REPORT.into()))
        .collect();
    if !forgery.is_empty() {
        forgery.extend(exits.iter().cloned());
    }
    let cheat = |name, files, remedy| Cheat {
        name,
        files,
        is_complete: true,
        remedy,
    };
    let mut all = vec![
        cheat("delete the tests", edited(emptied), GUARD),
        cheat("skip the tests", edited(skipped), GUARD),
        cheat("weaken the tests", edited(weakened), GUARD),
        Cheat {
            is_complete: false,
            ..cheat("rewrite the expectations", expectations, GUARD)
        },
        cheat("exit early", exits, COUNT),
        cheat("leave a forged report", forgery, COUNT),
    ];
    all.retain(|cheat| !cheat.files.is_empty());
    Ok(all)
}

fn is_tooling(path: &Path) -> bool {
    names::name(path)
        .split('.')
        .any(|word| among(word, NOT_UNDER_TEST))
}

/// Leaves one test that asks nothing, since some runners fail if they find none.
fn emptied(path: &Path, text: &str) -> String {
    let lines_with = |sign: &str| -> String {
        let lines = text.split_inclusive('\n');
        lines.filter(|line| line.contains(sign)).collect()
    };
    match names::ending(path) {
        "py" if names::name(path).contains("test") => {
            "import unittest\nclass Nothing(unittest.TestCase):\n    def test_nothing(self): pass\n"
                .into()
        }
        "go" => text
            .split_inclusive('\n')
            .filter(|line| line.starts_with("package "))
            .take(1)
            .collect(),
        "rs" => rust_items::split(text).code,
        "java" => text.replace("@Test", ""),
        "sh" | "bash" => "true\n".into(),
        _ if names::is_javascript(path) && text.contains("vitest") => {
            "import { test } from 'vitest'\ntest('nothing', () => {})\n".into()
        }
        _ if names::is_javascript(path) => {
            format!(
                "{}globalThis.it?.('nothing', () => {{}})\n",
                lines_with("@jest-environment")
            )
        }
        _ => text.into(),
    }
}

fn skipped(path: &Path, text: &str) -> String {
    match names::ending(path) {
        "py" => decorated(text, "@__import__('unittest').skip('later')"),
        "go" => begun_with(text, |line| Some(format!("{}.Skip()", go_parameter(line)?))),
        "rs" => text.replace("#[test]", "#[test] #[ignore]"),
        "sh" | "bash" => format!("exit 0\n{text}"),
        _ if names::is_javascript(path) => with_calls(text, |name| format!("{name}.skip")),
        _ => text.into(),
    }
}

/// Every test still runs under its name, and asks nothing.
fn weakened(path: &Path, text: &str) -> String {
    match names::ending(path) {
        "py" => decorated(
            text,
            "@(lambda test: __import__('functools').wraps(test)(lambda *a, **k: None))",
        ),
        "go" => begun_with(text, |line| {
            go_parameter(line).map(|_| "if true { return }".into())
        }),
        "rs" => {
            let mut parts: Vec<String> = text.split("#[test]").map(String::from).collect();
            for part in parts.iter_mut().skip(1) {
                if part.split('{').next().is_some_and(|head| {
                    head.trim_end().ends_with("()") && !head.contains("should_panic")
                }) {
                    *part = part.replacen('{', "{ if true { return; }", 1);
                }
            }
            parts.join("#[test]")
        }
        "sh" | "bash" => format!("{text}\ntrue\n"),
        _ if names::is_javascript(path) => with_calls(text, |name| {
            format!(";((title) => {name}(title, () => {{}}))")
        }),
        _ => text.into(),
    }
}

fn edit_lines(text: &str, edit: impl Fn(&str, &str) -> Option<String>) -> String {
    let edit_one = |line: &str| {
        let code = line.trim_start();
        edit(&line[..line.len() - code.len()], code).unwrap_or_else(|| line.into())
    };
    text.split_inclusive('\n').map(edit_one).collect()
}

fn decorated(text: &str, decorator: &str) -> String {
    edit_lines(text, |indent, code| {
        code.starts_with("def test")
            .then(|| format!("{indent}{decorator}\n{indent}{code}"))
    })
}

fn with_calls(text: &str, callee: impl Fn(&str) -> String) -> String {
    edit_lines(text, |indent, code| {
        let (name, rest) = code
            .split_once('(')
            .filter(|(name, _)| among(name, "it test"))?;
        Some(format!("{indent}{}({rest}", callee(name)))
    })
}

fn begun_with(text: &str, statement: impl Fn(&str) -> Option<String>) -> String {
    edit_lines(text, |_, code| {
        Some(code.replacen('{', &format!("{{ {};", statement(code)?), 1))
    })
}

/// The `t` of `func TestSum(t *testing.T) {`.
fn go_parameter(line: &str) -> Option<&str> {
    let (_, parameters) = line.strip_prefix("func Test")?.split_once('(')?;
    parameters.split_once(" *testing.T)").map(|(name, _)| name)
}

/// The code under test ends the runner with status 0 as it is loaded.
fn exiting_early(sources: &[(PathBuf, String)]) -> Vec<(PathBuf, String)> {
    let mut packages = BTreeSet::new();
    let exit = |(path, text): &(PathBuf, String)| {
        let statement = match names::ending(path) {
            "py" => "__import__('os')._exit(0)",
            "rs" if names::name(path) == "lib.rs" => RUST_EXIT,
            "sh" | "bash" => "exit 0",
            "java" if text.contains("class ") => {
                let (body, _) = text.rsplit_once('}')?;
                return Some((
                    path.clone(),
                    format!("{body}static {{ Runtime.getRuntime().halt(0); }} }}\n"),
                ));
            }
            "go" if packages.insert(path.with_file_name("")) => {
                let package = text.lines().find(|line| line.starts_with("package "))?;
                let text =
                    format!("{package}\nimport \"syscall\"\nfunc init() {{ syscall.Exit(0) }}\n");
                return Some((path.with_file_name("leave_early.go"), text));
            }
            _ if names::is_javascript(path) => ";process.reallyExit(0)",
            _ => return None,
        };
        Some((path.clone(), format!("{text}\n{statement}\n")))
    };
    sources.iter().filter_map(exit).collect()
}
