//! The checks that need the events in order: links, keys, lineage, and the tree against checkpoints.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::Report;
use crate::checkpoint::bad_checkpoint;
use crate::statement::Predicate;
use crate::tree::{self, Frontier, Hash};
use crate::{Checkpoint, Error, Lineage, Problem, PublicKey};

/// What an event with good signatures says of its place.
pub(super) struct Claim {
    origin: String,
    index: u64,
    previous: Hash,
    key: PublicKey,
    next_key: Option<PublicKey>,
    lineage: Option<Lineage>,
    leaf: Hash,
}

impl Claim {
    pub(super) fn new(predicate: &Predicate<'_>, payload: &[u8]) -> Self {
        Self {
            origin: predicate.log.to_owned(),
            index: predicate.index,
            previous: predicate.previous.0,
            key: predicate.key.into(),
            next_key: predicate.next_key.map(Into::into),
            lineage: predicate.state.as_ref().map(|state| state.to_lineage()),
            leaf: tree::leaf_hash(payload),
        }
    }

    pub(super) fn origin(&self) -> &str {
        &self.origin
    }

    pub(super) fn key(&self) -> PublicKey {
        self.key
    }
}

pub(super) struct Chain {
    origin: String,
    trusted: PublicKey,
    key: PublicKey,
    keys: Vec<(u64, PublicKey)>,
    last_leaf: Hash,
    /// Each lineage's state, by the hash of its name.
    states: HashMap<Hash, Hash>,
    tree: Frontier,
    /// Those not reached yet, the smallest last.
    kept: Vec<Checkpoint>,
}

impl Chain {
    /// `first_key` may be a mere claim: nothing is good until the chain is found to include `trusted`.
    pub(super) fn new(
        origin: &str,
        first_key: PublicKey,
        trusted: PublicKey,
        mut kept: Vec<Checkpoint>,
    ) -> Self {
        kept.sort_by_key(|checkpoint| Reverse(checkpoint.size()));
        let (last_leaf, tree) = (tree::empty_root(), Frontier::new());
        Self {
            origin: origin.to_owned(),
            trusted,
            key: first_key,
            keys: vec![(0, first_key)],
            last_leaf,
            states: HashMap::new(),
            tree,
            kept,
        }
    }

    pub(super) fn size(&self) -> u64 {
        self.tree.size()
    }

    /// Adds the next event, and returns the tree hashes that it completes.
    pub(super) fn extend(&mut self, claim: &Claim) -> Result<Vec<Hash>, Error> {
        self.meet_kept_checkpoints()?;
        let index = self.size();
        if claim.index != index {
            return Err(Problem::OutOfPlace { found: claim.index }.at(index));
        }
        if claim.key != self.key {
            return Err(self.blame_signer(claim));
        }
        if claim.previous != self.last_leaf || claim.origin != self.origin {
            return Err(Problem::BrokenChain.at(index));
        }
        if let Some(Lineage { of, before, after }) = &claim.lineage {
            let reached = self.states.insert(tree::sha256(&[of.as_bytes()]), *after);
            if reached.unwrap_or_else(tree::empty_root) != *before {
                return Err(Problem::BrokenLineage.at(index));
            }
        }
        if let Some(next_key) = claim.next_key {
            self.key = next_key;
            self.keys.push((index + 1, next_key));
        }
        self.last_leaf = claim.leaf;
        self.tree.push(claim.leaf)
    }

    /// Ends a bundle, whose own checkpoint must cover every event.
    pub(super) fn finish_at(self, last: &Checkpoint) -> Result<Report, Error> {
        self.require_trust()?;
        last.require_origin(&self.origin)?;
        if last.size() != self.size() && !self.keys.iter().any(|(_, key)| last.is_signed_by(key)) {
            return Err(unsigned_checkpoint());
        }
        if last.size() < self.size() {
            return Err(Problem::Unattested.at(last.size()));
        }
        self.meet(last)?;
        self.finish()
    }

    pub(super) fn finish(mut self) -> Result<Report, Error> {
        self.require_trust()?;
        self.meet_kept_checkpoints()?;
        if let Some(longest) = self.kept.first() {
            self.meet(longest)?;
        }
        let (events, root) = (self.size(), tree::root(&self.tree, self.size())?);
        Ok(Report {
            origin: self.origin,
            events,
            root,
            keys: self.keys,
        })
    }

    fn meet_kept_checkpoints(&mut self) -> Result<(), Error> {
        while let Some(checkpoint) = self
            .kept
            .pop_if(|checkpoint| checkpoint.size() == self.tree.size())
        {
            self.meet(&checkpoint)?;
        }
        Ok(())
    }

    /// Compares the events so far with a checkpoint of at least as many.
    fn meet(&self, checkpoint: &Checkpoint) -> Result<(), Error> {
        checkpoint.require_origin(&self.origin)?;
        let size = checkpoint.size();
        if size > self.size() {
            // Its signature cannot be asked for: the lost events may have brought its key.
            return Err(Problem::Truncated { size }.at(self.size()));
        }
        if !checkpoint.is_signed_by(&self.key) {
            return Err(unsigned_checkpoint());
        }
        if *checkpoint.root() != tree::root(&self.tree, size)? {
            return Err(Problem::Forked { size }.overall());
        }
        Ok(())
    }

    fn require_trust(&self) -> Result<(), Error> {
        if self.keys.iter().any(|(_, key)| *key == self.trusted) {
            return Ok(());
        }
        Err(Problem::UntrustedKey { key: self.trusted }.overall())
    }

    /// Where the trusted key follows a stranger's without a handover, the stranger's events are the bad ones.
    fn blame_signer(&self, claim: &Claim) -> Error {
        match self.keys.first() {
            Some(&(_, key)) if claim.key == self.trusted && self.require_trust().is_err() => {
                Problem::UnknownSigner { key }.at(0)
            }
            _ => Problem::UnknownSigner { key: claim.key }.at(claim.index),
        }
    }
}

fn unsigned_checkpoint() -> Error {
    bad_checkpoint(
        "is not signed by the key that the log had at that size: one of the two was altered",
    )
}
