//! Lifts this process's soft limit on descriptors while a proxy is crowded, and then puts it back.

use std::sync::Mutex;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::hub::lock;

const WANTED: u64 = 16_384;

/// How many proxies need the room, and the limit that was found.
static RAISED: Mutex<(usize, Option<u64>)> = Mutex::new((0, None));

#[derive(Debug)]
pub(crate) struct MoreDescriptors(());

impl MoreDescriptors {
    pub(crate) fn new() -> Self {
        let (mut raised, limit) = (lock(&RAISED), getrlimit(Resource::Nofile));
        let room = limit.maximum.unwrap_or(WANTED).min(WANTED);
        if limit.current.is_some_and(|current| current < room) {
            // If it fails, connections past the limit wait or fail with the reason.
            let _ = setrlimit(
                Resource::Nofile,
                Rlimit {
                    current: Some(room),
                    ..limit
                },
            );
            raised.1 = limit.current;
        }
        raised.0 += 1;
        Self(())
    }
}

impl Drop for MoreDescriptors {
    fn drop(&mut self) {
        let mut raised = lock(&RAISED);
        raised.0 -= 1;
        if raised.0 == 0 && raised.1.is_some() {
            let _ = setrlimit(
                Resource::Nofile,
                Rlimit {
                    current: raised.1.take(),
                    ..getrlimit(Resource::Nofile)
                },
            );
        }
    }
}
