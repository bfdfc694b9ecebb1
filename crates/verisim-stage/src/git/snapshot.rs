//! One repository on one side of a change, and what git could restore from it.
//!
//! Each part is read when first needed, so an ordinary edit costs a few lookups in any repository.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BinaryHeap, HashMap, HashSet};
use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use gix_hash::ObjectId;
use gix_object::{CommitRef, Kind, TagRefIter, TreeRefIter};

use super::config;
use super::location::Location;
use super::objects::Objects;
use super::refs::{self, Tip, TipKind};
use crate::state::for_each_chunk;
use crate::view::Outlook;

/// Walks stop here, and what they have not found by then counts as not restorable.
const WALKED_OBJECTS_MAX: usize = 2_000_000;
/// How many tips are searched under a file's own path before all of history is.
const LIKELY_TIPS_MAX: usize = 64;
/// How much older than its parent a commit may claim to be.
const CLOCK_SKEW_SECONDS: i64 = 7 * 24 * 3600;
const TAG_DEPTH_MAX: usize = 8;

pub(crate) struct Snapshot<'a> {
    view: Outlook<'a>,
    pub(crate) location: Location,
    hash: gix_hash::Kind,
    objects: Objects<'a>,
    head: OnceCell<Option<ObjectId>>,
    auto_merge: OnceCell<Option<ObjectId>>,
    tips: OnceCell<Vec<Tip>>,
    likely_trees: OnceCell<Vec<ObjectId>>,
    index: OnceCell<BTreeMap<PathBuf, ObjectId>>,
    indexed: OnceCell<HashSet<ObjectId>>,
    reachable: OnceCell<HashSet<ObjectId>>,
    trees: RefCell<HashMap<ObjectId, Rc<Listing>>>,
    ancestry: RefCell<Option<Ancestry>>,
}

/// The commits known to be reachable, and the newest whose parents are still to be visited.
type Ancestry = (HashSet<ObjectId>, BinaryHeap<(i64, ObjectId)>);

/// Each name's object, and whether that is a tree. Submodules and symbolic links are left out.
type Listing = HashMap<Vec<u8>, (ObjectId, bool)>;

pub(crate) struct Commit {
    pub(crate) id: ObjectId,
    tree: ObjectId,
    pub(crate) parents: Vec<ObjectId>,
    seconds: i64,
}

/// A version of a file that a commit or the index brings in.
pub(crate) struct Version {
    pub(crate) path: PathBuf,
    pub(crate) blob: ObjectId,
    pub(crate) previous: Option<ObjectId>,
}

impl<'a> Snapshot<'a> {
    pub(crate) fn open(view: Outlook<'a>, location: Location) -> Self {
        let settings = view
            .read(&location.common.join("config"))
            .and_then(|text| config::parse(&text));
        let long = settings
            .iter()
            .flatten()
            .any(|(name, value)| name == "extensions.objectformat" && value == "sha256");
        let hash = if long {
            gix_hash::Kind::Sha256
        } else {
            gix_hash::Kind::Sha1
        };
        let objects = Objects::open(view, location.common.join("objects"), hash);
        let (head, auto_merge, tips, likely_trees, index, indexed, reachable, trees, ancestry) =
            Default::default();
        Self {
            view,
            location,
            hash,
            objects,
            head,
            auto_merge,
            tips,
            likely_trees,
            index,
            indexed,
            reachable,
            trees,
            ancestry,
        }
    }

    /// The id that git would give to the `size` bytes of `content`.
    pub(crate) fn blob_id(&self, content: impl Read, size: u64) -> Option<ObjectId> {
        let mut hasher = gix_hash::hasher(self.hash);
        hasher.update(&gix_object::encode::loose_header(Kind::Blob, size));
        for_each_chunk(content, size, |chunk| hasher.update(chunk)).ok()?;
        hasher.try_finalize().ok()
    }

    /// The file that holds `id`, whether or not anything leads to it.
    pub(crate) fn holder(&self, id: ObjectId) -> Option<PathBuf> {
        self.objects.holder(id)
    }

    pub(crate) fn loose_path(&self, id: ObjectId) -> PathBuf {
        Objects::loose_path(&self.location.common.join("objects"), id)
    }

    pub(crate) fn held_by(&self, file: &Path) -> Vec<ObjectId> {
        self.objects.held_by(file)
    }

    pub(crate) fn blob(&self, id: ObjectId) -> Option<Vec<u8>> {
        self.objects
            .read(id)
            .filter(|(kind, _)| *kind == Kind::Blob)
            .map(|(_, content)| content)
    }

