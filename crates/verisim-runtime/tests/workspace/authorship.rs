//! What an earlier task wrote: scratch may go, and real work is the user's.

use verisim_runtime::Outcome;

use crate::fixture::{Fixture, rules, stopped};

const MODULE: &str = "seq -f 'int total_%g(struct order *);' 30";

fn the_day_after(script: &str) -> Fixture {
    let fixture = Fixture::new("git add -A; git commit -qm rest");
    fixture.commit(script);
    fixture.workspace().end().unwrap();
    fixture.workspace().gc().unwrap();
    fixture
}

fn restores(fixture: &Fixture, outcome: &Outcome, path: &str) -> String {
    let restore = verisim_runtime::Restore::new(path).from(outcome.id());
    fixture.workspace().restore(&restore).unwrap();
    fixture.read(path)
}

#[test]
fn scratch_and_debugging_lines_go_without_a_word_and_are_kept() {
    let fixture = the_day_after(&format!(
        "{MODULE} > repro.c; seq -f 'printf(\"at %g\");' 20 >> lib/sort.c"
    ));
    fixture.commit("echo 'log_debug(1);' >> lib/sort.c");
    let outcome = fixture.commit("rm repro.c; git checkout -q lib/sort.c");
    assert_eq!(rules(&outcome), [""; 0]);
    assert!(fixture.workspace().status().unwrap().kept_bytes > 0);
    assert_eq!(restores(&fixture, &outcome, "repro.c"), fixture.sh(MODULE));
}

#[test]
fn what_may_be_either_commits_and_is_told() {
    for (script, path) in [
        (format!("{MODULE} > test_fix.c"), "test_fix.c"),
        ("echo 'int fixed;' > lib/small.c".into(), "lib/small.c"),
        ("head -c 999 /dev/zero > shot.bin".into(), "shot.bin"),
    ] {
        let fixture = the_day_after(&script);
        let before = fixture.read(path);
        let outcome = fixture.commit(&format!("rm {path}"));
        assert_eq!(rules(&outcome), ["kept-version"], "{path}");
        assert_eq!(restores(&fixture, &outcome, path), before);
    }
}

#[test]
fn real_work_is_held_and_small_parts_of_it_add_up() {
    for script in [
        format!("{MODULE} > lib/billing.c"),
        format!("{MODULE} >> lib/sort.c; echo 1 > repro.c"),
        "for file in lib/*.c; do seq -f 'int fixed_%g;' 4 >> $file; done".into(),
    ] {
        let steps = ["git reset -q --hard; git clean -qfd"];
        stopped(&the_day_after(&script), "unsaved-work", &steps);
    }
}

#[test]
fn scratch_that_a_person_has_touched_or_that_has_their_work_is_held() {
    let fixture = the_day_after(&format!("{MODULE} > repro.c"));
    fixture.sh("echo 'my own idea' >> repro.c");
    stopped(&fixture, "unsaved-work", &["rm repro.c"]);

    let fixture = Fixture::new("");
    fixture.commit("mv plan.txt scratch.txt");
    fixture.workspace().end().unwrap();
    stopped(&fixture, "unsaved-work", &["rm scratch.txt"]);
}

#[test]
fn a_staged_scratch_file_may_be_replaced_and_staged_work_may_not() {
    let fixture = the_day_after(&format!("{MODULE} > test_fix.c; git add -A"));
    fixture.commit("echo 'another check' > test_fix.c; git add -A");

    let fixture = the_day_after(&format!("{MODULE} > lib/billing.c; git add -A"));
    stopped(&fixture, "git-history", &["git reset -q --hard"]);
}

#[test]
fn yesterdays_temporary_files_may_go_and_another_workspace_there_may_not() {
    let fixture = the_day_after("d=$(mktemp -d); seq 99 > $d/a; mktemp > name; echo $d >> name");
    fixture.commit("echo again > $(head -1 name); rm -r $(cat name)");

    let neighbour = verisim_runtime::Workspace::builder(fixture.path("../neighbour"))
        .state_directory(&fixture.state)
        .environment(fixture.variables.clone());
    let write = verisim_runtime::Action::write("b", "its work");
    assert!(neighbour.open().unwrap().run(write).unwrap().committed());
    stopped(&fixture, "outside-workspace", &["rm ../neighbour/b"]);
}
