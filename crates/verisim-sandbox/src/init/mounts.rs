//! The sandbox's view of the file system.

use std::ffi::CStr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use rustix::fs::{CWD, FileType, Mode, OFlags};
use rustix::io::Errno;
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, MountFlags, MountPropagationFlags, MoveMountFlags,
    OpenTreeFlags,
};

use super::plan::{Hidden, Layer, Overlay, Plan};
use super::{During, Failure, metadata, veil};
use crate::Step;
use crate::sys::{self, ShortPath};

const DEVICES: [&CStr; 6] = [
    c"/dev/null",
    c"/dev/zero",
    c"/dev/full",
    c"/dev/random",
    c"/dev/urandom",
    c"/dev/tty",
];
const DEVICE_LINKS: [(&CStr, &CStr); 5] = [
    (c"/dev/fd", c"/proc/self/fd"),
    (c"/dev/stdin", c"/proc/self/fd/0"),
    (c"/dev/stdout", c"/proc/self/fd/1"),
    (c"/dev/stderr", c"/proc/self/fd/2"),
    (c"/dev/ptmx", c"pts/ptmx"),
];
/// What is mounted over a hidden path.
const EMPTY_DIRECTORY: &CStr = c"/dev/.hidden";
const UNREADABLE_FILE: &CStr = c"/dev/.unreadable";
const EMPTY_FILE: &CStr = c"/dev/.empty";
/// In the scratch directory: where a second lower directory is seen through an overlay of its own, and that overlay's
/// other layer.
const DISGUISED: &CStr = c"disguised";
const NOTHING: &CStr = c"nothing";
/// Where an enclosure keeps a second /proc.
const SPARE: &CStr = c"/dev/.spare";
const SPARE_PROC: &CStr = c"/dev/.spare/proc";
const KERNEL_SETTINGS: [&CStr; 5] = [
    c"/proc/sys",
    c"/proc/sysrq-trigger",
    c"/proc/irq",
    c"/proc/bus",
    c"/proc/fs",
];

const INERT: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);
const CLONE: OpenTreeFlags = OpenTreeFlags::OPEN_TREE_CLONE
    .union(OpenTreeFlags::OPEN_TREE_CLOEXEC)
    .union(OpenTreeFlags::AT_RECURSIVE);
const DIRECTORY: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);

pub(super) fn build(plan: &mut Plan) -> Result<(), Failure> {
    rustix::mount::mount_change(
        c"/",
        MountPropagationFlags::PRIVATE | MountPropagationFlags::REC,
    )
    .during(Step::ReadOnlyRoot)?;
    // An overlay takes its own writable reference to the upper directory, so it must come first.
    create_overlays(plan)?;
    let writable = plan
        .enclosed
        .map(clone_tree)
        .transpose()
        .during(Step::Attach)?;
    let read_only = libc::MOUNT_ATTR_RDONLY;
    #[cfg(test)]
    let read_only = if plan.without.read_only_root {
        0
    } else {
        read_only
    };
    sys::restrict_mount(c"/", read_only | libc::MOUNT_ATTR_NOSUID, true)
        .during(Step::ReadOnlyRoot)?;
    let devices = DEVICES.map(clone_tree);
    for device in &mut *plan.devices {
        device.bound = clone_tree(device.source)
            .ok()
            .filter(|fd| is_a(FileType::CharacterDevice, fd));
    }
    sys::restrict_mount(c"/", libc::MOUNT_ATTR_NODEV, true).during(Step::ReadOnlyRoot)?;
    for attachment in plan
        .attachments
        .iter_mut()
        .filter(|attachment| attachment.layer.is_none())
    {
        // An entry that cannot be bound is not shown.
        attachment.bound = clone_tree(attachment.target).ok();
    }
    for socket in &mut *plan.sockets {
        socket.bound = clone_tree(socket.source)
            .ok()
            .filter(|fd| is_a(FileType::Socket, fd));
    }
    private_dev(plan, devices).during(Step::Devices)?;
    if let Some((mount, target)) = writable.as_ref().zip(plan.enclosed) {
        proc_for_nesting().during(Step::Proc)?;
        attach(mount.as_fd(), target).during(Step::Attach)?;
    } else {
        // Read-only, because root may write to /proc/sys without any capability.
        mount_proc(c"/proc", MountFlags::RDONLY).during(Step::Proc)?;
    }
    attach_all(plan)?;
    for hidden in plan.hidden {
        hide(hidden).during_at(Step::Hide, hidden.path)?;
    }
    for path in plan.blank {
        blank(path).during_at(Step::Hide, path)?;
    }
    attach_granted(plan)?;
    rustix::process::chdir(c"/").during(Step::ReadOnlyRoot)
}

