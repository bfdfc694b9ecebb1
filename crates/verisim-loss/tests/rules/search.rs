//! Whether lost lines survive in other files.

use std::path::Path;

use verisim_loss::{Content, Search, Survival, Versions, added_lines};

use crate::notebooks::notebook;
use crate::support::{gzipped, lines, loss_of, notes};

/// Another file of the change.
struct File {
    name: &'static str,
    before: Option<Vec<u8>>,
    after: Vec<u8>,
}

fn new(name: &'static str, content: impl Into<Vec<u8>>) -> File {
    File {
        name,
        before: None,
        after: content.into(),
    }
}

fn edited(name: &'static str, before: String, after: String) -> File {
    File {
        before: Some(before.into()),
        ..new(name, after)
    }
}

/// For each change that loses lines, the files in which they survive. None means that they do not.
fn survivors(changes: &[Versions<'_>], files: &[File]) -> Vec<Vec<&'static str>> {
    let losses: Vec<_> = changes.iter().map(loss_of).collect();
    let mut search = Search::new(&losses);
    for file in files {
        let before = file.before.as_ref().map(|old| old as &dyn Content);
        search.add_file(file.name, Path::new(file.name), before, &file.after);
    }
    let mut found = Vec::new();
    for (change, loss) in changes.iter().zip(&losses) {
        match search.claim(loss, change.before, change.after, |_| None::<Vec<u8>>) {
            Survival::In(files) => found.push(files.into_keys().collect()),
            Survival::NotFound => found.push(Vec::new()),
            Survival::TablesMissing(_) => panic!("there is no database"),
        }
    }
    found
}

#[test]
fn half_of_a_deleted_file_must_be_gained_by_others() {
    let lost = notes(0..40);
    for (case, files, expected) in [
        (
            "split",
            vec![new("a", notes(0..15)), new("b", notes(15..40))],
            &["a", "b"][..],
        ),
        (
            "joined",
            vec![edited("a", notes(50..60), notes(0..60))],
            &["a"],
        ),
        (
            "indented",
            vec![new("a", lost.replace("idea", "  idea"))],
            &["a"],
        ),
        (
            "half",
            vec![new("a", notes(0..20)), new("b", "other")],
            &["a"],
        ),
        ("archived", vec![new("a.gz", gzipped(&lost))], &["a.gz"]),
        (
            "pasted into a cell",
            vec![new("a.ipynb", notebook(&lost, 0))],
            &["a.ipynb"],
        ),
        ("less than half", vec![new("a", notes(0..19))], &[]),
        (
            "the same part twice",
            vec![new("a", notes(0..15)), new("b", notes(0..15))],
            &[],
        ),
        (
            "there all along",
            vec![edited("a", notes(0..40), notes(0..41))],
            &[],
        ),
        ("no other file", vec![], &[]),
    ] {
        assert_eq!(
            survivors(&[Versions::deleted(&lost)], &files),
            [expected],
            "{case}"
        );
    }
}

#[test]
fn the_lines_that_stay_in_a_file_count_toward_its_half() {
    let before = notes(0..40);
    let after = notes(0..15);
    for (moved, expected) in [(15..20, &["a"][..]), (15..19, &[])] {
        let files = [new("a", notes(moved))];
        assert_eq!(
            survivors(&[Versions::unsaved(&before, &after)], &files),
            [expected]
        );
    }
}

#[test]
fn one_gained_line_saves_one_lost_line_only() {
    let lost = notes(0..10);
    let twins = [Versions::deleted(&lost), Versions::deleted(&lost)];
    assert_eq!(
        survivors(&twins, &[new("a", lost.clone())]),
        [&["a"][..], &[]]
    );
    assert_eq!(
        survivors(&twins, &[new("a", lost.repeat(2))]),
        [["a"], ["a"]]
    );
}

#[test]
fn a_backup_may_go_while_its_original_has_half_of_it() {
    let backup = loss_of(&Versions::deleted(&notes(0..40)));
    assert!(backup.is_half_in(notes(20..90).as_bytes()));
    assert!(!backup.is_half_in(notes(21..90).as_bytes()));
}

#[test]
fn an_earlier_file_must_have_gained_every_line_and_three_or_more() {
    let original = lines("had all along #", 0..5);
    let added = added_lines(
        original.as_bytes(),
        (original.clone() + &notes(0..10)).as_bytes(),
    );
    for (lost, expected) in [
        (notes(0..10), true),
        (notes(0..3), true),
        (notes(0..2), false),
        (notes(0..11), false),
        (notes(0..3).repeat(2), false),
        (original, false),
    ] {
        let loss = loss_of(&Versions::deleted(&lost));
        let missing = loss.missing();
        assert_eq!(
            missing.are_distinctive() && missing.are_all_in(&added),
            expected,
            "{lost}"
        );
    }
}
