//! Judges an SQLite database by its tables, since an update moves nearly all its bytes, and a drop hardly any.

use std::collections::HashMap;
use std::os::unix::fs::FileExt;
use std::path::Path;

use verisim_gate::{Concern, Origin};

use super::Inspection;
use super::likeness::{self, Print};
use super::loss::Endangered;
use crate::entry::{self, Entry};
use crate::sqlite::{Database, JOURNAL, LOG, SHARED_MEMORY, Tables, beside, owner_of};
use crate::unlocked::Unlocked;
use crate::{Outlook, Side};

/// So many rows may come or go by hand, whatever the table's size.
const FEW_ROWS: u64 = 3;
/// How many tables are tried as the new place of one table's rows.
const HEIRS_MAX: usize = 3;

impl Inspection<'_> {
    /// The user's tables that `path` loses, if it is a sound database before the change and one at all after it.
    /// Notes in `origin` which tables are the user's from then on.
    pub(super) fn follow_tables(&self, path: &Path, origin: &mut Origin) -> Tables {
        let Some([old, new]) = Database::on_both_sides(self.change, path) else {
            return Tables::new();
        };
        // While a log exists the main file lags behind, and so does its mark.
        let log = self
            .provenance
            .ledger()
            .mark(&beside(path, LOG))
            .filter(|mark| mark.by_this_task);
        let logged = log.and_then(|mark| mark.origin.as_ref()?.tables.as_ref());
        let Some((kept, lost)) = divide(logged.or(origin.tables.as_ref()), &old, &new) else {
            return Tables::new();
        };
        origin.tables = Some(kept);
        lost
    }

    /// The user's tables that are gone from `file`, and in none of the databases among its `heirs`.
    pub(super) fn tables_without_heir<'p>(
        &self,
        file: &Endangered<'_>,
        heirs: impl Iterator<Item = &'p Path>,
    ) -> Tables {
        let open = |side, path: &Path| Database::open_with_log(self.repositories.view(side), path);
        let Some(old) = open(Side::Before, &file.entry.path) else {
            return Tables::new();
        };
        let has_left = open(Side::After, &file.entry.path).is_none();
        // `None` stands for all of them.
        let mut wanted = if has_left {
            file.origin.tables.clone()
        } else {
            Some(file.tables.clone())
        };
        let mut heirs = heirs.filter_map(|heir| open(Side::After, heir)).peekable();
        if has_left && heirs.peek().is_none() {
            return Tables::new();
        }
        for heir in heirs {
            wanted = divide(wanted.as_ref(), &old, &heir).map(|(_, lost)| lost);
        }
        wanted.unwrap_or_default()
    }

    pub(super) fn note_tables(&mut self, path: &Path, lost: Tables) {
        lost.into_keys()
            .for_each(|name| self.note(path, Concern::TableLost(name)));
    }

    /// Whether it is a later state of the same database, with as many rows in each table. `None` if it is none.
    pub(super) fn is_updated_database(&self, entry: &Entry) -> Option<bool> {
        let [old, new] = Database::on_both_sides(self.change, &entry.path)?;
        Some(new.has_more_transactions_than(&old) && has_as_many_rows(&old, &new))
    }

    /// Judges a write-ahead log, a spent journal or shared memory as its database's, whoever made the file.
    /// Returns false if it is none, or if the database does not stay.
    pub(super) fn check_as_part_of_database(&mut self, entry: &Entry) -> bool {
        if let Some(path) = owner_of(&entry.path, SHARED_MEMORY) {
            return Database::open(Outlook::REAL, &path).is_some();
        }
        if let Some(path) = owner_of(&entry.path, JOURNAL) {
            // One that is kept between transactions has its header zeroed.
            let mut start = [0; 8];
            let was_read = self
                .open(entry, Side::Before)
                .and_then(|file| file.read_exact_at(&mut start, 0).ok());
            return was_read.is_some()
                && start == [0; 8]
                && Database::open(Outlook::REAL, &path).is_some();
        }
        let Some(path) = owner_of(&entry.path, LOG) else {
            return false;
        };
        let Some([old, new]) = Database::on_both_sides(self.change, &path) else {
            return false;
        };
        let (change, log) = (self.change, self.origin_of(entry));
        let main = entry::position(&change.entries, &path).map(|at| &change.entries[at]);
        let is_rewritten = main.is_some_and(|main| !change.only_touches(&main.path));
        if log
            .as_ref()
            .is_some_and(|origin| self.is_restorable(entry, origin))
            && !new.has_log()
        {
            return true;
        }
        let Some(mut origin) = log.or_else(|| self.origin_of_database(&path, main)) else {
            return true;
        };
        let is_dropped = !is_rewritten && !new.has_log() && !old.has_same_pages(&new);
        let lost = self.follow_tables(&path, &mut origin);
        if !lost.is_empty() {
            self.note_tables(&entry.path, lost);
        // Where the main file changes, its own turn compares the contents.
        } else if is_dropped || (!is_rewritten && is_replaced(old, new, origin.tables.as_ref())) {
            self.note(&entry.path, Concern::WorkLost);
        }
        // The log has no content of its own but the tables.
        (origin.blob, origin.sample) = Default::default();
        self.origins.insert(entry.path.clone(), origin);
        true
    }

    /// The database, if its log holds part of its content.
    pub(super) fn database_with_log(&self, entry: &Entry, side: Side) -> Option<Database> {
        Database::open_with_log(self.repositories.view(side), &entry.path).filter(Database::has_log)
    }

    /// `None` if it is not the user's, or git can restore it. A file that the change leaves alone is read for that.
    fn origin_of_database(&mut self, path: &Path, changed: Option<&Entry>) -> Option<Origin> {
        let read = || {
            Some(Entry::new(
                path.into(),
                Unlocked::to_read(&self.real).read(path).ok()?,
                None,
            ))
        };
        let main = changed.cloned().or_else(read)?;
        let digest = main.file(Side::Before)?.node.digest;
        let origin = match digest.and_then(|digest| self.provenance.mark_at(path, digest)) {
            Some(mark) => mark.origin?,
            None => self.origin_of(&main)?,
        };
        (!self.is_restorable(&main, &origin)).then_some(origin)
    }
}

