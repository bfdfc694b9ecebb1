//! Finds and reads one policy file.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use verisim_gate::{Digest, Pattern, Places, PolicyFile, path_text};
use verisim_stage::digest_of;

use crate::error::{Error, ErrorKind};

pub(crate) const POLICY_FILE: &str = ".verisim/policy.yaml";

#[derive(Clone)]
pub(super) struct Source {
    pub(super) path: PathBuf,
    pub(super) digest: Digest,
    pub(super) file: PolicyFile,
    pub(super) trust: Trust,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Trust {
    /// It belongs to a workspace around this one. It still tightens, so `git init` below it lifts nothing.
    Enclosing,
    /// It is the workspace's own, and may have come with a clone.
    Untrusted,
    Trusted,
}

impl Source {
    /// The workspace's own, if it has one.
    pub(super) fn own(places: &Places) -> Result<Option<Self>, Error> {
        let path = places.workspace().join(POLICY_FILE);
        let is_missing = match fs::metadata(&path) {
            Ok(info) if info.is_file() => {
                return Self::read(&path, places, Trust::Untrusted).map(Some);
            }
            Ok(_) => false,
            Err(error) => matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
            ),
        };
        if !is_missing || path.is_symlink() {
            return Err(unusable(format!(
                "{path:?} is not a readable file; make it one, or remove it"
            )));
        }
        let misnamed = path.with_extension("yml");
        if misnamed.exists() {
            return Err(unusable(format!(
                "{misnamed:?} would be ignored; rename it to policy.yaml"
            )));
        }
        Ok(None)
    }

    /// That of a `directory` above the workspace, if it has one that counts.
    pub(super) fn enclosing(directory: &Path, places: &Places) -> Result<Option<Self>, Error> {
        let path = directory.join(POLICY_FILE);
        let Ok(info) = fs::metadata(&path) else {
            return Ok(None);
        };
        // Anybody can put a file in /tmp, so it says nothing about a workspace below. Nor does another user's.
        let is_shared = places.temporary().iter().any(|shared| shared == directory);
        if is_shared || !info.is_file() || info.uid() != rustix::process::geteuid().as_raw() {
            return Ok(None);
        }
        let there = Places::new(
            directory.into(),
            places.home().map(Into::into),
            places.temporary().into(),
            places.variables().into(),
        );
        Self::read(&path, &there, Trust::Enclosing).map(Some)
    }

    pub(super) fn read(path: &Path, places: &Places, trust: Trust) -> Result<Self, Error> {
        let bytes = read_bounded(path).map_err(|error| {
            unusable(format!(
                "cannot read the policy {path:?}: {error}; check its path and permissions"
            ))
            .because(error)
        })?;
        Self::parse(path, &bytes, places, trust)
    }

    pub(super) fn parse(
        path: &Path,
        bytes: &[u8],
        places: &Places,
        trust: Trust,
    ) -> Result<Self, Error> {
        let name = path_text(path);
        let file = PolicyFile::parse(bytes, places)
            .map_err(|error| unusable(format!("{name}, {error}")).because(error))?;
        for pattern in file.guarded() {
            check_leading_slash(pattern, places)
                .map_err(|problem| unusable(format!("{name}: {problem}")))?;
        }
        Ok(Self {
            path: path.into(),
            digest: digest_of(bytes),
            file,
            trust,
        })
    }
}

/// In .gitignore a leading slash means the top of the project. Here that would guard nothing.
pub(super) fn check_leading_slash(pattern: &Pattern, places: &Places) -> Result<(), String> {
    let anchor = pattern.anchor();
    let in_workspace = places
        .workspace()
        .join(anchor.strip_prefix("/").unwrap_or(anchor));
    if anchor.symlink_metadata().is_err() && in_workspace.exists() {
        return Err(format!(
            "{anchor:?} does not exist; for the workspace's own, leave the first `/` out"
        ));
    }
    Ok(())
}

pub(super) fn unusable(problem: String) -> Error {
    Error::new(ErrorKind::Policy, problem)
}

/// One byte more than a policy may have, so that parsing can refuse it.
fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(PolicyFile::BYTES_MAX as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}