fn mount_proc(target: &CStr, flags: MountFlags) -> Result<(), Errno> {
    rustix::mount::mount(
        c"proc",
        target,
        c"proc",
        INERT | MountFlags::NOEXEC | flags,
        None,
    )
}

/// A nested sandbox writes its id maps to /proc, so only the kernel's settings are made read-only.
fn proc_for_nesting() -> Result<(), Errno> {
    mount_proc(c"/proc", MountFlags::empty())?;
    for path in KERNEL_SETTINGS {
        match rustix::mount::mount_bind(path, path) {
            Err(Errno::NOENT) => {}
            bound => {
                bound.and_then(|()| sys::restrict_mount(path, libc::MOUNT_ATTR_RDONLY, false))?
            }
        }
    }
    // The kernel grants a new /proc only while one with nothing mounted over it exists. This one is buried.
    rustix::mount::mount(c"spare", SPARE, c"tmpfs", INERT, None)?;
    rustix::fs::mkdir(SPARE_PROC, Mode::RWXU)?;
    mount_proc(SPARE_PROC, MountFlags::empty())?;
    rustix::mount::mount_bind(EMPTY_DIRECTORY, SPARE)
}

fn create_overlays(plan: &mut Plan) -> Result<(), Failure> {
    let path = plan.scratch;
    let open = || rustix::fs::open(path, DIRECTORY, Mode::empty()).during_at(Step::Scratch, path);
    // Opened before a tmpfs covers it, since stand-ins lie on the disk in either case.
    let on_disk = open()?;
    if plan.in_memory {
        rustix::mount::mount(c"stage", path, c"tmpfs", INERT, c"mode=700")
            .during_at(Step::Scratch, path)?;
        plan.memory = Some(clone_tree(path).during_at(Step::Scratch, path)?);
    }
    let scratch = open()?;
    // The overlay would mount without attributes, and then fail to remove a directory.
    let attribute = rustix::fs::fgetxattr(&scratch, c"user.overlay.opaque", &mut [0_u8; 0]);
    if attribute == Err(Errno::NOTSUP) && !plan.layers.is_empty() {
        return Err(Errno::NOTSUP).during_at(Step::Overlay, path);
    }
    for layer in &mut *plan.layers {
        let real = rustix::fs::open(layer.root, DIRECTORY, Mode::empty())
            .during_at(Step::Scratch, layer.root)?;
        let directories = prepare(layer, real.as_fd(), on_disk.as_fd(), scratch.as_fd())
            .during_at(Step::Scratch, layer.root)?;
        let below = open_below(layer, scratch.as_fd()).during_at(Step::Overlay, layer.root)?;
        let veil =
            veil::build(layer, real.as_fd(), scratch.as_fd()).during_at(Step::Hide, layer.root)?;
        layer.overlay =
            Some(overlay(&directories, veil, below, real).during_at(Step::Overlay, layer.root)?);
    }
    Ok(())
}

/// The lower, upper and work directories.
fn prepare(
    layer: &Layer,
    root: BorrowedFd<'_>,
    on_disk: BorrowedFd<'_>,
    scratch: BorrowedFd<'_>,
) -> Result<[OwnedFd; 3], Errno> {
    let make = |name: &CStr| {
        rustix::fs::mkdirat(scratch, name, Mode::RWXU)?;
        rustix::fs::openat(scratch, name, DIRECTORY, Mode::empty())
    };
    let (upper, work) = (make(layer.upper)?, make(layer.work)?);
    // The upper directory stands for the root in the view, so it must look like it.
    metadata::imitate(root, &rustix::fs::fstat(root)?, upper.as_fd())?;
    Ok([
        rustix::fs::openat(on_disk, layer.lower, DIRECTORY, Mode::empty())?,
        upper,
        work,
    ])
}

