//! Maps a stream on several threads, in order and in bounded memory.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::{io, mem, thread};

use crate::Error;

/// About 10 ms of signature checks: long enough that handing over costs nothing.
const BATCH_ITEMS_MAX: usize = 256;
const BATCH_BYTES_MAX: usize = 1 << 20;
const PENDING_BATCHES_PER_THREAD: usize = 4;

/// The reader waits beyond this, so memory stays within it plus one item.
const PENDING_BYTES_MAX: usize = 16 << 20;

type Job<I, O> = (Vec<I>, Sender<Vec<O>>);

/// Takes the items of a stream.
pub(super) struct Feed<'a, I, O> {
    jobs: Sender<Job<I, O>>,
    consume: &'a mut dyn FnMut(Vec<O>, usize) -> Result<(), Error>,
    batch: Vec<I>,
    batch_bytes: usize,
    pending: VecDeque<(Receiver<Vec<O>>, usize)>,
    pending_max: usize,
}

/// Runs `map` on what `produce` feeds. `consume` gets the results in order, by batches, with their bytes.
pub(super) fn map_in_order<I: Send, O: Send>(
    threads: usize,
    produce: impl FnOnce(&mut Feed<'_, I, O>) -> Result<(), Error>,
    map: impl Fn(I) -> O + Sync,
    mut consume: impl FnMut(Vec<O>, usize) -> Result<(), Error>,
) -> Result<(), Error> {
    let (jobs, queue) = channel::<Job<I, O>>();
    let queue = Mutex::new(queue);
    let next_job = || queue.lock().ok()?.recv().ok();
    let work = || {
        while let Some((batch, results)) = next_job() {
            results.send(batch.into_iter().map(&map).collect()).ok();
        }
    };
    thread::scope(|scope| {
        let pending_max = threads.saturating_mul(PENDING_BATCHES_PER_THREAD);
        let (batch, pending) = (Vec::new(), VecDeque::new());
        let mut feed = Feed {
            jobs,
            consume: &mut consume,
            batch,
            batch_bytes: 0,
            pending,
            pending_max,
        };
        for _ in 0..threads {
            thread::Builder::new()
                .spawn_scoped(scope, work)
                .map_err(Error::Thread)?;
        }
        let produced = produce(&mut feed);
        // What was fed before the producer failed comes earlier in the stream, and so does its fault.
        feed.finish().and(produced)
    })
}

impl<I, O> Feed<'_, I, O> {
    /// The producer must stop at the first error.
    pub(super) fn push(&mut self, item: I, bytes: usize) -> Result<(), Error> {
        self.batch.push(item);
        self.batch_bytes += bytes;
        if self.batch.len() < BATCH_ITEMS_MAX && self.batch_bytes < BATCH_BYTES_MAX {
            return Ok(());
        }
        self.dispatch();
        while self.pending.len() > self.pending_max || self.pending_bytes() > PENDING_BYTES_MAX {
            self.consume_oldest()
                .inspect_err(|_| self.pending.clear())?;
        }
        Ok(())
    }

    fn finish(mut self) -> Result<(), Error> {
        if !self.batch.is_empty() {
            self.dispatch();
        }
        while !self.pending.is_empty() {
            self.consume_oldest()?;
        }
        Ok(())
    }

    fn dispatch(&mut self) {
        let (sender, receiver) = channel();
        self.jobs.send((mem::take(&mut self.batch), sender)).ok();
        self.pending
            .push_back((receiver, mem::take(&mut self.batch_bytes)));
    }

    fn pending_bytes(&self) -> usize {
        self.pending.iter().map(|(_, bytes)| bytes).sum()
    }

    fn consume_oldest(&mut self) -> Result<(), Error> {
        let Some((results, bytes)) = self.pending.pop_front() else {
            return Ok(());
        };
        (self.consume)(
            results
                .recv()
                .map_err(|cause| Error::Thread(io::Error::other(cause)))?,
            bytes,
        )
    }
}
