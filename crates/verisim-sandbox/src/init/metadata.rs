//! Makes one directory look like another.

use std::ffi::CStr;
use std::os::fd::BorrowedFd;

use rustix::fs::{Gid, Mode, Stat, Timespec, Timestamps, Uid, XattrFlags};
use rustix::io::Result;

/// Gives `copy` the extended attributes of `model`, and the owner, mode and times in `info`.
#[inline(never)] // Its buffers must not join the frames of a recursive caller.
pub(super) fn imitate(model: BorrowedFd<'_>, info: &Stat, copy: BorrowedFd<'_>) -> Result<()> {
    let (mut names, mut value) = ([0_u8; 4096], [0_u8; 65536]);
    let length = rustix::fs::flistxattr(model, &mut names[..]).unwrap_or(0);
    let listed = names
        .get(..length)
        .unwrap_or_default()
        .split_inclusive(|&byte| byte == 0);
    for name in listed.filter_map(|name| CStr::from_bytes_with_nul(name).ok()) {
        let copied = rustix::fs::fgetxattr(model, name, &mut value[..]).and_then(|length| {
            rustix::fs::fsetxattr(
                copy,
                name,
                value.get(..length).unwrap_or_default(),
                XattrFlags::empty(),
            )
        });
        // Security labels are not ours to set. ACLs that name other users are the host's, for a layer's root.
        if name.to_bytes().starts_with(b"user.") {
            copied?;
        }
    }
    // An owner that this namespace does not map cannot be given.
    let _ = rustix::fs::fchown(
        copy,
        Some(Uid::from_raw(info.st_uid)),
        Some(Gid::from_raw(info.st_gid)),
    );
    rustix::fs::fchmod(copy, Mode::from_raw_mode(info.st_mode))?;
    rustix::fs::futimens(copy, &times(info))
}

pub(super) fn times(info: &Stat) -> Timestamps {
    Timestamps {
        last_access: Timespec {
            tv_sec: info.st_atime,
            tv_nsec: info.st_atime_nsec as _,
        },
        last_modification: Timespec {
            tv_sec: info.st_mtime,
            tv_nsec: info.st_mtime_nsec as _,
        },
    }
}
