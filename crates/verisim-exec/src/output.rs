//! Watches a running command: hashes and keeps its output, and notices when it fills the disk.

use std::collections::VecDeque;
use std::fs::File;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::sync::Arc;

use verisim_gate::Digest;
use verisim_sandbox::{Observer, Stream};
use verisim_stage::{Hasher, allocated_bytes};
use verisim_store::Presence;

use crate::network::Link;
use crate::tap::Tap;

/// So much of each end of a stream is searched for secrets.
const SEARCHED_BYTES_MAX: usize = 256 << 10;

pub(crate) struct Watcher {
    pub(crate) stdout: Capture,
    pub(crate) stderr: Capture,
    pub(crate) link: Option<Link>,
    pub(crate) tap: Option<Arc<Tap>>,
    pub(crate) presence: Option<Arc<Presence>>,
    /// Where the output of the processes that it leaves is kept.
    pub(crate) later_output: Option<PathBuf>,
    uppers: Vec<OwnedFd>,
    free_at_start: u64,
    staged_bytes_max: u64,
}

/// The start and end of one stream.
pub(crate) struct Capture {
    hash: Hasher,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    bytes_max: usize,
    left_out: u64,
}

impl Watcher {
    pub(crate) fn new(
        output_bytes_max: usize,
        uppers: Vec<OwnedFd>,
        staged_bytes_max: u64,
    ) -> Self {
        Self {
            stdout: Capture::new(output_bytes_max),
            stderr: Capture::new(output_bytes_max),
            link: None,
            tap: None,
            presence: None,
            later_output: None,
            free_at_start: free_bytes(&uppers),
            uppers,
            staged_bytes_max,
        }
    }

    /// Whether the command's task has been ended.
    pub(crate) fn is_dismissed(&self) -> bool {
        self.presence
            .as_ref()
            .is_some_and(|presence| presence.is_dismissed())
    }

    /// The stage is measured only once its file system has lost enough space for it to be too large.
    fn is_stage_too_large(&self) -> bool {
        let lost = self.free_at_start.saturating_sub(free_bytes(&self.uppers));
        if lost <= self.staged_bytes_max {
            return false;
        }
        let sizes = self
            .uppers
            .iter()
            .map(|upper| allocated_bytes(upper.as_fd()));
        sizes.sum::<u64>() > self.staged_bytes_max
    }
}

impl Observer for Watcher {
    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        if let Some(tap) = &self.tap {
            tap.push(stream, bytes);
        }
        if stream == Stream::Error {
            self.stderr.push(bytes);
        } else {
            self.stdout.push(bytes);
        }
    }

    fn may_show(&mut self) -> bool {
        self.link.as_ref().is_none_or(Link::is_within_budget)
    }

    fn has_room(&self) -> bool {
        self.tap.as_ref().is_none_or(|tap| tap.has_room())
    }

    fn later_output(&mut self) -> Option<File> {
        File::options()
            .create(true)
            .append(true)
            .open(self.later_output.as_ref()?)
            .ok()
    }

    fn watched(&self) -> Vec<BorrowedFd<'_>> {
        self.link.as_ref().map(Link::watched).unwrap_or_default()
    }

    fn readable(&mut self, positions: &[usize]) {
        if let Some(link) = &mut self.link {
            link.readable(positions);
        }
    }

    fn may_continue(&mut self) -> bool {
        self.may_show() && !self.is_dismissed() && !self.is_stage_too_large()
    }
}

impl Capture {
    pub(crate) fn new(bytes_max: usize) -> Self {
        Self {
            hash: Hasher::default(),
            head: Vec::new(),
            tail: VecDeque::new(),
            bytes_max,
            left_out: 0,
        }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.hash.update(bytes);
        let room = self.bytes_max / 2 - self.head.len();
        let (first, rest) = bytes.split_at(bytes.len().min(room));
        self.head.extend(first);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.bytes_max.div_ceil(2));
        self.tail.drain(..excess);
        self.left_out += excess as u64;
    }

    /// The hash of the stream so far.
    pub(crate) fn digest(&self) -> Digest {
        self.hash.clone().finish()
    }

    /// Its start and its end so far, closed by a new line.
    pub(crate) fn ends(&self) -> Vec<u8> {
        let mut ends = Vec::from(&self.head[..self.head.len().min(SEARCHED_BYTES_MAX)]);
        ends.extend(
            self.tail
                .range(self.tail.len().saturating_sub(SEARCHED_BYTES_MAX)..),
        );
        ends.push(b'\n');
        ends
    }

    /// Whether what was kept of it is UTF-8.
    pub(crate) fn is_text(&self) -> bool {
        let (first, second) = self.tail.as_slices();
        str::from_utf8(&[&self.head, first, second].concat()).is_ok()
    }

    pub(crate) fn is_truncated(&self) -> bool {
        self.left_out > 0
    }

    /// The hash of the whole stream, and what was kept of it.
    pub(crate) fn finish(mut self) -> (Digest, Vec<u8>) {
        if self.is_truncated() {
            let notice = format!(
                "\n[verisim: output truncated, {} bytes left out]\n",
                self.left_out
            );
            self.head.extend(notice.as_bytes());
        }
        self.head.extend(self.tail);
        (self.hash.finish(), self.head)
    }
}

fn free_bytes(uppers: &[OwnedFd]) -> u64 {
    match uppers.first().map(rustix::fs::fstatvfs) {
        Some(Ok(space)) => space.f_bfree * space.f_frsize,
        _ => 0,
    }
}
