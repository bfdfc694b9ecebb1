//! All that matters about one entry of a file system, and how to read it.

use std::fs::File;
use std::io::{self, Read};
use std::time::SystemTime;

use rustix::fs::{FileType, Statx, StatxTimestamp, Timespec};
use serde::{Deserialize, Serialize};
use verisim_gate::{Digest, Node, NodeKind};

use crate::hasher::{Hasher, digest_of};
use crate::tree::{Place, file_type};

pub(crate) const OVERLAY_ATTRIBUTES: &[u8] = b"user.overlay.";
const ACCESS_LIST: &str = "system.posix_acl_access";
/// A sparse file with more holes than this is not hashed, since reading them could take hours.
const HASHED_HOLE_BYTES_MAX: u64 = 4 << 30;

/// Seconds and nanoseconds.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub(crate) struct Time(pub(crate) i64, pub(crate) u32);

impl Time {
    pub(crate) fn now() -> Self {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Self(now.as_secs() as i64, now.subsec_nanos())
    }
}

impl From<StatxTimestamp> for Time {
    fn from(time: StatxTimestamp) -> Self {
        Self(time.tv_sec, time.tv_nsec)
    }
}

impl From<Time> for Timespec {
    fn from(time: Time) -> Self {
        Self {
            tv_sec: time.0,
            tv_nsec: time.1.into(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Attribute(
    #[serde(with = "hex")] pub(crate) Vec<u8>,
    #[serde(with = "hex")] pub(crate) Vec<u8>,
);

/// Device and inode, which tell the names of one file from equal files.
pub(crate) type Identity = (u64, u64);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct State {
    pub(crate) node: Node,
    pub(crate) modified: Time,
    pub(crate) changed: Time,
    pub(crate) owner: (u32, u32),
    pub(crate) identity: Identity,
    pub(crate) links: u32,
    /// User attributes and access control lists, sorted.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub(crate) attributes: Box<[Attribute]>,
}

/// What the overlay has noted on an entry of its upper directory.
#[derive(Clone, Copy, Default)]
pub(crate) struct OverlayMarks {
    /// The directory hides what was there before.
    pub(crate) opaque: bool,
    /// The entry was copied up, so it began as a real one.
    pub(crate) copied_up: bool,
    /// It has one of these notes or another.
    pub(crate) any: bool,
}

impl State {
    /// From the inode alone: no hash and no attributes.
    pub(crate) fn glance(info: &Statx) -> Self {
        let kind = match file_type(info) {
            FileType::RegularFile => NodeKind::File,
            FileType::Directory => NodeKind::Directory,
            FileType::Symlink => NodeKind::Symlink,
            FileType::Fifo => NodeKind::Fifo,
            FileType::Socket => NodeKind::Socket,
            _ => NodeKind::Device,
        };
        let size = if matches!(kind, NodeKind::File | NodeKind::Symlink) {
            info.stx_size
        } else {
            0
        };
        Self {
            node: Node {
                kind,
                mode: u32::from(info.stx_mode) & 0o7777,
                size,
                digest: None,
            },
            modified: info.stx_mtime.into(),
            changed: info.stx_ctime.into(),
            owner: (info.stx_uid, info.stx_gid),
            identity: (
                rustix::fs::makedev(info.stx_dev_major, info.stx_dev_minor),
                info.stx_ino,
            ),
            links: if kind == NodeKind::Directory {
                1
            } else {
                info.stx_nlink
            },
            attributes: Box::default(),
        }
    }

    /// What may not be read stays without a hash and without attributes.
    pub(crate) fn read(place: &Place, info: &Statx) -> io::Result<(Self, OverlayMarks)> {
        let (mut state, mut marks) = (Self::glance(info), OverlayMarks::default());
        match state.node.kind {
            NodeKind::Symlink => state.node.digest = Some(digest_of(&place.link_target()?)),
            NodeKind::File | NodeKind::Directory => match place.open() {
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
                opened => {
                    let file = opened?;
                    (state.attributes, marks) = attributes(&file)?;
                    if state.is_file()
                        && info.stx_size.saturating_sub(info.stx_blocks * 512)
                            <= HASHED_HOLE_BYTES_MAX
                    {
                        state.node.digest = Some(hash(file, info.stx_size)?);
                    }
                }
            },
            NodeKind::Fifo | NodeKind::Socket => {
                let path = place.path();
                let list = sized(|buffer| rustix::fs::lgetxattr(&path, ACCESS_LIST, buffer));
                let list = list.ok().filter(|list| !list.is_empty());
                state.attributes = list
                    .map(|list| Attribute(ACCESS_LIST.into(), list))
                    .into_iter()
                    .collect();
            }
            _ => {}
        }
        Ok((state, marks))
    }

    pub(crate) fn is_directory(&self) -> bool {
        self.node.kind == NodeKind::Directory
    }

    pub(crate) fn is_file(&self) -> bool {
        self.node.kind == NodeKind::File
    }

    /// By the inode's number alone, since the device's may be another after a reboot.
    pub(crate) fn is_same_file(&self, other: &Self) -> bool {
        self.is_file() && self.identity.1 == other.identity.1
    }

    /// Equal but for times and identity. Files without hashes are taken to be equal only if their times are.
    pub(crate) fn equals(&self, other: &Self) -> bool {
        let comparable =
            !self.is_file() || self.node.digest.is_some() || self.modified == other.modified;
        self.node == other.node && self.attributes == other.attributes && comparable
    }

    /// Equal as far as the inode shows, which is how a copy that kept its time is recognised.
    pub(crate) fn resembles(&self, other: &Self) -> bool {
        let look = |state: &Self| {
            (
                state.node.kind,
                state.node.size,
                state.node.mode,
                state.modified,
            )
        };
        look(self) == look(other)
    }
}

pub(crate) fn hash(file: impl Read, size: u64) -> io::Result<Digest> {
    let mut hasher = Hasher::default();
    for_each_chunk(file, size, |chunk| hasher.update(chunk))?;
    Ok(hasher.finish())
}

/// Streams `source`, which has about `size` bytes, in constant memory.
pub(crate) fn for_each_chunk(
    mut source: impl Read,
    size: u64,
    mut take: impl FnMut(&[u8]),
) -> io::Result<()> {
    let mut buffer = vec![0; size.clamp(512, 1 << 17) as usize];
    loop {
        match source.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(count) => take(&buffer[..count]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

pub(crate) fn attribute_names(file: &File) -> io::Result<Vec<Vec<u8>>> {
    let names = sized(|buffer| rustix::fs::flistxattr(file, buffer))?;
    Ok(names
        .split(|&byte| byte == 0)
        .filter(|name| !name.is_empty())
        .map(Vec::from)
        .collect())
}

pub(crate) fn attributes(file: &File) -> io::Result<(Box<[Attribute]>, OverlayMarks)> {
    let (mut kept, mut marks) = (Vec::new(), OverlayMarks::default());
    for name in attribute_names(file)? {
        let value = || sized(|buffer| rustix::fs::fgetxattr(file, &name[..], buffer));
        marks.any |= name.starts_with(OVERLAY_ATTRIBUTES);
        match name.strip_prefix(OVERLAY_ATTRIBUTES) {
            Some(b"opaque") => marks.opaque = value()? == b"y",
            Some(b"origin") => marks.copied_up = true,
            None if name.starts_with(b"user.") || name.starts_with(b"system.posix_acl_") => {
                kept.push(Attribute(name.clone(), value()?));
            }
            _ => {}
        }
    }
    kept.sort();
    Ok((kept.into(), marks))
}

/// Tries a buffer that suits nearly all attributes, then one of the kernel's largest size.
fn sized(call: impl Fn(&mut [u8]) -> rustix::io::Result<usize>) -> io::Result<Vec<u8>> {
    let read = |buffer: &mut [u8]| call(buffer).map(|length| buffer[..length].to_vec());
    match read(&mut [0; 512]) {
        Err(rustix::io::Errno::NOTSUP) => Ok(Vec::new()),
        Err(rustix::io::Errno::RANGE) => Ok(read(&mut vec![0; 1 << 16])?),
        small => Ok(small?),
    }
}
