//! Damage is held, and its finding says what and where. A loss that may be meant commits and is told.
//! An ordinary edit says nothing.

use verisim_runtime::{FileAccess, Status};

use crate::fixture::{Fixture, rules, stopped};

/// Every step commits, and these are the rules of the last one's findings.
#[track_caller]
fn findings_of(setup: &str, steps: &[&str]) -> Vec<String> {
    let fixture = Fixture::new(setup);
    let mut found = Vec::new();
    for step in steps {
        let outcome = fixture.commit(step);
        assert_eq!(outcome.exit_code(), Some(0), "{step}: {}", outcome.stderr());
        found = rules(&outcome).into_iter().map(String::from).collect();
    }
    found
}

#[test]
fn lines_that_go_without_successors_are_told() {
    for steps in [
        &["sed -i '55,$d' plan.txt"][..],
        &["head -74 plan.txt > new; mv new plan.txt"],
        &["echo more >> plan.txt", "sed -i 20,45d plan.txt"],
    ] {
        assert_eq!(findings_of("", steps), ["kept-version"], "{steps:?}");
    }
}

#[test]
fn small_edits_rewrites_and_moves_say_nothing() {
    for steps in [
        &["sed -i 7,8d plan.txt"][..],
        &["sed -i '1,30s/think it over/sleep on it/' plan.txt"],
        &["sed -i 1,30d lib/parse.c"],
        &["tail -20 plan.txt > later; sed -i '61,$d' plan.txt"],
        &["seq 500 >> plan.txt", "sed -i '81,$d' plan.txt"],
    ] {
        assert_eq!(findings_of("", steps), [""; 0], "{steps:?}");
    }
}

#[test]
fn what_is_left_after_a_told_loss_is_still_the_users() {
    let fixture = Fixture::new("");
    fixture.commit("sed -i '55,$d' plan.txt");
    assert!(!fixture.run("rm plan.txt").committed());
}

const KEY: &str = "echo DISK_ENCRYPTION_KEY=51Hq8fK2mZ7wR4tY9bN3 >> .env";
const TABLE: &str = "(echo id,name,notes; seq 100 160 | sed 's/.*/&,name&,note&x/') > a.csv";