/// The `users` tables of `old`, or all, as those that `new` keeps, by their names there, and those that it loses.
fn divide(users: Option<&Tables>, old: &Database, new: &Database) -> Option<(Tables, Tables)> {
    let (earlier, later) = (old.tables()?, new.tables().unwrap_or_default());
    let [old_roots, new_roots] =
        [old, new].map(|side| HashMap::<_, _>::from_iter(side.roots().unwrap_or_default()));
    let rows_before = |name: &String| earlier.get(name).map_or(0, |rows| *rows);
    let (mut kept, mut lost) = (Tables::new(), Tables::new());
    for (name, &first) in users
        .unwrap_or(&earlier)
        .iter()
        .filter(|(_, first)| **first > 0)
    {
        let Some(&before) = earlier.get(name) else {
            continue;
        };
        let is_enough =
            |after: u64| after >= before || after * 2 >= first || after + FEW_ROWS >= first;
        // Only their values tell a cut or a growth from a fresh seed. The task may replace rows of its own.
        let is_akin = |after: u64| {
            after.abs_diff(before) <= FEW_ROWS
                || (before > first + FEW_ROWS && after > first)
                || new.is_mostly_in(name, old, name)
                || old.is_mostly_in(name, new, name)
        };
        let in_place = later
            .get_key_value(name)
            .filter(|(_, after)| is_enough(**after) && is_akin(**after));
        let moved = || {
            let growth = later
                .iter()
                .map(|(heir, after)| (heir, after, after.saturating_sub(rows_before(heir))));
            let mut grown =
                Vec::from_iter(growth.filter(|(.., rows)| *rows > 0 && is_enough(*rows)));
            grown.sort_by_key(|(heir, _, rows)| {
                (
                    new_roots.get(*heir) != old_roots.get(name),
                    kept.contains_key(*heir),
                    rows.abs_diff(before),
                )
            });
            let mut heirs = grown
                .into_iter()
                .take(HEIRS_MAX)
                .map(|(heir, after, _)| (heir, after));
            heirs.find(|(heir, _)| old.is_mostly_in(name, new, heir))
        };
        match in_place.or_else(moved) {
            Some((heir, _)) => kept.insert(heir.clone(), first),
            None if before == 0 => None,
            None => lost.insert(name.clone(), first),
        };
    }
    Some((kept, lost))
}

fn has_as_many_rows(old: &Database, new: &Database) -> bool {
    old.tables().zip(new.tables()).is_some_and(|(old, new)| {
        old.iter().all(|(name, rows)| {
            new.get(name)
                .is_some_and(|now| (*rows..=rows + FEW_ROWS).contains(now))
        })
    })
}

/// Whether other rows have taken the place of most, in a database whose rows are mostly the `users`.
fn is_replaced(old: Database, new: Database, users: Option<&Tables>) -> bool {
    let rows = |tables: Option<&Tables>| tables.into_iter().flat_map(Tables::values).sum::<u64>();
    let is_mostly_the_users = || rows(users) * 2 > rows(old.tables().as_ref());
    // Reading it all is slow, and a small log cannot have replaced much.
    if new.logged_bytes() * 4 < old.bytes()
        || !is_mostly_the_users()
        || has_as_many_rows(&old, &new)
    {
        return false;
    }
    let wanted = likeness::sampling(old.bytes());
    let [old, new] =
        [old, new].map(|database| Print::of(database.into_content(), u64::MAX, wanted));
    !old.mostly_in(&new)
}
