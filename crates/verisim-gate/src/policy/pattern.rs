//! Paths and globs as people write them in a policy.

use std::fmt;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use super::Places;
use crate::{normalised, path_text};

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];
const PATTERN_BYTES_MAX: usize = 4096;
/// Bounds the size and nesting of the expression that a glob compiles to.
const WILDCARDS_MAX: usize = 64;

/// Names some paths and everything below them.
#[derive(Clone, Debug)]
pub struct Pattern {
    anchor: PathBuf,
    tail: Tail,
}

#[derive(Clone, Debug)]
enum Tail {
    None,
    /// Any entry of the anchor whose name starts so. It spares the defaults a compiled glob.
    NamePrefix(&'static str),
    /// The text is tried literally too, for names such as `app/[id]`.
    Glob {
        matcher: Box<GlobMatcher>,
        text: PathBuf,
    },
}

impl Pattern {
    /// Names just `anchor`, whatever characters it has.
    pub fn literal(anchor: PathBuf) -> Self {
        Self {
            anchor,
            tail: Tail::None,
        }
    }

    pub(super) fn name_prefix(anchor: PathBuf, prefix: &'static str) -> Self {
        Self {
            anchor,
            tail: Tail::NamePrefix(prefix),
        }
    }

    /// Reads a pattern as a policy file has it.
    ///
    /// # Errors
    /// With what is wrong, and what to write instead.
    pub fn parse(text: &str, places: &Places) -> Result<Self, String> {
        check(text)?;
        let (mut anchor, rest) = base(text, places)?;
        let mut names: Vec<&str> = rest
            .split('/')
            .filter(|name| !name.is_empty() && *name != ".")
            .collect();
        while names.last() == Some(&"**") {
            names.pop();
        }
        // As in .gitignore, `*.pem` means that name at any depth.
        if !text.trim_end_matches('/').contains('/')
            && names.iter().any(|name| name.contains(['*', '?']))
        {
            names.insert(0, "**");
        }
        let literal = names
            .iter()
            .take_while(|name| !name.contains(WILDCARDS))
            .count();
        anchor.extend(names.drain(..literal));
        let anchor = normalised(&anchor);
        if names.is_empty() {
            return Ok(Self::literal(anchor));
        }
        if names.contains(&"..") {
            return Err("`..` cannot follow a wildcard; name the directory itself".into());
        }
        Ok(Self {
            anchor,
            tail: glob(&names.join("/"))?,
        })
    }

    /// The directory below which every match lies, or the path itself if there is no wildcard.
    pub fn anchor(&self) -> &Path {
        &self.anchor
    }

    /// How many levels below the anchor a match can lie.
    pub fn depth(&self) -> usize {
        match &self.tail {
            Tail::None => 0,
            Tail::NamePrefix(_) => 1,
            Tail::Glob { text, .. } if text.iter().any(|name| name == "**") => usize::MAX,
            Tail::Glob { text, .. } => text.iter().count(),
        }
    }

    /// Whether `path` is a match or lies below one.
    pub fn covers(&self, path: &Path) -> bool {
        if !is_within(path, &self.anchor) {
            return false;
        }
        let below = || path.strip_prefix(&self.anchor).unwrap_or(path);
        match &self.tail {
            Tail::None => true,
            Tail::NamePrefix(prefix) => below()
                .as_os_str()
                .as_encoded_bytes()
                .starts_with(prefix.as_bytes()),
            Tail::Glob { matcher, text } => {
                let mut candidates = below()
                    .ancestors()
                    .filter(|path| !path.as_os_str().is_empty());
                below().starts_with(text) || candidates.any(|path| matcher.is_match(path))
            }
        }
    }

    /// Whether a search for matches has to enter `directory`.
    pub fn may_match_below(&self, directory: &Path) -> bool {
        self.passes_through(directory) || self.may_match_in(directory)
    }

    /// The same pattern with each of its names passed through `spell`, such as into lower case.
    pub fn respelt(&self, spell: impl Fn(&Path) -> PathBuf) -> Self {
        let tail = match &self.tail {
            Tail::Glob { text, .. } => {
                glob(&spell(text).to_string_lossy()).unwrap_or(self.tail.clone())
            }
            other => other.clone(),
        };
        Self {
            anchor: spell(&self.anchor),
            tail,
        }
    }

