//! Ed25519 public keys, and the trait behind which private keys stay.

use std::{fmt, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use ring::signature::{ED25519, UnparsedPublicKey};

use crate::tree::sha256;
use crate::{Error, text};

/// The DER of an Ed25519 `SubjectPublicKeyInfo`, up to the key itself (RFC 8410).
const DER_PREFIX: [u8; 12] = [
    0x30, 0x2a, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x03, 0x21, 0x00,
];
const PEM_BEGIN: &str = "-----BEGIN PUBLIC KEY-----";
const PEM_END: &str = "-----END PUBLIC KEY-----";

pub(crate) type Signature = [u8; 64];

/// Holds a private key, perhaps in another process or in hardware.
pub trait Signer: Send {
    /// The key that verifies this signer's signatures.
    fn public_key(&self) -> PublicKey;

    /// Signs `message` with plain Ed25519 (RFC 8032).
    fn sign(&self, message: &[u8]) -> io::Result<[u8; 64]>;
}

/// An Ed25519 public key. It displays as its identifier: the first 8 bytes of its SHA-256, in hex.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PublicKey([u8; 32]);

impl PublicKey {
    /// Takes a key as RFC 8032 encodes it.
    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    /// The key as RFC 8032 encodes it.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }

    /// Reads a PEM `PUBLIC KEY`, whatever its line endings, indentation and surrounding text.
    pub fn from_pem(pem: impl AsRef<[u8]>) -> Result<Self, Error> {
        let refusal = |cause| Error::input("public key", cause);
        let pem = text::small_file("public key", pem.as_ref())?;
        let block = pem
            .split_once(PEM_BEGIN)
            .and_then(|(_, rest)| rest.split_once(PEM_END));
        let (body, rest) = block
            .ok_or_else(|| refusal("it has no PEM block PUBLIC KEY; give the log's public key"))?;
        if rest.contains(PEM_BEGIN) {
            return Err(refusal("it holds several keys; give only the newest"));
        }
        let der = BASE64_STANDARD.decode(body.split_whitespace().collect::<String>());
        let der = der.map_err(|_| refusal("its base64 is damaged; copy it again"))?;
        let key = der
            .strip_prefix(&DER_PREFIX)
            .and_then(|key| key.try_into().ok());
        key.map(Self)
            .ok_or_else(|| refusal("it is not an Ed25519 key; give the log's public key"))
    }

    /// The key as a PEM `PUBLIC KEY`, with its final newline.
    pub fn to_pem(&self) -> String {
        let der = [DER_PREFIX.as_slice(), &self.0].concat();
        format!("{PEM_BEGIN}\n{}\n{PEM_END}\n", BASE64_STANDARD.encode(der))
    }

    pub(crate) fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        UnparsedPublicKey::new(&ED25519, &self.0)
            .verify(message, signature)
            .is_ok()
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(&sha256(&[&self.0])[..8]))
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "PublicKey({self})")
    }
}
