//! An archive or a compressed file stands for what is inside it.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use super::text::TEXT_BYTES_MAX;
use super::{binary, sampled};
use crate::assessment::{Assessment, Edit, Loss};
use crate::containers::{self, Format};
use crate::content::{self, COMPARED_BYTES_MAX, Content};
use crate::damage::Damage;
use crate::trace::Trace;
use crate::versions::Versions;

/// What one version holds.
#[derive(Default)]
struct Members {
    sizes: BTreeMap<Vec<u8>, u64>,
    /// The content of a compressed file, if it is small.
    only: Option<Vec<u8>>,
}

/// What a compressed file holds is judged `as_file`.
pub(super) fn assess(
    versions: &Versions<'_>,
    format: Format,
    as_file: fn(&Versions<'_>) -> io::Result<Assessment>,
) -> io::Result<Assessment> {
    let Some(before) = Members::read(versions.before)? else {
        return binary::assess(versions);
    };
    let after = match versions.after.map(Members::read).transpose()? {
        Some(None) => {
            let loss = Loss::of_whole_file(versions.trace.clone());
            return Ok(Assessment::Damaged(Damage::Unreadable(format.name()), loss));
        }
        sound_or_deleted => sound_or_deleted.flatten(),
    };

    let only_after = after.as_ref().map(|after| after.only.as_ref());
    if let (Some(only_before), None | Some(Some(_))) = (&before.only, only_after) {
        let saved = versions
            .saved
            .and_then(|saved| Members::read(saved).ok()??.only);
        return as_file(&Versions {
            path: versions.path.file_stem().map_or(versions.path, Path::new),
            before: only_before,
            after: only_after.flatten().map(|after| after as &dyn Content),
            saved: saved.as_ref().map(|saved| saved as &dyn Content),
            ..versions.clone()
        });
    }

    let assessment = sampled::assess(versions)?;
    match (&assessment, after) {
        (Assessment::Lost(loss), Some(after)) if !versions.arrival.is_moved() => {
            Ok(by_names(&before, &after, loss).unwrap_or(assessment))
        }
        _ => Ok(assessment),
    }
}

/// An archive that is made anew has the same files, whatever has become of their bytes.
fn by_names(before: &Members, after: &Members, loss: &Loss) -> Option<Assessment> {
    let is_gone = |name: &&Vec<u8>| name.is_empty() || !after.sizes.contains_key(*name);
    let gone = before.sizes.keys().filter(is_gone).count();
    if gone * 2 > before.sizes.len() || after.bytes() * 2 < before.bytes() {
        return None;
    }
    if gone == 0 {
        return Some(Assessment::edited(Edit::Updated, Trace::default()));
    }
    let what = format!("{gone} of its {} files", before.sizes.len());
    Some(Assessment::Reduced(what, loss.clone()))
}

impl Members {
    /// `None` if the container is broken.
    fn read(container: &dyn Content) -> io::Result<Option<Self>> {
        let bytes_max = if containers::is_container(container) {
            containers::unpacked_bytes_max(container)
        } else {
            COMPARED_BYTES_MAX
        };
        let mut members = Self::default();
        let outcome = containers::for_each_member(container, bytes_max, &mut |name, member| {
            let mut size = 0;
            let mut start = Vec::new();
            content::for_each_piece(member, |piece| {
                size += piece.len() as u64;
                if name.is_empty() && size <= TEXT_BYTES_MAX {
                    start.extend(piece);
                }
            })?;
            members.sizes.insert(name.into(), size);
            members.only = (name.is_empty() && size <= TEXT_BYTES_MAX).then_some(start);
            Ok(())
        });
        match outcome {
            Ok(()) => Ok(Some(members)),
            Err(error) if containers::is_inconclusive(&error) => Err(error),
            Err(_) => Ok(None),
        }
    }

    fn bytes(&self) -> u64 {
        self.sizes.values().sum()
    }
}
