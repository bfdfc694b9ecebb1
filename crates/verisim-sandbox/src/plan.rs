//! Works out everything that init needs, and writes it in the order in which `init::plan` reads it.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::MemfdFlags;

use crate::seccomp::Notices;
use crate::sockets::{self, Grant};
use crate::veils::{self, Veils};
use crate::{Error, Host, Layer, Limits, Spec, Step, Veil, host, seccomp, split};

/// Stands for a number that is not given. A path that is not given is empty.
pub(crate) const NONE: u64 = u64::MAX;

/// Numbers, C strings, and lists that begin with their length.
#[derive(Default)]
pub(crate) struct Orders(Vec<u8>);

/// What to mount at `target`: a layer, the part of one that lies `within` it, or else the real entry.
struct Attachment {
    target: PathBuf,
    layer: Option<usize>,
    within: PathBuf,
}

/// A path, and what to show there if not nothing: a directory for the sockets that are granted below, or a file.
type Hidden = (PathBuf, Option<PathBuf>);

/// The name of a layer's upper directory within the scratch directory.
pub(crate) fn upper_name(layer: usize) -> String {
    layer.to_string()
}

impl Orders {
    pub(crate) fn new(
        spec: &Spec,
        host: Host,
        rlimits: Limits,
        in_memory: bool,
    ) -> Result<Self, Error> {
        let grants = sockets::grants(spec);
        let veils = Veils::of(spec);
        let attachments = attachments(spec, &grants)?;
        let (mut hidden, mut device_files) = hidden(spec, host, &grants);
        let mut covers = Vec::new();
        for (path, veil) in veils.mounted {
            let mut cover = None;
            if let Veil::Text(text) = veil {
                let file = PathBuf::from(format!("/dev/.veil-{}", covers.len()));
                covers.push((cover.insert(file).clone(), OsStr::from_bytes(text)));
            }
            hidden.push((path.clone(), cover));
        }
        let mut devices = spec.devices.clone();
        devices.retain(|path| !is_in_every_sandbox(path));
        device_files.extend_from_slice(&devices);
        let size = spec
            .limits
            .memory_bytes
            .map(|bytes| format!(",size={bytes}"))
            .unwrap_or_default();

        let mut orders = Self::default();
        orders.text(&spec.scratch)?.number(in_memory.into());
        orders.list(spec.layers.iter().enumerate(), |orders, (index, layer)| {
            let lower = if layer.split {
                stand_in_name(index)
            } else {
                layer.root.clone()
            };
            orders
                .text(&layer.root)?
                .text(lower)?
                .text(upper_name(index))?
                .text(format!("work-{index}"))?
                .text(layer.below.clone().unwrap_or_default())?
                .number(layer.is_around_what_is_below().into())
                .text(format!("veil-{index}"))?;
            orders.list(veils.in_layers[index].iter(), |orders, (path, veil)| {
                let (kind, content) = match veil {
                    None => (veils::DIRECTORY, &[][..]),
                    Some(Veil::Absent) => (veils::WHITEOUT, &[][..]),
                    Some(Veil::Empty) => (veils::OPAQUE, &[][..]),
                    Some(Veil::Text(text)) => (veils::FILE, &text[..]),
                };
                orders
                    .text(path)?
                    .number(kind)
                    .text(OsStr::from_bytes(content))
            })?;
            Ok(orders)
        })?;
        orders.list(attachments.iter(), |orders, one| {
            orders
                .text(&one.target)?
                .number(one.layer.map_or(NONE, |layer| layer as u64))
                .text(&one.within)
        })?;
        orders.list(
            device_directories(spec, &device_files).into_iter(),
            Self::text,
        )?;
        orders.list(device_files.iter(), Self::text)?;
        orders.list(covers.into_iter(), |orders, (path, content)| {
            orders.text(path)?.text(content)
        })?;
        orders.list(hidden.into_iter(), |orders, (path, cover)| {
            orders.text(path)?.text(cover.unwrap_or_default())
        })?;
        orders.list(spec.blank.iter(), Self::text)?;
        orders.list(grants.iter(), |orders, grant| {
            orders.text(&grant.source)?.text(&grant.target)
        })?;
        orders.list(devices.iter(), |orders, path| orders.text(path)?.text(path))?;
        orders.text(format!("mode=1777{size}"))?;
        orders
            .number(rlimits.memory_bytes.unwrap_or(NONE))
            .number(rlimits.processes.unwrap_or(NONE));
        orders.number(host.landlock_abi as u64);
        let programs = Notices::ALL.into_iter().map(seccomp::program);
        for program in programs.chain([seccomp::program_without_notices()]) {
            orders.list(program.into_iter(), |orders, step| {
                Ok(orders
                    .number(step.code.into())
                    .number(step.jt.into())
                    .number(step.jf.into())
                    .number(step.k.into()))
            })?;
        }
        orders.text(spec.enclosed.clone().unwrap_or_default())?;
        #[cfg(test)]
        orders
            .number(spec.without.read_only_root.into())
            .number(spec.without.landlock.into());
        Ok(orders)
    }

