//! The files of a log, and their creation.
//!
//! Nothing here may open the database or its `-shm` file: closing either would drop the POSIX locks of every
//! connection in this process.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::secrets::{ChainKey, LocalSigner, Secret, random_secret};
use crate::store::{KeyRow, Store};
use crate::{Error, PublicKey, Signer};

const DATABASE: &str = "log.db";
const DATABASE_DRAFT: &str = "log.db.new";
const CHAIN_KEY: &str = "chain.key";
const KEY_DRAFT: &str = "key.new";
const SYNCED_SIZE: &str = "synced";

pub(crate) struct Directory(PathBuf);

impl Directory {
    pub(crate) fn new(path: &Path) -> Result<Self, Error> {
        std::path::absolute(path).map(Self).map_err(Error::io(path))
    }

    pub(crate) fn database(&self) -> PathBuf {
        self.0.join(DATABASE)
    }

    /// Whether a complete log is here. A key without a database is a lost log, not an invitation to begin.
    pub(crate) fn has_log(&self) -> Result<bool, Error> {
        // In this order, a creation that goes on meanwhile is never mistaken for a loss.
        if self.has(DATABASE)? {
            Ok(true)
        } else if !self.has(CHAIN_KEY)? || self.has(DATABASE_DRAFT)? {
            Ok(false)
        } else if self.has(DATABASE)? {
            Ok(true)
        } else {
            Err(Error::Corrupt {
                path: self.database(),
                cause: "it is missing, though its key is here".into(),
            })
        }
    }

    /// Creates the log unless another process does so first. Without `key`, a signing key is made too.
    pub(crate) fn create_log(&self, key: Option<PublicKey>) -> Result<(), Error> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.0)
            .map_err(Error::io(&self.0))?;
        let lock = File::open(&self.0).map_err(Error::io(&self.0))?;
        lock.lock().map_err(Error::io(&self.0))?;
        let created = self.create_log_alone(key);
        // A child forked meanwhile shares the descriptor, so closing it would not be enough.
        lock.unlock().map_err(Error::io(&self.0))?;
        created
    }

    /// The chain key appears only once the draft is whole, so a crash at any point can be resumed.
    fn create_log_alone(&self, key: Option<PublicKey>) -> Result<(), Error> {
        if self.has_log()? {
            return Ok(());
        }
        let draft = self.0.join(DATABASE_DRAFT);
        if !self.has(CHAIN_KEY)? {
            let key = match key {
                Some(key) => key,
                None => self.create_signer()?.public_key(),
            };
            let secret = random_secret()?;
            private_file()
                .truncate(true)
                .open(&draft)
                .map_err(Error::io(&draft))?;
            Store::create(&draft, &KeyRow::new(&ChainKey::new(&secret), 0, key))?;
            self.write_secret(&self.0.join(CHAIN_KEY), &secret)?;
        }
        fs::rename(&draft, self.database()).map_err(Error::io(&draft))?;
        sync_directory(&self.0).map_err(Error::io(&self.0))?;
        // The directories above may be new as well. Those that cannot be read are not ours.
        self.0.ancestors().skip(1).try_for_each(sync_directory).ok();
        Ok(())
    }

    pub(crate) fn chain_key(&self) -> Result<ChainKey, Error> {
        read_secret(&self.0.join(CHAIN_KEY)).map(|secret| ChainKey::new(&secret))
    }

    pub(crate) fn signer(&self, key: &PublicKey) -> Result<LocalSigner, Error> {
        let path = self.signing_key(key);
        let signer = LocalSigner::new(&read_secret(&path)?);
        signer
            .filter(|signer| signer.public_key() == *key)
            .ok_or(Error::MissingKey { path })
    }

    pub(crate) fn create_signer(&self) -> Result<LocalSigner, Error> {
        let seed = random_secret()?;
        let signer = LocalSigner::new(&seed).ok_or(Error::NoRandomness)?;
        self.write_secret(&self.signing_key(&signer.public_key()), &seed)?;
        Ok(signer)
    }

    pub(crate) fn destroy_signer(&self, key: &PublicKey) -> Result<(), Error> {
        let path = self.signing_key(key);
        match fs::remove_file(&path) {
            Err(cause) if cause.kind() != ErrorKind::NotFound => Err(Error::Io { path, cause }),
            _ => Ok(()),
        }
    }

    /// A number of events known to have reached the disk. The log may be longer, never shorter.
    pub(crate) fn synced_size(&self) -> Result<u64, Error> {
        let path = self.0.join(SYNCED_SIZE);
        let mut bytes = [0; 8];
        match File::open(&path).and_then(|mut file| file.read_exact(&mut bytes)) {
            Ok(()) => Ok(u64::from_be_bytes(bytes)),
            Err(cause)
                if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof) =>
            {
                Ok(0)
            }
            Err(cause) => Err(Error::Io { path, cause }),
        }
    }

    /// Needs no sync and no lock: a lost or overtaken update leaves a smaller number, which is still true.
    pub(crate) fn raise_synced_size(&self, size: u64) -> Result<(), Error> {
        if size <= self.synced_size()? {
            return Ok(());
        }
        let path = self.0.join(SYNCED_SIZE);
        let file = private_file().open(&path).map_err(Error::io(&path))?;
        file.write_all_at(&size.to_be_bytes(), 0)
            .map_err(Error::io(&path))
    }

    fn signing_key(&self, key: &PublicKey) -> PathBuf {
        self.0.join(format!("signing-{key}.key"))
    }

    fn has(&self, name: &str) -> Result<bool, Error> {
        let path = self.0.join(name);
        path.try_exists().map_err(Error::io(&path))
    }

    /// The caller holds a lock: that of the directory before the log exists, that of the database after.
    fn write_secret(&self, path: &Path, secret: &Secret) -> Result<(), Error> {
        let draft = self.0.join(KEY_DRAFT);
        let write = || {
            let mut file = private_file().truncate(true).open(&draft)?;
            file.write_all(secret)?;
            file.sync_all()?;
            fs::rename(&draft, path)?;
            sync_directory(&self.0)
        };
        write().map_err(Error::io(path))
    }
}

fn read_secret(path: &Path) -> Result<Secret, Error> {
    let missing = || Error::MissingKey {
        path: path.to_owned(),
    };
    let mut bytes = Vec::with_capacity(64);
    match File::open(path).and_then(|file| file.take(64).read_to_end(&mut bytes)) {
        Ok(_) => bytes.try_into().map_err(|_| missing()),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Err(missing()),
        Err(cause) => Err(Error::io(path)(cause)),
    }
}

fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).create(true).mode(0o600);
    options
}

fn sync_directory(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
