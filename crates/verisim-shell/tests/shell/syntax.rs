//! Checking and splitting scripts.

use verisim_shell::Step;

use crate::step;

fn split(script: &str) -> Vec<String> {
    Step::split(script)
        .unwrap()
        .iter()
        .map(|step| step.text().to_owned())
        .collect()
}

const STEPS: [&str; 12] = [
    "mkdir café # a remark's end",
    "cat <<'A' <<-B > \"${name}.txt\"\n) don't\nfi\nA\n\tA\n\tB",
    "greet()\n{\n  echo hi\n}",
    "function part {\n  echo }\n}",
    "a &&\n\n  # why\n  b |\n  c",
    "x; y & z",
    "for f in done\ndo\n  echo $f\ndone > log",
    "case $1 in\n  (a|if) x ;;\n  *) y\nesac",
    "echo \"one\ntwo\" \\\n  $(case x in x) echo ')';; esac\n)",
    "list=(\n  a # isn't\n  b\n)",
    "[[ $a =~ ^(x|y)$ &&\n -f b ]]",
    "cat <<E |\nbody\nE\n  wc",
];

#[test]
fn a_script_splits_into_its_top_level_commands_with_their_exact_text() {
    assert_eq!(
        split(&format!(
            "#!/bin/bash\n\n{}\n",
            STEPS.join("\n# between\n\n  ")
        )),
        STEPS
    );
}

#[test]
fn a_script_saved_on_windows_reads_as_the_clean_one() {
    assert_eq!(
        split(&format!(
            "\u{feff}{}\r\n",
            STEPS.join("\n").replace('\n', "\r\n")
        )),
        STEPS
    );
}

#[test]
fn a_script_with_no_command_has_no_steps() {
    for script in ["", "\u{feff}", " \r\n\n", "# only a remark"] {
        assert_eq!(split(script), [""; 0]);
    }
}

#[test]
fn the_rarer_forms_of_bash_parse() {
    let forms = [
        "((x = 1 << 2)); for ((i = 0; i < 3; i++)) do :; done",
        "((a; b) | c)",
        "echo $((1 + (2))) $( (a) ) $[1] ${a:-{b\\}} ${#a[@]} `a \\`b\\``",
        "select x in a b; do break; done",
        "time -p a | b; time; ! ! a",
        "coproc N { a; }",
        "diff <(a) <(b) > >(c) 2>&- {fd}>x 99999999999>y",
        "ls !(a|b) @(c)",
        "git commit -m \"$(cat <<'EOF'\nIt's done :)\nEOF\n)\"",
        "if (a) then { b; } fi",
        "a[$((1))]=2 b+=(3) c",
        "echo a\\",
    ];
    forms
        .into_iter()
        .for_each(|form| assert_eq!(split(step(form).text()), [form]));
}

#[test]
fn a_mistake_is_named_with_its_place_and_remedy() {
    let mistakes = [
        (
            "ls\necho é 'a",
            "line 2, column 8: this quote is never closed; add the closing '",
        ),
        (
            "if a; then\n b",
            "line 1, column 1: this `if` is never closed; add the `fi`",
        ),
        (
            "cat <<EOF\ntext\n EOF",
            "line 1, column 5: this here-document is never closed; add the line \"EOF\"",
        ),
        (
            "a\necho $(b",
            "line 2, column 6: this substitution is never closed; add the `)`",
        ),
        (
            "a | | b",
            "line 1, column 5: bash cannot go on near \"| b\"",
        ),
        (
            "a\ndone \u{1b}",
            "line 2, column 1: bash cannot go on near \"done \\u{1b}\"",
        ),
        ("a &&", "line 1, column 5: the command stops short"),
        (
            "l\0s\0",
            "line 1, column 2: there is a NUL byte; save the script as UTF-8",
        ),
    ];
    for (script, expected) in mistakes {
        let message = Step::split(script).unwrap_err().to_string();
        assert!(message.contains(expected), "{script:?}: {message}");
    }
}
