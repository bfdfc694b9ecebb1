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
        let mut files = Vec::new();
        files.extend(user_file(places, "config"));
        files.extend(places.home().map(|home| home.join(".gitconfig")));
        files.extend(places.variable("GIT_CONFIG_GLOBAL").map(PathBuf::from));
        files.push(location.common.join("config"));
        files.push(location.own.join("config.worktree"));

        let mut settings = Self {
            places,
            files,
            values: Vec::new(),
        };
        // The list grows as includes are found.
        for index in 0..FILES_MAX {
            let Some(file) = settings.files.get(index).cloned() else {
                break;
            };
            settings.add_file(&file);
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

    fn add_file(&mut self, file: &Path) {
        let Some(text) = Outlook::REAL.read(file) else {
            return;
        };
        let directory = file.parent().unwrap_or(file);
        for (name, value) in config::parse(&text).unwrap_or_default() {
            if name.starts_with("include") {
                self.files.push(self.resolve(directory, &value));
            }
            self.values.push((name, value));
        }
    }

    fn resolve(&self, directory: &Path, value: &str) -> PathBuf {
        if let Some(home) = self.places.home()
            && let Some(in_home) = value.strip_prefix("~/")
        {
            return git::follow(home, in_home.as_bytes());
        }
        git::follow(directory, value.as_bytes())
    }
}

fn user_file(places: &Places, name: &str) -> Option<PathBuf> {
    let configuration = match places.variable("XDG_CONFIG_HOME") {
        Some(directory) => PathBuf::from(directory),
        None => places.home()?.join(".config"),
    };
    Some(configuration.join("git").join(name))
}
