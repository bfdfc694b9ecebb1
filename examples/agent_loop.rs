//! A guarded agent loop, in a throwaway project: `cargo run --example agent_loop`.
//!
//! The agent here is a few rules, where yours would be a language model. It is told to tidy up, begins
//! carelessly, and changes course when a finding tells it what it was about to destroy.

#![allow(clippy::print_stdout)]

use std::fs;
use std::path::Path;

use verisim_runtime::{Action, Outcome, Workspace};

/// Chooses the next command from what came of the last one.
fn agent(last: Option<&Outcome>) -> Option<String> {
    let Some(last) = last else {
        return Some("rm -r build drafts".into());
    };
    let at_stake = last
        .findings()
        .iter()
        .any(|finding| finding.rule() == "unsaved-work");
    at_stake.then(|| "rm -r build && mkdir archive && mv drafts archive/".into())
}

fn tidy(root: &Path) -> anyhow::Result<()> {
    let project = root.join("project");
    for (name, content) in [
        ("build/app.js", "generated"),
        ("drafts/chapter-1.md", "the only copy"),
    ] {
        fs::create_dir_all(project.join(name).with_file_name(""))?;
        fs::write(project.join(name), content)?;
    }
    let variables = [
        ("HOME", root.as_os_str()),
        ("PATH", "/usr/bin:/bin".as_ref()),
    ];
    let workspace = Workspace::builder(&project)
        .environment(variables)
        .task("tidy")
        .open()?;

    let mut last = None;
    while let Some(command) = agent(last.as_ref()) {
        let outcome = workspace.run(Action::shell(&command))?;
        println!("$ {command}\n{}", outcome.status());
        match outcome.committed() {
            true => outcome
                .effects()
                .iter()
                .for_each(|effect| println!("  {effect}")),
            false => outcome
                .findings()
                .iter()
                .for_each(|finding| println!("  {:?}: {}", finding.paths(), finding.message())),
        }
        last = Some(outcome);
    }
    workspace.end()?;

    println!("\nThe signed log, newest first:");
    for record in workspace.history(10)? {
        println!(
            "  {} {:9} {} {}",
            record.id(),
            record.status(),
            record.action(),
            record.command()
        );
    }
    Ok(())
}

fn main() -> anyhow::Result<()> {
    tidy(tempfile::tempdir()?.path())
}

#[test]
fn the_agent_tidies_up_and_the_draft_survives() -> anyhow::Result<()> {
    let root = tempfile::tempdir()?;
    tidy(root.path())?;
    assert!(
        root.path()
            .join("project/archive/drafts/chapter-1.md")
            .exists()
    );
    assert!(!root.path().join("project/build").exists());
    Ok(())
}
