//! What each command prints, and its exit status.

use crate::session::{Session, TRANSCRIBE};

fn transcript(script: &str) -> String {
    Session::new().run(&format!("{TRANSCRIBE}{script}"))
}

#[test]
fn a_held_change_is_explained_shown_approved_and_undone() {
    let script = "v exec -c 'echo gone | tee notes'; id=$(last); v show $id; v approve $id; v undo; v log; cat notes";
    let advice = "unsaved-work: Keep the user's lines, move the files aside, or commit or stash them first; or ask the \
                  user to approve. This would destroy the user's work, which git cannot restore.\n    notes";
    let expected = format!(
        "gone
verisim: held, so nothing was changed (change ID)
  {advice}
The user can look with `verisim show ID`, then `verisim approve ID` or `verisim discard ID`.
[121]
change ID held
TIME, judged held, exit status 0
signed as event 0, state ID -> ID
  $ echo gone | tee notes
{advice}

modify notes
@@ -1,2 +1 @@
-one
-two
+gone
[0]
committed change ID
  modify notes
[0]
undone, as change ID
  modify notes
[0]
ID  TIME  committed       1 effect  (undo ID)
ID  TIME  undone          1 effect  echo gone | tee notes
[0]
one
two
"
    );
    assert_eq!(transcript(script), expected);
}

#[test]
fn show_starts_with_what_was_objected_to_and_sums_up_the_bulk() {
    let script =
        "git init -q; verisim exec -c 'mkdir -p w/node_modules; touch w/node_modules/{1..300} a; git add a; rm notes' 2> /dev/null
        verisim show $(last) | sed '1,/^$/d; s/: [0-9] e/: N e/; s/all [0-9a-f]*/all ID/'";
    let expected = "delete notes\n@@ -1,2 +0,0 @@\n-one\n-two\ncreate a (mode 644)\ncreate w/ (mode 755)\n\
                    .git/: N effects, which `verisim show --all ID` shows\n\
                    w/node_modules/: 301 effects, which `verisim show --all ID` shows\n";
    assert_eq!(transcript(&format!("umask 022; {script}")), expected);
}

#[test]
fn the_log_can_list_only_what_waits_for_a_person() {
    let script =
        "for script in 'rm notes' 'echo > notes' 'touch a'; do verisim exec -c \"$script\" 2> /dev/null; done
        verisim discard $(verisim log --held -n 1 2> /dev/null | cut -c 1-8) > /dev/null; v log --held";
    assert_eq!(
        transcript(script),
        "ID  TIME  held            1 effect  rm notes\n[0]\n"
    );
}

#[test]
fn a_command_that_misses_the_task_at_work_names_that_task() {
    let printed = transcript(
        "verisim --task talk exec -c true; verisim allow a.test; verisim end; verisim --task talk end",
    );
    assert_eq!(printed.matches("--task talk").count(), 2, "{printed}");
}

#[test]
fn each_ending_has_its_exit_status() {
    let cases = [
        ("exec -c 'exit 3'", 3),
        ("exec -- no-such-program", 127),
        ("exec -c 'touch .verisim/a'", 120),
        ("exec --dry-run -c 'rm notes'", 121),
        ("exec --timeout 0.2 -c 'sleep 60'", 124),
        ("exec --timeout soon -c true", 125),
        ("exec", 125),
        ("-C nowhere log", 125),
        ("--policy none.yaml exec -c true", 125),
        ("approve 12345678", 125),
        ("undo", 125),
        ("trust", 125),
        ("doctor", 0),
        ("end", 0),
        ("gc", 0),
        ("log", 0),
    ];
    let session = Session::new();
    for (arguments, status) in cases {
        let printed = session.run(&format!("verisim --json {arguments} 2>/dev/null; echo $?"));
        let (json, found) = printed.split_once('\n').unwrap();
        assert_eq!(found, format!("{status}\n"), "{arguments}");
        assert!(
            serde_json::from_str::<serde_json::Value>(json)
                .unwrap()
                .is_object(),
            "{arguments}"
        );
    }
}

#[test]
fn json_has_the_documented_fields_and_flags_may_follow_the_command() {
    let printed = Session::new().run(
        "cd /; verisim exec -c 'echo out; echo err >&2; mv notes n' --json --task t -C $OLDPWD",
    );
    let json: serde_json::Value = serde_json::from_str(&printed).unwrap();
    let wanted = serde_json::json!({"verdict": "safe", "committed": true, "exit_code": 0, "stdout": "out\n", "stderr": "err\n", "findings": []});
    wanted
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(key, value)| assert_eq!(&json[key], value));
    assert_eq!(
        ["kind", "from", "path"].map(|key| json["effects"][0][key].as_str().unwrap()),
        ["move", "notes", "n"]
    );
}

#[test]
fn a_policy_mistake_names_file_line_and_fix() {
    let printed = transcript(
        "printf 'hidden: []\\nprotect: [a]' > .verisim/policy.yaml; v exec -c 'touch a'; ls",
    );
    let expected = "verisim: /project/.verisim/policy.yaml, line 2: unknown key \"protect\"; did you mean `protected`?\n[125]\nnotes\n";
    assert_eq!(printed, expected);
}

#[test]
fn an_agents_text_cannot_act_on_the_terminal() {
    let script = r#"verisim exec -c "$(printf 'printf "\033[2J\r" > "\033]0;x\007\nforged"; rm notes')"; verisim log; verisim show $(last)"#;
    let printed = transcript(script);
    assert!(
        printed.contains(r"\u{1b}[2J") && !printed.contains(['\u{1b}', '\r', '\u{7}']),
        "{printed}"
    );
    let coloured =
        transcript("verisim exec -c 'rm notes' 2>/dev/null; CLICOLOR_FORCE=1 verisim show $(last)");
    assert!(coloured.contains("\u{1b}[31m-one"), "{coloured}");
}

#[test]
fn the_agent_cannot_approve() {
    let printed = transcript(
        "verisim exec -c 'rm notes' 2>/dev/null; v exec -c \"verisim approve $(last)\"; ls",
    );
    assert!(
        printed.contains("does not work inside a stage") && printed.ends_with("[125]\nnotes\n"),
        "{printed}"
    );
}

#[test]
fn the_signed_log_verifies_and_an_altered_or_rolled_back_bundle_does_not() {
    let script = "verisim exec -c 'touch a'; verisim evidence export > ../old; verisim exec -c 'rm notes' 2> /dev/null; cd ..
        verisim evidence key > key; verisim evidence export > all; verisim evidence checkpoint > kept; sed 2d all > cut
        v evidence verify; for bundle in all cut old; do v evidence verify --bundle $bundle --key key --checkpoint kept | tail -n 1; done";
    assert_eq!(
        transcript(script),
        "verified: 3 events\n[0]\n[0]\n[1]\n[1]\n"
    );
}

#[test]
fn every_policy_option_counts_wherever_it_stands() {
    let transcript = Session::new().run(
        "for name in a b c; do echo \"protected: [$name]\" > ../$name.yaml; done
         verisim --policy ../a.yaml --policy ../b.yaml exec --policy ../c.yaml -c 'touch a b c d' 2>&1 | grep '^    '",
    );
    assert_eq!(transcript, "    a\n    b\n    c\n");
}
