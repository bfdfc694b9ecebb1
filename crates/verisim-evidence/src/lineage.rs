//! The state of a thing before and after each event about it.
//!
//! The log itself fills in the state before, so that it is the previous state after whoever is appending.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::lookup::lineage_term;
use crate::statement::Hex;
use crate::store::index;
use crate::tree::{self, Hash};
use crate::{Draft, Error, Event, Log};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Transition<'a> {
    #[serde(borrow)]
    pub(crate) of: Cow<'a, str>,
    pub(crate) before: Hex,
    pub(crate) after: Hex,
}

/// What an event says of the thing that it is about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Lineage {
    /// The name given to [`Draft::lineage`].
    pub of: String,
    /// The hash of its state before the event. The first is the SHA-256 of nothing.
    pub before: [u8; 32],
    /// The hash of its state afterwards.
    pub after: [u8; 32],
}

impl Transition<'_> {
    pub(crate) fn moves(&self) -> bool {
        self.before.0 != self.after.0
    }

    pub(crate) fn to_lineage(&self) -> Lineage {
        Lineage {
            of: self.of.to_string(),
            before: self.before.0,
            after: self.after.0,
        }
    }
}

impl Log {
    /// The state that the events of `lineage` have reached, unless none has moved it yet.
    pub fn state_of(&self, lineage: &str) -> Result<Option<[u8; 32]>, Error> {
        let sql = "SELECT event FROM lookup WHERE term = ?1 ORDER BY event DESC LIMIT 1";
        let Some(index) = self
            .store
            .rows(sql, [lineage_term(lineage)], |row| index(row, 0))?
            .pop()
        else {
            return Ok(None);
        };
        let payload = self.store.payload(index)?;
        let is_authentic = self.authentic_hash(index, 0)?.0 == tree::leaf_hash(&payload);
        let event = Event::parse(payload).ok().filter(|_| is_authentic);
        let found = event
            .as_ref()
            .and_then(Event::lineage)
            .filter(|found| found.of == lineage);
        let misled = || {
            self.store.corrupt(format!(
                "event {index} does not match its hash or the index"
            ))
        };
        found.map(|found| Some(found.after)).ok_or_else(misled)
    }

    pub(crate) fn transition<'a>(&self, draft: &'a Draft) -> Result<Option<Transition<'a>>, Error> {
        let Some((of, reached)) = &draft.lineage else {
            return Ok(None);
        };
        let before: Hash = self.state_of(of)?.unwrap_or_else(tree::empty_root);
        Ok(Some(Transition {
            of: of.into(),
            before: Hex(before),
            after: Hex(reached.unwrap_or(before)),
        }))
    }
}
