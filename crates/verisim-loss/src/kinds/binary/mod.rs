//! Images, recordings and all else that is no text. A sound new version is an edit, whatever its bytes.

mod formats;
mod text_tools;

use std::io;

use self::formats::Format;
use self::text_tools::{Replacing, is_converted, replaced_words};
use super::sampled;
use crate::assessment::{Assessment, Edit, Loss};
use crate::content::{self, COMPARED_BYTES_MAX};
use crate::damage::Damage;
use crate::trace::Trace;
use crate::versions::Versions;

/// So much of a file's start names its format. A length may follow at once.
const MAGIC_BYTES: usize = 2;

/// Whether `head` is the start of a binary format, though it may look like text.
pub(super) fn has_known_start(head: &[u8]) -> bool {
    Format::of(head).is_some()
}

pub(super) fn assess(versions: &Versions<'_>) -> io::Result<Assessment> {
    let Some(after) = versions.after.filter(|after| after.size() > 0) else {
        return sampled::assess(versions);
    };
    let read = |side| content::read_all(side, COMPARED_BYTES_MAX).ok_or(io::ErrorKind::InvalidData);
    let (before, after) = (read(versions.before)?, read(after)?);
    let whole = Loss::of_whole_file(versions.trace.clone());
    let sound_format = |bytes: &[u8]| Format::of(bytes).filter(|format| format.is_sound(bytes));

    if is_converted(&before, &after) {
        return Ok(Assessment::Damaged(Damage::EditedAsText, whole));
    }
    let replacing = replaced_words(&before, &after);
    let is_much_smaller = after.len() < before.len() / 10;
    let smaller = || format!("{} of {} bytes are left", after.len(), before.len());
    if let Some(format) = sound_format(&before) {
        return Ok(match sound_format(&after) {
            None => Assessment::Damaged(Damage::Unreadable(format.name()), whole),
            // Nothing frames its scan.
            Some(Format::Jpeg) if replacing == Some(Replacing::Certain) => {
                Assessment::Damaged(Damage::EditedAsText, whole)
            }
            Some(_) if versions.arrival.is_moved() => Assessment::Lost(whole),
            Some(_) if is_much_smaller => Assessment::Reduced(smaller(), whole),
            Some(_) => Assessment::edited(Edit::Updated, Trace::default()),
        });
    }

    if replacing == Some(Replacing::Certain) {
        return Ok(Assessment::Damaged(Damage::EditedAsText, whole));
    }
    let mut assessment = sampled::assess(versions)?;
    if replacing == Some(Replacing::Possible) {
        assessment = assessment
            .at_least_reduced("it is a binary file, and may have been edited as text".into());
    }
    if after.len() < before.len() && before.starts_with(&after) && !assessment.keeps_all_work() {
        let damage = Damage::Truncated {
            bytes: after.len() as u64,
            of: before.len() as u64,
        };
        return Ok(assessment.into_damage(damage));
    }
    // It may well be a new version, but there is no telling whether it is sound.
    let is_same_format = before
        .get(..MAGIC_BYTES)
        .is_some_and(|magic| after.starts_with(magic));
    match assessment {
        Assessment::Lost(_)
            if is_same_format && !is_much_smaller && !versions.arrival.is_moved() =>
        {
            Ok(Assessment::Reduced(
                "most of its content is new".into(),
                Loss::of_whole_file(Trace::default()),
            ))
        }
        other => Ok(other),
    }
}
