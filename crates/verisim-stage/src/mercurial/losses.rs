//! What a change takes from a Mercurial repository.
//!
//! Ordinary work only appends to the store. Amending, rebasing and stripping cut it back, after saving the changesets
//! that go in a bundle. So whatever leaves the store must belong to such a changeset.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use gix_object::bstr::ByteSlice;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use super::repository::Repository;
use super::revlog::{Node, Revlog};
use super::shelves::SHELVES;
use super::store_names;
use crate::entry::Entry;
use crate::staged::Staged;

const BACKUPS: &str = "strip-backup";
/// Files within `.hg` that may be rewritten, but without which something is gone.
const NEEDED: [(&str, &str); 4] = [
    ("hgrc", "the repository's settings and remotes"),
    ("dirstate", "the work tree's parent"),
    ("store/fncache", "the store's list of files"),
    ("store/phaseroots", "which changesets are unpublished"),
];
/// Directories within `.hg` whose files are written once, and may be the only copy.
const ARCHIVES: [(&str, &str); 3] = [
    (BACKUPS, "the backup of stripped changesets"),
    ("largefiles", "a large file"),
    ("store/lfs/objects", "a large file"),
];
/// The features without which the store would be looked for elsewhere.
const LAYOUT: [&str; 4] = ["revlogv1", "store", "fncache", "dotencode"];

/// Describes what is lost when the `altered` files of `before` are rewritten or deleted.
pub(crate) fn first_loss(
    change: &Staged,
    before: &Repository<'_>,
    after: &Repository<'_>,
    altered: &[&Entry],
) -> Option<String> {
    let comparison = Comparison {
        change,
        before,
        after,
        altered,
        hashed_names: OnceCell::new(),
    };
    // A share has its shelves to lose, but its history is in another directory.
    let is_removed = !after.view.exists(&after.directory);
    if !is_removed && let Some(part) = comparison.broken_part() {
        return Some(part.into());
    }
    comparison
        .lost_shelf()
        .or_else(|| comparison.lost_revision())
}

struct Comparison<'c, 'a> {
    change: &'c Staged,
    before: &'c Repository<'a>,
    after: &'c Repository<'a>,
    altered: &'c [&'c Entry],
    hashed_names: OnceCell<HashMap<PathBuf, RevlogFiles>>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct RevlogFiles {
    index: PathBuf,
    data: PathBuf,
}

