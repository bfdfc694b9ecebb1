//! Whether lost lines survive in other files.

use std::path::Path;

use verisim_loss::{Content, Search, Survival, Versions, added_lines};

use crate::notebooks::notebook;
use crate::support::{gzipped, lines, loss_of, noise, notes, pieces, tarred, zipped};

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
    let mut search = Search::new(
        losses
            .iter()
            .zip(changes.iter().map(|change| change.before.size())),
    );
    for file in files {
        let before = file.before.as_ref().map(|old| old as &dyn Content);
        search.add_file(file.name, Path::new(file.name), before, &file.after);
    }
    let mut found = Vec::new();
    for (change, loss) in changes.iter().zip(&losses) {
        let open = |name| Some(&files.iter().find(|file| file.name == name)?.after);
        match search.claim(loss, change.before, open) {
            Survival::Whole(files) | Survival::Edited(files) | Survival::Partly(files, _) => {
                found.push(files.into_keys().collect());
            }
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
    let after = notes(0..10);
    for (moved, expected) in [(10..20, &["a"][..]), (10..19, &[])] {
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
        survivors(&twins, &[new("a", lost.clone() + "end")]),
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

#[test]
fn what_is_left_behind_in_a_move_is_told() {
    let lost = notes(0..40);
    let loss = loss_of(&Versions::deleted(&lost));
    let survival = |moved: String| {
        let mut search = Search::new([(&loss, lost.size())]);
        search.add_file((), Path::new("a"), None, &moved);
        search.claim(&loss, &lost, |()| Some(&moved))
    };
    assert!(matches!(survival(notes(0..41)), Survival::Whole(_)));
    assert!(matches!(survival(notes(0..36)), Survival::Edited(_)));
    assert!(matches!(survival(notes(0..35)), Survival::Partly(..)));
}

#[test]
fn a_file_of_any_kind_survives_in_an_archive_and_out_of_one() {
    let text = notes(0..40).into_bytes();
    for content in [
        text.clone(),
        noise(1, 900),
        gzipped(&text),
        vec![0; 40 << 20],
    ] {
        let files = [("other", &b"other"[..]), ("it", &content)];
        let zstd = zstd::encode_all(&content[..], 1).unwrap();
        for archive in [zstd::encode_all(&tarred(&files)[..], 1).unwrap(), zstd] {
            assert_eq!(
                survivors(&[Versions::deleted(&content)], &[new("a", archive.clone())]),
                [["a"]]
            );
        }
    }

    let picture = noise(1, 900);
    let archive = zipped(&[("a", &text), ("b", &picture)]);
    let deleted = [Versions::deleted(&archive)];
    assert_eq!(
        survivors(
            &deleted,
            &[new("a", text.clone()), new("b", picture.clone())]
        ),
        [["a", "b"]]
    );
    assert_eq!(
        survivors(&deleted, &[new("c", zipped(&[("c", b"other")]))]),
        [[""; 0]]
    );
    assert_eq!(
        survivors(&[Versions::deleted(&picture)], &[new("c", archive.clone())]),
        [["c"]]
    );
}

#[test]
fn lines_survive_in_a_patch_and_in_another_encoding() {
    let text = lines("привет, мир #", 0..20);
    let patch = format!(
        "--- a\n+++ b\n@@ -0,0 +1,20 @@\n+{}",
        text.replace('\n', "\n+")
    );
    let (older, ..) = encoding_rs::WINDOWS_1251.encode(&text);
    let deleted = [Versions::deleted(&text)];
    assert_eq!(survivors(&deleted, &[new("a", patch)]), [["a"]]);
    assert_eq!(survivors(&deleted, &[new("a", older.clone())]), [["a"]]);
    assert_eq!(
        survivors(&[Versions::deleted(&older)], &[new("a", text.clone())]),
        [["a"]]
    );
}

#[test]
fn records_survive_in_another_format_if_their_values_do() {
    let table = format!("name,city\n{}", pieces("@,~\n", 0..50));
    let deleted = [Versions {
        path: "a.csv".as_ref(),
        ..Versions::deleted(&table)
    }];
    assert_eq!(
        survivors(
            &deleted,
            &[new("a.yaml", pieces("- name: @\n  city: ~\n", 0..50))]
        ),
        [["a.yaml"]]
    );
    assert_eq!(
        survivors(&deleted, &[new("a.yaml", pieces("- name: @\n", 0..50))]),
        [[""; 0]]
    );
}

#[test]
fn a_file_survives_under_the_rarer_methods_of_compression() {
    // Python's `zipfile` and `lzma` made these of the same lines.
    let text = lines("line #", 0..40);
    for archive in [
        &include_bytes!("../files/bzip2.zip")[..],
        include_bytes!("../files/lzma.zip"),
        include_bytes!("../files/lines.lzma"),
    ] {
        let found = survivors(&[Versions::deleted(&text)], &[new("a", archive)]);
        assert_eq!(found, [["a"]]);
    }
}