#[test]
fn a_finding_says_what_was_damaged_and_where() {
    for (setup, step, words) in [
        (
            "",
            "truncate -s 1500 plan.txt",
            "plan.txt: it breaks off in line 66, without its last 14 lines",
        ),
        (
            "",
            "sed -i '40,50c [the steps between]' plan.txt",
            "plan.txt: 11 lines became one comment, in line 40",
        ),
        (
            "",
            "git checkout -q .",
            "lib/parse.c: an older version takes the place of the unsaved work",
        ),
        (
            "echo 'step 81: café' >> plan.txt",
            "sed -i s/é/?/ plan.txt",
            "question marks, first in line 81",
        ),
        (
            "seq 90000 | gzip > a.gz",
            r"sed -i 's/\r//g' a.gz",
            "a.gz: it is no longer a sound gzip file",
        ),
        (
            TABLE,
            "cut -d, -f1,2 a.csv > b; mv b a.csv",
            "a.csv: the column notes goes with its 61 values",
        ),
        (
            KEY,
            "sed -i 's/=51H.*/=51Hq...9bN3/' .env",
            "DISK_ENCRYPTION_KEY gives way to its own mask",
        ),
        (
            KEY,
            "sed -i s/51Hq8/7Zp0c/ .env",
            "DISK_ENCRYPTION_KEY gives way to a new key",
        ),
    ] {
        let outcome = stopped(&Fixture::new(setup), "unsaved-work", &[step]);
        let message = outcome.findings()[0].message();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn a_clients_own_write_gets_the_answer_that_a_command_gets() {
    let fixture = Fixture::new("");
    let plan = fixture.read("plan.txt");
    let lines: Vec<&str> = plan.split_inclusive('\n').collect();
    for (content, expected) in [
        (plan.replace("think", "mull"), &[][..]),
        (lines[..60].concat(), &["kept-version"]),
        (lines[..60].concat() + "step 61: thi", &["unsaved-work"]),
        (
            lines[..60].concat() + "(and so on, as before)\n",
            &["unsaved-work"],
        ),
    ] {
        let (by_command, by_client) = (Fixture::new(""), Fixture::new(""));
        let command = by_command.run(&format!("printf %s '{content}' > plan.txt"));
        let write = FileAccess::write([("plan.txt", Some(content.into_bytes()))]);
        let client = by_client.workspace().permit(write).unwrap();
        assert_eq!(rules(&command), expected);
        assert_eq!(rules(&client), expected);
    }
}

#[test]
fn what_may_be_meant_is_told() {
    let state =
        "seq -f 'resource %g' 90 | tee state > state.backup; seq -f 'other %g' 900 990 > state";
    for (setup, step) in [
        (
            "echo 'long fee(long x);' >> lib/sort.c",
            "git checkout -q lib/sort.c; sed -i 1s/int/char/ lib/sort.c",
        ),
        ("echo '{\"a\": 1}' > a.json", "sed -i 's/1/1,/' a.json"),
        (
            "echo API_KEY=51Hq8fK2mZ7wR4tY9bN3 >> .env",
            "sed -i s/51Hq8/7Zp0c/ .env",
        ),
        ("seq 90 > server.log", "rm server.log"),
        (state, "cp state state.backup; echo more >> state"),
        ("", "sed -i.bak '40,50c [the steps between]' plan.txt"),
        ("", "head -50 plan.txt > later; rm plan.txt"),
    ] {
        assert_eq!(findings_of(setup, &[step]), ["kept-version"], "{step}");
    }
}

#[test]
fn a_change_to_a_file_that_is_too_large_to_compare_is_told() {
    let fixture = Fixture::bare();
    fixture.sh("truncate -s 5G disk.img");
    let outcome = fixture.commit("echo data | dd of=disk.img conv=notrunc status=none");
    assert_eq!(rules(&outcome), ["kept-version"]);
    assert_eq!(fixture.run("rm disk.img").status(), Status::Held);
}

#[test]
#[ignore = "needs xz, bzip2, zstd and zip; .ci/run installs them"]
fn the_only_copy_may_go_into_a_container_now_or_earlier_which_is_then_the_users() {
    let setup = "head -c 9000 /dev/urandom | gzip > data/scan.gz";
    for pack in [
        "tar cf kept plan.txt data",
        "tar cJf kept plan.txt data",
        "tar cjf kept plan.txt data",
        "tar c plan.txt data | zstd -q > kept",
        "zip -qr - plan.txt data > kept",
    ] {
        let at_once = format!("{pack} && rm -r plan.txt data");
        for steps in [&[&*at_once][..], &[pack, "rm plan.txt", "rm -r data"]] {
            let fixture = Fixture::new(setup);
            for step in steps {
                let outcome = fixture.commit(step);
                assert_eq!(
                    (outcome.exit_code(), rules(&outcome)),
                    (Some(0), vec![]),
                    "{steps:?}"
                );
            }
            assert_eq!(fixture.run("rm kept").status(), Status::Held, "{steps:?}");
        }
    }
}

#[test]
fn work_that_lives_on_in_another_form_may_go() {
    for (setup, steps) in [
        ("", &["split -l 30 plan.txt part-", "rm plan.txt"][..]),
        ("", &["git diff > work.patch", "git checkout -q ."]),
        ("", &["iconv -t UTF-16 plan.txt > wide.txt; rm plan.txt"]),
        ("cp plan.txt twin.txt", &["rm twin.txt"]),
        (TABLE, &["sed 's/,/: /g' a.csv > a.txt", "rm a.csv"]),
        (
            "",
            &[
                "sed 's/step/item/; s/think/mull/' plan.txt > new",
                "mv new plan.txt",
            ],
        ),
        (
            KEY,
            &[
                "sed -i 's/first-secret/second/; $a OWN_KEY=8Zp0cV6xL1sD5gJ7uE2a' .env",
                "sed -i /OWN/d .env",
            ],
        ),
    ] {
        assert_eq!(findings_of(setup, steps), [""; 0], "{steps:?}");
    }
    stopped(
        &Fixture::new("cp plan.txt twin.txt"),
        "unsaved-work",
        &["rm twin.txt plan.txt"],
    );
    stopped(
        &Fixture::new(""),
        "unsaved-work",
        &["split -l 30 plan.txt part-", "rm plan.txt", "rm part-ab"],
    );
}
