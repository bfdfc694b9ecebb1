//! Looks for lost work in other files: split, joined, moved and edited, converted, exported or archived.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use foldhash::{HashMap, HashSet};

use crate::assessment::{Loss, Part};
use crate::containers;
use crate::content::{self, COMPARED_BYTES_MAX, Content};
use crate::kinds::{self, Database, TEXT_BYTES_MAX, TOLD_LINES_MIN};
use crate::likeness::{Fingerprint, Lines, Scanner, WordFinder};
use crate::trace::Tables;

/// So many files are tried as a database's copy, or as a text's conversion.
const CANDIDATES_MAX: usize = 8;
/// Fewer words may all be in another file that lacks the records.
const CERTAIN_WORDS_MIN: usize = 64;

/// Looks for what some files of a change lose in what others gain. The caller knows the files by an id of its choice.
#[derive(Debug)]
pub struct Search<Id> {
    wanted_lines: HashSet<u64>,
    wanted_words: HashSet<u64>,
    /// The size of the files that lose something. An archive of them is no bomb.
    lost_bytes: u64,
    /// For each wanted line, the files that have gained it.
    gains: HashMap<u64, Vec<Gain<Id>>>,
    /// For each wanted word, a file that has gained it.
    words: HashMap<u64, Id>,
    /// The files that were added, by their sizes, and what those that are containers hold.
    files: BTreeMap<u64, Vec<Id>>,
    members: HashMap<Checksum, Id>,
    databases: Vec<Id>,
}

/// Whether lost work lives on in other files. Each of those comes with the lines that it has of it.
#[derive(Clone, Debug)]
pub enum Survival<Id> {
    /// All of it does.
    Whole(BTreeMap<Id, Lines>),
    /// It does, but for what an edit would change.
    Edited(BTreeMap<Id, Lines>),
    /// Half of it does. The text says what does not.
    Partly(BTreeMap<Id, Lines>, String),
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

/// It tells a file from those that differ by accident. The old version is kept even so, and a forgery gains nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Checksum {
    size: u64,
    crc: u32,
}

/// What one version of a file has of all that is wanted.
#[derive(Default)]
struct Found {
    lines: Lines,
    words: HashSet<u64>,
    members: HashSet<Checksum>,
}

