//! An event read back from a log or a proof.

use std::fmt;
use std::ops::Range;
use std::time::SystemTime;

use serde::de::DeserializeOwned;

use crate::statement::Statement;
use crate::tree::Hash;
use crate::{Error, Lineage};

/// One event. Reading it from a log does not verify it.
#[derive(Clone)]
pub struct Event {
    index: u64,
    time: SystemTime,
    kind: String,
    change: Option<String>,
    scope: Option<String>,
    lineage: Option<Lineage>,
    subjects: Vec<(String, Hash)>,
    paths: Vec<String>,
    statement: Vec<u8>,
    data: Range<usize>,
}

impl Event {
    /// Its position in the log, from 0.
    pub fn index(&self) -> u64 {
        self.index
    }

    /// When it was appended, by the writer's clock, to the microsecond.
    pub fn time(&self) -> SystemTime {
        self.time
    }

    /// The kind given to [`Draft::new`](crate::Draft::new).
    pub fn kind(&self) -> &str {
        &self.kind
    }

    /// The action that it belongs to.
    pub fn change(&self) -> Option<&str> {
        self.change.as_deref()
    }

    /// The workspace that it belongs to.
    pub fn scope(&self) -> Option<&str> {
        self.scope.as_deref()
    }

    /// The state before and after it, if it is about a thing that has one.
    pub fn lineage(&self) -> Option<&Lineage> {
        self.lineage.as_ref()
    }

    /// Its in-toto subjects: names and SHA-256 hashes.
    pub fn subjects(&self) -> impl Iterator<Item = (&str, &[u8; 32])> {
        self.subjects
            .iter()
            .map(|(name, hash)| (name.as_str(), hash))
    }

    /// The paths that it names, sorted.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.paths.iter().map(String::as_str)
    }

    /// Parses the predicate given to [`Draft::new`](crate::Draft::new).
    pub fn predicate<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_slice(&self.statement[self.data.clone()]).map_err(|cause| {
            Error::Predicate {
                index: self.index,
                cause: cause.to_string(),
            }
        })
    }

    /// The whole in-toto statement, exactly as it was signed.
    pub fn statement(&self) -> &[u8] {
        &self.statement
    }

    pub(crate) fn parse(payload: Vec<u8>) -> Result<Self, String> {
        let Statement {
            subject, predicate, ..
        } = Statement::parse(&payload)?;
        let data = predicate.data.get();
        let data_start = data.as_ptr().addr() - payload.as_ptr().addr();
        Ok(Self {
            index: predicate.index,
            time: predicate.time()?,
            kind: predicate.kind.into_owned(),
            change: predicate.change.map(Into::into),
            scope: predicate.scope.map(Into::into),
            lineage: predicate.state.map(|state| state.to_lineage()),
            subjects: subject
                .into_iter()
                .map(|one| (one.name.into_owned(), one.digest.sha256.0))
                .collect(),
            paths: predicate.paths.into_owned(),
            data: data_start..data_start + data.len(),
            statement: payload,
        })
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            index,
            kind,
            change,
            ..
        } = self;
        f.debug_struct("Event")
            .field("index", index)
            .field("kind", kind)
            .field("change", change)
            .finish_non_exhaustive()
    }
}
