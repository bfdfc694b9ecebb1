//! The messages between a host and init: a tag, three numbers and some descriptors. Nothing allocates.

use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};

use rustix::io::{Errno, Result, retry_on_intr};
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
};

pub(crate) const FDS_MAX: usize = 5;

/// New ones go last, since an earlier release's init may still be running.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tag {
    /// The ids are mapped; build the sandbox, from the orders that this carries. To a nursery: fork another.
    Go,
    /// `[seconds and nanoseconds allowed, terminal descriptor or -1]`, with the request and its streams.
    Spawn,
    /// `[signal]` for the running command. It has no answer.
    Signal,
    /// `[whether all]`: kill the processes that this host's last command started, or that any of them did.
    Abort,
    /// `[signal]` for every process; the answer is `[whether there is one, whether the stage is in memory]`.
    Broadcast,
    /// The answer carries a new pseudo-terminal.
    OpenTerminal,
    /// `[whether the first is a file to append to]`: read whatever comes from these descriptors, so that background
    /// writers never block. The answer is `[the mark of this host's last command]`.
    Drain,
    /// `[layer]`; the answer carries its view, its file system context and, if in memory, the scratch.
    Describe,
    /// The answer carries the sandbox's /proc.
    OpenProc,
    /// The answer carries the sandbox's /dev/shm.
    OpenShared,
    /// `[whether IPv6]`; the answer is `[errno or 0]` and carries a TCP socket of the sandbox's network.
    OpenSocket,
    /// `[role]`, with a listener to keep; the answer is `[errno or 0]`.
    Keep,
    /// `[position]`; the answer is `[role, or 0 past the last]` and carries that listener.
    FetchListener,
    /// With a descriptor to hold in place of the last one; the answer is `[errno or 0]`.
    Deposit,
    /// The answer is `[whether there is a deposit]` and carries it.
    FetchDeposit,
    /// `[idle seconds]`, perhaps with a listening socket: outlive this connection.
    Detach,
    /// Kill everything and exit.
    Stop,
    Done,
    /// `[step, errno, where in the orders the path concerned is, or -1]`.
    Failed,
    /// `[exit status, its End, whether other processes remain]`. It may come at any time.
    Exited,
    /// The answer is `[whether this host's commands have left a process]`.
    CountOwn,
    /// Has init told of what this host's commands write. It may come with the file in which to note that, and the
    /// one for what older processes write meanwhile. The answer is `[how many files have arrived]`.
    Record,
    /// This host is not to keep the sandbox from ending.
    Watch,
    /// `[position]`, with files to hold from there on, in place of all that were held there and after.
    Hold,
    /// With the file in which to note what this host's commands read; the answer is `[errno or 0]`.
    NoteReads,
    /// `[mark, signal]` for the processes of one command; the answer is `[whether there is one]`.
    SignalMarked,
}

const TAGS: [Tag; 26] = [
    Tag::Go,
    Tag::Spawn,
    Tag::Signal,
    Tag::Abort,
    Tag::Broadcast,
    Tag::OpenTerminal,
    Tag::Drain,
    Tag::Describe,
    Tag::OpenProc,
    Tag::OpenShared,
    Tag::OpenSocket,
    Tag::Keep,
    Tag::FetchListener,
    Tag::Deposit,
    Tag::FetchDeposit,
    Tag::Detach,
    Tag::Stop,
    Tag::Done,
    Tag::Failed,
    Tag::Exited,
    Tag::CountOwn,
    Tag::Record,
    Tag::Watch,
    Tag::Hold,
    Tag::NoteReads,
    Tag::SignalMarked,
];

#[derive(Debug)]
pub(crate) struct Message {
    pub(crate) tag: Tag,
    pub(crate) numbers: [i64; 3],
    pub(crate) fds: [Option<OwnedFd>; FDS_MAX],
}

impl Message {
    /// Reads an answer of the form `[errno or 0]`.
    pub(crate) fn outcome(&self) -> Result<()> {
        match self.numbers[0] {
            0 => Ok(()),
            errno => Err(Errno::from_raw_os_error(errno as i32)),
        }
    }
}

/// How a command has ended, as far as init knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum End {
    Finished,
    TimedOut,
    /// Some host has had it killed.
    Killed,
}

/// What a listener that init keeps is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Proxy = 1,
    Forward,
    /// It is on the host's loopback, and init itself accepts from it.
    Published,
}

impl Role {
    pub(crate) fn of(number: i64) -> Option<Self> {
        [Self::Proxy, Self::Forward, Self::Published]
            .into_iter()
            .find(|role| *role as i64 == number)
    }
}

pub(crate) fn pair() -> Result<(OwnedFd, OwnedFd)> {
    rustix::net::socketpair(
        AddressFamily::UNIX,
        SocketType::SEQPACKET,
        SocketFlags::CLOEXEC,
        None,
    )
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
    retry_on_intr(|| rustix::net::sendmsg(socket, &body, &mut rights, SendFlags::NOSIGNAL))
        .map(drop)
}

/// Fails with `EPIPE` once the other side is gone.
pub(crate) fn receive(socket: BorrowedFd<'_>) -> Result<Message> {
    let mut words = [[0_u8; 8]; 4];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(FDS_MAX))];
    let mut rights = RecvAncillaryBuffer::new(&mut space);
    let mut body = [IoSliceMut::new(words.as_flattened_mut())];
    let received = retry_on_intr(|| {
        rustix::net::recvmsg(socket, &mut body, &mut rights, RecvFlags::CMSG_CLOEXEC)
    })?;
    if received.bytes == 0 {
        return Err(Errno::PIPE);
    }
    let mut fds = [const { None }; FDS_MAX];
    if let Some(RecvAncillaryMessage::ScmRights(passed)) = rights.drain().next() {
        fds.iter_mut()
            .zip(passed)
            .for_each(|(slot, fd)| *slot = Some(fd));
    }
    let [tag, a, b, c] = words.map(i64::from_ne_bytes);
    let tag = TAGS
        .into_iter()
        .find(|known| *known as i64 == tag)
        .ok_or(Errno::PROTO)?;
    Ok(Message {
        tag,
        numbers: [a, b, c],
        fds,
    })
}
