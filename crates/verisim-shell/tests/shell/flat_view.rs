//! A step as a list of simple commands.

use verisim_shell::{Command, Join, RedirectionKind};

use crate::{state, step};

/// Each command's words between `|`, with `?` before those that are not known.
fn words(text: &str) -> Vec<String> {
    let show = |command: &Command| {
        let words = command
            .words()
            .iter()
            .map(|word| [if word.is_known() { "" } else { "?" }, word.text()].concat());
        words.collect::<Vec<_>>().join("|")
    };
    step(text).commands(&state()).iter().map(show).collect()
}

#[test]
fn words_are_expanded_where_they_can_be_known() {
    assert_eq!(
        words("a='x y'; cp $a \"$a\" ~/b{1,2} src/*.py no* $RANDOM")[1],
        "cp|x|y|x y|/home/b1|/home/b2|src/app.py|src/util.py|no*|?$RANDOM"
    );
    assert_eq!(
        words("rm $(ls src) $(pwd)/a"),
        ["ls|src", "pwd", "rm|?$(ls src)|/work/a"]
    );
    assert_eq!(
        words("for f in src/*.py; do rm \"$f\"; done"),
        ["rm|src/app.py", "rm|src/util.py"]
    );
}

#[test]
fn a_command_sees_the_likely_effects_of_those_before() {
    let text = "mkdir new && cd new && touch a b; rm *";
    assert_eq!(words(text)[3], "rm|a|b");
    assert_eq!(step(text).commands(&state())[3].directory(), "/work/new");
    assert_eq!(
        step("(cd src); cd missing; ls").commands(&state())[2].directory(),
        "/work"
    );
}

#[test]
fn joins_and_redirections_are_listed() {
    let commands =
        step("A=1 a <<E >\"${HOME}/f\" 2>&1 | b && c $(d) || e\n$HOME\nE").commands(&state());
    let joins: Vec<_> = commands
        .iter()
        .map(|command| (command.join(), command.is_substituted()))
        .collect();
    let expected = [
        (Join::Sequence, false),
        (Join::Pipe, false),
        (Join::Sequence, true),
        (Join::And, false),
        (Join::Or, false),
    ];
    assert_eq!(joins, expected);
    let listed: Vec<_> = commands[0]
        .redirections()
        .iter()
        .map(|to| (to.descriptor(), to.kind(), to.target().text()))
        .collect();
    let expected = [
        (0, RedirectionKind::Text, "/home\n"),
        (1, RedirectionKind::Write, "/home/f"),
        (2, RedirectionKind::Duplicate, "1"),
    ];
    assert_eq!(listed, expected);
    assert_eq!(commands[0].assignments()[0].0, "A");
}
