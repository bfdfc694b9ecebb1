//! Rebuilds a directory wholly in the upper layer, where the overlay lets it be renamed.

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};

use rustix::fs::{AtFlags, Mode, OFlags, RawDir, RenameFlags, SeekFrom, Stat};
use rustix::io::{Errno, Result};

use super::metadata;

/// Bounds init's stack and descriptors. Deeper trees get `EXDEV`, and `mv` then copies them.
const DEPTH_MAX: u32 = 200;
/// It exists only in the stage, and only during the rebuild.
const TEMPORARY: &CStr = c".verisim-rename";

#[derive(Clone, Copy)]
pub(super) struct Place<'a> {
    pub(super) parent: BorrowedFd<'a>,
    pub(super) name: &'a CStr,
}

fn rename(from: Place<'_>, to: Place<'_>, flags: u32) -> Result<()> {
    let flags = RenameFlags::from_bits_retain(flags);
    rustix::fs::renameat_with(from.parent, from.name, to.parent, to.name, flags)
}

/// Replaces the directory by an equal one. On failure its contents are put back.
pub(super) fn rebuild(place: Place<'_>) -> Result<()> {
    // The rename that this prepares may yet fail.
    let parent = rustix::fs::fstat(place.parent)?;
    let rebuilt = rebuild_at(place, 0);
    restore_times(place.parent, &parent);
    rebuilt
}

/// Renames for the command. On ext4 a rename that needs a whiteout moves its parent's time even when it fails.
pub(super) fn rename_or_leave_no_trace(from: Place<'_>, to: Place<'_>, flags: u32) -> Result<()> {
    let parent = rustix::fs::fstat(from.parent)?;
    rename(from, to, flags).inspect_err(|_| restore_times(from.parent, &parent))
}

/// A directory that is not ours keeps the new time.
fn restore_times(directory: BorrowedFd<'_>, earlier: &Stat) {
    let modified = |info: &Stat| (info.st_mtime, info.st_mtime_nsec);
    if rustix::fs::fstat(directory).is_ok_and(|now| modified(&now) != modified(earlier)) {
        let _ = rustix::fs::utimensat(directory, c".", &metadata::times(earlier), AtFlags::empty());
    }
}

fn rebuild_at(place: Place<'_>, depth: u32) -> Result<()> {
    let info = rustix::fs::statat(place.parent, place.name, AtFlags::SYMLINK_NOFOLLOW)?;
    if depth > DEPTH_MAX || info.st_uid != rustix::process::geteuid().as_raw() {
        return Err(Errno::XDEV);
    }
    let open = |name| {
        rustix::fs::openat(
            place.parent,
            name,
            OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC,
            Mode::empty(),
        )
    };
    let temporary = Place {
        parent: place.parent,
        name: TEMPORARY,
    };
    rustix::fs::mkdirat(place.parent, TEMPORARY, Mode::RWXU)?;
    let mode = Mode::from_raw_mode(info.st_mode);
    let rebuilt = set_mode(temporary, Mode::RWXU)
        .and_then(|()| set_mode(place, mode | Mode::RWXU))
        .and_then(|()| {
            let (old, new) = (open(place.name)?, open(TEMPORARY)?);
            move_children(old.as_fd(), new.as_fd(), depth)
                .and_then(|()| metadata::imitate(old.as_fd(), &info, new.as_fd()))
                .and_then(|()| rename(temporary, place, 0))
                .inspect_err(|_| {
                    let _ = set_mode(temporary, Mode::RWXU)
                        .and_then(|()| move_children(new.as_fd(), old.as_fd(), depth));
                })
        });
    if rebuilt.is_err() {
        let _ = rustix::fs::unlinkat(place.parent, TEMPORARY, AtFlags::REMOVEDIR);
        let _ = set_mode(place, mode);
    }
    rebuilt
}

fn move_children(from: BorrowedFd<'_>, to: BorrowedFd<'_>, depth: u32) -> Result<()> {
    let mut buffer = [MaybeUninit::uninit(); 512];
    let mut moved = true;
    // Entries may be missed while the directory changes, so it is read until it is empty.
    while std::mem::take(&mut moved) {
        rustix::fs::seek(from, SeekFrom::Start(0))?;
        let mut entries = RawDir::new(from, &mut buffer);
        while let Some(entry) = entries.next() {
            let entry = entry?;
            let name = entry.file_name();
            if name != c"." && name != c".." && name != TEMPORARY {
                move_child(
                    Place { parent: from, name },
                    Place { parent: to, name },
                    depth,
                )?;
                moved = true;
            }
        }
    }
    Ok(())
}

fn move_child(from: Place<'_>, to: Place<'_>, depth: u32) -> Result<()> {
    let attempt = || match rename(from, to, libc::RENAME_NOREPLACE) {
        Err(Errno::XDEV) => {
            rebuild_at(from, depth + 1).and_then(|()| rename(from, to, libc::RENAME_NOREPLACE))
        }
        other => other,
    };
    match attempt() {
        // Moving a directory to another parent rewrites its `..`, which needs write permission.
        Err(Errno::ACCESS) => {
            let info = rustix::fs::statat(from.parent, from.name, AtFlags::SYMLINK_NOFOLLOW)?;
            let mode = Mode::from_raw_mode(info.st_mode);
            set_mode(from, mode | Mode::RWXU)?;
            let moved = attempt();
            set_mode(if moved.is_ok() { to } else { from }, mode).and(moved)
        }
        other => other,
    }
}

fn set_mode(place: Place<'_>, mode: Mode) -> Result<()> {
    rustix::fs::chmodat(place.parent, place.name, mode, AtFlags::empty())
}
