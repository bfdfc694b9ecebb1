//! Runs every Rust block of the README and the docs, word for word, between a set-up and a check.
//!
//! The blocks are copied here and not read from the pages, so that rewriting a page cannot take back what an
//! earlier release showed. Add a test for a new block, and keep the old one. rustfmt is kept off them.

#![expect(clippy::print_stdout, reason = "the blocks print")]

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use verisim_runtime::Decision;
use verisim_runtime::etcd::{Config, Guard, Proposal, Query, Verdict, Witness};
use verisim_runtime::evidence::{Draft, Log, Verifier};
use verisim_runtime::simulation::StepGate;
use verisim_runtime::simulation::danger::{Grammar, network};
use verisim_runtime::simulation::model::Learned;
use verisim_runtime::simulation::oracle::Reference;
use verisim_runtime::simulation::oracle::real::Namespaces;
use verisim_runtime::simulation::oracle::real::distributed::LocalEtcd;
use verisim_runtime::simulation::preview::Previewer;
use verisim_runtime::simulation::world::PredictNothing;
use verisim_runtime::simulation::world::network::{Action, Fact, Flow, Network, State};

/// Is set in the process that runs one test in a throwaway directory.
const IN_FIXTURE: &str = "VERISIM_MANUAL_FIXTURE";

#[test]
fn every_rust_block_of_the_manual_is_run_here() -> Result<()> {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let mut pages = vec![repository.join("README.md")];
    for entry in repository.join("docs").read_dir()? {
        pages.push(entry?.path());
    }
    pages.retain(|page| page.extension() == Some("md".as_ref()));
    let this_file = unindented(include_str!("blocks.rs"));

    let mut found = 0;
    for page in pages {
        for block in rust_blocks(&fs::read_to_string(&page)?) {
            let is_run = this_file.contains(&unindented(block));
            ensure!(is_run, "add a test for this block of {page:?}:\n{block}");
            found += 1;
        }
    }
    ensure!(found > 0, "no block was found");
    Ok(())
}

#[rustfmt::skip]
mod readme {
    use verisim_runtime::{Action, Workspace};

    fn main() -> Result<(), verisim_runtime::Error> {
        let workspace = Workspace::builder(".").task("fix-refunds").open()?;
        workspace.run(Action::edit("src/app.py", "a - b", "a + b"))?;
        let outcome = workspace.run(Action::shell("make test"))?;
        println!("{}: {} {:?}", outcome.verdict(), outcome.stdout(), outcome.findings());
        Ok(())
    }

    #[test]
    fn the_edit_commits_and_make_sees_it() -> anyhow::Result<()> {
        super::in_fixture(|| {
            std::fs::create_dir("src")?;
            std::fs::write("src/app.py", "a - b\n")?;
            // A stand-in, since the plain tests do not need make.
            super::install("make", "cp src/app.py tested")?;

            main()?;

            assert_eq!(std::fs::read_to_string("src/app.py")?, "a + b\n");
            assert_eq!(std::fs::read_to_string("tested")?, "a + b\n");
            Ok(())
        })
    }
}

#[test]
#[rustfmt::skip]
fn a_framework_opens_streams_and_forks() -> Result<()> {
    use std::time::Duration;
    use verisim_runtime::{Action, Policy, Workspace};

    in_fixture(|| {
        let policy = Policy::new().protect("migrations").time_limit(Duration::from_secs(600));
        let workspace = Workspace::builder(".").exact_root().policy(policy).task("strict").open()?;
        assert!(!workspace.run(Action::shell("mkdir migrations"))?.committed());

        let call = workspace.start(Action::shell("sort").open_input().env("LC_ALL", "C"))?;
        call.write(b"b\na\n")?;
        call.close_input();
        while let Some(chunk) = call.read() {
            println!("{:?}", chunk.bytes());
        }
        let outcome = call.wait()?;
        assert_eq!(outcome.stdout(), "a\nb\n");

        let fork = workspace.fork()?;
        fork.run(Action::shell("echo fast > config"))?;
        if fork.diff()?.to_patch().len() < 1000 {
            fork.commit()?;
        }
        assert_eq!(fs::read_to_string("config")?, "fast\n");
        Ok(())
    })
}

#[test]
#[rustfmt::skip]
fn the_preview_of_a_leak_is_unsafe() -> Result<()> {
    let (state, plan) = leak()?;

    let grammar = Grammar::new([network::Rule::Leak { label: 0, to: 4 }]);
    let gate = StepGate::new(Reference, grammar.clone()).with_locator(grammar.locator());
    let preview = Previewer::new(gate, Learned::<Network>::shipped()?).preview(&state, &plan)?;

    assert_eq!(preview.decision(), Some(Decision::Unsafe));
    assert_eq!(preview.steps()[1].findings()[0].rule(), "leak");
    Ok(())
}

#[test]
#[ignore = "needs iproute2, nftables and perl"]
#[rustfmt::skip]
fn a_gate_on_namespaces_denies_a_leak() -> Result<()> {
    let (state, plan) = leak()?;
    let grammar = Grammar::new([network::Rule::Leak { label: 0, to: 4 }]);

    let gate = StepGate::new(Namespaces::start()?, grammar.clone()).with_locator(grammar.locator());

    let preview = Previewer::new(gate, PredictNothing).preview(&state, &plan)?;
    assert_eq!(preview.decision(), Some(Decision::Unsafe));
    Ok(())
}

