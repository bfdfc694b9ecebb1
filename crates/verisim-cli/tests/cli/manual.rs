//! The manual shows what the binary prints.

use crate::session::Session;

const TUTORIAL: &str = include_str!("../../../../docs/tutorial.md");
const RULES: &str = include_str!("../../../../docs/rules.md");
const COMMANDS: &str = include_str!("../../../../docs/commands.md");
const WITHOUT_IDS: &str =
    r"sed -E 's/\b[0-9a-f]{8}([0-9a-f]{8})?\b/ID/g; s/[0-9-]{10}T[0-9:]{8}Z/TIME/'";

fn blocks(page: &str, language: &str) -> String {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

#[test]
fn the_tutorial_is_a_transcript() {
    let transcript = blocks(TUTORIAL, "console");
    let (commands, output): (Vec<&str>, Vec<&str>) =
        transcript.lines().partition(|line| line.starts_with("$ "));
    let script: Vec<&str> = commands.iter().map(|line| &line[2..]).collect();
    let session = Session::new();

    let printed = session.run(&format!(
        "{{ cd ..\n{}\n}} 2>&1 | {WITHOUT_IDS}",
        script.join("\n")
    ));

    let shown = session.run(&format!(
        "{WITHOUT_IDS} <<'END'\n{}\nEND",
        output.join("\n")
    ));
    assert!(commands.len() > 10);
    assert_eq!(printed, shown);
}

#[test]
fn the_page_of_rules_is_what_explain_prints() {
    let printed = Session::new().run("verisim explain");
    assert_eq!(
        printed,
        blocks(RULES, "text"),
        "put the output of `verisim explain` into docs/rules.md"
    );
    assert!(!printed.contains("Remedy: \n"));
}

#[test]
fn the_list_of_commands_is_what_the_help_says() {
    let printed = Session::new().run(include_str!("synopsis.sh"));
    assert!(printed.contains("\nevidence verify [--bundle <FILE>]"));
    assert_eq!(
        printed,
        blocks(COMMANDS, "text"),
        "put the output of `bash crates/verisim-cli/tests/cli/synopsis.sh` into docs/commands.md"
    );
}

#[test]
fn explain_takes_one_rule_and_corrects_a_typo() {
    let session = Session::new();
    assert_eq!(session.run("verisim explain git-hook | wc -l"), "4\n");
    assert!(
        session
            .run("verisim explain --json git-hook")
            .contains(r#""held""#)
    );
    assert!(
        session
            .run("verisim explain unsaved_work")
            .contains("similar value exists: 'unsaved-work'")
    );
}