impl<Id: Copy + Ord> Search<Id> {
    /// Starts a search for what `losses` are missing, each from a file of the given size.
    pub fn new<'a>(losses: impl IntoIterator<Item = (&'a Loss, u64)>) -> Self {
        let mut search = Self {
            wanted_lines: HashSet::default(),
            wanted_words: HashSet::default(),
            lost_bytes: 0,
            gains: HashMap::default(),
            words: HashMap::default(),
            files: BTreeMap::new(),
            members: HashMap::default(),
            databases: Vec::new(),
        };
        for (loss, size) in losses {
            search
                .wanted_lines
                .extend(loss.missing.iter().map(|(hash, _)| hash));
            search.wanted_words.extend(loss.values.hashes());
            search.lost_bytes += size;
        }
        search
    }

    /// Notes what a file gains of all that is wanted. What it had all along proves nothing.
    pub fn add_file(
        &mut self,
        file: Id,
        path: &Path,
        before: Option<&dyn Content>,
        after: &dyn Content,
    ) {
        self.files.entry(after.size()).or_default().push(file);
        if kinds::is_database(after) {
            self.databases.push(file);
        }
        let found = self.find_in(path, after);
        if found.lines.is_empty() && found.words.is_empty() && found.members.is_empty() {
            return;
        }
        let had = before
            .map(|before| self.find_in(path, before))
            .unwrap_or_default();
        for (hash, line) in found.lines.without(&had.lines).iter() {
            let unclaimed = line.count;
            self.gains
                .entry(hash)
                .or_default()
                .push(Gain { file, unclaimed });
        }
        self.words
            .extend(found.words.difference(&had.words).map(|hash| (*hash, file)));
        // A file that an archive has always held is in it all the same.
        self.members
            .extend(found.members.iter().map(|member| (*member, file)));
    }

    /// Decides whether the work that `before` loses survives. Each gained line saves one lost line only, so what
    /// this loss claims is not there for the next.
    ///
    /// `open` gives the new version of a file that was added. It gives none for the file that loses the work.
    pub fn claim<C: Content>(
        &mut self,
        loss: &Loss,
        before: &dyn Content,
        open: impl Fn(Id) -> Option<C>,
    ) -> Survival<Id> {
        if let Some(files) = self.exact_copies(before, &open) {
            return Survival::Whole(without_lines(files));
        }
        let by_tables = self.claim_tables(loss, before, &open);
        if let Some(whole @ Survival::Whole(_)) = by_tables {
            return whole;
        }
        let by_lines = by_tables.unwrap_or_else(|| self.claim_lines(loss));
        if matches!(by_lines, Survival::Whole(_) | Survival::Edited(_)) {
            return by_lines;
        }
        if let Some(file) = self.conversion(before, &open) {
            return Survival::Whole(without_lines([file]));
        }
        self.claim_values(loss, before).unwrap_or(by_lines)
    }

    /// The files that hold `before` byte for byte, or each file that it holds.
    fn exact_copies<C: Content>(
        &self,
        before: &dyn Content,
        open: &impl Fn(Id) -> Option<C>,
    ) -> Option<Vec<Id>> {
        let holder = |wanted: Checksum| {
            let is_it = |file: &Id| open(*file).and_then(|file| checksum_of(&file)) == Some(wanted);
            let of_its_size = self.files.get(&wanted.size).into_iter().flatten().copied();
            self.members
                .get(&wanted)
                .copied()
                .or_else(|| of_its_size.take(CANDIDATES_MAX).find(is_it))
        };
        let may_be_held = !self.members.is_empty() || self.files.contains_key(&before.size());
        if may_be_held && let Some(file) = holder(checksum_of(before)?) {
            return Some(vec![file]);
        }
        if !containers::is_container(before) || self.files.is_empty() {
            return None;
        }

        let added_bytes: u64 = self
            .files
            .iter()
            .map(|(size, files)| size * files.len() as u64)
            .sum();
        let mut holders = Vec::new();
        let bytes_max = containers::unpacked_bytes_max(before) + added_bytes;
        let outcome = containers::for_each_member(before, bytes_max, &mut |_, member| {
            let checksum = checksum(member, |_| {})?;
            if checksum.size > 0 {
                holders.push(holder(checksum).ok_or(std::io::ErrorKind::NotFound)?);
            }
            Ok(())
        });
        (outcome.is_ok() && !holders.is_empty()).then_some(holders)
    }

    /// `None` if tables do not decide: `before` is no database, or has left whole and not for another.
    fn claim_tables<C: Content>(
        &self,
        loss: &Loss,
        before: &dyn Content,
        open: &impl Fn(Id) -> Option<C>,
    ) -> Option<Survival<Id>> {
        let original = Database::open(before)?;
        let mut missing = match &loss.part {
            Part::Tables(lost) => Some(lost.clone()),
            // What an edit takes from a table is made good by an exact copy alone.
            Part::Whole if loss.missing.is_empty() => return None,
            _ => None,
        };
        let mut copies = Vec::new();
        for &file in self.databases.iter().take(CANDIDATES_MAX) {
            let Some(copy) = open(file) else {
                continue;
            };
            let wanted = missing.as_ref().or(loss.trace.tables.as_ref());
            missing = Some(kinds::tables_not_in_copy(
                &original,
                wanted,
                &Database::open(&copy)?,
            )?);
            copies.push(file);
        }
        match missing? {
            tables if tables.is_empty() => Some(Survival::Whole(without_lines(copies))),
            tables => Some(Survival::TablesMissing(tables)),
        }
    }

    fn claim_lines(&mut self, loss: &Loss) -> Survival<Id> {
        let mut claimed: BTreeMap<Id, Lines> = BTreeMap::new();
        let mut lost = Lines::default();
        for (hash, line) in loss.missing.iter() {
            let mut needed = line.count;
            if let Some(gains) = self.gains.get_mut(&hash) {
                while needed > 0
                    && let Some(gain) = gains.last_mut()
                {
                    let taken = needed.min(gain.unclaimed);
                    needed -= taken;
                    gain.unclaimed -= taken;
                    claimed
                        .entry(gain.file)
                        .or_default()
                        .add(hash, taken, line.bytes);
                    gains.pop_if(|gain| gain.unclaimed == 0);
                }
            }
            if needed > 0 {
                lost.add(hash, needed, line.bytes);
            }
        }

        if claimed.is_empty() || lost.bytes() * 2 > loss.work_bytes {
            Survival::NotFound
        } else if lost.is_empty() {
            Survival::Whole(claimed)
        } else if lost.count() < TOLD_LINES_MIN as u64 {
            Survival::Edited(claimed)
        } else {
            Survival::Partly(
                claimed,
                format!(
                    "{} lines that are not in the files where the rest went",
                    lost.count()
                ),
            )
        }
    }

    /// A file that has the same text in another encoding.
    fn conversion<C: Content>(
        &self,
        before: &dyn Content,
        open: &impl Fn(Id) -> Option<C>,
    ) -> Option<Id> {
        let sizes = before.size() / 3..=before.size().saturating_mul(3);
        let mut candidates = self
            .files
            .range(sizes)
            .flat_map(|(_, files)| files)
            .copied()
            .peekable();
        candidates.peek()?;
        let text = content::read_all(before, TEXT_BYTES_MAX).filter(|text| kinds::is_text(text))?;
        candidates.take(CANDIDATES_MAX).find(|file| {
            let other = open(*file).and_then(|other| content::read_all(&other, TEXT_BYTES_MAX));
            other.is_some_and(|other| kinds::is_same_text(&text, &other))
        })
    }

    /// Records survive in another format if nearly all their words turn up.
    fn claim_values(&self, loss: &Loss, before: &dyn Content) -> Option<Survival<Id>> {
        let mut files: Vec<Id> = loss
            .values
            .hashes()
            .filter_map(|hash| self.words.get(&hash).copied())
            .collect();
        // Between databases the tables have decided, and they show more than words do.
        if !self.databases.is_empty() && kinds::is_database(before) {
            files.retain(|file| !self.databases.contains(file));
        }
        if !loss.values.is_distinctive() || files.len() * 20 < loss.values.len() * 19 {
            return None;
        }
        if files.len() < loss.values.len().max(CERTAIN_WORDS_MIN) {
            return Some(Survival::Partly(
                without_lines(files),
                "records that seem to be in another file now".into(),
            ));
        }
        Some(Survival::Whole(without_lines(files)))
    }

    /// A file is searched as far as it can be read.
    fn find_in(&self, path: &Path, content: &dyn Content) -> Found {
        let is_container = containers::is_container(content);
        let is_wanted = |hash| self.wanted_lines.contains(&hash);
        let wants_text = !self.wanted_lines.is_empty() || !self.wanted_words.is_empty();
        if !is_container && (!wants_text || content.size() > COMPARED_BYTES_MAX) {
            return Found::default();
        }

        let mut found = Found::default();
        let mut lines = Scanner::new(is_wanted);
        let mut words = WordFinder::new(&self.wanted_words);
        let bytes_max = containers::unpacked_bytes_max(content).saturating_add(self.lost_bytes);
        let _as_far_as_it_goes =
            containers::for_each_member(content, bytes_max, &mut |_, member| {
                let checksum = checksum(member, |piece| {
                    if wants_text {
                        lines.scan(piece);
                        words.scan(piece);
                    }
                })?;
                lines.scan(b"\n");
                words.end_word();
                if is_container {
                    found.members.insert(checksum);
                }
                Ok(())
            });
        found.lines = lines.finish().lines;
        if wants_text && let Some(text) = kinds::embedded_text(path, content) {
            found.lines.merge(Fingerprint::of(&text, is_wanted).lines);
            words.scan(&text);
        }
        // A database's free pages still have the words of what it has lost, so only its rows count.
        if kinds::is_database(content) && !self.wanted_words.is_empty() {
            words = WordFinder::new(&self.wanted_words);
            kinds::for_each_value(content, |value| {
                words.scan(value);
                words.end_word();
            });
        }
        found.words = words.finish();
        found
    }
}

impl Loss {
    /// Whether `copy`, such as the file of which this one was a backup, has half of the missing lines.
    pub fn is_half_in(&self, copy: &[u8]) -> bool {
        let found = Fingerprint::of(copy, |hash| self.missing.contains(hash));
        self.missing.are_half_in(&found.lines)
    }
}

fn without_lines<Id: Ord>(files: impl IntoIterator<Item = Id>) -> BTreeMap<Id, Lines> {
    files
        .into_iter()
        .map(|file| (file, Lines::default()))
        .collect()
}

fn checksum_of(content: &dyn Content) -> Option<Checksum> {
    checksum(&mut content::stream(content), |_| {}).ok()
}

/// Reads `source` to its end, and shows each piece to `visit` on the way.
fn checksum(source: &mut dyn Read, mut visit: impl FnMut(&[u8])) -> std::io::Result<Checksum> {
    let mut size = 0;
    let mut hasher = crc32fast::Hasher::new();
    content::for_each_piece(source, |piece| {
        size += piece.len() as u64;
        hasher.update(piece);
        visit(piece);
    })?;
    Ok(Checksum {
        size,
        crc: hasher.finalize(),
    })
}
