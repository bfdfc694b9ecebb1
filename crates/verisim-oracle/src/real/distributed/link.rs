//! The way from one node to another: a relay between Unix sockets that can be cut.

use std::io;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;

/// Carries the connections that one node makes to another. It starts cut.
#[derive(Debug)]
pub(super) struct Link {
    entrance: PathBuf,
    switch: Arc<Mutex<Switch>>,
}

#[derive(Debug, Default)]
struct Switch {
    open: bool,
    ended: bool,
    connections: Vec<Weak<[UnixStream; 2]>>,
}

impl Link {
    pub(super) fn new(entrance: &Path, exit: PathBuf) -> io::Result<Self> {
        let listener = UnixListener::bind(entrance)?;
        let link = Self {
            entrance: entrance.into(),
            switch: Arc::default(),
        };
        let switch = Arc::clone(&link.switch);
        thread::Builder::new().spawn(move || {
            for caller in listener.incoming() {
                let mut switch = lock(&switch);
                if switch.ended {
                    return;
                }
                if switch.open {
                    switch
                        .connections
                        .retain(|connection| connection.strong_count() > 0);
                    switch
                        .connections
                        .extend(caller.and_then(|caller| relay(caller, &exit)));
                }
            }
        })?;
        Ok(link)
    }

    /// Cutting breaks every connection before it returns.
    pub(super) fn set_open(&self, open: bool) {
        let mut switch = lock(&self.switch);
        switch.open = open;
        if !open {
            switch
                .connections
                .drain(..)
                .filter_map(|ends| ends.upgrade())
                .for_each(|ends| hang_up(&ends));
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.set_open(false);
        lock(&self.switch).ended = true;
        // Wakes the thread that listens.
        let _ = UnixStream::connect(&self.entrance);
    }
}

fn relay(caller: UnixStream, exit: &Path) -> io::Result<Weak<[UnixStream; 2]>> {
    let ends = Arc::new([caller, UnixStream::connect(exit)?]);
    for from in 0..2 {
        let shared = Arc::clone(&ends);
        let copy = move || {
            let _ = io::copy(&mut &shared[from], &mut &shared[1 - from]);
            hang_up(&shared);
        };
        thread::Builder::new()
            .spawn(copy)
            .inspect_err(|_| hang_up(&ends))?;
    }
    Ok(Arc::downgrade(&ends))
}

fn hang_up(ends: &[UnixStream; 2]) {
    ends.iter()
        .for_each(|end| drop(end.shutdown(Shutdown::Both)));
}

fn lock(switch: &Mutex<Switch>) -> MutexGuard<'_, Switch> {
    switch.lock().unwrap_or_else(PoisonError::into_inner)
}
