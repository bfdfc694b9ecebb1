//! Reads contents and git to find the facts that the gate needs, and who owns each file afterwards.

mod controls;
mod credentials;
mod databases;
mod disposable;
mod edits;
mod history;
mod ignores;
mod keepers;
mod likeness;
mod loss;
mod notebooks;
mod origins;
mod repositories;
mod rewrites;
mod settings;
mod survivors;
mod versions;

use std::cell::OnceCell;
use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use verisim_gate::{Concern, Digest, Fact, Ledger, Mark, Origin, Policy, Zone};

use self::disposable::Disposables;
use self::repositories::Repositories;
use crate::entry::Entry;
use crate::error::Context;
use crate::tree::Tree;
use crate::{Error, Side, Staged, copy};

/// What is known of who wrote what.
pub trait Provenance {
    /// Marks for the paths that the change touches.
    fn ledger(&self) -> &Ledger;

    /// The marks of every file that this task wrote with this content. An ordinary edit never asks.
    fn written(&self, content: Digest) -> Vec<Mark>;

    /// The same marks, each with its path.
    fn versions(&self, _content: Digest) -> Vec<(PathBuf, Mark)> {
        Vec::new()
    }

    /// Every path that this task wrote at some time. Only a change that would lose work asks.
    fn paths(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The only files of ignore rules that count, by path, where those in the tree cannot be trusted.
    fn ignore_files(&self) -> Option<&HashMap<PathBuf, Vec<u8>>> {
        None
    }

    /// The mark of this content at this path, if this task wrote it there at some time.
    fn mark_at(&self, path: &Path, content: Digest) -> Option<Mark> {
        self.versions(content)
            .into_iter()
            .find_map(|(written, mark)| (written == path).then_some(mark))
    }
}

/// What the ledger is to remember once the change has committed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct NewMark {
    /// What the task wrote.
    pub path: PathBuf,
    /// The hash of what it wrote there, if that is a file or a link.
    pub digest: Option<Digest>,
    /// The user's content that it was made from.
    pub origin: Option<Origin>,
}

struct Inspection<'a> {
    change: &'a Staged,
    policy: &'a Policy,
    provenance: &'a dyn Provenance,
    repositories: Repositories<'a>,
    disposables: Disposables<'a>,
    real: Tree,
    store: Tree,
    facts: Vec<Fact>,
    /// The paths that hold content of the user's afterwards.
    origins: HashMap<PathBuf, Origin>,
    /// Marks for paths that the change does not write.
    marks: Vec<NewMark>,
    keepers: OnceCell<Vec<keepers::Keeper>>,
    gains: OnceCell<Vec<(PathBuf, likeness::Bag)>>,
}

impl Staged {
    /// Finds the change's [facts](verisim_gate::Change::facts), and returns its marks.
    /// Whatever cannot be read, in git or elsewhere, counts as not restorable.
    ///
    /// # Errors
    /// If the change's directory cannot be opened.
    pub fn inspect(
        &mut self,
        policy: &Policy,
        provenance: &dyn Provenance,
    ) -> Result<Vec<NewMark>, Error> {
        let mut inspection = Inspection {
            change: self,
            policy,
            provenance,
            repositories: Repositories::new(self),
            disposables: Disposables::new(policy, provenance),
            real: Tree::real().doing("open", Path::new("/"))?,
            store: self.store()?,
            facts: Vec::new(),
            origins: HashMap::new(),
            marks: Vec::new(),
            keepers: OnceCell::new(),
            gains: OnceCell::new(),
        };
        let git_directories = inspection.touched_git_directories();
        inspection.check_controls(&git_directories);
        inspection.check_files(!git_directories.is_empty());
        inspection.check_history(&git_directories);
        let (facts, marks) = inspection.finish();
        self.facts = facts;
        Ok(marks)
    }

    /// Tells whether the user has told git to ignore a file, or a directory above it.
    pub fn ignore_test<'a>(
        &'a self,
        policy: &'a Policy,
        provenance: &'a dyn Provenance,
    ) -> impl Fn(&Path) -> bool + 'a {
        let (git, ignores) = (
            Repositories::new(self),
            ignores::Ignores::new(policy.places(), provenance),
        );
        move |file| {
            file.ancestors()
                .any(|above| ignores.covers(above, above != file, &git) == Some(true))
        }
    }

    /// Tells whether a path, a directory or not, is a tool's output. Ignore rules that the change brings
    /// have no say.
    pub fn output_test<'a>(
        &'a self,
        policy: &'a Policy,
        provenance: &'a dyn Provenance,
    ) -> impl Fn(&Path, bool) -> bool + 'a {
        let (git, disposables) = (
            Repositories::new(self),
            Disposables::new(policy, provenance),
        );
        move |path, is_directory| {
            let file = if is_directory {
                path.join("any-file")
            } else {
                path.into()
            };
            disposables.contains(&file, &git) || disposables.is_in_new_output(&file, self)
        }
    }
}

impl<'a> Inspection<'a> {
    fn effects(&self) -> impl Iterator<Item = &'a Entry> + use<'a> {
        self.change.entries.iter().filter(|entry| !entry.incidental)
    }

    fn note(&mut self, path: &Path, concern: Concern) {
        self.facts.push(Fact {
            path: path.into(),
            concern,
        });
    }

    fn is_inside(&self, path: &Path) -> bool {
        self.policy.zone(path).0 == Zone::Inside
    }

    fn open(&self, entry: &Entry, side: Side) -> Option<File> {
        entry.file(side)?;
        match side {
            Side::Before => self
                .real
                .place(&entry.path)
                .and_then(|place| place.open())
                .ok(),
            Side::After => self
                .change
                .new_place(&self.store, entry)
                .and_then(|place| copy::open_stored(&place))
                .ok(),
        }
    }

    fn finish(mut self) -> (Vec<Fact>, Vec<NewMark>) {
        for entry in self.effects() {
            let Some(after) = &entry.after else { continue };
            let origin = self.origins.remove(&entry.path);
            let is_new = entry
                .before
                .as_ref()
                .is_none_or(|before| before.node.kind != after.node.kind);
            let worth_noting = match self.policy.zone(&entry.path).0 {
                _ if origin.is_some() => true,
                Zone::Temporary => {
                    !self.policy.is_cache(&entry.path)
                        && (is_new || self.provenance.ledger().wrote(&entry.path))
                }
                Zone::Inside if after.is_directory() => {
                    is_new && self.repositories.is_git_directory(&entry.path)
                }
                Zone::Inside => after.is_file() && !self.disposables.is_certain(&entry.path),
                _ => false,
            };
            if worth_noting {
                self.marks.push(NewMark {
                    path: entry.path.clone(),
                    digest: after.node.digest,
                    origin,
                });
            }
        }
        (self.facts, self.marks)
    }
}
