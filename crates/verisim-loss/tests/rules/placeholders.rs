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
