//! A revlog of version 1: an index of 64-byte entries, and for each a compressed text or delta.
//!
//! A small revlog has each revision's data after its entry, and a large one in a second file.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::Path;

use flate2::read::ZlibDecoder;
use ring::digest::{Context, SHA1_FOR_LEGACY_USE_ONLY};

use crate::fields::Fields;
use crate::view::Outlook;

/// A larger text or chunk is not read.
const TEXT_BYTES_MAX: usize = 64 << 20;
/// Bounds the time that a long chain of deltas on a large text takes.
const COPIED_BYTES_MAX: usize = 4 << 30;
const ENTRY_BYTES: usize = 64;
const NO_REVISION: usize = u32::MAX as usize;
const INLINE_FLAG: u8 = 1;
const GENERAL_DELTA_FLAG: u8 = 2;

/// The hash of a revision's parents and text.
pub(super) type Node = [u8; 20];

#[derive(Default)]
pub(super) struct Revlog {
    pub(super) entries: Vec<Entry>,
    data: Option<File>,
    /// Whether a delta builds on its entry's `base`, and not on the revision before it.
    has_general_deltas: bool,
}

pub(super) struct Entry {
    pub(super) node: Node,
    pub(super) parents: [Option<usize>; 2],
    /// The number of the changeset that brought it.
    pub(super) changeset: usize,
    pub(super) text_bytes: usize,
    base: usize,
    offset: u64,
    chunk_bytes: usize,
}

impl Revlog {
    /// A missing one is empty. `None` if it is damaged, or of another version.
    pub(super) fn open(view: Outlook<'_>, index: &Path, data: &Path) -> Option<Self> {
        if !view.exists(index) {
            return Some(Self::default());
        }
        let bytes = view.read(index)?;
        let flags = match bytes[..] {
            [] => return Some(Self::default()),
            [0, flags, 0, 1, ..] => flags,
            _ => return None,
        };
        let is_inline = flags & INLINE_FLAG != 0;
        let mut fields = Fields::new(&bytes);
        let mut entries = Vec::new();
        while !fields.is_empty() {
            let number = entries.len();
            let mut entry = Entry::parse(fields.bytes(ENTRY_BYTES)?, number)?;
            if is_inline {
                entry.offset += ((number + 1) * ENTRY_BYTES) as u64;
                fields.bytes(entry.chunk_bytes)?;
            }
            entries.push(entry);
        }
        Some(Self {
            entries,
            data: view.open(if is_inline { index } else { data }),
            has_general_deltas: flags & GENERAL_DELTA_FLAG != 0,
        })
    }

    pub(super) fn numbers(&self) -> HashMap<Node, usize> {
        let entries = self.entries.iter().enumerate();
        entries
            .map(|(number, entry)| (entry.node, number))
            .collect()
    }

    /// Whether `text` is that of revision `number`, by its hash.
    pub(super) fn is_text_of(&self, number: usize, text: &[u8]) -> bool {
        let entry = &self.entries[number];
        let mut parents = entry.parents.map(|parent| match parent {
            Some(parent) => self.entries[parent].node,
            None => Node::default(),
        });
        parents.sort();
        let mut hash = Context::new(&SHA1_FOR_LEGACY_USE_ONLY);
        hash.update(parents.as_flattened());
        hash.update(text);
        hash.finish().as_ref() == entry.node
    }

    /// `None` unless the text can be rebuilt, and has its hash.
    pub(super) fn text(&self, number: usize) -> Option<Vec<u8>> {
        let mut deltas = Vec::new();
        let mut first = number;
        while let Some(earlier) = self.delta_base(first) {
            deltas.push(first);
            first = earlier;
        }
        let mut text = decompress(&self.chunk(first)?)?;
        let mut bytes_left = COPIED_BYTES_MAX;
        for delta in deltas.into_iter().rev() {
            text = patch(&text, &decompress(&self.chunk(delta)?)?)?;
            bytes_left = bytes_left.checked_sub(text.len())?;
        }
        self.is_text_of(number, &text).then_some(text)
    }

    /// Whether revision `number` is stored byte for byte as `other` stores its own, on the same base.
    pub(super) fn stores_as(&self, number: usize, other: &Self, other_number: usize) -> bool {
        let base = self.delta_base(number).map(|base| self.entries[base].node);
        let other_base = other
            .delta_base(other_number)
            .map(|base| other.entries[base].node);
        let chunk = self.chunk(number);
        base == other_base && chunk.is_some() && chunk == other.chunk(other_number)
    }

    /// `None` for a revision that is stored whole.
    fn delta_base(&self, number: usize) -> Option<usize> {
        let base = self.entries[number].base;
        if base >= number {
            None
        } else if self.has_general_deltas {
            Some(base)
        } else {
            Some(number - 1)
        }
    }

    fn chunk(&self, number: usize) -> Option<Vec<u8>> {
        let entry = &self.entries[number];
        if entry.chunk_bytes > TEXT_BYTES_MAX {
            return None;
        }
        let mut chunk = vec![0; entry.chunk_bytes];
        self.data
            .as_ref()?
            .read_exact_at(&mut chunk, entry.offset)
            .ok()?;
        Some(chunk)
    }
}

impl Entry {
    fn parse(bytes: &[u8], number: usize) -> Option<Self> {
        let mut fields = Fields::new(bytes);
        let offset = fields.number(6)?;
        let _flags = fields.bytes(2)?;
        let chunk_bytes = fields.size(4)?;
        let text_bytes = fields.size(4)?;
        let base = fields.size(4)?;
        let changeset = fields.size(4)?;
        let parents = [fields.size(4)?, fields.size(4)?];
        if parents
            .iter()
            .any(|&parent| parent != NO_REVISION && parent >= number)
        {
            return None;
        }
        Some(Self {
            node: fields.bytes(size_of::<Node>())?.try_into().ok()?,
            parents: parents.map(|parent| (parent != NO_REVISION).then_some(parent)),
            changeset,
            text_bytes,
            base,
            // The file's header takes the place of the first offset.
            offset: if number == 0 { 0 } else { offset },
            chunk_bytes,
        })
    }
}

/// The first byte tells the method.
fn decompress(chunk: &[u8]) -> Option<Vec<u8>> {
    let decoder: Box<dyn Read> = match chunk {
        [] | [0, ..] => return Some(chunk.into()),
        [b'u', plain @ ..] => return Some(plain.into()),
        [b'x', ..] => Box::new(ZlibDecoder::new(chunk)),
        [0x28, ..] => Box::new(zstd::Decoder::with_buffer(chunk).ok()?),
        _ => return None,
    };
    // What is cut off here fails the check of its hash.
    let mut plain = Vec::new();
    decoder
        .take(TEXT_BYTES_MAX as u64)
        .read_to_end(&mut plain)
        .ok()?;
    Some(plain)
}

/// A delta is a list of ranges of the old text, each with what replaces it.
fn patch(old: &[u8], delta: &[u8]) -> Option<Vec<u8>> {
    let mut fields = Fields::new(delta);
    let mut new = Vec::with_capacity(old.len());
    let mut position = 0;
    while !fields.is_empty() {
        let start = fields.size(4)?;
        new.extend(old.get(position..start)?);
        position = fields.size(4)?;
        let length = fields.size(4)?;
        new.extend(fields.bytes(length)?);
        if position < start || new.len() > TEXT_BYTES_MAX {
            return None;
        }
    }
    new.extend(old.get(position..)?);
    Some(new)
}
