//! A repository's objects on one side of a change, with those that it borrows from alternates.

use std::cell::{OnceCell, RefCell};
use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use flate2::read::ZlibDecoder;
use gix_hash::ObjectId;
use gix_object::Kind;
use gix_odb::loose;
use gix_pack::Bundle;
use gix_pack::cache::lru::StaticLinkedList;

use super::location::{follow, resolved};
use crate::view::Outlook;

/// Larger objects are taken on trust, and not read.
pub(super) const OBJECT_BYTES_MAX: u64 = 64 << 20;
/// Git follows alternates of alternates so far, and ignores the rest.
const ALTERNATE_DEPTH_MAX: usize = 6;
const DIRECTORIES_MAX: usize = 256;
/// The kind and the length of an object, and a NUL.
const HEADER_BYTES_MAX: u64 = 32;

pub(super) struct Objects<'a> {
    view: Outlook<'a>,
    pub(super) hash: gix_hash::Kind,
    own: PathBuf,
    directories: OnceCell<Vec<PathBuf>>,
    packs: OnceCell<Vec<Bundle>>,
    inflate: OnceCell<RefCell<(gix_zlib::Inflate, Box<StaticLinkedList<64>>)>>,
}

impl<'a> Objects<'a> {
    pub(super) fn new(view: Outlook<'a>, directory: PathBuf, hash: gix_hash::Kind) -> Self {
        Self {
            view,
            hash,
            own: directory,
            directories: OnceCell::new(),
            packs: OnceCell::new(),
            inflate: OnceCell::new(),
        }
    }

    /// The repository's own directory of objects, then its alternates.
    pub(super) fn directories(&self) -> &[PathBuf] {
        self.directories.get_or_init(|| self.find_directories())
    }

    /// The file that holds `id`.
    pub(super) fn holder(&self, id: ObjectId) -> Option<PathBuf> {
        if id.kind() != self.hash {
            return None;
        }
        match self.pack_with(id) {
            Some(pack) => Some(pack.pack.path().into()),
            None => self.loose_file(id),
        }
    }

    pub(super) fn read(&self, id: ObjectId) -> Option<(Kind, Vec<u8>)> {
        if id.kind() != self.hash {
            return None;
        }
        match self.pack_with(id) {
            Some(pack) => self.read_packed(pack, id),
            None => self.read_loose(id),
        }
    }

    /// Whether git could really produce the blob `id`, of `size` bytes.
    pub(super) fn has_intact(&self, id: ObjectId, size: u64) -> bool {
        let Some(holder) = self.holder(id) else {
            return false;
        };
        let is_real = self
            .directories()
            .iter()
            .any(|directory| holder.starts_with(directory));
        if is_real {
            let is_packed = holder.extension().is_some();
            return is_packed || is_whole_loose_object(&holder).unwrap_or(false);
        }
        size > OBJECT_BYTES_MAX || self.read(id).is_some()
    }

    /// The objects that `file`, a loose object or a pack, holds.
    pub(super) fn held_by(&self, file: &Path) -> Vec<ObjectId> {
        for pack in self.packs() {
            if pack.pack.path() == file || pack.index.path() == file {
                return pack.index.iter().map(|entry| entry.oid).collect();
            }
        }
        Vec::from_iter(id_of_loose(file))
    }

    pub(super) fn loose_path(directory: &Path, id: ObjectId) -> PathBuf {
        let hex = id.to_string();
        directory.join(&hex[..2]).join(&hex[2..])
    }

    fn find_directories(&self) -> Vec<PathBuf> {
        let own = if self.view.is_directory(&self.own) {
            self.own.clone()
        } else {
            resolved(&self.own)
        };
        let mut found = Vec::new();
        let mut pending = VecDeque::from([(own, 0)]);
        while let Some((directory, depth)) = pending.pop_front()
            && found.len() < DIRECTORIES_MAX
        {
            if found.contains(&directory) {
                continue;
            }
            if depth < ALTERNATE_DEPTH_MAX {
                for alternate in alternates(self.view, &directory) {
                    pending.push_back((alternate, depth + 1));
                }
            }
            found.push(directory);
        }
        found
    }

