//! Compares content of any kind by a sample of its lines, in constant memory.
//!
//! Every control character ends a line, so binary files have lines too. An archive stands for what is in it.

use std::io;

use super::sqlite::Database;
use super::text::TOLD_LINES_MIN;
use crate::assessment::{Assessment, Edit, Loss, Part};
use crate::containers;
use crate::content::{self, Content};
use crate::damage::Damage;
use crate::likeness::{Fingerprint, Lines, Sampling, Scanner};
use crate::trace::Trace;
use crate::versions::Versions;

pub(super) fn assess(versions: &Versions<'_>) -> io::Result<Assessment> {
    let size_after = versions.after.map_or(0, unpacked_size);
    // The old lines are the ones that matter, so the new version thins them out only if it is far larger.
    let sampling = Sampling::for_size(unpacked_size(versions.before).max(size_after / 8));
    let read = |content| fingerprint(content, sampling);
    let before = read(versions.before)?;
    let after = versions.after.map(read).transpose()?.unwrap_or_default();
    // A saved version that cannot be read saves nothing.
    let saved = versions
        .saved
        .and_then(|saved| read(saved).ok())
        .unwrap_or_default();

    let work = before.without(&saved);
    let work_after = after.without(&saved);
    let missing = work.lines.without(&work_after.lines);
    let is_first = versions.trace.sample.is_empty();
    let mut trace = versions.trace.clone();
    if is_first {
        trace.sample = work.lines.sample();
    }

    if work.lines.is_empty() {
        if versions.after.is_some() && (before.is_half_in(&after) || before.has_same_text(&after)) {
            return Ok(Assessment::edited(Edit::Revised, trace));
        }
        return Ok(Assessment::Lost(Loss::new(
            Part::Whole,
            before.lines,
            trace,
        )));
    }
    if missing.is_empty() {
        return Ok(Assessment::edited(Edit::AllRemains, trace));
    }
    let loss = |work_bytes| Loss {
        work_bytes,
        ..Loss::new(Part::Lines, missing.clone(), trace.clone())
    };
    if versions.after.is_none() {
        return Ok(Assessment::Lost(loss(work.lines.bytes())));
    }
    if versions.arrival.is_checked_out() {
        return Ok(Assessment::Damaged(
            Damage::Reverted,
            loss(work.lines.bytes()),
        ));
    }
    if !is_first
        && after.lines.include_sample(&trace.sample)
        && missing.are_known_not_to_be_in(&trace.sample)
    {
        return Ok(Assessment::edited(Edit::UsersLinesRemain, trace));
    }
    let half_remains = work.is_half_in(&work_after) || before.has_same_text(&after);
    if !half_remains || versions.arrival.is_copied() {
        return Ok(Assessment::Lost(loss(work.lines.bytes())));
    }

    let added = work_after.lines.without(&work.lines);
    if added.bytes() * 2 >= missing.bytes() {
        let trace = with_successors(trace, &missing, &added);
        return Ok(Assessment::edited(Edit::Revised, trace));
    }
    if !is_first && after.lines.count_of_sample(&trace.sample) * 2 < trace.sample.len() {
        return Ok(Assessment::Lost(loss(missing.bytes())));
    }
    if missing.count() * sampling.one_in() < TOLD_LINES_MIN as u64 {
        return Ok(Assessment::edited(Edit::Revised, trace));
    }
    let percent = (missing.bytes() * 100 / work.lines.bytes()).max(1);
    Ok(Assessment::Reduced(
        format!("about {percent}% of its content"),
        loss(missing.bytes()),
    ))
}

/// An estimate, by which the memory for a fingerprint is bounded.
fn unpacked_size(content: &dyn Content) -> u64 {
    if !containers::is_container(content) {
        return content.size();
    }
    let mut size = 0;
    let bytes_max = containers::unpacked_bytes_max(content);
    let _fails_again_when_read =
        containers::for_each_member(content, bytes_max, &mut |_, member| {
            content::for_each_piece(member, |piece| size += piece.len() as u64)
        });
    size.max(content.size())
}

/// A broken container stands for its own bytes.
fn fingerprint(content: &dyn Content, sampling: Sampling) -> io::Result<Fingerprint> {
    if let Some(database) = Database::open(content) {
        return Fingerprint::read(database.into_pages(), sampling.selector());
    }
    if containers::is_container(content) {
        let mut scanner = Scanner::new(sampling.selector());
        let bytes_max = containers::unpacked_bytes_max(content);
        let outcome = containers::for_each_member(content, bytes_max, &mut |_, member| {
            content::for_each_piece(member, |piece| scanner.scan(piece))?;
            scanner.scan(b"\n");
            Ok(())
        });
        match outcome {
            Ok(()) => return Ok(scanner.finish()),
            Err(error) if containers::is_inconclusive(&error) => return Err(error),
            Err(_) => {}
        }
    }
    Fingerprint::read(content::stream(content), sampling.selector())
}

/// Added lines take the place of missing ones in the sample.
fn with_successors(mut trace: Trace, missing: &Lines, added: &Lines) -> Trace {
    let missing = missing.short_hashes();
    let going = trace
        .sample
        .iter_mut()
        .filter(|hash| missing.contains(hash));
    for (hash, successor) in going.zip(added.sample()) {
        *hash = successor;
    }
    trace
}
