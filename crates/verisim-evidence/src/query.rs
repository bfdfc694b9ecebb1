//! Finding events through the index.

use rusqlite::{ToSql, params};

use crate::lookup::{change_term, end_of_prefix, path_term, scope_term};
use crate::store::index;
use crate::{Error, Event, Log};

/// How many indexes a stream fetches at a time.
const PAGE_LENGTH: u32 = 64;

/// Which change a prefix of an id means.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ChangeMatch {
    /// No id starts so.
    None,
    /// The id that equals the prefix, or else the only one that starts with it.
    Unique(String),
    /// The first few of several ids that start so.
    Ambiguous(Vec<String>),
}

impl Log {
    /// The event at `index`.
    pub fn event(&self, index: u64) -> Result<Event, Error> {
        self.require_event(index)?;
        self.stored_event(index)
    }

    /// Every event of the log, newest first.
    pub fn events(&self) -> Events<'_> {
        Events::new(self, Filter::All)
    }

    /// The events of one change, oldest first.
    pub fn events_of_change(&self, id: &str) -> Result<Vec<Event>, Error> {
        let sql = "SELECT event FROM lookup WHERE term = ?1 ORDER BY event";
        let indexes: Vec<u64> = self
            .store
            .rows(sql, [change_term(id)], |row| index(row, 0))?;
        indexes
            .into_iter()
            .map(|index| self.stored_event(index))
            .collect()
    }

    /// Completes the start of a change id.
    pub fn find_change(&self, prefix: &str) -> Result<ChangeMatch, Error> {
        let start = change_term(prefix);
        let end = end_of_prefix(&start);
        let sql =
            "SELECT DISTINCT term FROM lookup WHERE term >= ?1 AND term < ?2 ORDER BY term LIMIT 8";
        let terms: Vec<Vec<u8>> = self.store.rows(sql, [start, end], |row| row.get(0))?;
        let ids: Vec<String> = terms
            .iter()
            .map(|term| String::from_utf8_lossy(term.get(1..).unwrap_or_default()).into())
            .collect();
        Ok(match ids.first() {
            None => ChangeMatch::None,
            Some(id) if ids.len() == 1 || id == prefix => ChangeMatch::Unique(id.clone()),
            Some(_) => ChangeMatch::Ambiguous(ids),
        })
    }

    /// The events of a scope, newest first.
    pub fn history(&self, scope: &str) -> Events<'_> {
        Events::new(self, Filter::Term(scope_term(scope)))
    }

    /// The events of a scope that name `path` or anything below it, newest first.
    ///
    /// Paths are compared as text, less a trailing `/`. The empty path and `.` match every path.
    pub fn history_of_path(&self, scope: &str, path: &str) -> Events<'_> {
        let exact = path_term(scope, path.trim_end_matches('/'));
        let below = match path {
            "" | "." | "./" => path_term(scope, ""),
            _ => [exact.as_slice(), b"/"].concat(),
        };
        Events::new(self, Filter::Subtree { exact, below })
    }

    pub(crate) fn require_event(&self, index: u64) -> Result<(), Error> {
        let size = self.size()?;
        if index < size {
            Ok(())
        } else {
            Err(Error::NoSuchEvent { index, size })
        }
    }

    fn stored_event(&self, index: u64) -> Result<Event, Error> {
        Event::parse(self.store.payload(index)?).map_err(|cause| {
            self.store
                .corrupt(format!("event {index} cannot be read ({cause})"))
        })
    }
}

/// A stream of events, newest first. It holds no lock, and ends after its first error.
#[derive(Debug)]
#[must_use]
pub struct Events<'a> {
    log: &'a Log,
    filter: Filter,
    before: u64,
    page: std::vec::IntoIter<u64>,
    exhausted: bool,
}

#[derive(Debug)]
enum Filter {
    All,
    Term(Vec<u8>),
    Subtree { exact: Vec<u8>, below: Vec<u8> },
}

impl<'a> Events<'a> {
    /// Starts anew below `index`, to resume after the last event of an earlier page.
    pub fn before(self, index: u64) -> Self {
        Self {
            before: index,
            ..Self::new(self.log, self.filter)
        }
    }

    /// Only their indexes, which spares reading them.
    pub fn indexes(mut self) -> Result<Vec<u64>, Error> {
        let mut indexes = Vec::new();
        while let Some(index) = self.next_index()? {
            indexes.push(index);
        }
        Ok(indexes)
    }

    fn new(log: &'a Log, filter: Filter) -> Self {
        let page = Vec::new().into_iter();
        Self {
            log,
            filter,
            before: u64::MAX,
            page,
            exhausted: false,
        }
    }

    fn advance(&mut self) -> Result<Option<Event>, Error> {
        self.next_index()?
            .map(|index| self.log.stored_event(index))
            .transpose()
    }

    fn next_index(&mut self) -> Result<Option<u64>, Error> {
        if self.page.len() == 0 && !self.exhausted {
            self.page = self.fetch_page()?.into_iter();
            self.exhausted = matches!(self.filter, Filter::Subtree { .. }) || self.page.len() == 0;
        }
        let Some(index) = self.page.next() else {
            return Ok(None);
        };
        self.before = index;
        Ok(Some(index))
    }

    fn fetch_page(&self) -> Result<Vec<u64>, Error> {
        let before = i64::try_from(self.before).unwrap_or(i64::MAX);
        let fetch = |sql, parameters: &[&dyn ToSql]| {
            self.log.store.rows(sql, parameters, |row| index(row, 0))
        };
        match &self.filter {
            Filter::All => fetch(
                "SELECT id FROM events WHERE id < ?1 ORDER BY id DESC LIMIT ?2",
                params![before, PAGE_LENGTH],
            ),
            Filter::Term(term) => fetch(
                "SELECT event FROM lookup WHERE term = ?3 AND event < ?1 ORDER BY event DESC LIMIT ?2",
                params![before, PAGE_LENGTH, term],
            ),
            // The index orders these by path, so any page would read them all: they are fetched once.
            Filter::Subtree { exact, below } => {
                let sql = "SELECT event FROM lookup WHERE term = ?2 AND event < ?1
                           UNION ALL SELECT event FROM lookup WHERE term >= ?3 AND term < ?4 AND event < ?1";
                let mut all = fetch(sql, params![before, exact, below, end_of_prefix(below)])?;
                all.sort_unstable_by(|a, b| b.cmp(a));
                all.dedup();
                Ok(all)
            }
        }
    }
}

impl Iterator for Events<'_> {
    type Item = Result<Event, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.advance();
        if next.is_err() {
            self.page = Vec::new().into_iter();
            self.exhausted = true;
        }
        next.transpose()
    }
}
