//! One module for each kind of content. The old version's first bytes and name choose the [`Kind`].
//!
//! Most kinds extract a text and build on [`text`]. What is too large for that, or is no text, has a [`sampled`]
//! comparison.

mod archive;
mod binary;
mod large_text;
mod markup;
mod notebook;
mod office;
mod patch;
mod program;
mod records;
mod sampled;
mod sqlite;
mod text;

use std::io::{self, Read};
use std::path::Path;

pub use program::is_compiled;
pub use sqlite::{Database, MainFile, assess_log, is_database, is_spent_journal};
pub(crate) use sqlite::{for_each_value, tables_not_in_copy};
pub use text::has_conflict_markers;
pub(crate) use text::{TEXT_BYTES_MAX, TOLD_LINES_MIN, is_same_text, is_text, to_unicode};

use self::text::{Syntax, Texts};
use crate::assessment::{Assessment, Edit, Loss};
use crate::containers::{self, Format};
use crate::content::{self, COMPARED_BYTES_MAX, Content};
use crate::damage::Damage;
use crate::versions::Versions;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Text,
    Notebook,
    Office,
    Archive(Format),
    Database,
    Binary,
}

/// Judges what a change does to the user's unsaved work in one file.
pub fn assess(versions: &Versions<'_>) -> Assessment {
    if let Ok(assessment) = assess_by_kind(versions) {
        return assessment;
    }
    // The sizes alone show that a file is deleted, or as good as that.
    let size_after = versions.after.map_or(0, Content::size);
    if size_after < versions.before.size() / 10 || versions.after.is_none() {
        return Assessment::Lost(Loss::of_whole_file(versions.trace.clone()));
    }
    Assessment::Unknown
}

fn assess_by_kind(versions: &Versions<'_>) -> io::Result<Assessment> {
    let kind = Kind::of(versions.path, versions.before)?;
    if kind == Kind::Text && large_text::gains_a_little(versions)? {
        return Ok(Assessment::edited(Edit::AllRemains, versions.trace.clone()));
    }
    let assessment = assess_as(kind, versions)?;
    let Some(after) = versions.after else {
        return Ok(assessment);
    };
    if matches!(assessment, Assessment::Lost(_) | Assessment::Damaged(..)) {
        return Ok(assessment);
    }

    let is_saved_version = match versions.saved {
        Some(saved) => content::are_equal(after, saved)?,
        None => false,
    };
    // Text knows by its lines what a version from elsewhere lacks. For the other kinds, it lacks everything.
    if kind == Kind::Text {
        if is_saved_version {
            return Ok(assessment.at_least_reduced("its blank lines or line endings".into()));
        }
        return Ok(assessment);
    }
    let loss = Loss::of_whole_file(assessment.trace());
    let may_lack_work = !assessment.keeps_all_work();
    if is_saved_version || (may_lack_work && versions.arrival.is_checked_out()) {
        return Ok(Assessment::Damaged(Damage::Reverted, loss));
    }
    if may_lack_work && versions.arrival.is_copied() {
        return Ok(Assessment::Lost(loss));
    }
    Ok(assessment)
}

fn assess_as(kind: Kind, versions: &Versions<'_>) -> io::Result<Assessment> {
    let bytes_max = match kind {
        Kind::Database if versions.after.is_some_and(is_database) => sqlite::DATABASE_BYTES_MAX,
        _ => COMPARED_BYTES_MAX,
    };
    let sides = [Some(versions.before), versions.after];
    if sides
        .into_iter()
        .flatten()
        .any(|side| side.size() > bytes_max)
    {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    match kind {
        Kind::Text => assess_text(versions),
        Kind::Notebook => notebook::assess(versions, assess_text),
        Kind::Office => office::assess(versions, assess_unpacked),
        Kind::Archive(format) => archive::assess(versions, format, assess_unpacked),
        Kind::Database => match sqlite::assess(versions) {
            Some(assessment) => Ok(assessment),
            None => Ok(sqlite::with_values(binary::assess(versions)?, versions)),
        },
        Kind::Binary => binary::assess(versions),
    }
}

/// What was inside a compressed file is judged as any file is, but is not unpacked again.
fn assess_unpacked(versions: &Versions<'_>) -> io::Result<Assessment> {
    match Kind::of(versions.path, versions.before)? {
        Kind::Office | Kind::Archive(_) => binary::assess(versions),
        kind => assess_as(kind, versions),
    }
}

/// Text by its lines, and then by the structure that it may have.
fn assess_text(versions: &Versions<'_>) -> io::Result<Assessment> {
    let read = |side: &dyn Content| content::read_all(side, TEXT_BYTES_MAX);
    let before = read(versions.before);
    let after = versions.after.map_or(Some(Vec::new()), read);
    let (Some(before), Some(after)) = (before, after) else {
        return records::refine(large_text::assess(versions)?, versions);
    };
    if text::is_continued_in_other_encoding(&before, &after) {
        let loss = Loss::of_whole_file(versions.trace.clone());
        return Ok(Assessment::Reduced(
            "what is appended is in another encoding than the rest".into(),
            loss,
        ));
    }
    if !is_text(&after) || Format::starting_with(&after).is_some() {
        return sampled::assess(versions);
    }
    let saved = versions.saved.and_then(read);
    let texts = Texts {
        before: &before,
        after: &after,
        saved: saved.as_deref(),
        syntax: Syntax::of(versions.path),
    };
    let assessment = text::assess(versions, texts);
    if texts.syntax == Syntax::LockFile {
        return Ok(assessment);
    }
    let assessment = records::refine(assessment, versions)?;
    Ok(markup::refine(assessment, versions.path, &before, &after))
}

impl Kind {
    fn of(path: &Path, content: &dyn Content) -> io::Result<Self> {
        let head = content::head(content, text::HEAD_BYTES)?;
        Ok(match Format::starting_with(&head) {
            Some(Format::Zip) if office::is_named_so(path) => Self::Office,
            Some(format) => Self::Archive(format),
            None if is_database(&head) => Self::Database,
            None if binary::has_known_start(&head) || !is_text(&head) => Self::Binary,
            None if notebook::is_named_so(path) => Self::Notebook,
            None => Self::Text,
        })
    }
}

/// Text that a file holds in another spelling. Lost lines are looked for there too.
pub(crate) fn embedded_text(path: &Path, content: &dyn Content) -> Option<Vec<u8>> {
    match Kind::of(path, content).ok()? {
        Kind::Notebook => notebook::source_of(content),
        Kind::Office => office::text_of(content),
        Kind::Text => {
            let bytes = content::read_all(content, TEXT_BYTES_MAX)?;
            match to_unicode(&bytes) {
                std::borrow::Cow::Owned(decoded) => Some(decoded),
                std::borrow::Cow::Borrowed(text) => patch::added_text(text),
            }
        }
        _ => None,
    }
}

/// Up to `bytes_max` of `content`, or of what is inside it, as far as that is sound.
pub(crate) fn unpacked_start(content: &dyn Content, bytes_max: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _sound_part_only = containers::for_each_member(content, bytes_max, &mut |_, member| {
        Read::read_to_end(member, &mut bytes)?;
        bytes.push(b'\n');
        Ok(())
    });
    bytes
}
