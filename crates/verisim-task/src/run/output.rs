//! Watches a running command: hashes and keeps its output, and notices when it fills the disk.

use std::collections::VecDeque;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use verisim_gate::Digest;
use verisim_sandbox::{Observer, Stream};
use verisim_stage::Hasher;

use crate::network::Link;

/// Kept of a stream that is passed on, to explain its errors.
const GLIMPSE_BYTES: usize = 4096;

pub(super) struct Watcher {
    pub(super) streams: [Capture; 2],
    pub(super) link: Option<Link>,
    uppers: Vec<OwnedFd>,
    free_at_start: u64,
    staged_bytes_max: u64,
}

/// The start and end of one stream.
pub(super) struct Capture {
    hash: Hasher,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    bytes_max: usize,
    left_out: u64,
}

impl Watcher {
    /// With `bytes_max` of `None`, the output goes elsewhere and only a glimpse is kept.
    pub(super) fn new(
        bytes_max: Option<usize>,
        uppers: Vec<OwnedFd>,
        staged_bytes_max: u64,
    ) -> Self {
        let capture = || Capture::new(bytes_max.unwrap_or(GLIMPSE_BYTES));
        Self {
            streams: [capture(), capture()],
            link: None,
            free_at_start: free_bytes(&uppers),
            uppers,
            staged_bytes_max,
        }
    }
}

impl Observer for Watcher {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        self.streams[usize::from(stream == Stream::Error)].push(bytes);
    }

    fn may_show(&mut self) -> bool {
        self.link.as_ref().is_none_or(Link::is_within_budget)
    }

    fn watched(&self) -> Vec<BorrowedFd<'_>> {
        self.link.as_ref().map(Link::watched).unwrap_or_default()
    }

    fn readable(&mut self, positions: &[usize]) {
        self.link
            .iter_mut()
            .for_each(|link| link.readable(positions));
    }

    /// The stage is measured only once its file system has lost enough space for it to be too large.
    fn may_continue(&mut self) -> bool {
        if !self.may_show() {
            return false;
        }
        let measured = || {
            self.uppers
                .iter()
                .map(|upper| verisim_stage::allocated_bytes(upper.as_fd()))
                .sum::<u64>()
        };
        self.free_at_start.saturating_sub(free_bytes(&self.uppers)) <= self.staged_bytes_max
            || measured() <= self.staged_bytes_max
    }
}

impl Capture {
    pub(super) fn new(bytes_max: usize) -> Self {
        Self {
            hash: Hasher::default(),
            head: Vec::new(),
            tail: VecDeque::new(),
            bytes_max,
            left_out: 0,
        }
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.hash.update(bytes);
        let (first, rest) = bytes.split_at(bytes.len().min(self.bytes_max / 2 - self.head.len()));
        self.head.extend(first);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.bytes_max.div_ceil(2));
        self.tail.drain(..excess);
        self.left_out += excess as u64;
    }

    pub(super) fn is_truncated(&self) -> bool {
        self.left_out > 0
    }

    /// The hash of the whole stream, and what was kept of it.
    pub(super) fn finish(mut self) -> (Digest, Vec<u8>) {
        if self.is_truncated() {
            self.head.extend(
                format!(
                    "\n[verisim: output truncated, {} bytes left out]\n",
                    self.left_out
                )
                .as_bytes(),
            );
        }
        self.head.extend(self.tail);
        (self.hash.finish(), self.head)
    }
}

fn free_bytes(uppers: &[OwnedFd]) -> u64 {
    uppers
        .first()
        .and_then(|upper| rustix::fs::fstatvfs(upper).ok())
        .map_or(0, |space| space.f_bfree * space.f_frsize)
}