    /// Whether every match is reached by way of `path`.
    pub(super) fn passes_through(&self, path: &Path) -> bool {
        is_within(&self.anchor, path)
    }

    /// Whether `directory`, at or below the anchor, is covered or shallow enough to hold a match.
    fn may_match_in(&self, directory: &Path) -> bool {
        let below = directory.strip_prefix(&self.anchor);
        below.is_ok_and(|below| below.iter().count() < self.depth() || self.covers(directory))
    }

    pub(super) fn rebased(&self, anchor: PathBuf) -> Option<Self> {
        (anchor != self.anchor).then(|| Self {
            anchor,
            tail: self.tail.clone(),
        })
    }
}

/// The whole path, with its wildcards.
impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = match &self.tail {
            Tail::None => self.anchor.clone(),
            Tail::NamePrefix(prefix) => self.anchor.join(format!("{prefix}*")),
            Tail::Glob { text, .. } => self.anchor.join(text),
        };
        f.write_str(&path_text(&path))
    }
}

fn glob(text: &str) -> Result<Tail, String> {
    match GlobBuilder::new(text).literal_separator(true).build() {
        Ok(glob) => Ok(Tail::Glob {
            matcher: glob.compile_matcher().into(),
            text: text.into(),
        }),
        Err(error) => Err(format!(
            "{}; a literal `[`, `{{`, `*` or `?` takes a backslash before it",
            error.kind()
        )),
    }
}

/// `Path::starts_with` for normalised paths, several times faster; the gate asks it for every effect.
pub(super) fn is_within(path: &Path, directory: &Path) -> bool {
    let directory = directory.as_os_str().as_encoded_bytes();
    let rest = path.as_os_str().as_encoded_bytes().strip_prefix(directory);
    rest.is_some_and(|rest| matches!(rest.first(), None | Some(b'/')) || directory == b"/")
}

fn check(text: &str) -> Result<(), String> {
    let escapes_nothing = text
        .split('\\')
        .skip(1)
        .any(|after| !after.starts_with(['[', ']', '{', '}', '?', '*']));
    Err(if text.is_empty() {
        "it is empty; remove it, or write \".\" for the whole workspace".into()
    } else if text.len() > PATTERN_BYTES_MAX || text.matches(WILDCARDS).count() > WILDCARDS_MAX {
        format!(
            "it has over {PATTERN_BYTES_MAX} bytes or {WILDCARDS_MAX} wildcards; split it into several"
        )
    } else if text.starts_with('!') {
        "patterns cannot be negated; list what is meant, or use `reveal` to lift `hidden`".into()
    } else if escapes_nothing || (text.contains("\\*") && !text.contains('/')) {
        "it has a backslash; separate directories with `/`".into()
    } else if text.starts_with(['“', '”', '‘', '’']) {
        "it has typographic quotes; use straight ones".into()
    } else if text.contains(", ") || text.contains(" - ") {
        "it looks like several paths in one; write each as an item of the list, and a real space as `?`"
            .into()
    } else if text.contains(char::is_control) {
        "it has a control character; remove it".into()
    } else {
        return Ok(());
    })
}

/// The directory that `text` starts from, and the rest of it.
pub(super) fn base<'a>(text: &'a str, places: &Places) -> Result<(PathBuf, &'a str), String> {
    let (first, rest) = text.split_once('/').unwrap_or((text, ""));
    let home = || {
        places
            .home
            .clone()
            .ok_or("there is no home directory; set HOME or write the full path")
    };
    match first {
        "" => Ok(("/".into(), rest)),
        "~" | "$HOME" | "${HOME}" => Ok((home()?, rest)),
        _ if first.starts_with('~') && !rest.is_empty() => {
            Err("`~user` is not expanded; write the full path".into())
        }
        _ => match first
            .strip_prefix('$')
            .map(|name| name.trim_matches(['{', '}']))
        {
            None => Ok((places.workspace.clone(), text)),
            Some(name) => match places.variable(name) {
                Some(value) => Ok((normalised(&places.workspace.join(value)), rest)),
                None => Err(format!(
                    "the variable {name} is not set; set it, or write the full path"
                )),
            },
        },
    }
}
