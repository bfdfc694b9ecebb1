//! A pattern from an agent client's settings. It is written as in `.gitignore`, and letter case does not count.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use glob::MatchOptions;
use serde::{Deserialize, Serialize};

use super::pattern::is_within;

const ANY_DEPTH: &str = "**";
const PATTERN_BYTES_MAX: usize = 4096;
const STARS_MAX: usize = 16;
const IGNORING_CASE: MatchOptions = MatchOptions {
    case_sensitive: false,
    require_literal_separator: false,
    require_literal_leading_dot: false,
};

/// Names some paths and everything below them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PathRule {
    text: String,
    base: PathBuf,
    names: Vec<Name>,
    exceptions: Vec<PathRule>,
}

/// What stands between two slashes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
struct Name {
    written: String,
    /// `None` if it has no wildcard.
    glob: Option<glob::Pattern>,
}

impl PathRule {
    /// Reads `pattern` as a `.gitignore` in `base` would have it. `text` is the whole rule, for messages.
    ///
    /// # Errors
    /// With what is wrong.
    pub fn new(text: &str, base: &Path, pattern: &str) -> Result<Self, String> {
        if pattern.len() > PATTERN_BYTES_MAX || pattern.matches('*').count() > STARS_MAX {
            return Err("it is too long, or has too many wildcards".into());
        }
        let mut written: Vec<&str> = pattern.split('/').collect();
        written.retain(|name| !name.is_empty() && *name != ".");
        while written.last() == Some(&ANY_DEPTH) {
            written.pop();
        }
        if written.len() == 1 && written[0] != ".." && !pattern.starts_with('/') {
            written.insert(0, ANY_DEPTH);
        }

        let mut base = base.to_path_buf();
        let mut names = Vec::new();
        for name in written {
            if name != ".." {
                names.push(Name::try_from(name.to_string())?);
            } else if names.is_empty() {
                base.pop();
            } else {
                return Err("it has `..` after a name".into());
            }
        }
        Ok(Self {
            text: text.into(),
            base,
            names,
            exceptions: Vec::new(),
        })
    }

    /// Takes what `exception` matches out of the rule, as a later line with `!` does.
    pub fn except(&mut self, exception: Self) {
        self.exceptions.push(exception);
    }

    /// The rule as the user wrote it.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The path up to the first wildcard.
    pub fn anchor(&self) -> PathBuf {
        let mut anchor = self.base.clone();
        for name in self.names.iter().take_while(|name| name.is_literal()) {
            anchor.push(&name.written);
        }
        anchor
    }

    /// Whether `path` is a match or lies below one.
    pub fn covers(&self, path: &Path) -> bool {
        is_within(path, &self.base) && path.ancestors().any(|above| self.matches(above))
    }

    /// Whether `path` itself is a match.
    pub fn matches(&self, path: &Path) -> bool {
        self.may_end_with(path.file_name().unwrap_or_default())
            && self.progress(path)[self.names.len()]
            && !self.exceptions.iter().any(|other| other.matches(path))
    }

    /// Whether a match can have this last name. It is much quicker than [`PathRule::matches`].
    pub fn may_end_with(&self, name: &OsStr) -> bool {
        self.names.last().is_none_or(|last| last.matches(name))
    }

    /// Whether the rule has `name` written out, before its last name.
    pub fn leads_through(&self, name: &OsStr) -> bool {
        let mut directories = self.names.iter().rev().skip(1);
        directories.any(|directory| directory.is_literal() && directory.matches(name))
    }

    pub(super) fn may_match_below(&self, directory: &Path) -> bool {
        self.progress(directory)[..self.names.len()].contains(&true)
    }

    pub(super) fn has_any_depth(&self) -> bool {
        self.names.iter().any(Name::is_any_depth)
    }

    /// The last name, if it has no wildcard.
    pub(super) fn literal_end(&self) -> Option<&OsStr> {
        let last = self.names.last().filter(|name| name.is_literal())?;
        Some(last.written.as_ref())
    }

    /// The same rule from where its first names really lead, if there is a link among them.
    pub(super) fn through_links(&self, resolve: impl Fn(&Path) -> PathBuf) -> Option<Self> {
        let mut names = self
            .names
            .iter()
            .skip_while(|name| name.is_any_depth())
            .peekable();
        let mut written = self.base.clone();
        while let Some(name) = names.next_if(|name| name.is_literal()) {
            written.push(&name.written);
        }
        let real = resolve(&written);
        if real == written {
            return None;
        }
        Some(Self {
            text: self.text.clone(),
            base: real,
            names: names.cloned().collect(),
            exceptions: self.exceptions.clone(),
        })
    }

