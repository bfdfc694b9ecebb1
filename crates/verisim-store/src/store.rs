//! The state directory: where it is, and where each thing lies in it.

use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use verisim_evidence::Log;
use verisim_gate::{Digest, Places};
use verisim_stage::digest_of;

use crate::change_files::ChangeFiles;
use crate::database::Database;
use crate::error::{Doing, Error};
use crate::files::now;
use crate::format;
use crate::notes::Notes;
use crate::private::PrivateLayer;
use crate::task::TaskId;

const TRUST_FORMAT: &str = "verisim-trust 1";

/// One state directory. Clones share the open log.
#[derive(Clone, Debug)]
pub struct Store {
    root: Arc<Path>,
    log: Arc<Mutex<Option<Log>>>,
}

impl Store {
    /// Opens the `chosen` directory, or else the one that the environment names, and makes it if need be.
    pub fn open(chosen: Option<PathBuf>, places: &Places) -> Result<Self, Error> {
        let path = match chosen {
            Some(path) => path,
            None => default_directory(places)?,
        };
        let root = match path.canonicalize() {
            Ok(root) => root,
            Err(_) => {
                format::create_private(&path)?;
                path.canonicalize().doing("find", &path)?
            }
        };
        check_place(&root, places)?;
        make_private(&root)?;
        format::check_or_upgrade(&root)?;
        Ok(Self {
            root: root.into(),
            log: Arc::default(),
        })
    }

    /// The directory, free of links.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Opens the ledger.
    pub fn database(&self) -> Result<Database, Error> {
        Database::open(&self.root)
    }

    /// Renames a ledger that cannot be used, so that a new one is made. Returns its new name.
    pub fn set_ledger_aside(&self) -> Result<PathBuf, Error> {
        let aside = format!("damaged-{}-ledger.db", now());
        for ending in ["-wal", "-shm", ""] {
            let path = self.root.join(format!("ledger.db{ending}"));
            if path.exists() {
                fs::rename(&path, self.root.join(format!("{aside}{ending}")))
                    .doing("rename", &path)?;
            }
        }
        Ok(self.root.join(aside))
    }

    /// Lends the signed log. It is opened on first use, which a command overlaps with building its sandbox.
    pub fn with_log<T>(
        &self,
        work: impl FnOnce(&Log) -> Result<T, verisim_evidence::Error>,
    ) -> Result<T, Error> {
        let mut slot = self.log.lock().unwrap_or_else(PoisonError::into_inner);
        let log = match slot.take() {
            Some(log) => log,
            None => Log::open(&self.evidence())?,
        };
        Ok(work(slot.insert(log))?)
    }

    /// The directory of the signed log.
    pub fn evidence(&self) -> PathBuf {
        self.root.join("evidence")
    }

    /// The directory of the stages of running commands.
    pub fn stages(&self) -> PathBuf {
        self.root.join("stages")
    }

    /// The files of all stored changes.
    pub fn change_files(&self) -> ChangeFiles {
        ChangeFiles::new(&self.root)
    }

    /// The directory of the links to where workspaces were last seen.
    pub fn places(&self) -> PathBuf {
        self.root.join("places")
    }

    /// The directory of one stored change.
    pub fn change(&self, id: &str) -> PathBuf {
        self.root.join("changes").join(id)
    }

    /// The directory of all tasks.
    pub fn tasks(&self) -> PathBuf {
        self.root.join("tasks")
    }

    /// The directory of the task of this name, or of the workspace's unnamed one.
    pub fn task(&self, workspace: &Path, name: Option<&str>) -> PathBuf {
        let name = name.unwrap_or_default().as_bytes();
        self.tasks().join(key(&[bytes_of(workspace), name]))
    }

    /// The directory of the files that are named after a task's id.
    pub fn files_of_tasks(&self) -> PathBuf {
        // An earlier release that found no notes here would take a closed network for open.
        self.root.join("lives")
    }

    /// What one task was granted and has read.
    pub fn task_notes(&self, task: &TaskId) -> Notes {
        Notes::new(self.files_of_tasks().join(format!("{task}.notes")))
    }

    /// What one task has yet to be told.
    pub fn task_news(&self, task: &TaskId) -> Notes {
        Notes::new(self.files_of_tasks().join(format!("{task}.news")))
    }

    /// What was granted for all workspaces.
    pub fn user_notes(&self) -> Notes {
        Notes::new(self.root.join("workspaces/all"))
    }

    /// What the processes that the change `id` has left have printed since.
    pub fn later_output(&self, task: &TaskId, id: &str) -> PathBuf {
        self.files_of_tasks().join(format!("{task}.output-{id}"))
    }

    /// A task's cached list of sensitive files.
    pub fn secrets_index(&self, task: &TaskId) -> PathBuf {
        self.files_of_tasks().join(format!("{task}.index"))
    }

    /// What was granted for good in a workspace, and where its secrets were moved to.
    pub fn workspace_notes(&self, workspace: &Path) -> Notes {
        Notes::new(self.keyed("workspaces", bytes_of(workspace)))
    }

