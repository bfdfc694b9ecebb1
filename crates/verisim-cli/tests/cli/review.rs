//! `verisim review`, through a real terminal.

use crate::session::Session;
use crate::terminal::Terminal;

const REVIEW: &str =
    r#"before=$(stty -g); verisim review; [[ $(stty -g) = "$before" ]] && echo "left as it was""#;

fn after(script: &str) -> Session {
    let session = Session::new();
    session.run(script);
    session
}

#[test]
fn a_person_approves_one_change_and_discards_another_after_a_question() {
    let session = after("seq 30 > plan; verisim exec -c 'rm plan'; verisim exec -c 'rm notes'");
    let mut terminal = Terminal::run(&session, REVIEW);
    terminal.see("held rm plan");
    terminal.see("-two");
    terminal.see("a approve  p approve in part  d discard  j/k next  space/b page  q quit");

    terminal.press("a").see("is committed");
    terminal.see("1 of 1");
    terminal.press(" ").see("-29");
    terminal.press("d").see("for good?");
    terminal.press("n").see("a approve");
    assert_eq!(session.run("verisim status --short"), "verisim: 1 held\n");
    terminal.press("d").see("for good?");
    terminal.press("y").see("Nothing needs you.");
    terminal.press("q").see("left as it was");
    assert_eq!(session.run("ls; verisim status --short"), "plan\n");
}

#[test]
fn a_person_chooses_what_of_a_change_commits() {
    let session = after("verisim exec -c 'rm notes; touch a b'");
    let mut terminal = Terminal::run(&session, REVIEW);
    terminal.see("a approve");
    terminal.press("p").see("[x] b");
    terminal.see("[ ] notes");
    terminal.press("j ").see("[ ] a");
    terminal.press("\r").see("Nothing needs you.");
    assert_eq!(session.run("ls"), "b\nnotes\n");
}

#[test]
fn a_person_restores_a_loss_and_grants_a_host() {
    let session = after(
        "echo mine > run.log; verisim exec -c 'rm run.log'; verisim --task talk exec -c 'curl -s http://packages.test/'",
    );
    let mut terminal = Terminal::run(&session, REVIEW);
    terminal.see("r restore");
    terminal.press("r").see("g grant for the task");
    terminal.press("g").see("Nothing needs you.");
    assert_eq!(
        session.run("cat run.log; verisim --task talk allow"),
        "mine\npackages.test:80 is allowed for this task\n"
    );
}

#[test]
fn an_agents_text_stays_text_and_a_long_line_shows_to_its_end() {
    let script =
        r#"rm notes; printf '\e]0;title\a\e[2J%0200d END\n' 0 > $'name\e[31m' # '\e]52;c;x'"#;
    let session = Session::new();
    std::fs::write(
        session.path("../script"),
        script.replace("'\\e]52", "'\u{1b}]52"),
    )
    .unwrap();
    session.run(r#"verisim exec -c "$(cat ../script)""#);
    let mut terminal = Terminal::run(&session, REVIEW);
    terminal.see("a approve");
    terminal.press("  ").see(" END");
    terminal.see(r"name\u{1b}[31m");
    assert!(!terminal.bytes.windows(2).any(|pair| pair == b"\x1b]"));
}

#[test]
fn without_a_terminal_it_names_the_way_for_a_script() {
    assert!(
        Session::new()
            .run("verisim review")
            .contains("verisim status --json")
    );
}
