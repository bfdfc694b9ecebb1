//! The state directory, which no sandbox can see.
//!
//! | Path | Holds |
//! |---|---|
//! | `evidence/` | the signed log and its keys |
//! | `ledger.db` | who wrote what, what the log last said of each path, and the index of kept changes |
//! | `changes/ID/` | a held change's files, or a committed one's undo data |
//! | `models/KEY` | the shell model, adapted to a workspace |
//! | `stages/` | the stages of running commands |
//! | `tasks/KEY/` | a task's steps, directory and variables, and the stage of its background processes |
//! | `trust/` | the hashes of trusted policies |
//! | `lives/LIFE.*` | what one task was granted and has read, and its index of sensitive files |
//! | `workspaces/KEY` | grants for good, and where secrets were moved to |
//! | `conversations/KEY` | a link to the workspace in which a client's conversation began |
//! | `locks/` | whose turn it is with a tool's resource |
//! | `journal.*` | the commit under way |

mod changes;
mod database;
mod known;
mod marks;
mod notes;
mod recordings;
mod scratch;
mod task_file;

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use ring::rand::{SecureRandom, SystemRandom};
use verisim_gate::Places;
pub(crate) use verisim_gate::Standing;
use verisim_stage::digest_of;

pub(crate) use self::changes::Kept;
pub(crate) use self::database::Database;
pub(crate) use self::known::Known;
pub(crate) use self::marks::Memory;
pub(crate) use self::notes::{Note, Notes, Reading};
pub(crate) use self::scratch::Scratch;
pub(crate) use self::task_file::{Bytes, TaskFile, TaskState};
use crate::error::Doing;
use crate::{Error, ErrorKind};

/// The last of these is made last, so that its presence shows that all are there.
const DIRECTORIES: [&str; 8] = [
    "changes",
    "conversations",
    "lives",
    "locks",
    "workspaces",
    "tasks",
    "trust",
    "stages",
];

#[derive(Clone)]
pub(crate) struct State {
    root: PathBuf,
}

impl State {
    pub(crate) fn open(chosen: Option<PathBuf>, places: &Places) -> Result<Self, Error> {
        let variable = |wanted: &str| {
            let found = places
                .variables()
                .iter()
                .find(|(name, value)| name == wanted && !value.is_empty());
            found.map(|(_, value)| PathBuf::from(value))
        };
        let path = chosen
            .or_else(|| variable("VERISIM_HOME"))
            .or_else(|| {
                variable("XDG_STATE_HOME")
                    .filter(|path| path.is_absolute())
                    .map(|path| path.join("verisim"))
            })
            .or_else(|| places.home().map(|home| home.join(".local/state/verisim")))
            .ok_or(Error::new(
                ErrorKind::Input,
                "there is no home directory to keep state in; set HOME or VERISIM_HOME",
            ))?;
        let private = |path: &Path| {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(path)
                .doing("create", path)
        };
        let root = path
            .canonicalize()
            .or_else(|_| private(&path).and_then(|()| path.canonicalize().doing("find", &path)))?;
        let mut visible = places
            .temporary()
            .iter()
            .map(PathBuf::as_path)
            .chain(places.home())
            .chain([places.workspace()]);
        if let Some(inside) = visible.find(|place| place.starts_with(&root)) {
            let problem = format!(
                "the state directory {root:?} is hidden from commands, so it cannot hold {inside:?}"
            );
            return Err(Error::new(
                ErrorKind::Input,
                format!("{problem}; set VERISIM_HOME to a directory of its own"),
            ));
        }
        let info = fs::metadata(&root).doing("read", &root)?;
        if info.uid() != rustix::process::geteuid().as_raw() {
            let problem = format!(
                "the state directory {root:?} belongs to another user; set VERISIM_HOME to one of your own"
            );
            return Err(Error::new(ErrorKind::Storage, problem));
        }
        if info.mode() & 0o2077 != 0 {
            fs::set_permissions(&root, PermissionsExt::from_mode(0o700))
                .doing("make private", &root)?;
        }
        let state = Self { root };
        if !state.stages().exists() {
            DIRECTORIES
                .iter()
                .try_for_each(|name| private(&state.root.join(name)))?;
        }
        Ok(state)
    }

    pub(crate) fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn evidence(&self) -> PathBuf {
        self.root.join("evidence")
    }

    pub(crate) fn stages(&self) -> PathBuf {
        self.root.join("stages")
    }

    pub(crate) fn changes(&self) -> PathBuf {
        self.root.join("changes")
    }

    pub(crate) fn tasks(&self) -> PathBuf {
        self.root.join("tasks")
    }

    pub(crate) fn task(&self, workspace: &Path, name: Option<&str>) -> PathBuf {
        self.tasks().join(key(&[
            workspace.as_os_str().as_encoded_bytes(),
            name.unwrap_or_default().as_bytes(),
        ]))
    }

    pub(crate) fn lives(&self) -> PathBuf {
        self.root.join("lives")
    }

    pub(crate) fn of_life(&self, life: &str, extension: &str) -> PathBuf {
        self.lives().join(life).with_extension(extension)
    }

    pub(crate) fn workspace_notes(&self, workspace: &Path) -> PathBuf {
        self.root
            .join("workspaces")
            .join(key(&[workspace.as_os_str().as_encoded_bytes()]))
    }

    pub(crate) fn conversations(&self) -> PathBuf {
        self.root.join("conversations")
    }

    pub(crate) fn conversation(&self, name: &str) -> PathBuf {
        self.conversations().join(key(&[name.as_bytes()]))
    }

    pub(crate) fn lock_file(&self, name: &str) -> PathBuf {
        self.root.join("locks").join(key(&[name.as_bytes()]))
    }

    #[cfg(feature = "model")]
    pub(crate) fn model(&self, workspace: &Path) -> PathBuf {
        self.root
            .join("models")
            .join(key(&[workspace.as_os_str().as_encoded_bytes()]))
    }

    pub(crate) fn trust_file(&self, policy: &Path) -> PathBuf {
        self.root
            .join("trust")
            .join(key(&[policy.as_os_str().as_encoded_bytes()]))
    }
}

fn key(parts: &[&[u8]]) -> String {
    hex::encode(&digest_of(&parts.join(&0)).as_bytes()[..16])
}

/// Random, so that a few characters are enough to name a change.
pub(crate) fn new_id() -> Result<String, Error> {
    let mut bytes = [0; 8];
    let failed = |_| {
        Error::new(
            ErrorKind::Storage,
            "the kernel gives no random numbers; allow the getrandom system call",
        )
    };
    SystemRandom::new()
        .fill(&mut bytes)
        .map(|()| hex::encode(bytes))
        .map_err(failed)
}

/// Seconds since 1970.
pub(crate) fn now() -> i64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(0, |elapsed| elapsed.as_secs() as i64)
}

pub(crate) fn entries(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(directory)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}
