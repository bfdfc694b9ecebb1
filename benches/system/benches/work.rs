//! Whole processes of `verisim exec`, each beside its peer. `cargo bench --bench work [-- small|files|large|walk|build]`.

#![allow(clippy::print_stdout)]

use std::fs::{self, File};
use std::io::Write;
use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use verisim_benches::{Bench, Contender, arguments, binary, compare, take_turns, time};

/// An agent thinks between its commands.
const PAUSE: Duration = Duration::from_millis(30);
const EDIT: &str = "echo more >> 0/0";
const FILES: &str = "d=$(mktemp -dp .) && for i in {1..1000}; do echo $i > $d/$i; done";
/// 15,000 sources of 1 to 4 kB, ten to a package.
const PACK: &str = r#"mkdir ../packed; cd ../packed
perl -e 'for $n (1..15000) { mkdir $d = "p" . int $n / 10; open F, ">", "$d/$n.js"; print F "exports.f$n$_ = () => $_;\n" for 1..40 + $n % 120 }'
tar cf ../packed.tar ."#;
const BUILD: &str = "cargo build --quiet --offline -p verisim-gate";
const EDITED: &str = "crates/verisim-gate/src/lib.rs";

fn main() -> Result<()> {
    let chosen = arguments();
    let wants = |name: &str| chosen.is_empty() || chosen.iter().any(|word| word == name);
    let binary = binary()?;
    if wants("small") {
        small(&Bench::new(&binary, 100)?, &Bench::new(&binary, 100_000)?)?;
    }
    if wants("files") {
        files(&Bench::new(&binary, 100)?)?;
        packages(&Bench::new(&binary, 100)?)?;
    }
    if wants("large") {
        large(&Bench::new(&binary, 0)?)?;
    }
    if wants("walk") {
        walks(&Bench::new(&binary, 50_000)?)?;
    }
    if wants("build") {
        build(&Bench::new(&binary, 0)?)?;
    }
    Ok(())
}

fn direct(bench: &Bench, script: &str) -> Command {
    bench.program("bash", &["-c", script])
}

fn guarded(bench: &Bench, script: &str) -> Command {
    bench.verisim(&["--task", "agent", "exec", "-c", script])
}

fn both(bench: &Bench, script: &str) -> [Command; 2] {
    [direct(bench, script), guarded(bench, script)]
}

fn paused(mut command: Command) -> Contender<'static> {
    Box::new(move || {
        std::thread::sleep(PAUSE);
        time(&mut command)
    })
}

/// Nobody pays for syncing what another has written.
fn settled(bench: &Bench, mut command: Command) -> Contender<'_> {
    Box::new(move || {
        time(&mut bench.program("sync", &["-f", "."]))?;
        std::thread::sleep(PAUSE);
        time(&mut command)
    })
}

fn small(bench: &Bench, among_many: &Bench) -> Result<()> {
    time(&mut direct(among_many, "sync"))?;
    // The locator clears the first, and knows nothing of the second.
    let [reads, may_write, edit] = ["true", "eval true", EDIT].map(|script| guarded(bench, script));
    let commands = [
        bench.bubblewrap("true"),
        reads,
        may_write,
        edit,
        guarded(among_many, EDIT),
    ];
    let names = [
        "bubblewrap",
        "only reads",
        "might write",
        "one-file edit",
        "the same among 100,000",
    ];
    println!(
        "{}",
        compare(names, take_turns(commands.map(paused), 150, 1)?)
    );
    Ok(())
}

fn files(bench: &Bench) -> Result<()> {
    let [unsynced, guarded] = both(bench, FILES);
    let synced = direct(bench, &format!("{FILES}; sync -f ."));
    let contenders = [unsynced, synced, guarded].map(|one| settled(bench, one));
    let names = ["1,000 files, direct", "direct, then synced", "verisim"];
    println!("{}", compare(names, take_turns(contenders, 15, 1)?));
    Ok(())
}

fn packages(bench: &Bench) -> Result<()> {
    time(&mut direct(bench, PACK))?;
    let unpack = |name| {
        format!("d=$(mktemp -dp . {name}.XXX)/node_modules; mkdir $d; tar xf ../packed.tar -C $d")
    };
    let moved = "for d in staged.*/node_modules; do mv $d ${d%/*}/old_modules; done";
    let commands = [
        direct(bench, &unpack("direct")),
        direct(bench, &format!("{}; sync -f .", unpack("synced"))),
        guarded(bench, &unpack("staged")),
        guarded(bench, moved),
    ];
    let names = [
        "unpack 15,000 files, direct",
        "direct, then synced",
        "verisim",
        "verisim moves them",
    ];
    println!(
        "{}",
        compare(
            names,
            take_turns(commands.map(|one| settled(bench, one)), 3, 1)?
        )
    );
    Ok(())
}

/// The file is the user's, so the gate must see that nothing of it is lost.
fn large(bench: &Bench) -> Result<()> {
    time(&mut direct(bench, "seq 999999999 | head -c 250MB > file"))?;
    let commands = [
        direct(bench, "cp file ../copy; sync ../copy"),
        guarded(bench, "echo more >> file"),
    ];
    let [mut copy, append] = commands.map(|one| settled(bench, one));
    let afresh: Contender<'_> = Box::new(move || {
        time(&mut direct(bench, "rm -f ../copy; echo mine >> file"))?;
        copy()
    });
    let names = ["cp and sync of 250 MB", "verisim appends to it"];
    println!("{}", compare(names, take_turns([afresh, append], 5, 1)?));
    Ok(())
}

fn walks(bench: &Bench) -> Result<()> {
    // Git reads a file again until its index is older than a second.
    time(&mut direct(bench, "sleep 2; git status; sync"))?;
    let walk = |name: &str, script: &str| -> Result<()> {
        let times = take_turns(both(bench, script).map(paused), 11, 1)?;
        println!("{}", compare([name, "verisim"], times));
        Ok(())
    };
    let search = "grep -r absent . || true";
    for script in [search, "git status", "git diff"] {
        walk(script, script)?;
    }
    fs::write(bench.workspace().join(".env"), "KEY=1\n")?;
    walk("the search, beside a secret", search)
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
            take_turns([direct, guarded].map(after_edit), 9, 1)?
        )
    );
    Ok(())
}
