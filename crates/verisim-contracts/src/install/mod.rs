//! Installs dependencies for a check as a colleague would, since the agent's own copies may have been edited.

mod node;
mod python;
mod trial;

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use verisim_shell::quote;

use crate::runner::Reach;
use crate::saved::AsSaved;
use crate::{Changed, Work, tree};
pub(crate) use trial::Trial;

const INSTALLS_MAX: usize = 256;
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
    /// Those for the manifests that the work has changed, each with the like one for the user's, if there were any.
    of_manifests: BTreeMap<String, Option<String>>,
}

/// A folder of packages, or an environment, whose content the work has changed or asks to change.
#[derive(Default)]
struct Folder {
    has_new_manifest: bool,
    /// Packages that the user has and the work no longer declares. An installer may leave them where they are.
    dropped: BTreeSet<String>,
}

type Folders = BTreeMap<PathBuf, Folder>;

struct Install {
    directory: PathBuf,
    command: String,
}

impl Installs {
    pub(crate) fn find(work: &dyn Work, reach: &Reach) -> io::Result<Self> {
        let mut installs = Self::default();
        let mut lines = BTreeSet::new();
        let untouched = AsSaved::nothing(work);
        for (path, folder) in &folders(work)? {
            let Some(line) = line_for(work, path, &folder.dropped, reach)? else {
                continue;
            };
            // The members of a workspace share one line, and any of them may have the new manifest.
            if folder.has_new_manifest {
                let before = line_for(&untouched, path, &BTreeSet::new(), reach)?;
                installs.of_manifests.insert(line.clone(), before);
            }
            if !lines.insert(line.clone()) {
                continue;
            }
            if lines.len() > INSTALLS_MAX {
                return Err(io::Error::other(format!(
                    "the work changes the dependencies of more than {INSTALLS_MAX} projects; verify it in parts"
                )));
            }
            // The tests say whether what is missing matters.
            let line =
                format!("{line} || echo 'verisim: the dependencies could not be installed anew'\n");
            installs.for_new_source += &line;
            if !tree::existed(work, path)? {
                installs.for_old_source += &line;
            }
        }
        Ok(installs)
    }
}

/// The line of shell that fills the folder at `path`.
fn line_for(
    work: &dyn Work,
    path: &Path,
    dropped: &BTreeSet<String>,
    reach: &Reach,
) -> io::Result<Option<String>> {
    let is_run = reach.commands.iter().any(|run| run.starts_with(path));
    let install = if path.ends_with(node::FOLDER) {
        node::install(work, path, dropped)?
    } else if path.ends_with("vendor") {
        vendor_install(work, path)?
    } else if is_run || tree::existed(work, path)? {
        python::install(work, path, dropped)?
    } else {
        None
    };
    let Some(Install { directory, command }) = install else {
        return Ok(None);
    };
    let directory = Path::new(".").join(directory);
    let directory = quote(&directory.to_string_lossy());
    Ok(Some(format!("(cd {directory} && {command})")))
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
