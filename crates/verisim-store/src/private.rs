//! A workspace's private layer over home: a tree of tools' state, and an index of how much each tool has there.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use verisim_gate::Policy;
use verisim_stage::{PrivateWrites, Writers, allocated_bytes, remove_tree};

use crate::bytes::Bytes;
use crate::error::{Doing, Error};
use crate::files::entries;

const FORMAT_VERSION: u64 = 1;

/// One workspace's layer. Nothing of it exists until a tool has written there.
#[derive(Clone, Debug)]
pub struct PrivateLayer {
    directory: PathBuf,
}

/// What came of a stage's private writes. Each path is a tool's own top, as commands see it.
#[derive(Debug)]
pub enum Intake {
    /// They are in the layer, in which these are new.
    Stored(Vec<PathBuf>),
    /// The layer has no room for them.
    TooLarge(Vec<PathBuf>),
}

#[derive(Serialize, Deserialize)]
struct Index {
    version: u64,
    /// By each tool's top within home.
    #[serde(default)]
    sizes: Vec<(Bytes, u64)>,
}

impl PrivateLayer {
    pub(crate) fn new(directory: PathBuf) -> Self {
        Self { directory }
    }

    pub(crate) fn directory(&self) -> &Path {
        &self.directory
    }

    /// What stands for the home directory.
    pub fn tree(&self) -> PathBuf {
        self.directory.join("tree")
    }

    /// The disk space of each tool's top, by its path within home.
    pub fn sizes(&self) -> Result<BTreeMap<PathBuf, u64>, Error> {
        let path = self.index();
        let text = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(BTreeMap::new()),
            text => text.doing("read", &path)?,
        };
        // A torn index only undercounts, until each tool writes again.
        let Ok(index) = serde_json::from_slice::<Index>(&text) else {
            return Ok(BTreeMap::new());
        };
        if index.version > FORMAT_VERSION {
            return Err(Error::newer(&path, index.version));
        }
        Ok(index
            .sizes
            .iter()
            .map(|(top, size)| (top.to_path(), *size))
            .collect())
    }

    /// Stores all of `writes`, or none.
    pub fn take_in(
        &self,
        writes: &[PrivateWrites],
        writers: Writers,
        policy: &Policy,
    ) -> Result<Intake, Error> {
        let home = policy.places().home().unwrap_or(Path::new("/"));
        let paths = writes.iter().flat_map(PrivateWrites::paths);
        let tops: BTreeSet<PathBuf> = paths.filter_map(|path| top_of(&path, policy)).collect();
        let _lock = self.lock()?;
        let sizes = self.sizes()?;
        let added: u64 = writes.iter().map(|writes| writes.added_bytes).sum();
        if added > 0 && sizes.values().sum::<u64>() + added > policy.limits().private_bytes() {
            return Ok(Intake::TooLarge(
                tops.iter().map(|top| home.join(top)).collect(),
            ));
        }
        let tree = self.tree();
        fs::create_dir_all(&tree).doing("create", &tree)?;
        for writes in writes {
            writes.store(&tree, writers)?;
        }
        let new = tops.iter().filter(|top| !sizes.contains_key(*top));
        let new = new.map(|top| home.join(top)).collect();
        self.measure(sizes, tops)?;
        Ok(Intake::Stored(new))
    }

    /// Removes what is at `relative` within home.
    pub fn remove(&self, relative: &Path) -> Result<(), Error> {
        let _lock = self.lock()?;
        let sizes = self.sizes()?;
        let tree = self.tree();
        let path: PathBuf = tree.join(relative).components().collect();
        remove_tree(&path).doing("remove", &path)?;
        // An empty layer is not mounted.
        for above in path
            .ancestors()
            .skip(1)
            .take_while(|above| above.starts_with(&tree))
        {
            if entries(above).next().is_none() {
                let _ = fs::remove_dir(above);
            }
        }
        let is_touched = |top: &&PathBuf| top.starts_with(relative) || relative.starts_with(top);
        let tops = sizes.keys().filter(is_touched).cloned().collect();
        self.measure(sizes, tops)
    }

    fn measure(
        &self,
        mut sizes: BTreeMap<PathBuf, u64>,
        tops: BTreeSet<PathBuf>,
    ) -> Result<(), Error> {
        for top in tops {
            let path = self.tree().join(&top);
            match path.symlink_metadata() {
                Ok(info) if info.is_dir() => {
                    let directory = File::open(&path).doing("open", &path)?;
                    sizes.insert(top, allocated_bytes(directory.as_fd()))
                }
                Ok(info) => sizes.insert(top, info.blocks() * 512),
                Err(_) => sizes.remove(&top),
            };
        }
        let index = Index {
            version: FORMAT_VERSION,
            sizes: sizes
                .iter()
                .map(|(top, size)| (top.as_path().into(), *size))
                .collect(),
        };
        let (path, draft) = (self.index(), self.directory.join("index.part"));
        fs::write(&draft, serde_json::json!(index).to_string()).doing("write", &draft)?;
        fs::rename(&draft, &path).doing("write", &path)
    }

    fn index(&self) -> PathBuf {
        self.directory.join("index.json")
    }

    fn lock(&self) -> Result<File, Error> {
        fs::create_dir_all(&self.directory).doing("create", &self.directory)?;
        let lock = File::open(&self.directory).doing("open", &self.directory)?;
        lock.lock().doing("lock", &self.directory)?;
        Ok(lock)
    }
}

/// The outermost directory above `path` that is one tool's, within home.
fn top_of(path: &Path, policy: &Policy) -> Option<PathBuf> {
    let own = path
        .ancestors()
        .take_while(|above| !policy.is_shared_in_home(above));
    Some(
        own.last()?
            .strip_prefix(policy.places().home()?)
            .ok()?
            .into(),
    )
}
