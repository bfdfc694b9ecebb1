//! Keeps each host's newest checkpoint in etcd, where a rollback of that host does not reach it.

use serde::{Deserialize, Serialize};
use verisim_etcd_client::{self as client, Client, Compare, Consistency, Operation, Span, Txn};
use verisim_evidence::{Checkpoint, Log};
use verisim_world::Version;

use crate::config::Config;
use crate::error::{Error, check_name};

/// Each lost race is another writer's success, and all that is asked of this one is to cover its own events.
const ATTEMPTS: usize = 16;

/// Holds one checkpoint under each name. [`Witness::publish`] replaces it only by an extension of it.
#[derive(Debug)]
pub struct Witness {
    client: Client,
    prefix: String,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: Version<1>,
    checkpoint: String,
}

impl Witness {
    /// The witness in the configured cluster.
    pub fn new(config: &Config) -> Result<Self, Error> {
        Ok(Self {
            client: config.client()?,
            prefix: format!("{}witness/", config.namespace),
        })
    }

    /// Has the witness cover every event now in `log`, and returns the checkpoint that does.
    ///
    /// The first checkpoint binds `name` to its log. If `log` does not extend what is held, nothing is written
    /// and [`Error::is_bad_evidence`] holds. After any other error it is safe to publish again.
    pub fn publish(&self, name: &str, log: &Log) -> Result<Checkpoint, Error> {
        let key = self.key(name)?;
        let size = log.size()?;
        let mut source = "other writers kept coming first".into();
        for _ in 0..ATTEMPTS {
            let (held, revision) = self.held(&key)?;
            if let Some(held) = held {
                log.prove_consistency(&held, std::io::sink())?;
                if held.size() >= size {
                    return Ok(held);
                }
            }
            let checkpoint = log.checkpoint()?;
            let stored = serde_json::json!(Stored {
                version: Version,
                checkpoint: checkpoint.to_string()
            });
            let swap = Txn {
                compare: vec![Compare::WrittenAt(key.clone(), revision)],
                success: vec![Operation::Put(key.clone(), stored.to_string().into(), 0)],
                failure: Vec::new(),
            };
            match self.client.txn(&swap) {
                Ok(reply) if reply.succeeded => return Ok(checkpoint),
                Ok(_) => {}
                // The next read tells. Should it arrive later still, its condition keeps it harmless.
                Err(doubt @ client::Error::Unknown(_)) => source = doubt.into(),
                Err(error) => return Err(Error::etcd(error)),
            }
        }
        Err(Error::Unavailable { source })
    }

    /// The checkpoint under `name`, confirmed by a quorum. Having none is an error.
    ///
    /// Give it to [`Verifier::checkpoint`](verisim_evidence::Verifier::checkpoint), which checks its signature.
    pub fn checkpoint(&self, name: &str) -> Result<Checkpoint, Error> {
        let (held, _) = self.held(&self.key(name)?)?;
        held.ok_or_else(|| Error::Unwitnessed { name: name.into() })
    }

    fn key(&self, name: &str) -> Result<Vec<u8>, Error> {
        check_name("host", name)?;
        Ok(format!("{}{name}", self.prefix).into())
    }

    fn held(&self, key: &[u8]) -> Result<(Option<Checkpoint>, i64), Error> {
        let page = self
            .client
            .get(&Span::key(key), Consistency::Linearizable)
            .map_err(Error::etcd)?;
        let Some(found) = page.kvs.first() else {
            return Ok((None, 0));
        };
        let unreadable = format!(
            "{} holds no checkpoint of format 1; find who wrote it, or upgrade Verisim",
            key.escape_ascii()
        );
        let stored: Stored = serde_json::from_slice(&found.value)
            .map_err(|source| Error::invalid_because(&unreadable, source))?;
        let checkpoint = Checkpoint::parse(stored.checkpoint)
            .map_err(|source| Error::invalid_because(&unreadable, source))?;
        Ok((Some(checkpoint), found.mod_revision))
    }
}
