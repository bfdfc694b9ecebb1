//! Hands a running command's output to another thread. While too much of it is unread, the command waits.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};
use std::time::Duration;

use verisim_sandbox::{Signals, Stream};

const UNREAD_BYTES_MAX: usize = 256 << 10;
/// While somebody waits for the end, the command must get there. The oldest output gives way past this.
const UNREAD_BYTES_MAX_WHILE_WAITING: usize = 64 << 20;

/// A queue of output.
#[derive(Debug)]
pub struct Tap {
    state: Mutex<State>,
    changed: Condvar,
    /// Wakes whoever runs the command.
    signals: Signals,
}

#[derive(Debug, Default)]
struct State {
    chunks: VecDeque<(Stream, Vec<u8>)>,
    bytes: usize,
    waiters: usize,
    is_closed: bool,
    wakers: Vec<Waker>,
}

/// Keeps unread output from holding the command up, until it is dropped.
#[derive(Debug)]
pub struct Waiting<'a>(&'a Tap);

impl Tap {
    /// For the command that gets these `signals`.
    pub fn new(signals: Signals) -> Self {
        Self {
            state: Mutex::default(),
            changed: Condvar::new(),
            signals,
        }
    }

    /// The next piece of output, or `None` after the last. It waits that long, or without a limit for ever.
    pub fn read(&self, limit: Option<Duration>) -> Poll<Option<(Stream, Vec<u8>)>> {
        let state = self.wait_until(limit, |state| state.is_closed || !state.chunks.is_empty());
        self.take(state)
    }

    /// As [`Tap::read`], but in place of waiting it has `waker` woken.
    pub fn poll_read(&self, waker: &Waker) -> Poll<Option<(Stream, Vec<u8>)>> {
        let mut state = self.lock();
        state.remember(waker);
        self.take(state)
    }

    /// Begins to wait for the end.
    pub fn waiting(&self) -> Waiting<'_> {
        self.lock().waiters += 1;
        self.signals.send(0);
        Waiting(self)
    }

    /// Says that all is over.
    pub fn close(&self) {
        let mut state = self.lock();
        state.is_closed = true;
        self.tell(state);
    }

    pub(crate) fn has_room(&self) -> bool {
        let state = self.lock();
        state.bytes < UNREAD_BYTES_MAX || state.waiters > 0
    }

    pub(crate) fn push(&self, stream: Stream, bytes: &[u8]) {
        let mut state = self.lock();
        state.bytes += bytes.len();
        state.chunks.push_back((stream, bytes.into()));
        while state.bytes > UNREAD_BYTES_MAX_WHILE_WAITING {
            state.pop();
        }
        self.tell(state);
    }

    fn take(&self, mut state: MutexGuard<'_, State>) -> Poll<Option<(Stream, Vec<u8>)>> {
        let was_full = state.bytes >= UNREAD_BYTES_MAX;
        let chunk = state.pop();
        if was_full && state.bytes < UNREAD_BYTES_MAX {
            self.signals.send(0);
        }
        if chunk.is_none() && !state.is_closed {
            return Poll::Pending;
        }
        Poll::Ready(chunk)
    }

    fn tell(&self, mut state: MutexGuard<'_, State>) {
        let wakers = std::mem::take(&mut state.wakers);
        drop(state);
        self.changed.notify_all();
        wakers.into_iter().for_each(Waker::wake);
    }

    fn wait_until(
        &self,
        limit: Option<Duration>,
        holds: impl Fn(&State) -> bool,
    ) -> MutexGuard<'_, State> {
        let limit = limit.unwrap_or(Duration::MAX);
        let waited = self
            .changed
            .wait_timeout_while(self.lock(), limit, |state| !holds(state));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Waiting<'_> {
    /// Waits that long, or without a limit for ever, for the tap to be closed.
    pub fn until_closed(&self, limit: Option<Duration>) {
        drop(self.0.wait_until(limit, |state| state.is_closed));
    }

    /// In place of waiting, has `waker` woken.
    pub fn poll_closed(&self, waker: &Waker) -> Poll<()> {
        let mut state = self.0.lock();
        state.remember(waker);
        if state.is_closed {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.lock().waiters -= 1;
    }
}

impl State {
    fn pop(&mut self) -> Option<(Stream, Vec<u8>)> {
        let chunk = self.chunks.pop_front()?;
        self.bytes -= chunk.1.len();
        Some(chunk)
    }

    fn remember(&mut self, waker: &Waker) {
        if !self.wakers.iter().any(|known| known.will_wake(waker)) {
            self.wakers.push(waker.clone());
        }
    }
}
