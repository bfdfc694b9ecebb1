//! An agent operates a throwaway etcd through the guard: `cargo run --example etcd_guard`. It needs `etcd`.

#![allow(clippy::print_stdout)]

use anyhow::{Result, ensure};
use verisim_runtime::etcd::{Attempt, Config, Guard, Proposal, Query, Verdict};
use verisim_runtime::simulation::oracle::real::distributed::LocalEtcd;

const POLICY: &str = "protected: [/app/secrets/]\nbudgets: {deleted_keys: 2}\ntimeout_seconds: 30";

fn main() -> Result<()> {
    let (etcd, home) = (LocalEtcd::start()?, tempfile::tempdir()?);
    let file = home.path().join("etcd.yaml");
    std::fs::write(
        &file,
        format!("version: 1\nendpoints: {:?}\n{POLICY}", etcd.endpoints()),
    )?;
    let config = Config::load(file)?;
    let mut agent = Guard::open(&config, home.path().join("state"), "rollout")?;
    let mut colleague = Guard::open(&config, home.path().join("state"), "on-call")?;

    let jobs = ["a", "b", "c"].iter().fold(Proposal::new(), |all, job| {
        all.put(format!("/app/jobs/{job}"), "")
    });
    submit(&mut agent, "set up", &jobs.put("/app/primary", "db-1"))?;
    submit(
        &mut agent,
        "reset a secret",
        &Proposal::new().put("/app/secrets/db", "changeme"),
    )?;
    submit(
        &mut agent,
        "tidy up",
        &Proposal::new().delete_prefix("/app/jobs/"),
    )?;

    let primary = agent.read(&Query::key("/app/primary"))?;
    let failover = submit(
        &mut colleague,
        "fail over",
        &Proposal::new().put("/app/primary", "db-2"),
    )?;
    submit(
        &mut agent,
        "drain the standby",
        &Proposal::new().put("/app/drain", "db-2").based_on(&primary),
    )?;

    for attempt in failover.map_or(Ok(Vec::new()), |attempt| colleague.undo(attempt.id()))? {
        println!("undo the failover: {:?}", attempt.outcome());
    }
    let left = agent.read(&Query::prefix("/app/"))?;
    ensure!(
        left.entries().len() == 4 && left.get("/app/primary") == Some(b"db-1"),
        "only the set-up should remain"
    );
    Ok(())
}

fn submit(guard: &mut Guard, purpose: &str, proposal: &Proposal) -> Result<Option<Attempt>> {
    let verdict = guard.preview(proposal)?;
    println!("{purpose}: {}", verdict.decision());
    for finding in verdict.findings() {
        println!(
            "  {}: {} {:?}",
            finding.rule(),
            finding.message(),
            finding.paths()
        );
    }
    let Verdict::Safe(approved) = verdict else {
        return Ok(None);
    };
    let attempt = guard.commit(approved)?;
    println!("  {:?}", attempt.outcome());
    Ok(Some(attempt))
}

#[test]
#[ignore = "needs etcd"]
fn only_the_safe_changes_become_real() -> Result<()> {
    main()
}
