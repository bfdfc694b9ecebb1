//! How many commands the shell locator parses and clears, how fast, and whether dry runs agree.
//!
//! `cargo bench --bench locator [-- COMMANDS.jsonl [--verify]]`. Each line of the file is an object with a
//! `command`. `--verify` makes a dry run of every command that is cleared, and refuses to do so as root.

#![allow(clippy::print_stdout, reason = "the figures are the output")]

use std::collections::{BTreeMap, BTreeSet};
use std::hint::black_box;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use verisim_benches::{Bench, alternate, binary};
use verisim_shell::{Grammar, Obstacle, RealTree, State, Step};

const BUILT_IN: [&str; 6] = [
    "ls -la src",
    "grep -n add src/app.py | head -3",
    "nl -ba src/app.py | sed -n '10,40p'",
    "cd src && grep -rn --include='*.py' 'def add' .",
    "cat <<'EOF' > check.py\nprint(1)\nEOF",
    "python check.py",
];
const PASSES: usize = 5;

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let file = arguments
        .iter()
        .find(|argument| !argument.starts_with("--"));
    let commands = file.map_or_else(
        || Ok(BUILT_IN.map(Into::into).into()),
        |file| read(file.as_ref()),
    )?;
    let verifies = arguments.iter().any(|argument| argument == "--verify");
    ensure!(
        !verifies || !rustix::process::geteuid().is_root(),
        "run --verify as an ordinary user"
    );

    let bench = Bench::new(
        &if verifies {
            binary()?
        } else {
            "verisim".into()
        },
        1000,
    )?;
    let (state, grammar) = setting(&bench)?;
    let steps: Vec<Step> = commands
        .iter()
        .filter_map(|command| Step::parse(command).ok())
        .collect();
    fit_tree(&state, &steps);
    println!(
        "{} commands; {} parse",
        commands.len(),
        share(steps.len(), commands.len())
    );

    let guarded = grammar.clone().sensitive(|path| path.ends_with(".env"));
    let peer = alternate([bench.program("bash", &["-n", "-c", BUILT_IN[1]])], 100)?[0].0 * 1e3;
    println!("one `bash -n`: {peer:.0} µs");
    for (name, grammar) in [
        ("no sensitive file", &grammar),
        ("a sensitive .env at the top", &guarded),
    ] {
        let obstacles: Vec<Obstacle> = steps
            .iter()
            .filter_map(|step| grammar.analyze(&state, step).obstacle().cloned())
            .collect();
        println!(
            "with {name}: {} cleared",
            share(steps.len() - obstacles.len(), commands.len())
        );
        let cleared: Vec<String> = cleared(grammar, &state, &steps).map(Into::into).collect();
        for (which, commands) in [("all", &commands), ("cleared", &cleared)]
            .into_iter()
            .filter(|(_, all)| !all.is_empty())
        {
            let [median, slow, slowest] =
                times(grammar, &state, commands).map(|time| time.as_secs_f64() * 1e6);
            println!(
                "  parse and judge, {which}: median {median:.1} µs ({:.4}x bash -n), 99% {slow:.0}, most {slowest:.0}",
                median / peer
            );
        }
        println!("  obstacles: {}", commonest(&obstacles));
    }
    if verifies {
        compare_syntax(&bench, &commands)?;
        verify(&bench, cleared(&grammar, &state, &steps).collect())?;
    }
    Ok(())
}

fn cleared<'a>(
    grammar: &Grammar,
    state: &State,
    steps: &'a [Step],
) -> impl Iterator<Item = &'a str> {
    steps
        .iter()
        .filter(|step| grammar.analyze(state, step).is_cleared())
        .map(Step::text)
}

fn read(file: &Path) -> Result<Vec<String>> {
    let bytes =
        fs::read(file).with_context(|| format!("cannot read {file:?}; give an absolute path"))?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let command = |line| {
        Some(
            serde_json::from_str::<Value>(line).ok()?["command"]
                .as_str()?
                .to_owned(),
        )
    };
    let lines = text
        .lines()
        .enumerate()
        .filter(|(_, line)| !line.trim().is_empty());
    let commands = lines.map(|(index, line)| {
        command(line).with_context(|| format!("line {} has no `command`", index + 1))
    });
    Some(commands.collect::<Result<Vec<_>>>()?)
        .filter(|all| !all.is_empty())
        .context("the file has no commands")
}