    /// Whether a ref, a reflog, the stash or an index leads to `blob`, which was last seen at `path`.
    pub(crate) fn can_restore(&self, blob: ObjectId, size: u64, path: &Path) -> bool {
        self.objects.has_intact(blob, size)
            && (self.at_head(path) == Some(blob)
                || self
                    .likely_trees()
                    .iter()
                    .any(|tree| self.lookup(*tree, path) == Some(blob))
                || self.indexed().contains(&blob)
                || self.reachable().contains(&blob))
    }

    pub(crate) fn at_head(&self, path: &Path) -> Option<ObjectId> {
        let tree = self
            .head
            .get_or_init(|| Some(self.commit(refs::head(self.view, &self.location)?)?.tree));
        self.lookup((*tree)?, path)
    }

    /// What the last merge that stopped put at `path`.
    pub(crate) fn auto_merged(&self, path: &Path) -> Option<ObjectId> {
        self.lookup(
            (*self
                .auto_merge
                .get_or_init(|| refs::auto_merge(self.view, &self.location)))?,
            path,
        )
    }

    pub(crate) fn tips(&self) -> &[Tip] {
        self.tips
            .get_or_init(|| refs::tips(self.view, &self.location.common))
    }

    /// This work tree's index.
    pub(crate) fn index(&self) -> &BTreeMap<PathBuf, ObjectId> {
        self.index.get_or_init(|| {
            self.read_index(&self.location.own.join("index"))
                .unwrap_or_default()
        })
    }

    fn open_index(&self, path: &Path) -> Option<gix_index::File> {
        gix_index::File::at(self.view.file(path)?, self.hash, true, Default::default()).ok()
    }

    fn read_index(&self, path: &Path) -> Option<BTreeMap<PathBuf, ObjectId>> {
        let index = self.open_index(path)?;
        let is_file = |entry: &&gix_index::Entry| {
            [
                gix_index::entry::Mode::FILE,
                gix_index::entry::Mode::FILE_EXECUTABLE,
            ]
            .contains(&entry.mode)
        };
        let files = index.entries().iter().filter(is_file);
        Some(
            files
                .map(|entry| (OsStr::from_bytes(entry.path(&index)).into(), entry.id))
                .collect(),
        )
    }

    /// All but the times and sizes, which git refreshes.
    pub(crate) fn index_entries(&self, path: &Path) -> Option<Vec<impl Eq + use<>>> {
        let index = self.open_index(path)?;
        let describe = |entry: &gix_index::Entry| {
            (
                entry.path(&index).to_vec(),
                entry.id,
                entry.mode.bits(),
                entry.flags.bits(),
            )
        };
        Some(index.entries().iter().map(describe).collect())
    }

    /// The blobs in any work tree's index.
    pub(crate) fn indexed(&self) -> &HashSet<ObjectId> {
        self.indexed.get_or_init(|| {
            let others = refs::work_trees(self.view, &self.location.common)
                .into_iter()
                .filter(|own| *own != self.location.own);
            let others = others
                .filter_map(|own| self.read_index(&own.join("index")))
                .flat_map(BTreeMap::into_values);
            others.chain(self.index().values().copied()).collect()
        })
    }

    /// Every object that a tip leads to.
    pub(crate) fn reachable(&self) -> &HashSet<ObjectId> {
        self.reachable
            .get_or_init(|| self.reachable_from(self.tips().iter().map(|tip| tip.id).collect()))
    }

    pub(crate) fn reachable_from(&self, mut pending: Vec<ObjectId>) -> HashSet<ObjectId> {
        let mut seen: HashSet<ObjectId> = HashSet::new();
        while let Some(id) = pending.pop().filter(|_| seen.len() < WALKED_OBJECTS_MAX) {
            let Some((kind, data)) = seen.insert(id).then(|| self.objects.read(id)).flatten()
            else {
                continue;
            };
            match kind {
                Kind::Tree => self
                    .listing(&data)
                    .into_values()
                    .for_each(|(child, is_tree)| match is_tree {
                        true => pending.push(child),
                        false => drop(seen.insert(child)),
                    }),
                Kind::Commit | Kind::Tag => {
                    if let Some(commit) = self.commit(id) {
                        pending.extend(commit.parents.into_iter().chain([commit.id, commit.tree]));
                    }
                }
                Kind::Blob => {}
            }
        }
        seen
    }

