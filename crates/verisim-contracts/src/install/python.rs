//! Installs into a virtual environment, with uv, Poetry or pip.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;
use verisim_shell::quote;

use super::{Folders, Install, has};
use crate::{Changed, Side, Work, tree};

const ENVIRONMENTS: [&str; 2] = [".venv", "venv"];
/// Where `pyproject.toml` names packages.
const DECLARATIONS: [&str; 5] = [
    "/project/dependencies",
    "/project/optional-dependencies",
    "/dependency-groups",
    "/tool/poetry/dependencies",
    "/tool/poetry/group",
];

/// The environment in which `change` records a package.
pub(super) fn folder_of(change: &Changed) -> Option<&Path> {
    let is_record =
        change.name().ends_with(".dist-info") && change.parent().ends_with("site-packages");
    // ENVIRONMENT/lib/python3.x/site-packages/RECORD
    change.path().ancestors().nth(4).filter(|_| is_record)
}

pub(super) fn note_manifest(
    work: &dyn Work,
    change: &Changed,
    folders: &mut Folders,
) -> io::Result<()> {
    if change.name() != "pyproject.toml" && !is_list(change.name()) {
        return Ok(());
    }
    for name in ENVIRONMENTS {
        let environment = change.parent().join(name);
        if !tree::existed(work, &environment)? {
            continue;
        }
        let before = declared(work, Side::Before, change.parent())?;
        let after = declared(work, Side::After, change.parent())?;
        if before == after {
            continue;
        }
        let mut dropped = installed(work, &environment)?;
        let needed = needed_otherwise(work, change.parent(), &dropped)?;
        dropped.retain(|package, _| {
            before.contains(package) && !after.contains(package) && !needed.contains(package)
        });
        let folder = folders.entry(environment).or_default();
        folder.has_new_manifest = true;
        folder.dropped = dropped.into_keys().collect();
    }
    Ok(())
}

pub(super) fn install(
    work: &dyn Work,
    folder: &Path,
    dropped: &BTreeSet<String>,
) -> io::Result<Option<Install>> {
    let (Some(directory), Some(name)) = (folder.parent(), folder.file_name()) else {
        return Ok(None);
    };
    let name = quote(&format!("./{}", name.to_string_lossy()));
    let existed = tree::existed(work, folder)?;
    // An environment without pip is uv's.
    let (add, remove) = if existed && !tree::existed(work, &folder.join("bin/pip"))? {
        (
            format!("uv pip install -q --python {name}"),
            format!("uv pip uninstall -q --python {name}"),
        )
    } else {
        (
            format!("{name}/bin/python -m pip install -q --disable-pip-version-check"),
            format!("{name}/bin/python -m pip uninstall -qy"),
        )
    };

    let mut steps = Vec::new();
    for package in dropped {
        steps.push(format!("{remove} -- {}", quote(package)));
    }
    if has(work, directory, "uv.lock")? {
        steps.push(format!(
            "UV_PROJECT_ENVIRONMENT={name} uv sync --frozen --inexact"
        ));
    } else if has(work, directory, "poetry.lock")? {
        steps.push("poetry install".into());
    } else if let Some(arguments) = pip_arguments(work, directory)? {
        if !existed {
            steps.push(format!("python3 -m venv {name}"));
        }
        steps.push(format!("{add} {arguments}"));
    }
    Ok((!steps.is_empty()).then(|| Install {
        directory: directory.into(),
        command: steps.join(" && "),
    }))
}

fn pip_arguments(work: &dyn Work, directory: &Path) -> io::Result<Option<String>> {
    let lists = lists(work, Side::After, directory)?;
    if !lists.is_empty() {
        let options: Vec<String> = lists
            .iter()
            .map(|list| format!("-r {}", quote(list)))
            .collect();
        return Ok(Some(options.join(" ")));
    }
    let is_package = has(work, directory, "pyproject.toml")? || has(work, directory, "setup.py")?;
    // An extra that the project lacks is only warned of.
    Ok(is_package.then(|| "-e '.[test,tests,dev]'".into()))
}

fn is_list(name: &str) -> bool {
    name.contains("requirements") && name.ends_with(".txt")
}

fn lists(work: &dyn Work, side: Side, directory: &Path) -> io::Result<BTreeSet<String>> {
    let mut lists = BTreeSet::new();
    for entry in work.list(side, directory)? {
        let name = entry.to_string_lossy().into_owned();
        if is_list(&name) && work.entry(side, &directory.join(entry))?.is_some() {
            lists.insert(name);
        }
    }
    Ok(lists)
}

/// The words, names and versions alike, with which the project in `directory` asks for packages.
fn declared(work: &dyn Work, side: Side, directory: &Path) -> io::Result<BTreeSet<String>> {
    let mut lines = Vec::new();
    for list in lists(work, side, directory)? {
        let text = tree::text(work, side, &directory.join(list))?;
        let uncommented = text.lines().filter_map(|line| line.split('#').next());
        lines.extend(uncommented.map(String::from));
    }
    let project = tree::text(work, side, &directory.join("pyproject.toml"))?;
    let project: Value = toml::from_str(&project).unwrap_or_default();
    let declarations = DECLARATIONS
        .iter()
        .filter_map(|place| project.pointer(place));
    lines.extend(declarations.map(Value::to_string));

    Ok(lines.iter().flat_map(|line| words(line)).collect())
}

/// The words of the project's other lists of packages, and of what the `installed` ones require.
fn needed_otherwise(
    work: &dyn Work,
    directory: &Path,
    installed: &BTreeMap<String, PathBuf>,
) -> io::Result<BTreeSet<String>> {
    let folder = directory.join("requirements");
    let mut files = vec![directory.join("setup.cfg"), directory.join("setup.py")];
    files.extend(
        work.list(Side::After, &folder)?
            .iter()
            .map(|name| folder.join(name)),
    );
    let mut needed = BTreeSet::new();
    for file in files {
        needed.extend(words(&tree::text(work, Side::After, &file)?));
    }
    for record in installed.values() {
        // The project's own, as it was installed, speaks for the old manifest.
        if tree::text(work, Side::Before, &record.join("direct_url.json"))?.contains("dir_info") {
            continue;
        }
        let metadata = tree::text(work, Side::Before, &record.join("METADATA"))?;
        let required = metadata
            .lines()
            .filter_map(|line| line.strip_prefix("Requires-Dist:"));
        needed.extend(
            required
                .filter(|line| !line.contains("extra =="))
                .flat_map(words),
        );
    }
    Ok(needed)
}

/// The packages that the user has in `environment`, each with the folder of its record.
fn installed(work: &dyn Work, environment: &Path) -> io::Result<BTreeMap<String, PathBuf>> {
    let library = environment.join("lib");
    let mut packages = BTreeMap::new();
    for version in work.list(Side::Before, &library)? {
        let folder = library.join(version).join("site-packages");
        for entry in work.list(Side::Before, &folder)? {
            if let Some(record) = entry.to_string_lossy().strip_suffix(".dist-info")
                && let Some((name, _version)) = record.split_once('-')
            {
                packages.insert(normalised(name), folder.join(&entry));
            }
        }
    }
    Ok(packages)
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|sign: char| !sign.is_alphanumeric() && !"-_.".contains(sign));
    words.filter(|word| !word.is_empty()).map(normalised)
}

fn normalised(name: &str) -> String {
    name.to_lowercase().replace(['-', '.'], "_")
}
