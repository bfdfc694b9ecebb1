//! What judging after every step costs, and what ranking plans by the model saves.

#![allow(clippy::print_stdout)]

use std::fs;
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use verisim_runtime::plan::{Plan, PlanOptions};
use verisim_runtime::{Action, Effect, Workspace};

const ROUNDS: usize = 3;
/// Each candidate compresses a log, which is the slow part, and then files it. Only the last does that right.
/// The model cannot know what the two scripts do.
const ENDINGS: [&[&str]; 8] = [
    &["mv log.gz archive/log.gz"],
    &["mkdir archive", "mv logs.gz archive/"],
    &["mkdir archives", "mv log.gz archives/"],
    &["mkdir archive", "mv log.gz archive/log.zip"],
    &["mkdir archive", "mv log.gz archive/", "rm keep"],
    &["mkdir archive", "sh file.sh"],
    &["mkdir archive", "mv log.gz archive/", "sh tidy.sh"],
    &["mkdir archive", "mv log.gz archive/"],
];

fn main() -> Result<()> {
    choosing()?;
    let small: Vec<_> = (0..200)
        .map(|number| format!("echo {number} > file{number}"))
        .collect();
    compare_with_commands("200 small steps", &small)?;
    for count in [10, 40] {
        let large: Vec<_> = (0..count)
            .map(|number| format!("head -c 8M /dev/zero > file{number}"))
            .collect();
        compare_with_commands(&format!("{count} steps of 8 MiB"), &large)?;
    }
    Ok(())
}

fn open(home: &Path) -> Result<Workspace> {
    fs::create_dir(home.join("project"))?;
    let variables = [
        ("HOME", home.as_os_str()),
        ("PATH", "/usr/bin:/bin".as_ref()),
    ];
    Ok(Workspace::builder(home.join("project"))
        .protect("keep")
        .environment(variables)
        .open()?)
}

/// The seconds that `work` takes in a new workspace. It must commit.
fn seconds(work: impl FnOnce(&Workspace) -> Result<bool>) -> Result<f64> {
    let home = tempfile::tempdir()?;
    let (workspace, started) = (open(home.path())?, Instant::now());
    ensure!(work(&workspace)?, "it did not commit");
    Ok(started.elapsed().as_secs_f64())
}

fn compare_with_commands(name: &str, steps: &[String]) -> Result<()> {
    let (plan, mut best) = (Plan::new(steps)?, [f64::MAX; 3]);
    let run =
        |workspace: &Workspace, script: &str| Ok(workspace.run(Action::shell(script))?.committed());
    for _ in 0..ROUNDS {
        let times = [
            seconds(|workspace| Ok(workspace.run_plan(&plan, &PlanOptions::new())?.committed()))?,
            seconds(|workspace| run(workspace, &steps.join("\n")))?,
            seconds(|workspace| {
                steps
                    .iter()
                    .try_fold(true, |all, step| Ok(run(workspace, step)? && all))
            })?,
        ];
        best.iter_mut()
            .zip(times)
            .for_each(|(best, time)| *best = best.min(time));
    }
    let [plan, one, each] = best;
    println!(
        "{name}: {plan:.2} s; {:.2}x one command, {:.2}x a command for each step",
        plan / one,
        plan / each
    );
    Ok(())
}

/// The right plan takes each place in the list once.
fn choosing() -> Result<()> {
    let home = tempfile::tempdir()?;
    let workspace = open(home.path())?;
    let log: String = (0..200_000_u64)
        .map(|line| format!("{line} took {} ms\n", line * 7919 % 1009))
        .collect();
    for (name, content) in [
        ("log", &*log),
        ("keep", "notes"),
        ("file.sh", "mv log.gz old.gz"),
        ("tidy.sh", "rm keep"),
    ] {
        fs::write(workspace.root().join(name), content)?;
    }
    let candidate = |ending: &&[&str]| Plan::new(["gzip -9 -k log"].iter().chain(*ending).copied());
    let mut plans = ENDINGS
        .iter()
        .map(candidate)
        .collect::<Result<Vec<_>, _>>()?;
    let goal = |effects: &[Effect]| {
        effects
            .iter()
            .any(|effect| effect.path() == "archive/log.gz")
    };
    let (mut times, mut runs, options) = ([0.0; 2], [0; 2], PlanOptions::new().rho(1.0));
    for _ in 0..plans.len() {
        plans.rotate_right(1);
        let started = Instant::now();
        runs[0] += workspace
            .choose(&plans, goal, &options)?
            .context("no plan was chosen")?
            .plans_verified();
        let chosen = Instant::now();
        for plan in &plans {
            let preview = workspace.preview(plan, &options)?;
            runs[1] += 1;
            if preview.succeeded() && goal(preview.outcome().effects()) {
                break;
            }
        }
        times = [
            times[0] + (chosen - started).as_secs_f64(),
            times[1] + chosen.elapsed().as_secs_f64(),
        ];
    }
    let count = plans.len() as f64;
    for (name, index) in [("ranked by the model", 0), ("each in turn", 1)] {
        let (time, ratio) = (times[index] / count, times[index] / times[1]);
        println!(
            "{name}: {time:.2} s ({ratio:.2}x), {:.2} plans run",
            runs[index] as f64 / count
        );
    }
    let many: Vec<_> = plans.iter().cycle().take(1000).cloned().collect();
    let started = Instant::now();
    workspace.rank(&many, goal)?;
    println!(
        "ranking 1,000 plans: {:.2} s",
        started.elapsed().as_secs_f64()
    );
    Ok(())
}
