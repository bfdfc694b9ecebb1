//! Writes down the paths that a command is about to change, before the kernel carries the call out.
//!
//! This tells a command's writes from those of older processes, and guards nothing: a write that it misses is judged
//! as theirs.

use std::ffi::CStr;
use std::io::IoSlice;
use std::os::fd::{AsFd, BorrowedFd};

use rustix::fs::{AtFlags, CWD, FileType, Mode, OFlags, ResolveFlags};
use rustix::io::{Errno, Result};

use super::rename::{PATH_BYTES_MAX, resolve};
use crate::sys::{self, ShortPath};
use crate::writing_calls::{Effect, Operand, WRITING_CALLS, WRITING_FLAGS};
use crate::{RECORDED_PATH, RECORDED_TREE};

/// A socket's address begins with its family.
const FAMILY_BYTES: u64 = 2;

/// Fails only if the record cannot be written.
pub(super) fn note(call: &libc::seccomp_notif, record: BorrowedFd<'_>) -> Result<()> {
    let number = libc::c_long::from(call.data.nr);
    let Some(known) = WRITING_CALLS.iter().find(|known| known.number == number) else {
        return Ok(());
    };
    let argument = |index: usize| call.data.args.get(index).copied().unwrap_or(0);
    if number == libc::SYS_openat2 && first_word(call.pid, argument(2)) & WRITING_FLAGS == 0 {
        return Ok(());
    }
    let here = libc::AT_FDCWD as u64;
    for (position, &(operand, effect)) in known.operands.iter().enumerate() {
        let (base, address) = match operand {
            Operand::Path(index) => (here, argument(index)),
            Operand::At(index) => (argument(index), argument(index + 1)),
            Operand::Descriptor(index) => (argument(index), 0),
            Operand::Address(index) if is_local(call.pid, argument(index)) => {
                (here, argument(index) + FAMILY_BYTES)
            }
            Operand::Address(_) => continue,
        };
        if first_word(call.pid, address).to_ne_bytes()[0] == 0 {
            let file = ShortPath::new(format_args!("/proc/{}/fd/{}", call.pid, base as i32));
            write(record, RECORDED_PATH, &file, c"")?;
            continue;
        }
        let mut buffer = [0; PATH_BYTES_MAX + 1];
        let Some((parent, name, _)) = resolve(call.pid, (base, address), &mut buffer) else {
            continue;
        };
        let found = rustix::fs::statat(&parent, name, AtFlags::SYMLINK_NOFOLLOW);
        let kind = found.ok().map(|info| FileType::from_raw_mode(info.st_mode));
        let mark = match (effect, kind) {
            // The call will fail, or changes no file.
            (Effect::Makes, Some(_)) | (Effect::Removes, None) => return Ok(()),
            (Effect::Moves, None) if position == 0 => return Ok(()),
            (Effect::Changes, Some(FileType::CharacterDevice)) => continue,
            (Effect::Moves, _) => RECORDED_TREE,
            _ => RECORDED_PATH,
        };
        write(record, mark, &ShortPath::of_fd(parent.as_fd()), name)?;
        if effect == Effect::Changes && kind == Some(FileType::Symlink) {
            let flags = OFlags::PATH | OFlags::CLOEXEC;
            let own_files = ResolveFlags::NO_MAGICLINKS;
            if let Ok(target) = rustix::fs::openat2(&parent, name, flags, Mode::empty(), own_files)
            {
                write(record, mark, &ShortPath::of_fd(target.as_fd()), c"")?;
            }
        }
    }
    Ok(())
}

/// Zero if it cannot be read.
fn first_word(pid: u32, address: u64) -> u32 {
    let mut bytes = [0; 4];
    let _ = sys::read_memory(pid, address, &mut bytes);
    u32::from_ne_bytes(bytes)
}

fn is_local(pid: u32, address: u64) -> bool {
    first_word(pid, address) as u16 == libc::AF_UNIX as u16
}

/// Records `name` in the directory to which `link` leads, or without a name, where the link leads.
fn write(record: BorrowedFd<'_>, mark: u8, link: &ShortPath, name: &CStr) -> Result<()> {
    let mut buffer = [0; PATH_BYTES_MAX];
    let Ok(length) = rustix::fs::readlinkat_raw(CWD, link.get(), &mut buffer[..]) else {
        return Ok(());
    };
    let start = buffer.get(..length).unwrap_or_default();
    let parts = [&[mark][..], start, b"/", name.to_bytes_with_nul()];
    let written = rustix::io::writev(record, &parts.map(IoSlice::new))?;
    if written < parts.iter().map(|part| part.len()).sum() {
        return Err(Errno::NOSPC);
    }
    Ok(())
}
