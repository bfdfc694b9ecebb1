//! Verifies a whole log or bundle.
//!
//! Signatures are checked on every core while one thread reads the events and follows their chain in order,
//! so the fault that is reported is always the first.

mod bundle;
mod chain;
mod database;
mod parallel;

use std::fmt;
use std::io::BufRead;
use std::num::NonZeroUsize;
use std::thread::available_parallelism;

use crate::{Checkpoint, Error, Event, Log, PublicKey};

/// Verifies a log or a bundle.
///
/// An error for which [`Error::is_bad_evidence`] holds condemns the evidence. Any other says nothing about it.
#[derive(Default)]
#[must_use]
pub struct Verifier<'a> {
    kept: Vec<Checkpoint>,
    threads: Option<NonZeroUsize>,
    on_progress: Option<Box<dyn FnMut(Progress) + 'a>>,
}

/// How far verification has come.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The events found good so far.
    pub events: u64,
    /// The number of events in a log. That of a bundle is known only at its end.
    pub events_total: Option<u64>,
    /// The bytes read for those events, to compare with the size of a bundle.
    pub bytes: u64,
}

/// What was found good.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The name of the log.
    pub origin: String,
    /// The number of events.
    pub events: u64,
    /// Their RFC 6962 root.
    pub root: [u8; 32],
    /// Each key that has signed, oldest first, with the index of its first event.
    ///
    /// If the key that you trust is not the last, it was retired, and whoever has stolen it since could have
    /// forged all of this. Ask for the last one.
    pub keys: Vec<(u64, PublicKey)>,
}

impl<'a> Verifier<'a> {
    /// A verifier that uses every core.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also requires that the history extend a checkpoint kept elsewhere. Several may be given.
    pub fn checkpoint(mut self, kept: Checkpoint) -> Self {
        self.kept.push(kept);
        self
    }

    /// Sets how many threads check signatures.
    pub fn threads(mut self, threads: NonZeroUsize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// Calls back on the calling thread, every few hundred events.
    pub fn on_progress(mut self, callback: impl FnMut(Progress) + 'a) -> Self {
        self.on_progress = Some(Box::new(callback));
        self
    }

    /// Checks a snapshot of `log`: signatures, chain, tree, HMACs, keys, search index and schema.
    pub fn verify_log(mut self, log: &Log) -> Result<Report, Error> {
        database::verify(&mut self, log)
    }

    /// Checks a bundle from [`Log::export`] with any key that the log has had.
    pub fn verify_bundle(mut self, bundle: impl BufRead, key: &PublicKey) -> Result<Report, Error> {
        bundle::verify(&mut self, bundle, key, None)
    }

    /// As [`Verifier::verify_bundle`], and if all is well, returns every event, oldest first, in memory.
    pub fn read_bundle(
        mut self,
        bundle: impl BufRead,
        key: &PublicKey,
    ) -> Result<Vec<Event>, Error> {
        let mut events = Vec::new();
        bundle::verify(&mut self, bundle, key, Some(&mut events)).map(|_| events)
    }

    fn thread_count(&self) -> usize {
        self.threads
            .or_else(|| available_parallelism().ok())
            .map_or(1, NonZeroUsize::get)
    }

    fn report_progress(&mut self, progress: Progress) {
        if let Some(callback) = &mut self.on_progress {
            callback(progress);
        }
    }
}

impl fmt::Debug for Verifier<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Verifier")
            .field("kept", &self.kept)
            .finish_non_exhaustive()
    }
}