impl Comparison<'_, '_> {
    fn broken_part(&self) -> Option<&'static str> {
        let directory = &self.before.directory;
        for entry in self.altered {
            for (name, part) in NEEDED {
                if entry.after.is_none() && entry.path == directory.join(name) {
                    return Some(part);
                }
            }
            for (name, part) in ARCHIVES {
                let is_archived = entry.path.starts_with(directory.join(name))
                    && !entry.path.ends_with("dirstate");
                if is_archived && entry.displaces_content() {
                    return Some(part);
                }
            }
        }
        let old = self.before.requirements();
        let new = self.after.requirements();
        let is_dropped =
            |feature: &&str| old.contains(feature.as_bytes()) && !new.contains(feature.as_bytes());
        LAYOUT
            .iter()
            .any(is_dropped)
            .then_some("the repository's format")
    }

    /// Mercurial keeps only its last few deleted shelves, so a shelf may go only once it has been applied.
    fn lost_shelf(&self) -> Option<String> {
        let shelves = self.before.directory.join(SHELVES);
        for entry in self.altered {
            if !entry.path.starts_with(&shelves) || !entry.displaces_content() {
                continue;
            }
            let patch = entry.path.with_extension("patch");
            let shelf = self
                .before
                .shelves()
                .iter()
                .find(|shelf| shelf.file == patch);
            if !shelf.is_some_and(|shelf| shelf.is_applied(self.after.view, &self.after.top)) {
                return Some(format!("the shelf {}", patch.file_stem()?.display()));
            }
        }
        None
    }

    fn lost_revision(&self) -> Option<String> {
        let cut = self.cut_revlogs();
        if cut.is_empty() {
            return None;
        }
        let (Some(old), Some(new)) = (self.before.changelog(), self.after.changelog()) else {
            return Some("the list of changesets".into());
        };
        let remaining = new.numbers();
        let mut stripped: BTreeSet<usize> = (0..old.entries.len()).collect();
        stripped.retain(|&number| !remaining.contains_key(&old.entries[number].node));
        if let Some(node) = self.without_backup(&old, &stripped) {
            return Some(format!("changeset {}", short(&node)));
        }
        for files in cut {
            if self.keeps_revisions(&files, &stripped) != Some(true) {
                let name = files.index.strip_prefix(&self.before.directory).ok();
                return Some(format!(
                    "revisions in {}",
                    name.unwrap_or(&files.index).display()
                ));
            }
        }
        None
    }

    /// The revlogs to which the change does more than append.
    fn cut_revlogs(&self) -> BTreeSet<RevlogFiles> {
        let mut cut = BTreeSet::new();
        for entry in self.altered {
            if entry.displaces_content()
                && let Some(files) = self.revlog_of(&entry.path)
                && !self.change.only_appends_to(&entry.path)
            {
                cut.insert(files);
            }
        }
        cut
    }

    fn revlog_of(&self, file: &Path) -> Option<RevlogFiles> {
        let inner = file.strip_prefix(self.before.store()).ok()?;
        let extension = inner.extension()?;
        // A transaction keeps copies beside each revlog, under names of its own.
        let name = inner.file_name()?.as_encoded_bytes();
        let is_copy = name.starts_with(b"undo.backup.") || name.starts_with(b"journal.backup.");
        if is_copy || (extension != "i" && extension != "d") {
            return None;
        }
        if inner.starts_with("dh")
            && let Some(files) = self
                .hashed_names
                .get_or_init(|| self.read_hashed_names())
                .get(file)
        {
            return Some(files.clone());
        }
        Some(RevlogFiles {
            index: file.with_extension("i"),
            data: file.with_extension("d"),
        })
    }

    /// The two files of a revlog with a long name have different hashes, so only the store's list pairs them.
    fn read_hashed_names(&self) -> HashMap<PathBuf, RevlogFiles> {
        let store = self.before.store();
        let list = self
            .before
            .view
            .read(&store.join("fncache"))
            .unwrap_or_default();
        let mut pairs = HashMap::new();
        for name in list.lines() {
            let Some(stem) = name.strip_suffix(b".i") else {
                continue;
            };
            let files = RevlogFiles {
                index: store.join(store_names::encode_listed(name)),
                data: store.join(store_names::encode_listed(&[stem, b".d"].concat())),
            };
            pairs.insert(files.index.clone(), files.clone());
            pairs.insert(files.data.clone(), files);
        }
        pairs
    }

    /// A bundle is named after the first changeset that was stripped, and the hash of all that it holds.
    fn without_backup(&self, changelog: &Revlog, stripped: &BTreeSet<usize>) -> Option<Node> {
        let mut nodes: Vec<String> = stripped
            .iter()
            .map(|&number| hex::encode(changelog.entries[number].node))
            .collect();
        nodes.sort();
        let hash_of_all = hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, nodes.concat().as_bytes()));

        let mut first_in_bundles = HashSet::new();
        for bundle in self.after.view.list(&self.after.directory.join(BACKUPS)) {
            let Some((first, hash)) = self.parse_bundle_name(&bundle) else {
                continue;
            };
            if hash_of_all.starts_with(hash) {
                return None;
            }
            // An older bundle cannot hold what has been built on its changeset since.
            if self.change.entry(&bundle).is_some() {
                first_in_bundles.insert(first.to_owned());
            }
        }

        let temporary = self.temporary_changesets();
        let mut saved = HashSet::new();
        for &number in stripped {
            let entry = &changelog.entries[number];
            let follows_saved = entry
                .parents
                .iter()
                .flatten()
                .any(|parent| saved.contains(parent));
            if follows_saved || first_in_bundles.contains(&short(&entry.node)) {
                saved.insert(number);
            } else if !temporary.contains_str(hex::encode(entry.node)) {
                return Some(entry.node);
            }
        }
        None
    }

    fn parse_bundle_name<'p>(&self, bundle: &'p Path) -> Option<(&'p str, &'p str)> {
        let mut parts = bundle.file_name()?.to_str()?.split('-');
        let first = parts.next()?;
        let hash = parts.next().filter(|hash| hash.len() == 8)?;
        let start = self.after.view.read_start(bundle, 2).ok()??;
        (start == b"HG").then_some((first, hash))
    }

    /// The ids of those that an unshelving made before it stopped at a conflict, and strips when it ends.
    fn temporary_changesets(&self) -> Vec<u8> {
        let state = self
            .before
            .view
            .read(&self.before.directory.join("shelvedstate"));
        let state = state.unwrap_or_default();
        let ids = state
            .lines()
            .find_map(|line| line.strip_prefix(b"nodestoremove="));
        ids.unwrap_or_default().into()
    }

    /// Whether every revision can still be read, but for those that came with `stripped` changesets.
    fn keeps_revisions(&self, files: &RevlogFiles, stripped: &BTreeSet<usize>) -> Option<bool> {
        let old = Revlog::open(self.before.view, &files.index, &files.data)?;
        let new = Revlog::open(self.after.view, &files.index, &files.data)?;
        let remaining = new.numbers();
        for (number, entry) in old.entries.iter().enumerate() {
            let is_kept = match remaining.get(&entry.node) {
                Some(&now) => new.stores_as(now, &old, number) || new.text(now).is_some(),
                None => stripped.contains(&entry.changeset),
            };
            if !is_kept {
                return Some(false);
            }
        }
        Some(true)
    }
}

fn short(node: &Node) -> String {
    hex::encode(&node[..6])
}
