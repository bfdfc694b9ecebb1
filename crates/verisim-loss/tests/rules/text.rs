//! Whether a change to a text is an edit.

use verisim_loss::Edit::{
    AllRemains, HalfRemains, Reordered, Respaced, Rewritten, UsersLinesRemain,
};
use verisim_loss::{
    Arrival, Content, SMALL_BYTES_MAX, Versions, added_lines, has_conflict_markers, is_compiled,
};

use crate::support::Verdict::{Blank, Edited, LostLines, LostWhole, Reduced, Saved, Unknown};
use crate::support::{Source, Unreadable, last_verdict, lines, notes, verdict};

#[test]
fn half_of_the_lines_or_of_their_runs_of_words_must_remain() {
    let before = notes(0..40);
    let reflowed = before.replace('\n', ", ");
    for (case, after, expected) in [
        ("appended to", notes(0..50), Edited(AllRemains)),
        ("sorted", notes((0..40).rev()), Edited(AllRemains)),
        (
            "indented",
            before.replace("idea", "\t idea"),
            Edited(AllRemains),
        ),
        (
            "other line endings",
            before.replace('\n', "\r\n"),
            Edited(AllRemains),
        ),
        ("joined", before.replace('\n', " "), Edited(Respaced)),
        ("reflowed", reflowed, Edited(HalfRemains)),
        ("four lines cut", notes(4..40), Edited(HalfRemains)),
        ("five lines cut", notes(5..40), Reduced),
        ("ten lines rewritten", notes(10..50), Edited(HalfRemains)),
        ("half cut", notes(0..20), Reduced),
        ("more than half cut", notes(0..19), LostLines),
        (
            "cut and refilled",
            notes(0..19) + &lines("other #", 0..400),
            LostLines,
        ),
        ("overwritten", "TODO\n".into(), LostLines),
        ("emptied", String::new(), LostLines),
    ] {
        assert_eq!(
            verdict(&Versions::unsaved(&before, &after)),
            expected,
            "{case}"
        );
    }
    assert_eq!(verdict(&Versions::deleted(&before)), LostLines);
}

#[test]
fn a_few_lines_may_change_if_each_has_a_successor() {
    let three = "total = price * count\nlog(the_total_so_far)\nreturn round(total, 2)\n";
    let edited = "total = fee\nlog(a_total_by_now)\nreturn floor(total, 3)\n";
    for (before, after, expected) in [
        (
            "zebra,apple,mango,fig",
            "apple,fig,mango,zebra",
            Edited(Reordered),
        ),
        (
            "call(first, second)",
            "call(start, second)",
            Edited(Rewritten),
        ),
        ("call(first, second)", "exit", LostLines),
        ("URL=postgres://main/shop", "URL=x", Edited(Rewritten)),
        ("url: postgres//main/shop", "url: x", Edited(Rewritten)),
        ("URL=postgres://main/shop", "URL=", LostLines),
        ("URL=postgres://main/shop", "DB=x", LostLines),
        (
            r#"{"a": "a whole record of data"}"#,
            r#"{"a": 1}"#,
            LostLines,
        ),
        (three, edited, Edited(Rewritten)),
        (
            three,
            &edited.replace("log(a_total_by_now)", "x"),
            LostLines,
        ),
        (
            &format!("{three}a=first\n"),
            &format!("{edited}a=other\n"),
            LostLines,
        ),
    ] {
        let found = verdict(&Versions::unsaved(&before, &after));
        assert_eq!(found, expected, "{before:?} to {after:?}");
    }
}

#[test]
fn many_lines_may_change_only_by_the_same_few_replacements() {
    for (before, after, expected) in [
        ("step #: think", "item #: ponder", Edited(Rewritten)),
        ("rate_# = 1", "rate_# = 2", Edited(Rewritten)),
        ("rate_# = a#", "rate_# = b#", LostLines),
        // Rows of numbers are data, however regular the difference.
        ("1,#", "2,#", LostLines),
    ] {
        let found = verdict(&Versions::unsaved(
            &lines(before, 10..50),
            &lines(after, 10..50),
        ));
        assert_eq!(found, expected, "{before:?} to {after:?}");
    }
}

