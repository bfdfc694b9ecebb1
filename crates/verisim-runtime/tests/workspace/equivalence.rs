//! Random sequences of system calls leave the same tree behind the gate as when they are made directly,
//! and undoing them restores the first tree.
//!
//! A case runs 20 sequences side by side, each in its own directory. `PROPTEST_CASES` sets how many cases
//! are tried, and `PROPTEST_RNG_SEED` which.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use verisim_runtime::Action;

use crate::fixture::{Fixture, Tree, differences, list};

/// Makes the calls named by its arguments, and prints each one's error number.
///
/// A write through one name of an older hard link reaches its other names only at the commit, a stated
/// difference, so the sequences make links only in their last command.
const DRIVER: &str = r#"
$x = $ENV{ARCH} eq 'x86_64'; ($setxattr, $removexattr, $mknodat, $renameat2) = $x ? (189, 198, 259, 316) : (6, 15, 33, 276);
sub put { my ($mode, $p, $at) = @_; -p $p and return 1; open(my $f, $mode, $p) or return; $at and sysseek($f, $at, 0); syswrite($f, "$p $b\n") }
sub age { my $p = shift; -l $p and return; if (-d $p and opendir(my $d, $p)) { age("$p/$_") for grep !/^\.\.?$/, readdir $d } utime 1e9, 1e9, $p }
opendir($top, '.');
for (@ARGV) { ($op, $a, $b) = split / /; s/~/\xff/g for $a, $b; $! = 0; $name = "user.k$b"; $value = "$b";
  $ok = $op eq 'write' ? put('>', $a) : $op eq 'append' ? put('>>', $a) : $op eq 'hole' ? put('+<', $a, 20000)
      : $op eq 'truncate' ? truncate($a, $b) : $op eq 'mkdir' ? mkdir($a) : $op eq 'rmdir' ? rmdir($a)
      : $op eq 'unlink' ? unlink($a) : $op eq 'rename' ? rename($a, $b) : $op eq 'symlink' ? symlink($b, $a)
      : $op eq 'link' ? link($a, $b) : $op eq 'chmod' ? chmod(oct $b, $a) : $op eq 'time' ? utime($b, $b, $a)
      : $op eq 'fifo' ? !syscall($mknodat, -100, $a, 010644, 0) : $op eq 'exchange' ? !syscall($renameat2, -100, $a, -100, $b, 2)
      : $op eq 'set' ? !syscall($setxattr, $a, $name, $value, 1, 0) : $op eq 'unset' ? !syscall($removexattr, $a, $name)
      : $op eq 'purge' ? (system("rm -rf -- $a 2>/dev/null"), 1) : $op eq 'age' ? (age('.'), 1)
      : $op eq 'in' ? (chdir($top), mkdir($a), chdir($a)) : die;
  print "$_: ", $ok ? "ok" : "failed", "\n" }
"#;
/// Most paths that a sequence names exist at first, or most of its calls would fail.
const START: [&str; 9] = [
    "mkdir a",
    "mkdir b",
    "mkdir a/a",
    "write a/b 1",
    "write a/a/b 1",
    "write b/~ 1",
    "write ~ 1",
    "set a 1",
    "set a/b 1",
];

const SEQUENCES: usize = 20;
const QUICK_CASES: u32 = 30;

fn path() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(&["a", "a", "b", "~"][..]), 1..=3)
        .prop_map(|names| names.join("/"))
}

fn call(with_links: bool) -> impl Strategy<Value = String> {
    let pick = |options: &'static [&'static str]| prop::sample::select(options);
    // Behind the gate root has no capabilities, so it gets no mode for which those would matter.
    let modes: &[&str] = match rustix::process::geteuid().is_root() {
        true => &["700", "755", "1777", "750"],
        false => &["700", "755", "1777", "2750", "555", "444", "300", "0"],
    };
    let on_one = pick(&[
        "write", "write", "append", "hole", "truncate", "mkdir", "mkdir", "rmdir", "unlink",
        "purge", "fifo", "set", "unset", "time",
    ]);
    let on_two = pick(if with_links {
        &["rename", "rename", "exchange", "link"]
    } else {
        &["rename", "rename", "exchange"]
    });
    prop_oneof![
        8 => (on_one, path(), 1..3).prop_map(|(call, path, number)| format!("{call} {path} {number}")),
        4 => (on_two, path(), path()).prop_map(|(call, from, to)| format!("{call} {from} {to}")),
        1 => (path(), path()).prop_map(|(link, target)| format!("symlink {link} {target}")),
        2 => (path(), pick(modes)).prop_map(|(path, mode)| format!("chmod {path} {mode}")),
    ]
}

