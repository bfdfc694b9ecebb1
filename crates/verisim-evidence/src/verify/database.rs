//! Verifies a log in place: all that a bundle would show, and everything else that its database holds.

use std::hash::{BuildHasher, RandomState};
use std::mem;

use super::chain::{Chain, Claim};
use super::parallel::{Feed, map_in_order};
use super::{Progress, Report, Verifier};
use crate::envelope::{Message, Signed};
use crate::secrets::{MAC_BEFORE_FIRST, Mac};
use crate::store::{EventRow, KeyRow};
use crate::{EVENT_BYTES_MAX, Error, Log, Problem, lookup};

/// What is stored beside an event's statement.
struct Stored {
    index: u64,
    hashes: Vec<u8>,
    mac: Vec<u8>,
}

struct Checked {
    stored: Stored,
    signatures: Vec<u8>,
    /// Its claim, and the sum of the hashes of its index terms.
    outcome: Result<(Claim, u64), Problem>,
}

/// The rows read so far.
struct Walk<'a> {
    log: &'a Log,
    chain: Chain,
    last_mac: Mac,
    /// One sum for each event, under a key drawn for this run: no forged index can be made to match.
    term_sums: Vec<u64>,
}

pub(super) fn verify(verifier: &mut Verifier<'_>, log: &Log) -> Result<Report, Error> {
    // Before the snapshot begins, or a sync by another process would look like a cut.
    let synced_size = log.directory.synced_size()?;
    log.store.read(|| {
        let keys = log.store.keys()?;
        let first_key = match keys.first() {
            Some(row) if *row == KeyRow::new(&log.chain_key, 0, row.key) => row.key,
            _ => return Err(bad_key_list()),
        };
        let chain = Chain::new(
            log.origin(),
            first_key,
            first_key,
            mem::take(&mut verifier.kept),
        );
        let mut walk = Walk {
            log,
            chain,
            last_mac: MAC_BEFORE_FIRST,
            term_sums: Vec::new(),
        };
        let hasher = RandomState::new();
        walk.all_events(verifier, &hasher)?;

        let report = walk.chain.finish()?;
        if report.events < synced_size {
            return Err(Problem::Truncated { size: synced_size }.at(report.events));
        }
        check_index(log, &hasher, walk.term_sums)?;
        if !report
            .keys
            .iter()
            .map(|&(first, key)| KeyRow::new(&log.chain_key, first, key))
            .eq(keys)
        {
            return Err(bad_key_list());
        }
        if !log.store.has_its_schema()? {
            return Err(bad_database("has altered tables or triggers"));
        }
        Ok(report)
    })
}

impl Walk<'_> {
    fn all_events(
        &mut self,
        verifier: &mut Verifier<'_>,
        hasher: &RandomState,
    ) -> Result<(), Error> {
        let store = &self.log.store;
        let (events_total, mut bytes) = (store.size().ok(), 0);
        let walked = map_in_order(
            verifier.thread_count(),
            |feed| store.scan_events(u64::MAX, |row| feed_row(feed, row)),
            |(stored, signed)| check_row(stored, signed, hasher),
            |rows, length| {
                rows.into_iter().try_for_each(|row| self.step(row))?;
                bytes += length as u64;
                verifier.report_progress(Progress {
                    events: self.chain.size(),
                    events_total,
                    bytes,
                });
                Ok(())
            },
        );
        walked.map_err(|error| match error {
            Error::Corrupt { cause, .. } => Problem::malformed(cause).at(self.chain.size()),
            other => other,
        })
    }

    fn step(
        &mut self,
        Checked {
            stored,
            signatures,
            outcome,
        }: Checked,
    ) -> Result<(), Error> {
        let index = self.chain.size();
        if stored.index != index {
            return Err(Problem::OutOfPlace {
                found: stored.index,
            }
            .at(index));
        }
        let (claim, term_sum) = outcome.map_err(|problem| problem.at(index))?;
        let hashes = self.chain.extend(&claim)?;
        let mac =
            self.log
                .chain_key
                .event_mac(index, &self.last_mac, hashes.as_flattened(), &signatures);
        if stored.hashes != hashes.as_flattened() || stored.mac != mac {
            return Err(Problem::BadMac.at(index));
        }
        self.last_mac = mac;
        self.term_sums.push(term_sum);
        Ok(())
    }
}

fn feed_row(
    feed: &mut Feed<'_, (Stored, Signed), Checked>,
    row: EventRow<'_>,
) -> Result<(), Error> {
    // An oversized payload is cut short here, and so fails in its turn.
    let payload = row.payload.get(..=EVENT_BYTES_MAX).unwrap_or(row.payload);
    let stored = Stored {
        index: row.index,
        hashes: row.hashes.to_vec(),
        mac: row.mac.to_vec(),
    };
    let signed = Signed {
        message: Message::new(&[payload]),
        signatures: row.signatures.to_vec(),
        key_ids: Vec::new(),
    };
    feed.push(
        (stored, signed),
        payload.len() + row.hashes.len() + row.mac.len() + row.signatures.len(),
    )
}

fn check_row(stored: Stored, signed: Signed, hasher: &RandomState) -> Checked {
    let outcome = signed.verify().map(|statement| {
        let predicate = &statement.predicate;
        let (change, scope) = (predicate.change.as_deref(), predicate.scope.as_deref());
        let terms = lookup::terms(change, scope, predicate.state.as_ref(), &predicate.paths);
        let sum = terms.fold(0, |sum: u64, term| {
            sum.wrapping_add(hasher.hash_one(term.as_slice()))
        });
        (Claim::new(predicate, signed.message.payload()), sum)
    });
    Checked {
        stored,
        signatures: signed.signatures,
        outcome,
    }
}

/// Reads the index once, in its own order, and takes each row from its event's sum. Nothing may remain.
fn check_index(log: &Log, hasher: &RandomState, mut sums: Vec<u64>) -> Result<(), Error> {
    let mut last = (Vec::new(), 0);
    let mut size_indexed = 0;
    log.store.scan_terms(|term, index| {
        // A search would miss a row that is out of order.
        if (term, index) <= (last.0.as_slice(), last.1) {
            return Err(bad_database("has a search index that is out of order"));
        }
        term.clone_into(&mut last.0);
        last.1 = index;
        size_indexed = size_indexed.max(index + 1);
        if let Some(sum) = usize::try_from(index)
            .ok()
            .and_then(|index| sums.get_mut(index))
        {
            *sum = sum.wrapping_sub(hasher.hash_one(term));
        }
        Ok(())
    })?;
    let size = sums.len() as u64;
    match sums.iter().position(|&sum| sum != 0) {
        Some(index) => Err(Problem::BadIndex.at(index as u64)),
        None if size_indexed > size => Err(Problem::Truncated { size: size_indexed }.at(size)),
        None => Ok(()),
    }
}

fn bad_key_list() -> Error {
    bad_database("lists other keys than its events do")
}

fn bad_database(cause: &str) -> Error {
    Problem::BadDatabase {
        cause: cause.to_owned(),
    }
    .overall()
}
