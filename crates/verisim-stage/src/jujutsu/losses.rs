//! What a change takes from a Jujutsu repository, beside what it takes from git.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::operations::Log;
use super::protobuf::Message;
use crate::entry::{Entry, Side};
use crate::staged::Staged;
use crate::view::Outlook;

const SHOWN_ID_DIGITS: usize = 12;
/// Files within `.jj/repo` that say how to read the rest.
const FORMAT_FILES: [&str; 5] = [
    "store/type",
    "op_store/type",
    "op_heads/type",
    "index/type",
    "submodule_store/type",
];
/// Files within `.jj` without which `jj` refuses to run.
const NEEDED_FILES: [&str; 3] = [
    "repo/store/git_target",
    "working_copy/checkout",
    "working_copy/type",
];
/// A table's file starts with the length of its parent's name, and that name.
const TABLE_START_BYTES: u64 = 4 + 128;

/// Describes what is lost when the `altered` files of `directory`, a `.jj` that has its own repository, are rewritten
/// or deleted.
pub(crate) fn first_loss(change: &Staged, directory: &Path, altered: &[&Entry]) -> Option<String> {
    let repository = directory.join("repo");
    let [before, after] = [Side::Before, Side::After].map(|side| Log {
        view: Outlook::new(change, side),
        repository: &repository,
    });
    let displaced: Vec<&Entry> = altered
        .iter()
        .copied()
        .filter(|entry| entry.displaces_content())
        .collect();
    for entry in &displaced {
        let is_among =
            |base: &Path, names: &[&str]| names.iter().any(|name| entry.path == base.join(name));
        let is_emptied = entry.size(Side::After) == 0;
        if is_among(&repository, &FORMAT_FILES)
            || (is_emptied && is_among(directory, &NEEDED_FILES))
        {
            return Some("the repository's format".into());
        }
    }
    if let Some(id) =
        abandoned_operation(before, after).or_else(|| broken_operation(before, after, &displaced))
    {
        return Some(format!(
            "operation {}",
            id.get(..SHOWN_ID_DIGITS).unwrap_or(&id)
        ));
    }
    loses_change_ids(before, after, altered).then(|| "the ids of changes".into())
}

/// A latest operation that the log no longer leads to. `jj op abandon` rewrites all that follow what it drops.
fn abandoned_operation(before: Log<'_>, after: Log<'_>) -> Option<String> {
    let heads = before.heads();
    let readable = before.walk_from(heads.clone()).take(heads.len());
    let mut missing: HashSet<String> = readable.map(|operation| operation.id).collect();
    let mut remaining = after.walk_from(after.heads());
    while !missing.is_empty()
        && let Some(operation) = remaining.next()
    {
        missing.remove(&operation.id);
    }
    missing.into_iter().min()
}

/// An operation of the log whose file or view goes. Those that were abandoned earlier may be collected.
fn broken_operation(before: Log<'_>, after: Log<'_>, displaced: &[&Entry]) -> Option<String> {
    let store = before.repository.join("op_store");
    let mut broken = HashSet::new();
    for entry in displaced {
        if entry.path.starts_with(&store) && !is_written_again(entry, after.view) {
            broken.insert(&entry.path);
        }
    }
    if broken.is_empty() {
        return None;
    }
    let mut operations = before.walk_from(before.heads());
    let operation = operations.find(|operation| {
        broken.contains(&operation.file) || broken.contains(&operation.view_file)
    })?;
    Some(operation.id)
}

/// `jj undo` writes an earlier view again, and may put its parts in another order.
fn is_written_again(entry: &Entry, after: Outlook<'_>) -> bool {
    if entry.size(Side::Before) != entry.size(Side::After) {
        return false;
    }
    let bytes = after.read(&entry.path).unwrap_or_default();
    Message::parse(&bytes).is_some()
}

/// What Jujutsu knows of each commit is in a chain of tables, which it merges as they grow.
fn loses_change_ids(before: Log<'_>, after: Log<'_>, altered: &[&Entry]) -> bool {
    let tables = before.repository.join("store/extra");
    if !altered.iter().any(|entry| entry.path.starts_with(&tables)) {
        return false;
    }
    let Some(old) = table_chain(before.view, &tables) else {
        return false;
    };
    let Some(new) = table_chain(after.view, &tables) else {
        return true;
    };
    let is_rewritten = |entry: &&Entry| entry.displaces_content() && new.contains(&entry.path);
    (new.is_empty() && !old.is_empty()) || altered.iter().any(is_rewritten)
}

/// The files of the tables in use. `None` if one is missing.
fn table_chain(view: Outlook<'_>, tables: &Path) -> Option<HashSet<PathBuf>> {
    let mut chain = HashSet::new();
    for head in view.list(&tables.join("heads")) {
        let mut file = tables.join(head.file_name()?);
        while chain.insert(file.clone()) {
            let start = view.read_start(&file, TABLE_START_BYTES).ok()??;
            let (length, rest) = start.split_first_chunk()?;
            let parent = rest.get(..u32::from_le_bytes(*length) as usize)?;
            if !parent.is_empty() {
                file = tables.join(str::from_utf8(parent).ok()?);
            }
        }
    }
    Some(chain)
}
