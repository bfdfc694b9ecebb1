//! Copies one file, link or FIFO faithfully: holes, mode, owner, attributes and time.

use std::fs::File;
use std::io::{self, Read, Seek};

use rustix::fs::{
    AtFlags, FileType, Gid, Mode, OFlags, SeekFrom, Statx, Timespec, Timestamps, Uid, XattrFlags,
};
use rustix::io::Errno;
use verisim_gate::NodeKind;

use crate::state::{self, Attribute, State, Time};
use crate::tree::Place;

/// Makes `to`, which must not exist, with the content of `from` and the metadata in `state`.
pub(crate) fn copy(from: &Place, to: &Place, state: &State) -> io::Result<()> {
    let special =
        |kind| rustix::fs::mknodat(&to.parent, &to.name, kind, Mode::RUSR | Mode::WUSR, 0);
    match state.node.kind {
        NodeKind::File => copy_content(
            &open_stored(from)?,
            &to.open_with(OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL)?,
        )?,
        NodeKind::Symlink => rustix::fs::symlinkat(from.link_target()?, &to.parent, &to.name)?,
        NodeKind::Fifo => special(FileType::Fifo)?,
        NodeKind::Socket => special(FileType::Socket)?,
        _ => return Err(Errno::NOTSUP.into()),
    }
    set_metadata(to, state)
}

/// Opens a file of ours even if its mode forbids that.
pub(crate) fn open_stored(place: &Place) -> io::Result<File> {
    with_access(place, Place::open)
}

/// Reads a file of ours even if its mode forbids that.
pub(crate) fn read_stored(place: &Place) -> io::Result<State> {
    read_as_owner(place, &place.stat()?)
}

pub(crate) fn read_as_owner(place: &Place, info: &Statx) -> io::Result<State> {
    let seen = State::glance(info);
    with_access(place, |place| {
        if seen.is_file() && seen.node.mode & 0o400 == 0 {
            place.open()?;
        }
        State::read(place, info).map(|(state, _)| state)
    })
}

/// Runs `operation`. If the mode is in its way, runs it again while the owner may read and write.
pub(crate) fn with_access<T>(
    place: &Place,
    operation: impl Fn(&Place) -> io::Result<T>,
) -> io::Result<T> {
    match operation(place) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            let mode = State::glance(&place.stat()?).node.mode;
            place.set_mode(mode | 0o600).map_err(|_| error)?;
            let outcome = operation(place);
            place.set_mode(mode).and(outcome)
        }
        outcome => outcome,
    }
}

/// `to` is empty. Holes stay holes.
pub(crate) fn copy_content(mut from: &File, mut to: &File) -> io::Result<()> {
    let size = from.metadata()?.len();
    let mut offset = 0;
    while offset < size {
        let start = match rustix::fs::seek(from, SeekFrom::Data(offset)) {
            Err(Errno::NXIO) => break,
            found => found?,
        };
        offset = rustix::fs::seek(from, SeekFrom::Hole(start))?.max(start + 1);
        from.seek(io::SeekFrom::Start(start))?;
        to.seek(io::SeekFrom::Start(start))?;
        io::copy(&mut from.take(offset - start), &mut to)?;
    }
    to.set_len(size)
}

/// The owner may read and write `place` when this is called.
pub(crate) fn set_metadata(place: &Place, state: &State) -> io::Result<()> {
    if State::glance(&place.stat()?).owner != state.owner {
        let (user, group) = (Uid::from_raw(state.owner.0), Gid::from_raw(state.owner.1));
        let chown = |user| {
            rustix::fs::chownat(
                &place.parent,
                &place.name,
                user,
                Some(group),
                AtFlags::SYMLINK_NOFOLLOW,
            )
        };
        // Only root can give a file away; for others the copy stays theirs.
        let _ = chown(Some(user)).or_else(|_| chown(None));
    }
    if state.is_file() || state.is_directory() {
        set_attributes(&place.open()?, state)?;
    } else {
        for Attribute(name, value) in &state.attributes {
            rustix::fs::lsetxattr(place.path(), &name[..], value, XattrFlags::empty())?;
        }
    }
    if state.node.kind != NodeKind::Symlink {
        place.set_mode(state.node.mode)?;
    }
    set_time(place, state.modified)
}

pub(crate) fn set_time(place: &Place, modified: Time) -> io::Result<()> {
    let last_access = Timespec {
        tv_sec: 0,
        tv_nsec: rustix::fs::UTIME_OMIT,
    };
    let times = Timestamps {
        last_access,
        last_modification: modified.into(),
    };
    Ok(rustix::fs::utimensat(
        &place.parent,
        &place.name,
        &times,
        AtFlags::SYMLINK_NOFOLLOW,
    )?)
}

pub(crate) fn set_attributes(file: &File, wanted: &State) -> io::Result<()> {
    let (present, _) = state::attributes(file)?;
    for stale in present
        .iter()
        .filter(|old| wanted.attributes.iter().all(|new| new.0 != old.0))
    {
        rustix::fs::fremovexattr(file, &stale.0[..])?;
    }
    // Backwards, so that an access control list, which may take write permission away, comes last.
    for attribute in wanted
        .attributes
        .iter()
        .rev()
        .filter(|attribute| !present.contains(attribute))
    {
        rustix::fs::fsetxattr(file, &attribute.0[..], &attribute.1, XattrFlags::empty())?;
    }
    Ok(())
}

/// Takes the overlay's notes off a file of an upper directory.
pub(crate) fn strip_overlay_attributes(place: &Place) -> io::Result<()> {
    with_access(place, |place| {
        let file = place.open()?;
        let names = state::attribute_names(&file)?;
        let mut overlay = names
            .iter()
            .filter(|name| name.starts_with(state::OVERLAY_ATTRIBUTES));
        Ok(overlay.try_for_each(|name| rustix::fs::fremovexattr(&file, &name[..]))?)
    })
}

/// Makes a file or directory durable. Other entries have no data, and are durable with their directory.
pub(crate) fn sync(place: &Place) -> io::Result<()> {
    let state = State::glance(&place.stat()?);
    if state.is_file() || state.is_directory() {
        place.open()?.sync_all()
    } else {
        Ok(())
    }
}
