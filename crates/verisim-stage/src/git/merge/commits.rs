//! Puts a command's new commits on top of those that somebody else has made on the same branch meanwhile.
//!
//! That is what they would be had the command run a moment later. It is done only for plain, unsigned commits, and only
//! if the two sides have changed different files.

use std::collections::BTreeMap;
use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use gix_hash::ObjectId;
use gix_object::tree::EntryMode;
use gix_object::{CommitRef, Kind, Tree, TreeRefIter, WriteTo};

use super::entries::Sides;
use crate::git::objects::Objects;

const COMMITS_MAX: usize = 64;
const TREE_DEPTH_MAX: usize = 200;

type Child = (EntryMode, ObjectId);

/// Makes objects from those of both sides.
pub(super) struct Writer<'a> {
    objects: &'a Objects<'a>,
    made: BTreeMap<ObjectId, (Kind, Vec<u8>)>,
}

impl<'a> Writer<'a> {
    pub(super) fn new(objects: &'a Objects<'a>) -> Self {
        Self {
            objects,
            made: BTreeMap::new(),
        }
    }

    /// Each of `commits`, oldest first, as it is on top of `tip`. The branch was at `start` when the command began.
    pub(super) fn rebase(
        &mut self,
        commits: &[ObjectId],
        start: ObjectId,
        mut tip: ObjectId,
    ) -> Option<Vec<ObjectId>> {
        if commits.is_empty() || commits.len() > COMMITS_MAX {
            return None;
        }
        // Not the first one's parent: git may have read the index before the other commit, and the branch after it.
        let mut base = self.tree_of(start)?;
        let mut theirs = self.tree_of(tip)?;
        let mut rebased = Vec::new();
        for &id in commits {
            let (_, data) = self.objects.read(id)?;
            let commit = CommitRef::from_bytes(&data, self.objects.hash).ok()?;
            let is_signed = commit
                .extra_headers
                .iter()
                .any(|(name, _)| name.starts_with(b"gpgsig"));
            if commit.parents.len() != 1 || is_signed {
                return None;
            }
            let ours = commit.tree();
            let trees = Sides { base, ours, theirs };
            theirs = self.merge_trees(trees.try_map(|tree| Some(Some(tree)))?, 0)?;
            base = ours;

            let rest = data.splitn(3, |byte| *byte == b'\n').nth(2)?;
            let start = format!("tree {theirs}\nparent {tip}\n");
            tip = self.add(Kind::Commit, [start.as_bytes(), rest].concat())?;
            rebased.push(tip);
        }
        Some(rebased)
    }

    /// The new objects that the repository lacks, as the content of their loose files.
    pub(super) fn into_loose(self) -> Option<Vec<(ObjectId, Vec<u8>)>> {
        let mut files = Vec::new();
        for (id, (kind, data)) in self.made {
            if self.objects.holder(id).is_some() {
                continue;
            }
            let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
            let header = gix_object::encode::loose_header(kind, data.len() as u64);
            encoder.write_all(&[&header[..], &data].concat()).ok()?;
            files.push((id, encoder.finish().ok()?));
        }
        Some(files)
    }

    fn merge_trees(&mut self, trees: Sides<Option<ObjectId>>, depth: usize) -> Option<ObjectId> {
        if depth > TREE_DEPTH_MAX {
            return None;
        }
        let listings = trees.try_map(|tree| self.listing(tree))?;
        let merged = listings.merge(|children| {
            let (mode, _) = *children.ours.and(children.theirs)?;
            let subtrees = children.try_map(|child| match child {
                Some((mode, id)) => mode.is_tree().then_some(Some(*id)),
                None => Some(None),
            })?;
            Some((mode, self.merge_trees(subtrees, depth + 1)?))
        })?;

        let mut tree = Tree::empty();
        for (name, (mode, oid)) in merged {
            let filename = name.into();
            tree.entries.push(gix_object::tree::Entry {
                mode,
                filename,
                oid,
            });
        }
        tree.entries.sort();
        let mut data = Vec::new();
        tree.write_to(&mut data).ok()?;
        self.add(Kind::Tree, data)
    }

    fn listing(&self, tree: Option<ObjectId>) -> Option<BTreeMap<Vec<u8>, Child>> {
        let mut listing = BTreeMap::new();
        let Some(id) = tree else {
            return Some(listing);
        };
        let (_, data) = self
            .made
            .get(&id)
            .cloned()
            .or_else(|| self.objects.read(id))?;
        for entry in TreeRefIter::from_bytes(&data, self.objects.hash) {
            let entry = entry.ok()?;
            listing.insert(entry.filename.to_vec(), (entry.mode, entry.oid.into()));
        }
        Some(listing)
    }

    fn tree_of(&self, commit: ObjectId) -> Option<ObjectId> {
        let (_, data) = self.objects.read(commit)?;
        Some(CommitRef::from_bytes(&data, self.objects.hash).ok()?.tree())
    }

    fn add(&mut self, kind: Kind, data: Vec<u8>) -> Option<ObjectId> {
        let id = gix_object::compute_hash(self.objects.hash, kind, &data).ok()?;
        self.made.insert(id, (kind, data));
        Some(id)
    }
}
