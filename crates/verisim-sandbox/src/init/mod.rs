//! Process 1 of a sandbox: builds it, confines itself, then starts commands on request.
//!
//! Init is a fork of a process that may have had other threads, so nothing in this module allocates,
//! locks or panics. Its memory may be a copy of the host's, secrets included; no command can read it.

mod confine;
mod drain;
mod hosts;
mod locks;
mod metadata;
mod mounts;
mod notify;
mod plan;
mod ports;
mod processes;
mod reads;
mod rebuild;
mod record;
mod rename;
mod requests;
mod serve;
mod server;
pub(crate) mod spawn;
mod veil;

use std::ffi::CStr;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType};

use self::plan::{Plan, Text};
use crate::wire::{self, Tag};
use crate::{Step, sys};

/// A step that the kernel refused, and the path concerned.
struct Failure {
    step: Step,
    errno: Errno,
    path: Option<Text>,
}

impl Failure {
    fn report(&self, control: BorrowedFd<'_>, plan: Option<&Plan>) {
        let offset = self
            .path
            .and_then(|path| plan?.offset_of(path))
            .map_or(-1, |offset| offset as i64);
        // If the host has gone there is nobody to tell.
        let _ = wire::send(
            control,
            Tag::Failed,
            [self.step as i64, self.errno.raw_os_error().into(), offset],
            &[],
        );
    }
}

trait During<T> {
    fn during(self, step: Step) -> Result<T, Failure>;
    fn during_at(self, step: Step, path: Text) -> Result<T, Failure>;
}

impl<T> During<T> for Result<T, Errno> {
    fn during(self, step: Step) -> Result<T, Failure> {
        self.map_err(|errno| Failure {
            step,
            errno,
            path: None,
        })
    }

    fn during_at(self, step: Step, path: Text) -> Result<T, Failure> {
        self.map_err(|errno| Failure {
            step,
            errno,
            path: Some(path),
        })
    }
}

/// Ends the process if a bug unwinds, so that the host's code never runs a second time.
pub(crate) struct NeverReturn;

impl Drop for NeverReturn {
    fn drop(&mut self) {
        sys::exit(1);
    }
}

/// # Safety
/// Call it only in a child fresh from [`sys::fork`]: it closes descriptors that other values own.
pub(crate) unsafe fn main(control: OwnedFd) -> ! {
    let _guard = NeverReturn;
    // SAFETY: this function never returns, so no owner of an inherited descriptor runs again.
    let closed = unsafe { sys::close_all_but(0, [control.as_raw_fd()]) };
    let prepared = closed.during(Step::Namespaces).and_then(|()| prepare());
    // Wait even after a failure, or the host would find no process to map and blame that.
    let Some(orders) = wire::receive(control.as_fd())
        .ok()
        .filter(|message| message.tag == Tag::Go)
    else {
        sys::exit(0)
    };
    let [orders, ..] = orders.fds;
    let read = |()| {
        orders
            .ok_or(Errno::MFILE)
            .and_then(|file| Plan::read(&file))
            .during(Step::Namespaces)
    };
    match prepared.and_then(read) {
        Ok(mut plan) => match build(&mut plan) {
            Ok(()) => serve::run(&plan, control),
            Err(failure) => failure.report(control.as_fd(), Some(&plan)),
        },
        Err(failure) => failure.report(control.as_fd(), None),
    }
    processes::kill_all();
    sys::exit(0)
}

/// Leaves the host's session, and takes `name` in place of its command line.
pub(crate) fn disown_host(name: &CStr) -> Result<(), Errno> {
    sys::reset_signal_handlers();
    rustix::process::setsid()?;
    processes::forget_arguments(name)
}

/// All that needs no orders, and cannot go stale while a spare waits.
fn prepare() -> Result<(), Failure> {
    disown_host(c"verisim-init").during(Step::Proc)?;
    private_network().during(Step::Network)
}

fn build(plan: &mut Plan) -> Result<(), Failure> {
    sys::unshare_mounts().during(Step::Namespaces)?;
    mounts::build(plan)?;
    if plan.enclosed.is_some() {
        confine::enclose()
    } else {
        confine::confine(plan)
    }
}

fn private_network() -> Result<(), Errno> {
    sys::unshare_network()?;
    let socket = rustix::net::socket_with(
        AddressFamily::INET,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC,
        None,
    )?;
    sys::raise_loopback(socket.as_fd())
}
