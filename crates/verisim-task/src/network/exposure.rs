//! What a task may reach and what it has read, kept up to date with its other commands and with the user.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use verisim_gate::{Digest, NetworkRules, Policy};

use crate::store::{Note, Notes, Reading};
use crate::{Error, Workspace};

/// Host rules, each with whether it is trusted.
pub(super) type Granted = BTreeMap<String, bool>;

pub(super) struct Exposure {
    pub(super) task: Notes,
    pub(super) workspace: Notes,
    pub(super) for_task: Granted,
    pub(super) for_good: Granted,
    /// The policy's rules and the grants.
    pub(super) rules: NetworkRules,
    /// The present names of the files that have been read, and how many files those were.
    pub(super) read: BTreeSet<String>,
    pub(super) spent: u64,
    /// The first read since the network was last opened.
    pub(super) closed_by: Option<Reading>,
    /// Paths that commits have made sensitive, each with whether it has a secret's content.
    pub(super) added: BTreeMap<PathBuf, bool>,
    pub(super) moved_contents: BTreeSet<Digest>,
}

impl Exposure {
    pub(super) fn load(workspace: &Workspace, life: &str) -> Result<Self, Error> {
        let (for_task, for_good, read, closed_by, added, moved_contents) = Default::default();
        let mut exposure = Self {
            task: Notes::new(workspace.state.of_life(life, "notes")),
            workspace: Notes::new(workspace.state.workspace_notes(workspace.root())),
            rules: workspace.policy().network().clone(),
            for_task,
            for_good,
            read,
            spent: 0,
            closed_by,
            added,
            moved_contents,
        };
        exposure.refresh(workspace.policy()).map(|()| exposure)
    }

    pub(super) fn refresh(&mut self, policy: &Policy) -> Result<(), Error> {
        let lasting = self.workspace.news()?.into_iter().map(|note| (note, true));
        let news: Vec<_> = lasting
            .chain(self.task.news()?.into_iter().map(|note| (note, false)))
            .collect();
        let regrants = news
            .iter()
            .any(|(note, _)| matches!(note, Note::Grant { .. } | Note::Revoke { .. }));
        news.into_iter()
            .for_each(|(note, lasts)| self.take(note, lasts));
        if regrants {
            let mut policy = policy.clone();
            for (hosts, &trusted) in self.for_task.iter().chain(&self.for_good) {
                let grant = if trusted {
                    Policy::trust_host
                } else {
                    Policy::allow_host
                };
                hosts
                    .parse()
                    .into_iter()
                    .for_each(|rule| grant(&mut policy, rule));
            }
            self.rules = policy.network().clone();
        }
        Ok(())
    }

    fn take(&mut self, note: Note, lasts: bool) {
        let granted = if lasts {
            &mut self.for_good
        } else {
            &mut self.for_task
        };
        match note {
            Note::Grant { hosts, trusted } => _ = granted.insert(hosts, trusted),
            Note::Revoke { hosts } => _ = granted.remove(&hosts),
            Note::Read(reading) => {
                self.spent += u64::from(self.read.insert(reading.file.clone()));
                self.closed_by.get_or_insert(reading);
            }
            Note::Holds {
                file,
                is_read: true,
            } => _ = self.read.insert(file),
            Note::Holds { file, .. } => _ = self.read.remove(&file),
            Note::Reopen => self.closed_by = None,
            Note::Secret { path, content } => {
                self.added.insert(path.to_path(), content.is_some());
                self.moved_contents.extend(content);
            }
            Note::NoSecret { path } => _ = self.added.remove(&path.to_path()),
        }
    }
}
