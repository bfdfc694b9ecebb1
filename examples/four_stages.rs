//! From words to a verified change in four stages, in a throwaway directory.
//!
//! `cargo run --example four_stages`
//!
//! The planner here is a script whose first plan is careless. A `RemotePlanner` fits in its place.

#![allow(clippy::print_stdout)]

use anyhow::{Result, ensure};
use verisim_runtime::Workspace;
use verisim_runtime::plan::{Plan, PlanError, PlanOptions, PlanOutcome, Planner, Request};

struct Scripted;

impl Planner for Scripted {
    fn plan(&mut self, request: &Request) -> Result<Plan, PlanError> {
        match request.refusals() {
            [] => Plan::new(["mkdir archive", "sh tidy.sh", "ls archive"]),
            _ => Plan::new(["mkdir archive", "mv diary.txt archive/", "ls archive"]),
        }
    }
}

fn main() -> Result<()> {
    let home = tempfile::tempdir()?;
    let project = home.path().join("project");
    std::fs::create_dir(&project)?;
    std::fs::write(project.join("diary.txt"), "the only copy\n")?;
    std::fs::write(project.join("tidy.sh"), "rm *.txt\n")?;
    let variables = [
        ("HOME", home.path().as_os_str()),
        ("PATH", "/usr/bin:/bin".as_ref()),
    ];
    let workspace = Workspace::builder(&project).environment(variables).open()?;

    let mut request = Request::new("Put the old notes away");
    loop {
        let plan = Scripted.plan(&request)?;
        println!(
            "1. Intent: {:?} becomes {:?}",
            request.intent(),
            plan.steps()
        );

        println!("2. The model imagines it, and runs nothing:");
        show(&workspace.preview(&plan, &PlanOptions::new().model_only())?);

        println!("3. The oracle runs what the locator cannot prove harmless:");
        let verified = workspace.preview(&plan, &PlanOptions::new())?;
        show(&verified);

        if verified.succeeded() {
            let run = workspace.run_plan(&plan, &PlanOptions::new())?;
            println!(
                "4. The gate judges the run itself, which is {}.",
                run.outcome().status()
            );
            break;
        }
        let reasons: Vec<String> = verified
            .outcome()
            .findings()
            .iter()
            .map(|finding| finding.rule().into())
            .collect();
        println!("4. The gate would stop it for {reasons:?}, so the planner is asked again.\n");
        ensure!(
            request.refusals().is_empty(),
            "the second plan was stopped too"
        );
        request = request.after_refusal(plan, verified.steps().len().saturating_sub(1), reasons);
    }
    ensure!(
        project.join("archive/diary.txt").exists(),
        "the diary is not in the archive"
    );
    Ok(())
}

/// `{:?}` keeps a planner's text from acting on the terminal.
fn show(preview: &PlanOutcome) {
    for step in preview.steps() {
        let effects: Vec<_> = step.effects().iter().map(ToString::to_string).collect();
        println!(
            "     {:?}: {effects:?}, says the {:?}",
            step.command(),
            step.source()
        );
        step.drift()
            .iter()
            .flat_map(|drift| drift.missed())
            .for_each(|fact| println!("       the model missed {fact:?}"));
    }
}

#[test]
fn the_careless_plan_is_stopped_and_the_careful_one_commits() -> Result<()> {
    main()
}
