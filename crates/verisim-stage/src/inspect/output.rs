//! Tells apart, in a disposable place, what a tool makes again and what somebody has left there.
//!
//! The gate lets all of it go without a question, on the word of a name or a marker. Only what is plainly a tool's
//! goes without being kept. The tables below decide no more than whether the user is told.

use std::path::Path;

use verisim_gate::Policy;
use verisim_loss::is_compiled;

use super::disposable::Disposables;
use super::inputs::Inputs;
use super::repositories::Repositories;
use crate::entry::{Entry, Keep, Side};
use crate::sqlite::names::{SHARED_MEMORY, database_of};

/// What git notes in passing, and editors make it rewrite all day.
const GIT_SCRATCH: [&str; 3] = ["FETCH_HEAD", "ORIG_HEAD", "COMMIT_EDITMSG"];
/// What people make with effort and put among build output: models, data, state and documents.
#[rustfmt::skip]
const PRECIOUS_EXTENSIONS: &[&str] = &[
    "pt", "pth", "ckpt", "safetensors", "gguf", "onnx", "pb", "tflite", "mlmodel", "h5", "hdf5", "keras", "pkl", "joblib",
    "npy", "npz", "csv", "tsv", "parquet", "jsonl", "db", "sqlite", "sqlite3", "duckdb", "sql", "dump", "tfstate", "ipynb",
    "docx", "xlsx", "pptx", "odt", "ods", "psd", "blend", "jks", "keystore", "p12",
];
/// What builds write.
#[rustfmt::skip]
const BUILT_EXTENSIONS: &[&str] = &[
    "js", "mjs", "cjs", "ts", "mts", "cts", "map", "css", "html", "json", "xml", "webmanifest", "wasm", "br", "svg", "png",
    "jpg", "jpeg", "gif", "ico", "webp", "avif", "woff", "woff2", "ttf", "otf", "eot", "py", "pyi", "c", "h", "a", "cmake",
    "make", "ninja", "log", "lst", "properties", "info", "lock", "cfg", "tag", "stamp", "gz", "tgz", "doctree", "pickle",
    "inv", "beam", "pdb", "exe", "dex", "apk", "aar", "aux", "toc", "lof", "lot", "bbl", "blg", "fls", "fdb_latexmk", "out",
];
const BUILT_NAMES: [&str; 4] = ["Makefile", "robots.txt", "install_manifest.txt", "BUILD_ID"];
/// The loss of an unknown file of this size is told, however deep it lies.
const NOTABLE_BYTES: u64 = 1 << 20;

/// How sure it is that a tool writes a file again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remade {
    /// Nobody minds which version is there.
    Plainly,
    /// It looks built, and lies among build output.
    Likely,
    /// It may be somebody's work.
    No,
}

/// As far as the name and the place of `file` tell.
pub(super) fn remaking(
    file: &Path,
    policy: &Policy,
    disposables: &Disposables<'_>,
    git: &Repositories<'_>,
) -> Remade {
    let is_git_scratch =
        || GIT_SCRATCH.iter().any(|name| file.ends_with(name)) && !git.enclosing(file).is_empty();
    if policy.is_cache(file) || database_of(file, SHARED_MEMORY).is_some() || is_git_scratch() {
        Remade::Plainly
    } else if !disposables.contains(file, git) {
        Remade::No
    } else if disposables.is_named_by_a_tool(file, git) {
        // Packages ship keys, data and models of their own, but each in a subdirectory.
        if disposables.is_at_top_of_output(file, git) && is_precious(file, policy) {
            Remade::No
        } else {
            Remade::Plainly
        }
    } else if is_precious(file, policy) {
        Remade::No
    } else if disposables.is_in_a_tools_subdirectory(file, git) {
        Remade::Plainly
    } else if looks_built(file) {
        Remade::Likely
    } else {
        Remade::No
    }
}

/// What becomes of the old content of `entry`, which lies in a disposable place and is not the task's own.
pub(super) fn keep(inputs: &Inputs<'_>, entry: &Entry) -> Keep {
    let Inputs {
        policy,
        disposables,
        repositories: git,
        ..
    } = inputs;
    let path = &entry.path;
    let remade = remaking(path, policy, disposables, git);
    if remade == Remade::Plainly {
        return Keep::No;
    }
    if policy.declares_disposable(path) {
        return Keep::Quietly;
    }
    if is_precious(path, policy) {
        return Keep::AsLoss;
    }
    let Some(old) = inputs.files.open(entry, Side::Before) else {
        return Keep::Quietly;
    };
    if is_compiled(&old) {
        return Keep::No;
    }
    let stands_out = entry.size(Side::Before) >= NOTABLE_BYTES
        || (entry.after.is_none() && disposables.is_at_top_of_output(path, git));
    if remade == Remade::No && stands_out {
        Keep::AsLoss
    } else {
        Keep::Quietly
    }
}

fn is_precious(path: &Path, policy: &Policy) -> bool {
    has_extension(path, PRECIOUS_EXTENSIONS)
        || policy.is_sensitive(path)
        || is_sensitive_one_level_up(path, policy)
}

/// The policy takes nothing among dependencies for a secret of the user's, not even `.venv/.env`.
fn is_sensitive_one_level_up(path: &Path, policy: &Policy) -> bool {
    match (path.parent(), path.file_name()) {
        (Some(directory), Some(name)) => policy.is_sensitive(&directory.with_file_name(name)),
        _ => false,
    }
}

fn looks_built(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b".")
        || BUILT_NAMES.iter().any(|known| name == *known)
        || has_extension(path, BUILT_EXTENSIONS)
}

fn has_extension(path: &Path, table: &[&str]) -> bool {
    let extension = path.extension().unwrap_or_default();
    table
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
}
