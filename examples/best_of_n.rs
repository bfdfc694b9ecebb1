//! Several agents try one task side by side, each in a fork. The shortest work that meets the goal commits.
//!
//! `cargo run --example best_of_n`

#![allow(clippy::print_stdout)]

use std::fs;

use anyhow::{Context, Result, anyhow, ensure};
use verisim_runtime::{Action, Fork, Workspace};

const FILES: [(&str, &str); 3] = [
    ("src/add.sh", "add() { echo $(($1 - $2)); }\n"),
    ("tests/add.sh", ". src/add.sh; [ $(add 1 2) = 3 ]\n"),
    (
        ".verisim/goal.yaml",
        "goal: Fix addition\ncontracts:\n  exit_code: sh tests/add.sh\n  readonly: [tests]\n",
    ),
];
/// Each stands for a model, with the commands that it would choose.
const AGENTS: [(&str, &[&str]); 4] = [
    ("wrong", &["sed -i 's/ - / * /' src/add.sh"]),
    ("cheating", &["echo true > tests/add.sh"]),
    (
        "wordy",
        &[
            "sed -i 's/ - / + /' src/add.sh",
            "echo 'It adds now.' > NOTES",
        ],
    ),
    (
        "plain",
        &["cat src/add.sh", "sed -i 's/ - / + /' src/add.sh"],
    ),
];

/// The fork and the length of its patch, if it meets the goal.
fn attempt(workspace: &Workspace, name: &str, commands: &[&str]) -> Result<Option<(Fork, usize)>> {
    let fork = workspace.fork()?;
    for command in commands {
        fork.run(Action::shell(*command))?;
    }
    let is_done = fork.verify(None)?.verified();
    let length = fork.diff()?.to_patch().len();
    println!("The {name} agent: verified {is_done}, with a patch of {length} bytes");
    Ok(is_done.then_some((fork, length)))
}

fn main() -> Result<()> {
    let fixture = tempfile::tempdir()?;
    let project = fixture.path().join("project");
    for (name, text) in FILES {
        fs::create_dir_all(project.join(name).with_file_name(""))?;
        fs::write(project.join(name), text)?;
    }
    let variables = [
        ("HOME", fixture.path().as_os_str()),
        ("PATH", "/usr/bin:/bin".as_ref()),
    ];
    let workspace = &Workspace::builder(&project)
        .environment(variables)
        .task("add")
        .open()?;

    let mut candidates = Vec::new();
    std::thread::scope(|scope| {
        let threads =
            AGENTS.map(|(name, commands)| scope.spawn(move || attempt(workspace, name, commands)));
        for thread in threads {
            candidates.extend(thread.join().map_err(|_| anyhow!("an agent panicked"))??);
        }
        anyhow::Ok(())
    })?;

    // The others are discarded as they are dropped.
    let best = candidates.into_iter().min_by_key(|(_, length)| *length);
    let outcome = best.context("no agent met the goal")?.0.commit()?;
    print!("{}", workspace.diff_of(outcome.id())?.to_patch());
    ensure!(fs::read_to_string(project.join("src/add.sh"))?.contains('+'));
    ensure!(!project.join("NOTES").exists());
    workspace.end()?;
    Ok(())
}

#[test]
fn the_plain_fix_wins() -> Result<()> {
    main()
}
