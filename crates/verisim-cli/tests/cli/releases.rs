//! What users stored with an earlier release opens whole, and what a later one stored is refused.
//!
//! `releases/make` says what is in an archive.

use serde_json::Value;

use crate::session::Session;

const ARCHIVES: [&[u8]; 1] = [include_bytes!("releases/0.1.0.tar.gz")];

/// Lays the archive out at the place where it was made. `id NAME` prints the id of one of its changes.
const ENTER: &str = r#"
mount --bind ../old /mnt; cd /mnt/project; export HOME=/mnt/home VERISIM_HOME=/mnt/state
id() { cat "/mnt/ids/$1"; }
"#;

/// Runs `script` on a fresh copy of `archive`.
fn run_on(archive: &[u8], script: &str) -> String {
    let session = Session::new();
    std::fs::write(session.path("../old.tar.gz"), archive).unwrap();
    session.run_with_mounts(&format!(
        "mkdir ../old; tar -xzpf ../old.tar.gz -C ../old\n{ENTER}{script}"
    ))
}

#[track_caller]
fn assert_on_each(script: &str, expected: &str) {
    for archive in ARCHIVES {
        assert_eq!(run_on(archive, script), expected);
    }
}

#[test]
fn the_log_reads_as_it_did_and_goes_on_under_the_same_keys() {
    for archive in ARCHIVES {
        let output = run_on(archive, "verisim --json log; cat /mnt/log.json");
        let logs: Vec<Value> = output
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        assert_eq!(logs[0]["changes"], logs[1]["changes"]);
        assert!(logs[0]["changes"].as_array().unwrap().len() > 10);
    }
    assert_on_each(
        "verisim exec -c 'echo > later'; verisim evidence export > ../bundle
         verisim evidence verify --checkpoint /mnt/checkpoint > /dev/null; echo $?
         verisim evidence verify --bundle ../bundle --key /mnt/key.pem > /dev/null; echo $?",
        "0\n0\n",
    );
}

#[test]
fn held_and_refused_changes_can_still_be_decided() {
    assert_on_each(
        "verisim --task second log --held | grep -c 'rm draft'
         verisim approve $(id held) > /dev/null; verisim approve --rest $(id refused) > /dev/null
         cat new beside config/live.yaml; test -e draft; echo $?",
        "1\n2\n2\nport: 1\n1\n",
    );
}

#[test]
fn committed_changes_can_still_be_undone_each_by_its_task() {
    assert_on_each(
        "verisim --task first undo > /dev/null; head -1 notes; ls own essay 2> /dev/null
         verisim --task second undo > /dev/null; seq -f 'paragraph %g' 60 | cmp - essay
         verisim --task second undo",
        "thought 1\nverisim: there is nothing left to undo in this task\n",
    );
}

#[test]
fn a_part_that_was_approved_under_another_name_is_still_its_own_tasks() {
    assert_on_each(
        "verisim --task fourth undo > /dev/null; ls part afterwards 2> /dev/null
         verisim --task fourth undo > /dev/null; test -e part; echo $?",
        "part\n1\n",
    );
}

#[test]
fn undo_data_of_the_users_becomes_kept_versions() {
    assert_on_each(
        "echo 'retention: {mib: 0}' > ../policy; verisim --policy ../policy gc > /dev/null
         verisim undo $(id edit) 2>&1 | grep -c pruned
         verisim restore notes --from $(id edit) > /dev/null; head -1 notes
         verisim restore essay --from $(id approved) > /dev/null; tail -1 essay",
        "1\nthought 1\nparagraph 60\n",
    );
}

#[test]
fn its_changes_follow_the_workspace_to_another_place() {
    assert_on_each(
        "verisim log > /dev/null; cd ..; mv project moved; cd moved
         verisim approve $(id held) > /dev/null; verisim undo $(id edit) > /dev/null; cat new; head -1 notes",
        "2\nthought 1\n",
    );
}

#[test]
fn a_task_keeps_its_shell_and_its_authorship() {
    assert_on_each(
        "verisim --task first exec -c 'echo $MOOD $PWD'
         verisim --task second exec -c 'rm own' 2> /dev/null; echo $?
         verisim --task first exec -c 'rm ../own'; echo $?",
        "calm /mnt/project/config\n121\n0\n",
    );
}

#[test]
fn grants_trust_and_a_closed_network_still_hold() {
    assert_on_each(
        "verisim --task first --json allow | grep -oE '[a-z.]*example.com|\"file\":\".env\"'
         seq 99 > scratch; verisim exec -c 'rm scratch'; echo $?",
        "docs.example.com\nexample.com\n\"file\":\".env\"\n0\n",
    );
}

#[test]
fn a_recording_resumes_and_the_trained_model_loads() {
    assert_on_each(
        "verisim --task third record --resume sh -c 'echo $VERISIM_FEEDBACK | grep -o exit_code; mv half done' 2> /dev/null
         ls done; ls /mnt/state/models | wc -l
         echo 'touch x' | verisim --json preview --model-only - | grep -c '\"source\":\"model\"'",
        "exit_code\ndone\n1\n1\n",
    );
}

#[test]
#[ignore = "needs strace; .ci/run installs it"]
fn a_migration_that_is_killed_at_any_write_is_taken_up_again() {
    for call in ["mkdir", "rename", "fdatasync", "pwrite64"] {
        for number in 1.. {
            let script = format!(
                "{{ strace -o /mnt/trace -e trace={call} -e inject={call}:signal=KILL:when={number} verisim log; }} &> /dev/null
                 verisim --task first undo > /dev/null; head -1 notes; verisim log --held | wc -l
                 grep -c SIGKILL /mnt/trace"
            );
            let output = run_on(ARCHIVES[0], &script);
            if output == "thought 1\n2\n0\n" {
                assert!(number > 1, "{call} is never called");
                break;
            }
            assert_eq!(output, "thought 1\n2\n1\n", "{call} number {number}");
        }
    }
}

#[test]
fn a_later_releases_state_is_refused_by_name_and_left_as_it_is() {
    let transcript = Session::new().run(
        r#"verisim exec -c 'touch a'; echo '{"version": 99, "release": "9.1.0"}' > ../state/format
           sum() { find ../state -type f -exec cksum {} + | sort; }; before=$(sum)
           verisim exec -c 'touch b'; echo $?; ls; [[ $(sum) == "$before" ]] && echo untouched"#,
    );

    assert!(
        transcript.contains("written by Verisim 9.1.0 in format version 99"),
        "{transcript}"
    );
    assert!(
        transcript.ends_with("\n125\na\nnotes\nuntouched\n"),
        "{transcript}"
    );
}

#[test]
#[ignore = "needs sqlite3; .ci/run installs it"]
fn a_later_releases_ledger_is_refused_and_nothing_commits() {
    let transcript = Session::new().run(
        "verisim exec -c 'touch a'; sqlite3 ../state/ledger.db 'pragma user_version = 99'
         verisim exec -c 'touch b'; echo $?; ls",
    );

    assert!(
        transcript.contains("ledger.db\" was written by a later Verisim in format version 99"),
        "{transcript}"
    );
    assert!(transcript.ends_with("\n125\na\nnotes\n"), "{transcript}");
}
