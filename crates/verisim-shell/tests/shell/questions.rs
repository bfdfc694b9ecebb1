//! What other crates ask about a script, in place of reading it themselves.

use std::process::Command;

use verisim_shell::{
    Residue, Ties, accepts_another_line, may_change_shell, may_set_trap, quote, written_commands,
};

use crate::step;

#[track_caller]
fn assert_sorts(question: impl Fn(&str) -> bool, yes: &[&str], no: &[&str]) {
    for script in yes {
        assert!(question(script), "expected true for {script:?}");
    }
    for script in no {
        assert!(!question(script), "expected false for {script:?}");
    }
}

fn bash(script: &str) -> String {
    let home = tempfile::tempdir().unwrap();
    let output = Command::new("bash")
        .args(["--norc", "-c", script])
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .env("HOME", home.path())
        .current_dir(home.path())
        .output()
        .unwrap();
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn bash_reads_a_quoted_text_back_as_one_word() {
    let texts = [
        "",
        "a b",
        "it's",
        "\"$HOME\" `pwd` $(pwd)",
        "\\'\\",
        "~",
        "*",
        "{a,b}",
        "a=b",
        "#",
        "!^",
        "é\n\t\r",
        "a;b|c&",
    ];
    let words = texts.map(quote).join(" ");
    assert_eq!(
        bash(&format!("printf '%s\\0' {words}")),
        texts.join("\0") + "\0"
    );
}

#[test]
fn a_plain_word_is_not_quoted_and_a_nul_is_not_dropped() {
    assert_eq!(quote("-x/a_1.b:c@d+e"), "-x/a_1.b:c@d+e");
    assert_eq!(quote("a\0b"), "'a\0b'");
}

#[test]
fn only_a_script_that_is_understood_leaves_the_shell_alone() {
    let changes = [
        "cd a",
        "ls; 'c'd a",
        "ls\nexport A=1",
        "A=1",
        "A=1 :",
        "$go a",
        "c? a",
        "{cd,a}",
        "builtin cd a",
        "command cd a",
        ". a",
        "eval a",
        "echo ${A:=1}",
        "echo $((A = 1))",
        "ls > ${A:=1}",
        "cat <<E\n${A:=1}\nE",
        "printf -v A 1",
        "printf %n A",
        "[ -v 'a[A=1]' ]",
        "[ $a b ]",
        "ls {A}> a",
        "time cd a",
        "coproc ls",
        "for A in 1; do :; done",
        "if a; then b; elif cd a; then :; fi",
        "{ cd a; }",
        "a | read A",
        "ls() { cd a; }",
        "set -o posix",
        "ls '",
    ];
    let leaves = [
        "",
        "ls -la",
        "git commit -m 'cd a; export A=1' && git log | head",
        "A=1 make > $log 2>&1",
        "(cd a; make)",
        "echo \"$(cd a; pwd)\" *.py",
        "cat > a <<'E'\ncd a\nE",
        "if [ -f a ]; then printf '%s' a; fi",
        "command -v cd",
    ];
    assert_sorts(may_change_shell, &changes, &leaves);
}

#[test]
fn every_builtin_of_this_bash_is_known_to_be_one() {
    let builtins = bash("compgen -b");
    assert!(builtins.lines().count() > 50);
    for name in builtins.lines() {
        assert!(may_change_shell(&format!("A=1 {name}")), "{name}");
    }
}

#[test]
fn a_trap_is_seen_wherever_the_shell_may_set_one() {
    let sets = [
        "trap a EXIT",
        "trap\ta 0",
        "A=1 builtin 'trap' a EXIT",
        "f() { trap a EXIT; }; f",
        "eval \"$a\"",
        ". ./a",
        "$a b EXIT",
        "ls '",
    ];
    let sets_none = [
        "ls",
        "echo trap a EXIT # trap ",
        "./bootstrap a",
        "[ -f a ]",
        "cat <<E\ntrap a EXIT\nE",
    ];
    assert_sorts(may_set_trap, &sets, &sets_none);
}

#[test]
fn a_line_is_added_only_where_it_is_a_command_of_its_own() {
    let complete = [
        "",
        "ls",
        "ls &",
        "ls;\n",
        "ls # a &&",
        "echo $((1 + 2))",
        "cat <<E\na\nE",
        "echo '<<E |'",
    ];
    let open = [
        "ls &&",
        "ls || # a\n",
        "ls |",
        "ls \\",
        "ls\n\\",
        "echo 'a",
        "if a; then",
        "f()",
        "cat <<E\na",
        "cat <<:\na",
        "a=$(cat <<E)",
    ];
    assert_sorts(accepts_another_line, &complete, &open);
    for script in complete {
        assert!(
            bash(&format!("{script}\necho added")).ends_with("added\n"),
            "{script}"
        );
    }
}

#[test]
fn a_step_that_may_set_a_plain_variable_says_so() {
    let leaves = [
        "a=1",
        "ls; a+=1",
        "for a in b; do ls; done",
        "f\\\nor a in b; do ls; done",
        "echo ${a:=1}",
        "read a",
        "export -n a",
        "if true; then a=1; fi",
    ];
    let leaves_none = [
        "ls --color=auto",
        "echo for ${a}",
        "A=1 ls",
        "export A=1; cd a",
        "(a=1)",
    ];
    assert_sorts(
        |text| step(text).may_leave_variables(),
        &leaves,
        &leaves_none,
    );
}

#[test]
fn a_step_that_may_read_a_plain_variable_says_so() {
    let reads = [
        "cat $a",
        "cat \"${a:-b}\"",
        "cat <<E\n$a\nE",
        "echo `cat $a`",
        "((a))",
        "[[ a -eq 1 ]]",
        "a+=1",
        "export a",
        "eval 'cat $a'",
        "(set)",
        "test -v a",
    ];
    let reads_none = [
        "ls",
        "grep 'a$' b \\$c",
        "cat <<'E'\n$a\nE",
        "a=1; export B=2; cd c",
        "[ -f a ] && printf '%s' b",
    ];
    assert_sorts(|text| step(text).reads_variables(), &reads, &reads_none);
}

#[test]
fn only_commands_that_are_understood_leave_less_than_anything() {
    let usual = format!(
        "umask 0022\ntrap -- '{}' EXIT\nset -o braceexpand -o pipefail\n",
        Residue::SAVING_TRAP
    );
    assert_eq!(Residue::of(""), Residue::Nothing);
    assert_eq!(Residue::of(&usual), Residue::Nothing);
    let printed = bash("a='one \"two\"' b=$'\\n'; declare -p a b");
    assert_eq!(Residue::of(&(printed + &usual)), Residue::Variables);
    for line in [
        "ls () { rm a; }",
        "alias ls='rm a'",
        "set -o noglob",
        "set -- a",
        "set -o",
        "trap -- 'rm a' EXIT",
        "declare -- IFS=\"/\"",
        "declare -i a=\"1\"",
        "declare -- a=\"$(rm a)\"",
        "declare -- a=\"1\"; rm a",
        "declare -- 'a[$(rm a)]=1'",
        "umask 0022 > a",
        "declare -- a=\"",
    ] {
        assert_eq!(
            Residue::of(&format!("{usual}{line}")),
            Residue::Anything,
            "{line}"
        );
    }
}

#[test]
fn ties_come_from_code_and_not_from_text() {
    let ties = |text: &str| step(text).ties();
    assert_sorts(
        |text| ties(text).starts_job,
        &["a &", "f() { a & }", "coproc a", "eval 'a &'"],
        &["a && b &> c"],
    );
    assert_sorts(
        |text| ties(text).uses_jobs,
        &[
            "wait",
            "a=$!",
            "echo ${!}",
            "kill %2",
            "trap 'kill $(jobs -p)' EXIT",
            "eval \"eval wait\"",
        ],
        &["kill 1", "echo ${!a}"],
    );
    assert_sorts(
        |text| ties(text).uses_process_id,
        &["a.$$", "a ${b:-${$}}", "a $(($$ % 9))", "a <<E\n$$\nE"],
        &[],
    );
    assert_sorts(
        |text| ties(text).uses_previous_command,
        &[
            "cd $_",
            "cd \"${_%/*}\"",
            "[[ ${PIPESTATUS[0]} = 0 ]]",
            "let a=PIPESTATUS[0]",
        ],
        &["cd $_a"],
    );
    assert_sorts(
        |text| ties(text).uses_source_path,
        &["a=`dirname $BASH_SOURCE`", "a ${#BASH_SOURCE[@]}"],
        &[],
    );
    assert_sorts(
        |text| ties(text).defers_code,
        &["f() { a; }", "function f { a; }", "trap a 0"],
        &["a=()"],
    );
    let text = "echo 'R&D $$ $! $_ $BASH_SOURCE f()' wait trap PIPESTATUS <<'E' # $$ &\n$$\nE";
    assert_eq!(ties(text), Ties::default());
}

fn written(script: &str) -> Vec<String> {
    let commands = written_commands(script);
    commands
        .iter()
        .map(|command| command.words.join("|"))
        .collect()
}

#[test]
fn every_simple_command_is_listed_as_it_is_written() {
    assert_eq!(
        written(
            "f() { A='a b' \"$(dirname \"$0\")\"/run ${x:-y} 2> log; }\nfor a in b c; do case $a in d) e;; esac; done"
        ),
        ["dirname|$0", "A=a b|$(dirname \"$0\")/run|${x:-y}", "e"]
    );
    assert_eq!(written_commands("sh <<< a < 'b c' > d")[0].inputs, ["b c"]);
}

#[test]
fn commands_are_listed_before_and_after_a_mistake() {
    assert_eq!(written("if a; then b"), ["a", "b"]);
    assert_eq!(written("fi; é; done && b 'c"), ["é", "b"]);
}
