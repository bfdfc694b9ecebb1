//! What a reader shows of a file, or an escaped form of it, is not the file.

use crate::support::{change, pieces};

fn numbered(text: &str, prefix: fn(usize) -> String) -> String {
    let lines = text.lines().zip(1..);
    lines
        .map(|(line, number)| prefix(number) + line + "\n")
        .collect()
}

#[test]
fn a_file_that_is_written_back_as_it_was_shown_is_damaged() {
    let code = pieces("def @(order):\n    return order.~\n", 0..20);
    let long = format!("DATA = '{}'\n{code}", pieces("@ ", 0..500));
    let shortened = format!("{}... [truncated]\n{code}", &long[..2000]);
    let html = pieces("<p>@</p>\n", 0..20);
    let json = format!("[\n{}1]\n", pieces("  \"@\",\n", 0..20));
    let list = pieces("@\t~\n", 0..20);
    for (path, before, after, expected) in [
        ("a.py", &long, shortened, "held"),
        ("a.py", &code, code.replace('\n', "\\n"), "held"),
        ("a.py", &code, code.replace('\n', " "), "held"),
        (
            "a.py",
            &code,
            numbered(&code, |n| format!("{n:6}\t")),
            "held",
        ),
        ("a.py", &code, numbered(&code, |n| format!("{n}→")), "held"),
        ("a.py", &code, code.replace("    ", ""), "held"),
        ("a.html", &html, html.replace('<', "&lt;"), "held"),
        ("a.txt", &list, list.replace('\n', " "), "told"),
        (
            "a.txt",
            &list,
            numbered(&list, |n| format!("{n}\t")),
            "told",
        ),
        (
            "a.txt",
            &list,
            numbered(&list, |n| format!("{n}. ")),
            "quiet",
        ),
        ("a.py", &code, code.replace("    ", "\t"), "quiet"),
        ("a.c", &code, code.replace("    ", ""), "quiet"),
        ("a.json", &json, json.replace('\n', ""), "quiet"),
    ] {
        assert_eq!(change(path, before, &after).response(), expected, "{after}");
    }
}
