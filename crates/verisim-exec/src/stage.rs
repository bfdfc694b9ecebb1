//! A sandbox together with the directory that receives its writes.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};
use verisim_gate::{Finding, Rule};
use verisim_sandbox::{FileInUse, LiveLayer, Sandbox, Spare};
use verisim_stage::{Baseline, Epoch, Layers, Progress, StageEditor, Staged, Upper, View, Writers};
use verisim_store::{Doing, Presence};

use crate::background::Record;
use crate::error::Error;
use crate::layout::Layout;
use crate::private::Private;
use crate::runner::Runner;
use crate::scratch::Scratch;

/// A sandbox together with the directory that receives its writes.
#[derive(Debug)]
pub struct Stage {
    /// `None` once background processes have ended and taken it with them. It is dropped before the files.
    pub(crate) sandbox: Option<Sandbox>,
    pub(crate) directory: PathBuf,
    pub(crate) roots: Vec<PathBuf>,
    pub(crate) baseline: Baseline,
    pub(crate) in_memory: bool,
    pub(crate) owner: Owner,
    /// The sensitive files to watch, if the layers were chosen for just these.
    pub(crate) secrets: Option<BTreeSet<PathBuf>>,
    /// The layout, if the job is a [search](crate::search) that may open a secret in passing.
    pub(crate) search: Option<Layout>,
    /// Whether the job does nothing with what it reads but to print it.
    pub(crate) only_shows: bool,
    /// By which `end` stops the call that is using it.
    pub(crate) presence: Option<Arc<Presence>>,
    /// What this process's command has written, if others write here too.
    pub(crate) record: Option<Record>,
    /// Whether this process has left some of the changes here for later.
    pub(crate) has_unsettled_writes: bool,
    /// The real files that were moved to a private place, which are a part of the change all the same.
    pub(crate) moved_to_private: RefCell<HashSet<PathBuf>>,
}

/// Whose the stage is.
#[derive(Debug)]
pub(crate) enum Owner {
    /// This process made it.
    Process(#[expect(dead_code, reason = "removes the directory when dropped")] Scratch),
    /// The task's background processes run on it.
    Task { lock: File, is_locked: bool },
}

/// A change that no process can alter any more.
#[derive(Debug)]
pub struct Sealed {
    /// The change.
    pub change: Staged,
    /// Holds its files, if they are a copy. Otherwise they last as long as the stage.
    pub scratch: Option<Scratch>,
}

impl Stage {
    /// Builds a sandbox. Nothing runs that could not be recorded, so the log is opened meanwhile.
    pub fn start(runner: &Runner, layout: &mut Layout) -> Result<Self, Error> {
        Self::start_from(runner.spares.take()?, runner, layout)
    }

    pub(crate) fn start_from(
        mut spare: Spare,
        runner: &Runner,
        layout: &mut Layout,
    ) -> Result<Self, Error> {
        loop {
            match Self::try_to_start(spare, runner, layout) {
                // Where a mount splits a directory, somebody else's subdirectory may go before it is staged.
                Err(_) if layout.drop_vanished_layers(runner.root()) => {}
                // The spare may have been killed while it waited.
                Err(_) if runner.spares.give_up_nursery() => {}
                started => return started,
            }
            spare = runner.spares.take()?;
        }
    }

    fn try_to_start(spare: Spare, runner: &Runner, layout: &Layout) -> Result<Self, Error> {
        let scratch = Scratch::new(&runner.store)?;
        let epoch = Epoch::now(scratch.path())?;
        let starting = spare.start(layout.spec(scratch.path()), layout.host)?;
        // This needs no sandbox, so it is done while the kernel builds one.
        Scratch::sweep(&runner.store);
        runner.store.with_log(|_| Ok(()))?;
        let sandbox = starting.ready()?;
        let directory = scratch.path().into();
        let roots = layout.layers.iter().map(|layer| layer.root().into());
        let owner = Owner::Process(scratch);
        let stage = Self {
            in_memory: sandbox.in_memory(),
            sandbox: Some(sandbox),
            ..Self::without_sandbox(directory, roots.collect(), Baseline::empty(epoch), owner)
        };
        if !layout.is_for_reading {
            let directories = stage.upper_directories()?;
            for upper in stage.uppers(&directories) {
                upper.inherit()?;
                if upper.root == runner.root() {
                    upper.copy_up_shared_directories();
                }
            }
        }
        Ok(stage)
    }

    pub(crate) fn without_sandbox(
        directory: PathBuf,
        roots: Vec<PathBuf>,
        baseline: Baseline,
        owner: Owner,
    ) -> Self {
        Self {
            sandbox: None,
            directory,
            roots,
            baseline,
            in_memory: false,
            owner,
            secrets: None,
            search: None,
            only_shows: false,
            presence: None,
            record: None,
            has_unsettled_writes: false,
            moved_to_private: Default::default(),
        }
    }

    /// Has the jobs on it stop when the runner's task is ended.
    pub fn join_task(&mut self, runner: &Runner) -> Result<(), Error> {
        self.presence = Some(Presence::join(&runner.task_directory())?.into());
        Ok(())
    }

