//! Whether a change to a text is an edit.

use verisim_loss::Edit::{AllRemains, Revised, Updated, UsersLinesRemain};
use verisim_loss::{
    Arrival, Assessment, Content, Versions, added_lines, assess, has_conflict_markers, is_compiled,
};

use crate::support::Verdict::{Blank, Edited, LostLines, LostWhole, Reduced, Saved, Unknown};
use crate::support::{
    Source, Unreadable, change, damaged, last_verdict, lines, notes, pieces, reverted, trace_after,
    verdict,
};

#[test]
fn a_few_lines_may_go_more_are_told_and_most_in_one_piece_are_lost() {
    let before = notes(0..60);
    let one_in_four = notes((0..60).step_by(4));
    for (case, after, expected) in [
        ("appended to", notes(0..70), Edited(AllRemains)),
        ("sorted", notes((0..60).rev()), Edited(AllRemains)),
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
        ("joined", before.replace('\n', " "), Reduced),
        ("reflowed", before.replace('\n', ", "), Edited(Revised)),
        ("four lines go", notes(4..60), Edited(Revised)),
        ("five lines go", notes(5..60), Reduced),
        ("the last two go", notes(0..58), Edited(Revised)),
        ("the last three go", notes(0..57), Reduced),
        ("some go, and others come elsewhere", notes(10..70), Reduced),
        ("half goes", notes(0..30), Reduced),
        ("two thirds go", notes(0..20), LostLines),
        ("more goes, here and there", one_in_four, Reduced),
        (
            "nearly all goes, here and there",
            notes((0..60).step_by(20)),
            LostLines,
        ),
        ("overwritten", "TODO\n".into(), LostLines),
        ("emptied", String::new(), LostLines),
    ] {
        assert_eq!(change("notes", &before, after), expected, "{case}");
    }
    assert_eq!(verdict(&Versions::deleted(&before)), LostLines);
}

#[test]
fn what_is_told_says_how_much_went_and_where() {
    let Assessment::Reduced(what, _) = assess(&Versions::unsaved(&notes(0..60), &notes(0..40)))
    else {
        panic!("it is not told");
    };
    assert_eq!(what, "20 lines, from line 41 on");
}

#[test]
fn a_rewrite_is_an_edit_whatever_its_share_and_an_unrelated_text_is_none() {
    let module = pieces("def @(order):\n    return order.~\n", 0..40);
    let page = pieces("The @ is set by the ~.\n", 0..40);
    let pins = |version| pieces(&format!("@=={version}.#\n"), 0..5);
    let locked = |seed: u32| lines(&format!("  checksum = #{seed}f#e{seed}"), 100..200);
    for (case, path, before, after, expected) in [
        (
            "refactored",
            "a.py",
            &module,
            pieces("@ = lambda item: item['~']\n", 0..40),
            Edited(Revised),
        ),
        (
            "reworded",
            "a.md",
            &page,
            pieces("Use a ~ to choose your @\n", 0..40),
            Edited(Revised),
        ),
        (
            "reworded more briefly",
            "a.md",
            &page,
            pieces("Use a ~ to choose your @\n", 0..12),
            Reduced,
        ),
        (
            "pins are raised",
            "pins.txt",
            &pins(1),
            pins(22),
            Edited(Revised),
        ),
        (
            "a version is raised",
            "VERSION",
            &"1.2.3\n".into(),
            "2.0.0\n".into(),
            Edited(Revised),
        ),
        (
            "locked anew",
            "deps.lock",
            &locked(1),
            locked(2),
            Edited(Updated),
        ),
        (
            "another module",
            "a.py",
            &module,
            pieces("def @(order):\n    return order.~\n", 40..80),
            LostLines,
        ),
        (
            "other numbers",
            "a",
            &lines("entry #", 100..200),
            lines("entry #", 300..400),
            LostLines,
        ),
        (
            "duplicates go",
            "a",
            &notes(0..9).repeat(9),
            notes(0..9),
            Edited(AllRemains),
        ),
    ] {
        assert_eq!(change(path, before, after), expected, "{case}");
    }
}

#[test]
fn a_page_that_says_where_its_content_has_gone_is_told() {
    let page = format!("Billing\n{}", pieces("The @ is set by the ~.\n", 0..40));
    for (after, expected) in [
        ("Billing\nSee [payments](payments.md).\n", Reduced),
        ("Billing\nask about the rates\n", LostLines),
        ("See [payments](payments.md).\n", LostLines),
    ] {
        assert_eq!(change("billing.md", &page, after), expected, "{after}");
    }
}

