//! An archive or a compressed file is judged by what is inside it.

use verisim_loss::Edit::{AllRemains, Revised, Updated};
use verisim_loss::Versions;

use crate::support::Verdict::{Edited, LostLines, Reduced, Unknown};
use crate::support::{
    change, damaged, gzipped, lines, noise, notes, pieces, reverted, tarred, verdict, zipped,
};

#[test]
fn a_compressed_file_is_edited_and_lost_as_its_content_is() {
    let text = lines("step #: think", 100..400);
    let before = gzipped(&text);
    let broken = || damaged("it is no longer a sound gzip file");
    for (case, after, expected) in [
        ("unpacked", text.clone().into_bytes(), Edited(AllRemains)),
        (
            "packed otherwise",
            zstd::encode_all(text.as_bytes(), 1).unwrap(),
            Edited(AllRemains),
        ),
        (
            "a second member",
            [gzipped("more\n"), before.clone()].concat(),
            Edited(AllRemains),
        ),
        (
            "a line cut",
            gzipped(lines("step #: think", 101..400)),
            Edited(Revised),
        ),
        (
            "a renaming",
            gzipped(text.replace("step", "item")),
            Edited(Revised),
        ),
        ("other content", gzipped(notes(0..300)), LostLines),
        ("overwritten with text", b"error\n".to_vec(), LostLines),
        ("emptied", Vec::new(), LostLines),
        ("cut short", before[..before.len() - 9].to_vec(), broken()),
        (
            "appended to as text",
            [&before[..], b"one more line\n"].concat(),
            broken(),
        ),
    ] {
        assert_eq!(change("a.gz", &before, after), expected, "{case}");
    }
}

#[test]
fn the_name_inside_chooses_the_kind() {
    let table = |pattern| gzipped(pieces(pattern, 0..50));
    assert_eq!(
        change("a.csv.gz", table("#,@,~\n"), table("#,@\n")).response(),
        "held"
    );
}

#[test]
fn the_saved_version_is_unpacked_too() {
    let saved_text = lines("saved #", 0..200);
    let saved = gzipped(&saved_text);
    let before = gzipped(saved_text.clone() + &notes(0..10));
    for (after, expected) in [
        (notes(0..10), Edited(AllRemains)),
        (saved_text + "new\n", reverted()),
    ] {
        let after = gzipped(after);
        let versions = Versions {
            saved: Some(&saved),
            ..Versions::unsaved(&before, &after)
        };
        assert_eq!(verdict(&versions), expected);
    }
}

#[test]
fn an_archive_may_be_made_anew_but_not_broken_or_filled_with_other_files() {
    let [a, b, c, d] = [1, 2, 3, 4].map(|seed| noise(seed, 4000));
    for (name, pack) in [
        ("zip", zipped as fn(&[(&str, &[u8])]) -> Vec<u8>),
        ("tar", tarred),
    ] {
        let before = pack(&[("a", &a), ("b", &b), ("c", &c)]);
        let without_returns: Vec<u8> = before
            .iter()
            .copied()
            .filter(|byte| *byte != b'\r')
            .collect();
        let broken = || damaged(&format!("it is no longer a sound {name} archive"));
        for (case, after, expected) in [
            (
                "added to",
                pack(&[("a", &a), ("b", &b), ("c", &c), ("d", &d)]),
                Edited(AllRemains),
            ),
            (
                "built again",
                pack(&[("a", &d), ("b", &d), ("c", &d)]),
                Edited(Updated),
            ),
            ("a file less", pack(&[("a", &a), ("b", &b)]), Reduced),
            (
                "other files",
                pack(&[("x", &d), ("y", &d), ("z", &d)]),
                LostLines,
            ),
            ("cut short", before[..6000].to_vec(), broken()),
            ("other line endings", without_returns, broken()),
        ] {
            assert_eq!(change("a", &before, after), expected, "{name}: {case}");
        }
    }
}

#[test]
fn a_bomb_is_unknown() {
    let megabyte = zstd::encode_all(&vec![0; 1 << 20][..], 1).unwrap();
    // Frames may follow each other, so this is 2 GB.
    let bomb = &megabyte.repeat(2000)[..];
    assert_eq!(change("a", gzipped(notes(0..10)), bomb), Unknown);
    assert_eq!(change("a", notes(0..10), bomb), Unknown);
    assert_eq!(change("a", bomb, [bomb, &megabyte].concat()), Unknown);
}