    /// Whether it lies in memory, since the state's file system cannot hold one.
    pub fn is_in_memory(&self) -> bool {
        self.in_memory
    }

    /// Takes tools' state in home to the private layer, whatever becomes of the change. Any processes must be frozen.
    /// Returns what the agent should know of that.
    pub fn keep_private(&self, runner: &Runner) -> Result<Option<Finding>, Error> {
        let Some(private) = Private::of(runner) else {
            return Ok(None);
        };
        let writers = if self.is_shared() || self.has_processes()? {
            Writers::Remain
        } else {
            Writers::Gone
        };
        let directories = self.upper_directories()?;
        let uppers = self.uppers(&directories);
        let layers = Layers {
            open_view: &|root| self.open_view(root),
            is_private: &|path| private.has(path),
            ..Layers::new(&uppers, &self.baseline)
        };
        Ok(private.keep(&layers, writers, &mut self.moved_to_private.borrow_mut()))
    }

    /// Fixes the change on a stage on which no process is left. `None` if it is [too large](too_large).
    pub fn seal(&mut self, runner: &Runner) -> Result<Option<Sealed>, Error> {
        if self.in_memory {
            return self.snapshot(runner, &|_| true);
        }
        let sealed = self.read(runner, &|_| true, |layers| {
            Staged::seal(&self.directory, layers)
        });
        if let Some(sandbox) = &self.sandbox {
            sandbox.begin_stopping();
        }
        let Some(change) = sealed? else {
            return Ok(None);
        };
        // A change is kept or committed from this very directory, which must be rid of the sandbox first.
        if !change.is_empty() {
            self.sandbox = None;
            verisim_sandbox::release(&self.directory);
        }
        Ok(Some(Sealed {
            change,
            scratch: None,
        }))
    }

    /// Copies the change out, as far as it `is_wanted`, and leaves the processes frozen.
    /// A survivor's open descriptor would write into a committed file, so beside one only copies commit.
    pub fn snapshot(
        &self,
        runner: &Runner,
        is_wanted: &dyn Fn(&Path) -> bool,
    ) -> Result<Option<Sealed>, Error> {
        self.freeze()?;
        let scratch = Scratch::new(&runner.store)?;
        let change = self.read(runner, is_wanted, |layers| {
            Staged::snapshot(scratch.path(), layers)
        })?;
        Ok(change.map(|change| Sealed {
            change,
            scratch: Some(scratch),
        }))
    }

    /// Shows `look` the whole change of this process's commands and its latest part where they lie. `None` if it is too large.
    /// Any processes must be frozen.
    pub fn look<T>(
        &self,
        runner: &Runner,
        progress: &mut Progress,
        look: impl FnOnce(Staged, Staged) -> T,
    ) -> Result<Option<T>, Error> {
        let directories = self.upper_directories()?;
        let holder = match directories.first() {
            Some(upper) if self.in_memory => {
                format!("/proc/self/fd/{}/..", upper.as_raw_fd()).into()
            }
            _ => self.directory.clone(),
        };
        let own = self.record.as_ref().map(Record::claims).transpose()?;
        let is_wanted = |path: &Path| own.as_ref().is_none_or(|own| own.covers(path));
        let seen = self.read(runner, &is_wanted, |layers| {
            progress.look(&holder, layers, look)
        })?;
        self.epoch()?;
        Ok(seen)
    }

