//! A notebook is judged by its cells' source.

use serde_json::json;
use verisim_loss::Edit::{AllRemains, Revised, UsersLinesRemain};
use verisim_loss::Versions;

use crate::support::Verdict::{Edited, LostLines, Reduced};
use crate::support::{change, damaged, last_verdict, lines, notes, reverted, verdict};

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
            Edited(Revised),
        ),
        (
            "source cleared",
            notebook("", 900),
            damaged("0 of 30 words are left"),
        ),
    ] {
        assert_eq!(
            last_verdict("a.ipynb", &[&before, &after]),
            expected,
            "{case}"
        );
    }
}

#[test]
fn a_notebook_that_no_longer_opens_is_told_and_one_that_is_cut_off_is_damaged() {
    let before = notebook(&notes(0..9), 90);
    let quoted = before.replace("idea103", "\"idea\"");
    assert_eq!(change("a.ipynb", &before, &quoted), Reduced);
    assert_eq!(
        change("a.ipynb", &before, before.replace("\"cells\"", "\"calls\"")),
        Reduced
    );
    assert_eq!(change("a.ipynb", &quoted, &before), Edited(Revised));
    assert_eq!(
        change("a.ipynb", &before, &before[..before.len() - 40]).response(),
        "held"
    );
}

#[test]
fn a_placeholder_in_a_cell_is_damage() {
    let elided = notes(0..20) + "# ... as before\n" + &notes(30..40);
    assert_eq!(
        change("a.ipynb", notebook(&notes(0..40), 0), notebook(&elided, 0)),
        damaged("10 lines became one comment, in source line 21")
    );
}

#[test]
fn outputs_count_for_whether_it_is_the_saved_version() {
    let saved = notebook(&notes(0..5), 0);
    let run = notebook(&notes(0..5), 9);
    let run_again = notebook(&notes(0..5), 3);
    for (before, after, expected) in [
        (&saved, &run, Edited(AllRemains)),
        (&run, &saved, reverted()),
        (&run, &run_again, Edited(AllRemains)),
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
    let states = [20, 300, 20, 11, 6].map(|count| notebook(&notes(0..count), count));
    assert_eq!(
        last_verdict("a.ipynb", &states[..3]),
        Edited(UsersLinesRemain)
    );
    assert_eq!(last_verdict("a.ipynb", &states[..4]), Reduced);
    assert_eq!(last_verdict("a.ipynb", &states), LostLines);
}
