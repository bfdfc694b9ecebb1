//! Finds the directories of a Jujutsu workspace, and the commits that have lately stood for its files.

use std::path::{Path, PathBuf};

use super::operations::Log;
use super::protobuf::Message;
use crate::git::{Location, ObjectId, follow, resolved};
use crate::view::Outlook;

/// One command line may take several operations between saving a file and removing it.
const RECENT_OPERATIONS_MAX: usize = 8;
const CHECKOUT_NAME_FIELD: u64 = 3;

pub(crate) struct Workspace {
    /// The workspace's own `.jj`.
    pub(crate) directory: PathBuf,
    /// The `.jj/repo` that it uses, which is another's after `jj workspace add`.
    pub(crate) repository: PathBuf,
}

impl Workspace {
    /// The workspace that has `top` as its top.
    pub(crate) fn at(view: Outlook<'_>, top: &Path) -> Option<Self> {
        let directory = top.join(".jj");
        let own = directory.join("repo");
        if !view.exists(&own) {
            return None;
        }
        let repository = match view.read(&own) {
            Some(text) => follow(&directory, &text),
            None => own,
        };
        Some(Self {
            directory: resolved(&directory),
            repository: resolved(&repository),
        })
    }

    /// The git repository that has the commits.
    pub(crate) fn git(&self, view: Outlook<'_>) -> Option<Location> {
        let store = self.repository.join("store");
        let target = view.read(&store.join("git_target"))?;
        Location::at(view, &resolved(&follow(&store, &target)))
    }

    /// The commit that stands for the files, and those that did before it.
    pub(crate) fn recent_working_copies(&self, view: Outlook<'_>) -> Vec<ObjectId> {
        let Some(name) = self.name(view) else {
            return Vec::new();
        };
        let log = Log {
            view,
            repository: &self.repository,
        };
        let operations = log.walk_from(log.heads()).take(RECENT_OPERATIONS_MAX);
        operations
            .filter_map(|operation| log.working_copy(&operation, &name))
            .collect()
    }

    fn name(&self, view: Outlook<'_>) -> Option<Vec<u8>> {
        let checkout = view.read(&self.directory.join("working_copy/checkout"))?;
        Some(Message::parse(&checkout)?.get(CHECKOUT_NAME_FIELD)?.into())
    }
}