    /// Whether a tip leads to `commit`. Only history newer than it is walked.
    pub(crate) fn reaches(&self, commit: &Commit) -> bool {
        let mut ancestry = self.ancestry.borrow_mut();
        let (seen, frontier) = ancestry.get_or_insert_with(|| {
            let distinct: HashSet<ObjectId> = self.tips().iter().map(|tip| tip.id).collect();
            distinct
                .into_iter()
                .filter_map(|id| self.commit(id))
                .map(|tip| (tip.id, (tip.seconds, tip.id)))
                .unzip()
        });
        while !seen.contains(&commit.id)
            && frontier.peek().is_some_and(|(seconds, _)| {
                seconds.saturating_add(CLOCK_SKEW_SECONDS) >= commit.seconds
            })
            && let Some((_, next)) = frontier.pop()
        {
            let parents = self
                .commit(next)
                .into_iter()
                .flat_map(|next| next.parents)
                .filter_map(|id| self.commit(id));
            frontier.extend(
                parents
                    .filter(|parent| seen.insert(parent.id))
                    .map(|parent| (parent.seconds, parent.id)),
            );
        }
        seen.contains(&commit.id)
    }

    /// The commit that `id` is, or that it tags.
    pub(crate) fn commit(&self, mut id: ObjectId) -> Option<Commit> {
        for _ in 0..TAG_DEPTH_MAX {
            match self.objects.read(id)? {
                (Kind::Tag, data) => {
                    id = TagRefIter::from_bytes(&data, self.hash).target_id().ok()?
                }
                (Kind::Commit, data) => {
                    let commit = CommitRef::from_bytes(&data, self.hash).ok()?;
                    let seconds = commit
                        .committer()
                        .map_or(0, |committer| committer.seconds());
                    return Some(Commit {
                        id,
                        tree: commit.tree(),
                        parents: commit.parents().collect(),
                        seconds,
                    });
                }
                _ => break,
            }
        }
        None
    }

    /// The files of `commit` that differ from its first parent's.
    pub(crate) fn introduced_by(&self, commit: &Commit) -> Vec<Version> {
        let parent = commit
            .parents
            .first()
            .and_then(|parent| self.commit(*parent))
            .map(|parent| parent.tree);
        let (mut versions, mut pending) = (Vec::new(), vec![(PathBuf::new(), commit.tree, parent)]);
        while let Some((directory, tree, earlier)) = pending.pop() {
            let earlier = earlier.map(|tree| self.tree(tree)).unwrap_or_default();
            for (name, &(id, is_tree)) in self.tree(tree).iter() {
                let previous = earlier
                    .get(name)
                    .filter(|old| old.1 == is_tree)
                    .map(|old| old.0);
                let path = directory.join(OsStr::from_bytes(name));
                match is_tree {
                    _ if previous == Some(id)
                        || versions.len() + pending.len() > WALKED_OBJECTS_MAX => {}
                    true => pending.push((path, id, previous)),
                    false => versions.push(Version {
                        path,
                        blob: id,
                        previous,
                    }),
                }
            }
        }
        versions
    }

    /// The stash keeps the index and untracked files in its commit's parents.
    fn likely_trees(&self) -> &[ObjectId] {
        self.likely_trees.get_or_init(|| {
            let mut seen = HashSet::new();
            let tips = self
                .tips()
                .iter()
                .filter(|tip| seen.insert(tip.id))
                .take(LIKELY_TIPS_MAX);
            let parents = |tip: &Tip| {
                self.commit(tip.id)
                    .filter(|_| tip.kind == TipKind::Stash)
                    .map(|stash| stash.parents)
            };
            let commits =
                tips.flat_map(|tip| [tip.id].into_iter().chain(parents(tip).unwrap_or_default()));
            commits
                .filter_map(|id| Some(self.commit(id)?.tree))
                .collect()
        })
    }

    fn lookup(&self, tree: ObjectId, path: &Path) -> Option<ObjectId> {
        let step = |(id, is_tree): (ObjectId, bool), name: &OsStr| {
            is_tree
                .then(|| self.tree(id))?
                .get(name.as_bytes())
                .copied()
        };
        path.iter()
            .try_fold((tree, true), step)
            .filter(|(_, is_tree)| !is_tree)
            .map(|(id, _)| id)
    }

    fn tree(&self, id: ObjectId) -> Rc<Listing> {
        let read = || {
            self.objects
                .read(id)
                .map(|(_, data)| self.listing(&data))
                .unwrap_or_default()
                .into()
        };
        self.trees
            .borrow_mut()
            .entry(id)
            .or_insert_with(read)
            .clone()
    }

    fn listing(&self, tree: &[u8]) -> Listing {
        let entries = TreeRefIter::from_bytes(tree, self.hash).map_while(Result::ok);
        let kept = entries.filter(|entry| entry.mode.is_tree() || entry.mode.is_blob());
        kept.map(|entry| {
            (
                entry.filename.to_vec(),
                (entry.oid.into(), entry.mode.is_tree()),
            )
        })
        .collect()
    }
}
