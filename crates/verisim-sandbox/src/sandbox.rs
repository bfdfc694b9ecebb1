//! The host's handle on a sandbox.

use std::collections::HashSet;
use std::fs;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::io::Errno;
use rustix::net::{AddressFamily, Shutdown, SocketAddrUnix, SocketFlags, SocketType};
use rustix::process::Pid;

use crate::plan::{self, Orders};
use crate::wire::{self, Message, Tag};
use crate::{
    Command, Ending, Error, Exit, FileInUse, Observer, Step, cgroup, in_use, reaper, relay,
};

const SOCKET: &str = "control";
const DIRECTORY: OFlags = OFlags::DIRECTORY.union(OFlags::CLOEXEC);

/// A running sandbox. Dropping it kills every process inside, or if it was [attached](Sandbox::attach), those that its
/// own commands have started.
#[derive(Debug)]
pub struct Sandbox {
    control: OwnedFd,
    scratch: PathBuf,
    /// Set if init is our child, and so ours to reap.
    init: Option<Pid>,
    /// Whether it was attached to.
    listening: bool,
    /// Whether init may hold a deposit or a listener. If not, nobody need ask it.
    pub(crate) may_hold: AtomicBool,
    pub(crate) in_memory: bool,
}

/// One layer of a running sandbox, as the host sees it.
#[derive(Debug)]
pub struct LiveLayer {
    view: OwnedFd,
    upper: OwnedFd,
    context: OwnedFd,
}

/// Every method fails with [`Error::Gone`] if init has died.
impl Sandbox {
    pub(crate) fn of_child(init: Pid, control: OwnedFd) -> Self {
        Self {
            control,
            scratch: PathBuf::new(),
            init: Some(init),
            listening: false,
            may_hold: false.into(),
            in_memory: false,
        }
    }

    /// Takes up a sandbox that was left by [`Sandbox::detach`], or gives `None` if it has ended since.
    /// Several hosts may run commands in it side by side.
    pub fn attach(scratch: &Path) -> Result<Option<Self>, Error> {
        let control = new_socket()?;
        match with_address(scratch, |address| rustix::net::connect(&control, address)) {
            Err(Errno::NOENT | Errno::CONNREFUSED) => return Ok(None),
            connected => connected?,
        }
        let mut sandbox = Self {
            control,
            scratch: scratch.into(),
            init: None,
            listening: true,
            may_hold: true.into(),
            in_memory: false,
        };
        match sandbox.ask(Tag::Broadcast, 0, &[]) {
            Err(Error::Gone) => return Ok(None),
            answer => sandbox.in_memory = answer?.numbers[1] == 1,
        }
        Ok(Some(sandbox))
    }

    /// As [`Sandbox::attach`], for a host that runs nothing, and does not keep the sandbox from ending.
    pub fn watch(scratch: &Path) -> Result<Option<Self>, Error> {
        let Some(sandbox) = Self::attach(scratch)? else {
            return Ok(None);
        };
        sandbox.ask(Tag::Watch, 0, &[])?;
        Ok(Some(sandbox))
    }

