//! What a change in the history looks like: the content of its files on both sides.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use verisim_gate::Digest;
use verisim_stage::{Staged, digest_of};
use verisim_store::ChangeFiles;

use crate::context::Context;
use crate::effect::Effect;
use crate::error::Error;
use crate::log::Record;

/// Larger files are listed, and not compared.
pub(crate) const COMPARED_BYTES_MAX: u64 = 2 << 20;
/// How many later changes are searched for a version that has left the tree.
const LATER_CHANGES_MAX: u32 = 64;

/// One effect, with the content on both sides.
#[derive(Clone, Debug)]
pub struct Comparison {
    effect: Effect,
    before: Option<Vec<u8>>,
    after: Option<Vec<u8>>,
}

/// Where the versions that one change names can be: in the tree, or with it or a later change that displaced them.
pub(crate) struct Versions {
    root: PathBuf,
    files: ChangeFiles,
    /// Oldest first, by their ids. Each is loaded when it is first asked.
    changes: Vec<(String, OnceCell<Option<Staged>>)>,
}

impl Comparison {
    pub(crate) fn new(effect: Effect, before: Option<Vec<u8>>, after: Option<Vec<u8>>) -> Self {
        Self {
            effect,
            before,
            after,
        }
    }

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

impl Versions {
    pub(crate) fn of(context: &Context, record: &Record) -> Result<Self, Error> {
        let database = context.store().database()?;
        let mut rows = Vec::new();
        if let Some(position) = database.position_of(record.id())? {
            rows = database.changes_from(context.root(), position, LATER_CHANGES_MAX)?;
        }
        Ok(Self {
            root: context.root().into(),
            files: context.store().change_files(),
            changes: rows
                .into_iter()
                .map(|row| (row.id, OnceCell::new()))
                .collect(),
        })
    }

    pub(crate) fn compare(&self, effect: &Effect) -> Comparison {
        let path = self.root.join(unescaped(effect.path()));
        Comparison {
            before: effect
                .before()
                .and_then(|digest| self.content(&path, digest)),
            after: effect
                .after()
                .and_then(|digest| self.content(&path, digest)),
            effect: effect.clone(),
        }
    }

    fn content(&self, path: &Path, digest: Digest) -> Option<Vec<u8>> {
        let is_it = |content: &Vec<u8>| digest_of(content) == digest;
        if let Some(content) = read_small(path, COMPARED_BYTES_MAX).filter(is_it) {
            return Some(content);
        }
        for (id, change) in &self.changes {
            let Some(change) = change.get_or_init(|| self.files.load_in(id, &self.root).ok())
            else {
                continue;
            };
            if let Some(content) =
                change.stored_content(path, digest, COMPARED_BYTES_MAX, &self.files)
            {
                return Some(content);
            }
        }
        None
    }
}

pub(crate) fn read_small(path: &Path, bytes_max: u64) -> Option<Vec<u8>> {
    let info = path.symlink_metadata().ok()?;
    if info.is_symlink() {
        return Some(path.read_link().ok()?.into_os_string().into_vec());
    }
    if !info.is_file() || info.len() > bytes_max {
        return None;
    }
    let mut content = Vec::new();
    File::open(path)
        .ok()?
        .take(bytes_max)
        .read_to_end(&mut content)
        .ok()?;
    Some(content)
}

/// Reverses the `\xNN` that stands for bytes that are not UTF-8.
fn unescaped(text: &str) -> OsString {
    let mut pieces = text.split("\\x");
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.get(..2).map(|digits| u8::from_str_radix(digits, 16)) {
            Some(Ok(byte)) if !byte.is_ascii() => {
                bytes.push(byte);
                bytes.extend(&piece.as_bytes()[2..]);
            }
            _ => {
                bytes.extend(b"\\x");
                bytes.extend(piece.as_bytes());
            }
        }
    }
    OsString::from_vec(bytes)
}
