//! The settings of one repository, in the order in which git reads them: the system's, the user's, the repository's,
//! the work tree's and the environment's, each with its includes in their place.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use verisim_gate::Places;

use super::conditions::{Applies, Conditions};
use super::config::{self, Setting};
use super::location::{Location, follow, resolved};
use super::refs::Refs;
use crate::view::Outlook;

/// Git's own limit, which ends a circle of includes.
const INCLUDE_DEPTH_MAX: usize = 10;
const FILES_MAX: usize = 256;

/// The settings that name a file or a directory which git reads.
const PLACE_SETTINGS: [&str; 5] = [
    "core.excludesfile",
    "core.attributesfile",
    "core.hookspath",
    "commit.template",
    "init.templatedir",
];

pub(crate) struct Settings<'a> {
    places: Option<&'a Places>,
    /// Every file that git reads or may come to read, present or not.
    pub(crate) files: Vec<PathBuf>,
    pub(super) in_force: Vec<Setting>,
    /// Those of the files that git does not read now.
    dormant: Vec<Setting>,
    system_directory: OnceCell<PathBuf>,
}

impl<'a> Settings<'a> {
    /// Without `places`, only the repository's own are known.
    pub(super) fn read(refs: &Refs<'a>, places: Option<&'a Places>) -> Self {
        let mut conditions = Conditions {
            refs,
            places,
            remote_urls: Vec::new(),
        };
        let settings = Self::read_under(&conditions);
        // This condition asks about settings that may come after it.
        let asks_for_remotes = |(name, _): &Setting| name.starts_with("includeif.hasconfig:");
        if !settings.in_force.iter().any(asks_for_remotes) {
            return settings;
        }
        for (name, value) in settings.in_force {
            if name.starts_with("remote.") && name.ends_with(".url") {
                conditions.remote_urls.push(value);
            }
        }
        Self::read_under(&conditions)
    }

    pub(super) fn value(&self, name: &str) -> Option<&str> {
        config::last(&self.in_force, name)
    }

    /// Every path that `name` has or may come to have, in the work tree at `top`.
    pub(crate) fn possible_paths(&self, name: &str, top: &Path) -> Vec<PathBuf> {
        let all = self.in_force.iter().chain(&self.dormant);
        all.filter(|(key, _)| key == name)
            .map(|(_, value)| self.path(top, value))
            .collect()
    }

    /// The ignore rules that the user keeps for all repositories.
    pub(crate) fn global_ignore_file(&self, top: &Path) -> Option<PathBuf> {
        match self.value("core.excludesfile") {
            Some(value) => Some(self.path(top, value)),
            None => self.user_file("ignore"),
        }
    }

    /// The files of attributes for all repositories, the weakest first.
    pub(super) fn global_attribute_files(&self, top: &Path) -> Vec<PathBuf> {
        let mut files = Vec::new();
        if self.places.is_some() && !self.is_switched_on("GIT_ATTR_NOSYSTEM") {
            files.push(self.system_directory().join("gitattributes"));
        }
        match self.value("core.attributesfile") {
            Some(value) => files.push(self.path(top, value)),
            None => files.extend(self.user_file("attributes")),
        }
        files
    }

    fn empty(places: Option<&'a Places>) -> Self {
        Self {
            places,
            files: Vec::new(),
            in_force: Vec::new(),
            dormant: Vec::new(),
            system_directory: OnceCell::new(),
        }
    }

    fn read_under(conditions: &Conditions<'_, 'a>) -> Self {
        let mut settings = Self::empty(conditions.places);
        let location = &conditions.refs.location;
        let mut files = settings.system_files();
        files.extend(settings.user_files());
        files.push((location.common.join("config"), Applies::Now));
        for (file, applies) in files {
            settings.add_file(file, applies, conditions, 0);
        }
        let applies = match settings.value("extensions.worktreeconfig") {
            Some(value) if config::is_true(value) => Applies::Now,
            _ => Applies::Possibly,
        };
        settings.add_file(location.own.join("config.worktree"), applies, conditions, 0);
        settings.add_variables();
        settings
    }

    fn system_files(&self) -> Vec<(PathBuf, Applies)> {
        if self.places.is_none() {
            return Vec::new();
        }
        let file = match self.variable("GIT_CONFIG_SYSTEM") {
            Some(file) => file.into(),
            None => self.system_directory().join("gitconfig"),
        };
        let mut files = Vec::new();
        // Another git on this machine may read it.
        if file != Path::new("/etc/gitconfig") {
            files.push(("/etc/gitconfig".into(), Applies::Possibly));
        }
        if self.is_switched_on("GIT_CONFIG_NOSYSTEM") {
            files.push((file, Applies::Possibly));
        } else {
            files.push((file, Applies::Now));
        }
        files
    }

    fn user_files(&self) -> Vec<(PathBuf, Applies)> {
        let home = self.places.and_then(Places::home);
        let usual = [
            self.user_file("config"),
            home.map(|home| home.join(".gitconfig")),
        ];
        let replacement = self.variable("GIT_CONFIG_GLOBAL");
        let applies = match replacement {
            Some(_) => Applies::Possibly,
            None => Applies::Now,
        };
        let mut files: Vec<_> = usual
            .into_iter()
            .flatten()
            .map(|file| (file, applies))
            .collect();
        files.extend(replacement.map(|file| (file.into(), Applies::Now)));
        files
    }