    /// What agents have pushed from a workspace, and which pushes were refused or granted.
    pub fn push_notes(&self, workspace: &Path) -> Notes {
        let name = key(&[b"pushes", bytes_of(workspace)]);
        Notes::new(self.root.join("workspaces").join(name))
    }

    /// A workspace's private layer over home.
    pub fn private_layer(&self, workspace: &Path) -> PrivateLayer {
        PrivateLayer::new(self.keyed("homes", bytes_of(workspace)))
    }

    /// A file to lock, for whatever `name` stands for.
    pub fn lock_file(&self, name: &str) -> PathBuf {
        self.keyed("locks", name.as_bytes())
    }

    /// The shell model that is adapted to a workspace.
    pub fn model(&self, workspace: &Path) -> PathBuf {
        self.keyed("models", bytes_of(workspace))
    }

    /// The directory of the files whose times say when a policy was last compared with a tree.
    pub fn checks(&self) -> PathBuf {
        self.root.join("checked")
    }

    /// The file among the [checks](Store::checks) for one pattern.
    pub fn check_of(&self, pattern: &str) -> PathBuf {
        self.checks().join(key(&[pattern.as_bytes()]))
    }

    /// Whether the user has vouched for the policy file at `path` with just this content.
    pub fn is_trusted(&self, path: &Path, content: Digest) -> bool {
        let receipt = fs::read_to_string(self.trust_file(path));
        receipt.is_ok_and(|receipt| receipt == trust_receipt(content))
    }

    /// Notes that the user vouches for the policy file at `path` with this content.
    pub fn trust(&self, path: &Path, content: Digest) -> Result<(), Error> {
        let file = self.trust_file(path);
        fs::write(&file, trust_receipt(content)).doing("write", &file)
    }

    /// The directory of the links from conversations to their workspaces.
    pub fn conversations(&self) -> PathBuf {
        self.root.join("conversations")
    }

    /// The file in which the hooks of a conversation keep a `subject`, such as the client's rules.
    pub fn conversation_file(&self, workspace: &Path, name: &str, subject: &str) -> PathBuf {
        let parts = [bytes_of(workspace), name.as_bytes(), subject.as_bytes()];
        self.conversations().join(key(&parts))
    }

    /// The directory that says what `install` has done to each settings file. It need not exist.
    pub fn installs(&self) -> PathBuf {
        self.root.join("installs")
    }

    /// The workspace in which the conversation began. If it is new, that is `workspace` from now on.
    pub fn pin_conversation(&self, name: &str, workspace: &Path) -> Result<PathBuf, Error> {
        let link = self.conversations().join(key(&[name.as_bytes()]));
        if let Ok(root) = fs::read_link(&link) {
            if root.is_dir() {
                return Ok(root);
            }
            // Another process may be replacing it too.
            let _ = fs::remove_file(&link);
        }
        match symlink(workspace, &link) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                Err(error).doing("write", &link)
            }
            _ => Ok(workspace.into()),
        }
    }

    pub(crate) fn trust_file(&self, policy: &Path) -> PathBuf {
        self.keyed("trust", bytes_of(policy))
    }

    fn keyed(&self, directory: &str, name: &[u8]) -> PathBuf {
        self.root.join(directory).join(key(&[name]))
    }
}

fn default_directory(places: &Places) -> Result<PathBuf, Error> {
    if let Some(path) = places.variable("VERISIM_HOME") {
        return Ok(path.into());
    }
    if let Some(path) = places.variable("XDG_STATE_HOME")
        && path.is_absolute()
    {
        return Ok(path.join("verisim"));
    }
    match places.home() {
        Some(home) => Ok(home.join(".local/state/verisim")),
        None => Err(Error::Misplaced(
            "there is no home directory to keep state in; set HOME or VERISIM_HOME".into(),
        )),
    }
}

fn check_place(root: &Path, places: &Places) -> Result<(), Error> {
    let temporary = places.temporary().iter().map(PathBuf::as_path);
    let mut visible = temporary.chain(places.home()).chain([places.workspace()]);
    match visible.find(|place| place.starts_with(root)) {
        Some(inside) => Err(Error::Misplaced(format!(
            "the state directory {root:?} is hidden from commands, so it cannot hold {inside:?}; \
             set VERISIM_HOME to a directory of its own"
        ))),
        None => Ok(()),
    }
}

fn make_private(root: &Path) -> Result<(), Error> {
    let info = fs::metadata(root).doing("read", root)?;
    if info.uid() != rustix::process::geteuid().as_raw() {
        return Err(Error::Foreign(root.into()));
    }
    if info.mode() & 0o2077 != 0 {
        fs::set_permissions(root, PermissionsExt::from_mode(0o700)).doing("make private", root)?;
    }
    Ok(())
}

fn trust_receipt(content: Digest) -> String {
    format!("{TRUST_FORMAT} {content}\n")
}

fn bytes_of(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

/// A file name for any bytes.
fn key(parts: &[&[u8]]) -> String {
    hex::encode(&digest_of(&parts.join(&0)).as_bytes()[..16])
}
