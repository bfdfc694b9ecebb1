//! Finds the changes that a rewind or a dismissal is about. The log has only the word that the person gave.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use crate::change::{Change, Terms};

#[derive(Default)]
pub(crate) struct History {
    /// Oldest first, each with its workspace.
    commits: Vec<(PathBuf, Change)>,
    /// How many commits there were at each mark of a workspace.
    marks: HashMap<(PathBuf, String), usize>,
    /// How many there were before each change committed, or else when it first came up.
    positions: HashMap<String, usize>,
}

impl History {
    pub(crate) fn commit_count(&self) -> usize {
        self.commits.len()
    }

    pub(crate) fn mention(&mut self, id: &str) {
        self.positions
            .entry(id.into())
            .or_insert(self.commits.len());
    }

    pub(crate) fn mark(&mut self, root: PathBuf, name: &str) {
        self.marks.insert((root, name.into()), self.commits.len());
    }

    pub(crate) fn commit(&mut self, root: PathBuf, id: &str, change: Change) {
        self.positions.insert(id.into(), self.commits.len());
        self.commits.push((root, change));
    }

    /// The workspace's commits since a mark or a change, newest first.
    pub(crate) fn since(&self, root: &Path, point: &str) -> Option<Vec<usize>> {
        let mark = self.marks.get(&(root.into(), point.into()));
        let position = *mark.or(self.positions.get(point))?;
        let later = self.commits[position..].iter().rev();
        let own = later.filter(|(place, _)| place == root);
        Some(own.map(|(_, change)| change.name).collect())
    }

    /// The commits that `dismiss` with this word reaches, each with its paths. A path is followed back through its moves.
    pub(crate) fn dismissed(
        &self,
        root: &Path,
        word: &str,
        terms: &Terms,
    ) -> Vec<(usize, Vec<usize>)> {
        for (_, change) in &self.commits {
            if terms.names.value(change.name) == word {
                return vec![(change.name, change.kept.clone())];
            }
        }
        let mut tops = vec![root.join(word)];
        let mut found = Vec::new();
        for (_, change) in self.commits.iter().rev().filter(|(place, _)| place == root) {
            let is_meant = |path: usize, tops: &[PathBuf]| {
                tops.iter()
                    .any(|top| terms.paths.value(path).starts_with(top))
            };
            let mut sources = Vec::new();
            for &(source, target) in &change.moves {
                if is_meant(target, &tops) {
                    sources.push(terms.paths.value(source).clone());
                }
            }
            tops.append(&mut sources);
            let paths = change.effects.iter().map(|effect| effect.path);
            let paths: Vec<usize> = paths.filter(|&path| is_meant(path, &tops)).collect();
            if !paths.is_empty() {
                found.push((change.name, paths));
            }
        }
        found
    }
}
