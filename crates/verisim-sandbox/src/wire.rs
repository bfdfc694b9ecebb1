//! The messages between a host and init: a tag, three numbers and some descriptors. Nothing allocates.

use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};

use rustix::io::{Errno, Result, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags,
};

pub(crate) const FDS_MAX: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tag {
    /// The ids are mapped; build the sandbox.
    Go,
    /// `[seconds and nanoseconds allowed, terminal descriptor or -1]`, with the request and its streams.
    Spawn,
    /// `[signal]` for the running command. It has no answer.
    Signal,
    /// Kill the processes that the last command started.
    Abort,
    /// `[signal]` for every process; the answer is `[whether there is one]`.
    Broadcast,
    /// The answer carries a new pseudo-terminal.
    OpenTerminal,
    /// Read and drop whatever comes from these descriptors, so that background writers never block.
    Drain,
    /// `[layer]`; the answer carries its view, its file system context and, if in memory, the scratch.
    Describe,
    /// The answer carries the sandbox's /proc.
    OpenProc,
    /// `[idle seconds]`, perhaps with a listening socket: outlive this connection.
    Detach,
    /// Kill everything and exit.
    Stop,
    Done,
    /// `[step, errno, index of the path concerned or -1]`.
    Failed,
    /// `[exit status, whether it timed out, whether other processes remain]`. It may come at any time.
    Exited,
}

const TAGS: [Tag; 14] = [
    Tag::Go,
    Tag::Spawn,
    Tag::Signal,
    Tag::Abort,
    Tag::Broadcast,
    Tag::OpenTerminal,
    Tag::Drain,
    Tag::Describe,
    Tag::OpenProc,
    Tag::Detach,
    Tag::Stop,
    Tag::Done,
    Tag::Failed,
    Tag::Exited,
];

#[derive(Debug)]
pub(crate) struct Message {
    pub(crate) tag: Tag,
    pub(crate) numbers: [i64; 3],
    pub(crate) fds: [Option<OwnedFd>; FDS_MAX],
}

pub(crate) fn send(
    socket: BorrowedFd<'_>,
    tag: Tag,
    numbers: [i64; 3],
    fds: &[BorrowedFd<'_>],
) -> Result<()> {
    let words = [tag as i64, numbers[0], numbers[1], numbers[2]].map(i64::to_ne_bytes);
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(FDS_MAX))];
    let mut rights = SendAncillaryBuffer::new(&mut space);
    if !fds.is_empty() && !rights.push(SendAncillaryMessage::ScmRights(fds)) {
        return Err(Errno::MSGSIZE);
    }
    let body = [IoSlice::new(words.as_flattened())];
    retry_on_intr(|| rustix::net::sendmsg(socket, &body, &mut rights, SendFlags::NOSIGNAL)).map(drop)
}

/// Fails with `EPIPE` once the other side is gone.
pub(crate) fn receive(socket: BorrowedFd<'_>) -> Result<Message> {
    let mut words = [[0_u8; 8]; 4];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(FDS_MAX))];
    let mut rights = RecvAncillaryBuffer::new(&mut space);
    let mut body = [IoSliceMut::new(words.as_flattened_mut())];
    let received =
        retry_on_intr(|| rustix::net::recvmsg(socket, &mut body, &mut rights, RecvFlags::CMSG_CLOEXEC))?;
    if received.bytes == 0 {
        return Err(Errno::PIPE);
    }
    let mut fds = [const { None }; FDS_MAX];
    if let Some(RecvAncillaryMessage::ScmRights(passed)) = rights.drain().next() {
        fds.iter_mut().zip(passed).for_each(|(slot, fd)| *slot = Some(fd));
    }
    let [tag, a, b, c] = words.map(i64::from_ne_bytes);
    let tag = TAGS.into_iter().find(|known| *known as i64 == tag).ok_or(Errno::PROTO)?;
    Ok(Message { tag, numbers: [a, b, c], fds })
}
