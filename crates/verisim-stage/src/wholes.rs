//! What is never committed or taken back in part: a repository, a database with its journal, a server's data directory.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::entry::Side;
use crate::repository_names::System;
use crate::sqlite::in_use::is_database_in_use;
use crate::sqlite::names::{JOURNAL, LOG, SHARED_MEMORY, database_of, files_of};
use crate::sqlite::outdated::is_database;
use crate::staged::Staged;
use crate::tree::Tree;
use crate::view::Outlook;

/// The names that together mark a directory as a server's.
#[rustfmt::skip]
const DATA_DIRECTORY_MARKS: [&[&str]; 7] = [
    &["PG_VERSION", "global"],      // PostgreSQL
    &["ibdata1"],                   // MySQL and MariaDB
    &["WiredTiger"],                // MongoDB
    &["CURRENT", "LOCK"],           // LevelDB and RocksDB
    &["member/snap", "member/wal"], // etcd
    &["appendonlydir"],             // Redis
    &["data.mdb", "lock.mdb"],      // LMDB
];
const GIT_DIRECTORY_MARKS: [&str; 3] = ["HEAD", "objects", "refs"];
/// Git keeps the directories of further work trees and of submodules here.
const INNER_GIT_DIRECTORIES: [&str; 2] = ["worktrees", "modules"];

/// What a path is a part of.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Whole {
    /// What version control keeps in this directory. Its hooks and settings are files by themselves.
    Repository(PathBuf),
    /// All that a server keeps in this directory, but for its settings.
    DataDirectory(PathBuf),
    /// This file, with the journals that SQLite may keep beside it.
    File(PathBuf),
}

/// Finds the wholes in one tree, and asks about each directory once.
pub struct Wholes<'a> {
    exists: Box<dyn Fn(&Path) -> bool + Send + 'a>,
    directories: RefCell<HashMap<PathBuf, Option<Whole>>>,
}

impl Whole {
    /// Its file or directory.
    pub fn path(&self) -> &Path {
        match self {
            Self::Repository(path) | Self::DataDirectory(path) | Self::File(path) => path,
        }
    }

    /// The files that it may have, if it is an SQLite database in WAL mode.
    pub fn files(&self) -> Vec<PathBuf> {
        match self {
            Self::File(path) => files_of(path).into(),
            _ => Vec::new(),
        }
    }

    /// Whether it is an SQLite database that a program outside has locked.
    pub fn is_in_use(&self) -> bool {
        matches!(self, Self::File(path) if is_database_in_use(path))
    }

    /// Whether it is a server's directory, or really an SQLite database.
    pub fn is_database(&self) -> bool {
        match self {
            Self::Repository(_) => false,
            Self::DataDirectory(_) => true,
            Self::File(path) => Tree::real().is_ok_and(|real| is_database(path, &real)),
        }
    }
}

impl<'a> Wholes<'a> {
    /// For the tree in which `exists` says what is there.
    pub fn new(exists: impl Fn(&Path) -> bool + Send + 'a) -> Self {
        Self {
            exists: Box::new(exists),
            directories: RefCell::default(),
        }
    }

    pub(crate) fn on(view: Outlook<'a>) -> Self {
        Self::new(move |path| view.exists(path))
    }

    /// The whole of which `path` is a part.
    pub fn of(&self, path: &Path) -> Whole {
        match path.parent().and_then(|parent| self.around(parent)) {
            Some(Whole::Repository(top)) if is_bookkeeping(&top, path) => Whole::Repository(top),
            Some(whole @ Whole::DataDirectory(_)) if !is_setting(path) => whole,
            _ => {
                let mut endings = [LOG, JOURNAL, SHARED_MEMORY].into_iter();
                let database = endings.find_map(|ending| database_of(path, ending));
                Whole::File(database.unwrap_or_else(|| path.into()))
            }
        }
    }

    /// The outermost one at or above `directory`.
    fn around(&self, directory: &Path) -> Option<Whole> {
        let is_known = |above: &&Path| self.directories.borrow().contains_key(*above);
        let unknown = directory.ancestors().take_while(|above| !is_known(above));
        for above in unknown.collect::<Vec<_>>().into_iter().rev() {
            let outer = above
                .parent()
                .and_then(|parent| self.directories.borrow().get(parent).cloned()?);
            let whole = outer.or_else(|| self.at(above));
            self.directories.borrow_mut().insert(above.into(), whole);
        }
        self.directories.borrow().get(directory).cloned()?
    }

    fn at(&self, directory: &Path) -> Option<Whole> {
        let has_all = |names: &[&str]| {
            names
                .iter()
                .all(|name| (self.exists)(&directory.join(name)))
        };
        if System::by_name(directory.file_name()?).is_some() || has_all(&GIT_DIRECTORY_MARKS) {
            return Some(Whole::Repository(directory.into()));
        }
        // A server that was started in a project's top does not make all of that its own.
        let is_servers = DATA_DIRECTORY_MARKS.into_iter().any(has_all) && !has_all(&[".git"]);
        is_servers.then(|| Whole::DataDirectory(directory.into()))
    }
}

impl Staged {
    /// `paths`, and those of the change that must stay as they are if these do.
    pub fn with_their_wholes(&self, paths: Vec<PathBuf>) -> HashSet<PathBuf> {
        let after = Outlook::new(self, Side::After);
        let wholes = Wholes::new(move |path| after.exists(path) || Outlook::REAL.exists(path));
        let mut left_out: HashSet<PathBuf> = paths.into_iter().collect();
        let broken: HashSet<Whole> = left_out.iter().map(|path| wholes.of(path)).collect();
        for entry in self.effect_entries() {
            if broken.contains(&wholes.of(&entry.path)) {
                left_out.insert(entry.path.clone());
            }
        }
        left_out
    }
}

impl std::fmt::Debug for Wholes<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Wholes").finish_non_exhaustive()
    }
}

fn is_bookkeeping(top: &Path, path: &Path) -> bool {
    let inner = path.strip_prefix(top).unwrap_or(path);
    let is_inner = |name: &&str| inner.starts_with(name);
    System::of(top).is_bookkeeping(inner) || INNER_GIT_DIRECTORIES.iter().any(is_inner)
}

fn is_setting(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "conf" || extension == "cnf")
}
