//! The conditions of `includeIf`.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix_glob::wildmatch::Mode;
use verisim_gate::Places;

use super::location::resolved;
use super::refs::Refs;

/// Whether git reads a file of settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Applies {
    Never,
    /// After a checkout, with another remote, in another shell or with another version of git.
    Possibly,
    Now,
}

pub(super) struct Conditions<'c, 'a> {
    pub(super) refs: &'c Refs<'a>,
    pub(super) places: Option<&'a Places>,
    pub(super) remote_urls: Vec<String>,
}

impl Conditions<'_, '_> {
    /// For a `condition` that is written in `file`.
    pub(super) fn test(&self, condition: &str, file: &Path) -> Applies {
        let (keyword, pattern) = condition.split_once(':').unwrap_or_default();
        match keyword {
            "gitdir" if self.is_git_directory(pattern, file, Mode::empty()) => Applies::Now,
            "gitdir/i" if self.is_git_directory(pattern, file, Mode::IGNORE_CASE) => Applies::Now,
            "onbranch" if self.is_on_branch(pattern) => Applies::Now,
            "hasconfig" if self.has_remote(pattern) => Applies::Now,
            // Only the newest gits know `worktree`.
            "onbranch" | "hasconfig" | "worktree" | "worktree/i" => Applies::Possibly,
            _ => Applies::Never,
        }
    }

    fn is_git_directory(&self, pattern: &str, file: &Path, case: Mode) -> bool {
        let Some(pattern) = self.absolute_pattern(pattern, file) else {
            return false;
        };
        let pattern = with_all_below(pattern);
        let spellings = self.spellings_of_git_directory();
        spellings
            .iter()
            .any(|path| matches(&pattern, path.as_os_str().as_bytes(), case))
    }

    fn absolute_pattern(&self, pattern: &str, file: &Path) -> Option<Vec<u8>> {
        let (base, rest) = if let Some(rest) = pattern.strip_prefix("~/") {
            (resolved(self.places?.home()?), rest)
        } else if let Some(rest) = pattern.strip_prefix("./") {
            (resolved(file).parent()?.into(), rest)
        } else if pattern.starts_with('/') {
            return Some(pattern.into());
        } else {
            return Some(format!("**/{pattern}").into());
        };
        let mut absolute = Vec::new();
        for &byte in base.as_os_str().as_bytes() {
            if b"*?[\\".contains(&byte) {
                absolute.push(b'\\');
            }
            absolute.push(byte);
        }
        absolute.push(b'/');
        absolute.extend(rest.bytes());
        Some(absolute)
    }

    /// Git tries the real path, and the one through links by which it found the directory.
    fn spellings_of_git_directory(&self) -> Vec<PathBuf> {
        let own = &self.refs.location.own;
        let mut spellings = vec![own.clone()];
        let Some(places) = self.places else {
            return spellings;
        };
        for top in [Some(places.workspace()), places.variable("PWD")]
            .into_iter()
            .flatten()
        {
            let dot_git = top.join(".git");
            if dot_git != *own && resolved(&dot_git) == *own {
                spellings.push(dot_git);
            }
        }
        spellings
    }

    fn is_on_branch(&self, pattern: &str) -> bool {
        let Some(branch) = self.refs.current_branch() else {
            return false;
        };
        matches(
            &with_all_below(pattern.into()),
            branch.as_bytes(),
            Mode::empty(),
        )
    }

    fn has_remote(&self, condition: &str) -> bool {
        let Some(pattern) = condition.strip_prefix("remote.*.url:") else {
            return false;
        };
        let mut urls = self.remote_urls.iter();
        urls.any(|url| matches(pattern.as_bytes(), url.as_bytes(), Mode::empty()))
    }
}

fn with_all_below(mut pattern: Vec<u8>) -> Vec<u8> {
    if pattern.ends_with(b"/") {
        pattern.extend(b"**");
    }
    pattern
}

fn matches(pattern: &[u8], text: &[u8], case: Mode) -> bool {
    gix_glob::wildmatch(
        pattern.into(),
        text.into(),
        case | Mode::NO_MATCH_SLASH_LITERAL,
    )
}