    /// Readable, between requests, once the sandbox has ended.
    pub fn end(&self) -> BorrowedFd<'_> {
        self.control()
    }

    /// Has init append to `own` each path that this host's further commands are about to change, until it
    /// detaches. Each entry begins with [`RECORDED_PATH`](crate::RECORDED_PATH) or the like.
    ///
    /// Meanwhile `older` gets those of the processes that other hosts have left, if they were recorded or
    /// [could be](Sandbox::allow_recording).
    pub fn record_writes(&self, own: BorrowedFd<'_>, older: BorrowedFd<'_>) -> Result<(), Error> {
        if self.ask(Tag::Record, 0, &[own, older])?.numbers[0] != 2 {
            return Err(Errno::MFILE.into());
        }
        Ok(())
    }

    /// Lets later hosts record what the processes of this one's further commands write, which slows those writes.
    pub fn allow_recording(&self) -> Result<(), Error> {
        self.ask(Tag::Record, 0, &[]).map(drop)
    }

    /// Has init append to `log` each file that this host's further commands read, before they can. Each entry begins with
    /// [`NOTED_OPEN`](crate::NOTED_OPEN) or [`NOTED_NAME`](crate::NOTED_NAME). All hosts must give the same file.
    pub fn note_reads(&self, log: BorrowedFd<'_>) -> Result<(), Error> {
        Ok(self.ask(Tag::NoteReads, 0, &[log])?.outcome()?)
    }

    /// Runs `command` to its end. Processes that it leaves behind go on running.
    pub fn run(
        &mut self,
        command: &Command<'_>,
        observer: &mut dyn Observer,
    ) -> Result<Exit, Error> {
        let kills = cgroup::memory_kills(&self.scratch);
        let exit = relay::run(self, command, observer);
        if cgroup::memory_kills(&self.scratch) == kills {
            return exit;
        }
        let survivors = exit.is_ok_and(|exit| exit.survivors);
        Ok(Exit {
            status: 128 + libc::SIGKILL,
            ending: Ending::OutOfMemory,
            survivors,
            mark: None,
        })
    }

    /// Kills what the last command started. Returns whether older processes remain.
    pub fn abort_command(&self) -> Result<bool, Error> {
        self.ask(Tag::Abort, 0, &[])?;
        self.has_processes()
    }

    /// Kills what any command of this host has started.
    pub fn abort_own_commands(&self) -> Result<(), Error> {
        self.ask(Tag::Abort, 1, &[]).map(drop)
    }

    /// Whether the commands of this host have left a process.
    pub fn has_own_processes(&self) -> Result<bool, Error> {
        Ok(self.ask(Tag::CountOwn, 0, &[])?.numbers[0] == 1)
    }

    /// Whether any process runs inside.
    pub fn has_processes(&self) -> Result<bool, Error> {
        self.broadcast(0)
    }

    /// Stops every process until [`Sandbox::thaw`]. Returns whether there is one.
    pub fn freeze(&self) -> Result<bool, Error> {
        self.broadcast(libc::SIGSTOP)
    }

    /// Lets every process go on, once no other host has them frozen.
    pub fn thaw(&self) -> Result<(), Error> {
        self.broadcast(libc::SIGCONT).map(drop)
    }

    /// Kills every process, and keeps the layers.
    pub fn kill_processes(&self) -> Result<(), Error> {
        self.broadcast(libc::SIGKILL).map(drop)
    }

    /// The files and directories that processes hold, of which a layer's view keeps its cached version.
    pub fn files_in_use(&self) -> Result<Vec<FileInUse>, Error> {
        Ok(in_use::list(self.open_proc()?.as_fd()))
    }

    /// Every process but init.
    pub fn processes(&self) -> Result<Vec<in_use::Process>, Error> {
        Ok(in_use::running(self.open_proc()?.as_fd()))
    }

    /// Sends `signal`, or with 0 none, to the processes that have `mark`. Returns whether there is one.
    pub fn signal_marked(&self, mark: u64, signal: i32) -> Result<bool, Error> {
        wire::send(
            self.control(),
            Tag::SignalMarked,
            [mark as i64, signal.into(), 0],
            &[],
        )?;
        Ok(self.receive()?.numbers[0] == 1)
    }

    /// The inode numbers of the files and directories whose changes some process waits to be told of.
    pub fn watched_inodes(&self) -> Result<HashSet<u64>, Error> {
        Ok(in_use::watched_inodes(self.open_proc()?.as_fd()))
    }

    /// Has init hold these files of a layer's view in place of any earlier ones, so that they stay cached.
    pub fn hold(&self, files: &[BorrowedFd<'_>]) -> Result<(), Error> {
        self.ask(Tag::Hold, 0, &[])?;
        for (number, some) in files.chunks(wire::FDS_MAX).enumerate() {
            self.ask(Tag::Hold, (number * wire::FDS_MAX) as i64, some)?;
        }
        Ok(())
    }

    fn open_proc(&self) -> Result<OwnedFd, Error> {
        let [proc, ..] = self.ask(Tag::OpenProc, 0, &[])?.fds;
        Ok(proc.ok_or(Errno::MFILE)?)
    }

    /// Whether the layers' writes lie in memory, and vanish with the sandbox.
    pub fn in_memory(&self) -> bool {
        self.in_memory
    }

    /// The layer at `index` in the [`Spec`](crate::Spec).
    pub fn layer(&self, index: usize) -> Result<LiveLayer, Error> {
        let [Some(view), Some(context), memory, ..] =
            self.ask(Tag::Describe, index as i64, &[])?.fds
        else {
            return Err(Errno::MFILE.into());
        };
        let upper = match memory {
            Some(memory) => rustix::fs::openat(
                memory,
                plan::upper_name(index),
                DIRECTORY | OFlags::PATH,
                Mode::empty(),
            ),
            None => rustix::fs::open(
                Self::upper_on_disk(&self.scratch, index),
                DIRECTORY | OFlags::PATH,
                Mode::empty(),
            ),
        };
        Ok(LiveLayer {
            view,
            upper: upper?,
            context,
        })
    }

    /// Where a sandbox that is not [in memory](Sandbox::in_memory) keeps the writes to a layer.
    pub fn upper_on_disk(scratch: &Path, index: usize) -> PathBuf {
        scratch.join(plan::upper_name(index))
    }

    /// Puts a small file where commands can read or run it and no layer holds it, and returns its path inside.
    /// Commands can change or remove it, so provide it before each.
    pub fn provide(&self, name: &str, content: &[u8]) -> Result<PathBuf, Error> {
        let [Some(shared), ..] = self.ask(Tag::OpenShared, 0, &[])?.fds else {
            return Err(Errno::MFILE.into());
        };
        let name = format!(".verisim-{}", name.replace('/', "-"));
        // Made anew and then renamed, so that no link is followed and no process reads half of it.
        let draft = format!("{name}.new");
        let _ = rustix::fs::unlinkat(&shared, &draft, AtFlags::empty());
        let flags = OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY | OFlags::CLOEXEC;
        fs::File::from(rustix::fs::openat(
            &shared,
            &draft,
            flags,
            Mode::RUSR | Mode::XUSR,
        )?)
        .write_all(content)?;
        rustix::fs::renameat(&shared, &draft, &shared, &name)?;
        Ok(Path::new("/dev/shm").join(name))
    }

    /// Has init hold a copy of `fd`, in place of any earlier one, until the sandbox ends. No command gets it.
    ///
    /// Close your own before the sandbox stops, and a slow last close, such as inotify's, delays only init.
    /// If the sandbox ends without a host, init writes what can still be read from `fd`, which must not block,
    /// to `sink`, and then [`DEPOSIT_END`](crate::DEPOSIT_END).
    pub fn deposit(&self, fd: BorrowedFd<'_>, sink: Option<BorrowedFd<'_>>) -> Result<(), Error> {
        self.may_hold.store(true, Relaxed);
        Ok(self
            .ask(Tag::Deposit, 0, &[&[fd], sink.as_slice()].concat())?
            .outcome()?)
    }

    /// A copy of what this or an earlier host gave to [`Sandbox::deposit`].
    pub fn deposited(&self) -> Result<Option<OwnedFd>, Error> {
        if !self.may_hold.load(Relaxed) {
            return Ok(None);
        }
        match self.ask(Tag::FetchDeposit, 0, &[])? {
            Message {
                numbers: [1, ..],
                fds: [None, ..],
                ..
            } => Err(Errno::MFILE.into()),
            Message {
                fds: [deposit, ..], ..
            } => Ok(deposit),
        }
    }

    /// Notes that the scratch directory was renamed.
    pub fn moved_to(&mut self, scratch: &Path) {
        self.scratch = scratch.into();
    }

    /// Lets the processes go on without a host, until they end or nobody has attached for `idle`.
    pub fn detach(mut self, idle: Duration) -> Result<(), Error> {
        let listener = (!self.listening)
            .then(|| self.listen_for_hosts())
            .transpose()?;
        let passed: Vec<_> = listener.iter().map(AsFd::as_fd).collect();
        self.ask(
            Tag::Detach,
            i64::try_from(idle.as_secs()).unwrap_or(i64::MAX),
            &passed,
        )?;
        self.init.take().into_iter().for_each(reaper::reap_later);
        Ok(())
    }

    /// Begins to end the sandbox, so that the kernel tears it down while the caller does other work.
    pub fn begin_stopping(&self) {
        // A dead init is what was asked for.
        let _ = wire::send(self.control(), Tag::Stop, [0; 3], &[]);
    }

    /// Kills every process, and ends the sandbox for all its hosts.
    pub fn stop(mut self) {
        self.listening = false;
    }

    fn listen_for_hosts(&self) -> Result<OwnedFd, Errno> {
        let listener = new_socket()?;
        with_address(&self.scratch, |address| {
            rustix::net::bind(&listener, address)
        })?;
        rustix::net::listen(&listener, 64)?;
        Ok(listener)
    }

    fn broadcast(&self, signal: i32) -> Result<bool, Error> {
        Ok(self.ask(Tag::Broadcast, signal.into(), &[])?.numbers[0] == 1)
    }

    pub(crate) fn control(&self) -> BorrowedFd<'_> {
        self.control.as_fd()
    }

    pub(crate) fn ask(
        &self,
        tag: Tag,
        number: i64,
        fds: &[BorrowedFd<'_>],
    ) -> Result<Message, Error> {
        wire::send(self.control(), tag, [number, 0, 0], fds)?;
        loop {
            let answer = self.receive()?;
            if answer.tag == Tag::Done {
                return Ok(answer);
            }
        }
    }

    pub(crate) fn receive(&self) -> Result<Message, Error> {
        let message = wire::receive(self.control())?;
        failure(&message, None).map_or(Ok(message), Err)
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if self.listening {
            let _ = rustix::net::shutdown(self.control(), Shutdown::Write);
        } else {
            self.begin_stopping();
        }
        // Init closes its end only when those processes are dead, or when it has been detached.
        while wire::receive(self.control()).is_ok() {}
        // A cgroup can be removed only once init has left it.
        let must_be_gone = self.scratch.as_os_str().is_empty() || cgroup::is_used(&self.scratch);
        self.init.into_iter().for_each(if must_be_gone {
            reaper::reap
        } else {
            reaper::reap_soon
        });
    }
}

