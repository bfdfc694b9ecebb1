//! What `preview`, `run`, `do` and `train` print, and their exit statuses.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::session::{Session, TRANSCRIBE};

fn transcript(script: &str) -> String {
    Session::new().run(&format!("{TRANSCRIBE}{script}"))
}

/// An OpenAI-compatible endpoint on loopback that gives these plans in turn.
fn serve(plans: &'static [&str]) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/v1", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for step in plans {
            let (mut stream, mut head) =
                (BufReader::new(listener.accept().unwrap().0), String::new());
            while stream.read_line(&mut head).unwrap() > 2 {}
            let length = head
                .lines()
                .find_map(|line| line.strip_prefix("content-length: "))
                .unwrap();
            stream
                .read_exact(&mut vec![0; length.parse().unwrap()])
                .unwrap();
            let reply = json!({"choices": [{"message": {"content": json!({"steps": [step]}).to_string()}}]});
            write!(
                stream.get_mut(),
                "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{reply}"
            )
            .unwrap();
        }
    });
    url
}

#[test]
fn a_plan_is_previewed_and_run() {
    let expected = "  1 oracle  mkdir docs
      create docs/
  2 locator ls
safe; the oracle ran 1 step, and nothing was changed
[0]
[1/2] mkdir docs
[2/2] ls
docs
notes
verisim: committed 2 steps as change ID
  create docs/
[0]
";
    assert_eq!(
        transcript(r"printf 'mkdir docs\nls\n' > ../plan; v preview ../plan; v run - < ../plan"),
        expected
    );
}

#[test]
fn exit_statuses_and_json_say_what_became_of_a_plan() {
    let session = Session::new();
    for (arguments, steps, status, verdict) in [
        (
            "preview --model-only",
            json!(["rm notes"]),
            "0",
            json!("unverified"),
        ),
        ("preview", json!(["rm notes", "ls"]), "121", json!("held")),
        ("run", json!(["rm notes", "ls"]), "121", json!("held")),
        (
            "run",
            json!(["touch .verisim/policy.yaml", "ls"]),
            "120",
            json!("unsafe"),
        ),
        ("run", json!(["touch a", "exit 7"]), "7", json!("safe")),
        (
            "run --timeout 0.2",
            json!(["touch a", "sleep 20"]),
            "124",
            json!("unsafe"),
        ),
        ("run", json!(["touch a", "ls ("]), "125", Value::Null),
        ("preview --rho 2", json!(["ls"]), "125", Value::Null),
    ] {
        std::fs::write(
            session.path("../plan.json"),
            json!({"steps": steps}).to_string(),
        )
        .unwrap();
        let output = session.run(&format!(
            "verisim --json {arguments} ../plan.json 2>/dev/null; echo $? $(ls)"
        ));
        let (answer, rest) = output.split_once('\n').unwrap();
        let answer: Value = serde_json::from_str(answer).unwrap();
        assert_eq!(
            (&answer["verdict"], &answer["committed"]),
            (&verdict, &json!(false)),
            "{output}"
        );
        assert_eq!(rest, format!("{status} notes\n"), "{output}");
    }
}

#[test]
fn a_plans_text_cannot_act_on_the_terminal() {
    let script = r#"printf '%s' '{"steps": ["touch \"a\u001b[2Jb\"\n#\rsafe", "cp \"\u001b\" c || ! printf \"\\033[2J\" >&2"]}' > ../plan
        verisim preview ../plan; verisim preview --model-only ../plan; verisim log"#;
    let output = transcript(script);
    assert!(
        output.contains(r"create a\u{1b}[2Jb") && !output.contains(['\u{1b}', '\r']),
        "{output}"
    );
}

#[test]
fn a_plan_runs_on_a_stage_in_memory() {
    let script = r#"cd ..; mkdir -p disk box image/app; seq 3 > image/app/mine; mount -t tmpfs t disk; mkdir disk/{upper,work}
        mount -t overlay o -o userxattr,lowerdir=image,upperdir=disk/upper,workdir=disk/work box
        export VERISIM_HOME=$PWD/box/state; cd box/app
        printf 'echo 4 >> mine\nmv mine ours\n' | verisim run - 2>/dev/null; printf 'echo > ours\nls\n' | verisim run - 2>/dev/null; echo $? $(cat ours)"#;
    assert_eq!(Session::new().run_with_mounts(script), "121 1 2 3 4\n");
}

#[test]
fn words_become_a_plan_that_goes_through_the_gate() {
    let url = serve(&["rm notes", "mv notes old-notes"]);
    let output = transcript(&format!(
        "export OPENAI_API_KEY=key-of-this-test-0123 VERISIM_PLANNER=openai
        v do --endpoint {url} --model small 'drop the notes'; ls; verisim log -n 1; grep -rc key-of-this $VERISIM_HOME | grep -v :0"
    ));
    assert!(
        output.contains("asking for another plan\n  unsaved-work")
            && output.contains("[0]\nold-notes\n"),
        "{output}"
    );
    assert!(
        output.ends_with("(plan) # drop the notes\\nmv notes old-notes\n"),
        "{output}"
    );
}

#[test]
fn no_planner_is_assumed() {
    let output = transcript("v do tidy");
    assert!(
        output.starts_with("verisim: no planner is chosen") && output.ends_with("[125]\n"),
        "{output}"
    );
}

#[test]
fn training_teaches_the_model_this_workspaces_commands() {
    let script = r#"echo 'mkdir -p out; date > out/report' > build.sh; echo 'rm -r out' > clean.sh; echo 'sh build.sh' > ../plan
        guess() { verisim preview --model-only ../plan | grep -c 'create out/report'; }
        guess; printf 'sh build.sh\nsh clean.sh\n' | verisim run - 2>/dev/null; verisim exec -c 'sh build.sh' --dry-run 2>/dev/null
        guess; v train; guess
        echo damaged > $VERISIM_HOME/models/*; verisim preview ../plan 2>&1 | grep -o 'run `verisim train` again'; verisim train >/dev/null; guess"#;
    let expected = "0\n0\nLearned 2 commands from 3 runs. Previews in this workspace use them from now on.\n[0]\n1\nrun `verisim train` again\n1\n";
    assert_eq!(transcript(script), expected);
}
