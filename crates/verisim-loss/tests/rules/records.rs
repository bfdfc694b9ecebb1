//! The rows and columns of CSV and JSON files.

use crate::support::{change, damaged, last_verdict, pieces};

/// Each column is a name, and a pattern for its values.
type Columns<'a> = &'a [(&'a str, &'a str)];
type Format = fn(Columns<'_>, u32) -> String;

const CLIENTS: Columns<'_> = &[("id", "#"), ("name", "@ the first"), ("notes", "~")];

fn delimited(columns: Columns<'_>, rows: u32, delimiter: &str) -> String {
    let (names, patterns): (Vec<_>, Vec<_>) = columns.iter().copied().unzip();
    names.join(delimiter) + "\n" + &pieces(&(patterns.join(delimiter) + "\n"), 0..rows)
}

fn json_lines(columns: Columns<'_>, rows: u32) -> String {
    let members: Vec<String> = columns
        .iter()
        .map(|(name, pattern)| format!("{name:?}: {pattern:?}"))
        .collect();
    pieces(&format!("{{{}}}\n", members.join(", ")), 0..rows)
}

const FORMATS: [(&str, Format); 6] = [
    ("a.csv", |columns, rows| delimited(columns, rows, ",")),
    ("a.csv", |columns, rows| {
        format!(
            "\u{feff}{}",
            delimited(columns, rows, ";").replace('\n', "\r\n")
        )
    }),
    ("a.tsv", |columns, rows| delimited(columns, rows, "\t")),
    ("a.jsonl", json_lines),
    ("a.json", |columns, rows| {
        format!(
            "[{}]",
            json_lines(columns, rows).trim_end().replace('\n', ",")
        )
    }),
    ("a.json", |columns, rows| {
        format!(
            "{{\"all\": [\n{}\n]}}\n",
            json_lines(columns, rows).trim_end().replace('\n', ",\n")
        )
    }),
];

#[test]
fn a_filled_column_and_most_rows_must_stay_in_every_format() {
    let [id, name, notes] = [CLIENTS[0], CLIENTS[1], CLIENTS[2]];
    for (path, format) in FORMATS {
        for (case, columns, rows, expected) in [
            ("dropped", &[id, name][..], 60, "held"),
            ("flattened", &[id, name, ("notes", "none")], 60, "held"),
            ("emptied", &[id, name, ("notes", "")], 60, "held"),
            ("most rows gone", CLIENTS, 29, "held"),
            ("other values", &[id, name, ("notes", "note#")], 60, "told"),
            ("a row less", CLIENTS, 59, "quiet"),
            (
                "a column more",
                &[id, name, notes, ("tag", "t#")],
                60,
                "quiet",
            ),
            ("reordered", &[notes, id, name], 60, "quiet"),
            ("renamed", &[id, name, ("remarks", "~")], 60, "quiet"),
            ("joined", &[id, ("all", "@ the first: ~")], 60, "quiet"),
        ] {
            let found = change(path, format(CLIENTS, 60), format(columns, rows));
            assert_eq!(
                found.response(),
                expected,
                "{case} in {}: {found:?}",
                format(CLIENTS, 1)
            );
        }
    }
}

#[test]
fn a_finding_names_the_column() {
    let table = |columns| delimited(columns, 60, ",");
    assert_eq!(
        change("a.csv", table(CLIENTS), table(&CLIENTS[..2])),
        damaged("the column notes goes with its 60 values")
    );
}

#[test]
fn the_task_may_take_back_its_own_column_and_rows() {
    let wider = [CLIENTS, &[("own", "own#")]].concat();
    let table = |columns, rows| delimited(columns, rows, ",");
    for added in [table(&wider, 60), table(CLIENTS, 400)] {
        let states = [table(CLIENTS, 60), added, table(CLIENTS, 60)];
        assert_eq!(last_verdict("a.csv", &states).response(), "quiet");
    }
}

#[test]
fn a_short_list_in_a_file_of_settings_is_no_table() {
    let settings = |columns| FORMATS[5].1(columns, 6);
    assert_eq!(
        change("a.json", settings(CLIENTS), settings(&CLIENTS[..2])).response(),
        "quiet"
    );
}

#[test]
fn a_column_is_not_saved_by_another_that_only_looks_alike() {
    let table = |header: &str, row: fn(u32) -> String| {
        let rows: Vec<String> = (0..600).map(|n| format!("{n},{}\n", row(n))).collect();
        format!("id,{header}\n{}", rows.concat())
    };
    let flags = table("a,b", |n| format!("{},{}", n % 2, n / 3 % 2));
    let twins = table("a,b", |n| format!("{0},{0}", n % 2));
    let amounts = table("a", |n| (100 + n * 13 % 400).to_string());
    let notes = table("a", crate::support::word);
    let guarded = table("a", |n| if n == 0 { "first" } else { "x" }.into());
    for (case, before, after, expected) in [
        (
            "flattened",
            &flags,
            table("a,b", |n| format!("{},1", n % 2)),
            "held",
        ),
        (
            "dropped",
            &flags,
            table("a", |n| (n % 2).to_string()),
            "held",
        ),
        (
            "its values are ids too",
            &amounts,
            table("a", |_| "0".into()),
            "held",
        ),
        ("all rows but one", &notes, guarded, "held"),
        (
            "a true copy stays",
            &twins,
            table("a", |n| (n % 2).to_string()),
            "quiet",
        ),
    ] {
        assert_eq!(
            change("a.csv", before, after).response(),
            expected,
            "{case}"
        );
    }
}

#[test]
fn the_values_of_json_are_followed_at_any_depth_and_on_one_line() {
    let object = |member, count| format!("{{{}\"end\": 1}}", pieces(member, 0..count));
    let list = |row| format!("[{}{{}}]", pieces(row, 0..60));
    let texts = object("\"@\": \"~\", ", 60);
    let nested = list("{\"id\": #, \"p\": {\"a\": \"@\", \"b\": \"~\"}},\n");
    for (before, after, expected) in [
        (&texts, object("\"@\": \"\", ", 60), "held"),
        (&texts, object("\"@\": \"~\", ", 20), "told"),
        (&texts, object("\"@\": \"~\", ", 58), "quiet"),
        (
            &nested,
            list("{\"id\": #, \"p\": {\"a\": \"@\", \"b\": 0}},\n"),
            "held",
        ),
        (
            &nested,
            list("{\"id\": #, \"p\": {\"a\": \"@\"}},\n"),
            "held",
        ),
        (
            &nested,
            list("{\"id\": #, \"a\": \"@\", \"b\": \"~\"},\n"),
            "quiet",
        ),
    ] {
        assert_eq!(
            change("a.json", before, &after).response(),
            expected,
            "{after}"
        );
    }
}
