//! Looks for lost lines in the other files of a change: split, joined, moved and edited, or archived.

use std::collections::{HashMap, HashSet};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use verisim_gate::{Concern, Origin};

use super::likeness::{self, Bag, Print};
use super::loss::Endangered;
use super::{Inspection, NewMark, notebooks};
use crate::Side;
use crate::entry::Entry;

const GZIP: &[u8] = b"\x1f\x8b";
/// An archive is unpacked to this many times its size, which stops a bomb and no real text.
const EXPANSION_MAX: u64 = 200;
const BACKUP_ENDINGS: [&str; 5] = [".bak", ".backup", ".orig", ".old", "~"];

impl Inspection<'_> {
    /// Notes a loss for each file of which less than half turns up among the `donors`.
    pub(super) fn find_survivors(&mut self, endangered: Vec<Endangered<'_>>, donors: Vec<&Entry>) {
        let wanted: HashSet<u64> = endangered
            .iter()
            .flat_map(|file| file.missing.0.keys().copied())
            .collect();
        // For each line, who has gained it and how often. Each gain saves one lost line only.
        let mut gains: HashMap<u64, Vec<(&Entry, u64)>> = HashMap::new();
        for donor in donors.into_iter().filter(|_| !wanted.is_empty()) {
            let lines = |side| {
                let is_wanted = |hash| wanted.contains(&hash);
                let source = self
                    .notebook(donor, side)
                    .map(|notebook| notebooks::print(&notebook, is_wanted));
                let mut lines = self.print(donor, side, is_wanted).lines;
                lines.0.extend(source.unwrap_or_default().lines.0);
                lines
            };
            for (hash, (count, _)) in lines(Side::After).without(&lines(Side::Before)).0 {
                gains.entry(hash).or_default().push((donor, count));
            }
        }
        for mut file in endangered {
            let mut heirs: HashMap<&Path, Bag> = HashMap::new();
            for (hash, &(mut count, bytes)) in &file.missing.0 {
                for (donor, gained) in gains.get_mut(hash).into_iter().flatten() {
                    let taken = count.min(*gained);
                    (count, *gained) = (count - taken, *gained - taken);
                    if taken > 0 {
                        heirs
                            .entry(&donor.path)
                            .or_default()
                            .0
                            .insert(*hash, (taken, bytes));
                    }
                }
            }
            let found: u64 = heirs.values().map(Bag::bytes).sum();
            let tables = self.tables_without_heir(&file, heirs.keys().copied());
            if tables.is_empty()
                && found > 0
                && (file.missing.bytes() - found) * 2 <= file.unsaved_bytes
            {
                heirs
                    .into_iter()
                    .for_each(|(path, lines)| self.bequeath(path, &file.origin, &lines));
            } else if let Some(mark) = self.earlier_copy(&file) {
                self.marks.push(mark);
            } else if !tables.is_empty() {
                // If that is approved, the other tables are still the user's.
                self.note_tables(&file.entry.path, tables);
            } else if file.is_whole || !self.find_keeper(&file.missing) {
                self.note(&file.entry.path, Concern::WorkLost);
                continue;
            }
            file.origin.sample.clear();
            self.origins
                .entry(file.entry.path.clone())
                .or_insert(file.origin);
        }
    }

    /// An heir that has unsaved lines already answers for both, and no one blob stands for those.
    pub(super) fn bequeath(&mut self, heir: &Path, origin: &Origin, lines: &Bag) {
        let mut sample = self
            .origins
            .remove(heir)
            .map(|own| own.sample)
            .unwrap_or_default();
        let blob = origin.blob.clone().filter(|_| sample.is_empty());
        sample.extend(lines.sample());
        self.origins.insert(heir.into(), Origin::new(blob, sample));
    }

    /// Makes a file that the task wrote earlier the keeper: an exact copy, or what a backup was taken of.
    fn earlier_copy(&self, file: &Endangered<'_>) -> Option<NewMark> {
        let old = file.entry.file(Side::Before)?.node;
        let copies = self
            .provenance
            .versions(old.digest?)
            .into_iter()
            .map(|(path, _)| path);
        copies.chain(backed_up(&file.entry.path)).find_map(|path| {
            let content = self
                .is_lasting(&path)
                .then(|| self.repositories.view(Side::After).read(&path))??;
            let digest = crate::digest_of(&content);
            self.provenance.mark_at(&path, digest)?;
            let lines = || {
                Print::of(
                    &content[..],
                    content.len() as u64,
                    likeness::sampling(old.size),
                )
                .lines
            };
            let lacking = || file.missing.without(&lines()).bytes();
            let has_most = || file.missing.pieces() > 0 && lacking() * 2 <= file.missing.bytes();
            let origin = Some(file.origin.clone());
            (Some(digest) == old.digest || has_most()).then_some(NewMark {
                path,
                digest: Some(digest),
                origin,
            })
        })
    }

    /// The pieces of one side of a file, unpacked if it is gzipped.
    pub(super) fn print(&self, entry: &Entry, side: Side, wanted: impl Fn(u64) -> bool) -> Print {
        let Some((content, size)) = self.unpacked(entry, side) else {
            return Print::default();
        };
        Print::of(content, size, wanted)
    }

    /// A file's content, with its log if it is a database, and about how many bytes that is at most.
    pub(super) fn unpacked(&self, entry: &Entry, side: Side) -> Option<(Box<dyn Read>, u64)> {
        let size = entry
            .file(side)
            .filter(|state| state.node.digest.is_some())?
            .node
            .size;
        let mut reader = BufReader::with_capacity(512, self.open(entry, side)?);
        if let Some(database) = self.database_with_log(entry, side) {
            return Some((Box::new(database.into_content()), size));
        }
        let limit = size.saturating_mul(EXPANSION_MAX);
        Some(
            match reader.fill_buf().is_ok_and(|start| start.starts_with(GZIP)) {
                true => (Box::new(MultiGzDecoder::new(reader).take(limit)), limit),
                false => (Box::new(reader), size),
            },
        )
    }
}

fn backed_up(backup: &Path) -> Option<PathBuf> {
    BACKUP_ENDINGS
        .iter()
        .find_map(|ending| backup.to_str()?.strip_suffix(ending))
        .map(PathBuf::from)
}
