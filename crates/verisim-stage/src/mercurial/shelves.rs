//! Shelved changes, as the patch that Mercurial writes beside each describes them.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix_object::bstr::ByteSlice;

use crate::view::Outlook;

pub(super) const SHELVES: &str = "shelved";

pub(super) struct Shelf {
    /// The patch.
    pub(super) file: PathBuf,
    /// The lines that it adds to each file that it changes.
    added: HashMap<PathBuf, Vec<Vec<u8>>>,
}

impl Shelf {
    /// The shelves in `directory`, which is `.hg`.
    pub(super) fn all(view: Outlook<'_>, directory: &Path) -> Vec<Self> {
        let mut shelves = Vec::new();
        for file in view.list(&directory.join(SHELVES)) {
            if file.extension() == Some("patch".as_ref())
                && let Some(patch) = view.read(&file)
            {
                let added = added_lines(&patch);
                shelves.push(Self { file, added });
            }
        }
        shelves
    }

    pub(super) fn changes(&self, path: &Path) -> bool {
        self.added.contains_key(path)
    }

    /// Whether each file of the work tree at `top` has at least half of the lines that the shelf adds to it.
    pub(super) fn is_applied(&self, view: Outlook<'_>, top: &Path) -> bool {
        self.added.iter().all(|(path, added)| {
            let content = view.read(&top.join(path)).unwrap_or_default();
            let lines: HashSet<&[u8]> = content.lines().collect();
            let present = added.iter().filter(|line| lines.contains(&line[..]));
            2 * present.count() >= added.len()
        })
    }
}

fn added_lines(patch: &[u8]) -> HashMap<PathBuf, Vec<Vec<u8>>> {
    let mut files = HashMap::new();
    for section in patch.split_str("\ndiff --git a/").skip(1) {
        let mut lines = section.lines();
        let Some(path) = lines.next().and_then(new_path) else {
            continue;
        };
        let hunks = lines.skip_while(|line| !line.starts_with(b"@@"));
        let added = hunks.filter_map(|line| line.strip_prefix(b"+"));
        files.insert(
            OsStr::from_bytes(path).into(),
            added.map(Vec::from).collect(),
        );
    }
    files
}

/// From `OLD b/NEW`, in which neither is quoted.
fn new_path(names: &[u8]) -> Option<&[u8]> {
    let same = &names[..names.len().saturating_sub(" b/".len()) / 2];
    if names == [same, b" b/", same].concat() {
        return Some(same);
    }
    let (_, renamed) = names.rsplit_once_str(" b/")?;
    Some(renamed)
}
