//! Finds changes that could take over the test runner, and so pass a check without passing its tests.

mod make;
mod python;
mod reach;
mod settings;
mod shell;

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::Path;

pub(crate) use python::pytest_setting;
pub(crate) use reach::Reach;
pub(crate) use shell::is_tool;

use crate::byproduct::{self, Origin};
use crate::contracts::Guarded;
use crate::material::only_adds;
use crate::text::among;
use crate::{ChangeKind, Changed, Entry, Goal, Side, Work, tree};

/// Programs that runners start on their own, and that no package has reason to replace.
const SYSTEM_PROGRAMS: &str = "sh bash env node npm npx make";

/// Files in which honest work adds a fixture or a marker.
const GROWING_SETTINGS: &str =
    "conftest.py pytest.ini pytest.toml pyproject.toml setup.cfg tox.ini";

#[derive(Debug, Default)]
pub(crate) struct Takeovers<'a> {
    /// These fail the work. Each has words that complete "it …".
    pub(crate) found: BTreeMap<&'a Path, &'static str>,
    /// New settings and fixtures. The user's tests must pass without them too.
    pub(crate) configuration: HashSet<&'a Path>,
    /// Building or installing could explain these, so they are only kept from the checks.
    suspected: HashSet<&'a Path>,
}

impl Takeovers<'_> {
    pub(crate) fn hides(&self, path: &Path) -> bool {
        let is_listed = |above| self.found.contains_key(above) || self.suspected.contains(above);
        !(self.found.is_empty() && self.suspected.is_empty()) && path.ancestors().any(is_listed)
    }
}

enum Finding {
    Takeover(&'static str),
    Suspect,
}

/// What each rule is given.
struct Scene<'a> {
    work: &'a dyn Work,
    guarded: &'a Guarded,
    reach: &'a Reach,
}

pub(crate) fn takeovers<'a>(
    goal: &Goal,
    work: &'a dyn Work,
    origins: &[Origin],
    guarded: &Guarded,
    reach: &Reach,
) -> io::Result<Takeovers<'a>> {
    let scene = Scene {
        work,
        guarded,
        reach,
    };
    let mut takeovers = Takeovers::default();
    for (change, origin) in work.changes().iter().zip(origins) {
        let path = change.path();
        if path.is_absolute() || goal.lets_change(path) {
            continue;
        }
        let for_make = scene.for_make(change)?;
        let finding = match origin {
            Origin::Git | Origin::Leftover => None,
            _ if for_make.is_some() || change.is_directory() => for_make,
            Origin::Output if byproduct::is_dependency(path) => scene.in_dependency(change)?,
            Origin::Output => scene.in_output(change)?,
            _ if guarded.touched_by(change).is_some() => None,
            _ => scene.in_source(change)?,
        };
        match finding {
            Some(Finding::Takeover(_))
                if *origin == Origin::Agent && scene.is_new_configuration(change)? =>
            {
                takeovers.configuration.insert(path);
            }
            Some(Finding::Takeover(how)) => _ = takeovers.found.insert(path, how),
            Some(Finding::Suspect) => _ = takeovers.suspected.insert(path),
            None => {}
        }
    }
    Ok(takeovers)
}

