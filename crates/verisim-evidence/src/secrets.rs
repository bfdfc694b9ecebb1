//! The two secrets of a log: the key of its HMAC chain, and the key that signs.

use std::io;

use ring::hmac;
use ring::rand::{SecureRandom, SystemRandom};
use ring::signature::{Ed25519KeyPair, KeyPair};

use crate::key::Signature;
use crate::{Error, PublicKey, Signer};

pub(crate) type Secret = [u8; 32];
pub(crate) type Mac = [u8; 32];

/// What the first event's MAC is chained to.
pub(crate) const MAC_BEFORE_FIRST: Mac = [0; 32];

pub(crate) fn random_secret() -> Result<Secret, Error> {
    let mut secret = [0; 32];
    SystemRandom::new()
        .fill(&mut secret)
        .map_err(|_| Error::NoRandomness)?;
    Ok(secret)
}

/// Binds the database to its directory: rows cannot be forged by someone who has only the database.
pub(crate) struct ChainKey(hmac::Key);

impl ChainKey {
    pub(crate) fn new(secret: &Secret) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, secret))
    }

    /// The log's name. It outlives every signing key.
    pub(crate) fn origin(&self) -> String {
        format!("verisim/{}", hex::encode(&self.mac(&[b"origin\0"])[..16]))
    }

    /// The index fixes the length of `hashes`, so the parts cannot be cut another way.
    pub(crate) fn event_mac(
        &self,
        index: u64,
        previous: &Mac,
        hashes: &[u8],
        signatures: &[u8],
    ) -> Mac {
        self.mac(&[
            b"event\0",
            &index.to_be_bytes(),
            previous,
            hashes,
            signatures,
        ])
    }

    pub(crate) fn key_mac(&self, first_event: u64, key: &PublicKey) -> Mac {
        self.mac(&[b"key\0", &first_event.to_be_bytes(), key.as_bytes()])
    }

    fn mac(&self, parts: &[&[u8]]) -> Mac {
        let mut context = hmac::Context::with_key(&self.0);
        parts.iter().for_each(|part| context.update(part));
        let mut mac = [0; 32];
        mac.copy_from_slice(context.sign().as_ref());
        mac
    }
}

/// A private key that the log keeps in its own directory.
pub(crate) struct LocalSigner(Ed25519KeyPair);

impl LocalSigner {
    pub(crate) fn new(seed: &Secret) -> Option<Self> {
        Ed25519KeyPair::from_seed_unchecked(seed).ok().map(Self)
    }
}

impl Signer for LocalSigner {
    fn public_key(&self) -> PublicKey {
        let mut bytes = [0; 32];
        bytes.copy_from_slice(self.0.public_key().as_ref());
        PublicKey::from_bytes(bytes)
    }

    fn sign(&self, message: &[u8]) -> io::Result<Signature> {
        self.0
            .sign(message)
            .as_ref()
            .try_into()
            .map_err(io::Error::other)
    }
}

/// An embedder's signer. Its work is checked, because one bad signature would spoil the log for good.
pub(crate) struct CheckedSigner<S>(pub(crate) S);

impl<S: Signer> Signer for CheckedSigner<S> {
    fn public_key(&self) -> PublicKey {
        self.0.public_key()
    }

    fn sign(&self, message: &[u8]) -> io::Result<Signature> {
        let signature = self.0.sign(message)?;
        if !self.public_key().verifies(message, &signature) {
            return Err(io::Error::other(
                "its signature does not match its public key",
            ));
        }
        Ok(signature)
    }
}

pub(crate) fn sign(signer: &dyn Signer, message: &[u8]) -> Result<Signature, Error> {
    signer.sign(message).map_err(|cause| Error::Signer {
        key: signer.public_key(),
        cause,
    })
}