impl LiveLayer {
    /// The root of the layer as commands see it.
    pub fn view(&self) -> BorrowedFd<'_> {
        self.view.as_fd()
    }

    /// The directory that holds the layer's writes.
    pub fn upper(&self) -> BorrowedFd<'_> {
        self.upper.as_fd()
    }

    /// Makes the view forget the files and misses that it has cached and that no process is using.
    pub fn forget_cache(&self) -> Result<(), Error> {
        Ok(rustix::mount::fsconfig_reconfigure(&self.context)?)
    }
}

pub(crate) fn failure(message: &Message, orders: Option<&Orders>) -> Option<Error> {
    let [step, errno, offset] = message.numbers;
    let step = Step::ALL
        .into_iter()
        .find(|known| message.tag == Tag::Failed && *known as i64 == step)?;
    let path = orders
        .zip(usize::try_from(offset).ok())
        .and_then(|(orders, offset)| orders.path_at(offset));
    Some(Error::Setup {
        step,
        path,
        source: io::Error::from_raw_os_error(errno as i32),
    })
}

fn new_socket() -> Result<OwnedFd, Errno> {
    rustix::net::socket_with(
        AddressFamily::UNIX,
        SocketType::SEQPACKET,
        SocketFlags::CLOEXEC,
        None,
    )
}

/// Goes through a descriptor, since a socket's path may have only 107 bytes.
fn with_address(
    scratch: &Path,
    operate: impl FnOnce(&SocketAddrUnix) -> Result<(), Errno>,
) -> Result<(), Errno> {
    let directory = rustix::fs::open(scratch, DIRECTORY, Mode::empty())?;
    operate(&SocketAddrUnix::new(format!(
        "/proc/self/fd/{}/{SOCKET}",
        directory.as_raw_fd()
    ))?)
}
