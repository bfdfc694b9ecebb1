//! `record` and `verify`, as people and scripts meet them.

use crate::session::{Session, TRANSCRIBE};

const GOAL: &str = "echo 'contracts: {exit_code: cat done}' > .verisim/goal.yaml";

#[test]
fn rejected_work_is_explained_and_resumed() {
    let transcript = Session::new().run(&format!(
        "{TRANSCRIBE} {GOAL}; v record touch half; v verify; v record --resume mv half done; v verify"
    ));
    assert_eq!(transcript, "FAILED exit_code: `cat done` exited with 1, not 0
    | cat: done: No such file or directory
verisim: rejected, so nothing was changed (change ID)
Look with `verisim show ID`, then go on with `verisim record --resume AGENT`, or `verisim approve ID` or `verisim discard ID`.
[1]
FAILED exit_code: `cat done` exited with 1, not 0
    | cat: done: No such file or directory
not verified: change ID, which is rejected
[1]
passed exit_code: `cat done` exited with 0
verisim: verified and committed as change ID, with 1 effect
[0]
passed exit_code: `cat done` exited with 0
verified: change ID, which is committed
[0]
");
}

#[test]
fn with_json_the_agents_output_goes_to_standard_error() {
    let transcript = Session::new().run(&format!(
        "{GOAL}; echo typed | verisim --json record sh -c 'cat; touch done; exit 3' 2> ../errors | cut -d, -f 2,3,6
         echo ${{PIPESTATUS[1]}}; cat ../errors"
    ));
    assert_eq!(
        transcript,
        "\"verified\":true,\"committed\":true,\"exit_code\":3\n0\ntyped\n"
    );
}

#[test]
fn inside_a_stage_exec_passes_through_and_a_persons_commands_do_not_work() {
    let transcript = Session::new().run(&format!(
        r#"{GOAL}; verisim record sh -c 'verisim exec -c "touch done; exit 7"; echo $?
            verisim --json exec -- rm notes | grep -c outer-stage; verisim undo 2> /dev/null; echo $?' 2> /dev/null
           echo $?; ls"#
    ));
    assert_eq!(transcript, "7\n1\n125\n121\nnotes\n");
}

#[test]
fn verify_says_when_the_gate_has_stopped_the_work() {
    let transcript = Session::new().run(&format!(
        "{TRANSCRIBE} {GOAL}; verisim record sh -c 'rm notes; touch done' 2> /dev/null; v verify | tail -2"
    ));
    assert_eq!(
        transcript,
        "the contracts hold, but the gate stopped the work: change ID, which is held\n[0]\n"
    );
}

#[test]
fn an_agent_that_cannot_start_is_an_error() {
    let transcript = Session::new().run(&format!(
        "{TRANSCRIBE} {GOAL}; touch done; for agent in no-such-agent ./notes; do v record $agent | tail -2 | cut -c 1-32; done"
    ));
    assert_eq!(
        transcript,
        "verisim: the agent did not start\n[125]\n".repeat(2)
    );
}

#[test]
fn init_says_where_it_wrote_and_what_its_goal_lets_pass() {
    let transcript = Session::new().run("echo check: > Makefile; verisim init");
    assert!(
        transcript.starts_with("wrote /project/.verisim/goal.yaml\n"),
        "{transcript}"
    );
    assert!(
        transcript.contains("code that exits early with status 0 will pass"),
        "{transcript}"
    );
}

#[test]
#[ignore = "needs script"]
fn a_typed_interrupt_ends_the_session_only_if_the_agent_dies_of_it() {
    let transcript = Session::new().run(&format!(
        r#"{GOAL}; echo 'echo ready; sleep 8; touch done' > dies; (echo 'trap : INT'; cat dies) > handles
        for agent in dies handles; do
            rm -f ../screen
            (until grep -qs ready ../screen; do sleep 0.1; done; sleep 1; printf '\3'; until grep -q change ../screen; do sleep 0.1; done) |
                script -qefc "exec verisim record sh $agent" ../screen > /dev/null
            grep -oE 'interrupted|verified and committed' ../screen | head -1
        done"#
    ));
    assert_eq!(transcript, "interrupted\nverified and committed\n");
}

#[test]
fn a_killed_recording_outlasts_other_commands_and_is_resumed() {
    let transcript = Session::new().run(&format!(
        "{GOAL}; mkfifo ../pipe; verisim record -- bash -c 'echo hours > half; echo begun; sleep 20' > ../pipe &
        read < ../pipe; disown; kill -9 $!; while kill -0 $! 2> /dev/null; do sleep 0.01; done; verisim exec -c 'touch other'
        until verisim status | grep -q interrupted; do sleep 0.05; done; ls
        verisim record --resume mv half done > /dev/null 2>&1; cat done; verisim status | head -1; ls $VERISIM_HOME/stages"
    ));
    assert_eq!(transcript, "notes\nother\nhours\nNothing needs you.\n");
}

#[test]
fn a_killed_recording_is_resumed_after_a_commit_of_the_users() {
    let transcript = Session::new().run(&format!(
        "{GOAL}; git init -q; git add notes; touch notes; mkfifo ../pipe
        verisim record -- bash -c 'echo hours > half; touch notes; git status > /dev/null; echo begun; sleep 20' > ../pipe &
        read < ../pipe; disown; kill -9 $!; while kill -0 $! 2> /dev/null; do sleep 0.01; done
        until verisim status | grep -q interrupted; do sleep 0.05; done
        touch mine; git add mine; git -c user.name=a -c user.email=a commit -qm mine
        verisim record --resume mv half done > /dev/null 2>&1; cat done; git ls-files"
    ));
    assert_eq!(transcript, "hours\nmine\nnotes\n");
}
