//! Looks for lost lines in the other files of a change: split, joined, moved and edited, or archived.

use std::collections::{HashMap, HashSet};
use std::io::{BufRead, BufReader, Read};

use flate2::bufread::MultiGzDecoder;
use verisim_gate::Concern;

use super::Inspection;
use super::likeness::Print;
use super::loss::Endangered;
use crate::Side;
use crate::entry::Entry;

const GZIP: &[u8] = b"\x1f\x8b";
/// An archive is unpacked to this many times its size, which stops a bomb and no real text.
const EXPANSION_MAX: u64 = 200;

impl Inspection<'_> {
    /// Notes a loss for each file of which less than half turns up among the `donors`.
    pub(super) fn find_survivors(&mut self, endangered: Vec<Endangered<'_>>, donors: Vec<&Entry>) {
        let wanted: HashSet<u64> =
            endangered.iter().flat_map(|file| file.missing.0.keys().copied()).collect();
        // For each line, who has gained it and how often. Each gain saves one lost line only.
        let mut gains: HashMap<u64, Vec<(&Entry, u64)>> = HashMap::new();
        for donor in donors.into_iter().filter(|_| !wanted.is_empty()) {
            let lines = |side| self.print(donor, side, |hash| wanted.contains(&hash)).lines;
            for (hash, (count, _)) in lines(Side::After).without(&lines(Side::Before)).0 {
                gains.entry(hash).or_default().push((donor, count));
            }
        }
        for file in endangered {
            let mut heirs: HashMap<&std::path::Path, u64> = HashMap::new();
            for (hash, &(mut count, bytes)) in &file.missing.0 {
                for (donor, gained) in gains.get_mut(hash).into_iter().flatten() {
                    let taken = count.min(*gained);
                    (count, *gained) = (count - taken, *gained - taken);
                    *heirs.entry(&donor.path).or_default() += taken * bytes;
                }
            }
            let found: u64 = heirs.values().sum();
            if found == 0 || (file.missing.bytes() - found) * 2 > file.unsaved_bytes {
                self.note(&file.entry.path, Concern::WorkLost);
                continue;
            }
            let paths = heirs.into_iter().filter(|(_, bytes)| *bytes > 0).map(|(path, _)| path);
            let origin = verisim_gate::Origin { sample: Vec::new(), ..file.origin };
            self.origins.extend(paths.chain([&*file.entry.path]).map(|path| (path.into(), origin.clone())));
        }
    }

    /// The pieces of one side of a file, unpacked if it is gzipped.
    pub(super) fn print(&self, entry: &Entry, side: Side, wanted: impl Fn(u64) -> bool) -> Print {
        let readable = entry.file(side).filter(|state| state.node.digest.is_some());
        let Some((state, file)) = readable.zip(self.open(entry, side)) else { return Print::default() };
        let mut reader = BufReader::with_capacity(512, file);
        match reader.fill_buf().is_ok_and(|start| start.starts_with(GZIP)) {
            true => {
                let limit = state.node.size.saturating_mul(EXPANSION_MAX);
                Print::of(MultiGzDecoder::new(reader).take(limit), limit, wanted)
            }
            false => Print::of(reader, state.node.size, wanted),
        }
    }
}
