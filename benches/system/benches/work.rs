//! Ordinary work behind the gate, beside a direct run. `cargo bench --bench work [-- files|walk|build]`.

#![allow(clippy::print_stdout)]

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;

use anyhow::Result;
use verisim_benches::{Bench, Contender, alternate, binary, compare, take_turns, time};

const FILES: &str = "d=$(mktemp -dp .) && for i in {1..1000}; do echo $i > $d/$i; done";
const BUILD: &str = "cargo build --quiet --offline -p verisim-gate";
const EDITED: &str = "crates/verisim-gate/src/lib.rs";

fn main() -> Result<()> {
    let chosen: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let wants = |name: &str| chosen.is_empty() || chosen.iter().any(|word| word == name);
    let binary = binary()?;
    if wants("files") {
        files(&Bench::new(&binary, 100)?)?;
    }
    if wants("walk") {
        walks(&Bench::new(&binary, 50_000)?)?;
    }
    if wants("build") {
        build(&Bench::new(&binary, 0)?)?;
    }
    Ok(())
}

fn both(bench: &Bench, script: &str) -> [Command; 2] {
    [
        bench.program("bash", &["-c", script]),
        bench.verisim(&["exec", "-c", script]),
    ]
}

fn files(bench: &Bench) -> Result<()> {
    let [direct, guarded] = both(bench, FILES);
    let synced = bench.program("bash", &["-c", &format!("{FILES}; sync -f .")]);
    let names = ["1,000 files, direct", "direct, then synced", "verisim"];
    println!(
        "{}",
        compare(
            names,
            take_turns(
                [direct, synced, guarded].map(|one| settled(bench, one)),
                40,
                1
            )?
        )
    );
    Ok(())
}

/// Nobody pays for syncing what another has written.
fn settled(bench: &Bench, mut command: Command) -> Contender<'_> {
    Box::new(move || {
        time(&mut bench.program("sync", &["-f", "."])).and_then(|_| time(&mut command))
    })
}

fn walks(bench: &Bench) -> Result<()> {
    fs::write(bench.workspace().join(".env"), "KEY=1\n")?;
    // Git reads a file again until its index is older than a second.
    time(&mut bench.program("sh", &["-c", "sleep 2; git status; sync"]))?;
    for script in [
        "grep -r absent . || true",
        "git status",
        "eval 'grep -r absent . || true'",
        "git diff",
    ] {
        println!(
            "{}",
            compare([script, "verisim"], alternate(both(bench, script), 30)?)
        );
    }
    Ok(())
}

/// A crate of this repository, to which a function is added before each build.
fn build(bench: &Bench) -> Result<()> {
    let source = std::env::var("CARGO_MANIFEST_DIR")? + "/../..";
    time(&mut bench.program("git", &["fetch", "--quiet", &source]))?;
    time(&mut bench.program("git", &["checkout", "--quiet", "FETCH_HEAD"]))?;
    let with_toolchain = |mut command: Command| {
        let wanted =
            |(name, _): &(String, String)| ["PATH", "CARGO_HOME", "RUSTUP_HOME"].contains(&&**name);
        command.envs(std::env::vars().filter(wanted));
        command
    };
    let [mut direct, guarded] = both(bench, BUILD).map(with_toolchain);
    time(&mut direct)?;
    let after_edit = |command: Command| -> Contender<'_> {
        let mut build = settled(bench, command);
        Box::new(move || {
            let mut file = File::options()
                .append(true)
                .open(bench.workspace().join(EDITED))?;
            let number = file.metadata()?.len();
            writeln!(
                file,
                "/// New.\npub fn added_{number}() -> u64 {{ {number} }}"
            )?;
            build()
        })
    };
    println!(
        "{}",
        compare(
            [BUILD, "verisim"],
            take_turns([direct, guarded].map(after_edit), 15, 1)?
        )
    );
    Ok(())
}
