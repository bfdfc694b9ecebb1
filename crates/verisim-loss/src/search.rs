//! Looks for lost work in other files: split, joined, moved and edited, or archived.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use crate::assessment::{Loss, Part};
use crate::content::Content;
use crate::kinds::{self, Database};
use crate::likeness::{Fingerprint, Lines};
use crate::trace::Tables;

/// Looks for the lines that some files of a change lose among those that others gain.
/// The caller knows the files by an id of its choice.
#[derive(Debug)]
pub struct Search<Id> {
    wanted: HashSet<u64>,
    /// For each wanted line, the files that have gained it.
    gains: HashMap<u64, Vec<Gain<Id>>>,
}

/// Whether lost work lives on in other files.
#[derive(Clone, Debug)]
pub enum Survival<Id> {
    /// It does, and each of these files has these lines of it.
    In(BTreeMap<Id, Lines>),
    /// These tables of a database are in none.
    TablesMissing(Tables),
    /// Too little of it turns up.
    NotFound,
}

#[derive(Debug)]
struct Gain<Id> {
    file: Id,
    /// How many occurrences of the line no loss has claimed yet.
    unclaimed: u64,
}

impl<Id: Copy + Ord> Search<Id> {
    /// Starts a search for what `losses` are missing.
    pub fn new<'a>(losses: impl IntoIterator<Item = &'a Loss>) -> Self {
        let lines = losses.into_iter().flat_map(|loss| loss.missing.iter());
        Self {
            wanted: lines.map(|(hash, _)| hash).collect(),
            gains: HashMap::new(),
        }
    }

    /// Whether there is nothing to look for, so that no file need be read.
    pub fn is_empty(&self) -> bool {
        self.wanted.is_empty()
    }

    /// Notes which of the wanted lines a file gains. What it had all along proves nothing.
    pub fn add_file(
        &mut self,
        file: Id,
        path: &Path,
        before: Option<&dyn Content>,
        after: &dyn Content,
    ) {
        let mut gained = self.wanted_lines_in(path, after);
        if let Some(before) = before {
            gained = gained.without(&self.wanted_lines_in(path, before));
        }
        for (hash, line) in gained.iter() {
            let unclaimed = line.count;
            self.gains
                .entry(hash)
                .or_default()
                .push(Gain { file, unclaimed });
        }
    }

    /// Decides whether the work that `before` loses survives. Each gained line saves one lost line only, so what
    /// this loss claims is not there for the next.
    ///
    /// `open` gives the new version of a file that was added. It is asked only if `before` is a database.
    pub fn claim<C: Content>(
        &mut self,
        loss: &Loss,
        before: &dyn Content,
        after: Option<&dyn Content>,
        open: impl Fn(Id) -> Option<C>,
    ) -> Survival<Id> {
        let claimed = self.claim_lines(&loss.missing);

        let copies = claimed.keys().copied().filter_map(open);
        let tables = missing_tables(loss, before, after, copies);
        if !tables.is_empty() {
            return Survival::TablesMissing(tables);
        }

        let found_bytes: u64 = claimed.values().map(Lines::bytes).sum();
        let lost_bytes = loss.missing.bytes() - found_bytes;
        if found_bytes > 0 && lost_bytes * 2 <= loss.work_bytes {
            Survival::In(claimed)
        } else {
            Survival::NotFound
        }
    }

    fn claim_lines(&mut self, missing: &Lines) -> BTreeMap<Id, Lines> {
        let mut claimed: BTreeMap<Id, Lines> = BTreeMap::new();
        for (hash, line) in missing.iter() {
            let Some(gains) = self.gains.get_mut(&hash) else {
                continue;
            };
            let mut needed = line.count;
            for gain in gains {
                let taken = needed.min(gain.unclaimed);
                if taken > 0 {
                    needed -= taken;
                    gain.unclaimed -= taken;
                    claimed
                        .entry(gain.file)
                        .or_default()
                        .add(hash, taken, line.bytes);
                }
            }
        }
        claimed
    }

    /// A file that cannot be read has none.
    fn wanted_lines_in(&self, path: &Path, content: &dyn Content) -> Lines {
        let is_wanted = |hash| self.wanted.contains(&hash);
        let fingerprint = Fingerprint::read(kinds::unpack(content), is_wanted);
        let mut lines = fingerprint.unwrap_or_default().lines;
        if let Some(text) = kinds::embedded_text(path, content) {
            lines.merge(Fingerprint::of(&text, is_wanted).lines);
        }
        lines
    }
}

impl Loss {
    /// Whether `copy`, such as the file of which this one was a backup, has half of the missing lines.
    pub fn is_half_in(&self, copy: &[u8]) -> bool {
        let found = Fingerprint::of(copy, |hash| self.missing.contains(hash));
        self.missing.are_half_in(&found.lines)
    }
}

/// The user's tables that leave `before`, and are in none of the databases among `copies`.
fn missing_tables(
    loss: &Loss,
    before: &dyn Content,
    after: Option<&dyn Content>,
    copies: impl Iterator<Item = impl Content>,
) -> Tables {
    let Some(original) = Database::open(before) else {
        return Tables::new();
    };
    if let Part::Tables(lost) = &loss.part {
        let missing = kinds::tables_not_in_copies(&original, Some(lost), copies);
        return missing.unwrap_or_else(|| lost.clone());
    }
    if after.is_some_and(kinds::is_database) {
        return Tables::new();
    }
    // The whole database has left. If it has not gone to a database, as into an archive, its lines alone decide.
    kinds::tables_not_in_copies(&original, loss.trace.tables.as_ref(), copies).unwrap_or_default()
}
