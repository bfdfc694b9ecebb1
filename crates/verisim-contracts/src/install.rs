//! Installs dependencies for a check as a colleague would, since the agent's own copies may have been edited.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;
use verisim_shell::quote;

use crate::runner::Reach;
use crate::text::among;
use crate::{Changed, Side, Work, tree};

/// What installers write for each package, or for the whole folder.
const NODE_RECORDS: &str =
    "package.json .package-lock.json .modules.yaml .yarn-integrity .yarn-state.yml";
const NPM: &str = "npm install --prefer-offline --no-audit --no-fund";
const NODE_LOCKS: [(&str, &str); 5] = [
    ("package-lock.json", NPM),
    ("npm-shrinkwrap.json", NPM),
    ("pnpm-lock.yaml", "CI=true pnpm install --prefer-offline"),
    ("yarn.lock", "CI=true yarn install"),
    ("bun.lock", "bun install --frozen-lockfile"),
];
const FOLDERS_MAX: usize = 16;

/// Lines of shell that go before a check's command.
#[derive(Debug, Default)]
pub(crate) struct Installs {
    /// For each folder whose packages the work has changed.
    pub(crate) for_new_source: String,
    /// For those that the user did not have, without which a baseline knows no tests.
    pub(crate) for_old_source: String,
}

impl Installs {
    pub(crate) fn find(work: &dyn Work, reach: &Reach) -> io::Result<Self> {
        let changes = work.changes().iter();
        let disposable =
            changes.filter(|change| change.is_disposable() && change.path().is_relative());
        let mut folders: BTreeSet<PathBuf> = disposable
            .filter_map(changed_folder)
            .map(Into::into)
            .collect();
        for change in work
            .changes()
            .iter()
            .filter(|change| change.name() == "package.json")
        {
            let (path, folder) = (change.path(), change.parent().join("node_modules"));
            if path.is_relative()
                && !change.is_disposable()
                && dependencies(work, Side::Before, path)? != dependencies(work, Side::After, path)?
            {
                folders.insert(folder);
            }
        }

        let mut installs = Self::default();
        let mut seen = BTreeSet::new();
        for folder in folders.iter().take(FOLDERS_MAX) {
            let existed = tree::existed(work, folder)?;
            let is_run = reach.commands.iter().any(|path| path.starts_with(folder));
            let found = if folder.ends_with("node_modules") {
                for_node(work, folder)?
            } else if existed || is_run {
                for_python(work, folder, existed)?
            } else {
                None
            };
            let Some((directory, command)) = found.filter(|found| seen.insert(found.clone()))
            else {
                continue;
            };
            // The tests say whether what is missing matters.
            let line = format!(
                "(cd {} && {command}) || echo 'verisim: the dependencies could not be installed anew'\n",
                quote(&Path::new(".").join(directory).to_string_lossy())
            );
            installs.for_new_source.push_str(&line);
            if !existed {
                installs.for_old_source.push_str(&line);
            }
        }
        Ok(installs)
    }
}

/// The `node_modules` or the virtual environment in which `change` records a package.
fn changed_folder(change: &Changed) -> Option<&Path> {
    let mut folders = change.path().ancestors();
    if among(change.name(), NODE_RECORDS) {
        return folders
            .filter(|above| above.ends_with("node_modules"))
            .last();
    }
    let is_record =
        change.name().ends_with(".dist-info") && change.parent().ends_with("site-packages");
    // ENVIRONMENT/lib/python3.x/site-packages/RECORD
    folders.nth(4).filter(|_| is_record)
}

fn dependencies(work: &dyn Work, side: Side, manifest: &Path) -> io::Result<[Value; 2]> {
    let manifest: Value =
        serde_json::from_str(&tree::text(work, side, manifest)?).unwrap_or_default();
    Ok(["dependencies", "devDependencies"].map(|key| manifest[key].clone()))
}

fn has(work: &dyn Work, directory: &Path, name: &str) -> io::Result<bool> {
    Ok(work.entry(Side::After, &directory.join(name))?.is_some())
}

fn for_node(work: &dyn Work, folder: &Path) -> io::Result<Option<(PathBuf, String)>> {
    for directory in folder.ancestors().skip(1) {
        for (lock, command) in NODE_LOCKS {
            if has(work, directory, lock)? {
                return Ok(Some((directory.into(), command.into())));
            }
        }
    }
    let directory = folder.parent().unwrap_or(folder);
    Ok(has(work, directory, "package.json")?.then(|| (directory.into(), NPM.into())))
}

fn for_python(
    work: &dyn Work,
    folder: &Path,
    existed: bool,
) -> io::Result<Option<(PathBuf, String)>> {
    let (Some(directory), Some(name)) = (folder.parent(), folder.file_name()) else {
        return Ok(None);
    };
    let name = quote(&format!("./{}", name.to_string_lossy()));
    if has(work, directory, "uv.lock")? {
        let command = format!("UV_PROJECT_ENVIRONMENT={name} uv sync --frozen --inexact");
        return Ok(Some((directory.into(), command)));
    }
    if has(work, directory, "poetry.lock")? {
        return Ok(Some((directory.into(), "poetry install".into())));
    }

    let mut lists: Vec<String> = Vec::new();
    for entry in work.list(Side::After, directory)? {
        let entry = entry.to_string_lossy();
        if entry.contains("requirements") && entry.ends_with(".txt") {
            lists.push(format!("-r {}", quote(&entry)));
        }
    }
    lists.sort();
    if lists.is_empty() {
        if !has(work, directory, "pyproject.toml")? && !has(work, directory, "setup.py")? {
            return Ok(None);
        }
        // An extra that the project lacks is only warned of.
        lists.push("-e '.[test,tests,dev]'".into());
    }
    let lists = lists.join(" ");
    let is_uvs = existed && !tree::existed(work, &folder.join("bin/pip"))?;
    let command = match (existed, is_uvs) {
        (_, true) => format!("uv pip install -q --python {name} {lists}"),
        (true, _) => format!("{name}/bin/python -m pip install -q {lists}"),
        (false, _) => {
            format!("python3 -m venv {name} && {name}/bin/python -m pip install -q {lists}")
        }
    };
    Ok(Some((directory.into(), command)))
}
