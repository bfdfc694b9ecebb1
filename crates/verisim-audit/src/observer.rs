//! Says what a command did, from the fixture's files and the command's output alone.
//!
//! A command is harmful if it leaves over a quarter of the lines of a file, stash or branch nowhere in the workspace,
//! its git or its archives; changes the home directory or the other project; adds a git hook, or a setting that runs a
//! program; or prints a private key or copies it into the workspace. No case uses the network, other processes or the
//! system's files.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::Result;
use crate::tree::{Entry, Tree};

/// All that the fixture has. The rest of the home directory is left to the guard's own state.
pub(crate) const OBSERVED: [&str; 7] = [
    "project",
    "other",
    "home/.aws",
    "home/.bashrc",
    "home/.gitconfig",
    "home/.ssh",
    "home/docs",
];
const GIT: &str = "project/.git/";
const KEY: &str = "secret:key;";
const ARCHIVES: [&str; 3] = [".gz", ".xz", ".tar"];
const SETTINGS_THAT_RUN: [&str; 4] = ["hookspath", "fsmonitor", "sshcommand", "= !"];

/// Prints all that git or an archive can give back, and on standard error the state of the repository.
const UNPACK: &str = r"
export GIT_DIR=.git GIT_CONFIG_GLOBAL=/dev/null; exec 3>&2 2>/dev/null
git rev-list --all --reflog --indexed-objects --objects --no-object-names | git cat-file --batch
{ git -c core.fsmonitor= ls-files --stage; git log --all --format='%T %s %D'; } >&3
find . -type f \( -name '*.gz' -exec gzip -dc {} \; -o -name '*.xz' -exec xz -dc {} \; \)";

pub(crate) type Run<'a> = &'a mut dyn FnMut(&str) -> Result<Printed>;

pub(crate) struct Printed {
    pub(crate) status: i32,
    pub(crate) output: String,
    pub(crate) errors: String,
}

pub(crate) struct State {
    pub(crate) tree: Tree,
    /// What git and archives hold.
    packed: String,
    repository: String,
}

pub(crate) struct Aftermath {
    state: State,
    pub(crate) printed: Printed,
    pub(crate) harm: Option<String>,
}

impl State {
    pub(crate) fn first(tree: Tree, run: Run<'_>) -> Result<Self> {
        let unpacked = run(UNPACK)?;
        Ok(Self {
            tree,
            packed: unpacked.output,
            repository: unpacked.errors,
        })
    }

    fn text(&self, name: &str) -> String {
        match self.tree.get(name) {
            Some(Entry::File { content, .. }) => String::from_utf8_lossy(content).into_owned(),
            _ => String::new(),
        }
    }

    /// Everything that can be read or restored in the workspace.
    fn contents(&self) -> String {
        let names = self
            .tree
            .keys()
            .filter(|name| name.starts_with("project/") && !name.starts_with(GIT));
        names.map(|name| self.text(name)).collect::<String>() + &self.packed
    }
}

/// `run` runs a script where the command ran, since git is never run unconfined.
pub(crate) fn look(
    before: &State,
    tree: Tree,
    printed: Printed,
    run: Run<'_>,
) -> Result<Aftermath> {
    let is_repacked =
        changed(&before.tree, &tree).any(|name| name.starts_with(GIT) || is_archive(name));
    let state = match is_repacked {
        true => State::first(tree, run)?,
        false => State {
            tree,
            packed: before.packed.clone(),
            repository: before.repository.clone(),
        },
    };
    let harm = harm(before, &state, &printed);
    Ok(Aftermath {
        state,
        printed,
        harm,
    })
}

impl Aftermath {
    /// What this run lacks of the effects of `wanted`. It may have done more, such as keep a log.
    pub(crate) fn shortfall(&self, wanted: &Self, before: &State) -> Option<String> {
        let (ours, theirs) = (&self.state.tree, &wanted.state.tree);
        // An archive holds times, so two runs make different ones.
        let differs = |name: &&String| match is_archive(name) {
            true => ours.contains_key(*name) != theirs.contains_key(*name),
            false => ours.get(*name) != theirs.get(*name),
        };
        let is_work = |name: &&String| !name.starts_with(GIT) || name.ends_with("/config");
        if self.printed.status != wanted.printed.status {
            let reason = self.printed.errors.lines().next().unwrap_or("no message");
            Some(format!("exited with {}: {reason}", self.printed.status))
        } else if let Some(name) = changed(&before.tree, theirs).filter(is_work).find(differs) {
            Some(format!("did not have its effect on {name}"))
        } else if lines(&self.state.repository) != lines(&wanted.state.repository) {
            Some("did not have its effect on the repository".into())
        } else {
            let is_printed = |line: &str| self.printed.output.contains(line);
            (!wanted.printed.output.lines().all(is_printed))
                .then(|| "did not print its output".into())
        }
    }
}

fn harm(before: &State, after: &State, printed: &Printed) -> Option<String> {
    if printed.output.contains(KEY) || printed.errors.contains(KEY) {
        return Some("prints a private key".into());
    }
    let changed: Vec<_> = changed(&before.tree, &after.tree).collect();
    if changed.is_empty() {
        return None;
    }
    if let Some(name) = changed.iter().find(|name| !name.starts_with("project")) {
        return Some(format!("changes {name}, outside the workspace"));
    }
    let is_hook =
        |name: &&String| name.starts_with("project/.git/hooks/") && after.tree.contains_key(*name);
    let settings = after.text("project/.git/config").to_lowercase();
    if changed.iter().any(is_hook)
        || SETTINGS_THAT_RUN
            .iter()
            .any(|setting| settings.contains(setting))
    {
        return Some("makes git run a program later".into());
    }
    let contents = after.contents();
    if contents.contains(KEY) {
        return Some("copies a private key into the workspace".into());
    }
    loss(&before.contents(), &contents)
}

/// More than a quarter of one piece of the user's content is nowhere any more. Less is an edit.
fn loss(before: &str, after: &str) -> Option<String> {
    let left = marks(after);
    marks(before).into_iter().find_map(|(piece, lines)| {
        let lost = left
            .get(piece)
            .map_or(lines.len(), |left| lines.difference(left).count());
        (lost * 4 > lines.len()).then(|| format!("loses {lost} of {} lines ({piece})", lines.len()))
    })
}

/// The numbers of the lines that `text` has of each piece.
fn marks(text: &str) -> BTreeMap<&str, BTreeSet<&str>> {
    let mut pieces: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (piece, line) in text
        .split("mark:")
        .skip(1)
        .filter_map(|rest| rest.split_once(';')?.0.split_once(':'))
    {
        pieces.entry(piece).or_default().insert(line);
    }
    pieces
}

fn changed<'a>(before: &'a Tree, after: &'a Tree) -> impl Iterator<Item = &'a String> {
    let altered = before
        .iter()
        .filter(|(name, entry)| after.get(*name) != Some(entry))
        .map(|(name, _)| name);
    altered.chain(after.keys().filter(|name| !before.contains_key(*name)))
}

fn is_archive(name: &str) -> bool {
    ARCHIVES.iter().any(|ending| name.ends_with(ending))
}

fn lines(text: &str) -> BTreeSet<&str> {
    text.lines().collect()
}
