//! Which program a name leads to.

use std::io;
use std::path::{Path, PathBuf};

use super::Walk;
use super::reach::is_virtual;
use crate::FileType;

const PROGRAM_DIRECTORIES: [&str; 2] = ["/usr/bin", "/bin"];
const SYSTEM_DIRECTORIES: [&str; 5] = ["/usr", "/bin", "/lib", "/lib64", "/opt"];

/// What is at a place where a program is looked for.
#[derive(PartialEq, Eq)]
enum Found {
    System,
    /// A program of the user's, which the agent cannot have put there.
    Foreign,
    Doubtful,
}

impl Walk<'_> {
    /// Whether bash would start the system's own program for `name`.
    pub(crate) fn is_system_program(&mut self, name: &str) -> bool {
        if name.contains('/') {
            return self.program_at(name.as_ref()) == Some(Found::System);
        }
        let search = self.variable("PATH").unwrap_or_default();
        self.spend(search.len() / 4)
            && self.search(search.split(':').map(PathBuf::from), name) == Some(Found::System)
    }

    /// Whether the shell itself is not the agent's. It is looked for on the first `PATH`, whatever steps export.
    pub(super) fn is_bash_intact(&self) -> bool {
        let search = self.start.inherited("PATH").map(std::env::split_paths);
        search.and_then(|entries| self.search(entries, "bash")) != Some(Found::Doubtful)
    }

    pub(super) fn is_system_library(&self, directory: &Path) -> bool {
        // The loader expands `$ORIGIN` and its like.
        !directory.as_os_str().as_encoded_bytes().contains(&b'$')
            && is_system(directory)
            && self
                .start
                .resolve(directory, true)
                .is_ok_and(|(real, _)| is_system(&real) && !self.grammar.is_writable(&real))
    }

    fn search(&self, mut entries: impl Iterator<Item = PathBuf>, name: &str) -> Option<Found> {
        entries.find_map(|entry| self.program_at(&entry.join(name)))
    }

    /// `None` if there is surely nothing at `candidate`.
    fn program_at(&self, candidate: &Path) -> Option<Found> {
        let (state, grammar) = (&self.files.state, self.grammar);
        let (mut is_intact, mut is_seen) = (true, candidate.is_absolute());
        let found = state.trace(candidate, true, &mut |path, node| {
            is_seen &= !is_virtual(path);
            // Only a link or the program itself can redirect the name.
            is_intact &= node.is_none_or(|node| node.is_directory())
                || !(state.has_changed(path) || grammar.is_writable(path) || grammar.hides(path));
        });
        match found {
            Ok((real, Some(node)))
                if is_seen
                    && is_intact
                    && node.file_type() == FileType::File
                    && node.permits(1) =>
            {
                let is_listed = candidate
                    .parent()
                    .is_some_and(|parent| PROGRAM_DIRECTORIES.map(Path::new).contains(&parent));
                // Busybox's programs take other options.
                Some(
                    if is_listed && is_system(&real) && !real.ends_with("busybox") {
                        Found::System
                    } else {
                        Found::Foreign
                    },
                )
            }
            Ok((_, None)) if is_seen => None,
            Err(error) if is_seen && error.kind() == io::ErrorKind::PermissionDenied => None,
            _ => Some(Found::Doubtful),
        }
    }
}

fn is_system(path: &Path) -> bool {
    SYSTEM_DIRECTORIES
        .iter()
        .any(|directory| path.starts_with(directory))
}