    fn add_file(
        &mut self,
        file: PathBuf,
        applies: Applies,
        conditions: &Conditions<'_, '_>,
        depth: usize,
    ) {
        if applies == Applies::Never || depth > INCLUDE_DEPTH_MAX || self.files.len() >= FILES_MAX {
            return;
        }
        self.files.push(file.clone());
        let Some(text) = conditions.refs.view.read(&file) else {
            return;
        };
        for (name, value) in config::parse(&text).unwrap_or_default() {
            if let Some(included) = inclusion(&name, &file, conditions) {
                let path = self.path(file.parent().unwrap_or(&file), &value);
                self.add_file(path, applies.min(included), conditions, depth + 1);
            }
            if applies == Applies::Now {
                self.in_force.push((name, value));
            } else {
                self.dormant.push((name, value));
            }
        }
    }

    fn add_variables(&mut self) {
        let count = self.text_of("GIT_CONFIG_COUNT").parse().unwrap_or(0);
        for number in 0..count {
            let name = self.text_of(&format!("GIT_CONFIG_KEY_{number}"));
            let value = self.text_of(&format!("GIT_CONFIG_VALUE_{number}"));
            let (Some(first_dot), Some(last_dot)) = (name.find('.'), name.rfind('.')) else {
                return;
            };
            // Only a subsection keeps its case.
            let section = name[..first_dot].to_lowercase();
            let key = name[last_dot..].to_lowercase();
            let subsection = &name[first_dot..last_dot];
            self.in_force
                .push((format!("{section}{subsection}{key}"), value.into()));
        }
    }

    /// Git is built with this in it: `/etc` for a git under `/usr`, and otherwise `etc` beside its `bin`.
    fn system_directory(&self) -> &Path {
        self.system_directory.get_or_init(|| {
            let search_path = self.variable("PATH").unwrap_or(Path::new(""));
            let mut programs = std::env::split_paths(search_path).map(|bin| bin.join("git"));
            let program = programs.find(|git| git.is_absolute() && git.is_file());
            match resolved(&program.unwrap_or_default()).ancestors().nth(2) {
                Some(prefix) if prefix != Path::new("/usr") => prefix.join("etc"),
                _ => "/etc".into(),
            }
        })
    }

    fn path(&self, directory: &Path, value: &str) -> PathBuf {
        let value = value.strip_prefix(":(optional)").unwrap_or(value);
        if let Some(home) = self.places.and_then(Places::home)
            && let Some(in_home) = value.strip_prefix("~/")
        {
            return follow(home, in_home.as_bytes());
        }
        follow(directory, value.as_bytes())
    }

    fn user_file(&self, name: &str) -> Option<PathBuf> {
        let configuration = match self.variable("XDG_CONFIG_HOME") {
            Some(directory) => PathBuf::from(directory),
            None => self.places?.home()?.join(".config"),
        };
        Some(configuration.join("git").join(name))
    }

    fn is_switched_on(&self, variable: &str) -> bool {
        config::is_true(self.text_of(variable))
    }

    fn text_of(&self, variable: &str) -> &'a str {
        self.variable(variable)
            .and_then(Path::to_str)
            .unwrap_or_default()
    }

    fn variable(&self, name: &str) -> Option<&'a Path> {
        self.places?.variable(name)
    }
}

/// Whether the git of the work tree at `top` may show a difference through another program, or through a submodule's.
pub fn has_diff_program(top: &Path, places: &Places) -> bool {
    let Some(location) = Location::of_work_tree(Outlook::REAL, top) else {
        return true;
    };
    let settings = Settings::read(&Refs::new(Outlook::REAL, location, None), Some(places));
    let all = settings.in_force.iter().chain(&settings.dormant);
    let mut of_diff = all.filter_map(|(name, _)| name.strip_prefix("diff."));
    of_diff.any(|name| {
        ["external", "submodule", ".textconv", ".command"]
            .iter()
            .any(|end| name.ends_with(end))
    })
}

/// What the user's own git settings include or name, for any repository. A repository's settings have no say, since
/// an agent may have written those.
pub fn named_by_git(places: &Places) -> Vec<PathBuf> {
    let settings = Settings::empty(Some(places));
    let mut pending: Vec<PathBuf> = settings
        .user_files()
        .into_iter()
        .map(|(file, _)| file)
        .collect();
    let mut named = Vec::new();
    while let Some(file) = pending.pop()
        && named.len() < FILES_MAX
    {
        let text = Outlook::REAL.read(&file).unwrap_or_default();
        for (name, value) in config::parse(&text).unwrap_or_default() {
            let is_included = name.starts_with("include") && name.ends_with(".path");
            if !is_included && !PLACE_SETTINGS.contains(&name.as_str()) {
                continue;
            }
            let path = settings.path(file.parent().unwrap_or(&file), &value);
            if is_included && !path.starts_with(places.workspace()) {
                pending.push(path.clone());
            }
            named.push(path);
        }
    }
    named
}

/// Whether git reads the file that the setting `name` in `file` includes. `None` for any other setting.
fn inclusion(name: &str, file: &Path, conditions: &Conditions<'_, '_>) -> Option<Applies> {
    if name == "include.path" {
        return Some(Applies::Now);
    }
    let condition = name.strip_prefix("includeif.")?.strip_suffix(".path")?;
    Some(conditions.test(condition, file))
}
