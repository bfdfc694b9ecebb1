//! Looks after a task's background processes between its commands: it is their way out to the network, and it brings
//! in what is edited outside.
//!
//! It keeps nothing that a command cannot get from the stage, and commits nothing. If it dies, connections wait and
//! edits stay unseen until the next command, which starts another.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use serde::{Deserialize, Serialize};
use verisim_egress::{Attempt, Parked};
use verisim_gate::{Digest, Policy};
use verisim_stage::{Edits, Epoch, Watch, Whole, Wholes};
use verisim_store::{Doing, Task};

use super::handover;
use super::processes::Background;
use super::record::{Others, Record};
use super::shared::{self, NEWS, Shared};
use crate::error::Error;
use crate::network::{BackgroundLink, ContactLog, refresh_view};
use crate::stage::Stage;

/// In the stage's directory. The supervisor keeps the one locked, and the other says which one is wanted.
const LOCK: &str = "supervisor.lock";
const ORDERS: &str = "supervisor.json";
/// How long one supervisor waits for another to leave, and so does the end of a task.
const PATIENCE: Duration = Duration::from_secs(5);
/// An editor saves in several steps, which are replayed as one.
const SETTLING: Duration = Duration::from_millis(20);
/// Each replay pauses the processes, so a file that keeps changing gets one only so often.
const REPLAY_GAP: Duration = Duration::from_millis(200);
/// Each replayed file is copied onto the stage. Those of a larger batch show without an event.
const ANNOUNCED_MAX: usize = 500;

#[derive(Serialize, Deserialize)]
struct Orders {
    policy: Digest,
    /// Edits count from here on, though the supervisor takes a moment to start.
    since: Epoch,
}

struct Supervisor<'a> {
    background: &'a Background,
    task: &'a Task,
    stage: Stage,
    link: BackgroundLink,
    /// Readable when a command has been at the stage.
    news: OwnedFd,
    /// Where commands hand over the connections of the processes that they leave.
    arrivals: UnixListener,
    watch: Option<Watch<'a>>,
    next_replay: Instant,
}

impl Background {
    /// Supervises the task's processes until they have ended, or a command has asked for another policy.
    /// Returns their connections.
    pub fn supervise(&self, task: &Task, log_contact: ContactLog) -> Result<Vec<Attempt>, Error> {
        let directory = shared::directory_in(&self.runner.task_directory());
        let lock = File::open(directory.join(LOCK)).ok();
        let Some(_lock) = lock.filter(lock_in_time) else {
            return Ok(Vec::new());
        };
        let orders = read_orders(&directory);
        let Some(orders) = orders.filter(|orders| orders.policy == self.runner.policy_digest)
        else {
            return Ok(Vec::new());
        };
        let policy = self.runner.current_policy()?;
        let Some(mut supervisor) = Supervisor::new(self, task, &policy, &orders, log_contact)?
        else {
            return Ok(Vec::new());
        };
        let served = supervisor.serve();
        let attempts = supervisor.link.close();
        match served {
            Ok(()) | Err(Error::Sandbox(verisim_sandbox::Error::Gone)) => Ok(attempts),
            Err(error) => Err(error),
        }
    }

    /// Has the supervisor go on with a command's connections. Those that it does not get are cut.
    pub(crate) fn hand_over(&self, connections: &[Parked]) {
        let directory = shared::directory_in(&self.runner.task_directory());
        let _ = connections
            .iter()
            .try_for_each(|parked| handover::send(&directory, parked));
    }
}

/// Starts a supervisor, unless one with this policy is there.
pub(super) fn ensure(background: &Background, stage: &Stage) -> Result<(), Error> {
    let policy = background.runner.policy_digest;
    let path = stage.directory.join(LOCK);
    let lock = File::options().create(true).append(true).open(&path);
    let is_running = lock.doing("open", &path)?.try_lock().is_err();
    let earlier = read_orders(&stage.directory).filter(|orders| orders.policy == policy);
    if is_running && earlier.is_some() {
        return Ok(());
    }
    // One that is still starting has not seen the edits since its orders yet.
    if earlier.is_none() {
        let since = stage.baseline.epoch();
        write_orders(&stage.directory, &Orders { policy, since })
            .doing("write to", &stage.directory)?;
        shared::tell_supervisor(stage)?;
    }
    background.hooks.start_supervisor().map_err(Error::Caller)
}

/// The lock of the stage's supervisor, to [wait for](wait_for).
pub(super) fn find(stage: &Stage) -> Option<File> {
    File::open(stage.directory.join(LOCK)).ok()
}

pub(super) fn wait_for(lock: File) {
    lock_in_time(&lock);
}

impl<'a> Supervisor<'a> {
    fn new(
        background: &'a Background,
        task: &'a Task,
        policy: &'a Policy,
        orders: &Orders,
        log_contact: ContactLog,
    ) -> Result<Option<Self>, Error> {
        let runner = &background.runner;
        let Some(Shared {
            mut stage,
            fingerprint: Some(fingerprint),
        }) = shared::watch(&runner.task_directory())?
        else {
            return Ok(None);
        };
        let listen = || {
            let news = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
            inotify::add_watch(&news, stage.directory.join(NEWS), WatchFlags::CLOSE_WRITE)?;
            io::Result::Ok(news)
        };
        let news = listen().doing("watch", &stage.directory)?;
        let arrivals = handover::listen(&stage.directory).doing("listen in", &stage.directory)?;
        let link = BackgroundLink::open(runner, &stage, &task.id, fingerprint, log_contact)?;
        stage.unlock()?;
        Ok(Some(Self {
            background,
            task,
            stage,
            link,
            news,
            arrivals,
            // Without watches, edits show from the next command on.
            watch: Watch::new(policy, orders.since).ok(),
            next_replay: Instant::now(),
        }))
    }

