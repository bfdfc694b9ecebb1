//! What every command of a workspace needs.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use verisim_gate::{Digest, Policy};
use verisim_store::Store;

use crate::error::Error;
use crate::hidden::Hidden;
use crate::paths::follow_links;
use crate::spares::Spares;

/// One workspace's policy and state. Clones are cheap, and share their spare sandboxes.
#[derive(Clone, Debug)]
pub struct Runner {
    /// The policy as its files have it. See also [`Runner::current_policy`].
    pub policy: Arc<Policy>,
    /// Identifies that policy.
    pub policy_digest: Digest,
    /// The state directory.
    pub store: Store,
    /// Where commands start, unless their task is elsewhere.
    pub start: PathBuf,
    /// The task's name, if it has one.
    pub task_name: Option<String>,
    pub(crate) spares: Arc<Spares>,
}

impl Runner {
    /// A runner with no sandbox begun yet.
    pub fn new(
        policy: Arc<Policy>,
        policy_digest: Digest,
        store: Store,
        start: PathBuf,
        task_name: Option<String>,
    ) -> Self {
        Self {
            policy,
            policy_digest,
            store,
            start,
            task_name,
            spares: Arc::default(),
        }
    }

    /// The workspace's directory.
    pub fn root(&self) -> &Path {
        self.policy.places().workspace()
    }

    /// The task's directory in the state.
    pub fn task_directory(&self) -> PathBuf {
        self.store.task(self.root(), self.task_name.as_deref())
    }

    /// The policy, extended to wherever its protected, sensitive and hidden paths lead now, and to the
    /// work trees beside the workspace.
    pub fn current_policy(&self) -> Result<Policy, Error> {
        Ok(self.policy_hiding(&Hidden::find(&self.policy)?))
    }

    /// As [`Runner::current_policy`], for a caller that has just looked for the hidden paths.
    pub fn policy_hiding(&self, hidden: &Hidden) -> Policy {
        let mut policy = self.policy_with_work_trees().into_owned();
        policy.follow_links(follow_links);
        hidden.extend(&mut policy);
        policy
    }

    /// The policy, with the work trees that lie beside the workspace now among its roots.
    pub fn policy_with_work_trees(&self) -> Cow<'_, Policy> {
        let mut policy = Cow::Borrowed(&*self.policy);
        for top in verisim_stage::sibling_work_trees(&self.policy) {
            policy.to_mut().add_root(top);
        }
        policy
    }

    /// The shorter of a job's own limit and the policy's.
    pub(crate) fn time_limit(&self, own: Option<Duration>) -> Option<Duration> {
        own.into_iter().chain(self.policy.limits().time()).min()
    }
}
