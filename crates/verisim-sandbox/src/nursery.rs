//! Makes init processes ahead of time, at a cost that does not follow the size of the host.
//!
//! A fork copies the page tables of the whole heap. So a host that starts many sandboxes forks once, and that
//! process gives up the heap and forks the inits. Like init, it never allocates or locks.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use rustix::io::Errno;
use rustix::process::{Pid, Uid};

use crate::heap::Heap;
use crate::spare::{self, Spare};
use crate::wire::{self, Tag};
use crate::{Error, Step, init, reaper, sys};

/// Keeps one [`Spare`] ready. Its processes end when it is dropped, or the host dies.
///
/// They have the resource limits, priority and cgroup that the host had when it was made.
#[derive(Debug)]
pub struct Nursery {
    control: OwnedFd,
    process: Pid,
    owner: (Pid, Uid),
}

impl Nursery {
    /// # Errors
    /// If the kernel refuses a process.
    pub fn new() -> Result<Self, Error> {
        let (heap, (control, theirs)) = (Heap::find(), wire::pair()?);
        // SAFETY: the child runs `serve`, which neither allocates, locks nor returns.
        let forked = unsafe { sys::fork(0) }.map_err(|errno| Step::Spawn.failed(errno))?;
        let Some(process) = forked else {
            // SAFETY: this is the fresh child.
            unsafe { serve(&heap, theirs) }
        };
        Ok(Self {
            control,
            process,
            owner: owner(),
        })
    }

    /// The spare that is ready. Another is begun.
    ///
    /// # Errors
    /// If the nursery is of no more use: the kernel has refused it, it was killed, or the host has forked or
    /// changed its user.
    pub fn take(&mut self) -> Result<Spare, Error> {
        if self.owner != owner() {
            return Err(Error::Gone);
        }
        let spare = self.receive()?;
        wire::send(self.control.as_fd(), Tag::Go, [0; 3], &[])?;
        Ok(spare)
    }

    fn receive(&self) -> Result<Spare, Error> {
        let message = wire::receive(self.control.as_fd())?;
        let init = Pid::from_raw(message.numbers[0] as i32).ok_or(Error::Gone)?;
        let [control, ..] = message.fds;
        if control.is_none() {
            reaper::reap(init);
        }
        Ok(Spare::of(init, control.ok_or(Errno::MFILE)?))
    }
}

impl Drop for Nursery {
    fn drop(&mut self) {
        // In a fork of the host, these processes are still the parent's.
        if self.owner.0 == rustix::process::getpid() {
            let _ = wire::send(self.control.as_fd(), Tag::Stop, [0; 3], &[]);
            while self.receive().is_ok() {}
            reaper::reap(self.process);
        }
    }
}

fn owner() -> (Pid, Uid) {
    (rustix::process::getpid(), rustix::process::geteuid())
}

/// # Safety
/// Call it only in a child fresh from [`sys::fork`]: it gives up descriptors and memory that other values own.
unsafe fn serve(heap: &Heap, control: OwnedFd) -> ! {
    let _guard = init::NeverReturn;
    let work = || -> Result<(), Errno> {
        // SAFETY: this function never returns, so no owner of a descriptor or of the heap runs again.
        unsafe {
            sys::close_all_but(0, [control.as_raw_fd()])?;
            heap.give_up();
        }
        init::disown_host(c"verisim-nursery")?;
        rustix::process::chdir(c"/")?;
        loop {
            // As the host's own child, init keeps its process id until the host has reaped it.
            let (init, theirs) = spare::fork_init(libc::CLONE_PARENT)?;
            wire::send(
                control.as_fd(),
                Tag::Done,
                [init.as_raw_pid().into(), 0, 0],
                &[theirs.as_fd()],
            )?;
            drop(theirs);
            if wire::receive(control.as_fd())?.tag != Tag::Go {
                return Ok(());
            }
        }
    };
    sys::exit(work().is_err().into())
}
