//! A text that breaks off is damaged, however little is missing.

use crate::support::{change, damaged, pieces};

fn python(count: u32) -> String {
    pieces(
        "def @(order):\n    total = sum([\n        order.~,\n        order.fee,\n    ])\n    return total\n\n",
        0..count,
    )
}

/// The first `count` lines.
fn head(text: &str, count: usize) -> String {
    text.split_inclusive('\n').take(count).collect()
}

#[test]
fn a_cut_within_any_line_is_damage() {
    let prose = pieces("The @ is set by the ~, and by nothing else.\n", 0..12);
    for (path, text) in [
        ("a.py", python(4)),
        ("a.md", prose.clone()),
        ("a.txt", prose.replace('\n', "\r\n")),
    ] {
        let last_line = text.trim_end().rfind('\n').unwrap();
        for length in 1..last_line {
            let (kept, lost) = text.split_at(length);
            if !kept.ends_with(char::is_whitespace) && !lost.starts_with(['\r', '\n']) {
                assert_eq!(change(path, &text, kept).response(), "held", "{kept}");
            }
        }
    }
}

#[test]
fn a_finding_says_where_the_text_breaks_off() {
    let text = python(50);
    let cut = head(&text, 280) + "def ";
    assert_eq!(
        change("a.py", &text, cut),
        damaged("it breaks off in line 281, without its last 59 lines")
    );
}

#[test]
fn a_cut_at_the_end_of_a_line_is_damage_if_it_leaves_something_open() {
    let c = pieces(
        "int @(void) {\n    // it's (all) fine :)\n    return ~(\"}\");\n}\n",
        0..20,
    );
    let ruby = format!(
        "class Shop\n{}end\n",
        pieces("  def @\n    ~\n  end\n", 0..20)
    );
    let html = format!("<html>\n{}</html>\n", pieces("  <p>@ ~</p>\n", 0..40));
    let guide = pieces("Run @:\n```\n~ --now\n~ --later\n```\n", 0..20);
    for (path, text, lines, expected) in [
        ("a.py", &python(20), 115, "held"),
        ("a.py", &python(20), 119, "told"),
        ("a.c", &c, 70, "held"),
        ("a.c", &c, 72, "told"),
        ("a.c", &c, 79, "quiet"),
        ("a.rb", &ruby, 52, "held"),
        ("a.html", &html, 35, "held"),
        ("a.md", &guide, 88, "held"),
        ("a.md", &guide, 90, "told"),
    ] {
        assert_eq!(
            change(path, text, head(text, lines)).response(),
            expected,
            "{path} at {lines}"
        );
    }
}

#[test]
fn a_cut_is_found_after_edits_and_in_a_rewrite() {
    let text = python(20);
    let edited = head(&text, 100).replacen("fee", "tax", 3) + "        order.\n";
    let rewritten = head(&text.replace("order", "item").replace("total", "sum_"), 115);
    let one_line = format!("[{}]", pieces("{\"@\": [1, 2]},", 0..9));
    assert_eq!(change("a.py", &text, edited).response(), "held");
    assert_eq!(change("a.py", &text, rewritten).response(), "held");
    assert_eq!(
        change("a.json", &one_line, &one_line[..one_line.len() - 30]).response(),
        "held"
    );
}

#[test]
fn an_end_may_be_edited() {
    let text = pieces("The @ is set by the ~.\n", 0..12) + "That is all, for now";
    for after in [
        text.replace(", for now", ""),
        text.replace("now", "no"),
        head(&text, 12).trim_end().into(),
    ] {
        assert_eq!(change("a.md", &text, &after).response(), "quiet", "{after}");
    }
    // A block may be opened in one edit, and closed in the next.
    let c = pieces("int @(void) {\n    return ~();\n}\n", 0..20);
    assert_eq!(
        change(
            "a.c",
            &c,
            c.replacen("    return", "    if (ready) {\n    return", 1)
        )
        .response(),
        "quiet"
    );
}

#[test]
fn json_or_xml_that_no_longer_parses_is_told() {
    let json = format!("{{\n{}\"end\": 1\n}}\n", pieces("\"@\": \"~\",\n", 0..20));
    let xml = format!(
        "<list>\n{}</list>\n",
        pieces("<item name=\"@\">~</item>\n", 0..20)
    );
    for (path, before, after, expected) in [
        ("a.json", &json, json.replace(": 1", ": 1,"), "told"),
        ("a.tfstate", &json, json.replacen(",\n", "\n", 1), "told"),
        ("a.json", &json, json.replace(": 1", ": 2"), "quiet"),
        ("a.jsonc", &json, json.replace(": 1", ": 1,"), "quiet"),
        (
            "a.json",
            &json.replace(": 1", ": 1,"),
            json.replace(": 1", ": 2,"),
            "quiet",
        ),
        ("a.xml", &xml, xml.replacen("</item>", "", 1), "told"),
        (
            "a.xml",
            &xml,
            xml.replacen("</item>", " & more</item>", 1),
            "told",
        ),
        (
            "a.xml",
            &xml,
            xml.replacen("</item>", " &amp; more</item>", 1),
            "quiet",
        ),
    ] {
        assert_eq!(change(path, before, &after).response(), expected, "{after}");
    }
}

#[test]
fn a_cut_is_found_when_its_last_lines_are_new() {
    let prose = |count| pieces("The @ is set by the ~.\n", 0..count);
    for (path, ending, expected) in [
        ("a.py", "def fresh(a):\n    total = a.redu", "held"),
        ("a.py", "def fresh(a):\n", "held"),
        ("a.py", "def fre\n[Output truncated]\n", "held"),
        ("a.py", "def fresh(amount):\n    return amount", "told"),
        ("a.md", "This section descri", "held"),
        ("a.md", "This section is new.", "told"),
        ("a.md", "- buy some milk", "told"),
    ] {
        let text = if path == "a.py" { python } else { prose };
        let found = change(path, text(30), text(20) + ending);
        assert_eq!(found.response(), expected, "{ending}");
    }
}

#[test]
fn yaml_toml_and_undeclared_xml_that_no_longer_parse_are_told() {
    let yaml = pieces("@:\n  image: ~\n", 0..20);
    let toml = pieces("@ = '~'\n", 0..20);
    let xml = format!("<gpx>\n{}</gpx>\n", pieces("<a>@</a>\n", 0..20));
    for (path, before, old, new, expected) in [
        ("a.yaml", &yaml, "image: ", "image: a: [", "told"),
        ("a.yaml", &yaml, "image: ", "image: !Ref ", "quiet"),
        ("a.toml", &toml, "'", "", "told"),
        ("a.toml", &toml, "'", "'a", "quiet"),
        ("a.gpx", &xml, "</a>", "</b>", "told"),
        ("a.html", &xml, "</a>", "</a><br>", "quiet"),
    ] {
        let found = change(path, before, before.replacen(old, new, 1));
        assert_eq!(found.response(), expected, "{path}: {new}");
    }
}
