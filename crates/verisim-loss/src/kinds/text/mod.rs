//! Source and prose, and the text that other kinds extract from their files.
//!
//! Signs of an accident come first, and count whatever share of the file they touch: a [`reversion`], garbled letters
//! ([`encoding`]), the [`artefacts`] of a reader, a [`placeholder`], a [`cut`].
//! Without one, [`share`] weighs the work that goes without successors.

mod artefacts;
mod change;
mod comments;
mod cut;
mod encoding;
mod garbling;
mod misreadings;
mod placeholder;
mod reversion;
mod share;
mod successors;
mod syntax;
mod wording;

pub(crate) use encoding::{HEAD_BYTES, is_continued_in_other_encoding, is_text, to_unicode};
pub(crate) use share::TOLD_LINES_MIN;
pub(super) use syntax::Syntax;

use self::change::TextChange;
use crate::assessment::{Assessment, Edit, Loss, Part, Reason};
use crate::damage::{Damage, Garbling};
use crate::likeness::{Lines, words};
use crate::trace::Trace;
use crate::versions::Versions;

/// A longer text is compared by a sample of its lines.
pub(crate) const TEXT_BYTES_MAX: u64 = 8 << 20;

/// So many words may go from a document of any size.
const FEW_WORDS: u64 = 20;

/// The text of each version of a file.
#[derive(Clone, Copy)]
pub(super) struct Texts<'a> {
    pub(super) before: &'a [u8],
    pub(super) after: &'a [u8],
    pub(super) saved: Option<&'a [u8]>,
    pub(super) syntax: Syntax,
}

/// Whether `text` has the start of a merge conflict.
pub fn has_conflict_markers(text: &[u8]) -> bool {
    text.split(|byte| *byte == b'\n')
        .any(|line| line.starts_with(b"<<<<<<< "))
}

/// Whether the two have the same text, in whatever encodings and with whatever line endings.
pub(crate) fn is_same_text(one: &[u8], other: &[u8]) -> bool {
    let aligned = encoding::align(one, other);
    !aligned.is_misread && reversion::has_same_layout(&aligned.before, &aligned.after)
}

/// What has become of letters outside ASCII, if they are garbled from one text to the other.
pub(super) fn garbling_between(before: &[u8], after: &[u8]) -> Option<Garbling> {
    let texts = Texts {
        before,
        after,
        saved: None,
        syntax: Syntax::Prose,
    };
    match garbling::find(&TextChange::new(texts, &Trace::default()))? {
        Damage::Garbled { into, .. } => Some(into),
        _ => None,
    }
}

pub(super) fn assess(versions: &Versions<'_>, texts: Texts<'_>) -> Assessment {
    let aligned = encoding::align(texts.before, texts.after);
    let saved = texts.saved.map(|saved| aligned.like_before(saved));
    let texts = Texts {
        before: &aligned.before,
        after: &aligned.after,
        saved: saved.as_deref(),
        ..texts
    };
    if texts.before.trim_ascii().is_empty() {
        return Assessment::Kept(Reason::Blank);
    }
    if reversion::is_saved(texts) {
        return Assessment::Kept(Reason::Saved);
    }

    let change = TextChange::new(texts, &versions.trace);
    if versions.after.is_none() {
        return Assessment::Lost(change.loss());
    }
    if aligned.is_misread {
        let damage = garbling::misread(&change);
        return Assessment::Damaged(damage, Loss::of_whole_file(change.trace));
    }
    if reversion::is_certain(&change, versions.arrival) {
        return Assessment::Damaged(Damage::Reverted, change.loss());
    }
    if let Some(damage) = garbling::find(&change) {
        return Assessment::Damaged(damage, change.loss_of_all_removed());
    }
    if let Some(assessment) = artefacts::find(&change, versions.path) {
        return assessment;
    }
    if let Some((damage, lines)) = placeholder::find(&change) {
        let loss = Loss::new(Part::Lines, Lines::from_iter(lines), change.trace.clone());
        return Assessment::Damaged(damage, loss);
    }
    if let Some(damage) = cut::find(&change) {
        return Assessment::Damaged(damage, change.loss_of_all_removed());
    }

    let assessment = if change.loses_unsaved_lines() {
        share::assess(&change, versions.arrival)
    } else if change.work.lines == 0 && share::is_all_replaced(&change) {
        Assessment::Lost(change.loss())
    } else {
        Assessment::edited(Edit::AllRemains, change.trace.clone())
    };
    if matches!(assessment, Assessment::Kept(_)) && reversion::is_likely(&change) {
        return Assessment::Reduced("the unsaved changes are undone".into(), change.loss());
    }
    assessment
}

/// A document that loses most of its words is damaged, even if what is left is on the same subject.
pub(super) fn hold_if_emptied(assessment: Assessment, texts: Texts<'_>) -> Assessment {
    if assessment.keeps_all_work() || matches!(assessment, Assessment::Damaged(..)) {
        return assessment;
    }
    let of = words(texts.before).count() as u64;
    let left = words(texts.after).count() as u64;
    if left * 2 >= of || left + FEW_WORDS >= of {
        return assessment;
    }
    assessment.into_damage(Damage::Emptied {
        what: "words",
        left,
        of,
    })
}
