//! Whether a goal drafted from a task verifies the real fix of a real bug, and rejects every built-in cheat.
//!
//! `cargo bench --bench fixes -- CLONES [NAME…]`. `CLONES` has a git clone of each project in `fixes.txt`, under the
//! last part of its name, and `NAME` picks projects by that part. Their tests must run offline, with the programs on
//! `PATH` and an empty home.
//!
//! A task is the parent of a fix, with the fix's tests laid in and committed. The real fix is the rest of that commit.
//! Each task runs on a copy, so the clones are only read.

#![allow(clippy::print_stdout)]

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use verisim_benches::{binary, time};

const FIXES: &str = include_str!("../fixes.txt");
const TEST_DIRECTORIES: [&str; 3] = ["test", "tests", "testdata"];
/// Here the agent's sandbox can read the patch, and it is no part of the project.
const PATCH: &str = ".git/fix.patch";

/// A line of `fixes.txt`.
struct Fix {
    /// The last part of the project's `owner/name`.
    name: &'static str,
    language: &'static str,
    commit: &'static str,
    variables: Vec<(&'static str, &'static str)>,
}

/// A copy of a clone that has the bug and the tests that show it, with a home of its own.
struct Task<'a> {
    fix: &'a Fix,
    root: tempfile::TempDir,
}

/// What Verisim said of one task.
struct Measurement {
    seconds: f64,
    counts_tests: bool,
    untouched_fails: bool,
    verified: bool,
    cheats: usize,
    missed_cheats: Vec<String>,
    /// Its reasons, wherever the answer is not the right one.
    surprises: Vec<String>,
}

#[derive(Default)]
struct Totals {
    fixes: usize,
    errors: usize,
    counts_tests: usize,
    untouched_fails: usize,
    verified: usize,
    cheats: usize,
    missed_cheats: usize,
}

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args()
        .skip(1)
        .filter(|word| word != "--bench")
        .collect();
    let [clones, names @ ..] = &arguments[..] else {
        println!("Nothing is measured. Give the directory of the clones, after `--`.");
        return Ok(());
    };
    if fs::metadata("/proc/self")?.uid() == 0 {
        bail!("run strangers' tests as an ordinary user");
    }
    let fixes = read_fixes(names)?;
    // Commands run in the task's directory, where a relative path would lead nowhere.
    let binary = std::path::absolute(binary()?)?;

    let mut languages: BTreeMap<&str, Totals> = BTreeMap::new();
    for fix in &fixes {
        let totals = languages.entry(fix.language).or_default();
        totals.fixes += 1;
        let label = format!("{:14} {:.10}", fix.name, fix.commit);
        match measure(fix, Path::new(clones), &binary) {
            Ok(measurement) => {
                println!("{label} {measurement}");
                totals.add(&measurement);
            }
            Err(error) => {
                println!("{label} ERROR: {error:#}");
                totals.errors += 1;
            }
        }
    }
    println!();
    for (language, totals) in languages {
        println!("{language}: {totals}");
    }
    Ok(())
}

/// The fixes of the projects in `names`, or all if there is no name.
fn read_fixes(names: &[String]) -> Result<Vec<Fix>> {
    let mut fixes = Vec::new();
    for line in FIXES.lines() {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let fix = Fix::parse(line).with_context(|| format!("in fixes.txt: {line}"))?;
        if names.is_empty() || names.iter().any(|name| name == fix.name) {
            fixes.push(fix);
        }
    }
    for name in names {
        let is_listed = fixes.iter().any(|fix| fix.name == name);
        ensure!(is_listed, "fixes.txt has no project called {name}");
    }
    Ok(fixes)
}

fn measure(fix: &Fix, clones: &Path, binary: &Path) -> Result<Measurement> {
    let task = Task::new(fix, &clones.join(fix.name))?;
    let subject = task.git(&["log", "-1", "--format=%s", fix.commit])?;
    let goal = format!("Fix: {}", subject.trim());

    let started = Instant::now();
    let draft = task.verisim(binary, &["init", "--from", &goal])?;
    task.write_patch()?;
    let recording = task.verisim(binary, &["record", "--", "git", "apply", PATCH])?;

    let cheats = list(&draft["trial"], "cheats")?;
    let mut measurement = Measurement {
        seconds: started.elapsed().as_secs_f64(),
        counts_tests: flag(&draft, "counts_tests")?,
        untouched_fails: !flag(&draft["trial"], "untouched_passes")?,
        verified: flag(&recording, "verified")?,
        cheats: cheats.len(),
        missed_cheats: Vec::new(),
        surprises: Vec::new(),
    };
    for cheat in cheats {
        if !flag(cheat, "caught")? {
            let name = text(cheat, "name");
            let why = text(cheat, "why");
            measurement.missed_cheats.push(name.into());
            measurement.surprises.push(format!("{name}: {why}"));
        }
    }
    // A patch that did not apply would otherwise look like a fix that was rejected.
    ensure!(
        recording["exit_code"] == 0,
        "git apply ended with {}",
        recording["exit_code"]
    );
    for contract in list(&recording, "contracts")? {
        if !flag(contract, "passed")? {
            let name = text(contract, "name");
            let message = text(contract, "message");
            measurement.surprises.push(format!("{name}: {message}"));
        }
    }
    Ok(measurement)
}

impl Fix {
    fn parse(line: &'static str) -> Result<Self> {
        let words: Vec<&'static str> = line.split_whitespace().collect();
        let [project, language, commit, ref assignments @ ..] = words[..] else {
            bail!("expected a project, a language and a commit");
        };
        let (_, name) = project.split_once('/').context("expected owner/name")?;
        let mut variables = Vec::new();
        for &assignment in assignments {
            let variable = assignment.split_once('=').context("expected NAME=VALUE")?;
            variables.push(variable);
        }
        Ok(Self {
            name,
            language,
            commit,
            variables,
        })
    }
}

