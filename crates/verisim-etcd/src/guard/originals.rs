//! What a change displaced. It is kept in a private file, because etcd's own history is compacted away.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use verisim_world::Version;

use super::change::{Change, random_id};
use super::proposal::Content;
use crate::error::Error;

#[derive(Serialize, Deserialize)]
pub(super) struct Originals {
    version: Version<1>,
    /// Keeps the file's hash, which the log publishes, from confirming a guess at a value.
    salt: [String; 2],
    pub(super) keys: Vec<Original>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Original {
    #[serde(with = "hex")]
    pub(super) key: Vec<u8>,
    pub(super) before: Option<Content>,
    pub(super) after: Option<Content>,
}

impl Originals {
    pub(super) fn of(change: &Change) -> Result<Self, Error> {
        let effects = change.effects.iter().cloned();
        let keys = effects.map(|effect| Original {
            key: effect.key,
            before: effect.before,
            after: effect.after,
        });
        Ok(Self {
            version: Version,
            salt: [random_id()?, random_id()?],
            keys: keys.collect(),
        })
    }

    /// Returns the file's SHA-256.
    pub(super) fn save(&self, path: &Path) -> Result<[u8; 32], Error> {
        let write = || -> io::Result<_> {
            let bytes = serde_json::to_vec(self)?;
            let mut file = File::options()
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(path)?;
            file.write_all(&bytes)?;
            file.sync_all()?;
            File::open(path.parent().unwrap_or(path))?.sync_all()?;
            Ok(sha256(&bytes))
        };
        write().map_err(Error::io(path))
    }

    pub(super) fn load(path: &Path, digest: [u8; 32]) -> Result<Self, Error> {
        let bytes = fs::read(path).map_err(Error::io(path))?;
        if sha256(&bytes) != digest {
            return Err(Error::invalid(format!(
                "{path:?} is not the file that the log signed; restore it from a backup"
            )));
        }
        serde_json::from_slice(&bytes).map_err(|source| {
            let cause = format!("{path:?} has another format; use the release that wrote it");
            Error::invalid_because(cause, source)
        })
    }
}

fn sha256(bytes: &[u8]) -> [u8; 32] {
    let mut hash = [0; 32];
    hash.copy_from_slice(ring::digest::digest(&ring::digest::SHA256, bytes).as_ref());
    hash
}
