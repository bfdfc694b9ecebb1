//! Installs with npm, pnpm, Yarn or Bun.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use serde_json::Value;
use verisim_shell::quote;

use super::{Folders, Install, has};
use crate::text::among;
use crate::{ChangeKind, Changed, Side, Work, tree};

pub(super) const FOLDER: &str = "node_modules";
const MANIFEST: &str = "package.json";
/// What installers write for each package, or for the whole folder.
const RECORDS: &str =
    "package.json .package-lock.json .modules.yaml .yarn-integrity .yarn-state.yml";
/// It asks the registry for nothing but packages, so that a refused request explains a failure.
const NPM: &str = "npm install --prefer-offline --no-audit --no-fund --no-update-notifier";
const LOCKS: [(&str, &str); 5] = [
    ("package-lock.json", NPM),
    ("npm-shrinkwrap.json", NPM),
    ("pnpm-lock.yaml", "CI=true pnpm install --prefer-offline"),
    ("yarn.lock", "CI=true yarn install"),
    ("bun.lock", "bun install --frozen-lockfile"),
];

/// The `node_modules` in which `change` records a package.
pub(super) fn folder_of(change: &Changed) -> Option<&Path> {
    if !among(change.name(), RECORDS) {
        return None;
    }
    let folders = change.path().ancestors();
    folders.filter(|above| above.ends_with(FOLDER)).last()
}

pub(super) fn note_manifest(
    work: &dyn Work,
    change: &Changed,
    folders: &mut Folders,
) -> io::Result<()> {
    let is_lock = LOCKS.iter().any(|(lock, _)| change.name() == *lock);
    if change.name() != MANIFEST && !(is_lock && change.kind() == ChangeKind::Modified) {
        return Ok(());
    }
    let manifest = change.parent().join(MANIFEST);
    let before = declared(work, Side::Before, &manifest)?;
    let after = declared(work, Side::After, &manifest)?;
    if before == after && !is_lock {
        return Ok(());
    }
    let folder = folders.entry(change.parent().join(FOLDER)).or_default();
    // A new one in a new directory may be a test's data.
    folder.has_new_manifest |= tree::existed(work, change.parent())?;
    let names = before.into_keys();
    folder
        .dropped
        .extend(names.filter(|name| !after.contains_key(name)));
    Ok(())
}

pub(super) fn install(
    work: &dyn Work,
    folder: &Path,
    dropped: &BTreeSet<String>,
) -> io::Result<Option<Install>> {
    let Some((directory, installer)) = installer(work, folder)? else {
        return Ok(None);
    };
    let inside = folder.strip_prefix(directory).unwrap_or(folder);
    // A package may still be another's. If it cannot be fetched again, the user's copy comes back.
    let (mut set_aside, mut put_back) = (String::new(), String::new());
    for (number, package) in dropped
        .iter()
        .filter_map(|name| tree::joined(inside, name))
        .enumerate()
    {
        let package = quote(&package.to_string_lossy());
        set_aside += &format!("mv -T -- {package} $aside/{number}; ");
        put_back += &format!("mv -T -- $aside/{number} {package}; ");
    }
    let command = if set_aside.is_empty() {
        installer.into()
    } else {
        format!("{{ aside=$(mktemp -d); {set_aside}{installer} || {{ {put_back}false; }}; }}")
    };
    Ok(Some(Install {
        directory: directory.into(),
        command,
    }))
}

/// Where to install from, and with what.
fn installer<'a>(
    work: &dyn Work,
    folder: &'a Path,
) -> io::Result<Option<(&'a Path, &'static str)>> {
    for directory in folder.ancestors().skip(1) {
        for (lock, command) in LOCKS {
            if has(work, directory, lock)? {
                return Ok(Some((directory, command)));
            }
        }
    }
    let directory = folder.parent().unwrap_or(folder);
    Ok(has(work, directory, MANIFEST)?.then_some((directory, NPM)))
}

/// Each package with its version.
fn declared(work: &dyn Work, side: Side, manifest: &Path) -> io::Result<BTreeMap<String, Value>> {
    let text = tree::text(work, side, manifest)?;
    let manifest: Value = serde_json::from_str(&text).unwrap_or_default();
    let mut packages = BTreeMap::new();
    for key in [
        "peerDependencies",
        "optionalDependencies",
        "devDependencies",
        "dependencies",
    ] {
        packages.extend(manifest[key].as_object().cloned().unwrap_or_default());
    }
    Ok(packages)
}
