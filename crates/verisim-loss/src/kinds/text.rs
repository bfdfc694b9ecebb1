//! Text, and any other content that no kind claims.

use std::io::{self, Read};

use super::comparison::{Comparison, sampling};
use crate::assessment::{Assessment, Edit, Reason};
use crate::content::{self, Content, SMALL_BYTES_MAX, Stream};
use crate::likeness::Fingerprint;
use crate::versions::Versions;

/// Gives the bytes that stand for some content.
type Unpack = fn(&dyn Content) -> Stream<'_>;

/// Whether `text` has the start of a merge conflict.
pub fn has_conflict_markers(text: &[u8]) -> bool {
    text.split(|byte| *byte == b'\n')
        .any(|line| line.starts_with(b"<<<<<<< "))
}

pub(super) fn assess(versions: &Versions<'_>, unpack: Unpack) -> io::Result<Assessment> {
    let wanted = sampling(versions).selector();
    let comparison = Comparison::read(versions, |content| {
        Fingerprint::read(unpack(content), wanted)
    })?;
    if !comparison.is_saved() && !comparison.had_lines() && is_blank(versions.before) {
        return Ok(Assessment::Kept(Reason::Blank));
    }

    let rewrite_test = |comparison: &Comparison| {
        let before = small_text(versions.before, unpack)?;
        let after = small_text(versions.after?, unpack)?;
        let is_rewritten = comparison.has_successors(&before, &after);
        is_rewritten.then_some(Edit::Rewritten)
    };
    Ok(comparison.assess(versions.trace.clone(), versions.arrival, &rewrite_test))
}

fn is_blank(content: &dyn Content) -> bool {
    match content::read_all(content, SMALL_BYTES_MAX) {
        Some(bytes) => bytes.trim_ascii().is_empty(),
        None => false,
    }
}

fn small_text(content: &dyn Content, unpack: Unpack) -> Option<Vec<u8>> {
    if content.size() > SMALL_BYTES_MAX {
        return None;
    }
    let mut text = Vec::with_capacity(content.size() as usize);
    let mut limited = unpack(content).take(SMALL_BYTES_MAX + 1);
    limited.read_to_end(&mut text).ok()?;
    if text.len() as u64 > SMALL_BYTES_MAX {
        return None;
    }
    Some(text)
}
