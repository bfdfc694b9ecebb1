//! Turns the policy into the layers and hidden paths of a sandbox, as the machine is at this moment.

use std::collections::BTreeSet;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use verisim_gate::{Digest, Pattern, Policy, Zone};
use verisim_sandbox::{Host, Layer, Limits, Spec};

use crate::error::Lift;
use crate::evidence::Enforced;
use crate::workspace::real_directory;
use crate::{Action, Error, ErrorKind, Workspace};

/// Each hidden path is a mount, which costs time at every command.
const HIDDEN_PATHS_MAX: usize = 10_000;
const LINKS_SEARCHED_MAX: usize = 64;
const CONFINEMENT: [&str; 10] = [
    "user-namespace",
    "mount-namespace",
    "pid-namespace",
    "ipc-namespace",
    "network-namespace",
    "read-only-root",
    "landlock",
    "no-capabilities",
    "no-new-privileges",
    "seccomp",
];

pub(crate) struct Layout {
    pub(super) host: Host,
    pub(super) layers: Vec<Layer>,
    hidden: BTreeSet<PathBuf>,
    sockets: Vec<PathBuf>,
    memory_bytes: Option<u64>,
    processes: Option<u64>,
    /// Whether the workspace is shown as it really is, read-only.
    pub(super) is_for_reading: bool,
}

impl Layout {
    pub(crate) fn new(workspace: &Workspace) -> Result<Self, Error> {
        let policy = workspace.policy();
        let mut hidden = hidden_paths(policy)?;
        hidden.insert(workspace.state.root().into());
        let (memory_bytes, processes) =
            (policy.limits().memory_bytes(), policy.limits().processes());
        Ok(Self {
            host: Host::probe().lift()?,
            layers: layers(policy)?,
            hidden,
            sockets: policy.sockets().into(),
            memory_bytes,
            processes,
            is_for_reading: false,
        })
    }

    /// What is said to a host's socket cannot be taken back, so a dry run gets none.
    pub(crate) fn for_action(mut self, action: &Action) -> Self {
        self.sockets.retain(|_| !action.dry_run);
        self
    }

    /// Leaves no layer but over the `staged` parts of the `workspace`. Returns whether that is possible.
    pub(super) fn narrow_to_reading(&mut self, workspace: &Path, staged: Vec<PathBuf>) -> bool {
        self.is_for_reading = self.layers.contains(&Layer::whole(workspace));
        if self.is_for_reading {
            self.layers =
                Vec::from_iter((!staged.is_empty()).then(|| Layer::only_over(workspace, staged)));
        }
        self.is_for_reading
    }

    pub(crate) fn hide(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        self.hidden.extend(paths);
    }

    /// Shows what is hidden in `directory`, but for the `state`. Returns whether there was any.
    pub(crate) fn reveal_within(&mut self, directory: &Path, state: &Path) -> bool {
        let before = self.hidden.len();
        self.hidden
            .retain(|path| !path.starts_with(directory) || path == state);
        self.hidden.len() < before
    }

    /// Returns whether there was one.
    pub(super) fn drop_vanished_layers(&mut self, workspace: &Path) -> bool {
        let before = self.layers.len();
        self.layers
            .retain(|layer| layer.root() == workspace || layer.root().is_dir());
        self.layers.len() < before
    }

    pub(super) fn spec(&self, scratch: &Path) -> Spec {
        let limits = Limits::new(self.memory_bytes, self.processes);
        Spec::new(scratch)
            .layers(self.layers.clone())
            .hide(self.hidden.clone())
            .sockets(self.sockets.clone())
            .limits(limits)
    }

    /// A running sandbox may serve another command only if this is unchanged. Layers that it lacks are
    /// read-only in it, which is safe, so only those that the policy asks for count.
    pub(super) fn fingerprint(&self, policy: &Policy) -> Digest {
        let reach = (
            policy.roots(),
            policy.places().home(),
            &self.hidden,
            &self.sockets,
            policy.network().published(),
        );
        let what = (reach, self.memory_bytes, self.processes);
        verisim_stage::digest_of(format!("{} {what:?}", env!("CARGO_PKG_VERSION")).as_bytes())
    }

    pub(crate) fn enforced(&self) -> Enforced {
        let reading = self.is_for_reading.then_some("read-only-workspace");
        Enforced {
            confinement: CONFINEMENT
                .into_iter()
                .chain(reading)
                .map(Into::into)
                .collect(),
            landlock_abi: self.host.landlock_abi(),
            memory_limit: self
                .memory_bytes
                .map(|bytes| format!("{bytes} bytes by {}", self.host.memory_mechanism())),
            process_limit: self
                .processes
                .map(|count| format!("{count} by {}", self.host.process_mechanism())),
        }
    }
}

