//! Turns the policy into the layers and hidden paths of a sandbox, as the machine is at this moment.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use verisim_gate::{Digest, Pattern, Policy, Zone};
use verisim_sandbox::{Host, Layer, Limits, Spec, Veil};

use crate::error::Error;
use crate::hidden::Hidden;
use crate::job::Options;
use crate::paths::real_directory;
use crate::private::Private;
use crate::runner::Runner;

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

const FLEETING_PARTS: [&str; 7] = [
    ".tmp",
    ".lock",
    ".backup",
    ".sw",
    "hist",
    "zcompdump",
    ".goutputstream",
];

/// What a sandbox is to show, stage and hide.
#[derive(Clone, Debug)]
pub struct Layout {
    pub(crate) host: Host,
    pub(crate) layers: Vec<Layer>,
    pub(crate) hidden: Hidden,
    /// Shown as empty. A browser may write in the place of the user's hidden profiles.
    pub(crate) blank: Vec<PathBuf>,
    /// The closed paths, or what is in them where the private layer has files beside those.
    pub(crate) absent: Vec<PathBuf>,
    home: Option<PathBuf>,
    sockets: Vec<PathBuf>,
    devices: Vec<PathBuf>,
    memory_bytes: Option<u64>,
    processes: Option<u64>,
    /// Whether the workspace is shown as it really is, read-only.
    pub(crate) is_for_reading: bool,
}

/// What the kernel enforced, as the log has it. A sandbox starts with all of it or not at all.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Enforced {
    confinement: Vec<Cow<'static, str>>,
    landlock_abi: i32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    memory_limit: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    process_limit: Option<String>,
}

impl Layout {
    /// The layout that the runner's policy asks for.
    pub fn new(runner: &Runner) -> Result<Self, Error> {
        let mut layout = Self::without_private_layer(runner)?;
        if let Some(private) = Private::of(runner) {
            private.show_in(&mut layout);
        }
        Ok(layout)
    }

    /// The same, with home as the user has it.
    pub fn without_private_layer(runner: &Runner) -> Result<Self, Error> {
        let policy = &runner.policy;
        let hidden = Hidden::find(policy)?;
        let profiles = hidden
            .paths
            .iter()
            .filter(|path| policy.is_browser_profile(path) && path.is_dir());
        let mut layers = layers(policy)?;
        layers.retain(|layer| {
            !layer
                .root()
                .ancestors()
                .any(|above| hidden.closed.contains(above))
        });
        Ok(Self {
            absent: hidden.closed.iter().cloned().collect(),
            blank: profiles.chain(&hidden.emptied).cloned().collect(),
            hidden,
            host: Host::probe()?,
            layers,
            home: policy.places().home().map(Into::into),
            sockets: policy.sockets().into(),
            devices: devices(policy),
            memory_bytes: policy.limits().memory_bytes(),
            processes: policy.limits().processes(),
            is_for_reading: false,
        })
    }

    /// The same for a job with these options.
    pub fn for_job(runner: &Runner, options: &Options) -> Result<Self, Error> {
        let mut layout = Self::new(runner)?;
        // What is said to a host's socket cannot be taken back.
        if options.dry_run {
            layout.sockets.clear();
        }
        Ok(layout)
    }

    /// Hides `paths` too.
    pub fn hide(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        self.hidden.paths.extend(paths);
    }

    /// Shows what is hidden in `directory`, but for the `state`. Returns whether there was any.
    pub fn reveal_within(&mut self, directory: &Path, state: &Path) -> bool {
        let paths = &mut self.hidden.paths;
        let before = paths.len();
        paths.retain(|path| !path.starts_with(directory) || path == state);
        paths.len() < before
    }

    /// What a sandbox with this layout enforces.
    pub fn enforced(&self) -> Enforced {
        let mut confinement = Vec::from(CONFINEMENT.map(Cow::from));
        if self.is_for_reading {
            confinement.push("read-only-workspace".into());
        }
        let memory = |bytes| format!("{bytes} bytes by {}", self.host.memory_mechanism());
        let processes = |count| format!("{count} by {}", self.host.process_mechanism());
        Enforced {
            confinement,
            landlock_abi: self.host.landlock_abi(),
            memory_limit: self.memory_bytes.map(memory),
            process_limit: self.processes.map(processes),
        }
    }

    /// Leaves no layer but over the `staged` parts of the `workspace`. Returns whether that is possible.
    pub(crate) fn narrow_to_reading(&mut self, workspace: &Path, staged: Vec<PathBuf>) -> bool {
        if !self.layers.contains(&Layer::whole(workspace)) {
            return false;
        }
        self.is_for_reading = true;
        // A layer shows the private one, and is quicker than a mount for each closed path. The workspace may lie within it.
        let has_closed = |layer: &Layer| {
            self.absent
                .iter()
                .any(|path| path.starts_with(layer.root()))
        };
        let home = self.home.as_deref();
        let is_of_home = |layer: &Layer| home.is_some_and(|home| layer.root().starts_with(home));
        self.layers
            .retain(|layer| layer.lies_over_another() || (is_of_home(layer) && has_closed(layer)));
        if !staged.is_empty() || !self.layers.is_empty() {
            self.layers.push(Layer::only_over(workspace, staged));
        }
        true
    }

