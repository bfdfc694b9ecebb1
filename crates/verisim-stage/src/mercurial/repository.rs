//! One Mercurial repository on one side of a change, and the versions of files in its store.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix_object::bstr::ByteSlice;

use super::revlog::Revlog;
use super::shelves::Shelf;
use super::store_names;
use crate::git::{ObjectId, follow, resolved};
use crate::view::Outlook;

/// How many of a file's revisions are hashed in search of some content.
const CANDIDATES_MAX: usize = 256;
/// A copy's source is noted before its text, between two of these.
const METADATA_MARK: &[u8] = b"\x01\n";

pub(crate) struct Repository<'a> {
    pub(super) view: Outlook<'a>,
    pub(crate) top: PathBuf,
    /// The work tree's own `.hg`.
    pub(crate) directory: PathBuf,
    /// The `.hg` that has the store, which is another's after `hg share`.
    pub(crate) shared: PathBuf,
    shelves: OnceCell<Vec<Shelf>>,
}

impl<'a> Repository<'a> {
    /// The repository whose work tree has `top` as its top.
    pub(crate) fn of_work_tree(view: Outlook<'a>, top: &Path) -> Option<Self> {
        let mut directory = top.join(".hg");
        if !view.exists(&directory) {
            return None;
        }
        if !view.is_directory(&directory) {
            directory = resolved(&directory);
        }
        Some(Self::at(view, top, directory))
    }

    /// `directory` is the `.hg` of the work tree at `top`, and may be missing.
    pub(crate) fn at(view: Outlook<'a>, top: &Path, directory: PathBuf) -> Self {
        let shared = match view.read(&directory.join("sharedpath")) {
            Some(text) => resolved(&follow(&directory, &text)),
            None => directory.clone(),
        };
        Self {
            view,
            top: top.into(),
            directory,
            shared,
            shelves: OnceCell::new(),
        }
    }

    /// The id of the revision of the file at `path` that has exactly `content`.
    pub(crate) fn find(&self, path: &Path, content: &[u8]) -> Option<ObjectId> {
        let log = self.file_log(path)?;
        let mut candidates = 0;
        for (number, entry) in log.entries.iter().enumerate().rev() {
            let may_have_metadata =
                entry.parents[0].is_none() || content.starts_with(METADATA_MARK);
            if entry.text_bytes != content.len() && !may_have_metadata {
                continue;
            }
            candidates += 1;
            if candidates > CANDIDATES_MAX {
                break;
            }
            // The hash spares rebuilding a text, but only the text shows that the store is sound.
            let is_likely = entry.text_bytes > content.len() || log.is_text_of(number, content);
            if is_likely && content_of(&log, number).is_some_and(|stored| stored == content) {
                return Some(entry.node.into());
            }
        }
        None
    }

    /// Whether the store can give the revision `id` of the file at `path`.
    pub(crate) fn can_restore(&self, path: &Path, id: ObjectId) -> bool {
        let Some(log) = self.file_log(path) else {
            return false;
        };
        let number = log
            .entries
            .iter()
            .rposition(|entry| entry.node == id.as_bytes());
        number.is_some_and(|number| log.text(number).is_some())
    }

    /// The id and content of the last revision of the file at `path`.
    pub(crate) fn newest(&self, path: &Path) -> Option<(ObjectId, Vec<u8>)> {
        let log = self.file_log(path)?;
        let number = log.entries.len().checked_sub(1)?;
        Some((log.entries[number].node.into(), content_of(&log, number)?))
    }

    /// The patches of the shelves that change the file at `path`.
    pub(crate) fn shelves_with(&self, path: &Path) -> impl Iterator<Item = &Path> {
        let shelves = self
            .shelves()
            .iter()
            .filter(move |shelf| shelf.changes(path));
        shelves.map(|shelf| shelf.file.as_path())
    }

    pub(super) fn shelves(&self) -> &[Shelf] {
        self.shelves
            .get_or_init(|| Shelf::all(self.view, &self.directory))
    }

    pub(super) fn store(&self) -> PathBuf {
        self.shared.join("store")
    }

    /// The features that say how to read the repository.
    pub(super) fn requirements(&self) -> BTreeSet<Vec<u8>> {
        let mut features = BTreeSet::new();
        for file in [
            self.directory.join("requires"),
            self.store().join("requires"),
        ] {
            let text = self.view.read(&file).unwrap_or_default();
            features.extend(text.lines().map(Vec::from));
        }
        features
    }

    pub(super) fn changelog(&self) -> Option<Revlog> {
        let index = self.store().join("00changelog.i");
        Revlog::open(self.view, &index, &index.with_extension("d"))
    }

    fn file_log(&self, path: &Path) -> Option<Revlog> {
        let file = |extension: &[u8]| {
            let name = [b"data/", path.as_os_str().as_bytes(), extension].concat();
            self.store().join(store_names::encode(&name))
        };
        Revlog::open(self.view, &file(b".i"), &file(b".d"))
    }
}

fn content_of(log: &Revlog, number: usize) -> Option<Vec<u8>> {
    let text = log.text(number)?;
    let Some(with_metadata) = text.strip_prefix(METADATA_MARK) else {
        return Some(text);
    };
    let (_, content) = with_metadata.split_once_str(METADATA_MARK)?;
    Some(content.into())
}