    fn packs(&self) -> &[Bundle] {
        self.packs.get_or_init(|| {
            let mut packs = Vec::new();
            for directory in self.directories() {
                for file in self.view.list(&directory.join("pack")) {
                    if file.extension() == Some("idx".as_ref()) {
                        packs.extend(self.open_pack(&file));
                    }
                }
            }
            packs
        })
    }

    fn open_pack(&self, index: &Path) -> Option<Bundle> {
        let data = self.view.file(&index.with_extension("pack"))?;
        let index = gix_pack::index::File::at(self.view.file(index)?, self.hash).ok()?;
        let pack = gix_pack::data::File::at(data, self.hash).ok()?;
        // A pack that is cut short ends otherwise than its index says, and git refuses all of it.
        (pack.checksum() == index.pack_checksum()).then_some(Bundle { index, pack })
    }

    fn pack_with(&self, id: ObjectId) -> Option<&Bundle> {
        let mut packs = self.packs().iter();
        packs.find(|pack| pack.index.lookup(id).is_some())
    }

    fn read_packed(&self, pack: &Bundle, id: ObjectId) -> Option<(Kind, Vec<u8>)> {
        let offset = pack.index.pack_offset_at_index(pack.index.lookup(id)?);
        if pack.pack.entry(offset).ok()?.decompressed_size > OBJECT_BYTES_MAX {
            return None;
        }
        let mut buffer = Vec::new();
        let (inflate, cache) = &mut *self.inflate.get_or_init(RefCell::default).borrow_mut();
        let (object, _) = pack.find(&id, &mut buffer, inflate, &mut **cache).ok()??;
        Some((object.kind, object.data.into()))
    }

    fn read_loose(&self, id: ObjectId) -> Option<(Kind, Vec<u8>)> {
        let file = self.loose_file(id)?;
        let store = loose::Store::at(file.parent()?.parent()?, self.hash);
        let (size, _) = store.try_header(&id).ok()??;
        if size > OBJECT_BYTES_MAX {
            return None;
        }
        let mut buffer = Vec::new();
        let object = store.try_find(&id, &mut buffer).ok()??;
        // The command may have written this file, so its name proves nothing.
        if gix_object::compute_hash(self.hash, object.kind, object.data).ok()? != id {
            return None;
        }
        Some((object.kind, object.data.into()))
    }

    fn loose_file(&self, id: ObjectId) -> Option<PathBuf> {
        let mut directories = self.directories().iter();
        directories.find_map(|directory| self.view.file(&Self::loose_path(directory, id)))
    }
}

/// A crash or a full disk leaves git's newest objects empty or cut short. Zlib's own checksum shows that, and costs
/// less than the hash that found the object.
fn is_whole_loose_object(file: &Path) -> io::Result<bool> {
    let mut object = BufReader::new(ZlibDecoder::new(File::open(file)?));
    let mut header = Vec::new();
    object
        .by_ref()
        .take(HEADER_BYTES_MAX)
        .read_until(0, &mut header)?;
    let length = io::copy(&mut object, &mut io::sink())?;
    Ok(header.ends_with(format!(" {length}\0").as_bytes()))
}

/// Each line that is no comment is a path, which may be relative to `directory` and may be quoted.
fn alternates(view: Outlook<'_>, directory: &Path) -> Vec<PathBuf> {
    let text = view
        .read(&directory.join("info/alternates"))
        .unwrap_or_default();
    let mut paths = Vec::new();
    for line in text.split(|&byte| byte == b'\n').take(DIRECTORIES_MAX) {
        if line.is_empty() || line.starts_with(b"#") {
            continue;
        }
        if let Ok((path, _)) = gix_quote::ansi_c::undo(line.into()) {
            paths.push(resolved(&follow(directory, &path)));
        }
    }
    paths
}

fn id_of_loose(file: &Path) -> Option<ObjectId> {
    let start = file.parent()?.file_name()?.as_encoded_bytes();
    let rest = file.file_name()?.as_encoded_bytes();
    ObjectId::from_hex(&[start, rest].concat()).ok()
}
