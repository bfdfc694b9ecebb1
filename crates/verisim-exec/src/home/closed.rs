//! Lists the dot-files and application folders that the policy closes, as home is at this moment.

use std::collections::BTreeSet;
use std::fs::{self, DirEntry};
use std::path::{Path, PathBuf};

use verisim_gate::{Openness, Policy, Zone};
use verisim_stage::named_by_git;

use crate::paths::{follow_links, real_directory};

/// So many entries of one directory are looked at for links.
const LINKS_SEARCHED_MAX: usize = 2000;

#[derive(Clone, Debug, Default)]
pub(crate) struct Closed {
    /// Those that lie in their usual place. Commands do not find them, and may make their own there.
    pub(crate) absent: BTreeSet<PathBuf>,
    /// Those that a link or a variable has moved elsewhere.
    pub(crate) moved: BTreeSet<PathBuf>,
    /// The open files among their neighbours.
    pub(crate) settings: Vec<PathBuf>,
}

impl Closed {
    pub(crate) fn find(policy: &Policy) -> Self {
        let mut closed = Self::default();
        if let Some(home) = policy.places().home() {
            closed.visit(policy, home, Path::new(""));
        }
        for (path, usual) in policy.moved_folders() {
            if let Some(real) = real_directory(path) {
                closed.visit(policy, &real, usual);
            }
        }
        closed
    }

    /// `directory` is a real path, and `usual` is where it would be in home had nothing moved it.
    fn visit(&mut self, policy: &Policy, directory: &Path, usual: &Path) {
        for entry in listing(directory) {
            let (path, usual) = (entry.path(), usual.join(entry.file_name()));
            let Ok(kind) = entry.file_type() else {
                continue;
            };
            match policy.openness(&path, &usual) {
                Openness::Open if is_dotted(&usual) && !kind.is_dir() => self.settings.push(path),
                Openness::Open => {}
                _ if policy.hides(&path) => {}
                Openness::Partly => {
                    if let Some(real) =
                        real_directory(&path).filter(|real| !directory.starts_with(real))
                    {
                        self.visit(policy, &real, &usual);
                    }
                }
                Openness::Closed => match link_target(policy, &entry) {
                    Some(target) => _ = self.moved.insert(target),
                    None if policy.closes(&path) => _ = self.absent.insert(path),
                    None if kind.is_symlink() => {}
                    None => _ = self.moved.insert(path),
                },
            }
        }
    }
}

/// Where a closed link leads, if that is a tool's folder among the user's own, as in a repository of dot-files.
fn link_target(policy: &Policy, entry: &DirEntry) -> Option<PathBuf> {
    entry.file_type().ok().filter(fs::FileType::is_symlink)?;
    let target = entry.path().canonicalize().ok()?;
    let places = policy.places();
    let relative = target.strip_prefix(places.home()?).ok()?;
    let mut workplaces = policy
        .roots()
        .iter()
        .map(PathBuf::as_path)
        .chain([places.workspace()]);
    let is_wider =
        relative.iter().count() < 2 || workplaces.any(|place| place.starts_with(&target));
    let is_named_alike = target.file_name() == Some(&entry.file_name());
    (policy.zone(&target).0 == Zone::Home
        && is_named_alike
        && !is_wider
        && !policy.reveals(&target))
    .then_some(target)
}

/// What must be absent in the place of `closed` so that the `private` layer's own files there are still seen.
pub(crate) fn around_private(closed: &Path, private: &Path) -> Vec<PathBuf> {
    let is_directory = |path: &Path| path.symlink_metadata().is_ok_and(|info| info.is_dir());
    if !is_directory(private) || !is_directory(closed) {
        return vec![closed.into()];
    }
    let Ok(entries) = fs::read_dir(closed) else {
        return vec![closed.into()];
    };
    let below = |entry: DirEntry| around_private(&entry.path(), &private.join(entry.file_name()));
    entries.flatten().flat_map(below).collect()
}

/// Opens what the user's programs need, wherever in home they are: those on `PATH`, the toolchains that variables name,
/// what harmless settings link to, and what git's settings name.
pub fn open_programs(policy: &mut Policy) {
    let Some(home) = policy.places().home().map(Path::to_path_buf) else {
        return;
    };
    for place in policy.places_in_variables() {
        policy.open_for_reading(follow_links(&place));
        policy.open_for_reading(place);
    }
    let search_path = policy.places().variable("PATH").unwrap_or(Path::new(""));
    let in_home =
        std::env::split_paths(search_path).filter(|directory| directory.starts_with(&home));
    for directory in in_home.collect::<BTreeSet<_>>() {
        policy.open_for_running(&directory);
        // A link to a neighbour leads nowhere new.
        let leads_away = |link: &PathBuf| {
            link.read_link()
                .is_ok_and(|target| target.iter().count() > 1)
        };
        let programs = links_in(&directory).filter(leads_away);
        for target in programs
            .chain([directory.clone()])
            .map(|link| follow_links(&link))
        {
            policy.open_for_running(&target);
        }
    }
    for link in links_in(&home).chain(links_in(&home.join(".config"))) {
        let usual = link.strip_prefix(&home).unwrap_or(&link);
        if policy.openness(&link, usual) != Openness::Closed && !policy.hides(&link) {
            policy.open_for_reading(follow_links(&link));
        }
    }
    for place in named_by_git(policy.places()) {
        policy.open_for_reading(follow_links(&place));
        policy.open_for_reading(place);
    }
}

fn is_dotted(relative: &Path) -> bool {
    relative.as_os_str().as_encoded_bytes().starts_with(b".")
}

fn listing(directory: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    fs::read_dir(directory).into_iter().flatten().flatten()
}

fn links_in(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = listing(directory).take(LINKS_SEARCHED_MAX);
    let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
    links.map(|entry| entry.path())
}
