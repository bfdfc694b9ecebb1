//! A gzipped file is judged by what is inside it.

use verisim_loss::Edit::{AllRemains, HalfRemains, Rewritten};
use verisim_loss::Versions;

use crate::support::Verdict::{Edited, LostLines};
use crate::support::{gzipped, lines, notes, verdict};

#[test]
fn an_archive_is_edited_and_lost_as_its_text_is() {
    let text = lines("step #: think", 100..400);
    let before = gzipped(&text);
    let cut_short = before[..before.len() / 4].to_vec();
    for (case, after, expected) in [
        ("unpacked", text.clone().into_bytes(), Edited(AllRemains)),
        (
            "a second member",
            [gzipped("more\n"), before.clone()].concat(),
            Edited(AllRemains),
        ),
        (
            "trailing garbage",
            [&before[..], b"garbage"].concat(),
            Edited(AllRemains),
        ),
        (
            "a line cut",
            gzipped(lines("step #: think", 101..400)),
            Edited(HalfRemains),
        ),
        (
            "a renaming",
            gzipped(text.replace("step", "item")),
            Edited(Rewritten),
        ),
        ("other content", gzipped(notes(0..300)), LostLines),
        ("overwritten with text", b"error\n".to_vec(), LostLines),
        ("emptied", Vec::new(), LostLines),
        ("cut short", cut_short, LostLines),
    ] {
        assert_eq!(
            verdict(&Versions::unsaved(&before, &after)),
            expected,
            "{case}"
        );
    }
}

#[test]
fn the_saved_version_is_unpacked_too() {
    let saved_text = lines("saved #", 0..200);
    let saved = gzipped(&saved_text);
    let before = gzipped(saved_text.clone() + &notes(0..10));
    for (after, expected) in [
        (notes(0..10), Edited(AllRemains)),
        (saved_text + "new\n", LostLines),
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
fn what_lies_behind_a_bomb_is_not_reached() {
    let before = notes(0..10);
    for (padding, expected) in [(1 << 10, Edited(AllRemains)), (1 << 20, LostLines)] {
        let after = gzipped("\n".repeat(padding) + &before);
        assert_eq!(
            verdict(&Versions::unsaved(&before, &after)),
            expected,
            "{padding}"
        );
    }
}
