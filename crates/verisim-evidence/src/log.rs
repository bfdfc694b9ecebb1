//! Opening a log, and writing to it.

use std::cell::{Cell, Ref, RefCell};
use std::fmt;
use std::path::Path;

use crate::directory::Directory;
use crate::secrets::{self, ChainKey, CheckedSigner, MAC_BEFORE_FIRST, Mac};
use crate::statement::{self, Position};
use crate::store::{EventRow, KeyRow, Store};
use crate::tree::{Hash, Subtrees};
use crate::{Draft, Error, PublicKey, Signer, lookup, tree};

/// The kind of the event that hands the log to a new key.
const ROTATION_KIND: &str = "key-rotation";

/// A handle on the log in one directory. Each thread or process opens its own.
pub struct Log {
    pub(crate) store: Store,
    pub(crate) directory: Directory,
    pub(crate) chain_key: ChainKey,
    origin: String,
    signer: RefCell<Option<Box<dyn Signer>>>,
    found_uncut: Cell<bool>,
}

impl Log {
    /// Opens the log in `dir`, creating the directory, the database and the keys on first use.
    ///
    /// Keep `dir` out of the reach of whoever is being recorded.
    pub fn open(dir: &Path) -> Result<Self, Error> {
        Self::open_or_create(dir, None)
    }

    /// Opens the log in `dir`, if there is one.
    pub fn open_existing(dir: &Path) -> Result<Option<Self>, Error> {
        let directory = Directory::new(dir)?;
        directory
            .has_log()?
            .then(|| Self::load(directory))
            .transpose()
    }

    /// Like [`Log::open`], for a log whose private key is kept elsewhere.
    ///
    /// A new log begins with the signer's key. An older one must be handed to it by [`Log::rotate_to`].
    pub fn open_with_signer(dir: &Path, signer: impl Signer + 'static) -> Result<Self, Error> {
        let log = Self::open_or_create(dir, Some(signer.public_key()))?;
        let (expected, given) = (log.public_key()?, signer.public_key());
        if expected != given {
            return Err(Error::WrongSigner { expected, given });
        }
        log.signer.replace(Some(Box::new(CheckedSigner(signer))));
        Ok(log)
    }

    /// Signs and stores an event, and returns its index.
    ///
    /// Once this returns, the event survives the death of the process. See [`Log::sync`] for power loss.
    pub fn append(&self, draft: &Draft) -> Result<u64, Error> {
        if draft.kind == ROTATION_KIND {
            return Err(Error::unrecordable(format!(
                "the kind {ROTATION_KIND} is reserved; choose another"
            )));
        }
        self.store.write(|| self.insert(draft, None))
    }

    /// Makes every event appended so far, by any process, survive a power loss.
    pub fn sync(&self) -> Result<(), Error> {
        self.sync_and_count().map(drop)
    }

    /// The number of events.
    pub fn size(&self) -> Result<u64, Error> {
        self.store.size()
    }

    /// The name that this log's events and checkpoints carry.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// The key that signs now. It is all that an auditor needs, whatever keys came before.
    pub fn public_key(&self) -> Result<PublicKey, Error> {
        let row = self.store.current_key()?;
        if row != KeyRow::new(&self.chain_key, row.first_event, row.key) {
            return Err(self
                .store
                .corrupt("it does not match the chain key beside it"));
        }
        Ok(row.key)
    }

    /// Hands the log to a new key kept in its directory, and deletes the old private key.
    pub fn rotate_key(&self) -> Result<PublicKey, Error> {
        self.rotate(|| Ok(Box::new(self.directory.create_signer()?)))
    }

    /// Hands the log to a key kept elsewhere, and deletes the old private key.
    pub fn rotate_to(&self, signer: impl Signer + 'static) -> Result<PublicKey, Error> {
        self.rotate(|| Ok(Box::new(CheckedSigner(signer))))
    }

    fn open_or_create(dir: &Path, key: Option<PublicKey>) -> Result<Self, Error> {
        let directory = Directory::new(dir)?;
        if !directory.has_log()? {
            directory.create_log(key)?;
        }
        Self::load(directory)
    }

    fn load(directory: Directory) -> Result<Self, Error> {
        let store = Store::open(&directory.database())?;
        let chain_key = directory.chain_key()?;
        let origin = chain_key.origin();
        let log = Self {
            store,
            directory,
            chain_key,
            origin,
            signer: None.into(),
            found_uncut: false.into(),
        };
        log.public_key()?;
        Ok(log)
    }

