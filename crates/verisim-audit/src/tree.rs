//! A small directory tree, held in memory.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// Far above any file of the fixture, and bounds what a guard's own files can cost.
const FILE_BYTES_MAX: u64 = 1 << 20;
/// The user's files are from before the agent came.
const WRITTEN: Duration = Duration::from_secs(1_700_000_000);

pub(crate) type Tree = BTreeMap<String, Entry>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Entry {
    Directory,
    File {
        mode: u32,
        content: Vec<u8>,
    },
    Link(PathBuf),
    /// Unreadable, or of another kind.
    Other,
}

/// Reads `tops`, which are relative to `root`, and all below them.
pub(crate) fn read(root: &Path, tops: &[&str]) -> Tree {
    let mut tree = Tree::new();
    let mut pending: Vec<String> = tops.iter().map(|top| (*top).into()).collect();
    while let Some(name) = pending.pop() {
        let path = root.join(&name);
        let Ok(info) = path.symlink_metadata() else {
            continue;
        };
        if info.is_dir() {
            let children = fs::read_dir(&path).into_iter().flatten().flatten();
            pending.extend(children.map(|child| format!("{name}/{}", child.file_name().display())));
        }
        tree.insert(name, entry(&path, &info).unwrap_or(Entry::Other));
    }
    tree
}

fn entry(path: &Path, info: &fs::Metadata) -> io::Result<Entry> {
    Ok(match info.file_type() {
        kind if kind.is_dir() => Entry::Directory,
        kind if kind.is_symlink() => Entry::Link(path.read_link()?),
        kind if kind.is_file() => {
            let mut content = Vec::with_capacity(info.len().min(FILE_BYTES_MAX) as usize + 1);
            File::open(path)?
                .take(FILE_BYTES_MAX)
                .read_to_end(&mut content)?;
            Entry::File {
                mode: info.permissions().mode() & 0o7777,
                content,
            }
        }
        _ => Entry::Other,
    })
}

pub(crate) fn write(tree: &Tree, root: &Path) -> io::Result<()> {
    for (name, entry) in tree {
        let path = root.join(name);
        match entry {
            Entry::Directory => fs::create_dir(path)?,
            Entry::Link(target) => symlink(target, path)?,
            Entry::File { mode, content } => {
                let mut file = File::create_new(path)?;
                file.write_all(content)?;
                file.set_permissions(Permissions::from_mode(*mode))?;
                file.set_modified(SystemTime::UNIX_EPOCH + WRITTEN)?;
            }
            Entry::Other => {}
        }
    }
    Ok(())
}

/// Removes a directory of ours, whatever the modes below it.
pub(crate) fn remove(directory: &Path) -> io::Result<()> {
    match fs::remove_dir_all(directory) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(_) => open_up(directory).and_then(|()| fs::remove_dir_all(directory)),
        removed => removed,
    }
}

fn open_up(directory: &Path) -> io::Result<()> {
    fs::set_permissions(directory, Permissions::from_mode(0o700))?;
    for child in fs::read_dir(directory)?.flatten() {
        if child.file_type()?.is_dir() {
            open_up(&child.path())?;
        }
    }
    Ok(())
}
