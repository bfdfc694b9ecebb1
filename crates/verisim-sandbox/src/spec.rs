//! What a sandbox shows, hides and allows.

use std::path::{Path, PathBuf};

/// A directory of the user's alone that every sandbox has, and that ends with it.
pub const RUNTIME_DIRECTORY: &std::ffi::CStr = c"/dev/shm/.runtime";

/// The description of a sandbox. All paths are absolute and free of symbolic links.
#[derive(Clone, Debug)]
pub struct Spec {
    pub(crate) scratch: PathBuf,
    pub(crate) layers: Vec<Layer>,
    pub(crate) hidden: Vec<PathBuf>,
    pub(crate) blank: Vec<PathBuf>,
    pub(crate) veils: Vec<(PathBuf, Veil)>,
    pub(crate) sockets: Vec<PathBuf>,
    pub(crate) devices: Vec<PathBuf>,
    pub(crate) limits: Limits,
    /// The writable directory of an [`Enclosure`](crate::Enclosure), which alone sets it.
    pub(crate) enclosed: Option<PathBuf>,
    #[cfg(test)]
    pub(crate) without: crate::weakened::Without,
}

impl Spec {
    /// A sandbox that keeps its writes under `scratch`, an empty private directory.
    pub fn new(scratch: impl Into<PathBuf>) -> Self {
        Self {
            scratch: scratch.into(),
            layers: Vec::new(),
            hidden: Vec::new(),
            blank: Vec::new(),
            veils: Vec::new(),
            sockets: Vec::new(),
            devices: Vec::new(),
            limits: Limits::default(),
            enclosed: None,
            #[cfg(test)]
            without: Default::default(),
        }
    }

    /// Adds copy-on-write layers. A layer is known afterwards by its position.
    #[must_use]
    pub fn layers(mut self, layers: impl IntoIterator<Item = Layer>) -> Self {
        self.layers.extend(layers);
        self
    }

    /// Shows these directories as empty and these files as unreadable. Missing ones are passed over.
    #[must_use]
    pub fn hide(mut self, paths: impl IntoIterator<Item = PathBuf>) -> Self {
        self.hidden.extend(paths);
        self
    }

    /// Shows these files as empty, and these directories as empty and writable until the sandbox ends.
    #[must_use]
    pub fn blank(mut self, paths: impl IntoIterator<Item = PathBuf>) -> Self {
        self.blank.extend(paths);
        self
    }

    /// Shows these paths otherwise than they are. Under a layer they can be written all the same, and cost no mount.
    /// Elsewhere one that is to be absent or empty is [hidden](Spec::hide).
    #[must_use]
    pub fn veil(mut self, paths: impl IntoIterator<Item = (PathBuf, Veil)>) -> Self {
        self.veils.extend(paths);
        self
    }

    /// Lets commands open these character devices under /dev. Those that every sandbox has are passed over.
    #[must_use]
    pub fn devices(mut self, paths: impl IntoIterator<Item = PathBuf>) -> Self {
        self.devices.extend(paths);
        self
    }

    /// Lets commands connect to these Unix sockets of the host, even in hidden directories. The paths may
    /// have symbolic links. Missing ones are passed over, and so is a socket that is bound anew later.
    #[must_use]
    pub fn sockets(mut self, paths: impl IntoIterator<Item = PathBuf>) -> Self {
        self.sockets.extend(paths);
        self
    }

    /// Bounds memory and processes.
    #[must_use]
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }
}

/// What a sandbox shows in the place of a path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Veil {
    /// Nothing.
    Absent,
    /// An empty directory. Before Linux 6.6, nothing.
    Empty,
    /// A file with this content, which has no zero byte.
    Text(Vec<u8>),
}

/// A directory whose changes go to the stage and leave the real one untouched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layer {
    pub(crate) root: PathBuf,
    /// The kernel refuses an overlay over mounts, so a split layer lies over a stand-in for `root`.
    pub(crate) split: bool,
    /// The only parts, relative to `root`, that are seen through the layer.
    pub(crate) only: Option<Vec<PathBuf>>,
    /// A directory whose files show where `root` has none.
    pub(crate) below: Option<PathBuf>,
}

impl Layer {
    /// A layer over the whole of `root`, which has no mounts below it.
    pub fn whole(root: impl Into<PathBuf>) -> Self {
        Self {
            root: root.into(),
            split: false,
            only: None,
            below: None,
        }
    }

    /// Shows `root` as it really is, read-only, and only these `parts` of it through a layer. A tree is read
    /// much faster without one. The parts are relative to `root`, and missing ones are passed over.
    pub fn only_over(root: impl Into<PathBuf>, parts: Vec<PathBuf>) -> Self {
        Self {
            only: Some(parts),
            ..Self::whole(root)
        }
    }

    /// Also shows the files of `directory`, wherever the root has none of the same name.
    pub fn lay_over(&mut self, directory: PathBuf) {
        self.below = Some(directory);
    }

    /// Whether it has been [laid over](Layer::lay_over) another directory.
    pub fn lies_over_another(&self) -> bool {
        self.below.is_some()
    }

    /// Whether everything below the root can be changed through this layer.
    pub fn is_whole(&self) -> bool {
        !self.split && self.only.is_none()
    }

    /// The directory that this layer covers.
    pub fn root(&self) -> &Path {
        &self.root
    }
}

/// Bounds on all processes of a sandbox.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    pub(crate) memory_bytes: Option<u64>,
    pub(crate) processes: Option<u64>,
}

impl Limits {
    /// `None` leaves a resource unbounded. Threads count as processes.
    pub fn new(memory_bytes: Option<u64>, processes: Option<u64>) -> Self {
        Self {
            memory_bytes,
            processes,
        }
    }
}
