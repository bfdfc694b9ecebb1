//! Writes down the paths that a command is about to change, before the kernel carries the call out.
//!
//! This tells a command's writes from those of older processes, and guards nothing: a write that it misses is judged
//! as theirs.

use std::ffi::CStr;
use std::io::IoSlice;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::{AtFlags, CWD, FileType};
use rustix::io::{Errno, Result};

use super::rename::{PATH_BYTES_MAX, base_directory, open_link, split};
use crate::sys::{self, ShortPath};
use crate::writing_calls::{Effect, Operand, WRITING_CALLS, WRITING_FLAGS, WritingCall};
use crate::{RECORDED_PATH, RECORDED_TREE};

/// A socket's address begins with its family.
const FAMILY_BYTES: u64 = 2;
/// So many symbolic links in a row are followed.
const LINKS_MAX: u8 = 8;

/// Fails only if the record cannot be written.
pub(super) fn note(call: &libc::seccomp_notif, record: BorrowedFd<'_>) -> Result<()> {
    let number = libc::c_long::from(call.data.nr);
    let Some(known) = WRITING_CALLS.iter().find(|known| known.number == number) else {
        return Ok(());
    };
    let argument = |index: usize| call.data.args.get(index).copied().unwrap_or(0);
    if open_flags(call, known).is_some_and(|flags| flags & WRITING_FLAGS == 0) {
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
        let path = buffer.get_mut(..PATH_BYTES_MAX).unwrap_or_default();
        if sys::read_memory(call.pid, address, path).is_err() {
            continue;
        }
        let (base, path) = match own_link(call.pid, &buffer) {
            Some((link, length)) if buffer.get(length) == Some(&0) => {
                write(record, RECORDED_PATH, &link, c"")?;
                continue;
            }
            Some((link, length)) => (open_link(&link), buffer.get_mut(length + 1..)),
            None => (base_directory(call.pid, base), buffer.get_mut(..)),
        };
        let Some((parent, name, _)) = base.zip(path).and_then(|(base, path)| split(base, path))
        else {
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
            note_target(record, parent, name, LINKS_MAX)?;
        }
    }
    Ok(())
}

/// `None` unless `call` is an `open`.
pub(super) fn open_flags(call: &libc::seccomp_notif, known: &WritingCall) -> Option<u32> {
    if known.number == libc::SYS_openat2 {
        return Some(first_word(call.pid, call.data.args[2]));
    }
    Some(*call.data.args.get(known.flags? as usize)? as u32)
}

/// Records where the link `name` leads, though nothing be there yet.
fn note_target(record: BorrowedFd<'_>, parent: OwnedFd, name: &CStr, links_left: u8) -> Result<()> {
    let mut buffer = [0; PATH_BYTES_MAX + 1];
    let target = buffer.get_mut(..PATH_BYTES_MAX).unwrap_or_default();
    if links_left == 0 || rustix::fs::readlinkat_raw(&parent, name, target).is_err() {
        return Ok(());
    }
    let Some((parent, name, _)) = split(parent, &mut buffer) else {
        return Ok(());
    };
    write(
        record,
        RECORDED_PATH,
        &ShortPath::of_fd(parent.as_fd()),
        name,
    )?;
    note_target(record, parent, name, links_left - 1)
}

/// If `path` begins with a link of the caller's own in /proc, that link as init reaches it, and its length there.
pub(super) fn own_link(pid: u32, path: &[u8]) -> Option<(ShortPath, usize)> {
    for own in ["/proc/self/", "/proc/thread-self/"] {
        let Some(rest) = path.strip_prefix(own.as_bytes()) else {
            continue;
        };
        if let Some(name) = ["cwd", "root"]
            .iter()
            .find(|name| rest.starts_with(name.as_bytes()))
        {
            return Some((
                ShortPath::new(format_args!("/proc/{pid}/{name}")),
                own.len() + name.len(),
            ));
        }
    }
    let rest = path
        .strip_prefix(b"/dev/fd/")
        .or(path.strip_prefix(b"/proc/self/fd/"))?;
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let number = str::from_utf8(rest.get(..digits)?).ok()?;
    let link = ShortPath::new(format_args!("/proc/{pid}/fd/{number}"));
    Some((link, path.len() - rest.len() + digits))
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