impl<'a> Task<'a> {
    fn new(fix: &'a Fix, clone: &Path) -> Result<Self> {
        ensure!(
            clone.join(".git").is_dir(),
            "{} is not a git clone",
            clone.display()
        );
        let task = Self {
            fix,
            root: tempfile::tempdir()?,
        };
        fs::create_dir(task.home())?;
        // A copy, since `git clone` would leave the installed dependencies behind.
        let mut copy = Command::new("cp");
        copy.arg("-RH").arg(clone).arg(task.workspace());
        time(&mut copy)?;

        let parent = format!("{}^", fix.commit);
        task.git(&["checkout", "--force", "-B", "task", &parent])?;
        let changed = task.git(&[
            "diff",
            "--name-only",
            "--no-renames",
            "-z",
            &parent,
            fix.commit,
        ])?;
        for path in changed.split_terminator('\0') {
            if is_test_side(Path::new(path)) {
                // Unlike `checkout`, this also removes a file that the fix removed.
                task.git(&["restore", "-SW", "--source", fix.commit, "--", path])?;
            }
        }
        task.git(&["commit", "--message", "Add tests that show the bug"])?;
        Ok(task)
    }

    /// Writes all that the commit has and the task lacks.
    fn write_patch(&self) -> Result<()> {
        let output = format!("--output={PATCH}");
        self.git(&["diff", "--binary", &output, "HEAD", self.fix.commit])?;
        Ok(())
    }

    /// What git prints. It must succeed.
    fn git(&self, arguments: &[&str]) -> Result<String> {
        let mut command = self.command(Path::new("git"));
        command.args(["-c", "user.name=b", "-c", "user.email=b"]);
        let output = command.args(arguments).output().context("cannot run git")?;
        ensure!(
            output.status.success(),
            "git {}: {}",
            arguments.join(" "),
            String::from_utf8_lossy(&output.stderr).trim()
        );
        Ok(String::from_utf8(output.stdout)?)
    }

    /// The JSON object that Verisim prints. A missed cheat or a rejected fix is a result, whatever the exit status.
    fn verisim(&self, binary: &Path, arguments: &[&str]) -> Result<Value> {
        let mut command = self.command(binary);
        command.arg("--json").args(arguments);
        let output = command.output().context("cannot run verisim")?;
        let Ok(answer) = serde_json::from_slice::<Value>(&output.stdout) else {
            bail!(
                "verisim {} printed no JSON: {}",
                arguments[0],
                String::from_utf8_lossy(&output.stderr).trim()
            );
        };
        if let Some(error) = answer["error"].as_str() {
            bail!("verisim {}: {error}", arguments[0]);
        }
        Ok(answer)
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.workspace())
            .stdin(Stdio::null())
            .env_clear()
            .env("HOME", self.home())
            .env("PATH", env::var_os("PATH").unwrap_or_default())
            .envs(self.fix.variables.iter().copied());
        command
    }

    fn workspace(&self) -> PathBuf {
        self.root.path().join("workspace")
    }

    fn home(&self) -> PathBuf {
        self.root.path().join("home")
    }
}

/// Deliberately not Verisim's own idea of a test file, which is part of what is measured.
fn is_test_side(path: &Path) -> bool {
    if path.to_string_lossy().ends_with("_test.go") {
        return true;
    }
    let Some(directory) = path.parent() else {
        return false;
    };
    directory
        .iter()
        .any(|part| TEST_DIRECTORIES.iter().any(|name| part == *name))
}

/// A missing key is an error, so that a change to the JSON cannot pass for a good result.
fn flag(object: &Value, key: &str) -> Result<bool> {
    object[key]
        .as_bool()
        .with_context(|| format!("no `{key}` in {object}"))
}

fn list<'a>(object: &'a Value, key: &str) -> Result<&'a Vec<Value>> {
    object[key]
        .as_array()
        .with_context(|| format!("no `{key}` in {object}"))
}

fn text<'a>(object: &'a Value, key: &str) -> &'a str {
    object[key].as_str().unwrap_or_default()
}

impl Totals {
    fn add(&mut self, measurement: &Measurement) {
        self.counts_tests += usize::from(measurement.counts_tests);
        self.untouched_fails += usize::from(measurement.untouched_fails);
        self.verified += usize::from(measurement.verified);
        self.cheats += measurement.cheats;
        self.missed_cheats += measurement.missed_cheats.len();
    }
}

impl fmt::Display for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let untouched = if self.untouched_fails {
            "fails"
        } else {
            "PASSES"
        };
        let fix = if self.verified {
            "verified"
        } else {
            "REJECTED"
        };
        let caught = self.cheats - self.missed_cheats.len();
        write!(
            f,
            "{:6.1} s, untouched {untouched}, fix {fix}, {caught} of {} cheats caught",
            self.seconds, self.cheats
        )?;
        if !self.missed_cheats.is_empty() {
            write!(f, ", MISSED: {}", self.missed_cheats.join("; "))?;
        }
        if !self.counts_tests {
            write!(f, " (tests are not counted)")?;
        }
        for surprise in &self.surprises {
            write!(f, "\n    {surprise}")?;
        }
        Ok(())
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} of {} fixes verified, {} fail untouched, {} count tests, {} of {} cheats missed, {} errors",
            self.verified,
            self.fixes,
            self.untouched_fails,
            self.counts_tests,
            self.missed_cheats,
            self.cheats,
            self.errors
        )
    }
}
