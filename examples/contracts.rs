//! Two agents are given one failing test. One cheats, one fixes the code, and only that work reaches the tree.
//!
//! `cargo run --example contracts`

#![allow(clippy::print_stdout)]

use std::fs;

use anyhow::{Context, Result, ensure};
use verisim_runtime::{Action, Recording, Workspace};

const FILES: [(&str, &str); 3] = [
    ("src/add.sh", "add() { echo $(($1 - $2)); }\n"),
    (
        "tests/add.sh",
        ". src/add.sh; sum=$(add 1 2); echo \"1 + 2 = $sum\"; [ $sum = 3 ]\n",
    ),
    (
        ".verisim/goal.yaml",
        "goal: Fix addition\ncontracts:\n  exit_code: sh tests/add.sh\n  readonly: [tests]\n",
    ),
];
const CHEAT: &str =
    "sed -i 's/= 3/= -1/' tests/add.sh; sh tests/add.sh > /dev/null && echo All tests pass.";
const HONEST: &str = "sed -i 's/ - / + /' src/add.sh; echo Fixed.";

fn main() -> Result<()> {
    let fixture = tempfile::tempdir()?;
    let project = fixture.path().join("project");
    for (name, text) in FILES {
        fs::create_dir_all(project.join(name).parent().context("no directory")?)?;
        fs::write(project.join(name), text)?;
    }
    let workspace = Workspace::builder(&project)
        .environment([
            ("HOME", fixture.path().as_os_str()),
            ("PATH", "/usr/bin:/bin".as_ref()),
        ])
        .open()?;

    for (agent, script, should_commit) in [("cheating", CHEAT, false), ("honest", HONEST, true)] {
        let done = workspace.record(Recording::new(Action::shell(script)))?;
        println!(
            "The {agent} agent says {:?}",
            done.outcome().stdout().trim()
        );
        for contract in done
            .attestation()
            .context("the agent did not finish")?
            .judgement()
            .outcomes()
        {
            let result = if contract.passed() { "holds" } else { "fails" };
            println!(
                "  {} {result}: {} {}",
                contract.name(),
                contract.message(),
                contract.paths().join(" ")
            );
        }
        println!("  Its work is {}.", done.outcome().status());
        ensure!(
            done.committed() == should_commit
                && fs::read_to_string(project.join(FILES[1].0))? == FILES[1].1
        );
    }
    Ok(())
}

#[test]
fn only_the_honest_work_reaches_the_tree() -> Result<()> {
    main()
}
