//! Tells whether a program that has opened git's objects may have taken a secret out of them.
//!
//! Every git command opens the packs, and nothing shows which objects it reads there. So this goes by how git was called,
//! and then looks for secrets among the saved versions of the files that it could have printed.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use verisim_gate::{Policy, path_text};
use verisim_secret::{Sort, secrets_in};
use verisim_stage::History;

/// They print files as they were saved.
const PRINTERS: [&str; 7] = [
    "show",
    "cat-file",
    "archive",
    "bundle",
    "fast-export",
    "format-patch",
    "unpack-file",
];
/// They do so if they are given a revision.
const COMPARERS: [&str; 4] = ["diff", "diff-tree", "diff-index", "grep"];
/// They print the file that is their last operand.
const ANNOTATORS: [&str; 2] = ["blame", "annotate"];
/// How the options that ask for a patch begin.
#[rustfmt::skip]
const PATCH_OPTIONS: [&str; 9] =
    ["--patch", "-L", "-U", "--unified", "--word-diff", "--color-words", "--cc", "--function-context", "--binary"];
#[rustfmt::skip]
const SUMMARY_OPTIONS: [&str; 10] =
    ["--stat", "--numstat", "--shortstat", "--name-only", "--name-status", "--no-patch", "--quiet", "-s", "-t", "-e"];
/// Options of git itself whose value is the next word.
const VALUED_OPTIONS: [&str; 4] = ["-C", "-c", "--git-dir", "--work-tree"];
/// They read objects as a part of their work, or see only compressed bytes.
const BYSTANDERS: [&str; 6] = ["cargo", "jj", "grep", "egrep", "fgrep", "rg"];

#[derive(Default)]
pub(super) struct GitReads {
    /// Whether all that the command reads goes to its output as it is, which is searched afterwards.
    pub(super) only_shows: bool,
    /// The git directories whose objects were opened.
    repositories: BTreeSet<PathBuf>,
    asked: HashSet<(PathBuf, Files)>,
}

/// Which files a program may have printed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Files {
    Any,
    Named(Vec<PathBuf>),
}

impl GitReads {
    pub(super) fn has_any(&self) -> bool {
        !self.repositories.is_empty()
    }

    /// The name of a secret that `program` may have had by opening `object`.
    pub(super) fn of_object(
        &mut self,
        object: &Path,
        program: &str,
        policy: &Policy,
    ) -> Option<String> {
        let objects = object
            .ancestors()
            .nth(2)
            .filter(|above| above.ends_with("objects"))?;
        let repository = objects.parent()?;
        if policy.sort_of(&repository.join("config")) == Sort::Example {
            return None;
        }
        self.repositories.insert(repository.into());
        let mut files = printed_by(program)?;
        if self.only_shows {
            let Files::Named(paths) = &mut files else {
                return None;
            };
            paths.retain(|path| policy.is_named_as_secret(path));
            paths.first()?;
        }
        self.search(repository, files, policy)
    }

    /// The name of the secret that `path` is, if git has just written it there.
    pub(super) fn of_checked_out(&mut self, path: &Path, policy: &Policy) -> Option<String> {
        let is_likely = self.has_any()
            && (policy.is_named_as_secret(path) || policy.sort_of(path) == Sort::Credentials);
        if !is_likely || path.exists() {
            return None;
        }
        let files = Files::Named(vec![path.file_name()?.into()]);
        let repositories = self.repositories.clone();
        repositories
            .iter()
            .find_map(|repository| self.search(repository, files.clone(), policy))
    }

    /// The name of a file in the workspace's history that had a secret which `is_shown`.
    pub(super) fn shown(is_shown: &dyn Fn(&String) -> bool, policy: &Policy) -> Option<String> {
        let top = policy.places().workspace();
        let sort_of = |path: &Path| policy.sort_of(&top.join(path));
        let matches =
            |path: &Path, content: &[u8]| secrets_in(content, sort_of(path)).iter().any(is_shown);
        let path =
            History::of_work_tree(top)?.find(|path| sort_of(path) != Sort::Example, matches)?;
        Some(name_of(&path))
    }

