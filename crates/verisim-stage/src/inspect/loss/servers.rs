//! A server rewrites, empties and removes the files of its data directory in its ordinary work.
//!
//! No single file says anything there, so those changes commit, and the old versions are kept. The removal of a whole
//! directory, as of a database, is judged as anywhere.

use std::collections::HashSet;

use super::owner::{self, Owner};
use crate::entry::{Entry, Side};
use crate::inspect::inputs::Inputs;
use crate::inspect::notes::Notes;
use crate::wholes::{Whole, Wholes};

/// The files that a server writes as it starts, stops or changes data, by the start of their path in its directory.
#[rustfmt::skip]
const SIGNS_OF_WORK: [&str; 14] = [
    "postmaster.pid", "pg_wal/", "global/pg_control", "ib_logfile", "#innodb_redo/", "ibdata1", "WiredTiger.turtle",
    "journal/", "MANIFEST-", "LOG", "member/wal/", "appendonlydir/", "lock.mdb", "data.mdb",
];

/// The data directories in which a change shows a server at work.
pub(super) struct Servers<'a> {
    wholes: Wholes<'a>,
    at_work: HashSet<Whole>,
}

impl<'a> Servers<'a> {
    pub(super) fn at_work(inputs: &Inputs<'a>) -> Self {
        let wholes = Wholes::on(inputs.view(Side::After));
        let mut at_work = HashSet::new();
        for entry in inputs.change.effect_entries() {
            let path = entry.path.to_string_lossy();
            if entry.size(Side::After) == 0 || !SIGNS_OF_WORK.iter().any(|sign| path.contains(sign))
            {
                continue;
            }
            let whole = wholes.of(&entry.path);
            if let Whole::DataDirectory(top) = &whole
                && let Ok(inner) = entry.path.strip_prefix(top)
                && let Some(inner) = inner.to_str()
                && SIGNS_OF_WORK.iter().any(|sign| inner.starts_with(sign))
            {
                at_work.insert(whole);
            }
        }
        Self { wholes, at_work }
    }

    /// Whether `entry` is a server's work. If so, what was the user's stays the user's.
    pub(super) fn answer_for(&self, inputs: &Inputs<'_>, entry: &Entry, notes: &mut Notes) -> bool {
        if self.at_work.is_empty() || !self.at_work.contains(&self.wholes.of(&entry.path)) {
            return false;
        }
        let directory = entry.path.parent().unwrap_or(&entry.path);
        if !inputs.view(Side::After).is_directory(directory) {
            return false;
        }
        if let Owner::User(origin) = owner::of_old_content(inputs, &inputs.files.get(entry)) {
            notes.keep_origin(&entry.path, origin);
        }
        true
    }
}