    /// Lets `edit` change the files of the layer over `root`. No process may be running.
    pub fn edit<T>(
        &self,
        root: &Path,
        edit: impl FnOnce(&StageEditor<'_>) -> Result<T, verisim_stage::Error>,
    ) -> Result<T, Error> {
        let layer = self.layer_at(root)?;
        let editor = StageEditor::new(view_of(root, &layer))?;
        Ok(edit(&editor)?)
    }

    /// A moment before which nothing that is written from now on will seem to lie.
    pub fn epoch(&self) -> Result<Epoch, Error> {
        Ok(Epoch::now(&self.directory)?)
    }

    /// The directories that have a layer.
    pub fn roots(&self) -> &[PathBuf] {
        &self.roots
    }

    /// The root of the innermost layer that has `path`.
    pub fn root_of(&self, path: &Path) -> Option<&Path> {
        let roots = self.roots.iter().map(PathBuf::as_path);
        roots.filter(|root| path.starts_with(root)).max()
    }

    /// Pauses every process. Returns whether there is any.
    pub fn freeze(&self) -> Result<bool, Error> {
        self.ask(Sandbox::freeze)
    }

    /// Lets frozen processes go on.
    pub fn thaw(&self) -> Result<(), Error> {
        self.ask(Sandbox::thaw)
    }

    /// Kills every process.
    pub fn kill(&self) -> Result<(), Error> {
        self.ask(Sandbox::kill_processes)
    }

    /// Kills what the commands of this process have started, and spares those of others.
    pub fn abort_own_commands(&self) -> Result<(), Error> {
        self.ask(Sandbox::abort_own_commands)
    }

    /// The files and directories that its processes have open.
    pub fn files_in_use(&self) -> Result<Vec<FileInUse>, Error> {
        self.ask(Sandbox::files_in_use)
    }

    pub(crate) fn has_processes(&self) -> Result<bool, Error> {
        self.ask(Sandbox::has_processes)
    }

    /// What the sandbox keeps for its hosts.
    pub(crate) fn deposited(&self) -> Result<Option<OwnedFd>, Error> {
        self.ask(Sandbox::deposited)
    }

    pub(crate) fn is_shared(&self) -> bool {
        matches!(self.owner, Owner::Task { .. })
    }

    /// Whether no other process may read or refresh it now.
    pub(crate) fn is_locked(&self) -> bool {
        !matches!(
            self.owner,
            Owner::Task {
                is_locked: false,
                ..
            }
        )
    }

    /// Lets other processes have their turn, if it is shared.
    pub(crate) fn unlock(&mut self) -> Result<(), Error> {
        if let Owner::Task { lock, is_locked } = &mut self.owner {
            lock.unlock().doing("unlock", &self.directory)?;
            *is_locked = false;
        }
        Ok(())
    }

    pub(crate) fn live_sandbox(&self) -> Result<&Sandbox, Error> {
        Ok(self.sandbox.as_ref().ok_or(verisim_sandbox::Error::Gone)?)
    }

    pub(crate) fn layer_at(&self, root: &Path) -> Result<LiveLayer, Error> {
        let index = self.roots.iter().position(|known| known == root);
        Ok(self
            .live_sandbox()?
            .layer(index.ok_or(verisim_sandbox::Error::Gone)?)?)
    }

    /// The paths that may differ from the baseline. Any processes must be frozen.
    pub(crate) fn changed_paths(&self, runner: &Runner) -> Result<Vec<PathBuf>, Error> {
        let private = Private::of(runner);
        let directories = self.upper_directories()?;
        let uppers = self.uppers(&directories);
        let layers = Layers {
            open_view: &|root| self.open_view(root),
            is_private: &|path| self.is_private(private.as_ref(), path),
            ..Layers::new(&uppers, &self.baseline)
        };
        Ok(layers.changed_paths()?)
    }

    fn is_private(&self, private: Option<&Private>, path: &Path) -> bool {
        private.is_some_and(|private| private.has(path))
            && !self.moved_to_private.borrow().contains(path)
    }

    fn open_view(&self, root: &Path) -> Option<OwnedFd> {
        self.layer_at(root).ok()?.view().try_clone_to_owned().ok()
    }

    /// `None` if what `is_wanted` is too large.
    fn read<T>(
        &self,
        runner: &Runner,
        is_wanted: &dyn Fn(&Path) -> bool,
        read: impl FnOnce(&Layers<'_>) -> Result<T, verisim_stage::Error>,
    ) -> Result<Option<T>, Error> {
        let directories = self.upper_directories()?;
        let private = Private::of(runner);
        let layers = Layers {
            is_private: &|path| self.is_private(private.as_ref(), path),
            uppers: &self.uppers(&directories),
            baseline: &self.baseline,
            bytes_max: runner.policy.limits().staged_bytes(),
            open_view: &|root| self.open_view(root),
            is_wanted,
            workspace: Some(runner.root()),
        };
        match read(&layers) {
            Ok(value) => Ok(Some(value)),
            Err(verisim_stage::Error::TooLarge) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub(crate) fn upper_directories(&self) -> Result<Vec<OwnedFd>, Error> {
        (0..self.roots.len())
            .map(|index| self.upper_directory(index))
            .collect()
    }

    fn upper_directory(&self, index: usize) -> Result<OwnedFd, Error> {
        if self.in_memory
            && let Some(sandbox) = &self.sandbox
        {
            let upper = sandbox.layer(index)?.upper().try_clone_to_owned();
            return Ok(upper.doing("open", &self.directory)?);
        }
        let path = Sandbox::upper_on_disk(&self.directory, index);
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(rustix::fs::open(&path, flags, Mode::empty()).doing("open", &path)?)
    }

    pub(crate) fn uppers<'a>(&'a self, directories: &'a [OwnedFd]) -> Vec<Upper<'a>> {
        let pairs = self.roots.iter().zip(directories);
        pairs
            .map(|(root, directory)| Upper {
                root,
                directory: directory.as_fd(),
            })
            .collect()
    }

    /// A sandbox that has ended has no processes, so it answers with nothing.
    fn ask<T: Default>(
        &self,
        question: impl FnOnce(&Sandbox) -> Result<T, verisim_sandbox::Error>,
    ) -> Result<T, Error> {
        match &self.sandbox {
            Some(sandbox) => Ok(question(sandbox)?),
            None => Ok(T::default()),
        }
    }
}

/// Why a stage could not be sealed.
pub fn too_large() -> Finding {
    Finding::new(
        Rule::StagedSize,
        "It wrote more than `limits.staged_mib`, so nothing was committed.",
    )
}

pub(crate) fn view_of<'a>(root: &'a Path, layer: &'a LiveLayer) -> View<'a> {
    View {
        upper: Upper {
            root,
            directory: layer.upper(),
        },
        mount: layer.view(),
    }
}
