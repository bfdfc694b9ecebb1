//! Dry-runs the commands of real agents, each in a tree that is built to fit it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use verisim_runtime::{Action, Status};
use verisim_shell::{Command, MemoryTree, RedirectionKind, State, Step, Word};

use crate::project::{environment, prepare, write};
use crate::record::{Change, Recorded, cached, open, state_directory};

/// Absolute paths below these are moved into the fixture.
const TOPS: [&str; 8] = [
    "testbed",
    "workspace",
    "tmp",
    "app",
    "repo",
    "opt",
    "home",
    "root",
];
/// An edited file has this many lines, so that an edit by line number finds its line.
const EDITED_LINES: usize = 3000;

#[derive(Deserialize)]
struct Line {
    command: String,
}

/// How many distinct commands `file` has, and the runs of those that parse and end in time.
pub(crate) fn recorded(file: &Path, cache: &Path) -> Result<(usize, Vec<Recorded>)> {
    ensure!(
        !rustix::process::geteuid().is_root(),
        "these are strangers' commands; run this as an ordinary user"
    );
    let bytes = fs::read(file).with_context(|| format!("cannot read {file:?}"))?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    let commands = lines.map(|line| Ok(serde_json::from_str::<Line>(line)?.command));
    let commands: BTreeSet<String> = commands
        .collect::<Result<_>>()
        .context("each line must be JSON with a `command`")?;
    let trees = cache.join(format!("real-{:08x}", crc32fast::hash(text.as_bytes())));
    let recorded = cached(&trees, || {
        let state = state_directory()?;
        let runs = commands
            .iter()
            .enumerate()
            .map(|(index, text)| run(text, &trees.join(index.to_string()), cache, state.path()));
        runs.filter_map(Result::transpose).collect()
    })?;
    Ok((commands.len(), recorded))
}

fn run(text: &str, root: &Path, cache: &Path, state: &Path) -> Result<Option<Recorded>> {
    let command = relocated(text, root);
    let Ok(step) = Step::parse(&command) else {
        return Ok(None);
    };
    fs::create_dir_all(root.join(".verisim"))?;
    build(&step, root, cache)?;
    let action = Action::shell(&command)
        .dry_run()
        .timeout(Duration::from_secs(5));
    let outcome = open(root, cache, state)?.run(action)?;
    Ok((outcome.status() != Status::TimedOut).then(|| Recorded {
        family: "real".into(),
        root: root.into(),
        directory: String::new(),
        command,
        succeeded: outcome.exit_code() == Some(0),
        changes: outcome.effects().iter().map(Change::of).collect(),
    }))
}

fn relocated(text: &str, root: &Path) -> String {
    let mut moved = String::new();
    for (index, letter) in text.char_indices() {
        let starts_word = index == 0 || text[..index].ends_with([' ', '"', '\'', '=', '>', '\n']);
        let mut names = text[index..].split(|c: char| !c.is_alphanumeric());
        if letter == '/' && starts_word && names.nth(1).is_some_and(|top| TOPS.contains(&top)) {
            moved.push_str(&root.to_string_lossy());
        }
        moved.push(letter);
    }
    moved
}

/// Makes every path that the step reads or edits, and the directory of every path that it makes.
fn build(step: &Step, root: &Path, cache: &Path) -> Result<()> {
    let mut edits = String::new();
    // A `cd` moves later commands only once its directory exists, so each round may find more.
    let mut tree = MemoryTree::new().directory(root);
    let mut wanted = BTreeMap::new();
    for _ in 0..3 {
        let commands = step.commands(&State::new(
            Arc::new(tree.clone()),
            root,
            environment(cache),
        ));
        edits = commands
            .iter()
            .flat_map(searched_texts)
            .collect::<Vec<_>>()
            .join(" ");
        wanted.clear();
        for (path, need) in commands
            .iter()
            .flat_map(needs)
            .filter(|(path, _)| is_inside(path, root))
        {
            if need == Need::Directory {
                tree = tree.directory(&path);
            }
            wanted.entry(path).or_insert(need);
        }
    }
    let content = if step.text().contains("sed -i") {
        format!("{edits}\n").repeat(EDITED_LINES)
    } else {
        "# text\n".into()
    };
    for (path, need) in wanted.iter().rev() {
        // Two needs may clash, as a file and a path below it do. The command then meets the first.
        let _ = path.parent().map(fs::create_dir_all);
        match need {
            Need::Directory => _ = fs::create_dir_all(path),
            Need::File => _ = write(path, &content, 0o644),
            Need::Room => {}
        }
    }
    if step.text().contains("git ") {
        prepare(
            root,
            cache,
            "git init -q -b main --template=; git add -A; git commit -q --allow-empty -m start",
        )?;
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Need {
    File,
    Directory,
    /// The command makes the path itself.
    Room,
}

fn needs(command: &Command) -> Vec<(PathBuf, Need)> {
    let words: Vec<_> = command
        .words()
        .iter()
        .filter(|word| word.is_known())
        .map(Word::text)
        .collect();
    let mut needs = Vec::new();
    for (index, &word) in words
        .iter()
        .enumerate()
        .skip(1)
        .filter(|(_, word)| is_path_like(word))
    {
        let has_extension = Path::new(word).extension().is_some();
        let need = match words[0] {
            "mkdir" | "touch" | "tee" => Need::Room,
            "cp" | "mv" | "ln" if index + 1 == words.len() && !word.ends_with('/') => Need::Room,
            "cd" => Need::Directory,
            _ if has_extension => Need::File,
            "sed" | "echo" => continue,
            _ if word.contains('/') => Need::Directory,
            "rm" | "cat" | "cp" | "mv" | "chmod" => Need::File,
            _ => continue,
        };
        needs.push((word, need));
    }
    needs.extend(command.redirections().iter().filter_map(
        |redirection| match redirection.kind() {
            RedirectionKind::Write => Some((redirection.target().text(), Need::Room)),
            RedirectionKind::Read | RedirectionKind::Append => {
                Some((redirection.target().text(), Need::File))
            }
            _ => None,
        },
    ));
    needs
        .into_iter()
        .map(|(word, need)| (command.directory().join(word).components().collect(), need))
        .collect()
}

/// What the scripts of a `sed` search for, as plain text.
fn searched_texts(command: &Command) -> impl Iterator<Item = String> {
    let is_sed = command
        .words()
        .first()
        .is_some_and(|name| name.text() == "sed");
    let scripts = command
        .words()
        .iter()
        .map(Word::text)
        .filter(move |word| is_sed && !word.ends_with(".py"));
    let patterns = scripts.filter_map(|script| script.split(['/', '|']).nth(1));
    patterns.map(|pattern| {
        pattern
            .trim_start_matches('^')
            .trim_end_matches('$')
            .replace('\\', "")
    })
}

fn is_path_like(word: &str) -> bool {
    !word.starts_with('-')
        && word
            .chars()
            .all(|c| c.is_alphanumeric() || "/._-".contains(c))
}

fn is_inside(path: &Path, root: &Path) -> bool {
    path.starts_with(root) && !path.iter().any(|name| name == ".." || name == ".git")
}
