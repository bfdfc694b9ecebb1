//! Whether a version that git lets go of lives on in a file.

use verisim_loss::{Descent, Revision};

use crate::support::{lines, notes};

#[test]
fn a_revision_lives_on_where_half_of_what_it_brought_is() {
    let base = lines("base #", 0..100);
    let with_base = |numbers| base.clone() + &notes(numbers);
    let content = with_base(0..10);
    let revision = Revision::new(content.as_bytes(), base.as_bytes());
    for (case, file, expected) in [
        ("the same", with_base(0..10), true),
        ("without the base", notes(0..10), true),
        ("half", with_base(0..5), true),
        ("less than half", with_base(0..4), false),
        ("the base", base.clone(), false),
    ] {
        for descent in [Descent::Known, Descent::Unknown] {
            assert_eq!(
                revision.lives_on_in(file.as_bytes(), descent),
                expected,
                "{case}"
            );
        }
    }
}

#[test]
fn similar_lines_count_only_in_a_file_that_was_made_from_it() {
    let revision = Revision::new(b"prompt = my own long words\n", b"prompt = hi\n");
    assert!(revision.lives_on_in(b"prompt = hello\n", Descent::Known));
    assert!(!revision.lives_on_in(b"prompt = hello\n", Descent::Unknown));
}

#[test]
fn a_revision_that_only_removed_lines_is_lost_by_going_back() {
    let revision = Revision::new(b"a\nc\n", b"a\nb\nc\n");
    assert!(revision.lives_on_in(b"a\nc\nd\n", Descent::Unknown));
    assert!(!revision.lives_on_in(b"a\nb\nc\n", Descent::Known));
}