    pub(crate) fn to_file(&self) -> io::Result<File> {
        let mut file = File::from(rustix::fs::memfd_create(c"orders", MemfdFlags::CLOEXEC)?);
        file.write_all(&self.0).map(|()| file)
    }

    /// The path that init names by its `offset` when a step fails.
    pub(crate) fn path_at(&self, offset: usize) -> Option<PathBuf> {
        Some(
            OsStr::from_bytes(
                CStr::from_bytes_until_nul(self.0.get(offset..)?)
                    .ok()?
                    .to_bytes(),
            )
            .into(),
        )
    }

    fn number(&mut self, number: u64) -> &mut Self {
        self.0.extend(number.to_ne_bytes());
        self
    }

    fn text(&mut self, text: impl AsRef<OsStr>) -> Result<&mut Self, Error> {
        let bytes = text.as_ref().as_bytes();
        if bytes.contains(&0) {
            return Err(Error::NulByte);
        }
        self.0.extend(bytes.iter().chain(&[0]));
        Ok(self)
    }

    fn list<T>(
        &mut self,
        mut items: impl ExactSizeIterator<Item = T>,
        write: impl Fn(&mut Self, T) -> Result<&mut Self, Error>,
    ) -> Result<(), Error> {
        self.number(items.len() as u64);
        items.try_for_each(|item| write(self, item).map(drop))
    }
}

impl Layer {
    /// The kernel refuses two lower directories of which one holds the other.
    fn is_around_what_is_below(&self) -> bool {
        !self.split
            && self
                .below
                .as_ref()
                .is_some_and(|below| below.starts_with(&self.root))
    }
}

fn is_in_every_sandbox(device: &Path) -> bool {
    let own = [
        "null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm", "fd", "stdin",
        "stdout", "stderr",
    ];
    own.iter()
        .any(|name| device.starts_with(Path::new("/dev").join(name)))
}

/// Relative to the scratch directory.
fn stand_in_name(layer: usize) -> PathBuf {
    format!("stand-in-{layer}").into()
}

/// Outermost first, so that each finds its mount point. Stand-ins are made on the way.
fn attachments(spec: &Spec, grants: &[Grant]) -> Result<Vec<Attachment>, Error> {
    let whole = |target: PathBuf, layer| Attachment {
        target,
        layer,
        within: PathBuf::new(),
    };
    let mut all = Vec::new();
    for (index, layer) in spec.layers.iter().enumerate() {
        all.push(whole(layer.root.clone(), Some(index)));
        if layer.split {
            let stand_in = spec.scratch.join(stand_in_name(index));
            let bound = split::imitate(&layer.root, &stand_in, &spec.layers).map_err(|source| {
                Error::Setup {
                    step: Step::Scratch,
                    path: Some(layer.root.clone()),
                    source,
                }
            })?;
            sockets::add_mount_points(grants, &layer.root, &stand_in);
            let is_veiled = |path: &PathBuf| spec.veils.iter().any(|(veiled, _)| veiled == path);
            let shown = bound.into_iter().filter(|path| !is_veiled(path));
            all.extend(shown.map(|path| whole(path, None)));
        }
        if let Some(parts) = &layer.only {
            all.push(whole(layer.root.clone(), None));
            all.extend(parts.iter().map(|within| Attachment {
                target: layer.root.join(within),
                layer: Some(index),
                within: within.clone(),
            }));
        }
    }
    all.sort_by(|one, other| one.target.cmp(&other.target));
    Ok(all)
}

fn device_directories<'a>(spec: &'a Spec, files: &'a [PathBuf]) -> Vec<&'a Path> {
    let ancestors = spec
        .layers
        .iter()
        .map(|layer| &layer.root)
        .chain(&spec.enclosed)
        .flat_map(|root| root.ancestors());
    let ancestors = ancestors.chain(files.iter().flat_map(|file| file.ancestors().skip(1)));
    let mut below: Vec<&Path> = ancestors.filter(|path| path.starts_with("/dev")).collect();
    below.sort();
    below
}

/// Also returns the mount points that the covers need.
fn hidden(spec: &Spec, host: Host, grants: &[Grant]) -> (Vec<Hidden>, Vec<PathBuf>) {
    let mut sockets = if host.landlock_guards_sockets() {
        Vec::new()
    } else {
        host::sockets()
    };
    // Through an overlay a socket is another inode, to which nothing is bound.
    let overlaid = || {
        spec.layers
            .iter()
            .filter(|layer| !layer.split && layer.only.is_none())
    };
    sockets.retain(|path| !overlaid().any(|layer| path.starts_with(&layer.root)));
    let (mut hidden, mut points) = (Vec::new(), Vec::new());
    for path in spec.hidden.iter().chain(&sockets).chain([&spec.scratch]) {
        let mut cover = None;
        for relative in sockets::within(grants, path) {
            points.push(
                cover
                    .insert(PathBuf::from(format!("/dev/.hidden-{}", hidden.len())))
                    .join(relative),
            );
        }
        hidden.push((path.clone(), cover));
    }
    (hidden, points)
}