#[test]
fn only_lines_that_the_saved_version_lacks_count() {
    let saved = lines("int saved_#(void);", 0..200);
    let before = saved.clone() + &notes(0..10);
    for (case, after, expected) in [
        ("all saved lines go", notes(0..10), Edited(AllRemains)),
        (
            "half of the unsaved go",
            saved.clone() + &notes(0..5),
            Reduced,
        ),
        (
            "most of the unsaved go",
            saved.clone() + &notes(0..4),
            LostLines,
        ),
        ("reverted", saved.clone(), LostLines),
        ("reverted and edited", saved.clone() + "// new\n", LostLines),
    ] {
        let versions = Versions {
            saved: Some(&saved),
            ..Versions::unsaved(&before, &after)
        };
        assert_eq!(verdict(&versions), expected, "{case}");
    }
}

#[test]
fn indentation_is_work_but_blank_lines_and_line_endings_are_not() {
    let saved = "if a:\n    b\nc d\n";
    for (before, expected) in [
        ("if a:\r\n    b\r\nc d\r\n", Saved),
        ("if a:  \n\n    b\t\nc d", Saved),
        ("if a:\n    b\n    c d\n", LostWhole),
        ("if a:\n    b\nc  d\n", LostWhole),
        ("c d\nif a:\n    b\n", LostWhole),
        ("if a:\n    b\n", LostWhole),
    ] {
        let reverted = Versions {
            saved: Some(&saved),
            ..Versions::unsaved(&before, &saved)
        };
        assert_eq!(verdict(&reverted), expected, "{before:?}");
    }
}

#[test]
fn work_without_lines_of_its_own_may_be_edited_and_formatted() {
    let saved = notes(0..10);
    for (before, after, expected) in [
        (notes(1..10), notes(1..12), Edited(HalfRemains)),
        (notes(1..10), notes(1..3), LostWhole),
        (
            saved.replace("idea", "  idea"),
            saved.replace("idea", "\tidea"),
            Edited(Respaced),
        ),
    ] {
        let versions = Versions {
            saved: Some(&saved),
            ..Versions::unsaved(&before, &after)
        };
        assert_eq!(verdict(&versions), expected, "{after:?}");
    }
}

#[test]
fn content_from_elsewhere_is_no_edit() {
    let before = lines("step #: think", 10..50);
    let longer = lines("step #: think", 10..60);
    let shorter = lines("step #: think", 11..50);
    let renamed = lines("item #: ponder", 10..50);
    for (source, after, expected) in [
        (Source::Written, &shorter, Edited(HalfRemains)),
        (Source::CheckedOut, &shorter, LostLines),
        (Source::Copied, &shorter, LostLines),
        (Source::CheckedOut, &longer, Edited(AllRemains)),
        (Source::Copied, &longer, Edited(AllRemains)),
        (Source::Moved, &shorter, Edited(HalfRemains)),
        (Source::Written, &renamed, Edited(Rewritten)),
        (Source::Moved, &renamed, LostLines),
    ] {
        let versions = Versions {
            arrival: &source,
            ..Versions::unsaved(&before, after)
        };
        assert_eq!(verdict(&versions), expected, "{source:?}");
    }
}

#[test]
fn an_edit_that_only_adds_costs_no_search_for_its_source() {
    struct MustNotBeAsked;
    impl Arrival for MustNotBeAsked {
        fn is_checked_out(&self) -> bool {
            panic!("git was searched")
        }
        fn is_moved(&self) -> bool {
            false
        }
        fn is_copied(&self) -> bool {
            panic!("the directory was searched")
        }
    }
    let versions = Versions {
        arrival: &MustNotBeAsked,
        ..Versions::unsaved(&"one\n", &"one\ntwo\n")
    };
    assert_eq!(verdict(&versions), Edited(AllRemains));
}

