//! What a change in the history looks like: the content of its files on both sides.

use std::ffi::OsString;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use verisim_gate::Digest;
use verisim_stage::{Staged, digest_of};

use crate::store::Database;
use crate::{Effect, Error, Record, Workspace};

/// Larger files are listed, and not compared.
const COMPARED_BYTES_MAX: u64 = 2 << 20;
/// How many later changes are searched for a version that has left the tree.
const LATER_CHANGES_MAX: usize = 64;

/// One effect, with the content on both sides.
#[derive(Clone, Debug)]
pub struct Comparison {
    effect: Effect,
    before: Option<Vec<u8>>,
    after: Option<Vec<u8>>,
}

impl Workspace {
    /// Each `wanted` effect of a change with the content on both sides, read as the iterator advances.
    ///
    /// # Errors
    /// If the index of changes cannot be read.
    pub fn compare<'a>(
        &'a self,
        record: &'a Record,
        wanted: impl Fn(&Effect) -> bool + 'a,
    ) -> Result<impl Iterator<Item = Comparison> + 'a, Error> {
        let kept = Database::open(&self.state)?.kept_in(self.root())?;
        let position = kept
            .iter()
            .position(|kept| kept.id == record.id())
            .map_or(0, |position| position + 1);
        // A committed version is in the tree, or else with the later change that displaced it.
        let related = kept
            .into_iter()
            .take(position)
            .rev()
            .take(LATER_CHANGES_MAX);
        let stores: Vec<_> = related
            .map(|kept| {
                (
                    self.state.changes().join(kept.id),
                    std::cell::OnceCell::new(),
                )
            })
            .collect();
        let content = move |path: &str, digest: Option<Digest>| {
            let (path, digest) = (self.root().join(unescaped(path)), digest?);
            let is_it = |content: &Vec<u8>| digest_of(content) == digest;
            let stored = |(directory, change): &(
                std::path::PathBuf,
                std::cell::OnceCell<Option<Staged>>,
            )| {
                let change = change
                    .get_or_init(|| Staged::load(directory).ok())
                    .as_ref()?;
                change
                    .stored_content(&path, digest, COMPARED_BYTES_MAX)
                    .filter(is_it)
            };
            read_small(&path)
                .filter(is_it)
                .or_else(|| stores.iter().find_map(stored))
        };
        Ok(record
            .effects()
            .iter()
            .filter(move |effect| wanted(effect))
            .map(move |effect| Comparison {
                before: content(effect.path(), effect.before),
                after: content(effect.path(), effect.after),
                effect: effect.clone(),
            }))
    }
}

impl Comparison {
    /// What happens to the path.
    pub fn effect(&self) -> &Effect {
        &self.effect
    }

    /// The old content or link target, unless there is none, it is over 2 MiB, or it is no longer kept.
    pub fn before(&self) -> Option<&[u8]> {
        self.before.as_deref()
    }

    /// The new content or link target, with the same exceptions.
    pub fn after(&self) -> Option<&[u8]> {
        self.after.as_deref()
    }
}

fn read_small(path: &Path) -> Option<Vec<u8>> {
    let info = path.symlink_metadata().ok()?;
    if info.is_symlink() {
        return Some(path.read_link().ok()?.into_os_string().into_vec());
    }
    let mut content = Vec::new();
    let file = (info.is_file() && info.len() <= COMPARED_BYTES_MAX)
        .then(|| std::fs::File::open(path).ok())??;
    file.take(COMPARED_BYTES_MAX)
        .read_to_end(&mut content)
        .ok()
        .map(|_| content)
}

/// Reverses the `\xNN` that stands for bytes that are not UTF-8.
fn unescaped(text: &str) -> OsString {
    let mut pieces = text.split("\\x");
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece
            .get(..2)
            .and_then(|digits| u8::from_str_radix(digits, 16).ok())
            .filter(|byte| !byte.is_ascii())
        {
            Some(byte) => bytes.extend([byte].iter().chain(&piece.as_bytes()[2..])),
            None => bytes.extend(b"\\x".iter().chain(piece.as_bytes())),
        }
    }
    OsString::from_vec(bytes)
}