#[test]
fn a_short_file_may_change_if_each_line_has_a_successor() {
    for (before, after, expected) in [
        (
            "zebra,apple,mango,fig",
            "apple,fig,mango,zebra",
            Edited(Revised),
        ),
        (
            "call(first, second)",
            "call(start, second)",
            Edited(Revised),
        ),
        ("call(first, second)", "exit", LostLines),
        ("URL=postgres://main/shop", "URL=x", Edited(Revised)),
        ("url: postgres//main/shop", "url: x", Edited(Revised)),
        ("URL=postgres://main/shop", "DB=x", LostLines),
        (
            r#"{"a": "a whole record of data"}"#,
            r#"{"a": 1}"#,
            LostLines,
        ),
    ] {
        assert_eq!(
            change("a", before, after),
            expected,
            "{before:?} to {after:?}"
        );
    }
}

#[test]
fn only_lines_that_the_saved_version_lacks_count() {
    let saved = lines("int saved_#(void);", 0..200);
    let before = saved.clone() + &notes(0..10);
    for (case, after, expected) in [
        ("all saved lines go", notes(0..10), Edited(AllRemains)),
        (
            "most of the unsaved go",
            saved.clone() + &notes(0..3),
            Reduced,
        ),
        (
            "the unsaved are rewritten",
            before.replace("about", "on"),
            Edited(Revised),
        ),
        ("reverted", saved.clone(), reverted()),
        (
            "reverted and edited",
            format!("int added;\n{saved}"),
            reverted(),
        ),
    ] {
        let versions = Versions {
            saved: Some(&saved),
            ..Versions::unsaved(&before, &after)
        };
        assert_eq!(verdict(&versions), expected, "{case}");
    }
}

#[test]
fn a_stale_copy_with_an_edit_is_never_quiet() {
    let saved = "if a:\n    b(1, 2)\n    c(3, 4)\n    d(5, 6)\nend\n";
    for before in [
        saved.replace(", ", ","),
        saved.replace("    ", "\t"),
        saved.replace(')', ", 0)"),
        "if a:\nend\n".into(),
        format!("{saved}x\ny\nz\n"),
    ] {
        for at in 0..=5 {
            let mut after: Vec<&str> = saved.split_inclusive('\n').collect();
            after.insert(at, "a_long_new_line = 40\n");
            let after = after.concat();
            let versions = Versions {
                saved: Some(&saved),
                ..Versions::unsaved(&before, &after)
            };
            assert_ne!(
                verdict(&versions).response(),
                "quiet",
                "{before:?} to {after:?}"
            );
        }
    }
}

#[test]
fn indentation_is_work_but_blank_lines_and_line_endings_are_only_told() {
    let saved = "if a:\n    b\nc d\n";
    for (before, expected) in [
        ("if a:\r\n    b\r\nc d\r\n", Reduced),
        ("if a:  \n\n    b\t\nc d", Reduced),
        ("if a:\n    b\n    c d\n", reverted()),
        ("if a:\n    b\nc  d\n", reverted()),
        ("c d\nif a:\n    b\n", reverted()),
        ("if a:\n    b\n", reverted()),
    ] {
        let versions = Versions {
            saved: Some(&saved),
            ..Versions::unsaved(&before, &saved)
        };
        assert_eq!(verdict(&versions), expected, "{before:?}");
    }
    let deleted = Versions {
        saved: Some(&saved),
        ..Versions::deleted(&"if a:\r\n    b\r\nc d\r\n")
    };
    assert_eq!(verdict(&deleted), Saved);
}

