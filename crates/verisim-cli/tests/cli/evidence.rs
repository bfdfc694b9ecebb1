//! What an auditor is handed, and what a person sees of the history.

use crate::session::{Session, TRANSCRIBE};

#[test]
fn a_change_made_outside_shows_as_a_gap() {
    let transcript = Session::new().run(&format!(
        "{TRANSCRIBE} verisim exec -c 'echo a > a'; echo b >> a; v log a
         v evidence scan; rm notes; v evidence scan; v undo $(last); v evidence verify"
    ));
    assert_eq!(
        transcript,
        "ID  TIME  gap             1 effect  (changed outside Verisim)
ID  TIME  committed       1 effect  echo a > a
[0]
no new gaps: every file is as the log has it
[0]
gap ID: changed outside Verisim
  delete notes
[1]
verisim: change ID: it was not staged, so Verisim cannot take it back
[125]
verified: 5 events
[0]
"
    );
}

#[test]
fn one_event_is_shown_alone_and_outlives_a_rotation() {
    let transcript = Session::new().run(
        "verisim exec -c 'echo first'; verisim exec -c 'echo second'; verisim evidence key > ../old
         verisim evidence rotate > ../new; verisim evidence prove 0 > ../proof; verisim evidence export > ../all
         export VERISIM_HOME=$PWD/../auditor
         verisim evidence verify --proof ../proof --key ../new | grep -E 'verified|echo'
         verisim evidence verify --proof ../proof --key ../old | cut -c 1-12
         verisim evidence verify --bundle ../all --key ../old",
    );
    let lines: Vec<_> = transcript.lines().map(str::trim).collect();
    assert_eq!(
        lines[2..],
        [
            "verified: event 0 of 3",
            r#""text": "echo first","#,
            "not verified",
            "verified: 3 events",
            "This key has been retired since. Ask for the newest, and verify again."
        ]
    );
}

#[test]
fn a_damaged_log_is_bad_evidence() {
    let transcript = Session::new().run(
        "verisim exec -c true; echo rubbish > $VERISIM_HOME/evidence/log.db
         verisim evidence verify | cut -c 1-12; echo ${PIPESTATUS[0]}",
    );
    assert_eq!(transcript, "not verified\n1\n");
}

#[test]
#[ignore = "needs chromium"]
fn markup_in_commands_and_names_stays_text_in_a_browser() {
    let session = Session::new();
    let dom = session.run(
        r#"task='</title><i>'; name='<img src=x onerror=document.title=7>'
        verisim --task "$task" exec -c "echo a > '$name' # </pre><script>document.title=7</script>"
        echo b >> "$name"; verisim --task "$task" exec -c 'rm -- *' 2> /dev/null; verisim evidence scan > /dev/null
        verisim --task other exec -c ': unrelated'; verisim --task "$task" evidence report > ../report.html
        ((EUID)) || root=--no-sandbox
        unshare -cn chromium --headless $root --disable-gpu --no-first-run --disable-background-networking \
            --user-data-dir=../browser --dump-dom "file://$PWD/../report.html" 2> /dev/null"#,
    );
    assert!(
        dom.contains("<title>&lt;/title&gt;&lt;i&gt; · Verisim</title>"),
        "{dom}"
    );
    assert!(
        dom.contains("<code>create &lt;img src=x onerror=document.title=7&gt;</code>"),
        "{dom}"
    );
    assert!(
        ["<img", "<script", "<i>", "unrelated"]
            .iter()
            .all(|markup| !dom.contains(markup)),
        "{dom}"
    );
    let kinds = dom
        .split("<article class=\"")
        .skip(1)
        .filter_map(|rest| rest.split('"').next());
    assert_eq!(kinds.collect::<Vec<_>>(), ["safe", "held", "gap"]);
}

#[test]
fn secrets_and_the_contents_of_files_stay_out_of_the_log() {
    let transcript = Session::new().run(
        r#"verisim exec -- bash -c "export API_KEY='hunter2'"; verisim exec -- true --password "it's hunter2"
        verisim exec -c $'cat > a <<-"END"; echo $((1 << N)) "<<X" > b\nhunter2\n\tEND\ntouch c'
        verisim exec -- sh -c $': "$(cat <<\'E\'\nhunter2\nE\n)"'
        echo 'contracts: {exit_code: API_KEY=hunter2 true}' > .verisim/goal.yaml; verisim record true 2> /dev/null
        verisim --json log"#,
    );
    assert!(!transcript.contains("hunter2"), "{transcript}");
    for kept in [
        "export API_KEY=",
        "--password",
        r"> b\n[8 bytes, SHA-256 ",
        r"END\ntouch c",
        "`API_KEY=[redacted] true`",
    ] {
        assert!(transcript.contains(kept), "{kept}: {transcript}");
    }
}

#[test]
fn the_log_of_a_path_finds_edits_below_it_and_follows_moves() {
    let transcript = Session::new().run(
        "verisim exec -c 'echo one > a'; verisim exec -c 'mkdir d; mv a d/b'; verisim exec -c 'echo two > a'
         echo x >> d/b; verisim log d | grep -c gap; verisim log d/b | sed -E 's/.*effects?  //'",
    );
    assert_eq!(
        transcript,
        "1\n(changed outside Verisim)\nmkdir d; mv a d/b\necho one > a\n"
    );
}

#[test]
fn a_checkpoint_exposes_a_deleted_log_and_a_bundle_comes_as_one_object() {
    let transcript = Session::new().run(
        "verisim exec -c true; verisim evidence checkpoint > ../note; verisim --json evidence export | cut -c 1-11
         rm -r $VERISIM_HOME/evidence; verisim evidence verify --checkpoint ../note | cut -c 1-12; echo ${PIPESTATUS[0]}",
    );
    assert_eq!(transcript, "{\"bundle\":\"\nnot verified\n1\n");
}
