//! Where a workspace gets its sandboxes' first processes.

use std::sync::{Mutex, MutexGuard, PoisonError};

use verisim_sandbox::{Error, Nursery, Spare};

/// A host that runs one command forks for it. From the second, a nursery has each init ready beforehand.
#[derive(Debug, Default)]
pub(crate) struct Spares(Mutex<Source>);

#[derive(Debug, Default)]
enum Source {
    #[default]
    Unused,
    UsedOnce,
    Nursery(Nursery),
    /// The nursery has failed, and forking the host is only slower.
    Forks,
}

impl Spares {
    pub(crate) fn take(&self) -> Result<Spare, Error> {
        let mut source = self.lock();
        match *source {
            Source::Unused => *source = Source::UsedOnce,
            Source::UsedOnce => *source = Nursery::new().map_or(Source::Forks, Source::Nursery),
            _ => {}
        }
        if let Source::Nursery(nursery) = &mut *source {
            match nursery.take() {
                Ok(spare) => return Ok(spare),
                Err(_) => *source = Source::Forks,
            }
        }
        drop(source);
        Spare::fork()
    }

    /// Returns whether there was one.
    pub(crate) fn give_up_nursery(&self) -> bool {
        let mut source = self.lock();
        let had_one = matches!(*source, Source::Nursery(_));
        if had_one {
            *source = Source::Forks;
        }
        had_one
    }

    fn lock(&self) -> MutexGuard<'_, Source> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Spares {
    fn drop(&mut self) {
        *self.lock() = Source::Forks;
        verisim_sandbox::reap_ended();
    }
}
