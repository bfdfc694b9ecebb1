//! The system calls that can change a file by its name or its metadata, and where each has its paths.

use libc::c_long;

use self::Effect::{Changes, Makes, Moves, Removes};
use self::Operand::{Address, At, Descriptor, Path};

/// An `open` with none of these changes nothing.
pub(crate) const WRITING_FLAGS: u32 =
    (libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC) as u32;

/// An `open` with one of these reads nothing that a file has.
pub(crate) const UNREADING_FLAGS: u32 =
    (libc::O_WRONLY | libc::O_TRUNC | libc::O_DIRECTORY | libc::O_PATH) as u32;

pub(crate) struct WritingCall {
    pub(crate) number: c_long,
    /// The argument that has the flags of an `open`.
    pub(crate) flags: Option<u32>,
    pub(crate) operands: &'static [(Operand, Effect)],
}

/// By the position of its argument.
#[derive(Clone, Copy)]
pub(crate) enum Operand {
    Path(usize),
    /// A directory's descriptor, and then a path, which may be missing.
    At(usize),
    Descriptor(usize),
    /// A socket's address.
    Address(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    /// It may also make the file, or follow a link.
    Changes,
    Makes,
    Removes,
    /// It concerns all below the path too.
    Moves,
}

const fn call(number: c_long, operands: &'static [(Operand, Effect)]) -> WritingCall {
    WritingCall {
        number,
        flags: None,
        operands,
    }
}

const fn open(number: c_long, flags: u32, operands: &'static [(Operand, Effect)]) -> WritingCall {
    WritingCall {
        number,
        flags: Some(flags),
        operands,
    }
}

/// The `libc` crate lacks these for some architectures.
const FCHMODAT2: c_long = 452;
const SETXATTRAT: c_long = 463;
const REMOVEXATTRAT: c_long = 466;
#[cfg(target_arch = "x86_64")]
pub(crate) const RENAMEAT: c_long = libc::SYS_renameat;
#[cfg(target_arch = "aarch64")]
pub(crate) const RENAMEAT: c_long = 38;

#[rustfmt::skip]
pub(crate) const WRITING_CALLS: &[WritingCall] = &[
    open(libc::SYS_openat, 2, &[(At(0), Changes)]),
    call(libc::SYS_truncate, &[(Path(0), Changes)]),
    call(libc::SYS_mkdirat, &[(At(0), Makes)]),
    call(libc::SYS_mknodat, &[(At(0), Makes)]),
    call(libc::SYS_symlinkat, &[(At(1), Makes)]),
    call(libc::SYS_linkat, &[(At(0), Changes), (At(2), Makes)]),
    call(libc::SYS_bind, &[(Address(1), Makes)]),
    call(libc::SYS_unlinkat, &[(At(0), Removes)]),
    call(RENAMEAT, &[(At(0), Moves), (At(2), Moves)]),
    call(libc::SYS_renameat2, &[(At(0), Moves), (At(2), Moves)]),
    call(libc::SYS_fchmod, &[(Descriptor(0), Changes)]),
    call(libc::SYS_fchmodat, &[(At(0), Changes)]),
    call(FCHMODAT2, &[(At(0), Changes)]),
    call(libc::SYS_fchown, &[(Descriptor(0), Changes)]),
    call(libc::SYS_fchownat, &[(At(0), Changes)]),
    call(libc::SYS_utimensat, &[(At(0), Changes)]),
    call(libc::SYS_setxattr, &[(Path(0), Changes)]),
    call(libc::SYS_lsetxattr, &[(Path(0), Changes)]),
    call(libc::SYS_fsetxattr, &[(Descriptor(0), Changes)]),
    call(SETXATTRAT, &[(At(0), Changes)]),
    call(libc::SYS_removexattr, &[(Path(0), Changes)]),
    call(libc::SYS_lremovexattr, &[(Path(0), Changes)]),
    call(libc::SYS_fremovexattr, &[(Descriptor(0), Changes)]),
    call(REMOVEXATTRAT, &[(At(0), Changes)]),
    // Its flags lie in memory, so init is told of every one.
    call(libc::SYS_openat2, &[(At(0), Changes)]),
    #[cfg(target_arch = "x86_64")] open(libc::SYS_open, 1, &[(Path(0), Changes)]),
    #[cfg(target_arch = "x86_64")] call(libc::SYS_creat, &[(Path(0), Changes)]),
    #[cfg(target_arch = "x86_64")] call(libc::SYS_mkdir, &[(Path(0), Makes)]),
    #[cfg(target_arch = "x86_64")] call(libc::SYS_mknod, &[(Path(0), Makes)]),
    #[cfg(target_arch = "x86_64")] call(libc::SYS_symlink, &[(Path(1), Makes)]),
    #[cfg(target_arch = "x86_64")] call(libc::SYS_link, &[(Path(0), Changes), (Path(1), Makes)]),
    #[cfg(target_arch = "x86_64")] call(libc::SYS_unlink, &[(Path(0), Removes)]),
    #[cfg(target_arch = "x86_64")] call(libc::SYS_rmdir, &[(Path(0), Removes)]),
    #[cfg(target_arch = "x86_64")] call(libc::SYS_rename, &[(Path(0), Moves), (Path(1), Moves)]),
    #[cfg(target_arch = "x86_64")] call(libc::SYS_chmod, &[(Path(0), Changes)]),
    #[cfg(target_arch = "x86_64")] call(libc::SYS_chown, &[(Path(0), Changes)]),
    #[cfg(target_arch = "x86_64")] call(libc::SYS_lchown, &[(Path(0), Changes)]),
    #[cfg(target_arch = "x86_64")] call(libc::SYS_utime, &[(Path(0), Changes)]),
    #[cfg(target_arch = "x86_64")] call(libc::SYS_utimes, &[(Path(0), Changes)]),
    #[cfg(target_arch = "x86_64")] call(libc::SYS_futimesat, &[(At(0), Changes)]),
];
