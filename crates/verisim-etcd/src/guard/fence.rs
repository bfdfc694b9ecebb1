//! The one key by which a transaction whose answer was lost is settled.
//!
//! Each transaction requires the fence as it was last seen, and writes its own id there. Whoever moves the
//! fence first wins, so a transaction that is still on its way can be stopped for good.

use serde::{Deserialize, Serialize};
use verisim_etcd_client::{Client, Compare, Consistency, KeyValue, Operation, Span, Txn};

use super::attempt::Outcome;
use crate::error::Error;

/// The fence as a quorum has just confirmed it.
pub(super) struct Fence {
    stored: KeyValue,
    /// The cluster's revision at that moment.
    pub(super) now: i64,
    pub(super) cluster: u64,
}

/// Where the fence stood when a change was sent.
#[derive(Serialize, Deserialize)]
pub(super) struct Position {
    key: String,
    revision: i64,
}

impl Fence {
    pub(super) fn read(client: &Client, key: &[u8]) -> Result<Self, Error> {
        let mut page = client
            .get(&Span::key(key), Consistency::Linearizable)
            .map_err(Error::etcd)?;
        let stored = page.kvs.pop().unwrap_or_else(|| KeyValue {
            key: key.into(),
            ..KeyValue::default()
        });
        Ok(Self {
            stored,
            now: page.revision(),
            cluster: page.cluster(),
        })
    }

    /// Writes the fence if there is none. A change sent from nowhere could not be told from one whose fence
    /// somebody has deleted since.
    pub(super) fn established(self, client: &Client) -> Result<Self, Error> {
        if self.stored.mod_revision != 0 {
            return Ok(self);
        }
        client.txn(&self.passing("new")).map_err(Error::etcd)?;
        Self::read(client, self.key())
    }

    pub(super) fn key(&self) -> &[u8] {
        &self.stored.key
    }

    pub(super) fn position(&self) -> Position {
        Position {
            key: String::from_utf8_lossy(self.key()).into(),
            revision: self.stored.mod_revision,
        }
    }

    /// A transaction that moves the fence, if nobody else has.
    pub(super) fn passing(&self, mark: &str) -> Txn {
        Txn {
            compare: vec![Compare::WrittenAt(
                self.key().into(),
                self.stored.mod_revision,
            )],
            success: vec![Operation::Put(self.key().into(), mark.into(), 0)],
            failure: Vec::new(),
        }
    }
}

impl Position {
    /// The final outcome of the change `id` that was sent from here.
    pub(super) fn settle(&self, client: &Client, id: &str) -> Result<Outcome, Error> {
        let (mut fence, stopped) = (
            Fence::read(client, self.key.as_bytes())?,
            format!("stopped {id}"),
        );
        if fence.stored.mod_revision == self.revision {
            client.txn(&fence.passing(&stopped)).map_err(Error::etcd)?;
            fence = Fence::read(client, self.key.as_bytes())?;
        }
        Ok(if fence.stored.value == id.as_bytes() {
            Outcome::Committed {
                revision: fence.stored.mod_revision,
            }
        } else if fence.stored.value == stopped.as_bytes() {
            Outcome::NotCommitted {
                cause: "it had not been applied, and now cannot be".into(),
            }
        } else {
            let cause = format!(
                "someone else has changed {}; look at the change's keys",
                self.key
            );
            Outcome::Unknown { cause }
        })
    }
}