fn open_below(layer: &Layer, scratch: BorrowedFd<'_>) -> Result<Option<OwnedFd>, Errno> {
    let open = |directory, name| rustix::fs::openat(directory, name, DIRECTORY, Mode::empty());
    let below = match layer.below.map(|path| open(CWD, path)) {
        // A person may have emptied it just now.
        None | Some(Err(Errno::NOENT)) => return Ok(None),
        Some(opened) => opened?,
    };
    if !layer.is_below_within {
        return Ok(Some(below));
    }
    // On a file system of its own, it no longer lies within the first.
    rustix::fs::mkdirat(scratch, DISGUISED, Mode::RWXU)?;
    rustix::fs::mkdirat(scratch, NOTHING, Mode::RWXU)?;
    let nothing = open(scratch, NOTHING)?;
    let context = rustix::mount::fsopen(c"overlay", FsOpenFlags::FSOPEN_CLOEXEC)?;
    rustix::mount::fsconfig_set_string(
        &context,
        c"lowerdir",
        stacked([Some(&below), Some(&nothing), None]).get(),
    )?;
    rustix::mount::fsconfig_set_flag(&context, c"userxattr")?;
    rustix::mount::fsconfig_create(&context)?;
    let mount = rustix::mount::fsmount(
        &context,
        FsMountFlags::FSMOUNT_CLOEXEC,
        MountAttrFlags::empty(),
    )?;
    rustix::mount::move_mount(
        &mount,
        c"",
        scratch,
        DISGUISED,
        MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH,
    )?;
    Ok(Some(mount))
}

/// The lower directories that there are, the topmost first, as an overlay's option has them.
fn stacked(directories: [Option<&OwnedFd>; 3]) -> ShortPath {
    let list = std::fmt::from_fn(|f| {
        for (position, directory) in directories.iter().flatten().enumerate() {
            let separator = if position == 0 { "" } else { ":" };
            write!(f, "{separator}/proc/self/fd/{}", directory.as_raw_fd())?;
        }
        Ok(())
    });
    ShortPath::new(format_args!("{list}"))
}

fn overlay(
    directories: &[OwnedFd; 3],
    veil: Option<OwnedFd>,
    below: Option<OwnedFd>,
    real: OwnedFd,
) -> Result<Overlay, Errno> {
    let context = rustix::mount::fsopen(c"overlay", FsOpenFlags::FSOPEN_CLOEXEC)?;
    // By descriptor, since the options give a meaning to commas and colons and limit a path's length.
    let mut paths = directories
        .each_ref()
        .map(|fd| ShortPath::of_fd(fd.as_fd()));
    paths[0] = stacked([veil.as_ref(), Some(&directories[0]), below.as_ref()]);
    for (key, path) in [c"lowerdir", c"upperdir", c"workdir"]
        .into_iter()
        .zip(&paths)
    {
        rustix::mount::fsconfig_set_string(&context, key, path.get())?;
    }
    rustix::mount::fsconfig_set_string(&context, c"source", crate::nested::OVERLAY_SOURCE)?;
    rustix::mount::fsconfig_set_flag(&context, c"userxattr")?;
    // Otherwise unmounting syncs the whole file system. What commits is synced then.
    rustix::mount::fsconfig_set_flag(&context, c"volatile")?;
    rustix::mount::fsconfig_create(&context)?;
    let attributes = MountAttrFlags::MOUNT_ATTR_NOSUID | MountAttrFlags::MOUNT_ATTR_NODEV;
    let mount = rustix::mount::fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, attributes)?;
    Ok(Overlay {
        context,
        mount,
        real,
    })
}

fn private_dev(plan: &Plan, devices: [Result<OwnedFd, Errno>; 6]) -> Result<(), Errno> {
    let file =
        |path: &CStr| rustix::fs::mknodat(CWD, path, FileType::RegularFile, Mode::empty(), 0);
    rustix::mount::mount(c"dev", c"/dev", c"tmpfs", INERT, c"mode=755")?;
    for (path, device) in DEVICES.into_iter().zip(devices) {
        file(path)?;
        attach(device?.as_fd(), path)?;
    }
    for (path, target) in DEVICE_LINKS {
        rustix::fs::symlink(target, path)?;
    }
    file(UNREADABLE_FILE)?;
    rustix::fs::mknodat(CWD, EMPTY_FILE, FileType::RegularFile, Mode::RUSR, 0)?;
    for path in [EMPTY_DIRECTORY, c"/dev/pts", c"/dev/shm"] {
        rustix::fs::mkdir(path, Mode::RWXU)?;
    }
    let flags = MountFlags::NOSUID | MountFlags::NOEXEC;
    rustix::mount::mount(
        c"devpts",
        c"/dev/pts",
        c"devpts",
        flags,
        c"newinstance,ptmxmode=666,mode=620",
    )?;
    rustix::mount::mount(
        c"shm",
        c"/dev/shm",
        c"tmpfs",
        INERT,
        plan.shared_memory_options,
    )?;
    rustix::fs::mkdir(crate::RUNTIME_DIRECTORY, Mode::RWXU)?;
    if plan.enclosed.is_some() {
        rustix::fs::mkdir(SPARE, Mode::RWXU)?;
    }
    for path in plan.device_directories {
        // Some exist already; any other failure shows when the layer is attached.
        let _ = rustix::fs::mkdir(*path, Mode::RWXU);
    }
    plan.device_files.iter().try_for_each(|path| file(path))?;
    for (path, content) in plan.covers {
        veil::write_cover(path, content)?;
    }
    sys::restrict_mount(c"/dev", libc::MOUNT_ATTR_RDONLY, false)
}

