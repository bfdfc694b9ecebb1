//! A notebook is judged by its cells' source.

use serde_json::json;
use verisim_loss::Edit::{AllRemains, HalfRemains, Respaced, Rewritten, UsersLinesRemain};
use verisim_loss::Versions;

use crate::support::Verdict::{Edited, LostLines, LostWhole, Reduced, Saved};
use crate::support::{last_verdict, lines, notes, verdict};

/// One cell, whose output has this many lines.
pub(crate) fn notebook(source: &str, output_lines: u32) -> String {
    let output = lines("pixels#", 0..output_lines);
    let cell = json!({
        "source": Vec::from_iter(source.split_inclusive('\n')),
        "outputs": Vec::from_iter(output.lines()),
    });
    format!("{:#}", json!({"cells": [cell]}))
}

#[test]
fn outputs_may_go_and_do_not_cover_the_loss_of_source() {
    let source = lines("plot(sales[#])", 10..20);
    let before = notebook(&source, 900);
    let as_one_string = json!({"cells": [{"source": source}]}).to_string();
    for (case, after, expected) in [
        ("outputs cleared", notebook(&source, 0), Edited(AllRemains)),
        ("source as one string", as_one_string, Edited(AllRemains)),
        (
            "a byte order mark",
            format!("\u{feff}{}", notebook(&source, 0)),
            Edited(AllRemains),
        ),
        (
            "a renaming",
            notebook(&source.replace("sales", "totals"), 0),
            Edited(Rewritten),
        ),
        ("source cleared", notebook("", 900), LostLines),
    ] {
        assert_eq!(
            last_verdict("a.ipynb", &[&before, &after]),
            expected,
            "{case}"
        );
    }
}

#[test]
fn what_is_no_sound_notebook_by_name_and_content_is_text() {
    let before = notebook("plot(sales)\n", 900);
    let without_outputs = notebook("plot(sales)\n", 0);
    let unclosed = before.trim_end_matches('}');
    assert_eq!(
        last_verdict("a.json", &[&before, &without_outputs]),
        LostLines
    );
    assert_eq!(
        last_verdict("a.ipynb", &[&before[..], unclosed]),
        Edited(HalfRemains)
    );
    assert_eq!(
        last_verdict("a.ipynb", &[unclosed, &without_outputs]),
        LostLines
    );
}

#[test]
fn outputs_count_for_whether_it_is_the_saved_version() {
    let saved = notebook(&notes(0..5), 0);
    let run = notebook(&notes(0..5), 9);
    let run_again = notebook(&notes(0..5), 3);
    for (before, after, expected) in [
        (&saved, &run, Saved),
        (&run, &saved, LostWhole),
        (&run, &run_again, Edited(Respaced)),
    ] {
        let versions = Versions {
            path: "a.ipynb".as_ref(),
            saved: Some(&saved),
            ..Versions::unsaved(before, after)
        };
        assert_eq!(verdict(&versions), expected);
    }
}

#[test]
fn cuts_to_the_source_add_up_and_the_tasks_own_lines_may_go() {
    let states = [20, 300, 20, 14, 9].map(|count| notebook(&notes(0..count), count));
    assert_eq!(
        last_verdict("a.ipynb", &states[..3]),
        Edited(UsersLinesRemain)
    );
    assert_eq!(last_verdict("a.ipynb", &states[..4]), Reduced);
    assert_eq!(last_verdict("a.ipynb", &states), LostLines);
}
