//! Looks in the real store for what the machine keeps.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use verisim_gate::{Digest, Places};
use verisim_stage::{StoredCopy, Vault};
use verisim_store::Store;

use crate::Error;

pub(crate) struct Version {
    /// The id of the change that displaced it.
    pub(crate) change: String,
    pub(crate) path: PathBuf,
    pub(crate) hash: Digest,
}

/// Each version must be there with the right hash, and be marked as kept, so that pruning passes over it.
pub(crate) fn find_all(state: &Path, versions: &[Version]) -> Result<(), Error> {
    let no_workspace = Places::new("/".into(), None, Vec::new(), Vec::new());
    let files = Store::open(Some(state.into()), &no_workspace)?.change_files();
    let mut by_change: BTreeMap<&str, Vec<&Version>> = BTreeMap::new();
    for version in versions {
        by_change.entry(&version.change).or_default().push(version);
    }

    for (id, versions) in by_change {
        let change = files.load(id).ok();
        let mut copies: HashMap<Option<Digest>, Vec<StoredCopy<'_>>> = HashMap::new();
        for copy in change.iter().flat_map(|change| change.copies()) {
            if !copy.keep().is_no() {
                copies.entry(copy.digest()).or_default().push(copy);
            }
        }
        for version in versions {
            let is_whole = match copies.get(&Some(version.hash)) {
                Some(copies) => {
                    copies.iter().any(StoredCopy::is_whole) || files.read(version.hash).is_some()
                }
                None => false,
            };
            if !is_whole {
                return Err(Error::Missing {
                    change: id.into(),
                    path: version.path.display().to_string(),
                });
            }
        }
    }
    Ok(())
}