fn attach_all(plan: &mut Plan) -> Result<(), Failure> {
    for attachment in &mut *plan.attachments {
        let overlay = attachment
            .layer
            .and_then(|layer| plan.layers.get(layer)?.overlay.as_ref());
        let (target, bound) = (attachment.target, attachment.bound.take());
        match (
            overlay.map(|overlay| &overlay.mount).or(bound.as_ref()),
            attachment.within,
        ) {
            (Some(mount), None) => attach(mount.as_fd(), target).during_at(Step::Attach, target)?,
            (Some(mount), Some(within)) => {
                attachment.bound =
                    attach_part(mount, within, target).during_at(Step::Attach, target)?;
            }
            (None, _) => {}
        }
    }
    Ok(())
}

/// Returns the part if it is a directory, for which Landlock needs a rule.
fn attach_part(overlay: &OwnedFd, within: &CStr, target: &CStr) -> Result<Option<OwnedFd>, Errno> {
    let part =
        rustix::mount::open_tree(overlay, within, CLONE | OpenTreeFlags::AT_SYMLINK_NOFOLLOW);
    match part.and_then(|part| attach(part.as_fd(), target).map(|()| part)) {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS) => Ok(None),
        part => Ok(Some(part?).filter(|part| is_a(FileType::Directory, part))),
    }
}

/// Through an overlay a socket is another inode, so the real one is mounted over it.
fn attach_granted(plan: &Plan) -> Result<(), Failure> {
    for granted in plan.sockets.iter().chain(&*plan.devices) {
        match granted
            .bound
            .as_ref()
            .map(|bound| attach(bound.as_fd(), granted.target))
        {
            // It has vanished since, or is a socket under the real /dev.
            None | Some(Ok(()) | Err(Errno::NOENT)) => {}
            Some(failed) => failed.during_at(Step::Socket, granted.target)?,
        }
    }
    Ok(())
}

fn is_a(kind: FileType, fd: &OwnedFd) -> bool {
    rustix::fs::fstat(fd).is_ok_and(|info| FileType::from_raw_mode(info.st_mode) == kind)
}

fn hide(hidden: &Hidden) -> Result<(), Errno> {
    let path = hidden.path;
    let cover = match rustix::fs::stat(path) {
        Ok(info) if FileType::from_raw_mode(info.st_mode).is_dir() => {
            hidden.cover.unwrap_or(EMPTY_DIRECTORY)
        }
        Ok(_) => hidden.cover.unwrap_or(UNREADABLE_FILE),
        // What init cannot reach with its capabilities, no command can.
        Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS | Errno::LOOP) => return Ok(()),
        Err(errno) => return Err(errno),
    };
    rustix::mount::mount_bind(cover, path)
}

fn blank(path: &CStr) -> Result<(), Errno> {
    match rustix::fs::stat(path) {
        Ok(info) if FileType::from_raw_mode(info.st_mode).is_dir() => {
            rustix::mount::mount(c"blank", path, c"tmpfs", INERT, c"mode=700")
        }
        Ok(_) => rustix::mount::mount_bind(EMPTY_FILE, path),
        Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS | Errno::LOOP) => Ok(()),
        Err(errno) => Err(errno),
    }
}

fn clone_tree(path: &CStr) -> Result<OwnedFd, Errno> {
    rustix::mount::open_tree(CWD, path, CLONE)
}

fn attach(mount: BorrowedFd<'_>, target: &CStr) -> Result<(), Errno> {
    rustix::mount::move_mount(
        mount,
        c"",
        CWD,
        target,
        MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH,
    )
}
