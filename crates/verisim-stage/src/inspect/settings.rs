//! The git settings in force in a repository before the change: the user's own, then the repository's.

use std::path::{Path, PathBuf};

use verisim_gate::Places;

use crate::git::config::{self, Setting};
use crate::git::{self, Location};
use crate::view::Outlook;

/// Ends a circle of files that include each other.
const FILES_MAX: usize = 32;

pub(super) struct Settings<'a> {
    places: &'a Places,
    /// Every file that git would read, present or not. A conditional include counts as taken.
    pub(super) files: Vec<PathBuf>,
    values: Vec<Setting>,
}

impl<'a> Settings<'a> {
    pub(super) fn read(places: &'a Places, location: &Location) -> Self {
        let mut files = Vec::from_iter(user_file(places, "config"));
        files.extend(places.home().map(|home| home.join(".gitconfig")));
        files.extend(places.variable("GIT_CONFIG_GLOBAL").map(PathBuf::from));
        files.extend([
            location.common.join("config"),
            location.own.join("config.worktree"),
        ]);
        let mut settings = Self {
            places,
            files,
            values: Vec::new(),
        };
        for index in 0..FILES_MAX {
            let Some(file) = settings.files.get(index).cloned() else {
                break;
            };
            let values = Outlook::REAL
                .read(&file)
                .and_then(|text| config::parse(&text))
                .unwrap_or_default();
            for (_, value) in values
                .iter()
                .filter(|(name, _)| name.starts_with("include"))
            {
                settings
                    .files
                    .push(settings.resolve(file.parent().unwrap_or(&file), value));
            }
            settings.values.extend(values);
        }
        settings
    }

    /// Every path that is given for `name`, in the work tree at `top`.
    pub(super) fn paths(&self, name: &str, top: &Path) -> Vec<PathBuf> {
        self.values
            .iter()
            .filter(|(key, _)| key == name)
            .map(|(_, value)| self.resolve(top, value))
            .collect()
    }

    /// The ignore rules that the user keeps for all repositories.
    pub(super) fn global_ignore_file(&self, top: &Path) -> Option<PathBuf> {
        self.paths("core.excludesfile", top)
            .pop()
            .or_else(|| user_file(self.places, "ignore"))
    }

    fn resolve(&self, directory: &Path, value: &str) -> PathBuf {
        let (base, rest) = self
            .places
            .home()
            .zip(value.strip_prefix("~/"))
            .unwrap_or((directory, value));
        git::follow(base, rest.as_bytes())
    }
}

fn user_file(places: &Places, name: &str) -> Option<PathBuf> {
    let default = || places.home().map(|home| home.join(".config"));
    Some(
        places
            .variable("XDG_CONFIG_HOME")
            .map(PathBuf::from)
            .or_else(default)?
            .join("git")
            .join(name),
    )
}
