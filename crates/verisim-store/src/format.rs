//! The version of the state directory as a whole, which every use checks first.
//!
//! A command that changes nothing never opens the ledger, so the ledger's own version would not keep an older
//! release from running on grants and notes that it misreads.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Doing, Error};
use crate::files::new_id;

const FILE: &str = "format";
/// Version 1 had no such file.
const VERSION: u64 = 2;
const DIRECTORIES: [&str; 11] = [
    "changes",
    "checked",
    "conversations",
    "lives",
    "locks",
    "models",
    "places",
    "stages",
    "tasks",
    "trust",
    "workspaces",
];

#[derive(Serialize, Deserialize)]
struct Format {
    version: u64,
    release: String,
}

/// Makes `root` a state directory of this version, whether it is empty or an earlier release's.
pub(crate) fn check_or_upgrade(root: &Path) -> Result<(), Error> {
    let path = root.join(FILE);
    let text = match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return upgrade(root),
        text => text.doing("read", &path)?,
    };
    match serde_json::from_slice::<Format>(&text) {
        Ok(Format {
            version: VERSION, ..
        }) => Ok(()),
        Ok(Format { version, .. }) if version < VERSION => upgrade(root),
        Ok(Format { version, release }) => {
            let writer = format!("Verisim {}", release.escape_debug());
            Err(Error::Newer {
                path,
                writer,
                version,
            })
        }
        Err(_) => {
            let remedy = "remove it, unless a later Verisim has used this directory";
            Err(Error::Damaged { path, remedy })
        }
    }
}

pub(crate) fn create_private(directory: &Path) -> Result<(), Error> {
    let mut builder = DirBuilder::new();
    builder
        .recursive(true)
        .mode(0o700)
        .create(directory)
        .doing("create", directory)
}

/// Every step can be repeated, and the version comes last, so a kill or a second process does no harm.
fn upgrade(root: &Path) -> Result<(), Error> {
    for name in DIRECTORIES {
        create_private(&root.join(name))?;
    }
    // Among the stages, where whatever a kill leaves is swept away.
    let draft = root.join("stages").join(new_id()?);
    let path = root.join(FILE);
    write_version(&draft, &path).doing("write", &path)
}

fn write_version(draft: &Path, path: &Path) -> io::Result<()> {
    let format = Format {
        version: VERSION,
        release: env!("CARGO_PKG_VERSION").into(),
    };
    let mut file = File::create(draft)?;
    file.lock()?;
    file.write_all(&serde_json::to_vec(&format)?)?;
    file.sync_data()?;
    match fs::rename(draft, path) {
        // Only a process that has found the version in place sweeps.
        Err(error) if error.kind() == io::ErrorKind::NotFound && path.exists() => Ok(()),
        renamed => renamed,
    }
}
