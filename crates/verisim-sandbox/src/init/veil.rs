//! Builds the directory that lies between a layer's real files and its stage.

use std::ffi::CStr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags, XattrFlags};
use rustix::io::{Errno, Result};
use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags};

use super::metadata;
use super::plan::{Layer, VeilEntry};
use crate::veils::{DIRECTORY, FILE, OPAQUE};

/// `None` if the layer veils nothing. `real` is its root.
pub(super) fn build(
    layer: &Layer,
    real: BorrowedFd<'_>,
    scratch: BorrowedFd<'_>,
) -> Result<Option<OwnedFd>> {
    // The first entry is the root.
    let Some((_, entries)) = layer.veil.split_first() else {
        return Ok(None);
    };
    let context = rustix::mount::fsopen(c"tmpfs", FsOpenFlags::FSOPEN_CLOEXEC)?;
    rustix::mount::fsconfig_create(&context)?;
    let veil = rustix::mount::fsmount(
        &context,
        FsMountFlags::FSMOUNT_CLOEXEC,
        MountAttrFlags::empty(),
    )?;
    // Before Linux 6.15, an overlay takes no directory that is mounted nowhere.
    rustix::fs::mkdirat(scratch, layer.veil_point, Mode::RWXU)?;
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH;
    rustix::mount::move_mount(&veil, c"", scratch, layer.veil_point, flags)?;

    for entry in entries {
        match entry.kind {
            DIRECTORY => rustix::fs::mkdirat(&veil, entry.path, Mode::RWXU)?,
            FILE => write_file(veil.as_fd(), entry.path, entry.content)?,
            OPAQUE => make_opaque(veil.as_fd(), entry.path, real)?,
            _ => make_whiteout(veil.as_fd(), entry.path)?,
        }
    }
    // Last, since making an entry changes its directory's time.
    for entry in entries
        .iter()
        .filter(|entry| matches!(entry.kind, DIRECTORY | FILE))
    {
        imitate(entry, real, veil.as_fd())?;
    }
    Ok(Some(veil))
}

/// Makes a file at an absolute `path`.
pub(super) fn write_cover(path: &CStr, content: &CStr) -> Result<()> {
    write_file(CWD, path, content)
}

fn make_whiteout(veil: BorrowedFd<'_>, path: &CStr) -> Result<()> {
    rustix::fs::mknodat(veil, path, FileType::CharacterDevice, Mode::empty(), 0)
}

fn make_opaque(veil: BorrowedFd<'_>, path: &CStr, real: BorrowedFd<'_>) -> Result<()> {
    rustix::fs::mkdirat(veil, path, Mode::RWXU)?;
    let directory = rustix::fs::openat(
        veil,
        path,
        OFlags::DIRECTORY | OFlags::CLOEXEC,
        Mode::empty(),
    )?;
    let marked = rustix::fs::fsetxattr(
        &directory,
        c"user.overlay.opaque",
        b"y",
        XattrFlags::empty(),
    );
    match (
        marked,
        rustix::fs::statat(real, path, AtFlags::SYMLINK_NOFOLLOW),
    ) {
        (Ok(()), Ok(info)) => rustix::fs::fchmod(directory, Mode::from_raw_mode(info.st_mode)),
        _ => {
            rustix::fs::unlinkat(veil, path, AtFlags::REMOVEDIR)?;
            make_whiteout(veil, path)
        }
    }
}

fn write_file(directory: BorrowedFd<'_>, path: &CStr, content: &CStr) -> Result<()> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let file = rustix::fs::openat(directory, path, flags, Mode::RUSR | Mode::WUSR)?;
    if rustix::io::write(file, content.to_bytes())? < content.count_bytes() {
        return Err(Errno::NOSPC);
    }
    Ok(())
}

fn imitate(entry: &VeilEntry, real: BorrowedFd<'_>, veil: BorrowedFd<'_>) -> Result<()> {
    let flags = OFlags::CLOEXEC | OFlags::NONBLOCK;
    let open = |root| {
        rustix::fs::openat2(
            root,
            entry.path,
            flags,
            Mode::empty(),
            ResolveFlags::NO_SYMLINKS,
        )
    };
    // It has gone meanwhile.
    let Ok(model) = open(real) else {
        return Ok(());
    };
    match metadata::imitate(
        model.as_fd(),
        &rustix::fs::fstat(&model)?,
        open(veil)?.as_fd(),
    ) {
        // Before Linux 6.6, tmpfs has no attributes of the user's.
        Err(Errno::NOTSUP) => Ok(()),
        imitated => imitated,
    }
}
