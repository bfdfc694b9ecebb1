//! Decides which displaced files are kept as the user's versions.
//!
//! This is the net under the loss rule, so it errs the other way: a file is kept unless it is known to survive,
//! is the task's own, or is plainly a tool's. No guess about accidents can let one go.

use std::collections::HashSet;
use std::path::Path;

use verisim_gate::{Concern, Policy, Zone};
use verisim_loss::is_compiled;

use super::disposable::Disposables;
use super::inputs::Inputs;
use super::notes::Notes;
use super::repositories::Repositories;
use crate::entry::{Entry, Keep, Side};
use crate::sqlite::names::{SHARED_MEMORY, database_of};

/// What people write by hand in a git directory.
const GIT_SETTINGS: [&str; 5] = ["config", "config.worktree", "hooks", "info", "description"];
/// What git notes in passing, and editors make it rewrite all day.
const GIT_SCRATCH: [&str; 3] = ["FETCH_HEAD", "ORIG_HEAD", "COMMIT_EDITMSG"];
/// What people make with effort and put among build output: models, data, state and documents.
#[rustfmt::skip]
const PRECIOUS_EXTENSIONS: &[&str] = &[
    "pt", "pth", "ckpt", "safetensors", "gguf", "onnx", "h5", "hdf5", "keras", "pkl", "joblib", "npy", "npz", "csv",
    "tsv", "parquet", "jsonl", "db", "sqlite", "sqlite3", "duckdb", "sql", "dump", "tfstate", "ipynb", "docx", "xlsx",
    "pptx", "odt", "ods", "psd", "blend", "jks", "keystore", "p12",
];
/// What builds write. In a build directory it is kept all the same, but its going is no news.
#[rustfmt::skip]
const BUILT_EXTENSIONS: &[&str] = &[
    "js", "mjs", "cjs", "ts", "mts", "cts", "css", "html", "json", "xml", "svg", "png", "jpg", "gif", "ico", "webp",
    "woff", "woff2", "ttf", "eot", "py", "c", "h", "cmake", "make", "ninja", "log", "lst", "properties", "info", "lock",
    "cfg", "tag", "stamp", "gz", "tgz", "doctree", "pickle", "inv", "beam", "pdb", "exe", "bin", "dex", "apk",
];

/// The loss rule does not look into build output. A model that is only moved from there is no loss.
pub(super) fn follow_moves_from_output(inputs: &Inputs<'_>, notes: &mut Notes) {
    let entries = &inputs.change.entries;
    for (target, source) in inputs.change.move_sources() {
        let (target, source) = (&entries[target].path, &entries[source]);
        if by_owner_and_place(inputs, source) == Keep::AsLoss
            && !is_rebuilt(
                target,
                inputs.policy,
                &inputs.disposables,
                &inputs.repositories,
            )
            && source
                .digest(Side::Before)
                .is_some_and(|digest| inputs.provenance.mark_at(target, digest).is_none())
            && inputs.is_inside(target)
            && inputs.repositories.enclosing(target).is_empty()
        {
            notes.surviving.insert(source.path.clone());
            notes.carried.insert(target.clone());
        }
    }
}

/// One answer for each of the change's entries.
pub(super) fn classify(inputs: &Inputs<'_>, notes: &Notes) -> Vec<Keep> {
    let mut told = HashSet::new();
    let mut held = HashSet::new();
    for fact in &notes.facts {
        match fact.concern {
            Concern::MayBeLost(_) => told.insert(fact.path.as_path()),
            Concern::Deletion | Concern::GitHook | Concern::GitSetting(_) | Concern::GitPointer => {
                continue;
            }
            _ => held.insert(fact.path.as_path()),
        };
    }
    let classify = |entry: &Entry| {
        if !entry.displaces_content() {
            Keep::No
        } else if is_within(&entry.path, &held) {
            // It commits only for a person who has been shown the loss.
            Keep::Quietly
        } else if is_within(&entry.path, &told) {
            Keep::AsLoss
        } else if notes.surviving.contains(&entry.path) {
            Keep::No
        } else {
            by_owner_and_place(inputs, entry)
        }
    };
    inputs.change.entries.iter().map(classify).collect()
}

/// Whether a tool writes `file` again, as far as its name and place tell.
pub(super) fn is_rebuilt(
    file: &Path,
    policy: &Policy,
    disposables: &Disposables<'_>,
    git: &Repositories<'_>,
) -> bool {
    if policy.is_cache(file) || database_of(file, SHARED_MEMORY).is_some() {
        return true;
    }
    if GIT_SCRATCH.iter().any(|name| file.ends_with(name)) {
        return !git.enclosing(file).is_empty();
    }
    if !disposables.contains(file, git) {
        return false;
    }
    if disposables.is_named_by_a_tool(file, git) {
        return true;
    }
    !is_precious(file, policy)
        && (disposables.is_deep_in_marked_output(file, git) || looks_built(file))
}

fn is_precious(path: &Path, policy: &Policy) -> bool {
    has_extension(path, PRECIOUS_EXTENSIONS) || policy.is_sensitive(path)
}

fn is_within(path: &Path, places: &HashSet<&Path>) -> bool {
    !places.is_empty() && path.ancestors().any(|above| places.contains(above))
}

fn by_owner_and_place(inputs: &Inputs<'_>, entry: &Entry) -> Keep {
    let path = &entry.path;
    match inputs.ledger().mark(path) {
        // The user's content stays the user's wherever a task has put it.
        Some(mark) if mark.origin.is_some() => return Keep::Quietly,
        Some(mark) if mark.by_this_task => return Keep::No,
        _ => {}
    }
    if inputs.policy.is_cache(path) || database_of(path, SHARED_MEMORY).is_some() {
        return Keep::No;
    }
    if inputs.policy.zone(path).0 != Zone::Inside {
        return Keep::Quietly;
    }
    if let Some(directory) = inputs.repositories.enclosing(path).last()
        && !inputs.is_disposable(path)
    {
        let is_setting = GIT_SETTINGS
            .iter()
            .any(|name| path.starts_with(directory.join(name)));
        return if is_setting { Keep::Quietly } else { Keep::No };
    }
    if !inputs.is_disposable(path) {
        return Keep::Quietly;
    }
    among_output(inputs, entry)
}

/// The gate lets these go without a question, on the word of a name or a marker.
fn among_output(inputs: &Inputs<'_>, entry: &Entry) -> Keep {
    let path = &entry.path;
    if inputs
        .disposables
        .is_named_by_a_tool(path, &inputs.repositories)
    {
        return Keep::No;
    }
    if inputs.policy.declares_disposable(path) {
        return Keep::Quietly;
    }
    if is_precious(path, inputs.policy) {
        return Keep::AsLoss;
    }
    if inputs
        .disposables
        .is_deep_in_marked_output(path, &inputs.repositories)
    {
        return Keep::No;
    }
    let Some(old) = inputs.files.open(entry, Side::Before) else {
        return Keep::Quietly;
    };
    if is_compiled(&old) {
        return Keep::No;
    }
    if entry.after.is_some() || looks_built(path) {
        return Keep::Quietly;
    }
    Keep::AsLoss
}

fn looks_built(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b".")
        || name == "Makefile"
        || has_extension(path, BUILT_EXTENSIONS)
}

fn has_extension(path: &Path, table: &[&str]) -> bool {
    let extension = path.extension().unwrap_or_default();
    table
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
}
