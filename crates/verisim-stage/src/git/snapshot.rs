//! One repository on one side of a change, and which blobs git could restore from it.
//!
//! Each part is read when first needed, so an ordinary edit costs a few lookups in any repository.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::SystemTime;

use gix_hash::ObjectId;
use gix_object::Kind;
use verisim_gate::{Digest, Places};

use super::ancestry::Ancestry;
use super::config;
use super::expiry::Expiry;
use super::graph::{Commit, Graph, Reachable, Version};
use super::index_file::IndexFile;
use super::location::Location;
use super::objects::Objects;
use super::refs::Refs;
use super::settings::Settings;
use super::tips::{Reach, Tip, TipKind, Tips};
use crate::state::for_each_chunk;
use crate::view::Outlook;

/// How many tips are searched under a file's own path before all of history is.
const LIKELY_TIPS_MAX: usize = 64;

pub(crate) struct Snapshot<'a> {
    pub(crate) location: Location,
    view: Outlook<'a>,
    places: Option<&'a Places>,
    earlier: Option<Rc<Self>>,
    refs: Refs<'a>,
    graph: Graph<'a>,
    known: Known<'a>,
}

/// What has been read so far.
#[derive(Default)]
struct Known<'a> {
    settings: OnceCell<Settings<'a>>,
    blob_ids: RefCell<HashMap<Digest, ObjectId>>,
    head: OnceCell<Option<Commit>>,
    auto_merge: OnceCell<Option<ObjectId>>,
    tips: OnceCell<Tips>,
    likely_commits: OnceCell<Vec<Commit>>,
    index_file: OnceCell<Option<IndexFile>>,
    index: OnceCell<BTreeMap<PathBuf, ObjectId>>,
    indexed: OnceCell<HashSet<ObjectId>>,
    reachable: OnceCell<Reachable>,
    ancestries: RefCell<HashMap<Reach, Ancestry>>,
}

impl<'a> Snapshot<'a> {
    pub(crate) fn open(view: Outlook<'a>, location: Location) -> Self {
        // Git takes the format from this one file, without its includes.
        let text = view.read(&location.common.join("config"));
        let format = config::parse(&text.unwrap_or_default()).unwrap_or_default();
        let hash = match config::last(&format, "extensions.objectformat") {
            Some("sha256") => gix_hash::Kind::Sha256,
            _ => gix_hash::Kind::Sha1,
        };
        let ref_format = config::last(&format, "extensions.refstorage");
        Self {
            view,
            places: None,
            earlier: None,
            refs: Refs::new(view, location.clone(), ref_format),
            graph: Graph::new(Objects::new(view, location.common.join("objects"), hash)),
            known: Known::default(),
            location,
        }
    }

    /// Adds the settings of the user and the system.
    pub(crate) fn for_user(mut self, places: &'a Places) -> Self {
        self.places = Some(places);
        self
    }

    /// Adds the repository as it was before the change, by which new reflog entries are known.
    pub(crate) fn following(mut self, earlier: Rc<Self>) -> Self {
        self.earlier = Some(earlier);
        self
    }

