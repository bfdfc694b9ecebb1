//! What keeping the user's versions costs, in time and room, and what getting them back costs as history grows.
//!
//! `VERISIM_BASELINE` names a release that keeps nothing, to compare an edit with.

#![allow(clippy::print_stdout)]

use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use verisim_benches::{Bench, Contender, alternate, binary, compare, take_turns, time, time_in};
use verisim_runtime::Action;

const EDITS: usize = 960;
const HISTORY_SIZES: [usize; 3] = [100, 10_000, 100_000];
const ROUNDS: usize = 30;

type Part = fn(&Path) -> Result<()>;

fn main() -> Result<()> {
    let binary = binary()?;
    let wanted = std::env::args()
        .skip(1)
        .find(|argument| !argument.starts_with('-'));
    let parts: [(&str, Part); 5] = [
        ("edit", edit),
        ("room", room),
        ("rewind", rewind),
        ("history", history),
        ("diff", diff),
    ];
    for (name, part) in parts {
        if wanted.as_ref().is_none_or(|wanted| wanted == name) {
            part(&binary)?;
        }
    }
    Ok(())
}

/// Packing is paid at every few commits, so it shows in the mean.
fn edit(binary: &Path) -> Result<()> {
    let Some(baseline) = std::env::var_os("VERISIM_BASELINE") else {
        println!("An edit is not compared, since VERISIM_BASELINE is not set.");
        return Ok(());
    };
    for (lines, rounds) in [(300, EDITS), (14_000, EDITS / 5)] {
        let [old, new] = [
            with_notes(baseline.as_ref(), lines)?,
            with_notes(binary, lines)?,
        ];
        let commands =
            [&old, &new].map(|bench| bench.verisim(&["exec", "-c", "echo $RANDOM >> notes"]));
        println!("Appending to an unsaved file of {lines} lines");
        print!(
            "{}",
            compare(["the baseline", "keeping"], alternate(commands, rounds)?)
        );
    }
    Ok(())
}

fn room(binary: &Path) -> Result<()> {
    let bench = with_notes(binary, 14_000)?;
    let workspace = bench.open("edits")?;
    for number in 1..=1000 {
        time_in(
            &workspace,
            &format!("sed -i '{}s/$/ edited/' notes", number * 13),
        )?;
    }
    let size = fs::metadata(bench.workspace().join("notes"))?.len();
    println!("After 1,000 edits of {size} bytes of random text, the state takes, in KiB:");
    let mut du = bench.program(
        "sh",
        &[
            "-c",
            "cd ~/.local/state/verisim; du -cks archive.db changes evidence ledger.db*; du -ks",
        ],
    );
    time(du.stdout(std::io::stdout()))?;
    Ok(())
}

fn rewind(binary: &Path) -> Result<()> {
    let mut contenders = Vec::new();
    for commands in [10, 1000, 10_000] {
        let bench = with_history(binary, commands)?;
        let rewind: Contender<'_> = Box::new(move || {
            let elapsed = time(&mut bench.verisim(&["rewind", "start"]))?;
            time(&mut bench.verisim(&["undo"]))?;
            Ok(elapsed)
        });
        contenders.push(rewind);
    }
    println!("Rewinding the same ten files");
    let names = ["over 10 commands", "over 1,000", "over 10,000"];
    print!("{}", compare(names, take_turns(three(contenders)?, 9, 1)?));
    Ok(())
}

fn history(binary: &Path) -> Result<()> {
    let mut benches = Vec::new();
    for changes in HISTORY_SIZES {
        let bench = with_history(binary, changes)?;
        let record = bench.open("history")?.history_of("notes-0", 9)?.remove(8);
        benches.push((bench, record.id().to_owned()));
    }
    for command in ["status", "status --short", "gc", "restore"] {
        let mut contenders = Vec::new();
        for (bench, id) in &benches {
            let run: Contender<'_> = Box::new(move || -> Result<Duration> {
                if command != "restore" {
                    return time(&mut bench.verisim(&Vec::from_iter(command.split(' '))));
                }
                fs::write(bench.workspace().join("notes-0"), "later\n")?;
                time(&mut bench.verisim(&["restore", "notes-0", "--from", id]))
            });
            contenders.push(run);
        }
        println!("verisim {command}");
        let names = ["after 100 changes", "after 10,000", "after 100,000"];
        print!(
            "{}",
            compare(names, take_turns(three(contenders)?, ROUNDS, 1)?)
        );
    }
    Ok(())
}

/// A day of 1,000 commands edits 300 files, and makes 50 commits.
fn diff(binary: &Path) -> Result<()> {
    let bench = Bench::new(binary, 1000)?;
    let workspace = bench.open("day")?;
    for number in 1..=1000 {
        let file = number % 300;
        let mut script = format!(
            "seq -f 'line {number}.%g' 10 >> {}/{}",
            file / 100,
            file % 100
        );
        if number % 20 == 0 {
            script += "; git -c user.name=b -c user.email=b commit -qam more";
        }
        time_in(&workspace, &script)?;
    }
    let commands = [
        bench.program("git", &["diff", "HEAD~50"]),
        bench.verisim(&["--task", "day", "diff"]),
    ];
    println!("The diff of 1,000 commands");
    print!(
        "{}",
        compare(["git diff", "verisim diff"], alternate(commands, 9)?)
    );
    Ok(())
}

/// The user's `notes` have 77 random characters to a line.
fn with_notes(binary: &Path, lines: usize) -> Result<Bench> {
    let bench = Bench::new(binary, 100)?;
    let script = format!("base64 /dev/urandom | head -n {lines} > notes");
    time(&mut bench.program("sh", &["-c", &script]))?;
    Ok(bench)
}

/// After the mark `start`, each change edits one of ten files of the user's, and so keeps a version.
fn with_history(binary: &Path, changes: usize) -> Result<Bench> {
    let bench = Bench::new(binary, 100)?;
    time(&mut bench.program(
        "sh",
        &["-c", "for n in $(seq 0 9); do seq 100 > notes-$n; done"],
    ))?;
    let workspace = bench.open("history")?;
    workspace.mark("start")?;
    let text: String = (1..=100).map(|line| format!("{line}\n")).collect();
    for number in 0..changes {
        let write = Action::write(
            format!("notes-{}", number % 10),
            format!("{text}edit {number}\n"),
        );
        ensure!(workspace.run(write)?.committed());
    }
    Ok(bench)
}

fn three(contenders: Vec<Contender<'_>>) -> Result<[Contender<'_>; 3]> {
    contenders
        .try_into()
        .map_err(|_| anyhow::anyhow!("three sizes are compared"))
}