    /// For each count of the rule's first names, whether so many can stand for all of `path`.
    fn progress(&self, path: &Path) -> Vec<bool> {
        let mut reached = vec![false; self.names.len() + 1];
        let Ok(below) = path.strip_prefix(&self.base) else {
            return reached;
        };
        reached[0] = true;
        self.skip_any_depth(&mut reached);
        for part in below {
            let mut next = vec![false; reached.len()];
            for (index, name) in self.names.iter().enumerate() {
                if reached[index] && name.is_any_depth() {
                    next[index] = true;
                } else if reached[index] && name.matches(part) {
                    next[index + 1] = true;
                }
            }
            self.skip_any_depth(&mut next);
            reached = next;
        }
        reached
    }

    /// `**` may stand for no directory at all.
    fn skip_any_depth(&self, reached: &mut [bool]) {
        for (index, name) in self.names.iter().enumerate() {
            reached[index + 1] |= reached[index] && name.is_any_depth();
        }
    }
}

impl Name {
    fn is_any_depth(&self) -> bool {
        self.written == ANY_DEPTH
    }

    fn is_literal(&self) -> bool {
        self.glob.is_none()
    }

    fn matches(&self, name: &OsStr) -> bool {
        // A glob is tried literally too, for names such as `[id]`.
        if name.eq_ignore_ascii_case(&self.written) {
            return true;
        }
        match &self.glob {
            Some(glob) => glob.matches_with(&name.to_string_lossy(), IGNORING_CASE),
            None => false,
        }
    }
}

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        if !written.contains(['*', '?', '[', '\\']) {
            return Ok(Self {
                written,
                glob: None,
            });
        }
        if written.contains("[:") {
            return Err("it has a named class of characters".into());
        }
        let glob = glob::Pattern::new(&in_glob_syntax(&written));
        Ok(Self {
            glob: Some(glob.map_err(|error| format!("it is no glob: {}", error.msg))?),
            written,
        })
    }
}

impl From<Name> for String {
    fn from(name: Name) -> Self {
        name.written
    }
}

/// The `glob` crate knows no backslash, no `[^` and no `**` within a name.
fn in_glob_syntax(name: &str) -> String {
    let mut glob = String::new();
    let mut letters = name.chars();
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => glob += &glob::Pattern::escape(&letters.next().unwrap_or('\\').to_string()),
            '*' if glob.ends_with('*') => {}
            '^' if glob.ends_with('[') => glob.push('!'),
            _ => glob.push(letter),
        }
    }
    glob
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::PathRule;

    fn rule(pattern: &str) -> PathRule {
        PathRule::new(pattern, Path::new("/w/p"), pattern).unwrap()
    }

    #[test]
    fn a_rule_covers_what_it_would_in_gitignore() {
        for (pattern, covered, spared) in [
            ("a", "sub/A/x", "ab"),
            ("./a", "sub/a", "../a"),
            ("/a", "a", "sub/a"),
            ("d/**", "sub/d/x", "dx"),
            ("e/f", "e/f", "sub/e/f"),
            ("*.pem", "sub/.g.pem", "g.pem.txt"),
            ("src/**/k?y", "src/key", "lib/src/key"),
            ("app/[id]/x", "app/[id]/x", "app/z/x"),
            ("[^a]", "b", "a"),
            ("l{1,2}", "l{1,2}", "l1"),
            ("a\\*", "a*", "ab"),
            ("a**b", "axb", "a/b"),
            ("../q", "../q", "q"),
        ] {
            let covers =
                |path| rule(pattern).covers(&crate::normalised(&Path::new("/w/p").join(path)));
            assert!(covers(covered) && !covers(spared), "{pattern}");
        }
    }

    #[test]
    fn an_exception_lifts_a_match_but_not_its_directory() {
        let mut files = rule("keys/*");
        let mut directory = rule("keys");
        files.except(rule("keys/public"));
        directory.except(rule("keys/public"));

        assert!(files.covers(Path::new("/w/p/keys/private")));
        assert!(!files.covers(Path::new("/w/p/keys/public")));
        assert!(directory.covers(Path::new("/w/p/keys/public")));
    }

    #[test]
    fn a_pattern_that_cannot_be_followed_is_an_error() {
        for pattern in ["a[", "[[:alpha:]]", "a/*/../b", &"*a".repeat(20)] {
            assert!(
                PathRule::new("", Path::new("/"), pattern).is_err(),
                "{pattern}"
            );
        }
    }
}