fn arguments(calls: &[String]) -> Vec<&str> {
    ["perl", "-e", DRIVER, "--"]
        .into_iter()
        .chain(calls.iter().map(String::as_str))
        .collect()
}

fn directly(directory: &Path, calls: &[String]) -> String {
    let arguments = arguments(calls);
    let done = std::process::Command::new(arguments[0])
        .args(&arguments[1..])
        .current_dir(directory)
        .env("HOME", directory)
        .env("ARCH", std::env::consts::ARCH)
        .output()
        .unwrap();
    assert!(
        done.status.success(),
        "{}",
        String::from_utf8_lossy(&done.stderr)
    );
    String::from_utf8(done.stdout).unwrap()
}

fn tree(directory: &Path) -> Tree {
    let mut tree = Tree::new();
    list(directory, Path::new(""), &mut tree);
    tree
}

/// `shared` keeps a background process alive, so that commits are copied out of a stage that stays in use.
fn check(setup: &[String], commands: &[Vec<String>], shared: bool) -> Result<(), TestCaseError> {
    let mut fixture = Fixture::bare().with_policy("disposable: [.]");
    fixture
        .variables
        .push(("ARCH".into(), std::env::consts::ARCH.into()));
    let (guarded, plain, workspace) = (
        fixture.path(""),
        fixture.path("../neighbour"),
        fixture.workspace(),
    );
    prop_assert_eq!(directly(&guarded, setup), directly(&plain, setup));
    if shared {
        fixture.commit("sleep 300 &");
    }
    let mut earlier = Vec::new();
    for calls in commands {
        earlier.push(tree(&guarded));
        let outcome = workspace.run(Action::program(arguments(calls))).unwrap();
        prop_assert!(
            outcome.committed() && outcome.findings().is_empty(),
            "{:?}",
            outcome.findings()
        );
        let wanted = directly(&plain, calls);
        let odd = outcome
            .stdout()
            .lines()
            .zip(wanted.lines())
            .position(|(found, wanted)| found != wanted);
        prop_assert!(
            outcome.stdout() == wanted,
            "differs after {:?}",
            odd.map(|at| &calls[at.saturating_sub(16)..=at])
        );
        prop_assert_eq!(differences(&tree(&plain), &tree(&guarded)), [""; 0]);
        if outcome.effects().is_empty() {
            earlier.pop();
        }
    }
    while let Some(mut wanted) = earlier.pop() {
        workspace.undo_last().unwrap();
        let mut found = tree(&guarded);
        // A directory's time may have moved on with a later command that had no effect to undo.
        for description in wanted
            .values_mut()
            .chain(found.values_mut())
            .filter(|text| text.starts_with('4'))
        {
            *description = description
                .split(' ')
                .enumerate()
                .filter(|(field, _)| *field != 1)
                .map(|(_, text)| text)
                .collect();
        }
        prop_assert_eq!(differences(&wanted, &found), [""; 0]);
    }
    Ok(())
}

/// User 4000 may read and search whatever is made below, and the group and others nothing.
fn set_default_access(directory: &Path) {
    let mut list = 2_u32.to_le_bytes().to_vec();
    for (tag, rights, id) in [
        (1_u16, 7_u16, !0_u32),
        (2, 5, 4000),
        (4, 0, !0),
        (16, 5, !0),
        (32, 0, !0),
    ] {
        list.extend(
            [
                &tag.to_le_bytes()[..],
                &rights.to_le_bytes(),
                &id.to_le_bytes(),
            ]
            .concat(),
        );
    }
    rustix::fs::setxattr(
        directory,
        "system.posix_acl_default",
        &list,
        rustix::fs::XattrFlags::empty(),
    )
    .unwrap();
}

/// The names of each regular file that can be reached, by its inode.
fn names(top: &Path) -> BTreeMap<u64, BTreeSet<PathBuf>> {
    let mut names: BTreeMap<u64, BTreeSet<PathBuf>> = BTreeMap::new();
    for name in tree(top).into_keys() {
        if let Some(info) = top
            .join(&name)
            .symlink_metadata()
            .ok()
            .filter(fs::Metadata::is_file)
        {
            names.entry(info.ino()).or_default().insert(name);
        }
    }
    names
}

/// Opens the files as a program of the user's would, and gives every third a further name in `twins`.
fn hold_files(top: &Path) -> Vec<File> {
    let paths: BTreeSet<PathBuf> = names(top).into_values().flatten().collect();
    fs::create_dir(top.join("twins")).unwrap();
    for (number, path) in paths.iter().enumerate().step_by(3) {
        fs::hard_link(top.join(path), top.join(format!("twins/{number}"))).unwrap();
    }
    paths
        .iter()
        .flat_map(|path| File::open(top.join(path)))
        .collect()
}