    fn serve(&mut self) -> Result<(), Error> {
        let policy = self.background.runner.policy_digest;
        let mut has_news = true;
        loop {
            if has_news {
                while rustix::io::read(&self.news, &mut [0; 256]).is_ok() {}
                let orders = read_orders(&self.stage.directory);
                if orders.is_none_or(|orders| orders.policy != policy) {
                    return Ok(());
                }
                self.link.take_up_listeners(&self.stage)?;
                self.remind()?;
            }
            while let Ok((stream, _)) = self.arrivals.accept() {
                if let Some(parked) = handover::receive(stream) {
                    self.link.resume(parked);
                }
            }
            if let Some(watch) = &mut self.watch {
                let was_quiet = watch.changed.is_empty();
                watch.read();
                if was_quiet {
                    self.next_replay = self.next_replay.max(Instant::now() + SETTLING);
                }
            }
            if self.time_to_replay() == Some(Duration::ZERO) {
                self.replay()?;
            }
            let [has_ended, news] = self.wait()?;
            if has_ended {
                return Ok(());
            }
            has_news = news;
        }
    }

    fn time_to_replay(&self) -> Option<Duration> {
        self.watch.as_ref()?.changed.first()?;
        Some(self.next_replay.saturating_duration_since(Instant::now()))
    }

    /// Returns whether the sandbox has ended, and whether there is news.
    fn wait(&self) -> Result<[bool; 2], Error> {
        let sources = [
            self.stage.live_sandbox()?.end(),
            self.news.as_fd(),
            self.arrivals.as_fd(),
        ];
        let sources = sources
            .into_iter()
            .chain(self.watch.iter().map(Watch::queue));
        let mut fds: Vec<PollFd<'_>> = sources
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
            .collect();
        let patience = self
            .time_to_replay()
            .and_then(|left| Timespec::try_from(left).ok());
        rustix::io::retry_on_intr(|| rustix::event::poll(&mut fds, patience.as_ref()))
            .doing("watch", &self.stage.directory)?;
        Ok([0, 1].map(|index| !fds[index].revents().is_empty()))
    }

    fn has_watchers(&self) -> Result<bool, Error> {
        Ok(!self.stage.live_sandbox()?.watched_inodes()?.is_empty())
    }

    fn remind(&self) -> Result<(), Error> {
        if let Some(watch) = &self.watch
            && self.has_watchers()?
        {
            watch.remind(self.stage.layer_at(self.background.runner.root())?.view());
        }
        Ok(())
    }

    fn replay(&mut self) -> Result<(), Error> {
        if !shared::take_up_again(&mut self.stage)? {
            return Err(verisim_sandbox::Error::Gone.into());
        }
        let changed = self
            .watch
            .as_mut()
            .map(|watch| std::mem::take(&mut watch.changed));
        let changed = Vec::from_iter(changed.into_iter().flatten());
        let root = self.background.runner.root();
        // If a host has died in its turn, the processes wait for the next command.
        let has_one_died = shared::is_half_settled(&self.stage);
        if !has_one_died && !self.stage.outdated(root, &changed)?.is_empty() {
            self.stage.freeze()?;
            let replayed = self.replay_frozen(&changed);
            self.stage.thaw()?;
            replayed?;
            self.next_replay = Instant::now() + REPLAY_GAP;
        }
        self.stage.unlock()
    }

    fn replay_frozen(&mut self, changed: &[PathBuf]) -> Result<(), Error> {
        let runner = &self.background.runner;
        let others = Others::read(&self.stage.directory, None)?;
        let mut paths = self.stage.outdated(runner.root(), changed)?;
        // A database is refreshed as a whole, before the next command.
        let wholes = Wholes::new(Path::exists);
        let is_plain =
            |path: &Path| matches!(wholes.of(path), whole @ Whole::File(_) if !whole.is_database());
        paths.retain(|path| {
            !others.running.covers(path) && !others.dead.covers(path) && is_plain(path)
        });

        // Should this process die now, what it has half written is taken back like a command's.
        let record = Record::begin(&self.stage.directory)?;
        record.add(&paths)?;
        let in_use = self.stage.files_in_use()?.into_iter();
        let in_use: Vec<PathBuf> = in_use.map(|file| file.path).collect();
        let edits = Edits {
            paths: &paths,
            in_use: &in_use,
            are_watched: paths.len() <= ANNOUNCED_MAX && self.has_watchers()?,
            // A command that is running may have read the old version, and write over the edit.
            seen_since: Some(self.stage.epoch()?).filter(|_| !others.is_any_running),
        };
        refresh_view(runner, &mut self.stage, &self.task.id, |stage| {
            stage.replay(runner.root(), edits)
        })?;
        shared::save_baseline(&self.stage)?;
        record.remove()?;
        // The view has forgotten its files, and the next edit may come as soon as a watcher has reacted to this one.
        self.remind()
    }
}

fn lock_in_time(lock: &File) -> bool {
    let began = Instant::now();
    while lock.try_lock().is_err() {
        if began.elapsed() > PATIENCE {
            return false;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    true
}

fn read_orders(directory: &Path) -> Option<Orders> {
    serde_json::from_slice(&fs::read(directory.join(ORDERS)).ok()?).ok()
}

fn write_orders(directory: &Path, orders: &Orders) -> io::Result<()> {
    let draft = directory.join(ORDERS).with_extension("part");
    fs::write(&draft, serde_json::to_vec(orders)?)?;
    fs::rename(draft, directory.join(ORDERS))
}
