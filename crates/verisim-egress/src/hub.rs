//! What the threads of one proxy share, and how it is brought to an end.

use std::collections::BTreeSet;
use std::io;
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, RwLock, Weak};
use std::time::Duration;

use rustix::event::EventfdFlags;
use verisim_gate::{Rule, Target};

use crate::attempts::{Attempts, Traffic};
use crate::fault::Fault;
use crate::ssh::WaysBack;
use crate::{Attempt, Judge, Outcome, Parked, Refusal, Settings};

/// Each is listed, so past this many no further one is contacted.
const TARGETS_MAX: usize = 4096;
pub(crate) const BUFFER_BYTES: usize = 16 << 10;
const BUFFER_BYTES_MAX: usize = 256 << 10;
/// Buffers grow only while few connections are open, which bounds their sum.
const FEW_CONNECTIONS: usize = 32;

pub(crate) struct Hub {
    pub(crate) settings: Settings,
    /// Taken away at the end, after which nothing can leave.
    judge: RwLock<Option<Arc<dyn Judge>>>,
    attempts: Mutex<Attempts>,
    contacted: Mutex<BTreeSet<Target>>,
    sockets: Mutex<Vec<Weak<TcpStream>>>,
    /// Readable from the moment that the proxy is to stop.
    stopping: OwnedFd,
    open: AtomicUsize,
    /// Connections that may still have something to send.
    sending: Mutex<usize>,
    all_sent: Condvar,
    /// If there is a list, connections whose clients are still there go into it at the end, and are not cut.
    pub(crate) parked: Mutex<Option<Vec<Parked>>>,
    pub(crate) ways_back: Mutex<WaysBack>,
}

/// Counts one connection as open, and at first as sending.
pub(crate) struct Ticket {
    pub(crate) hub: Arc<Hub>,
    is_sending: bool,
}

impl Hub {
    pub(crate) fn new(judge: Arc<dyn Judge>, settings: Settings) -> io::Result<Self> {
        Ok(Self {
            settings,
            judge: RwLock::new(Some(judge)),
            attempts: Mutex::default(),
            contacted: Mutex::default(),
            sockets: Mutex::default(),
            stopping: rustix::event::eventfd(0, EventfdFlags::CLOEXEC)?,
            open: AtomicUsize::new(0),
            sending: Mutex::new(0),
            all_sent: Condvar::new(),
            parked: Mutex::default(),
            ways_back: Mutex::default(),
        })
    }

    pub(crate) fn ask<T>(
        &self,
        question: impl FnOnce(&dyn Judge) -> Result<T, Refusal>,
    ) -> Result<T, Fault> {
        let judge = self.judge.read().unwrap_or_else(PoisonError::into_inner);
        Ok(question(judge.as_deref().ok_or(Fault::Gone)?)?)
    }

    /// Other connections wait meanwhile, so that none leaves before the judge has noted the first.
    pub(crate) fn announce_contact(&self, target: &Target) -> Result<(), Fault> {
        self.ask(|judge| {
            let mut contacted = lock(&self.contacted);
            if !contacted.contains(target) {
                if contacted.len() >= TARGETS_MAX {
                    let message =
                        format!("A command may contact {TARGETS_MAX} targets; split the work.");
                    return Err(Refusal::new(Rule::NetworkLimit, message));
                }
                judge.first_contact(target)?;
                contacted.insert(target.clone());
            }
            Ok(())
        })
    }

    pub(crate) fn record(
        &self,
        target: Option<&Target>,
        address: Option<SocketAddr>,
        outcome: Outcome,
        left: bool,
    ) -> Arc<Traffic> {
        lock(&self.attempts).add(target, address, outcome, left)
    }

    /// Has `stream` shut down at the end, which frees any thread that waits on it.
    pub(crate) fn adopt(&self, stream: TcpStream) -> Arc<TcpStream> {
        // Chunks are passed on as they come, so holding one back only adds delay.
        let _ = stream.set_nodelay(true);
        let (stream, mut sockets) = (Arc::new(stream), lock(&self.sockets));
        if sockets.len() == sockets.capacity() {
            sockets.retain(|socket| socket.strong_count() > 0);
        }
        sockets.push(Arc::downgrade(&stream));
        stream
    }

    pub(crate) fn open_connections(&self) -> usize {
        self.open.load(Ordering::Relaxed)
    }

    /// Doubles a buffer that a read has filled.
    pub(crate) fn grow(&self, buffer: &mut Vec<u8>) {
        let is_full = buffer.len() == buffer.capacity();
        if is_full && buffer.len() < BUFFER_BYTES_MAX && self.open_connections() <= FEW_CONNECTIONS
        {
            buffer.reserve_exact(buffer.len());
        }
    }

    pub(crate) fn stopping(&self) -> BorrowedFd<'_> {
        self.stopping.as_fd()
    }

    pub(crate) fn begin_stopping(&self) {
        // Adding one to a counter that is nowhere near its limit cannot fail.
        let _ = rustix::io::write(&self.stopping, &1_u64.to_ne_bytes());
    }

    /// Gives connections `patience` to send what they have, then cuts them all.
    pub(crate) fn end(&self, patience: Duration) -> Vec<Attempt> {
        drop(
            self.all_sent
                .wait_timeout_while(lock(&self.sending), patience, |sending| *sending > 0),
        );
        self.judge
            .write()
            .unwrap_or_else(PoisonError::into_inner)
            .take();
        for socket in lock(&self.sockets).iter().filter_map(Weak::upgrade) {
            let _ = socket.shutdown(Shutdown::Both);
        }
        lock(&self.attempts).list(lock(&self.contacted).iter())
    }
}

impl Ticket {
    pub(crate) fn new(hub: &Arc<Hub>) -> Self {
        hub.open.fetch_add(1, Ordering::Relaxed);
        *lock(&hub.sending) += 1;
        Self {
            hub: Arc::clone(hub),
            is_sending: true,
        }
    }

    /// The end of the proxy need not wait for this connection any more.
    pub(crate) fn has_sent_all(&mut self) {
        if std::mem::take(&mut self.is_sending) {
            *lock(&self.hub.sending) -= 1;
            self.hub.all_sent.notify_all();
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.has_sent_all();
        self.hub.open.fetch_sub(1, Ordering::Relaxed);
    }
}

/// A judge that panics refuses that one connection, and leaves nothing half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
