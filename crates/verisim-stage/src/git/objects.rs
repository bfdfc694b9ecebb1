//! A repository's objects on one side of a change.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use gix_hash::ObjectId;
use gix_object::Kind;
use gix_odb::loose;
use gix_pack::Bundle;
use gix_pack::cache::lru::StaticLinkedList;

use super::location::follow;
use crate::view::Outlook;

/// Larger objects are taken on trust, and not read.
const OBJECT_BYTES_MAX: u64 = 64 << 20;

pub(super) struct Objects<'a> {
    view: Outlook<'a>,
    hash: gix_hash::Kind,
    /// The repository's own directory of objects, then its alternates.
    directories: Vec<PathBuf>,
    packs: Vec<Bundle>,
    inflate: RefCell<(gix_zlib::Inflate, Box<StaticLinkedList<64>>)>,
}

impl<'a> Objects<'a> {
    pub(super) fn open(view: Outlook<'a>, directory: PathBuf, hash: gix_hash::Kind) -> Self {
        let alternates = view
            .read(&directory.join("info/alternates"))
            .unwrap_or_default();
        let alternates = alternates
            .split(|&byte| byte == b'\n')
            .filter(|line| !line.is_empty());
        let mut directories: Vec<_> = alternates.map(|line| follow(&directory, line)).collect();
        directories.insert(0, directory);
        let indexes = directories
            .iter()
            .flat_map(|directory| view.list(&directory.join("pack")));
        let open = |index: PathBuf| {
            let index_file = gix_pack::index::File::at(view.file(&index)?, hash).ok()?;
            let pack =
                gix_pack::data::File::at(view.file(&index.with_extension("pack"))?, hash).ok()?;
            Some(Bundle {
                pack,
                index: index_file,
            })
        };
        let packs = indexes
            .filter(|path| path.extension().is_some_and(|end| end == "idx"))
            .filter_map(open)
            .collect();
        Self {
            view,
            hash,
            directories,
            packs,
            inflate: RefCell::default(),
        }
    }

    /// The file that holds `id`.
    pub(super) fn holder(&self, id: ObjectId) -> Option<PathBuf> {
        if id.kind() != self.hash {
            return None;
        }
        let packed = self
            .packs
            .iter()
            .find(|pack| pack.index.lookup(id).is_some());
        packed
            .map(|pack| pack.pack.path().into())
            .or_else(|| self.loose(id))
    }

    pub(super) fn read(&self, id: ObjectId) -> Option<(Kind, Vec<u8>)> {
        if id.kind() != self.hash {
            return None;
        }
        let mut buffer = Vec::new();
        let (inflate, cache) = &mut *self.inflate.borrow_mut();
        if let Some(pack) = self
            .packs
            .iter()
            .find(|pack| pack.index.lookup(id).is_some())
        {
            let entry = pack
                .pack
                .entry(pack.index.pack_offset_at_index(pack.index.lookup(id)?))
                .ok()?;
            (entry.decompressed_size <= OBJECT_BYTES_MAX).then_some(())?;
            let (object, _) = pack.find(&id, &mut buffer, inflate, &mut **cache).ok()??;
            return Some((object.kind, object.data.into()));
        }
        let store = loose::Store::at(self.loose(id)?.parent()?.parent()?, self.hash);
        store
            .try_header(&id)
            .ok()?
            .filter(|(size, _)| *size <= OBJECT_BYTES_MAX)?;
        let object = store.try_find(&id, &mut buffer).ok()??;
        // The command may have written this file, so its name proves nothing.
        (gix_object::compute_hash(self.hash, object.kind, object.data).ok()? == id)
            .then(|| (object.kind, object.data.into()))
    }

    /// Whether git could really produce the blob `id`, of `size` bytes.
    pub(super) fn has_intact(&self, id: ObjectId, size: u64) -> bool {
        let staged = |holder: &Path| {
            !self
                .directories
                .iter()
                .any(|directory| holder.starts_with(directory))
        };
        self.holder(id).is_some_and(|holder| {
            size > OBJECT_BYTES_MAX || !staged(&holder) || self.read(id).is_some()
        })
    }

    /// The objects that `file`, a loose object or a pack, holds.
    pub(super) fn held_by(&self, file: &Path) -> Vec<ObjectId> {
        if let Some(pack) = self
            .packs
            .iter()
            .find(|pack| pack.pack.path() == file || pack.index.path() == file)
        {
            return pack.index.iter().map(|entry| entry.oid).collect();
        }
        let name = |path: Option<&Path>| {
            path.and_then(Path::file_name)
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned()
        };
        Vec::from_iter(ObjectId::from_hex(
            (name(file.parent()) + &name(Some(file))).as_bytes(),
        ))
    }

    pub(super) fn loose_path(directory: &Path, id: ObjectId) -> PathBuf {
        let hex = id.to_string();
        directory.join(&hex[..2]).join(&hex[2..])
    }

    fn loose(&self, id: ObjectId) -> Option<PathBuf> {
        self.directories
            .iter()
            .find_map(|directory| self.view.file(&Self::loose_path(directory, id)))
    }
}
