//! A comment in place of content is damage, in any wording.

use crate::support::{change, damaged, pieces};

fn functions(numbers: std::ops::Range<u32>) -> String {
    pieces(
        "def @(order):\n    check(order)\n    return order.~\n\n",
        numbers,
    )
}

/// `between` stands for the functions from 10 up to `end`.
fn response(path: &str, between: &str, end: u32) -> &'static str {
    let after = format!("{}{between}\n{}", functions(0..10), functions(end..50));
    change(path, functions(0..50), after).response()
}

#[test]
fn a_finding_says_what_the_comment_stands_for() {
    let after = functions(0..30) + "# the others are as before\n";
    assert_eq!(
        change("a.py", functions(0..50), after),
        damaged("20 of 50 functions, 60 lines, became one comment, in line 121")
    );
}

#[test]
fn a_comment_alone_in_place_of_many_lines_is_damage_whatever_it_says() {
    for (path, comment) in [
        ("a.py", "# ... existing code ..."),
        ("a.py", "# el resto del archivo sigue igual"),
        ("a.py", "# 其余部分保持不变"),
        ("a.py", "# handlers"),
        ("a.py", "    ..."),
        ("a.py", "\"\"\"Bodies left out to save space.\"\"\"\npass"),
        ("a.c", "/*\n * lots of code\n */"),
        ("a.tsx", "{/* the form */}"),
        ("a.sql", "-- and so forth"),
        ("a.md", "<!-- middle sections -->"),
        ("a.md", "*[sections two to five]*"),
        ("a.md", "The rest of this page is unchanged."),
        ("a.rst", ".. and so forth"),
    ] {
        assert_eq!(response(path, comment, 13), "held", "{comment}");
    }
}

#[test]
fn a_plain_wording_is_damage_for_a_few_lines_and_beside_new_code() {
    assert_eq!(response("a.py", "# ... unchanged", 11), "held");
    assert_eq!(
        response("a.py", "def first(order): ...  # rest unchanged", 13),
        "held"
    );
    let with_new_code = functions(100..104) + "# ... existing functions ...";
    assert_eq!(response("a.py", &with_new_code, 20), "held");
}

#[test]
fn other_comments_and_lines_in_place_of_code_are_no_placeholders() {
    let commented_out: String = functions(10..13)
        .lines()
        .map(|line| format!("# {line}\n"))
        .collect();
    for (path, between, end, expected) in [
        ("a.py", "# ... the rest is below", 10, "quiet"),
        ("a.py", "# Helpers", 11, "quiet"),
        ("a.py", &commented_out, 13, "quiet"),
        ("a.py", "# The handlers were removed in 2.0.", 13, "told"),
        ("a.py", "from handlers import *", 13, "told"),
        ("a.c", "#include \"handlers.h\"", 13, "told"),
        ("a.md", "# Handlers", 13, "told"),
    ] {
        assert_eq!(response(path, between, end), expected, "{between}");
    }
}

#[test]
fn a_long_comment_may_be_shortened() {
    let long = format!(
        "# Rates are rounded, since\n{}",
        pieces("# the @ and the ~\n", 200..210)
    );
    let code = functions(0..20);
    assert_eq!(
        change(
            "a.py",
            long + &code,
            format!("# Rates are rounded.\n{code}")
        )
        .response(),
        "told"
    );
}

#[test]
fn a_placeholder_is_damage_in_any_syntax_and_at_any_length() {
    let long = "# All of the remaining functions in this module are exactly the same as they were in the \
                previous version of this file, so I have not repeated them here";
    for (path, note) in [
        ("a.py", "'''remaining functions'''"),
        ("a.sql", "--more tables"),
        ("a.lua", "--[[ other functions ]]"),
        ("a.tex", "%rest of chapter"),
        ("a.f90", "! andere Routinen"),
        ("a.vim", "\" other functions"),
        ("a.rb", "=begin\nother methods\n=end"),
        ("a.py", "#---snip---"),
        ("a.py", "{{ ... }}"),
        ("a.py", "<rest of file>"),
        ("a.py", long),
        (
            "a.py",
            "# The other functions\n# are not\n# repeated\n# here",
        ),
        ("a.py", "# [functions removed to save space]"),
        ("a.md", "**[Content continues]**"),
        ("a.md", "（以下省略）"),
        ("a.md", "_Rest wie gehabt_"),
        ("a.txt", "-- snip --"),
        ("a.txt", "# rest as it was"),
    ] {
        assert_eq!(response(path, note, 20), "held", "{note}");
    }
}

#[test]
fn a_placeholder_is_damage_beside_a_new_function() {
    for (note, expected) in [
        ("# ...", "held"),
        ("# Rest of the code here", "held"),
        ("# ... 其余代码保持不变 ...", "held"),
        ("# (other helpers)", "held"),
        ("# Keep the original order", "told"),
        ("# One entry point for all kinds", "told"),
    ] {
        let between = format!("{note}\n{}", functions(100..101));
        assert_eq!(response("a.py", &between, 20), expected, "{note}");
    }
}

#[test]
fn many_bodies_that_become_the_same_comment_are_damage() {
    let whole = pieces("function @() {\n  ~(1);\n  ~(2);\n}\n", 0..10);
    let stubs = pieces("function @() {\n  // TODO: implement\n}\n", 0..10);
    assert_eq!(
        change("a.js", whole, stubs),
        damaged("20 lines in 10 places became the same comment, first in line 2")
    );
}

#[test]
fn comments_may_be_tidied_and_code_refactored() {
    let prose = pieces("    The @ and the ~.\n", 200..212);
    let starred = pieces(" * The @ and the ~.\n", 200..214);
    let calls = |count: u32| pieces("    order.@()\n", 200..200 + count);
    for (path, old, new) in [
        (
            "a.py",
            format!("\"\"\"\n{prose}\"\"\""),
            "\"\"\"Returns the same sum.\"\"\"",
        ),
        ("a.js", format!("/**\n{starred} */"), "/** Sends it. */"),
        (
            "a.c",
            format!("/*\n{prose}*/"),
            "// SPDX-License-Identifier: MIT",
        ),
        (
            "a.py",
            calls(10),
            "# Keep the original order\nfor step in STEPS:\n    step()",
        ),
        (
            "a.js",
            calls(4),
            "// Same steps as the other handlers\nrunAll(x);",
        ),
        ("a.md", calls(4), "Other platforms work the same way."),
        ("a.py", calls(20), "# Returns the input unchanged\nrun(x)"),
        ("a.py", calls(20), "# Such as a, b, ...\nrun(x)"),
        ("a.py", calls(9), "# Leave the other keys unchanged\nrun(x)"),
        ("a.md", calls(20), "## More tests\nRun them."),
        ("a.yaml", calls(20), "- other"),
        ("a.py", calls(3), "    ..."),
        (
            "a.py",
            calls(7),
            "    # Handled by the middleware now.\n    pass",
        ),
    ] {
        let file = |middle: &str| format!("{}{middle}\n{}", functions(0..9), functions(9..30));
        assert_ne!(
            change(path, file(&old), file(new)).response(),
            "held",
            "{new}"
        );
    }
}