    /// Returns whether there was one.
    pub(crate) fn drop_vanished_layers(&mut self, workspace: &Path) -> bool {
        let before = self.layers.len();
        self.layers
            .retain(|layer| layer.root() == workspace || layer.root().is_dir());
        self.layers.len() < before
    }

    pub(crate) fn spec(&self, scratch: &Path) -> Spec {
        let absent = self.absent.iter().map(|path| {
            // The names of what is within a closed folder are not shown.
            let is_folder = self.hidden.closed.contains(path)
                && path.symlink_metadata().is_ok_and(|info| info.is_dir());
            (
                path.clone(),
                if is_folder { Veil::Empty } else { Veil::Absent },
            )
        });
        let masked = self
            .hidden
            .masked
            .iter()
            .map(|file| (file.path.clone(), Veil::Text(file.text.clone())));
        Spec::new(scratch)
            .veil(absent.chain(masked))
            .layers(self.layers.clone())
            .hide(self.hidden.paths.clone())
            .blank(self.blank.clone())
            .sockets(self.sockets.clone())
            .devices(self.devices.clone())
            .limits(Limits::new(self.memory_bytes, self.processes))
    }

    /// A running sandbox may serve another command only if this is unchanged. Layers that it lacks are
    /// read-only in it, which is safe, so only those that the policy asks for count.
    pub(crate) fn fingerprint(&self, policy: &Policy) -> Digest {
        let closed: Vec<_> = self
            .hidden
            .closed()
            .filter(|path| !is_fleeting(path))
            .collect();
        let masked = self.hidden.masked.iter();
        let masked: Vec<_> = masked
            .map(|file| (&file.path, verisim_stage::digest_of(&file.text)))
            .collect();
        let reach = (
            closed,
            masked,
            policy.roots(),
            policy.places().home(),
            &self.hidden.paths,
            &self.sockets,
            &self.devices,
            policy.network().published(),
        );
        let what = (reach, self.memory_bytes, self.processes);
        verisim_stage::digest_of(format!("{} {what:?}", env!("CARGO_PKG_VERSION")).as_bytes())
    }
}

/// Shells and editors make and remove such files in home all day, which is no reason to stop a server.
fn is_fleeting(path: &Path) -> bool {
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    FLEETING_PARTS.iter().any(|part| name.contains(part))
}

fn layers(policy: &Policy) -> Result<Vec<Layer>, Error> {
    let places = policy.places();
    let mounts = verisim_sandbox::mount_points()?;
    let leads_to_cache = |path: &Path| {
        let mut caches = policy.caches().iter();
        caches.any(|cache| cache.anchor().starts_with(path) || cache.covers(path))
    };
    let mut layers: Vec<Layer> = Vec::new();

    let mut inside: Vec<&Path> = policy.roots().iter().map(PathBuf::as_path).collect();
    inside.push(places.workspace());
    inside.sort();
    for root in inside {
        let is_covered = layers
            .iter()
            .any(|outer| root.starts_with(outer.root()) && outer.is_whole());
        // The workspace has a layer to itself, so that the owners of the directories above it do not matter.
        if is_covered && root != places.workspace() {
            continue;
        }
        let is_shared =
            places.temporary().iter().any(|shared| shared == root) || places.home() == Some(root);
        if is_shared || root.parent().is_none() {
            layers.extend(Layer::around_mounts(root, &mounts, &leads_to_cache));
        } else {
            layers.push(Layer::exactly(root, &mounts)?);
        }
    }

    let mut far = far_caches(policy);
    // Under another layer a work tree has none of its own, so that it can be removed.
    let work_trees = verisim_stage::sibling_work_trees(policy).into_iter();
    far.extend(work_trees.filter(|top| policy.zone(top).0 == Zone::Elsewhere));
    let outside = places.temporary().iter().chain(&far);
    for root in outside.map(PathBuf::as_path).chain(places.home()) {
        let is_covered = layers.iter().any(|layer| root.starts_with(layer.root()));
        if policy.zone(root).0 != Zone::Inside || !is_covered {
            layers.extend(Layer::around_mounts(root, &mounts, &leads_to_cache));
        }
    }

    layers.sort_by(|a, b| a.root().cmp(b.root()));
    layers.dedup_by(|a, b| a.root() == b.root());
    Ok(layers)
}

/// The caches that lie under no other layer, such as one that a variable has moved to another disk.
fn far_caches(policy: &Policy) -> Vec<PathBuf> {
    let mut caches: Vec<PathBuf> = policy
        .caches()
        .iter()
        .map(Pattern::anchor)
        .filter(|cache| policy.zone(cache).0 == Zone::Elsewhere)
        .filter_map(real_directory)
        .filter(|cache| cache.parent().is_some())
        .collect();
    caches.sort();
    caches.dedup_by(|inner, outer| inner.starts_with(outer));
    caches
}

/// The character devices that the policy grants, and that exist.
fn devices(policy: &Policy) -> Vec<PathBuf> {
    let mut found = BTreeSet::new();
    for pattern in policy.devices() {
        let mut pending = vec![pattern.anchor().to_path_buf()];
        while let Some(path) = pending.pop() {
            let Ok(info) = path.symlink_metadata() else {
                continue;
            };
            if info.is_dir() && pattern.may_match_below(&path) {
                pending.extend(verisim_store::entries(&path));
            } else if info.file_type().is_char_device() && pattern.covers(&path) {
                found.insert(path);
            }
        }
    }
    found.into_iter().collect()
}
