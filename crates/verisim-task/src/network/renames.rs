//! Keeps a secret sensitive under another name, and tells running tasks of new sensitive files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use verisim_gate::{Change, Digest, Node, NodeKind};
use verisim_stage::Staged;

use super::exposure::Exposure;
use crate::settle::follow_links;
use crate::store::Note;
use crate::{Error, Workspace};

impl Workspace {
    /// The real paths of the files that the task must be seen to open.
    pub(super) fn secrets(&self, life: &str, exposure: &Exposure) -> BTreeSet<PathBuf> {
        let policy = self.policy();
        let added = exposure
            .added
            .iter()
            .filter(|(path, moved)| **moved || policy.is_sensitive(path));
        let added = added
            .map(|(path, _)| follow_links(path))
            .filter(|path| !policy.hides(path));
        let is_thorough =
            exposure.rules.has_untrusted() || policy.limits().sensitive_reads().is_some();
        self.indexed_secrets(life, is_thorough)
            .into_iter()
            .chain(added)
            .collect()
    }

    pub(crate) fn secrets_of(&self, life: &str) -> Result<BTreeSet<PathBuf>, Error> {
        Ok(self.secrets(life, &Exposure::load(self, life)?))
    }

    /// Call it before `change` shows anywhere. A move or a hard link does not open the file, so it is known
    /// by its content. Only a change that `commits` makes a path ordinary again.
    pub(crate) fn follow_secrets(
        &self,
        change: &Staged,
        life: &str,
        commits: bool,
    ) -> Result<(), Error> {
        let exposure = Exposure::load(self, life)?;
        let known = self.secrets(life, &exposure);
        let is_secret = |path: &Path| known.contains(path) || self.policy().is_sensitive(path);
        let content = |node: Option<Node>| {
            node.filter(|node| node.kind == NodeKind::File && node.size > 0)?
                .digest
        };
        let secrets = change.effects().filter(|effect| is_secret(effect.path));
        let contents: BTreeSet<Digest> = secrets
            .filter_map(|effect| content(effect.before))
            .collect();
        let is_moved =
            |digest: &Digest| contents.contains(digest) || exposure.moved_contents.contains(digest);
        let notes = change.effects().filter_map(|effect| {
            let moved = content(effect.after)
                .filter(|new| Some(*new) != content(effect.before) && is_moved(new));
            let is_file = effect
                .after
                .is_some_and(|node| node.kind != NodeKind::Directory);
            let is_named = is_file && self.policy().is_sensitive(effect.path);
            let path = effect.path.into();
            match exposure.added.get(effect.path) {
                None | Some(false) if moved.is_some() => Some(Note::Secret {
                    path,
                    content: moved,
                }),
                None if is_named && !known.contains(effect.path) => Some(Note::Secret {
                    path,
                    content: None,
                }),
                Some(_)
                    if commits
                        && moved.is_none()
                        && !is_named
                        && (!is_file || effect.before.is_none()) =>
                {
                    Some(Note::NoSecret { path })
                }
                _ => None,
            }
        });
        exposure.workspace.add(&notes.collect::<Vec<_>>())?;

        // The budget counts files, not names: what has been read stays so, and nothing else becomes so.
        let was_read = |path: &Path| exposure.read.contains(&self.policy().show(path));
        let read = change
            .effects()
            .filter(|effect| !exposure.read.is_empty() && was_read(effect.path));
        let read: BTreeSet<Digest> = read.filter_map(|effect| content(effect.before)).collect();
        let notes = change.effects().filter_map(|effect| {
            let moved = content(effect.after)
                .filter(|new| Some(*new) != content(effect.before) && is_moved(new))?;
            let is_read = commits && read.contains(&moved);
            (is_read != was_read(effect.path)).then(|| Note::Holds {
                file: self.policy().show(effect.path),
                is_read,
            })
        });
        exposure.task.add(&notes.collect::<Vec<_>>())
    }
}