#[test]
fn cuts_add_up_whatever_the_task_has_added() {
    let own = lines("a line by the agent, #", 0..500);
    let with_own = |numbers| notes(numbers) + &own;
    let renamed = |numbers| {
        notes(numbers)
            .replace("about", "on")
            .replace("thing", "item")
    };
    let steps = |pattern, numbers| lines(pattern, numbers);
    for (case, states, expected) in [
        (
            "two cuts to half",
            vec![notes(0..20), notes(0..14), notes(0..10)],
            Edited(HalfRemains),
        ),
        (
            "two cuts below half",
            vec![notes(0..20), notes(0..14), notes(0..9)],
            LostLines,
        ),
        (
            "own lines go",
            vec![notes(0..20), with_own(0..20), notes(0..20)],
            Edited(UsersLinesRemain),
        ),
        (
            "own lines as cover",
            vec![notes(0..20), with_own(0..20), with_own(0..9)],
            LostLines,
        ),
        (
            "renamed again and again",
            vec![
                steps("step #: think", 0..20),
                steps("item #: think", 0..20),
                steps("task #: think", 0..20),
            ],
            Edited(Rewritten),
        ),
        (
            "renamed and then cut twice",
            vec![
                steps("step #: think", 10..30),
                steps("item #: think", 10..30),
                steps("item #: think", 10..24),
                steps("item #: think", 10..19),
            ],
            LostLines,
        ),
        (
            "every line changed its own way",
            vec![notes(0..20), notes(0..21), renamed(0..21)],
            LostLines,
        ),
    ] {
        assert_eq!(last_verdict("notes", &states), expected, "{case}");
    }
}

#[test]
fn a_large_file_is_compared_by_a_sample_and_without_the_tests_for_similar_lines() {
    let rows = |pattern: &str, count| lines(&format!("{pattern}{}", "-".repeat(1000)), 0..count);
    let before = rows("step #: think", 2200);
    assert!(before.size() > SMALL_BYTES_MAX);
    for (after, expected) in [
        (rows("step #: think", 1500), Reduced),
        (rows("step #: think", 700), LostLines),
        (rows("item #: think", 2200), LostLines),
    ] {
        assert_eq!(verdict(&Versions::unsaved(&before, &after)), expected);
    }
}

#[test]
fn only_white_space_is_blank() {
    for (before, expected) in [
        ("\n", Blank),
        (" \t\r\n", Blank),
        ("\0\0", LostWhole),
        (".", LostLines),
    ] {
        assert_eq!(verdict(&Versions::deleted(&before)), expected, "{before:?}");
    }
}

#[test]
fn a_version_that_cannot_be_read_is_unknown() {
    assert_eq!(verdict(&Versions::deleted(&Unreadable)), Unknown);
    assert_eq!(verdict(&Versions::unsaved(&Unreadable, &"a")), Unknown);
    assert_eq!(verdict(&Versions::unsaved(&"a", &Unreadable)), Unknown);
}

#[test]
fn programs_are_known_by_their_start_and_scripts_are_none() {
    for (content, expected) in [
        (&b"\x7fELF\x02\x01\x01\0\0"[..], true),
        (b"!<arch>\nlib.o", true),
        (b"\0asm", true),
        (b"#!/bin/sh\n", false),
        (b"\x7fEL", false),
    ] {
        assert_eq!(is_compiled(&content), expected, "{content:?}");
    }
}

#[test]
fn a_conflict_marker_starts_its_line() {
    assert!(has_conflict_markers(b"a\n<<<<<<< HEAD\nb\n"));
    assert!(!has_conflict_markers(b"a <<<<<<< HEAD\n<<<<<<<<\n"));
}

/// Ledgers hold samples. These are from the first release.
#[test]
fn a_sample_has_the_same_hashes_in_every_release() {
    let sample = |text: &str| added_lines(b"", text.as_bytes()).sample();
    for (text, expected) in [
        (
            "fn main() {\r\n\tprintln!(\"café\");\n\n}\n",
            &[279451273, 827071349, 4152028578][..],
        ),
        ("a\0b\x7fc d", &[545079275, 1242884177, 2192678296]),
        ("\u{feff}KEY=1\n", &[1350178937]),
    ] {
        assert_eq!(sample(text), expected, "{text:?}");
    }
    let long = sample(&lines("line #", 0..100));
    assert_eq!((long.len(), long[0], long[31]), (32, 13822438, 1363308191));
}