/// The bench's workspace, with a `PATH` of a length that users have.
fn setting(bench: &Bench) -> Result<(State, Grammar)> {
    let workspace = bench.workspace().canonicalize()?;
    let (top, home) = (
        workspace.with_file_name(""),
        workspace.with_file_name("home"),
    );
    fs::write(workspace.join(".env"), "KEY=value\n")?;
    let search = format!(
        "{0}/.local/bin:{0}/.cargo/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/bin",
        home.display()
    );
    let state = State::new(
        Arc::new(RealTree::new()),
        workspace,
        [("HOME", home.clone()), ("PATH", search.into())],
    );
    let hidden = [home.join(".ssh"), home.join(".local/state/verisim")];
    let grammar =
        Grammar::new().hidden(move |path| hidden.iter().any(|hidden| path.starts_with(hidden)));
    Ok((state, grammar.writable(move |path| path.starts_with(&top))))
}

/// Makes what the commands read in the workspace, so that they get further than a missing file.
fn fit_tree(state: &State, steps: &[Step]) {
    let analyses: Vec<_> = steps
        .iter()
        .map(|step| Grammar::new().analyze(state, step))
        .collect();
    let read: BTreeSet<&Path> = analyses
        .iter()
        .flat_map(|analysis| analysis.reads())
        .collect();
    let content: String = (1..=400)
        .map(|line| format!("def function_{line}(self):\n"))
        .collect();
    for path in read
        .into_iter()
        .rev()
        .filter(|path| path.starts_with(state.directory()) && !path.exists())
    {
        // A name that is both a file and a directory stays what it first was.
        _ = match path.extension().and(path.parent()) {
            Some(parent) => fs::create_dir_all(parent).and_then(|()| fs::write(path, &content)),
            None => fs::create_dir_all(path),
        };
    }
}

/// The median, the 99th percentile and the maximum, of each command's median over the passes.
fn times(grammar: &Grammar, state: &State, commands: &[String]) -> [Duration; 3] {
    let mut times = vec![[Duration::ZERO; PASSES]; commands.len()];
    for pass in 0..PASSES {
        for (command, times) in commands.iter().zip(&mut times) {
            let started = Instant::now();
            drop(black_box(
                Step::parse(black_box(command)).map(|step| grammar.analyze(state, &step)),
            ));
            times[pass] = started.elapsed();
        }
    }
    let mut medians: Vec<Duration> = times
        .iter_mut()
        .map(|times| *times.select_nth_unstable(PASSES / 2).1)
        .collect();
    medians.sort();
    [50, 99, 100].map(|percent| medians[(medians.len() - 1) * percent / 100])
}

fn commonest(obstacles: &[Obstacle]) -> String {
    let mut counts = BTreeMap::<String, usize>::new();
    for obstacle in obstacles {
        let kind = match obstacle {
            Obstacle::Program(name) => format!("{name:?}"),
            Obstacle::Argument(name, _) => format!("an argument of {name:?}"),
            Obstacle::Construct(what) => (*what).into(),
            other => format!("{other:?}")
                .chars()
                .take_while(char::is_ascii_alphabetic)
                .collect(),
        };
        *counts.entry(kind).or_default() += 1;
    }
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    counts
        .iter()
        .take(16)
        .map(|(kind, count)| format!("{kind} {count}"))
        .collect::<Vec<_>>()
        .join(", ")
}

fn compare_syntax(bench: &Bench, commands: &[String]) -> Result<()> {
    for (command, error) in commands
        .iter()
        .filter_map(|command| Some((command, Step::parse(command).err()?)))
    {
        let checked = dry_run(bench, &["--", "bash", "-n", "-c", "--", command])?;
        println!(
            "{error}\n  bash -n: status {}, {}",
            checked["exit_code"], checked["stderr"]
        );
    }
    Ok(())
}

fn verify(bench: &Bench, cleared: BTreeSet<&str>) -> Result<()> {
    let (mut wrong, mut succeeded) = (0, 0);
    for text in &cleared {
        let outcome = dry_run(bench, &["-c", text])?;
        succeeded += usize::from(outcome["exit_code"] == 0);
        if outcome["verdict"] != "safe" || outcome["effects"] != Value::Array(Vec::new()) {
            println!(
                "wrongly cleared: {text:?}: {} {} {}",
                outcome["state"], outcome["effects"], outcome["findings"]
            );
            wrong += 1;
        }
    }
    println!(
        "dry runs of {} distinct cleared commands: {succeeded} exit with 0, {wrong} wrongly cleared",
        cleared.len()
    );
    ensure!(wrong == 0, "the locator is not sound");
    Ok(())
}

fn dry_run(bench: &Bench, what: &[&str]) -> Result<Value> {
    let mut command = bench.verisim(&["--json", "exec", "--dry-run", "--timeout", "300"]);
    Ok(serde_json::from_slice(
        &command.args(what).stdout(Stdio::piped()).output()?.stdout,
    )?)
}

fn share(part: usize, whole: usize) -> String {
    format!("{part} ({:.2}%)", 100.0 * part as f64 / whole as f64)
}
