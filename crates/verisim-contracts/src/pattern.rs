//! Paths and globs within the workspace, as people write them in a goal.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use globset::{GlobBuilder, GlobMatcher};

use crate::{Side, Work, byproduct};

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];
const BYTES_MAX: usize = 4096;
const WILDCARDS_MAX: usize = 64;
/// A search for a glob asks this many paths for their entries, so that no workspace is walked whole.
pub(crate) const SEARCHED_MAX: usize = 2000;

/// Names some paths and everything below them.
#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    anchor: PathBuf,
    /// Matches what follows the anchor.
    glob: Option<GlobMatcher>,
}

/// The matches that a bounded search met.
pub(crate) struct Found {
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) gave_up: bool,
}

impl Pattern {
    pub(crate) fn literal(path: &Path) -> Self {
        Self {
            anchor: path.into(),
            glob: None,
        }
    }

    /// The error says what is wrong and what to write instead.
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        if let Some(fault) = fault(text) {
            return Err(fault.into());
        }
        let mut names: Vec<_> = text
            .split('/')
            .filter(|name| !matches!(*name, "" | "."))
            .collect();
        if matches!(names[..], [name] if name.contains(['*', '?'])) && !text.starts_with("./") {
            names.insert(0, "**");
        }
        while names.pop_if(|name| *name == "**").is_some() {}
        let (anchor, rest) = names.split_at(
            names
                .iter()
                .take_while(|name| !name.contains(WILDCARDS))
                .count(),
        );
        let compiled = || match GlobBuilder::new(&rest.join("/"))
            .literal_separator(true)
            .build()
        {
            Ok(glob) => Ok(glob.compile_matcher()),
            Err(error) => Err(format!(
                "{}; put a backslash before a literal bracket or brace",
                error.kind()
            )),
        };
        Ok(Self {
            anchor: anchor.iter().collect(),
            glob: (!rest.is_empty()).then(compiled).transpose()?,
        })
    }

    /// The path itself, or the directory that holds every match.
    pub(crate) fn anchor(&self) -> &Path {
        &self.anchor
    }

    pub(crate) fn is_literal(&self) -> bool {
        self.glob.is_none()
    }

    pub(crate) fn moved_to(&self, anchor: PathBuf) -> Self {
        Self {
            anchor,
            glob: self.glob.clone(),
        }
    }

    /// Whether `path` is a match or lies below one.
    pub(crate) fn covers(&self, path: &Path) -> bool {
        let Some(below) = path
            .strip_prefix(&self.anchor)
            .ok()
            .filter(|below| below.is_relative())
        else {
            return false;
        };
        self.glob.as_ref().is_none_or(|glob| {
            // The text counts as a name too, for paths such as `app/[id]`.
            below.starts_with(glob.glob().glob())
                || below
                    .ancestors()
                    .any(|path| !path.as_os_str().is_empty() && glob.is_match(path))
        })
    }

    /// Whether `path` is the very file named, or an XML file that is covered.
    pub(crate) fn names_report(&self, path: &Path) -> bool {
        (self.is_literal() && path == self.anchor)
            || (path.extension().is_some_and(|extension| extension == "xml") && self.covers(path))
    }

    /// Up to `wanted` matches on one side of the work.
    pub(crate) fn find(&self, work: &dyn Work, side: Side, wanted: usize) -> io::Result<Found> {
        if self.is_literal() {
            let paths = work
                .entry(side, &self.anchor)?
                .map(|_| self.anchor.clone())
                .into_iter()
                .collect();
            return Ok(Found {
                paths,
                gave_up: false,
            });
        }
        self.search(wanted, |directory| work.list(side, directory))
    }

    /// Searches breadth first, and stays out of git's directory and of dependency folders.
    pub(crate) fn search(
        &self,
        wanted: usize,
        list: impl Fn(&Path) -> io::Result<Vec<PathBuf>>,
    ) -> io::Result<Found> {
        let glob = self.glob.as_ref().map_or("", |glob| glob.glob().glob());
        let depth_max = if glob.contains("**") {
            usize::MAX
        } else {
            glob.split('/').count()
        };
        // Names with a dot are seldom directories, so they wait.
        let (mut likely, mut unlikely) =
            (VecDeque::from([(self.anchor.clone(), 1)]), VecDeque::new());
        let mut paths = Vec::new();
        for _ in 0..SEARCHED_MAX {
            let Some((directory, depth)) = likely.pop_front().or_else(|| unlikely.pop_front())
            else {
                break;
            };
            for name in list(&directory)? {
                let path = directory.join(&name);
                if self.covers(&path) {
                    paths.push(path);
                    if paths.len() == wanted {
                        return Ok(Found {
                            paths,
                            gave_up: false,
                        });
                    }
                } else if depth < depth_max
                    && name != Path::new(".git")
                    && !byproduct::is_dependency(&name)
                {
                    let queue = if name.extension().is_some() {
                        &mut unlikely
                    } else {
                        &mut likely
                    };
                    if queue.len() < SEARCHED_MAX {
                        queue.push_back((path, depth + 1));
                    }
                }
            }
        }
        Ok(Found {
            paths,
            gave_up: !likely.is_empty() || !unlikely.is_empty(),
        })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.glob {
            Some(glob) => self
                .anchor
                .join(glob.glob().glob())
                .display()
                .fmt(formatter),
            None if self.anchor.as_os_str().is_empty() => formatter.write_str("."),
            None => self.anchor.display().fmt(formatter),
        }
    }
}

fn fault(text: &str) -> Option<&'static str> {
    let is_escape = |after: &str| after.starts_with(['[', ']', '{', '}']);
    Some(match text.chars().next() {
        None => "it is empty; remove it, or write \".\" for the whole workspace",
        Some('/' | '~' | '$') => {
            "it is not relative; write it from the workspace's root, as in `tests/unit`"
        }
        Some('!') => "paths cannot be negated; list what is meant",
        Some('“' | '”' | '‘' | '’') => "it has typographic quotes; use straight ones",
        _ if text.len() > BYTES_MAX || text.matches(WILDCARDS).count() > WILDCARDS_MAX => {
            "it has over 4096 bytes or 64 wildcards; split it into several"
        }
        _ if text.split('/').any(|name| name == "..") => {
            "it has `..`; write it from the workspace's root"
        }
        _ if !text.split('\\').skip(1).all(is_escape) => {
            "it has a backslash; separate directories with `/`"
        }
        _ if text.contains(", ") || text.contains(" - ") => {
            "it looks like several paths; make each an item of a list, and write a real space as `?`"
        }
        _ if text.contains(char::is_control) => "it has a control character; remove it",
        _ => return None,
    })
}
