//! All that an inspection finds.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use verisim_gate::{Concern, Digest, Fact, Origin};
use verisim_loss::Lines;

use super::provenance::{NewMark, Provenance};

#[derive(Default)]
pub(super) struct Notes {
    pub(super) facts: Vec<Fact>,
    /// The paths of the change that hold content of the user's afterwards.
    pub(super) origins: HashMap<PathBuf, Origin>,
    /// During the checks, the marks for paths that the change does not write.
    pub(super) marks: Vec<NewMark>,
    /// The paths whose old content a repository has afterwards.
    pub(super) saved: HashSet<PathBuf>,
    /// The paths whose old content is at another path afterwards. All else that is the user's is kept.
    pub(super) moved: HashSet<PathBuf>,
    /// The paths to which something of the user's has moved from among build output. It is not the task's own there.
    pub(super) carried: HashSet<PathBuf>,
}

impl Notes {
    pub(super) fn add_fact(&mut self, path: &Path, concern: Concern) {
        self.facts.push(Fact {
            path: path.into(),
            concern,
        });
    }

    /// Lets a loss commit that may be meant. The user is told `what` has left the file, and how to get it back.
    pub(super) fn tell(&mut self, path: &Path, what: String) {
        self.add_fact(path, Concern::MayBeLost(what));
    }

    pub(super) fn has_mark(&self, path: &Path) -> bool {
        self.marks.iter().any(|mark| mark.path == path)
    }

    /// Notes that a file keeps the user's content, unless content from another has already been followed to it.
    pub(super) fn keep_origin(&mut self, path: &Path, origin: Origin) {
        self.origins.entry(path.into()).or_insert(origin);
    }

    /// Notes that `lines` of the user's have moved to a file of the change, from content that git knows as `blob`.
    pub(super) fn move_lines_to(&mut self, path: &Path, lines: &Lines, blob: Option<String>) {
        let mut sample = match self.origins.remove(path) {
            Some(own) => own.sample,
            None => Vec::new(),
        };
        // A file that has unsaved lines already answers for both, and no one blob stands for those.
        let blob = if sample.is_empty() { blob } else { None };
        sample.extend(lines.sample());
        self.origins.insert(path.into(), Origin::new(blob, sample));
    }

    /// Notes that a file which the change leaves alone now has the only copy of `lines`.
    /// That matters if the task wrote it, and so could delete it as its own.
    pub(super) fn move_lines_to_untouched(
        &mut self,
        path: &Path,
        digest: Digest,
        lines: &Lines,
        provenance: &dyn Provenance,
    ) {
        let Some(stored) = provenance.mark_at(path, digest) else {
            return;
        };
        let noted = match self.marks.iter().position(|mark| mark.path == path) {
            Some(index) => self.marks.remove(index).origin,
            None => None,
        };
        let mut origin = noted.or(stored.origin).unwrap_or_default();
        origin.blob = None;
        origin.is_agents = false;
        // Without lines it has all of another file, and all of it is the user's.
        if lines.is_empty() {
            origin.sample.clear();
        }
        origin.sample.extend(lines.sample());
        self.marks.push(NewMark {
            path: path.into(),
            digest: Some(digest),
            origin: Some(origin),
        });
    }
}