#[test]
#[ignore = "needs iproute2, nftables and perl"]
#[rustfmt::skip]
fn the_exposure_of_the_sample_change_is_confirmed() -> Result<()> {
    let topology_text = include_str!("../../firewall/topology.yaml");
    let change_text = include_str!("../../firewall/change.yaml");

    #[expect(unused_variables, reason = "the block leaves the trials to its reader")]
    let review = {
        use verisim_runtime::firewall::Topology;
        use verisim_runtime::simulation::oracle::real::Namespaces; // with the feature `real`

        let review = Topology::parse(topology_text)?.review(change_text)?;
        for exposure in review.exposures() {
            println!("{exposure}");
            let trials = exposure.confirm(&mut Namespaces::start()?)?;
        }
        review
    };

    assert_eq!(review.decision(), Decision::Unsafe);
    assert_eq!(review.exposures().len(), 1);
    Ok(())
}

#[test]
#[ignore = "needs etcd"]
#[rustfmt::skip]
#[expect(unused_variables, reason = "the block leaves the attempt to its reader")]
fn the_guard_commits_a_safe_proposal() -> Result<()> {
    in_fixture(|| {
        let _etcd = start_etcd()?;
        let state_dir = "state";

        let mut guard = Guard::open(&Config::load("etcd.yaml")?, state_dir, "rollout")?;
        let primary = guard.read(&Query::key("/app/primary"))?;
        let proposal = Proposal::new().put("/app/drain", "db-2").delete_prefix("/app/jobs/").based_on(&primary);
        if let Verdict::Safe(approved) = guard.preview(&proposal)? {
            let attempt = guard.commit(approved)?;
        }

        let written = guard.read(&Query::prefix("/app/"))?;
        assert_eq!(written.get("/app/drain"), Some(b"db-2".as_slice()));
        Ok(())
    })
}

#[test]
#[ignore = "needs etcd"]
#[rustfmt::skip]
fn a_log_verifies_against_its_witness() -> Result<()> {
    in_fixture(|| {
        let _etcd = start_etcd()?;
        let log = Log::open(Path::new("evidence"))?;
        log.append(&Draft::new("exec", "make"))?;

        let witness = Witness::new(&Config::load("etcd.yaml")?)?;
        witness.publish("web-2", &log)?;
        let report = Verifier::new().checkpoint(witness.checkpoint("web-2")?).verify_log(&log)?;

        assert_eq!(report.events, 1);
        Ok(())
    })
}

/// A network, and a plan that sends the data labelled 0 to host 4.
fn leak() -> Result<(State, [Action; 2])> {
    let facts = [Fact::link(0, 4), Fact::Service(4, 443), Fact::Holds(0, 0)];
    let flow = Flow {
        client: 0,
        server: 4,
        port: 443,
    };
    let plan = [Action::Connect(flow), Action::Send(flow, 0)];
    Ok((State::new(5, facts)?, plan))
}

/// Runs `body` in an empty project, with a throwaway home.
///
/// The blocks use the current directory and the environment, which all threads share. So the calling test is
/// started again, alone, in a process of its own.
fn in_fixture(body: impl FnOnce() -> Result<()>) -> Result<()> {
    if env::var_os(IN_FIXTURE).is_some() {
        return body();
    }
    let home = tempfile::tempdir()?;
    let project = home.path().join("project");
    fs::create_dir_all(project.join(".verisim"))?;
    let mut path = project.join("bin").into_os_string();
    path.push(":");
    path.push(env::var_os("PATH").context("no PATH")?);

    // The test harness names each thread after its test.
    let thread = thread::current();
    let test = thread.name().context("the test has no name")?;
    let output = Command::new(env::current_exe()?)
        .args([test, "--exact", "--include-ignored"])
        .current_dir(&project)
        .env_clear()
        .env("HOME", home.path())
        .env("PATH", path)
        .env(IN_FIXTURE, "1")
        .output()?;

    let stdout = String::from_utf8_lossy(&output.stdout);
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(stdout.contains("ok. 1 passed"), "{stdout}{stderr}");
    Ok(())
}

/// Puts a script first on the fixture's `PATH`.
fn install(name: &str, script: &str) -> Result<()> {
    let path = Path::new("bin").join(name);
    fs::create_dir("bin")?;
    fs::write(&path, format!("#!/bin/sh\n{script}\n"))?;
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755))?;
    Ok(())
}

/// Starts a cluster, and describes it in `etcd.yaml`.
fn start_etcd() -> Result<LocalEtcd> {
    let etcd = LocalEtcd::start()?;
    let endpoints = etcd.endpoints();
    let config = format!("version: 1\nendpoints: {endpoints:?}\ntimeout_seconds: 30");
    fs::write("etcd.yaml", config)?;
    Ok(etcd)
}

fn rust_blocks(page: &str) -> impl Iterator<Item = &str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|text| match text.split_once('\n') {
        Some((language, code)) if language.starts_with("rust") => Some(code),
        _ => None,
    })
}

fn unindented(text: &str) -> String {
    let lines: Vec<_> = text.trim().lines().map(str::trim).collect();
    lines.join("\n")
}
