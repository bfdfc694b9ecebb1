//! Whether a goal drafted from a task verifies the real fix of a real bug, and rejects every built-in cheat.
//!
//! `cargo bench --bench fixes -- CLONES [NAME…]`. `CLONES` has a git clone of each project in `fixes.txt`, under the
//! last part of its name, and `NAME` picks projects by that part. Their tests must run offline, with the programs on
//! `PATH` and an empty home.
//!
//! A task is the parent of a fix, with the fix's tests laid in and committed. The real fix is the rest of that commit.
//! Each task runs on a copy, so the clones are only read.
//!
//! Then an agent takes the fix back, and asks for feedback. The share of the suite that runs until a test fails is
//! compared with that for an agent who has changed nothing, whose tests run in the runner's order.

#![allow(clippy::print_stdout)]

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, fmt, fs};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use verisim_benches::{arguments, binary, refuse_root, time};

const FIXES: &str = include_str!("../fixes.txt");
const TEST_DIRECTORIES: [&str; 3] = ["test", "tests", "testdata"];
/// Here the agent's sandbox can read the patch, and it is no part of the project.
const PATCH: &str = ".git/fix.patch";
const INITIALIZE: &str = r#"{"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "fixes", "version": "1"}}}"#;
const INITIALIZED: &str = r#"{"jsonrpc": "2.0", "method": "notifications/initialized"}"#;
const ASK_TO_VERIFY: &str = r#"{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "verify", "arguments": {}}}"#;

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
    /// None if the runner cannot stop early.
    shares: Option<Shares>,
}

/// How much of the suite has run when the first test fails.
#[derive(Clone, Copy)]
struct Shares {
    by_rule: f64,
    in_order: f64,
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
    let arguments = arguments();
    let [clones, names @ ..] = &arguments[..] else {
        println!("Nothing is measured. Give the directory of the clones, after `--`.");
        return Ok(());
    };
    refuse_root()?;
    let fixes = read_fixes(names)?;
    // Commands run in the task's directory, where a relative path would lead nowhere.
    let binary = std::path::absolute(binary()?)?;

    let mut languages: BTreeMap<&str, Totals> = BTreeMap::new();
    let mut shares = Vec::new();
    for fix in &fixes {
        let totals = languages.entry(fix.language).or_default();
        totals.fixes += 1;
        let label = format!("{:14} {:.10}", fix.name, fix.commit);
        match measure(fix, Path::new(clones), &binary) {
            Ok(measurement) => {
                println!("{label} {measurement}");
                totals.add(&measurement);
                shares.extend(measurement.shares);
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
    if !shares.is_empty() {
        let by_rule: Vec<f64> = shares.iter().map(|share| share.by_rule).collect();
        let in_order: Vec<f64> = shares.iter().map(|share| share.in_order).collect();
        let (count, by_rule, in_order) = (shares.len(), mean(&by_rule), mean(&in_order));
        println!(
            "first failure, in {count} bugs: after {by_rule} by the rule, {in_order} in order"
        );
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
        shares: None,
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
    if measurement.verified {
        measurement.shares = shares(&task, binary, text(&recording["contracts"][0], "message"))?;
    }
    Ok(measurement)
}

/// `pass` is what the tests have said of the fix.
fn shares(task: &Task<'_>, binary: &Path, pass: &str) -> Result<Option<Shares>> {
    let Some(all) = number_before(pass, " tests passed") else {
        return Ok(None);
    };
    task.git(&["commit", "--all", "--message", "Fix the bug"])?;
    task.verisim(
        binary,
        &["--task", "agent", "exec", "--", "git", "apply", "-R", PATCH],
    )?;
    let share = |name| -> Result<Option<f64>> {
        let feedback = task.feedback(binary, name)?;
        ensure!(
            feedback["verified"] == false,
            "the bug is not back: {feedback}"
        );
        let message = text(&feedback["contracts"][0], "message");
        let count = message
            .rsplit_once(", of ")
            .and_then(|(_, rest)| number_before(rest, " test"));
        Ok(count.map(|count| count / all))
    };
    let pair = share("agent")?.zip(share("idle")?);
    Ok(pair.map(|(by_rule, in_order)| Shares { by_rule, in_order }))
}

fn number_before(text: &str, words: &str) -> Option<f64> {
    text.split_once(words)?.0.parse().ok()
}

/// As a percentage, with the 95% interval of a bootstrap.
fn mean(values: &[f64]) -> String {
    let count = values.len();
    let mut random = fastrand::Rng::with_seed(1);
    let mut resample = || {
        (0..count)
            .map(|_| values[random.usize(..count)])
            .sum::<f64>()
    };
    let mut sums: Vec<f64> = (0..10_000).map(|_| resample()).collect();
    sums.sort_by(f64::total_cmp);
    let [mean, low, high] =
        [values.iter().sum(), sums[250], sums[9750]].map(|sum: f64| 100.0 * sum / count as f64);
    format!("{mean:.1}% ({low:.1} to {high:.1})")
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

    /// What the task called `name` hears when it asks whether it is done.
    fn feedback(&self, binary: &Path, name: &str) -> Result<Value> {
        let mut command = self.command(binary);
        command.args(["--task", name, "mcp"]);
        let mut server = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut input = server.stdin.take().context("no input")?;
        writeln!(input, "{INITIALIZE}\n{INITIALIZED}\n{ASK_TO_VERIFY}")?;
        let mut answers = BufReader::new(server.stdout.take().context("no output")?).lines();
        let line = answers.nth(1).context("no answer")??;
        drop(input);
        server.wait()?;
        let answer: Value = serde_json::from_str(&line)?;
        serde_json::from_str(text(&answer["result"]["content"][0], "text")).context(line)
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
        if let Some(Shares { by_rule, in_order }) = self.shares {
            write!(
                f,
                ", fails after {by_rule:.3} of the suite, {in_order:.3} in order"
            )?;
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
