//! What a task may reach and what it has read, kept up to date with its other commands and with the user.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use verisim_gate::{Access, Digest, NetworkRules, Policy, Target};
use verisim_store::{Error, Note, Notes, SecretRead, TaskId};

use crate::runner::Runner;

/// Further hosts are among the effects only.
const REFUSALS_MAX: usize = 100;

/// What a person has granted, for a task or for good.
#[derive(Debug)]
pub struct Granted {
    /// Where that is written down.
    pub notes: Notes,
    /// Host rules, each with how far it goes.
    pub hosts: BTreeMap<String, Level>,
}

/// How far a grant goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// Reading, until the task reads a secret.
    ReadOnly,
    /// Anything, until then.
    Allowed,
    /// Anything, whatever it has read.
    Trusted,
}

/// The sum of a task's notes and its workspace's.
#[derive(Debug)]
pub struct Exposure {
    /// What ends with the task.
    pub task: Granted,
    /// What holds for every task in the workspace.
    pub workspace: Granted,
    /// What holds in every workspace.
    pub user: Granted,
    /// The hosts that the task has asked for in vain, in order.
    pub(super) refused: Vec<String>,
    /// The first read of a secret since the network was last opened.
    pub(super) first_read: Option<SecretRead>,
    /// The searches since then that have opened a secret and are not cleared, by their ids.
    searches: BTreeMap<String, SecretRead>,
    /// The policy's rules and the grants.
    pub(super) rules: NetworkRules,
    /// The present names of the files that have been read.
    pub(super) read: BTreeSet<String>,
    /// How many files those were.
    pub(super) spent: u64,
    /// Paths that commits have made sensitive, each with whether it has a secret's content.
    pub(super) added: BTreeMap<PathBuf, bool>,
    pub(super) moved_contents: BTreeSet<Digest>,
}

impl Exposure {
    /// Reads the notes.
    pub fn load(runner: &Runner, task: &TaskId) -> Result<Self, Error> {
        let granted = |notes| Granted {
            notes,
            hosts: BTreeMap::new(),
        };
        let mut exposure = Self {
            task: granted(runner.store.task_notes(task)),
            workspace: granted(runner.store.workspace_notes(runner.root())),
            user: granted(runner.store.user_notes()),
            refused: Vec::new(),
            first_read: None,
            searches: BTreeMap::new(),
            rules: runner.policy.network().clone(),
            read: BTreeSet::new(),
            spent: 0,
            added: BTreeMap::new(),
            moved_contents: BTreeSet::new(),
        };
        exposure.refresh(&runner.policy)?;
        Ok(exposure)
    }

    /// The read for which only trusted hosts are reachable, if there is one.
    pub fn closed_by(&self) -> Option<&SecretRead> {
        self.first_read.as_ref().or(self.searches.values().next())
    }

    /// Whether reading a secret would close a host, or count against a budget.
    pub(crate) fn reads_matter(&self, policy: &Policy) -> bool {
        self.rules.has_untrusted() || policy.limits().sensitive_reads().is_some()
    }

    /// The hosts that the task has asked for, and that are still not granted.
    pub fn refused(&self) -> Vec<&str> {
        let is_refused = |host: &&str| {
            let target = host.parse::<Target>();
            target.is_ok_and(|target| self.rules.access(&target, false) == Access::NotGranted)
        };
        // Parallel connections may each have noted it.
        let mut seen = std::collections::HashSet::new();
        self.refused
            .iter()
            .map(String::as_str)
            .filter(|host| is_refused(host) && seen.insert(*host))
            .collect()
    }

    /// Lets `status` offer the grant. The refusal stands whether or not that works.
    pub(super) fn note_refusal(&mut self, target: &Target) {
        let host = target.to_string();
        if self.refused.len() < REFUSALS_MAX && !self.refused.contains(&host) {
            let _ = self.task.notes.add(&[Note::Refused { host }]);
        }
    }

    /// Takes in what has been noted since.
    pub(super) fn refresh(&mut self, policy: &Policy) -> Result<(), Error> {
        let mut news = self.user.news()?;
        news.extend(self.workspace.news()?);
        news.extend(self.task.news()?);
        let mut grants_changed = false;
        for note in news {
            match note {
                Note::Grant { .. } | Note::GrantReadOnly { .. } | Note::Revoke { .. } => {
                    grants_changed = true
                }
                Note::Read(read) => {
                    self.spent += u64::from(self.read.insert(read.file.clone()));
                    self.first_read.get_or_insert(read);
                }
                Note::Holds {
                    file,
                    is_read: true,
                } => _ = self.read.insert(file),
                Note::Holds {
                    file,
                    is_read: false,
                } => _ = self.read.remove(&file),
                Note::Refused { host } => self.refused.push(host),
                Note::Decided { .. } | Note::Push(_) => {}
                Note::Search { id, read } => _ = self.searches.insert(id, read),
                Note::SearchCleared { id } => _ = self.searches.remove(&id),
                Note::Reopen => {
                    self.first_read = None;
                    self.searches.clear();
                }
                Note::Secret { path, content } => {
                    self.added.insert(path.to_path(), content.is_some());
                    self.moved_contents.extend(content);
                }
                Note::NoSecret { path } => _ = self.added.remove(&path.to_path()),
            }
        }
        if grants_changed {
            self.rules = self.rules_with_grants(policy.clone());
        }
        Ok(())
    }

    fn rules_with_grants(&self, mut policy: Policy) -> NetworkRules {
        let granted = [&self.task, &self.workspace, &self.user];
        for (hosts, level) in granted.into_iter().flat_map(|granted| &granted.hosts) {
            let Ok(rule) = hosts.parse() else { continue };
            match level {
                Level::ReadOnly => policy.allow_reading_host(rule),
                Level::Allowed => policy.allow_host(rule),
                Level::Trusted => policy.trust_host(rule),
            }
        }
        policy.network().clone()
    }
}

impl Granted {
    /// The new notes, whose grants it has taken in.
    fn news(&mut self) -> Result<Vec<Note>, Error> {
        let news = self.notes.news()?;
        for note in &news {
            match note {
                Note::Grant { hosts, trusted } => {
                    let level = if *trusted {
                        Level::Trusted
                    } else {
                        Level::Allowed
                    };
                    self.hosts.insert(hosts.clone(), level);
                }
                Note::GrantReadOnly { hosts } => {
                    _ = self.hosts.insert(hosts.clone(), Level::ReadOnly)
                }
                Note::Revoke { hosts } => _ = self.hosts.remove(hosts),
                _ => {}
            }
        }
        Ok(news)
    }
}
