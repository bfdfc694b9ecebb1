//! A sandbox together with the directory that receives its writes.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use verisim_sandbox::{FileInUse, LiveLayer, Sandbox, Spare};
use verisim_stage::{Baseline, Epoch, Progress, StageEditor, Staged, Upper, View};

use super::layout::Layout;
use crate::error::{Doing, Lift};
use crate::store::Scratch;
use crate::{Error, Workspace};

pub(crate) struct Stage {
    /// `None` once background processes have ended and taken it with them. It is dropped before the files.
    pub(crate) sandbox: Option<Sandbox>,
    pub(crate) directory: PathBuf,
    pub(crate) roots: Vec<PathBuf>,
    pub(crate) baseline: Baseline,
    pub(crate) in_memory: bool,
    pub(crate) tenure: Tenure,
    /// The sensitive files to watch, if the layers were chosen for just these.
    pub(crate) secrets: Option<BTreeSet<PathBuf>>,
}

/// What entitles this process to the stage.
pub(crate) enum Tenure {
    /// It made it.
    Fresh(#[expect(dead_code, reason = "removes the directory when dropped")] Scratch),
    /// The stage is the task's, and this process has locked it.
    Shared(#[expect(dead_code, reason = "unlocks the directory when dropped")] File),
}

pub(crate) struct Sealed {
    pub(crate) change: Staged,
    /// Holds a copied change until it is kept or dropped.
    _copy: Option<Scratch>,
}

impl Stage {
    /// Runs `meanwhile` while the kernel builds the sandbox.
    pub(crate) fn start(
        workspace: &Workspace,
        spare: Spare,
        layout: &Layout,
        meanwhile: impl FnOnce() -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let scratch = Scratch::new(&workspace.state)?;
        let epoch = Epoch::now(scratch.path()).lift()?;
        let starting = spare
            .start(layout.spec(scratch.path()), layout.host)
            .lift()?;
        meanwhile()?;
        let sandbox = starting.ready().lift()?;
        Ok(Self {
            in_memory: sandbox.in_memory(),
            sandbox: Some(sandbox),
            directory: scratch.path().into(),
            roots: layout
                .layers
                .iter()
                .map(|layer| layer.root().into())
                .collect(),
            baseline: Baseline::empty(epoch),
            tenure: Tenure::Fresh(scratch),
            secrets: None,
        })
    }

    /// Fixes the change that the stage holds. `None` if it is too large. Surviving processes stay frozen.
    pub(crate) fn seal(
        &mut self,
        workspace: &Workspace,
        survivors: bool,
    ) -> Result<Option<Sealed>, Error> {
        if survivors || self.in_memory || matches!(self.tenure, Tenure::Shared(_)) {
            return within_limit(self.snapshot(workspace, None)?);
        }
        self.sandbox.iter().for_each(Sandbox::begin_stopping);
        let (bytes_max, directories) = (
            workspace.policy().limits().staged_bytes(),
            self.upper_directories()?,
        );
        let change = Staged::seal(
            &self.directory,
            &self.uppers(&directories),
            &self.baseline,
            bytes_max,
        );
        // A change is kept or committed from this very directory, which must be rid of the sandbox first.
        if change.as_ref().is_ok_and(|change| !change.is_empty()) {
            self.sandbox = None;
            verisim_sandbox::release(&self.directory);
        }
        within_limit(change.map(|change| Sealed {
            change,
            _copy: None,
        }))
    }

    /// A copy of just the new content of `files`, with the processes left frozen.
    pub(crate) fn seal_only(
        &self,
        workspace: &Workspace,
        files: &[PathBuf],
    ) -> Result<Option<Sealed>, Error> {
        within_limit(self.snapshot(workspace, Some(files))?)
    }

    /// A survivor's open descriptor would write into a committed file, so only copies commit.
    fn snapshot(
        &self,
        workspace: &Workspace,
        only: Option<&[PathBuf]>,
    ) -> Result<Result<Sealed, verisim_stage::Error>, Error> {
        self.sandbox
            .as_ref()
            .map(Sandbox::freeze)
            .transpose()
            .lift()?;
        let (copy, directories) = (Scratch::new(&workspace.state)?, self.upper_directories()?);
        let bytes_max = workspace.policy().limits().staged_bytes();
        let change = Staged::snapshot(
            copy.path(),
            &self.uppers(&directories),
            &self.baseline,
            bytes_max,
            only,
        );
        Ok(change.map(|change| Sealed {
            change,
            _copy: Some(copy),
        }))
    }

    /// Shows `look` the whole change and its latest part where they lie. `None` if it is too large.
    pub(super) fn look<T>(
        &self,
        workspace: &Workspace,
        progress: &mut Progress,
        look: impl FnOnce(Staged, Staged) -> T,
    ) -> Result<Option<T>, Error> {
        let (bytes_max, directories) = (
            workspace.policy().limits().staged_bytes(),
            self.upper_directories()?,
        );
        let holder = match directories.first().filter(|_| self.in_memory) {
            Some(upper) => format!("/proc/self/fd/{}/..", upper.as_raw_fd()).into(),
            None => self.directory.clone(),
        };
        within_limit(progress.look(
            &holder,
            &self.uppers(&directories),
            &self.baseline,
            bytes_max,
            look,
        ))
    }

    /// Calls `work` with each layer's root and its files. No process may be running.
    pub(crate) fn paint(
        &self,
        mut work: impl FnMut(&Path, &StageEditor<'_>) -> Result<(), verisim_stage::Error>,
    ) -> Result<(), Error> {
        self.roots.iter().try_for_each(|root| {
            let layer = self.layer_at(root)?;
            let view = View {
                upper: Upper {
                    root,
                    directory: layer.upper(),
                },
                mount: layer.view(),
            };
            StageEditor::new(view)
                .and_then(|editor| work(root, &editor))
                .lift()
        })
    }

    pub(crate) fn layer_at(&self, root: &Path) -> Result<LiveLayer, Error> {
        let index = self.roots.iter().position(|known| known == root);
        let (sandbox, index) = self
            .sandbox
            .as_ref()
            .zip(index)
            .ok_or(verisim_sandbox::Error::Gone)
            .lift()?;
        sandbox.layer(index).lift()
    }

    /// What the sandbox keeps for its hosts.
    pub(crate) fn deposited(&self) -> Result<Option<OwnedFd>, Error> {
        self.sandbox
            .as_ref()
            .map_or(Ok(None), Sandbox::deposited)
            .lift()
    }

    /// The root of the innermost layer that has `path`.
    pub(crate) fn root_of(&self, path: &Path) -> Option<&Path> {
        self.roots
            .iter()
            .filter(|root| path.starts_with(root))
            .max()
            .map(PathBuf::as_path)
    }

    pub(crate) fn files_in_use(&self) -> Result<Vec<FileInUse>, Error> {
        self.sandbox
            .as_ref()
            .map_or(Ok(Vec::new()), Sandbox::files_in_use)
            .lift()
    }

    /// Makes the frozen sandbox's view equal the real tree, and takes a new baseline.
    pub(crate) fn reconcile(&mut self) -> Result<(), Error> {
        let Some(sandbox) = &self.sandbox else {
            return Ok(());
        };
        let epoch = Epoch::now(&self.directory).lift()?;
        let in_use: Vec<PathBuf> = self
            .files_in_use()?
            .into_iter()
            .map(|file| file.path)
            .collect();
        for (index, root) in self.roots.iter().enumerate() {
            let layer = sandbox.layer(index).lift()?;
            let view = View {
                upper: Upper {
                    root,
                    directory: layer.upper(),
                },
                mount: layer.view(),
            };
            view.reconcile(&self.baseline, &in_use, &|| {
                layer.forget_cache().map_err(io::Error::other)
            })
            .lift()?;
        }
        let directories = self.upper_directories()?;
        self.baseline = Baseline::record(epoch, &self.uppers(&directories)).lift()?;
        // Whatever the processes write after this bears a later time than the baseline has noted.
        Epoch::now(&self.directory).lift().map(drop)
    }

    pub(crate) fn upper_directories(&self) -> Result<Vec<OwnedFd>, Error> {
        let open = |index| match self.sandbox.as_ref().filter(|_| self.in_memory) {
            Some(sandbox) => sandbox
                .layer(index)
                .lift()?
                .upper()
                .try_clone_to_owned()
                .doing("open", &self.directory),
            None => open_handle(&Sandbox::upper_on_disk(&self.directory, index)),
        };
        (0..self.roots.len()).map(open).collect()
    }

    fn uppers<'a>(&'a self, directories: &'a [OwnedFd]) -> Vec<Upper<'a>> {
        self.roots
            .iter()
            .zip(directories)
            .map(|(root, directory)| Upper {
                root,
                directory: directory.as_fd(),
            })
            .collect()
    }
}

fn within_limit<T>(sealed: Result<T, verisim_stage::Error>) -> Result<Option<T>, Error> {
    match sealed {
        Err(verisim_stage::Error::TooLarge) => Ok(None),
        sealed => sealed.lift().map(Some),
    }
}

fn open_handle(path: &Path) -> Result<OwnedFd, Error> {
    use rustix::fs::{Mode, OFlags};
    rustix::fs::open(
        path,
        OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC,
        Mode::empty(),
    )
    .doing("open", path)
}
