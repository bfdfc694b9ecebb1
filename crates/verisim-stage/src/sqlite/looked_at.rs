//! A program that only queries a database in WAL mode still rewrites its files, as it folds the log in.

use std::path::Path;

use verisim_gate::Digest;
use verisim_loss::Database;

use crate::content::OpenFile;
use crate::hasher::Hasher;
use crate::view::Outlook;

/// The hash of the real database at `path`, which is the same with its log folded in.
pub(crate) fn digest_of_pages(path: &Path) -> Option<Digest> {
    let file = OpenFile::open(Outlook::REAL, path)?;
    let mut hasher = Hasher::default();
    let is_whole = Database::open(&file)?.for_each_page(|page| hasher.update(page));
    is_whole.then(|| hasher.finish())
}