fn layers(policy: &Policy) -> Result<Vec<Layer>, Error> {
    let (places, mounts) = (policy.places(), verisim_sandbox::mount_points().lift()?);
    let wanted = |path: &Path| {
        policy
            .caches()
            .iter()
            .any(|cache| cache.anchor().starts_with(path) || cache.covers(path))
    };
    let mut inside: Vec<&Path> = policy
        .roots()
        .iter()
        .map(PathBuf::as_path)
        .chain([places.workspace()])
        .collect();
    inside.sort();
    let is_shared = |root: &Path| {
        places.temporary().iter().any(|shared| shared == root) || places.home() == Some(root)
    };
    let mut layers: Vec<Layer> = Vec::new();
    for root in inside {
        let is_covered = |outer: &Layer| root.starts_with(outer.root()) && outer.is_whole();
        // The workspace has a layer to itself, so that the owners of the directories above it do not matter.
        if root != places.workspace() && layers.iter().any(is_covered) {
            continue;
        }
        match root.parent().is_none() || is_shared(root) {
            true => layers.extend(Layer::around_mounts(root, &mounts, &wanted)),
            false => layers.push(Layer::exactly(root, &mounts).lift()?),
        }
    }
    let far_caches = policy
        .caches()
        .iter()
        .map(Pattern::anchor)
        .filter(|cache| policy.zone(cache).0 == Zone::Elsewhere);
    let mut far_caches: Vec<PathBuf> = far_caches
        .filter_map(real_directory)
        .filter(|cache| cache.parent().is_some())
        .collect();
    far_caches.sort();
    far_caches.dedup_by(|inner, outer| inner.starts_with(outer));
    for root in places
        .temporary()
        .iter()
        .chain(&far_caches)
        .map(PathBuf::as_path)
        .chain(places.home())
    {
        if policy.zone(root).0 != Zone::Inside
            || !layers.iter().any(|layer| root.starts_with(layer.root()))
        {
            layers.extend(Layer::around_mounts(root, &mounts, &wanted));
        }
    }
    layers.sort_by(|a, b| a.root().cmp(b.root()));
    layers.dedup_by(|a, b| a.root() == b.root());
    Ok(layers)
}

pub(crate) fn hidden_paths(policy: &Policy) -> Result<BTreeSet<PathBuf>, Error> {
    let mut found = BTreeSet::new();
    for pattern in policy.hidden() {
        let mut pending = vec![(pattern.anchor().to_path_buf(), pattern.depth())];
        while let Some((path, depth)) = pending.pop() {
            // A variable that names a credentials file is often set to /dev/null.
            let Some(info) = path
                .metadata()
                .ok()
                .filter(|info| !info.file_type().is_char_device())
            else {
                continue;
            };
            if policy
                .revealed()
                .iter()
                .any(|revealed| revealed.covers(&path))
            {
                continue;
            }
            let holds_revealed = info.is_dir()
                && policy
                    .revealed()
                    .iter()
                    .any(|revealed| revealed.anchor().starts_with(&path));
            let is_covered = pattern.covers(&path);
            if is_covered && !holds_revealed {
                found.extend(linked_files(&path, policy));
                found.insert(path);
            } else if info.is_dir()
                && (is_covered || depth > 0)
                && (path == pattern.anchor() || !path.is_symlink())
            {
                pending
                    .extend(children(&path, pattern).map(|child| (child, depth.saturating_sub(1))));
            }
            if found.len() > HIDDEN_PATHS_MAX {
                let problem = format!(
                    "`hidden` matches over {HIDDEN_PATHS_MAX} paths; hide their directories instead"
                );
                return Err(Error::new(ErrorKind::Policy, problem));
            }
        }
    }
    Ok(found)
}

/// The files elsewhere that a hidden directory's own entries link to, as `~/.ssh` may to keys.
fn linked_files(directory: &Path, policy: &Policy) -> impl Iterator<Item = PathBuf> {
    let listed = std::fs::read_dir(directory)
        .into_iter()
        .flatten()
        .flatten()
        .take(LINKS_SEARCHED_MAX);
    let links = listed.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
    links
        .filter_map(|link| link.path().canonicalize().ok())
        .filter(|target| target.is_file() && policy.zone(target).0 == Zone::Home)
}

/// The entries that match, or could lead to a match.
fn children(directory: &Path, pattern: &Pattern) -> impl Iterator<Item = PathBuf> {
    let listed = std::fs::read_dir(directory).into_iter().flatten().flatten();
    let may_lead = |entry: &std::fs::DirEntry| {
        entry.file_type().is_ok_and(|kind| kind.is_dir()) && entry.file_name() != ".git"
    };
    listed
        .filter(move |entry| may_lead(entry) || pattern.covers(&entry.path()))
        .map(|entry| entry.path())
}