    fn rotate(
        &self,
        successor: impl FnOnce() -> Result<Box<dyn Signer>, Error>,
    ) -> Result<PublicKey, Error> {
        let (retired, successor) = self.store.write(|| {
            let (current, retired) = (self.current_signer()?.public_key(), self.store.keys()?);
            let successor = successor()?;
            if successor.public_key() == current {
                return Err(Error::unrecordable(
                    "the new key is the current one; make another",
                ));
            }
            let draft = Draft::new(ROTATION_KIND, &serde_json::Map::new());
            let index = self.insert(&draft, Some(successor.as_ref()))?;
            self.store.insert_key(&KeyRow::new(
                &self.chain_key,
                index + 1,
                successor.public_key(),
            ))?;
            Ok((retired, successor))
        })?;
        let key = successor.public_key();
        self.signer.replace(Some(successor));
        // A power loss must not bring back a log that needs the deleted key.
        self.sync()?;
        // All of them, in case an earlier rotation was killed just here.
        retired
            .iter()
            .try_for_each(|row| self.directory.destroy_signer(&row.key))?;
        Ok(key)
    }

    /// Adds one event, inside a write. A successor signs too, to show that it accepts the history.
    fn insert(&self, draft: &Draft, successor: Option<&dyn Signer>) -> Result<u64, Error> {
        self.refuse_if_cut()?;
        let signer = self.current_signer()?;
        let index = self.size()?;
        let (previous, previous_mac) = match index.checked_sub(1) {
            Some(last) => self.authentic_hash(last, 0)?,
            None => (tree::empty_root(), MAC_BEFORE_FIRST),
        };
        let (key, next_key) = (signer.public_key(), successor.map(Signer::public_key));
        let state = self.transition(draft)?;
        let position = Position {
            origin: &self.origin,
            index,
            previous,
            key,
            next_key,
            state,
        };
        let message = statement::encode(draft, &position)?;

        let mut signatures = Vec::new();
        for signer in std::iter::once(&*signer).chain(successor) {
            signatures.extend(secrets::sign(signer, message.signed_bytes())?);
        }
        let hashes = tree::completed_by(self, index, tree::leaf_hash(message.payload()))?;
        self.store.insert_event(&EventRow {
            index,
            hashes: hashes.as_flattened(),
            mac: &self.chain_key.event_mac(
                index,
                &previous_mac,
                hashes.as_flattened(),
                &signatures,
            ),
            signatures: &signatures,
            payload: message.payload(),
        })?;
        let (change, scope) = (draft.change.as_deref(), draft.scope.as_deref());
        let terms = lookup::terms(change, scope, position.state.as_ref(), &draft.paths);
        self.store.insert_terms(index, terms)?;
        Ok(index)
    }

    /// A stored hash and the MAC of its row. Checked, so that nothing forged is ever built on or signed.
    pub(crate) fn authentic_hash(&self, index: u64, height: u32) -> Result<(Hash, Mac), Error> {
        let link = self.store.link(index)?;
        let previous = match index.checked_sub(1) {
            Some(before) => self.store.link(before)?.mac,
            None => MAC_BEFORE_FIRST,
        };
        let authentic = link.mac
            == self
                .chain_key
                .event_mac(index, &previous, &link.hashes, &link.signatures);
        match link.hashes.as_chunks().0.get(height as usize) {
            Some(hash) if authentic => Ok((*hash, link.mac)),
            _ => Err(self
                .store
                .corrupt(format!("event {index} does not match its HMAC"))),
        }
    }

    /// New events would hide that a log has lost its end.
    pub(crate) fn refuse_if_cut(&self) -> Result<(), Error> {
        if !self.found_uncut.get() {
            let (synced, size) = (self.directory.synced_size()?, self.size()?);
            if size < synced {
                return Err(self
                    .store
                    .corrupt(format!("it holds {size} events, but once held {synced}")));
            }
            self.found_uncut.set(true);
        }
        Ok(())
    }

    /// Looks the key up each time, because another process may have rotated it.
    pub(crate) fn current_signer(&self) -> Result<Ref<'_, dyn Signer>, Error> {
        let key = self.public_key()?;
        loop {
            let held = Ref::filter_map(self.signer.borrow(), |signer| signer.as_deref());
            if let Some(signer) = held.ok().filter(|signer| signer.public_key() == key) {
                return Ok(signer);
            }
            self.signer
                .replace(Some(Box::new(self.directory.signer(&key)?)));
        }
    }

    pub(crate) fn sync_and_count(&self) -> Result<u64, Error> {
        let size = self.size()?;
        self.store.sync()?;
        self.directory.raise_synced_size(size)?;
        Ok(size)
    }
}

impl Subtrees for Log {
    fn subtree(&self, last_leaf: u64, height: u32) -> Result<Hash, Error> {
        Ok(self.authentic_hash(last_leaf, height)?.0)
    }
}

impl fmt::Debug for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Log")
            .field("origin", &self.origin)
            .finish_non_exhaustive()
    }
}