/// Each file that was open has the same names afterwards as in a direct run, and the trees are equal.
fn check_held_files(
    setup: &[String],
    commands: &[Vec<String>],
    shared: bool,
) -> Result<(), TestCaseError> {
    let mut fixture = Fixture::bare().with_policy("disposable: [.]");
    fixture
        .variables
        .push(("ARCH".into(), std::env::consts::ARCH.into()));
    let tops = [fixture.path("../neighbour"), fixture.path("")];
    let held = tops.each_ref().map(|top| {
        set_default_access(top);
        directly(top, setup);
        hold_files(top)
    });
    if shared {
        fixture.commit("sleep 300 &");
    }
    for calls in commands {
        let outcome = fixture
            .workspace()
            .run(Action::program(arguments(calls)))
            .unwrap();
        prop_assert!(outcome.committed(), "{:?}", outcome.findings());
        prop_assert!(outcome.stdout() == directly(&tops[0], calls));
    }

    let [wanted, found] = [0, 1].map(|side| {
        let names = names(&tops[side]);
        let names_of = |file: &File| names.get(&file.metadata().unwrap().ino()).cloned();
        held[side].iter().map(names_of).collect::<Vec<_>>()
    });
    for (wanted, found) in wanted.iter().zip(&found) {
        prop_assert_eq!(wanted, found);
    }
    let trees = tops.each_ref().map(|top| {
        let mut tree = tree(top);
        // A write through a name that the same command then removes is not seen: a stated difference.
        tree.retain(|name, description| {
            !(name.starts_with("twins") && description.contains(" 1 names"))
        });
        tree
    });
    prop_assert_eq!(differences(&trees[0], &trees[1]), [""; 0]);
    Ok(())
}

fn configuration() -> ProptestConfig {
    let mut config = ProptestConfig {
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    if std::env::var_os("PROPTEST_CASES").is_none() {
        config.cases = QUICK_CASES;
    }
    config
}

/// The calls that shape the first tree, those of a first command, and those of the last.
fn sequence() -> impl Strategy<Value = [Vec<String>; 3]> {
    let calls = |with_links, count| prop::collection::vec(call(with_links), count);
    (calls(false, 0..8), calls(false, 0..10), calls(true, 1..16)).prop_map(
        |(setup, first, mut last)| {
            // Until the commit, a mode set through one name of a new link may not bind the other: a stated difference.
            let mut linked = false;
            last.retain(|call| {
                linked |= call.starts_with("link");
                !(linked && call.starts_with("chmod"))
            });
            [
                START
                    .map(String::from)
                    .into_iter()
                    .chain(setup)
                    .chain(["age".into()])
                    .collect(),
                first,
                last,
            ]
        },
    )
}

/// One phase of all sequences. The first works at the top of the tree, and goes last to age all of it.
fn side_by_side(sequences: &[[Vec<String>; 3]], phase: usize) -> Vec<String> {
    let directory = |number: usize| {
        if number == 0 {
            "in .".into()
        } else {
            format!("in {number}")
        }
    };
    let calls = sequences.iter().enumerate().rev();
    calls
        .flat_map(|(number, phases)| [directory(number)].into_iter().chain(phases[phase].clone()))
        .collect()
}

proptest! {
    #![proptest_config(configuration())]

    #[test]
    fn any_sequence_commits_as_it_would_have_run_and_can_be_undone(
        sequences in prop::collection::vec(sequence(), SEQUENCES),
        two_commands in prop::bool::weighted(0.5),
        shared in prop::bool::weighted(0.2),
    ) {
        let commands: Vec<_> = (2 - usize::from(two_commands)..3).map(|phase| side_by_side(&sequences, phase)).collect();
        check(&side_by_side(&sequences, 0), &commands, shared)?;
    }

    #[test]
    fn open_files_hard_links_and_access_lists_fare_as_in_a_direct_run(
        sequences in prop::collection::vec(sequence(), SEQUENCES),
        shared in prop::bool::weighted(0.2),
    ) {
        let mut commands = [1, 2].map(|phase| side_by_side(&sequences, phase));
        // A file that is linked, written and then loses its first name cannot be traced: a stated difference.
        commands[1].retain(|call| !call.starts_with("link"));
        check_held_files(&side_by_side(&sequences, 0), &commands, shared)?;
    }
}