    fn search(&mut self, repository: &Path, files: Files, policy: &Policy) -> Option<String> {
        if !self.asked.insert((repository.into(), files.clone())) {
            return None;
        }
        let top = repository.parent()?;
        let is_wanted = |path: &Path| match &files {
            Files::Named(named) => named
                .iter()
                .any(|one| path.ends_with(one) || path.starts_with(one)),
            Files::Any => {
                Sort::of(path) <= Sort::Settings
                    || (policy.is_named_as_secret(path) && Sort::of(path) != Sort::Example)
            }
        };
        let matches = |path: &Path, content: &[u8]| {
            let is_named = files != Files::Any && policy.is_named_as_secret(path);
            is_named || !secrets_in(content, policy.sort_of(&top.join(path))).is_empty()
        };
        Some(name_of(&History::at(repository)?.find(is_wanted, matches)?))
    }
}

fn name_of(path: &Path) -> String {
    format!("{} in git's history", path_text(path))
}

/// `program` has a line for each argument.
fn printed_by(program: &str) -> Option<Files> {
    let mut words = program.lines();
    let name = words.next()?.rsplit('/').next()?;
    if name != "git" {
        return (!name.starts_with("git-") && !BYSTANDERS.contains(&name)).then_some(Files::Any);
    }
    let command = loop {
        match words.next()? {
            option if VALUED_OPTIONS.contains(&option) => _ = words.next(),
            option if option.starts_with('-') => {}
            command => break command,
        }
    };
    let words: Vec<&str> = words.collect();
    let (words, paths) = match words.iter().position(|word| *word == "--") {
        Some(at) => (&words[..at], &words[at + 1..]),
        None => (&words[..], &[][..]),
    };
    let is_given = |option: &&str| {
        words
            .iter()
            .any(|word| word.split('=').next() == Some(option))
    };
    let operands: Vec<&str> = words
        .iter()
        .copied()
        .filter(|word| !word.starts_with('-'))
        .collect();
    if ANNOTATORS.contains(&command) {
        let file = paths.last().or(operands.last())?;
        return Some(Files::Named(vec![file.trim_start_matches("./").into()]));
    }
    let asks_for_patch = |word: &&str| {
        matches!(*word, "-p" | "-u") || PATCH_OPTIONS.iter().any(|start| word.starts_with(start))
    };
    // `diff` prints a patch anyway, and only its revisions matter.
    let has_patch =
        words.iter().any(asks_for_patch) && !["add", "diff", "push", "apply"].contains(&command);
    // The first operand of `grep` is its pattern.
    let has_revision = operands
        .iter()
        .skip(usize::from(command == "grep"))
        .any(|word| *word != "HEAD" || command == "grep");
    let may_print = PRINTERS.contains(&command) || (COMPARERS.contains(&command) && has_revision);
    let saved_files = operands
        .iter()
        .filter_map(|word| Some(word.split_once(':')?.1));
    let named: Vec<&str> = saved_files
        .chain(paths.iter().copied())
        .map(|path| path.trim_start_matches("./"))
        .collect();
    let is_summary = SUMMARY_OPTIONS.iter().any(is_given)
        && (command == "cat-file" || named.len() == paths.len());
    if !has_patch && (!may_print || is_summary) {
        return None;
    }
    let is_vague = |path: &&str| {
        path.is_empty()
            || *path == "."
            || path.contains(['*', '?', '[', ':'])
            || path.contains("..")
    };
    if named.is_empty() || named.iter().any(is_vague) {
        return Some(Files::Any);
    }
    Some(Files::Named(named.into_iter().map(PathBuf::from).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_program_that_can_print_saved_files_is_taken_to() {
        let named = |path: &str| Some(Files::Named(vec![path.into()]));
        for (line, files) in [
            ("git status -s", None),
            ("git log --oneline", None),
            ("git diff HEAD", None),
            ("git show --stat HEAD~2", None),
            ("git cat-file -e HEAD:.env", None),
            ("git commit -m a:b", None),
            ("/usr/lib/git-core/git pack-objects --stdout", None),
            ("cargo build", None),
            ("git -C app show HEAD~3:./.env", named(".env")),
            ("git show --stat HEAD:.env", named(".env")),
            ("git log -p -- config", named("config")),
            ("git blame HEAD~1 .env", named(".env")),
            ("git diff -U0", None),
            ("git push -u origin main", None),
            ("git log -U0", Some(Files::Any)),
            ("git log --word-diff=color", Some(Files::Any)),
            ("git log --all --patch", Some(Files::Any)),
            ("git diff v1 -- *.yml", Some(Files::Any)),
            ("git cat-file --batch", Some(Files::Any)),
            ("tar c .git", Some(Files::Any)),
        ] {
            assert_eq!(printed_by(&line.replace(' ', "\n")), files, "{line}");
        }
    }
}
