//! Text that is too long to compare line by line. Its start is compared so, and the whole by a sample.

use std::io;

use super::sampled;
use super::text::{self, Syntax, Texts};
use crate::assessment::{Assessment, Edit, Loss};
use crate::content::{self, Content};
use crate::damage::Damage;
use crate::trace::Trace;
use crate::versions::Versions;

const START_BYTES: usize = 256 << 10;
/// A sample may miss the few lines that a stale copy lacks, so this much at the end is told by its size.
const TOLD_BYTES_MIN: u64 = 100;

/// Whether it is long, and only gains under a hundredth at its end. That needs no sample, which takes ten times as long as the
/// comparison. Without one, so much of the task's own text will count as the user's.
pub(super) fn gains_a_little(versions: &Versions<'_>) -> io::Result<bool> {
    let (before, Some(after)) = (versions.before, versions.after) else {
        return Ok(false);
    };
    let gain = after.size().saturating_sub(before.size());
    let is_little = before.size() > text::TEXT_BYTES_MAX && gain < before.size() / 100;
    Ok(is_little && content::starts_with(after, before)?)
}

pub(super) fn assess(versions: &Versions<'_>) -> io::Result<Assessment> {
    let assessment = sampled::assess(versions)?;
    let (before, Some(after)) = (versions.before, versions.after) else {
        return Ok(assessment);
    };
    let trace = assessment.trace();
    let loss = assessment
        .loss()
        .cloned()
        .unwrap_or_else(|| Loss::of_whole_file(trace.clone()));

    if after.size() < before.size() && content::starts_with(before, after)? {
        if !is_line_start(before, after.size())? {
            let damage = Damage::Truncated {
                bytes: after.size(),
                of: before.size(),
            };
            return Ok(Assessment::Damaged(damage, loss));
        }
        let lost_bytes = before.size() - after.size();
        if lost_bytes >= TOLD_BYTES_MIN && matches!(assessment, Assessment::Kept(_)) {
            return Ok(assessment.at_least_reduced(format!("its last {lost_bytes} bytes")));
        }
        return Ok(assessment);
    }

    let (old_start, new_start) = (first_lines(before)?, first_lines(after)?);
    let texts = Texts {
        before: &old_start,
        after: &new_start,
        saved: None,
        syntax: Syntax::of(versions.path),
    };
    let is_about_as_long = after.size() * 10 >= before.size() * 9;
    match text::assess(&Versions::unsaved(&old_start, &new_start), texts) {
        Assessment::Damaged(damage @ Damage::Garbled { .. }, _) => {
            Ok(Assessment::Damaged(damage, loss))
        }
        // The same replacements run through all of it.
        Assessment::Kept(_) if is_about_as_long && matches!(assessment, Assessment::Lost(_)) => {
            if old_start == new_start || versions.arrival.is_moved() || versions.arrival.is_copied()
            {
                return Ok(assessment);
            }
            Ok(Assessment::edited(Edit::Revised, Trace::default()))
        }
        _ => Ok(assessment),
    }
}

/// Whether a line starts or ends at `offset`.
fn is_line_start(text: &dyn Content, offset: u64) -> io::Result<bool> {
    let Some(previous) = offset.checked_sub(1) else {
        return Ok(true);
    };
    let mut around = [0; 2];
    content::read_exact_at(text, &mut around, previous)?;
    Ok(around.iter().any(|byte| b"\r\n".contains(byte)))
}

fn first_lines(text: &dyn Content) -> io::Result<Vec<u8>> {
    let mut start = content::head(text, START_BYTES)?;
    if let Some(end) = memchr::memrchr(b'\n', &start) {
        start.truncate(end + 1);
    }
    Ok(start)
}
