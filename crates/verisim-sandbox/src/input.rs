//! Feeds a command's standard input without handing it any of the caller's files, sockets or terminals.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::PollFlags;
use rustix::fs::{FileType, OFlags, SeekFrom};
use rustix::io::{Errno, Result};
use rustix::pipe::PipeFlags;

use crate::Input;

const PIPE_FILE_SYSTEM: i64 = 0x5049_5045;
const CHUNK_BYTES: usize = 1 << 16;

pub(crate) struct Feed<'a> {
    source: Option<BorrowedFd<'a>>,
    /// Read from the source, and not yet taken by the sink.
    pending: std::borrow::Cow<'a, [u8]>,
    written: usize,
    sink: Option<OwnedFd>,
    /// A regular file to wind back, and the pipe that holds what the command left unread.
    rewind: Option<(Option<BorrowedFd<'a>>, OwnedFd)>,
    /// What a terminal sink is sent to say that the input has ended.
    end_of_file: Option<u8>,
}

impl<'a> Feed<'a> {
    /// The feed, and the descriptor to give the command.
    pub(crate) fn through_pipe(input: Input<'a>) -> Result<(Self, OwnedFd)> {
        let mut feed = Self::idle();
        match input {
            Input::Bytes(bytes) => feed.pending = bytes.into(),
            // It leads to no file, and passing it on means that only what is read is consumed.
            Input::Descriptor(fd) if rustix::fs::fstatfs(fd)?.f_type == PIPE_FILE_SYSTEM => {
                return Ok((feed, rustix::io::fcntl_dupfd_cloexec(fd, 3)?));
            }
            Input::Descriptor(fd) => feed.source = Some(fd),
        }
        let (reader, writer) = rustix::pipe::pipe_with(PipeFlags::CLOEXEC)?;
        rustix::fs::fcntl_setfl(&writer, OFlags::NONBLOCK)?;
        // Holding the reader also spares the caller a SIGPIPE if the command closes its input.
        let kept = rustix::io::fcntl_dupfd_cloexec(&reader, 3)?;
        let is_file = |fd: &BorrowedFd<'_>| {
            rustix::fs::fstat(fd).is_ok_and(|info| FileType::from_raw_mode(info.st_mode).is_file())
        };
        feed.rewind = Some((feed.source.filter(is_file), kept));
        feed.sink = Some(writer);
        Ok((feed, reader))
    }

    pub(crate) fn to_terminal(input: Input<'a>, master: OwnedFd, end_of_file: u8) -> Self {
        let mut feed = Self::idle();
        match input {
            // The first only ends a line that has no newline.
            Input::Bytes(bytes) if bytes.last().is_some_and(|last| *last != b'\n') => {
                feed.pending = [bytes, &[end_of_file; 2]].concat().into();
            }
            Input::Bytes(bytes) => feed.pending = [bytes, &[end_of_file]].concat().into(),
            Input::Descriptor(source) => feed.source = Some(source),
        }
        (feed.sink, feed.end_of_file) = (Some(master), Some(end_of_file));
        feed
    }

    pub(crate) fn idle() -> Self {
        Self {
            source: None,
            pending: (&[][..]).into(),
            written: 0,
            sink: None,
            rewind: None,
            end_of_file: None,
        }
    }

    /// What to wait for before the next [`Feed::advance`].
    pub(crate) fn interest(&self) -> Option<(BorrowedFd<'_>, PollFlags)> {
        match self.source {
            Some(source) if self.unsent().is_empty() => Some((source, PollFlags::IN)),
            _ => Some((self.sink.as_ref()?.as_fd(), PollFlags::OUT)),
        }
    }

    /// Moves some bytes along. Returns those that were just read from the source.
    pub(crate) fn advance(&mut self) -> &[u8] {
        if let Some(source) = self.source.filter(|_| self.unsent().is_empty()) {
            return self.refill(source);
        }
        match self
            .sink
            .as_ref()
            .map(|sink| rustix::io::write(sink, self.unsent()))
        {
            Some(Ok(count)) => self.written += count,
            Some(Err(Errno::AGAIN | Errno::INTR)) => {}
            _ => (self.source, self.sink) = (None, None),
        }
        if self.source.is_none() && self.unsent().is_empty() {
            self.sink = None;
        }
        &[]
    }

    fn refill(&mut self, source: BorrowedFd<'_>) -> &[u8] {
        let mut chunk = Vec::with_capacity(CHUNK_BYTES);
        match rustix::io::read(source, rustix::buffer::spare_capacity(&mut chunk)) {
            Ok(0)
            | Err(Errno::IO | Errno::BADF | Errno::ISDIR | Errno::CONNRESET | Errno::NOTCONN) => {
                self.source = None;
                chunk.extend(self.end_of_file);
            }
            _ => {}
        }
        (self.pending, self.written) = (chunk.into(), 0);
        &self.pending
    }

    fn unsent(&self) -> &[u8] {
        self.pending.get(self.written..).unwrap_or_default()
    }
}

impl Drop for Feed<'_> {
    /// Leaves a file where the command stopped reading, so that `while read` loops around it work.
    fn drop(&mut self) {
        if let Some((Some(file), pipe)) = &self.rewind {
            let unread = rustix::io::ioctl_fionread(pipe).unwrap_or(0) + self.unsent().len() as u64;
            let _ = rustix::fs::seek(file, SeekFrom::Current(-(unread as i64)));
        }
    }
}