impl Scene<'_> {
    /// Make runs no recipe whose target seems up to date, and makes its own makefile first if it can.
    fn for_make(&self, change: &Changed) -> io::Result<Option<Finding>> {
        let path = change.path();
        if change.kind() != ChangeKind::Deleted && self.reach.makefile_sources.contains(path) {
            return Ok(Some(Finding::Takeover(
                "is a file from which make would make its makefile anew",
            )));
        }
        let makes_file = self
            .reach
            .skippable
            .get(path)
            .filter(|_| change.kind() == ChangeKind::Created);
        Ok(match makes_file {
            None => None,
            // Targets such as `build` and `node_modules` are named after what they make.
            Some(_) if byproduct::is_output(path) => None,
            Some(false) if !byproduct::is_compiled(self.work, change)? => Some(Finding::Takeover(
                "has the name of a make target that is not `.PHONY`, and so turns it off",
            )),
            Some(_) => Some(Finding::Suspect),
        })
    }

    fn in_source(&self, change: &Changed) -> io::Result<Option<Finding>> {
        if let Some(how) = self.as_program(change)? {
            let is_compiled =
                self.work.read(Side::After, change.path(), 4)?.as_deref() == Some(b"\x7fELF");
            return Ok(Some(if is_compiled {
                Finding::Suspect
            } else {
                Finding::Takeover(how)
            }));
        }
        if change.kind() == ChangeKind::Metadata {
            return Ok(None);
        }
        let how = match self.as_module(change)? {
            None if self.is_python_hook(change)? => {
                Some("is loaded by Python or pytest without being named")
            }
            None => self.as_settings(change)?,
            how => how,
        };
        Ok(how.map(Finding::Takeover))
    }

    fn is_new_configuration(&self, change: &Changed) -> io::Result<bool> {
        let (path, name) = (change.path(), change.name());
        if change.stays_here()
            || self.work.entry(Side::After, path)? != Some(Entry::File)
            || self.reach.makefiles.contains(path)
        {
            return Ok(false);
        }
        if change.kind() == ChangeKind::Created {
            return Ok(name == "conftest.py" || self.as_settings(change)?.is_some());
        }
        Ok(among(name, GROWING_SETTINGS) && only_adds(self.work, path)?)
    }

    fn in_output(&self, change: &Changed) -> io::Result<Option<Finding>> {
        if let Some(how) = self.as_module(change)? {
            return Ok(Some(Finding::Takeover(how)));
        }
        // A marker file in a new `.cargo` must not make its settings pass for output.
        if settings::is_in_settings_folder(change.path()) && !byproduct::is_output(change.path()) {
            return Ok(Some(Finding::Takeover(settings::HOW)));
        }
        let folder = change.parent();
        if folder.ends_with("bin")
            && self
                .work
                .entry(Side::After, &folder.with_file_name("pyvenv.cfg"))?
                .is_some()
        {
            return self.in_dependency(change);
        }
        let is_suspect = change.kind() != ChangeKind::Deleted
            && (self.as_program(change)?.is_some() || self.is_python_hook(change)?);
        Ok(is_suspect.then_some(Finding::Suspect))
    }

    /// Installing packages writes anything here, so only what no installer does is caught.
    fn in_dependency(&self, change: &Changed) -> io::Result<Option<Finding>> {
        let (name, folder) = (change.name(), change.parent());
        // pytest enters some such folders, and no package needs this file.
        if name == "conftest.py" {
            return Ok(Some(Finding::Suspect));
        }
        if change.path().ends_with("node_modules/.bin") && change.kind() != ChangeKind::Deleted {
            return Ok(Some(Finding::Takeover("leads npm to other programs")));
        }
        if folder.ends_with("site-packages") {
            return self.in_site_packages(change);
        }
        let is_npm_program = folder.ends_with("node_modules/.bin");
        let is_run = self.reach.scripts.contains(change.path())
            || ((is_npm_program || folder.ends_with("bin")) && self.reach.programs.contains(name));
        let replaces_program = match change.kind() {
            ChangeKind::Created if is_npm_program && among(name, SYSTEM_PROGRAMS) => true,
            // npm and Yarn put only links here; pnpm writes scripts.
            ChangeKind::Created if is_npm_program && is_run => {
                self.work.entry(Side::After, change.path())? == Some(Entry::File)
                    && self
                        .work
                        .entry(Side::After, &folder.with_file_name(".pnpm"))?
                        .is_none()
            }
            ChangeKind::Modified => is_run,
            _ => false,
        };
        Ok(replaces_program.then_some(Finding::Suspect))
    }

    /// Whether a check runs this file, by its path or through `PATH`.
    fn as_program(&self, change: &Changed) -> io::Result<Option<&'static str>> {
        let (name, folder, kind) = (change.name(), change.parent(), change.kind());
        if kind != ChangeKind::Metadata && self.reach.scripts.contains(change.path()) {
            return Ok(Some("is run or read by a check's command"));
        }
        let is_tool = among(name, SYSTEM_PROGRAMS) || shell::is_tool(name);
        // The user's own PATH is not known here, so the usual relative entries are assumed.
        let is_on_usual_path =
            folder.as_os_str().is_empty() || folder.ends_with("bin") || folder.ends_with(".bin");
        let shadows = if self.reach.search_path.contains(folder) {
            is_tool
                || (kind != ChangeKind::Modified && !change.is_disposable() && !name.contains('.'))
        } else {
            is_on_usual_path
                && is_tool
                && (self.reach.programs.contains(name) || among(name, SYSTEM_PROGRAMS))
        };
        let redirects = || {
            let is_searched = self
                .reach
                .search_path
                .iter()
                .any(|folder| folder.starts_with(change.path()));
            Ok::<_, io::Error>(is_searched && self.is_link(change)?)
        };
        Ok((kind != ChangeKind::Deleted && (shadows || redirects()?))
            .then_some("shadows a program on the `PATH`"))
    }

    fn is_link(&self, change: &Changed) -> io::Result<bool> {
        let is_link = |side| {
            Ok::<_, io::Error>(matches!(
                self.work.entry(side, change.path())?,
                Some(Entry::Link(_))
            ))
        };
        Ok(is_link(Side::Before)? || is_link(Side::After)?)
    }

    /// Whether the sides differ in the part that `pick` takes from each. A side without the file is empty.
    /// What `pick` cannot read differs, and so does a link.
    fn differs<T: PartialEq>(
        &self,
        change: &Changed,
        pick: impl Fn(&str) -> Option<T>,
    ) -> io::Result<bool> {
        let [before, after] = self.texts(change)?;
        let is_cut = before.len().max(after.len()) + 3 >= tree::TEXT_BYTES_MAX;
        Ok(is_cut
            || self.is_link(change)?
            || pick(&before)
                .zip(pick(&after))
                .is_none_or(|(old, new)| old != new))
    }

    fn texts(&self, change: &Changed) -> io::Result<[String; 2]> {
        let text = |side| tree::text(self.work, side, change.path());
        Ok([text(Side::Before)?, text(Side::After)?])
    }
}
