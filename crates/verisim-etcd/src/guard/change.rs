//! What a proposal would really do.

use ring::rand::{SystemRandom, generate};
use verisim_etcd_client::{Compare, Operation, Span};
use verisim_gate::{Examined, Finding};

use super::proposal::Content;
use crate::error::Error;

/// A proposal's effects at one revision. Only [`Guard::preview`](crate::Guard::preview) makes one.
#[derive(Debug)]
pub struct Change {
    pub(super) id: String,
    pub(super) owner: Owner,
    pub(super) revision: i64,
    pub(super) effects: Vec<Effect>,
    /// They hold while nothing that it writes or rests on has changed since the revision.
    pub(super) conditions: Vec<Compare>,
    pub(super) findings: Vec<Finding>,
    /// The task's deletions before it.
    pub(super) spent: u64,
    pub(super) undoes: Option<String>,
}

/// Where a verdict holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Owner {
    pub(super) log: String,
    pub(super) cluster: u64,
    pub(super) task: String,
}

/// What becomes of one key.
#[derive(Clone, Debug)]
pub struct Effect {
    pub(super) key: Vec<u8>,
    pub(super) before: Option<Content>,
    pub(super) after: Option<Content>,
}

impl Change {
    /// Its name in the evidence.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The revision that it was previewed against.
    pub fn revision(&self) -> i64 {
        self.revision
    }

    /// Its effects, in the order of their keys.
    pub fn effects(&self) -> &[Effect] {
        &self.effects
    }

    /// What it costs the task's budget. An undo is free.
    pub(super) fn deletions(&self) -> u64 {
        self.effects
            .iter()
            .filter(|effect| self.undoes.is_none() && effect.is_deletion())
            .count() as u64
    }
}

impl Examined for Change {
    fn findings(&self) -> Vec<Finding> {
        self.findings.clone()
    }
}

impl Effect {
    /// The key.
    pub fn key(&self) -> &[u8] {
        &self.key
    }

    /// Its value before; `None` if it is created.
    pub fn before(&self) -> Option<&[u8]> {
        self.before.as_ref().map(|content| content.value.as_slice())
    }

    /// Its value afterwards; `None` if it is deleted.
    pub fn after(&self) -> Option<&[u8]> {
        self.after.as_ref().map(|content| content.value.as_slice())
    }

    /// Its lease before.
    pub fn lease_before(&self) -> Option<i64> {
        self.before
            .as_ref()
            .map(|content| content.lease)
            .filter(|&lease| lease != 0)
    }

    /// Its lease afterwards.
    pub fn lease_after(&self) -> Option<i64> {
        self.after
            .as_ref()
            .map(|content| content.lease)
            .filter(|&lease| lease != 0)
    }

    /// Putting a key on a lease that it did not have deletes it too, only later.
    pub(super) fn is_deletion(&self) -> bool {
        let gets_lease = self.lease_after().is_some() && self.lease_after() != self.lease_before();
        self.after.is_none() || (self.before.is_some() && gets_lease)
    }

    pub(super) fn operation(&self) -> Operation {
        match &self.after {
            Some(Content { value, lease }) => {
                Operation::Put(self.key.clone(), value.clone(), *lease)
            }
            None => Operation::Delete(Span::key(self.key.clone())),
        }
    }
}

pub(super) fn random_id() -> Result<String, Error> {
    let bytes = generate::<[u8; 8]>(&SystemRandom::new())
        .map_err(|_| verisim_evidence::Error::NoRandomness)?;
    Ok(hex::encode(bytes.expose()))
}
