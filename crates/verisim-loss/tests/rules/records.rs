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
