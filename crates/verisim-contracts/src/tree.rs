//! Small questions about one side of the work.

use std::collections::{HashSet, VecDeque};
use std::ffi::OsString;
use std::io;
use std::path::{Component, Path, PathBuf};

use crate::{Entry, Side, Work, byproduct};

/// Scripts and settings are read up to this size.
pub(crate) const TEXT_BYTES_MAX: usize = 4 << 20;
const LINKS_MAX: usize = 40;
const WALKED_MAX: usize = 10_000;

/// Where a path led before the work, and by which links.
pub(crate) struct Route {
    /// None if it leaves the workspace, or loops.
    pub(crate) end: Option<PathBuf>,
    pub(crate) links: Vec<PathBuf>,
}

pub(crate) fn route(work: &dyn Work, path: &Path) -> io::Result<Route> {
    let mut ahead: Vec<OsString> = path.iter().rev().map(Into::into).collect();
    let (mut here, mut links) = (PathBuf::new(), Vec::new());
    while let Some(name) = ahead.pop() {
        if name == "/" || links.len() > LINKS_MAX || (name == ".." && !here.pop()) {
            return Ok(Route { end: None, links });
        } else if name != "." && name != ".." {
            here.push(name);
            if let Some(Entry::Link(target)) = work.entry(Side::Before, &here)? {
                links.push(here.clone());
                here.pop();
                ahead.extend(target.iter().rev().map(Into::into));
            }
        }
    }
    Ok(Route {
        end: Some(here),
        links,
    })
}

pub(crate) fn existed(work: &dyn Work, path: &Path) -> io::Result<bool> {
    Ok(work.entry(Side::Before, path)?.is_some())
}

/// The file's text; empty if there is no such file.
pub(crate) fn text(work: &dyn Work, side: Side, path: &Path) -> io::Result<String> {
    let bytes = work.read(side, path, TEXT_BYTES_MAX)?.unwrap_or_default();
    // Tools do not read UTF-16, so a file that was turned into it must not seem unchanged.
    let (text, _) = encoding_rs::UTF_8.decode_with_bom_removal(&bytes);
    Ok(text.into_owned())
}

/// `relative` as seen from `base`, unless that leaves the workspace.
pub(crate) fn joined(base: &Path, relative: &str) -> Option<PathBuf> {
    let mut path = base.to_owned();
    for component in Path::new(relative).components() {
        match component {
            Component::Normal(name) => path.push(name),
            Component::CurDir => {}
            Component::ParentDir if path.pop() => {}
            _ => return None,
        }
    }
    Some(path)
}

/// Whether a name in `path` says that it belongs to tests or checks.
pub(crate) fn looks_like_test(path: &Path) -> bool {
    const WORDS: &str = "test tests testing spec specs conftest unittest runtests selftest check checks verify junit";
    let path = path.to_string_lossy();
    let mut words = path.split(|c: char| !c.is_ascii_alphabetic());
    words.any(|word| {
        crate::text::among(word, WORDS) || word.ends_with("Test") || word.ends_with("Tests")
    })
}

/// The user's files at and below `roots`, the shallowest of the first root first. Output, dot-folders and
/// names that are not wanted are passed over.
pub(crate) fn files(
    work: &dyn Work,
    roots: &[&Path],
    is_wanted: impl Fn(&Path) -> bool,
) -> io::Result<Vec<PathBuf>> {
    let (mut files, mut seen) = (Vec::new(), HashSet::new());
    for root in roots {
        let mut waiting = VecDeque::from([root.to_path_buf()]);
        while let Some(path) = waiting.pop_front().filter(|_| seen.len() < WALKED_MAX) {
            if !seen.insert(path.clone()) {
                continue;
            }
            if work.entry(Side::Before, &path)? == Some(Entry::File) {
                files.push(path);
                continue;
            }
            let mut names = work.list(Side::Before, &path)?;
            names.retain(|name| {
                is_wanted(name)
                    && !name.to_string_lossy().starts_with('.')
                    && !byproduct::is_output(name)
                    && !byproduct::is_cache(name)
            });
            names.sort();
            waiting.extend(names.iter().map(|name| path.join(name)));
        }
    }
    Ok(files)
}
