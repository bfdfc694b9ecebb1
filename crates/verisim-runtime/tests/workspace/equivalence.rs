//! Random sequences of system calls leave the same tree behind the gate as when they are made directly,
//! and undoing them restores the first tree.
//!
//! `PROPTEST_CASES` sets how many sequences are tried, and `PROPTEST_RNG_SEED` which.

use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use verisim_runtime::Action;

use crate::fixture::{Fixture, Tree, differences, list};

/// Makes the calls named by its arguments, and prints each one's error number.
///
/// Writes through one name of a hard link that existed before the command do not reach its other names,
/// a stated difference, so links are made only in the last command.
const DRIVER: &str = r#"
use Config; $x = $Config{archname} =~ /x86_64/; ($setxattr, $removexattr, $mknodat, $renameat2) = $x ? (189, 198, 259, 316) : (6, 15, 33, 276);
sub put { my ($mode, $p, $at) = @_; -p $p and return 1; open(my $f, $mode, $p) or return; $at and sysseek($f, $at, 0); syswrite($f, "$p $b\n") }
sub age { my $p = shift; -l $p and return; if (-d $p and opendir(my $d, $p)) { age("$p/$_") for grep !/^\.\.?$/, readdir $d } utime 1e9, 1e9, $p }
for (@ARGV) { ($op, $a, $b) = split / /; s/~/\xff/g for $a, $b; $! = 0; $name = "user.k$b"; $value = "$b";
  $ok = $op eq 'write' ? put('>', $a) : $op eq 'append' ? put('>>', $a) : $op eq 'hole' ? put('+<', $a, 20000)
      : $op eq 'truncate' ? truncate($a, $b) : $op eq 'mkdir' ? mkdir($a) : $op eq 'rmdir' ? rmdir($a)
      : $op eq 'unlink' ? unlink($a) : $op eq 'rename' ? rename($a, $b) : $op eq 'symlink' ? symlink($b, $a)
      : $op eq 'link' ? link($a, $b) : $op eq 'chmod' ? chmod(oct $b, $a) : $op eq 'time' ? utime($b, $b, $a)
      : $op eq 'fifo' ? !syscall($mknodat, -100, $a, 010644, 0) : $op eq 'exchange' ? !syscall($renameat2, -100, $a, -100, $b, 2)
      : $op eq 'set' ? !syscall($setxattr, $a, $name, $value, 1, 0) : $op eq 'unset' ? !syscall($removexattr, $a, $name)
      : $op eq 'purge' ? (system("rm -rf -- $a 2>/dev/null"), 1) : $op eq 'age' ? (age('.'), 1) : die;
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

fn path() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(&["a", "a", "b", "~"][..]), 1..=3)
        .prop_map(|names| names.join("/"))
}

fn call(with_links: bool) -> impl Strategy<Value = String> {
    let pick = |options: &'static [&'static str]| prop::sample::select(options);
    // Root behind the gate cannot override permissions, so for root the owner keeps them all.
    let modes: &[&str] = match rustix::process::geteuid().is_root() {
        true => &["700", "755", "1777", "2750"],
        false => &["700", "755", "1777", "2750", "555", "444", "300", "0"],
    };
    let on_one = pick(&[
        "write", "write", "append", "hole", "truncate", "mkdir", "mkdir", "rmdir", "unlink", "purge", "fifo",
        "set", "unset", "time",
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
    ["perl", "-e", DRIVER, "--"].into_iter().chain(calls.iter().map(String::as_str)).collect()
}

fn directly(directory: &Path, calls: &[String]) -> String {
    let arguments = arguments(calls);
    let done = std::process::Command::new(arguments[0])
        .args(&arguments[1..])
        .current_dir(directory)
        .env("HOME", directory)
        .output()
        .unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap()
}

fn tree(directory: &Path) -> Tree {
    let mut tree = Tree::new();
    list(directory, Path::new(""), &mut tree);
    tree
}

/// `shared` keeps a background process alive, so that commits are copied out of a stage that stays in use.
fn check(setup: &[String], commands: &[Vec<String>], shared: bool) -> Result<(), TestCaseError> {
    let fixture = Fixture::bare().with_policy("disposable: [.]");
    let (guarded, plain, workspace) = (fixture.path(""), fixture.path("../neighbour"), fixture.workspace());
    let setup: Vec<String> =
        START.map(String::from).into_iter().chain(setup.iter().cloned()).chain(["age".into()]).collect();
    prop_assert_eq!(directly(&guarded, &setup), directly(&plain, &setup));
    if shared {
        fixture.commit("sleep 300 &");
    }
    let mut earlier = Vec::new();
    for calls in commands {
        earlier.push(tree(&guarded));
        let outcome = workspace.run(Action::program(arguments(calls))).unwrap();
        prop_assert!(outcome.committed() && outcome.findings().is_empty(), "{:?}", outcome.findings());
        prop_assert_eq!(outcome.stdout(), directly(&plain, calls));
        prop_assert_eq!(differences(&tree(&plain), &tree(&guarded)), [""; 0]);
        if outcome.effects().is_empty() {
            earlier.pop();
        }
    }
    while let Some(mut wanted) = earlier.pop() {
        workspace.undo_last().unwrap();
        let mut found = tree(&guarded);
        // A directory's time may have moved on with a later command that had no effect to undo.
        for description in wanted.values_mut().chain(found.values_mut()).filter(|text| text.starts_with('4'))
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

fn configuration() -> ProptestConfig {
    let mut config = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    config
}

proptest! {
    #![proptest_config(configuration())]

    #[test]
    fn any_sequence_commits_as_it_would_have_run_and_can_be_undone(
        setup in prop::collection::vec(call(false), 0..8),
        first in prop::option::weighted(0.3, prop::collection::vec(call(false), 1..10)),
        last in prop::collection::vec(call(true), 1..16),
        shared in prop::bool::weighted(0.1),
    ) {
        check(&setup, &first.into_iter().chain([last]).collect::<Vec<_>>(), shared)?;
    }
}
