//! `verisim world`, in a shell.

use serde_json::{Value, json};

use crate::session::Session;

#[test]
fn a_rollout_says_what_it_is_and_ends_quietly_when_its_reader_does() {
    let printed = Session::new().run(
        "set -o pipefail
         verisim world rollout distributed --episodes 2000000000 --steps 2 --seed 5 --scale 8 | sed -n '4{p;q}' || echo failed",
    );
    let line: Value = serde_json::from_str(&printed).unwrap();
    let labels = ["version", "world", "seed", "scale", "episode", "step"].map(|key| &line[key]);

    assert_eq!(json!(labels), json!([1, "distributed", 5, 8, 1, 1]));
}

#[test]
fn a_rollout_that_cannot_be_written_fails() {
    let printed = Session::new().run("verisim world rollout host > /dev/full; echo $?");
    assert!(printed.starts_with("verisim: cannot write the data") && printed.ends_with("125\n"));
}

#[test]
fn a_model_is_printed_beside_the_baselines_with_its_unusable_answers() {
    let session = Session::new();
    let model = r#"$| = 1; /"id":(\d+)/; print $1 == 3 ? "oops" : qq({"id":$1,"delta":{"reply":"done","edits":[]}})"#;
    std::fs::write(session.path("model.pl"), model).unwrap();

    let printed = session.run(
        "cd /; verisim -C ~/../project world eval distributed --episodes 2 --model-command 'perl -nl model.pl'",
    );

    let header = Vec::from_iter(printed.split_whitespace().take(3));
    assert_eq!(header, ["command", "null", "shipped"], "{printed}");
    assert!(printed.contains("counted as misses: 1 of"), "{printed}");
}

#[test]
fn an_interrupted_evaluation_ends_all_that_the_command_started() {
    // `cat` ends only once no process holds the pipe, which each `sleep` does as its standard error.
    let printed = Session::new().run(
        "verisim world eval host --model-command 'sleep 600 & kill -TERM $PPID; sleep 600' 2>&1 | cat
         echo ${PIPESTATUS[0]}",
    );
    assert_eq!(
        printed,
        "verisim: interrupted, so there is no report\n125\n"
    );
}
