//! From a fork to a confined sandbox.

use std::fs;
use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::io::Errno;
use rustix::process::Pid;

use crate::cgroup::Cgroups;
use crate::plan::Orders;
use crate::sandbox::failure;
use crate::wire::{self, Tag};
use crate::{Error, Host, Sandbox, Spec, Step, init, sys};

/// Init adds the network and, once it has its orders, the mounts.
const NAMESPACES: libc::c_int = libc::CLONE_NEWUSER | libc::CLONE_NEWPID | libc::CLONE_NEWIPC;
/// File systems that cannot hold an upper directory.
const NO_UPPER: [i64; 5] = [
    libc::OVERLAYFS_SUPER_MAGIC,
    libc::NFS_SUPER_MAGIC,
    libc::FUSE_SUPER_MAGIC,
    libc::ECRYPTFS_SUPER_MAGIC,
    V9FS_MAGIC,
];
/// The `libc` crate lacks this one.
const V9FS_MAGIC: i64 = 0x0102_1997;

/// An init in namespaces of its own, which has seen nothing of the file system yet.
#[derive(Debug)]
pub struct Spare {
    sandbox: Sandbox,
    init: Pid,
}

/// A sandbox that init is still building, while the caller does other work.
pub struct Starting {
    sandbox: Sandbox,
    orders: Orders,
    spec: Spec,
    host: Host,
    in_memory: bool,
}

impl Spare {
    /// Forks this process. A [`Nursery`](crate::Nursery) is quicker for a host that needs many.
    ///
    /// # Errors
    /// If the kernel refuses the namespaces.
    pub fn fork() -> Result<Self, Error> {
        let (init, control) = fork_init(0).map_err(|errno| Step::Namespaces.failed(errno))?;
        Ok(Self::of(init, control))
    }

    pub(crate) fn of(init: Pid, control: OwnedFd) -> Self {
        Self {
            sandbox: Sandbox::of_child(init, control),
            init,
        }
    }

    /// Begins to build the sandbox that `spec` describes.
    ///
    /// # Errors
    /// If the kernel refuses the ids or the limits.
    pub fn start(self, spec: Spec, host: Host) -> Result<Starting, Error> {
        let in_memory = NO_UPPER.contains(&rustix::fs::statfs(&spec.scratch)?.f_type);
        self.order(spec, host, in_memory)
    }

    fn order(self, spec: Spec, host: Host, in_memory: bool) -> Result<Starting, Error> {
        let Self { mut sandbox, init } = self;
        sandbox.moved_to(&spec.scratch);
        let cgroups = Cgroups::create(&spec.scratch, spec.limits)?;
        let orders = Orders::new(&spec, host, cgroups.rest, in_memory)?;
        map_ids(init).map_err(|error| Step::Namespaces.failed(error))?;
        cgroups.admit(init)?;
        // If init has failed already, `ready` reads why.
        let _ = wire::send(
            sandbox.control(),
            Tag::Go,
            [0; 3],
            &[orders.to_file()?.as_fd()],
        );
        Ok(Starting {
            sandbox,
            orders,
            spec,
            host,
            in_memory,
        })
    }
}

impl Starting {
    /// Forks a [`Spare`] and starts it.
    ///
    /// # Errors
    /// If the kernel refuses the namespaces or the limits.
    pub fn new(spec: Spec, host: Host) -> Result<Self, Error> {
        Spare::fork()?.start(spec, host)
    }

    /// Waits until the sandbox is confined.
    ///
    /// # Errors
    /// If any protection could not be applied. Nothing has run.
    pub fn ready(self) -> Result<Sandbox, Error> {
        let Self {
            mut sandbox,
            orders,
            spec,
            host,
            in_memory,
        } = self;
        let message = wire::receive(sandbox.control())?;
        match failure(&message, Some(&orders)) {
            None => {
                sandbox.in_memory = in_memory;
                Ok(sandbox)
            }
            // Another file system that cannot hold an upper directory.
            Some(Error::Setup {
                step: Step::Overlay,
                ..
            }) if !in_memory => {
                drop(sandbox);
                Spare::fork()?.order(spec, host, true)?.ready()
            }
            Some(error) => Err(error),
        }
    }
}

impl std::fmt::Debug for Starting {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Starting")
            .field("spec", &self.spec)
            .finish_non_exhaustive()
    }
}

/// Returns init and the host's end of its connection. It does not allocate.
pub(crate) fn fork_init(flags: libc::c_int) -> Result<(Pid, OwnedFd), Errno> {
    let (control, theirs) = wire::pair()?;
    // With no exit signal, init is invisible to the embedding program's own wait calls.
    // SAFETY: the child runs `init::main`, which neither allocates, locks nor returns.
    match unsafe { sys::fork(NAMESPACES | flags) }? {
        Some(init) => Ok((init, control)),
        // SAFETY: this is the fresh child.
        None => unsafe { init::main(theirs) },
    }
}

/// Everybody stays who they are. Root keeps all owners; an ordinary user may map only their own ids.
fn map_ids(init: Pid) -> io::Result<()> {
    let write =
        |file: &str, text: &str| fs::write(format!("/proc/{}/{file}", init.as_raw_pid()), text);
    let (uid, gid) = (rustix::process::geteuid(), rustix::process::getegid());
    write("setgroups", "deny")?;
    for (file, own) in [("uid_map", uid.as_raw()), ("gid_map", gid.as_raw())] {
        if !(uid.is_root() && write(file, &identity_map(file)?).is_ok()) {
            write(file, &format!("{own} {own} 1"))?;
        }
    }
    Ok(())
}

/// Maps every id that this process's own namespace has to itself.
fn identity_map(file: &str) -> io::Result<String> {
    let range = |line: &str| {
        let mut fields = line.split_whitespace();
        let (first, count) = (fields.next()?, fields.nth(1)?);
        Some(format!("{first} {first} {count}\n"))
    };
    Ok(fs::read_to_string(format!("/proc/self/{file}"))?
        .lines()
        .filter_map(range)
        .collect())
}
