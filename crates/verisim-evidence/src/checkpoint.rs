//! Checkpoints: the size and root of the tree, as a C2SP signed note.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::tree::{self, Hash, sha256};
use crate::{Error, Log, Problem, PublicKey, secrets, text};

const SIGNATURE_LINE_START: &str = "\u{2014} ";
const ED25519_TYPE: u8 = 1;

/// A log's signed statement of its size and contents. It displays as its signed note.
///
/// Kept where the log's owner cannot change it, it exposes a later cut, rollback or rewrite.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    origin: String,
    size: u64,
    root: Hash,
    /// The signed lines, which may go on after the root.
    text: String,
    /// Key names, each with its key id and signature. Those of witnesses are kept and ignored.
    signatures: Vec<(String, Vec<u8>)>,
}

impl Log {
    /// Signs the log as it is now. It syncs first: a checkpoint must never cover what a power loss can undo.
    pub fn checkpoint(&self) -> Result<Checkpoint, Error> {
        // As the only writer, so that no rotation comes between the size and the key.
        self.store.write(|| {
            self.refuse_if_cut()?;
            let size = self.sync_and_count()?;
            let (origin, root) = (self.origin().to_owned(), tree::root(self, size)?);
            let text = format!("{origin}\n{size}\n{}\n", BASE64_STANDARD.encode(root));
            let signer = self.current_signer()?;
            let mut signature = key_id(&origin, &signer.public_key()).to_vec();
            signature.extend(secrets::sign(&*signer, text.as_bytes())?);
            Ok(Checkpoint {
                signatures: vec![(origin.clone(), signature)],
                origin,
                size,
                root,
                text,
            })
        })
    }
}

impl Checkpoint {
    /// Reads a saved note, whatever its line endings. This checks no signature.
    pub fn parse(note: impl AsRef<[u8]>) -> Result<Self, Error> {
        let saved = text::small_file("checkpoint", note.as_ref())?;
        let note: String = saved
            .trim()
            .lines()
            .flat_map(|line| [line.trim_end(), "\n"])
            .collect();
        Self::parse_exact(&note).map_err(|cause| {
            Error::input(
                "checkpoint",
                format!("it {cause}; give the whole signed note"),
            )
        })
    }

    /// The name of the log.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// The number of events that it covers.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The RFC 6962 root of those events.
    pub fn root(&self) -> &[u8; 32] {
        &self.root
    }

    /// Whether `key` signed it.
    pub fn is_signed_by(&self, key: &PublicKey) -> bool {
        let id = key_id(&self.origin, key);
        let named = self
            .signatures
            .iter()
            .filter(|(name, _)| *name == self.origin);
        let mut signatures = named
            .filter_map(|(_, bytes)| bytes.strip_prefix(&id))
            .peekable();
        signatures.peek().is_some()
            && signatures.all(|signature| key.verifies(self.text.as_bytes(), signature))
    }

    /// Reads a note inside a bundle or proof, where a bad one is bad evidence.
    pub(crate) fn embedded(note: &str) -> Result<Self, Error> {
        Self::parse_exact(note).map_err(bad_checkpoint)
    }

    pub(crate) fn require_origin(&self, origin: &str) -> Result<(), Error> {
        if self.origin == origin {
            Ok(())
        } else {
            Err(bad_checkpoint("belongs to another log"))
        }
    }

    fn parse_exact(note: &str) -> Result<Self, &'static str> {
        if note.len() > text::SMALL_FILE_BYTES_MAX {
            return Err("is larger than 256 KiB");
        }
        if note.bytes().any(|byte| byte < b' ' && byte != b'\n') {
            return Err("has control characters");
        }
        let (body, signatures) = note
            .split_once("\n\n")
            .ok_or("has no empty line before its signatures")?;
        let mut lines = body.split('\n');
        let origin = lines
            .next()
            .filter(|origin| !origin.is_empty())
            .ok_or("has no name on line 1")?;
        let size = lines
            .next()
            .and_then(plain_decimal)
            .ok_or("has no size on line 2")?;
        let root = lines
            .next()
            .and_then(decode_hash)
            .ok_or("has no root hash on line 3")?;
        let signatures = signatures
            .strip_suffix('\n')
            .ok_or("does not end with a signature line")?;
        let signatures = signatures
            .split('\n')
            .map(signature_line)
            .collect::<Option<_>>();
        let signatures = signatures.ok_or("has a damaged signature line")?;
        Ok(Self {
            origin: origin.to_owned(),
            size,
            root,
            text: format!("{body}\n"),
            signatures,
        })
    }
}

impl fmt::Display for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.text)?;
        self.signatures.iter().try_for_each(|(name, signature)| {
            writeln!(
                f,
                "{SIGNATURE_LINE_START}{name} {}",
                BASE64_STANDARD.encode(signature)
            )
        })
    }
}

impl PublicKey {
    /// The key as transparency tools and witnesses take it: `ORIGIN+ID+KEY`.
    pub fn to_note_verifier(&self, origin: &str) -> String {
        let typed = BASE64_STANDARD.encode([[ED25519_TYPE].as_slice(), self.as_bytes()].concat());
        format!("{origin}+{}+{typed}", hex::encode(key_id(origin, self)))
    }
}

pub(crate) fn bad_checkpoint(cause: &str) -> Error {
    Problem::BadCheckpoint {
        cause: cause.to_owned(),
    }
    .overall()
}

pub(crate) fn decode_hash(text: &str) -> Option<Hash> {
    BASE64_STANDARD.decode(text).ok()?.try_into().ok()
}

fn key_id(name: &str, key: &PublicKey) -> [u8; 4] {
    let [a, b, c, d, ..] = sha256(&[name.as_bytes(), &[b'\n', ED25519_TYPE], key.as_bytes()]);
    [a, b, c, d]
}

fn plain_decimal(text: &str) -> Option<u64> {
    text.parse()
        .ok()
        .filter(|number: &u64| number.to_string() == text)
}

fn signature_line(line: &str) -> Option<(String, Vec<u8>)> {
    let (name, signature) = line.strip_prefix(SIGNATURE_LINE_START)?.split_once(' ')?;
    let signature = BASE64_STANDARD.decode(signature).ok()?;
    (!name.is_empty() && !name.contains('+') && signature.len() > 4)
        .then(|| (name.to_owned(), signature))
}