    pub(crate) fn settings(&self) -> &Settings<'a> {
        self.known
            .settings
            .get_or_init(|| Settings::read(&self.refs, self.places))
    }

    pub(super) fn objects(&self) -> &Objects<'a> {
        &self.graph.objects
    }

    /// The id that git would give to the `size` bytes of `content`.
    pub(crate) fn blob_id(&self, content: impl Read, size: u64) -> Option<ObjectId> {
        let mut hasher = gix_hash::hasher(self.graph.objects.hash);
        hasher.update(&gix_object::encode::loose_header(Kind::Blob, size));
        for_each_chunk(content, size, |chunk| hasher.update(chunk)).ok()?;
        hasher.try_finalize().ok()
    }

    /// The same for content with this `digest`, which is hashed only once however often it is asked about.
    pub(crate) fn blob_id_once(
        &self,
        digest: Digest,
        content: impl Read,
        size: u64,
    ) -> Option<ObjectId> {
        if let Some(known) = self.known.blob_ids.borrow().get(&digest) {
            return Some(*known);
        }
        let id = self.blob_id(content, size)?;
        self.known.blob_ids.borrow_mut().insert(digest, id);
        Some(id)
    }

    /// The repository's own directory of objects, then those that it borrows from.
    pub(crate) fn object_directories(&self) -> &[PathBuf] {
        self.graph.objects.directories()
    }

    /// The file that holds `id`, whether or not anything leads to it.
    pub(crate) fn holder(&self, id: ObjectId) -> Option<PathBuf> {
        self.graph.objects.holder(id)
    }

    pub(crate) fn has_intact(&self, blob: ObjectId, size: u64) -> bool {
        self.graph.objects.has_intact(blob, size)
    }

    pub(crate) fn loose_path(&self, id: ObjectId) -> PathBuf {
        Objects::loose_path(&self.location.common.join("objects"), id)
    }

    /// The objects that `file`, a loose object or a pack, holds.
    pub(crate) fn held_by(&self, file: &Path) -> Vec<ObjectId> {
        self.graph.objects.held_by(file)
    }

    pub(crate) fn blob(&self, id: ObjectId) -> Option<Vec<u8>> {
        match self.graph.objects.read(id)? {
            (Kind::Blob, content) => Some(content),
            _ => None,
        }
    }

    /// The commit that `id` is, or that it tags.
    pub(crate) fn commit(&self, id: ObjectId) -> Option<Commit> {
        self.graph.commit(id)
    }

    /// The commit as it is stored, with its message.
    pub(crate) fn commit_text(&self, id: ObjectId) -> Option<Vec<u8>> {
        self.graph.objects.read(id).map(|(_, text)| text)
    }

    /// The files of `commit` that differ from its first parent's.
    pub(crate) fn introduced_by(&self, commit: &Commit) -> Vec<Version> {
        self.graph.introduced_by(commit)
    }

    pub(super) fn files_of(&self, commit: &Commit) -> Vec<Version> {
        self.graph.differing(commit, None)
    }

    /// The files that `commit` has otherwise than `base`, or has no more.
    pub(super) fn differences(
        &self,
        commit: &Commit,
        base: Option<Commit>,
    ) -> Vec<(PathBuf, Option<ObjectId>)> {
        let mut paths = Vec::new();
        if let Some(base) = &base {
            paths.extend(self.graph.differing(base, self.commit(commit.id)));
        }
        paths.extend(self.graph.differing(commit, base));
        let now = |version: Version| (version.path.clone(), self.in_commit(commit, &version.path));
        paths.into_iter().map(now).collect()
    }

    pub(super) fn head_id(&self) -> Option<ObjectId> {
        self.refs.resolve("HEAD")
    }

    pub(crate) fn in_commit(&self, commit: &Commit, path: &Path) -> Option<ObjectId> {
        self.graph.lookup(commit.tree, path)
    }

    pub(crate) fn at_head(&self, path: &Path) -> Option<ObjectId> {
        let head = self.known.head.get_or_init(|| self.commit(self.head_id()?));
        self.in_commit(head.as_ref()?, path)
    }

    /// What the last merge that stopped put at `path`.
    pub(crate) fn auto_merged(&self, path: &Path) -> Option<ObjectId> {
        let tree = self
            .known
            .auto_merge
            .get_or_init(|| self.refs.resolve("AUTO_MERGE"));
        self.graph.lookup((*tree)?, path)
    }

    /// Whether a ref, an unexpired reflog entry, the stash or an index leads to `blob`, which was last seen at `path`.
    pub(crate) fn can_restore(&self, blob: ObjectId, size: u64, path: &Path) -> bool {
        if !self.has_intact(blob, size) {
            return false;
        }
        self.at_head(path) == Some(blob)
            || self.likely_holders(blob, path).next().is_some()
            || self.indexed().contains(&blob)
            || self.reachable().contains(blob)
    }

    /// Whether a branch or a tag is known to have `blob` at `path`. Only the likely commits are searched.
    pub(crate) fn is_on_a_ref(&self, blob: ObjectId, path: &Path) -> bool {
        if self.at_head(path) == Some(blob) {
            return true;
        }
        let mut holders = self.likely_holders(blob, path);
        holders.any(|commit| self.reaches(commit, Reach::Refs))
    }

    /// Whether one of the tips within `reach` leads to `commit`.
    pub(crate) fn reaches(&self, commit: &Commit, reach: Reach) -> bool {
        let mut ancestries = self.known.ancestries.borrow_mut();
        let ancestry = ancestries
            .entry(reach)
            .or_insert_with(|| Ancestry::of(self.tip_ids(reach).collect()));
        ancestry.reaches(commit, &self.graph)
    }

    pub(crate) fn reachable_from(&self, tips: impl Iterator<Item = ObjectId>) -> Reachable {
        self.graph.reachable_from(tips.collect())
    }

    /// Those of all work trees, with the reflog entries that have expired.
    pub(crate) fn tips(&self) -> &[Tip] {
        &self.read_tips().list
    }

    pub(crate) fn tip_ids(&self, reach: Reach) -> impl Iterator<Item = ObjectId> {
        let tips = self.tips().iter();
        tips.filter(move |tip| tip.is_within(reach))
            .map(|tip| tip.id)
    }

    /// Whether it has refs in a damaged table, or in a format that is not known.
    pub(crate) fn has_unreadable_refs(&self) -> bool {
        self.read_tips().is_partial
    }

    /// This work tree's index, unless that is missing or damaged.
    pub(crate) fn index_file(&self) -> Option<&IndexFile> {
        let file = self
            .known
            .index_file
            .get_or_init(|| self.read_index(&self.location.own));
        file.as_ref()
    }

    /// The regular files in this work tree's index.
    pub(crate) fn index(&self) -> &BTreeMap<PathBuf, ObjectId> {
        self.known.index.get_or_init(|| {
            let files = self.index_file().into_iter().flat_map(IndexFile::files);
            files.map(|(path, blob)| (path.into(), blob)).collect()
        })
    }

    /// The blobs in any work tree's index.
    pub(crate) fn indexed(&self) -> &HashSet<ObjectId> {
        self.known.indexed.get_or_init(|| {
            let mut blobs: HashSet<ObjectId> = self.index().values().copied().collect();
            for directory in self.refs.directories() {
                if directory != self.location.own
                    && let Some(index) = self.read_index(&directory)
                {
                    blobs.extend(index.files().map(|(_, blob)| blob));
                }
            }
            blobs
        })
    }

    fn read_index(&self, directory: &Path) -> Option<IndexFile> {
        IndexFile::read(self.view, &directory.join("index"), self.graph.objects.hash)
    }

    fn read_tips(&self) -> &Tips {
        self.known.tips.get_or_init(|| {
            let expiry = Expiry::new(&self.settings().in_force, SystemTime::now());
            let earlier = self.earlier.as_deref().map(Self::read_tips);
            Tips::read(&self.refs, &expiry, earlier)
        })
    }

    fn reachable(&self) -> &Reachable {
        let walk = || self.reachable_from(self.tip_ids(Reach::Unexpired));
        self.known.reachable.get_or_init(walk)
    }

    fn likely_holders(&self, blob: ObjectId, path: &Path) -> impl Iterator<Item = &Commit> {
        let commits = self
            .known
            .likely_commits
            .get_or_init(|| self.find_likely_commits());
        commits
            .iter()
            .filter(move |commit| self.in_commit(commit, path) == Some(blob))
    }

    fn find_likely_commits(&self) -> Vec<Commit> {
        let mut seen = HashSet::new();
        let mut commits = Vec::new();
        for tip in self.tips() {
            if seen.len() == LIKELY_TIPS_MAX {
                break;
            }
            if !tip.is_within(Reach::Unexpired) || !seen.insert(tip.id) {
                continue;
            }
            let Some(commit) = self.commit(tip.id) else {
                continue;
            };
            // The stash keeps the index and untracked files in its commit's parents.
            if tip.kind == TipKind::Stash {
                commits.extend(commit.parents.iter().filter_map(|id| self.commit(*id)));
            }
            commits.push(commit);
        }
        commits
    }
}
