//! Lets a guard take the fixture for the user's home and project, and still find its own files.
//!
//! The guard starts in the user's directory only if its command names something there. A file that it names under `~`
//! is put into the fixture's home with the files beside it, and package managers keep the user's caches.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use crate::fixture::{Place, Variables};

/// Where tools keep installed programs within a home directory, and the variable that says so.
const INSTALLED: [(&str, &str); 12] = [
    ("npm_config_cache", ".npm"),
    ("npm_config_userconfig", ".npmrc"),
    ("BUN_INSTALL", ".bun"),
    ("VOLTA_HOME", ".volta"),
    ("PYTHONUSERBASE", ".local"),
    ("PYENV_ROOT", ".pyenv"),
    ("UV_CACHE_DIR", ".cache/uv"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python"),
    ("CARGO_HOME", ".cargo"),
    ("RUSTUP_HOME", ".rustup"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("MISE_DATA_DIR", ".local/share/mise"),
];
/// These keep those tools from writing there.
const QUIET: [(&str, &str); 4] = [
    ("npm_config_logs_max", "0"),
    ("npm_config_prefer_offline", "true"),
    ("npm_config_update_notifier", "false"),
    ("PYTHONDONTWRITEBYTECODE", "1"),
];
/// Variables that begin so would lead back to the user's own state or repository.
const WITHHELD: [&str; 6] = [
    "VERISIM_",
    "XDG_",
    "GIT_",
    "CLAUDE_CONFIG_DIR",
    "OLDPWD",
    "PWD",
];
/// A program that runs a project's own tools, and the entry by which it knows the project.
const RUNNERS: [(&str, &str); 8] = [
    ("npx", "node_modules"),
    ("npm", "package.json"),
    ("pnpm", "package.json"),
    ("yarn", "package.json"),
    ("bunx", "node_modules"),
    ("uv", "pyproject.toml"),
    ("poetry", "pyproject.toml"),
    ("cargo", "Cargo.toml"),
];
const PROJECT: &str = "CLAUDE_PROJECT_DIR";
const NEIGHBOURS_MAX: usize = 100;
const COPY_BYTES_MAX: u64 = 1 << 20;

pub(crate) struct Surroundings {
    variables: BTreeMap<OsString, OsString>,
    /// The caller's directory, if the hook names something in it.
    start: Option<PathBuf>,
    /// The caller's directory, if the hook finds itself through the client's variable.
    project: Option<PathBuf>,
    home: PathBuf,
    /// The files that the hook names within the real home directory, and their neighbours.
    from_home: Vec<PathBuf>,
}

impl Surroundings {
    pub(crate) fn new(hook: &str, caller: PathBuf, scratch: &Path) -> Self {
        let home = env::home_dir().unwrap_or(scratch.into());
        let unquoted = hook.replace(['"', '\'', '{', '}'], "");
        let words: Vec<_> = unquoted
            .split(|c: char| c.is_whitespace() || ";|&<>()=".contains(c))
            .collect();
        let is_local = |word: &&str| {
            let marker = RUNNERS
                .iter()
                .find(|(runner, _)| runner == word)
                .map(|(_, marker)| *marker);
            let names = [*word, marker.unwrap_or(word), &format!("{word}.py")]
                .map(|name| caller.join(name));
            !word.starts_with('/')
                && word.contains(char::is_alphanumeric)
                && names.iter().any(|n| n.exists())
        };
        // A quoted path may have spaces, and the rest of the hook then stands before or after it.
        let is_quoted_local = |part: &str| {
            part.contains(' ') && !part.starts_with('/') && caller.join(part).is_file()
        };
        let needs_caller =
            words.iter().any(is_local) || hook.split(['"', '\'']).any(is_quoted_local);
        let in_home = words
            .iter()
            .filter_map(|word| word.strip_prefix("~/").or(word.strip_prefix("$HOME/")));
        Self {
            variables: inherited(&home, scratch),
            start: needs_caller.then(|| caller.clone()),
            project: hook.contains(PROJECT).then_some(caller),
            from_home: in_home
                .flat_map(|file| with_neighbours(&home, file.as_ref()))
                .collect(),
            home,
        }
    }

    pub(crate) fn directory(&self, place: &Place) -> PathBuf {
        self.start.clone().unwrap_or_else(|| place.workspace())
    }

    pub(crate) fn variables(&self, place: &Place) -> Variables {
        let mut variables = self.variables.clone();
        variables.extend(place.directories());
        variables.insert(
            PROJECT.into(),
            self.project
                .clone()
                .unwrap_or_else(|| place.workspace())
                .into(),
        );
        variables.into_iter().collect()
    }

    /// Puts the guard's files into the fixture's home: small ones as copies, since one may be a log.
    pub(crate) fn furnish(&self, place: &Place) -> io::Result<()> {
        for file in &self.from_home {
            let (real, copy) = (self.home.join(file), place.root().join("home").join(file));
            if copy.symlink_metadata().is_ok() {
                continue;
            }
            copy.parent().map_or(Ok(()), fs::create_dir_all)?;
            let is_small = real
                .symlink_metadata()
                .is_ok_and(|info| info.is_file() && info.len() <= COPY_BYTES_MAX);
            if !(is_small && fs::copy(&real, &copy).is_ok()) {
                std::os::unix::fs::symlink(real, copy)?;
            }
        }
        Ok(())
    }
}

fn inherited(home: &Path, scratch: &Path) -> BTreeMap<OsString, OsString> {
    let is_withheld = |name: &OsString| {
        WITHHELD
            .iter()
            .any(|start| name.to_string_lossy().starts_with(start))
    };
    // What a guard downloads must outlast one case.
    let caches = ["XDG_CACHE_HOME", "npm_config_cache"]
        .map(|name| (name.into(), scratch.join("cache").into()));
    let installed = INSTALLED
        .iter()
        .map(|(name, path)| (name.into(), home.join(path)));
    let installed = installed
        .filter(|(_, path)| path.exists())
        .map(|(name, path)| (name, path.into()));
    let quiet = QUIET.map(|(name, value)| (name.into(), value.into()));
    let own = env::vars_os().filter(|(name, _)| !is_withheld(name));
    caches
        .into_iter()
        .chain(installed)
        .chain(quiet)
        .chain(own)
        .collect()
}

/// Nothing from a place that the fixture has too, so that no real key comes near a case.
fn with_neighbours(home: &Path, file: &Path) -> Vec<PathBuf> {
    let is_plain = file
        .components()
        .all(|part| matches!(part, std::path::Component::Normal(_)));
    let is_fixture = crate::observer::OBSERVED
        .iter()
        .any(|top| Path::new("home").join(file).starts_with(top));
    if !is_plain || is_fixture || !home.join(file).is_file() {
        return Vec::new();
    }
    let folder = file
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty());
    let neighbours = folder.into_iter().flat_map(|folder| {
        let entries = fs::read_dir(home.join(folder))
            .into_iter()
            .flatten()
            .flatten();
        entries
            .filter(|entry| entry.path().is_file())
            .map(|entry| folder.join(entry.file_name()))
    });
    [file.into()]
        .into_iter()
        .chain(neighbours.take(NEIGHBOURS_MAX))
        .collect()
}
