//! Works out where the host's granted Unix sockets must be mounted to be reachable inside.

use std::fs::{self, File};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use crate::Spec;

/// A granted socket, and one path under which commands find it.
pub(crate) struct Grant {
    pub(crate) source: PathBuf,
    pub(crate) target: PathBuf,
}

/// What is missing or is no socket is passed over.
pub(crate) fn grants(spec: &Spec) -> Vec<Grant> {
    let mut grants = Vec::new();
    for written in &spec.sockets {
        let Ok(source) = written.canonicalize() else {
            continue;
        };
        let is_socket = source
            .metadata()
            .is_ok_and(|info| info.file_type().is_socket());
        if !is_socket || source.starts_with(&spec.scratch) {
            continue;
        }
        // A link in a hidden directory cannot be followed inside, so the socket takes its place.
        let link = written.parent().zip(written.file_name());
        let link =
            link.and_then(|(directory, name)| Some(directory.canonicalize().ok()?.join(name)));
        let is_hidden = |link: &PathBuf| {
            spec.hidden
                .iter()
                .any(|hidden| below(link, hidden).is_some())
        };
        for target in link.filter(is_hidden).into_iter().chain([source.clone()]) {
            if grants.iter().all(|known: &Grant| known.target != target) {
                grants.push(Grant {
                    source: source.clone(),
                    target,
                });
            }
        }
    }
    grants
}

/// Where the grants lie in `directory`.
pub(crate) fn within<'a>(
    grants: &'a [Grant],
    directory: &'a Path,
) -> impl Iterator<Item = &'a Path> {
    grants
        .iter()
        .filter_map(move |grant| below(&grant.target, directory))
}

/// A stand-in shows no sockets, so it needs files to mount them on. If that fails they are not shown.
pub(crate) fn add_mount_points(grants: &[Grant], root: &Path, stand_in: &Path) {
    for point in within(grants, root).map(|relative| stand_in.join(relative)) {
        let _ = point
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| File::create_new(&point));
    }
}

fn below<'a>(path: &'a Path, directory: &Path) -> Option<&'a Path> {
    path.strip_prefix(directory)
        .ok()
        .filter(|relative| !relative.as_os_str().is_empty())
}
