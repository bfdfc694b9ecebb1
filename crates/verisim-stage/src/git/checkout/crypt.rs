//! git-crypt stores a file as a header, a nonce, and the file under AES-256 in counter mode. The nonce is the start
//! of the file's HMAC, so one file always gives one blob.

use aes::Aes256;
use ctr::Ctr32BE;
use ctr::cipher::{KeyIvInit, StreamCipher};
use ring::hmac;

use crate::fields::Fields;
use crate::git::location::Location;
use crate::view::Outlook;

/// The directory of keys, within a git directory.
pub(crate) const KEYS: &str = "git-crypt/keys";
const BLOB_START: &[u8] = b"\0GITCRYPT\0";
/// With the version of the format.
const KEY_FILE_START: &[u8] = b"\0GITCRYPTKEY\0\0\0\x02";
const NONCE_BYTES: usize = 12;
const END_FIELD: u64 = 0;
const AES_FIELD: u64 = 3;
const HMAC_FIELD: u64 = 5;

pub(super) struct Key {
    aes: [u8; 32],
    hmac: hmac::Key,
}

impl Key {
    pub(super) fn read(view: Outlook<'_>, location: &Location, name: &str) -> Option<Self> {
        if name.contains('/') {
            return None;
        }
        let mut directories = [&location.own, &location.common].into_iter();
        let file = directories.find_map(|directory| view.read(&directory.join(KEYS).join(name)))?;

        // A header and then the key, each a list of numbered fields.
        let mut fields = Fields::new(file.strip_prefix(KEY_FILE_START)?);
        let mut aes = None;
        let mut hmac = None;
        while aes.is_none() || hmac.is_none() {
            let number = fields.number(4)?;
            if number == END_FIELD {
                continue;
            }
            let length = fields.size(4)?;
            let value = fields.bytes(length)?;
            match number {
                AES_FIELD => aes = Some(value.try_into().ok()?),
                HMAC_FIELD => {
                    hmac = Some(hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, value))
                }
                _ => {}
            }
        }
        Some(Self {
            aes: aes?,
            hmac: hmac?,
        })
    }

    pub(super) fn encrypt(&self, file: &[u8]) -> Vec<u8> {
        let nonce = self.nonce_of(file);
        [BLOB_START, &nonce, &self.apply_cipher(&nonce, file)].concat()
    }

    /// `None` if it was encrypted with another key. A blob that was never encrypted is written as it is.
    pub(super) fn decrypt(&self, blob: &[u8]) -> Option<Vec<u8>> {
        let Some(rest) = blob.strip_prefix(BLOB_START) else {
            return Some(blob.into());
        };
        let (nonce, encrypted) = rest.split_first_chunk()?;
        let file = self.apply_cipher(nonce, encrypted);
        (self.nonce_of(&file) == *nonce).then_some(file)
    }

    fn nonce_of(&self, file: &[u8]) -> [u8; NONCE_BYTES] {
        let mut nonce = [0; NONCE_BYTES];
        nonce.copy_from_slice(&hmac::sign(&self.hmac, file).as_ref()[..NONCE_BYTES]);
        nonce
    }

    fn apply_cipher(&self, nonce: &[u8; NONCE_BYTES], input: &[u8]) -> Vec<u8> {
        let mut counter = [0; 16];
        counter[..NONCE_BYTES].copy_from_slice(nonce);
        let mut output = input.to_vec();
        Ctr32BE::<Aes256>::new(&self.aes.into(), &counter.into()).apply_keystream(&mut output);
        output
    }
}
