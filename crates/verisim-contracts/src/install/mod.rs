//! Installs dependencies for a check as a colleague would, since the agent's own copies may have been edited.

mod node;
mod python;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use verisim_shell::quote;

use crate::runner::Reach;
use crate::{Changed, Work, tree};

const FOLDERS_MAX: usize = 16;
/// What the installer writes in a `vendor` folder, and the command that fills it.
const VENDORS: [(&str, &str); 2] = [
    ("modules.txt", "go mod vendor"),
    (
        "composer/installed.json",
        "composer install --no-interaction",
    ),
];

/// Lines of shell that go before a check's command.
#[derive(Debug, Default)]
pub(crate) struct Installs {
    /// For each folder whose packages the work has changed.
    pub(crate) for_new_source: String,
    /// For those that the user did not have, without which a baseline knows no tests.
    pub(crate) for_old_source: String,
    /// A script of its own, which fails unless the manifests that the work has changed can be installed.
    pub(crate) of_manifests: String,
}

/// A folder of packages, or an environment, whose content the work has changed or asks to change.
#[derive(Default)]
struct Folder {
    has_new_manifest: bool,
    /// Packages that the user has and the work no longer declares. An installer may leave them where they are.
    dropped: BTreeSet<String>,
}

type Folders = BTreeMap<PathBuf, Folder>;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Install {
    directory: PathBuf,
    command: String,
}

impl Installs {
    pub(crate) fn find(work: &dyn Work, reach: &Reach) -> io::Result<Self> {
        let mut installs = Self::default();
        let mut lines = BTreeSet::new();
        for (path, folder) in folders(work)?.iter().take(FOLDERS_MAX) {
            let existed = tree::existed(work, path)?;
            let is_run = reach.commands.iter().any(|run| run.starts_with(path));
            let install = if path.ends_with(node::FOLDER) {
                node::install(work, path, &folder.dropped)?
            } else if path.ends_with("vendor") {
                vendor_install(work, path)?
            } else if existed || is_run {
                python::install(work, path, &folder.dropped)?
            } else {
                None
            };
            let Some(Install { directory, command }) = install else {
                continue;
            };
            let directory = Path::new(".").join(directory);
            let line = format!("(cd {} && {command})", quote(&directory.to_string_lossy()));
            if !lines.insert(line.clone()) {
                continue;
            }
            if folder.has_new_manifest {
                installs.of_manifests += &format!("{line} || exit\n");
            }
            // The tests say whether what is missing matters.
            let line =
                format!("{line} || echo 'verisim: the dependencies could not be installed anew'\n");
            installs.for_new_source += &line;
            if !existed {
                installs.for_old_source += &line;
            }
        }
        Ok(installs)
    }
}

fn folders(work: &dyn Work) -> io::Result<Folders> {
    let mut folders = Folders::new();
    for change in work.changes() {
        let path = change.path();
        if path.is_absolute() {
            continue;
        }
        let installed = node::folder_of(change)
            .or_else(|| python::folder_of(change))
            .or_else(|| vendor_of(change));
        if let Some(folder) = installed {
            folders.entry(folder.into()).or_default();
        } else if !change.stays_here() {
            node::note_manifest(work, change, &mut folders)?;
            python::note_manifest(work, change, &mut folders)?;
        }
    }
    Ok(folders)
}

/// The `vendor` folder whose record `change` is.
fn vendor_of(change: &Changed) -> Option<&Path> {
    let path = change.path();
    let folder = path.ancestors().find(|above| above.ends_with("vendor"))?;
    let mut records = VENDORS.iter().map(|(record, _)| folder.join(record));
    records.any(|record| record == path).then_some(folder)
}

fn vendor_install(work: &dyn Work, folder: &Path) -> io::Result<Option<Install>> {
    for (record, command) in VENDORS {
        if has(work, folder, record)? {
            return Ok(Some(Install {
                directory: folder.with_file_name(""),
                command: command.into(),
            }));
        }
    }
    Ok(None)
}

fn has(work: &dyn Work, directory: &Path, name: &str) -> io::Result<bool> {
    Ok(work
        .entry(crate::Side::After, &directory.join(name))?
        .is_some())
}
