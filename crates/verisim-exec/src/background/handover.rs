//! Carries the open connections of a command's surviving processes to the supervisor.

use std::fs::{self, File};
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use verisim_egress::Parked;

const SOCKET: &str = "supervisor.socket";
/// The supervisor may only just have been started.
const PATIENCE: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_millis(2);

/// Listens in the `stage`'s directory, and does not block.
pub(super) fn listen(stage: &Path) -> io::Result<UnixListener> {
    let _ = fs::remove_file(stage.join(SOCKET));
    let directory = File::open(stage)?;
    let listener = UnixListener::bind(address(&directory))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

pub(super) fn send(stage: &Path, parked: &Parked) -> io::Result<()> {
    let directory = File::open(stage)?;
    let began = Instant::now();
    let mut stream = loop {
        match UnixStream::connect(address(&directory)) {
            Err(_) if began.elapsed() < PATIENCE => std::thread::sleep(RETRY),
            connected => break connected?,
        }
    };
    stream.set_write_timeout(Some(PATIENCE))?;
    let sockets = [parked.client.as_fd(), parked.server.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut rights = SendAncillaryBuffer::new(&mut space);
    rights.push(SendAncillaryMessage::ScmRights(&sockets));
    // The length shows whether the rest has all arrived.
    let state = parked.state();
    let length = state.len().to_ne_bytes();
    rustix::net::sendmsg(
        &stream,
        &[IoSlice::new(&length)],
        &mut rights,
        SendFlags::NOSIGNAL,
    )?;
    stream.write_all(&state)
}

/// `None` if it has not come whole, and is then cut.
pub(super) fn receive(mut stream: UnixStream) -> Option<Parked> {
    stream.set_read_timeout(Some(PATIENCE)).ok()?;
    let mut length = [0; size_of::<usize>()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut rights = RecvAncillaryBuffer::new(&mut space);
    let body = &mut [IoSliceMut::new(&mut length)];
    rustix::net::recvmsg(&stream, body, &mut rights, RecvFlags::CMSG_CLOEXEC).ok()?;
    let RecvAncillaryMessage::ScmRights(mut sockets) = rights.drain().next()? else {
        return None;
    };
    let (client, server) = (sockets.next()?, sockets.next()?);
    let mut state = Vec::new();
    stream.read_to_end(&mut state).ok()?;
    if state.len() != usize::from_ne_bytes(length) {
        return None;
    }
    Parked::from_state(&state, client.into(), server.into())
}

/// Goes through a descriptor, since a socket's path may have only 107 bytes.
fn address(directory: &File) -> String {
    format!("/proc/self/fd/{}/{SOCKET}", directory.as_raw_fd())
}
