//! What verification can find wrong.

use std::fmt;

use crate::{Error, PublicKey};

/// Why evidence cannot be trusted, and the first event that is affected.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    event: Option<u64>,
    problem: Problem,
}

impl Fault {
    /// The index of the first bad or missing event, where one can be named.
    pub fn event(&self) -> Option<u64> {
        self.event
    }

    /// What is wrong.
    pub fn problem(&self) -> &Problem {
        &self.problem
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.event {
            Some(index) => write!(f, "event {index} {}", self.problem),
            None => self.problem.fmt(f),
        }
    }
}

impl std::error::Error for Fault {}

/// What is wrong with evidence. The message of a problem with one event continues "event 7 …".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message explains its variant")]
pub enum Problem {
    #[error("cannot be read: {cause}; get an intact copy")]
    Malformed { cause: String },
    #[error("does not match its signature: it was changed after signing; get an intact copy")]
    BadSignature,
    #[error(
        "is not in its place, where event {found} stands: events were dropped, repeated or moved"
    )]
    OutOfPlace { found: u64 },
    #[error("does not follow the event before it: two histories were joined")]
    BrokenChain,
    #[error("starts from another state than the events before it reached: a change was left out")]
    BrokenLineage,
    #[error("is signed by key {key}, to which the log was never handed")]
    UnknownSigner { key: PublicKey },
    #[error("does not match the hashes and HMAC stored with it; restore the log from a backup")]
    BadMac,
    #[error(
        "does not match the search index, so queries would mislead; restore the log from a backup"
    )]
    BadIndex,
    #[error("is missing: the history was cut or rolled back, and once had at least {size} events")]
    Truncated { size: u64 },
    #[error("comes after the end that the checkpoint signs; export the bundle again")]
    Unattested,
    #[error(
        "the first {size} events are not those that the checkpoint signs: the history was rewritten"
    )]
    Forked { size: u64 },
    #[error(
        "the bundle does not end with a checkpoint, so its end may be cut off; export it again"
    )]
    NoCheckpoint,
    #[error("the checkpoint {cause}")]
    BadCheckpoint { cause: String },
    #[error(
        "key {key} does not vouch for this evidence; if it is the right key, the evidence is forged"
    )]
    UntrustedKey { key: PublicKey },
    #[error("the proof does not lead to the root that its checkpoint signs; get an intact copy")]
    BadProof,
    #[error("the database {cause}; restore the log from a backup")]
    BadDatabase { cause: String },
}

impl Problem {
    pub(crate) fn at(self, index: u64) -> Error {
        Error::Fault(Fault {
            event: Some(index),
            problem: self,
        })
    }

    pub(crate) fn overall(self) -> Error {
        Error::Fault(Fault {
            event: None,
            problem: self,
        })
    }

    /// A parser's message may quote hostile input, which must neither flood nor drive a terminal.
    pub(crate) fn malformed(cause: impl ToString) -> Self {
        Self::Malformed {
            cause: printable(&cause.to_string()),
        }
    }
}

pub(crate) fn printable(text: &str) -> String {
    text.chars()
        .take(200)
        .map(|letter| if letter.is_control() { '?' } else { letter })
        .collect()
}
