//! Writes down the files that a command opens for reading, before the kernel carries the call out.
//!
//! Init looks the path up as the kernel is about to. A process that changes it in between gets past this.

use std::ffi::CStr;
use std::io::IoSlice;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::{CWD, Mode, OFlags};
use rustix::io::{Errno, Result};

use super::record::{open_flags, own_link};
use super::rename::{PATH_BYTES_MAX, base_directory, open_link, split};
use crate::sys::{self, ShortPath};
use crate::writing_calls::{Operand, UNREADING_FLAGS, WRITING_CALLS};
use crate::{NOTED_NAME, NOTED_OPEN, seccomp};

/// Every program opens these, and no command can put a link there.
const LIBRARIES: [&[u8]; 6] = [
    b"/lib/",
    b"/lib64/",
    b"/usr/lib/",
    b"/usr/include/",
    b"/sys/",
    b"/etc/ld.so.",
];
const HANDLE: OFlags = OFlags::PATH.union(OFlags::CLOEXEC);

type Buffer = [u8; PATH_BYTES_MAX + 1];

/// Fails only if `log` cannot be written.
pub(super) fn note(call: &libc::seccomp_notif, log: BorrowedFd<'_>) -> Result<()> {
    let number = libc::c_long::from(call.data.nr);
    let Some(known) = WRITING_CALLS.iter().find(|known| known.number == number) else {
        return Ok(());
    };
    let (mut first, mut second) = ([0; PATH_BYTES_MAX + 1], [0; PATH_BYTES_MAX + 1]);
    let gives_name =
        seccomp::is_rename(number) || [seccomp::LINK, libc::SYS_linkat].contains(&number);
    match (known.operands, open_flags(call, known)) {
        (&[(operand, _)], Some(flags)) if flags & UNREADING_FLAGS == 0 => {
            let file = open(call, operand, OFlags::empty());
            let Some(path) = file.and_then(|file| path_of(file.as_fd(), &mut first)) else {
                return Ok(());
            };
            // Which of git's objects are read shows only in how git was called.
            let is_object = path.windows(9).any(|part| part == b"/objects/");
            let program = if is_object {
                command_line(call.pid, &mut second)
            } else {
                None
            };
            write(
                log,
                NOTED_OPEN,
                [path, program.unwrap_or_default(), b"", b""],
            )
        }
        (&[(from, _), (to, _)], None) if gives_name => {
            let mut name = [0; PATH_BYTES_MAX + 1];
            let old =
                open(call, from, OFlags::NOFOLLOW).and_then(|old| path_of(old.as_fd(), &mut first));
            let new = locate(call, to, &mut name)
                .and_then(|(base, at)| split(base?, name.get_mut(at..)?));
            let (Some(old), Some((parent, name, _))) = (old, new) else {
                return Ok(());
            };
            let parent = path_of(parent.as_fd(), &mut second).unwrap_or_default();
            write(log, NOTED_NAME, [old, parent, b"/", name.to_bytes()])
        }
        _ => Ok(()),
    }
}

fn open(call: &libc::seccomp_notif, operand: Operand, flags: OFlags) -> Option<OwnedFd> {
    let mut buffer = [0; PATH_BYTES_MAX + 1];
    let (base, at) = locate(call, operand, &mut buffer)?;
    let path = CStr::from_bytes_until_nul(buffer.get(at..)?).ok()?;
    if path.is_empty() {
        return base;
    }
    let bytes = path.to_bytes();
    if LIBRARIES.iter().any(|start| bytes.starts_with(start))
        && !bytes.windows(2).any(|two| two == b"..")
    {
        return None;
    }
    rustix::fs::openat(base?, path, HANDLE | flags, Mode::empty()).ok()
}

/// Reads a path into `buffer`. Returns where it starts from, and how much of it that stands for.
fn locate(
    call: &libc::seccomp_notif,
    operand: Operand,
    buffer: &mut Buffer,
) -> Option<(Option<OwnedFd>, usize)> {
    let argument = |index: usize| call.data.args.get(index).copied();
    let (base, address) = match operand {
        Operand::Path(index) => (libc::AT_FDCWD as u64, argument(index)?),
        Operand::At(index) => (argument(index)?, argument(index + 1)?),
        Operand::Descriptor(_) | Operand::Address(_) => return None,
    };
    sys::read_memory(call.pid, address, buffer.get_mut(..PATH_BYTES_MAX)?).ok()?;
    Some(match own_link(call.pid, buffer) {
        Some((link, length)) if buffer.get(length) == Some(&0) => (
            rustix::fs::open(link.get(), HANDLE, Mode::empty()).ok(),
            length,
        ),
        Some((link, length)) => {
            let slashes = buffer
                .get(length..)?
                .iter()
                .take_while(|byte| **byte == b'/')
                .count();
            (open_link(&link), length + slashes)
        }
        None if buffer[0] == b'/' => (rustix::fs::open(c"/", HANDLE, Mode::empty()).ok(), 0),
        None => (base_directory(call.pid, base), 0),
    })
}

fn path_of<'a>(file: BorrowedFd<'_>, buffer: &'a mut Buffer) -> Option<&'a [u8]> {
    let length =
        rustix::fs::readlinkat_raw(CWD, ShortPath::of_fd(file).get(), &mut buffer[..]).ok()?;
    buffer.get(..length)
}

/// With a line for each argument.
fn command_line(pid: u32, buffer: &mut Buffer) -> Option<&[u8]> {
    let path = ShortPath::new(format_args!("/proc/{pid}/cmdline"));
    let file = rustix::fs::open(path.get(), OFlags::CLOEXEC, Mode::empty()).ok()?;
    let length = rustix::io::read(file, &mut buffer[..]).ok()?;
    let line = buffer.get_mut(..length)?;
    for byte in line.iter_mut().filter(|byte| **byte == 0) {
        *byte = b'\n';
    }
    Some(line)
}

/// The first part is one field, and the others make up the second.
fn write(log: BorrowedFd<'_>, mark: u8, [first, a, b, c]: [&[u8]; 4]) -> Result<()> {
    let parts = [&[mark][..], first, b"\0", a, b, c, b"\0"];
    let written = rustix::io::writev(log, &parts.map(IoSlice::new))?;
    if written < parts.iter().map(|part| part.len()).sum() {
        return Err(Errno::NOSPC);
    }
    Ok(())
}