#[test]
fn work_without_lines_of_its_own_may_be_edited_and_formatted() {
    let saved = notes(0..10);
    for (before, after, expected) in [
        (notes(1..10), notes(1..12), Edited(AllRemains)),
        (notes(1..10), notes(1..3), Edited(AllRemains)),
        (notes(1..10), "TODO\n".into(), LostWhole),
        (
            saved.replace("idea", "  idea"),
            saved.replace("idea", "\tidea"),
            Edited(AllRemains),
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
        (Source::Written, &shorter, Edited(Revised)),
        (Source::CheckedOut, &shorter, reverted()),
        (Source::Copied, &shorter, LostLines),
        (Source::CheckedOut, &longer, Edited(AllRemains)),
        (Source::Copied, &longer, Edited(AllRemains)),
        (Source::Moved, &shorter, Edited(Revised)),
        (Source::Written, &renamed, Edited(Revised)),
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
    let steps = |pattern, numbers| lines(pattern, numbers);
    for (case, states, expected) in [
        (
            "two cuts to half",
            vec![notes(0..20), notes(0..14), notes(0..10)],
            Reduced,
        ),
        (
            "two cuts to a third",
            vec![notes(0..20), notes(0..12), notes(0..6)],
            LostLines,
        ),
        (
            "own lines go",
            vec![notes(0..20), with_own(0..20), notes(0..20)],
            Edited(UsersLinesRemain),
        ),
        (
            "own lines as cover",
            vec![notes(0..20), with_own(0..20), with_own(0..6)],
            LostLines,
        ),
        (
            "renamed again and again",
            vec![
                steps("step #: think", 0..20),
                steps("item #: think", 0..20),
                steps("task #: think", 0..20),
            ],
            Edited(Revised),
        ),
        (
            "renamed and then cut twice",
            vec![
                steps("step #: think", 10..30),
                steps("item #: think", 10..30),
                steps("item #: think", 10..22),
                steps("item #: think", 10..16),
            ],
            LostLines,
        ),
    ] {
        assert_eq!(last_verdict("notes", &states), expected, "{case}");
    }
}

#[test]
fn lines_that_the_sample_lacks_are_not_taken_for_the_tasks() {
    for start in (0..990).step_by(10) {
        let cut = notes((0..1001).filter(|number| !(start..start + 10).contains(number)));
        assert_eq!(
            last_verdict("notes", &[notes(0..1000), notes(0..1001), cut]),
            Reduced,
            "{start}"
        );
    }
}

#[test]
fn a_long_text_is_compared_by_a_sample_and_by_its_start() {
    let rows = |pattern: &str, count| lines(&format!("{pattern}{}", "-".repeat(2000)), 0..count);
    let before = rows("step #: think", 4400);
    assert!(before.size() > 8 << 20);
    for (after, expected) in [
        (rows("step #: think", 4399), Reduced),
        (rows("step #: think", 1400), LostLines),
        (rows("item #: think", 4400), Edited(Revised)),
        (
            before[..5_000_000].into(),
            damaged("it breaks off after 5000000 of 8873690 bytes"),
        ),
    ] {
        assert_eq!(change("log", &before, after), expected);
    }
}

#[test]
fn a_huge_file_is_not_read() {
    struct Huge(u64);
    impl Content for Huge {
        fn size(&self) -> u64 {
            self.0
        }
        fn read_at(&self, buffer: &mut [u8], offset: u64) -> std::io::Result<usize> {
            assert!(offset < 1 << 20, "it was read");
            buffer.fill(b'a');
            Ok(buffer.len())
        }
    }
    let huge = Huge(5 << 30);
    assert_eq!(verdict(&Versions::unsaved(&huge, &Huge(4 << 30))), Unknown);
    assert_eq!(verdict(&Versions::unsaved(&"a", &huge)), Unknown);
    assert_eq!(verdict(&Versions::unsaved(&huge, &"a")), LostWhole);
    assert_eq!(verdict(&Versions::deleted(&huge)), LostWhole);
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
fn a_version_that_cannot_be_read_is_unknown_unless_it_is_deleted() {
    assert_eq!(verdict(&Versions::deleted(&Unreadable)), LostWhole);
    assert_eq!(
        verdict(&Versions::unsaved(&Unreadable, &"a".repeat(900))),
        Unknown
    );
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

#[test]
fn a_line_at_the_end_of_a_long_text_is_an_edit_and_hides_no_later_cut() {
    let before = lines("entry # of the journal, which is long enough", 0..250_000);
    let grown = format!("{before}one more\n");
    let cut = &grown[..grown[..grown.len() / 4].rfind('\n').unwrap() + 1];

    assert_eq!(change("journal", &before, &grown), Edited(AllRemains));
    assert!(
        trace_after(&Versions::unsaved(&before, &grown))
            .sample
            .is_empty()
    );
    assert_eq!(
        last_verdict("journal", &[&*before, &grown, cut]).response(),
        change("journal", &before, cut).response()
    );
}
