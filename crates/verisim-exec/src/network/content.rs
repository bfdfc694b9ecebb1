//! Tells which of the files that a command has opened or shown have a secret in them.
//!
//! It reads the real files. Whatever a command has written itself, it had from one of those.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use verisim_gate::{Policy, Zone, normalised};
use verisim_secret::{Sort, secrets_in};
use verisim_stage::indexed_content;

use super::git_reads::GitReads;
use super::read_log::Opened;
use crate::hidden::Hidden;
use crate::paths::read_start;

/// So many of the words of a command and its output are tried as the names of files.
const WORDS_MAX: usize = 10_000;

/// What one command, or the background, has been seen to read.
#[derive(Default)]
pub(super) struct Contents {
    /// The files in which commands see no secret, once that has mattered.
    masked: Option<BTreeSet<PathBuf>>,
    pub(super) git: GitReads,
    harmless: HashSet<PathBuf>,
    /// By their names as users see them.
    pub(super) secret: BTreeMap<String, PathBuf>,
}

impl Contents {
    /// The names of the secrets among `opened`.
    pub(super) fn among(&mut self, opened: Vec<Opened>, policy: &Policy) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for Opened { path, program } in opened {
            if !program.is_empty() {
                names.extend(self.git.of_object(&path, &program, policy));
            }
            if self.harmless.contains(&path) {
                continue;
            }
            if has_secret(policy, &path) && !self.is_masked(&path, policy) {
                let name = policy.show(&path);
                names.insert(name.clone());
                self.secret.insert(name, path);
                continue;
            }
            names.extend(self.git.of_checked_out(&path, policy));
            self.harmless.insert(path);
        }
        names
    }

    /// The names of the files whose secrets are in `output`, as far as that or `command` names them.
    pub(super) fn shown(
        &self,
        output: &[u8],
        command: &str,
        directory: &Path,
        policy: &Policy,
    ) -> BTreeSet<String> {
        let shown = secrets_in(output, Sort::Credentials);
        if shown.is_empty() {
            return BTreeSet::new();
        }
        let is_shown = |secret: &String| memchr::memmem::find(output, secret.as_bytes()).is_some();
        let output = String::from_utf8_lossy(output);
        let mut paths = BTreeSet::new();
        let starts = output.lines().filter_map(|line| line.split(is_gap).next());
        for word in command.split(is_gap).chain(starts).take(WORDS_MAX) {
            paths.insert(path_of(word, directory, policy));
        }
        paths.retain(|path| secrets_of(policy, path).iter().any(is_shown));
        let mut names: BTreeSet<String> = paths.iter().map(|path| policy.show(path)).collect();
        if names.is_empty() && command.contains("git") {
            names.extend(GitReads::shown(&is_shown, policy));
        }
        names
    }

    /// The names of the secrets outside the workspace that `command` names. It may have printed them in any form.
    pub(super) fn named(
        &mut self,
        command: &str,
        directory: &Path,
        policy: &Policy,
    ) -> BTreeSet<String> {
        let is_path = |word: &&str| word.starts_with(['/', '~']) || word.starts_with("../");
        let words = command.split(is_gap).filter(is_path).take(WORDS_MAX);
        let mut paths: BTreeSet<PathBuf> =
            words.map(|word| path_of(word, directory, policy)).collect();
        paths.retain(|path| {
            policy.zone(path).0 != Zone::Inside
                && has_secret(policy, path)
                && !self.is_masked(path, policy)
        });
        paths.iter().map(|path| policy.show(path)).collect()
    }

    fn is_masked(&mut self, path: &Path, policy: &Policy) -> bool {
        let find = || Hidden::find(policy).map(|hidden| hidden.masked().map(Into::into).collect());
        self.masked
            .get_or_insert_with(|| find().unwrap_or_default())
            .contains(path)
    }
}

/// Whether the real file at `path` is a secret by its content, or by its name in another project of the user's.
pub fn has_secret(policy: &Policy, path: &Path) -> bool {
    let sort = policy.sort_of(path);
    if sort == Sort::Example {
        return false;
    }
    // In the workspace, the kernel's own watch answers for names.
    let is_named = policy.zone(path).0 != Zone::Inside && policy.is_named_as_secret(path);
    let is_secret = (is_named && is_a_projects(path))
        || !secrets_in(&read_start(path).unwrap_or_default(), sort).is_empty();
    is_secret && !policy.hides(path) && !policy.closes(path)
}

/// Whether the sensitive name of the real file at `path` is all that speaks for it: it has certificates or public keys
/// alone, or it is a test's and has no secret.
pub(super) fn is_only_named(policy: &Policy, path: &Path) -> bool {
    let Some(content) = read_start(path).filter(|_| !policy.is_listed_as_sensitive(path)) else {
        return false;
    };
    let is_public =
        content.starts_with(b"-----BEGIN ") && memchr::memmem::find(&content, b"PRIVATE").is_none();
    let top = policy.places().workspace();
    let is_a_tests = || {
        path.strip_prefix(top).is_ok_and(|relative| {
            Sort::of(relative) == Sort::Example
                && indexed_content(top, relative)
                    .is_some_and(|saved| saved == content && saved.is_ascii())
        })
    };
    (is_public || is_a_tests()) && secrets_in(&content, Sort::Credentials).is_empty()
}

fn is_gap(letter: char) -> bool {
    letter.is_whitespace() || "'\"`:;,<>|&()".contains(letter)
}

fn path_of(word: &str, directory: &Path, policy: &Policy) -> PathBuf {
    match word.strip_prefix("~/").zip(policy.places().home()) {
        Some((rest, home)) => normalised(&home.join(rest)),
        None => normalised(&directory.join(word)),
    }
}

fn is_a_projects(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    // Programs read certificates and public keys under the other names, as from /etc.
    name.starts_with(b".env")
        && path
            .metadata()
            .is_ok_and(|info| info.is_file() && info.len() > 0)
}

fn secrets_of(policy: &Policy, path: &Path) -> Vec<String> {
    match policy.sort_of(path) {
        Sort::Example => Vec::new(),
        sort => secrets_in(&read_start(path).unwrap_or_default(), sort),
    }
}
