//! Guards a firewall change: `cargo run --example firewall -- TOPOLOGY CHANGE`.
//!
//! Exits with 0 if the change is safe, 1 if it is not, and 2 on an error.

#![expect(
    clippy::print_stdout,
    clippy::print_stderr,
    reason = "a command reports to its terminal"
)]

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use verisim_runtime::Decision;
use verisim_runtime::firewall::{FILE_BYTES_MAX, Topology};
use verisim_runtime::simulation::oracle::real::Namespaces;

fn main() -> ExitCode {
    let files: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    match guard(&files, &mut |line| println!("{line}")) {
        Ok(decision) => u8::from(decision != Decision::Safe).into(),
        Err(error) => {
            eprintln!("error: {error:#}");
            2.into()
        }
    }
}

fn guard(files: &[PathBuf], say: &mut dyn FnMut(String)) -> Result<Decision> {
    let [topology, change] = files else {
        bail!("usage: firewall TOPOLOGY CHANGE")
    };
    let network =
        Topology::parse(read(topology)?).with_context(|| topology.display().to_string())?;
    let review = network
        .review(read(change)?)
        .with_context(|| change.display().to_string())?;
    say(review.decision().to_string());
    for exposure in review.exposures() {
        say(exposure.to_string());
        for trial in exposure.confirm(&mut Namespaces::start()?)? {
            say(format!(
                "  {}: {:?} before, {:?} after",
                trial.hop, trial.before, trial.after
            ));
        }
    }
    Ok(review.decision())
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path)
        .and_then(|file| file.take(FILE_BYTES_MAX as u64 + 1).read_to_end(&mut bytes));
    read.map(|_| bytes)
        .with_context(|| format!("cannot read {}", path.display()))
}

#[test]
#[ignore = "needs iproute2, nftables and perl"]
fn the_manual_shows_what_the_sample_change_gives() -> Result<()> {
    let files = ["topology", "change"]
        .map(|name| format!("{}/firewall/{name}.yaml", env!("CARGO_MANIFEST_DIR")));
    let mut output = String::new();
    let decision = guard(&files.clone().map(PathBuf::from), &mut |line| {
        output += &format!("{line}\n")
    })?;
    assert_eq!(decision, Decision::Unsafe);
    for text in [
        output,
        std::fs::read_to_string(&files[0])?,
        std::fs::read_to_string(&files[1])?,
    ] {
        assert!(
            include_str!("../../docs/guards.md").contains(&text),
            "{text}"
        );
    }
    Ok(())
}
