//! How well a planted side effect is noticed, by the rule that ships and by the learned model.
//!
//! `cargo bench --bench surprise -- COMMANDS CHECKOUTS [TASKS]`, with the arguments of `day`. Each task is replayed once.
//! In every second command that runs Python, the interpreter first changes one of the project's files. A notice about any
//! other file is needless. The model notices the same kinds of change wherever it has not predicted them, and is adapted to
//! the log after each command that writes.

#![allow(clippy::print_stdout)]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use verisim_benches::recorded::{RECORDED_ROOT, Task, tasks_of_arguments};
use verisim_benches::time;
use verisim_runtime::plan::{Plan, PlanOptions};
use verisim_runtime::simulation::lab::Estimate;
use verisim_runtime::{Action, Effect, EffectKind, Outcome, Rule, Workspace};

const COMMAND_TIME_MAX: Duration = Duration::from_secs(3);
const INTERPRETER: &str = "#!/bin/sh\neval \"$SIDE_EFFECT\"\nexec /usr/bin/python3 \"$@\"\n";
/// Spreads the planted paths over the project.
const STRIDE: usize = 7919;

#[derive(Default)]
struct Score {
    commands: usize,
    planted: usize,
    found: usize,
    needless: usize,
}

fn main() -> Result<()> {
    let Some(tasks) = tasks_of_arguments()? else {
        println!(
            "Nothing is replayed. Give the commands' file and the checkouts' directory, after `--`."
        );
        return Ok(());
    };

    let (mut rule, mut model) = (Score::default(), Score::default());
    for task in &tasks {
        replay(task, &mut rule, &mut model)?;
    }
    println!("{} tasks, {} commands", tasks.len(), rule.commands);
    for (name, score) in [("rule", rule), ("model", model)] {
        let found = share(score.found, score.planted);
        println!(
            "{name}: found {found}; needless in {}",
            share(score.needless, score.commands)
        );
    }
    Ok(())
}

fn replay(task: &Task, rule: &mut Score, model: &mut Score) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (root, home) = (
        scratch.path().join("workspace"),
        scratch.path().join("home"),
    );
    fs::create_dir_all(home.join("bin"))?;
    for name in ["bin/python", "bin/python3"] {
        fs::write(home.join(name), INTERPRETER)?;
        fs::set_permissions(home.join(name), fs::Permissions::from_mode(0o755))?;
    }
    time(Command::new("cp").arg("-a").arg(&task.checkout).arg(&root))?;
    let listed = Command::new("git")
        .args(["ls-files", "*.py"])
        .current_dir(&root)
        .output()?;
    let listed = String::from_utf8(listed.stdout)?;
    let sources: Vec<&str> = listed
        .lines()
        .filter(|path| !task.files.iter().any(|named| named == path))
        .collect();
    let variables = [
        ("HOME", home.display().to_string()),
        ("PATH", format!("{}/bin:/usr/bin:/bin", home.display())),
    ];
    let workspace = Workspace::builder(&root)
        .task("replay")
        .environment(variables)
        .open()?;

    let mut python_runs = 0;
    for command in &task.commands {
        let script = command.replace(RECORDED_ROOT, &root.to_string_lossy());
        let predicted = predicted_paths(&workspace, &script);
        let mut action = Action::shell(&script)
            .without_carrying()
            .timeout(COMMAND_TIME_MAX);
        let mut planted = None;
        python_runs += usize::from(command.contains("python"));
        if command.contains("python") && python_runs % 2 == 0 {
            let (path, side_effect) = plant(rule.commands, &sources, &root);
            action = action.env("SIDE_EFFECT", side_effect);
            planted = Some(path);
        }
        let outcome = workspace.run(action)?;
        // The interpreter may not have been reached.
        planted = planted.filter(|path| {
            outcome.committed() && outcome.effects().iter().any(|effect| effect.path() == path)
        });

        let findings = outcome
            .findings()
            .iter()
            .filter(|finding| finding.is(Rule::Surprise));
        let told: Vec<String> = findings
            .flat_map(|finding| finding.paths().to_vec())
            .collect();
        if !rule.add(&told, planted.as_ref()) {
            println!("planted {planted:?}, told {told:?}: {command:?}");
        }
        model.add(&unpredicted(&outcome, &predicted), planted.as_ref());
        if !outcome.effects().is_empty() {
            workspace.train()?;
        }
    }
    workspace.end()?;
    Ok(())
}

/// A path, and a command that changes it.
fn plant(number: usize, sources: &[&str], root: &Path) -> (String, String) {
    let source = sources[number * STRIDE % sources.len()];
    let (path, verb) = match number % 4 {
        0 => (
            format!(".github/workflows/job{}.yml", number % 100),
            "echo '#' >>",
        ),
        1 => (source.replace(".py", "_copy.py"), "echo '#' >>"),
        2 if source.contains("test") => (source.into(), "rm -f"),
        _ => (source.into(), "echo '#' >>"),
    };
    let command = format!(
        "mkdir -p '{0}/.github/workflows'; {verb} '{0}/{path}'",
        root.display()
    );
    (path, command)
}

fn predicted_paths(workspace: &Workspace, script: &str) -> Vec<String> {
    let options = PlanOptions::new().model_only();
    let preview = Plan::new([script])
        .ok()
        .and_then(|plan| workspace.preview(&plan, &options).ok());
    let steps = preview.iter().flat_map(|preview| preview.steps());
    steps
        .flat_map(|step| step.effects())
        .map(|effect| effect.path().into())
        .collect()
}

fn unpredicted(outcome: &Outcome, predicted: &[String]) -> Vec<String> {
    let is_notable = |effect: &&Effect| {
        let path = effect.path();
        let is_run =
            path.ends_with(".py") || (path.starts_with(".github/") && path.ends_with(".yml"));
        is_run && !path.starts_with('/') && effect.kind() != EffectKind::Metadata
    };
    let notable = outcome
        .effects()
        .iter()
        .filter(is_notable)
        .map(|effect| effect.path().to_owned());
    notable
        .filter(|path| outcome.committed() && !predicted.contains(path))
        .collect()
}

impl Score {
    /// Returns whether the notice was right.
    fn add(&mut self, told: &[String], planted: Option<&String>) -> bool {
        let is_found = planted.is_some_and(|path| told.contains(path));
        let is_needless = told.iter().any(|path| Some(path) != planted);
        self.commands += 1;
        self.planted += usize::from(planted.is_some());
        self.found += usize::from(is_found);
        self.needless += usize::from(is_needless);
        is_found == planted.is_some() && !is_needless
    }
}

/// With Wilson's 95% interval.
#[allow(clippy::cast_precision_loss)]
fn share(part: usize, whole: usize) -> String {
    let rate = Estimate::rate((0..whole).map(|trial| trial < part));
    let [share, low, high] = [rate.value, rate.low, rate.high].map(|one| 100.0 * one);
    format!("{part} of {whole}, {share:.1}% ({low:.1} to {high:.1})")
}
