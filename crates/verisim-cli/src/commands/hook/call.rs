//! The task and the workspace that an event belongs to.

use verisim_runtime::Workspace;
use verisim_runtime::clients::Hook;

use crate::args::Common;
use crate::error::Result;
use crate::open;

/// One event, with the options that the hook was given.
pub(super) struct Call<'a> {
    pub(super) hook: &'a Hook,
    pub(super) common: &'a Common,
}

impl Call<'_> {
    pub(super) fn task(&self) -> &str {
        match &self.common.task {
            Some(name) => name,
            None => self.hook.conversation(),
        }
    }

    /// The same as [`Call::workspace`], with the task held to the client's own rules as they are now.
    pub(super) fn workspace_under_rules(&self) -> Result<Workspace> {
        let mut workspace = self.workspace()?;
        workspace.set_client_rules(self.hook.path_rules(workspace.root())?)?;
        Ok(workspace)
    }

    /// The workspace of the conversation, which is not always that of its present directory.
    pub(super) fn workspace(&self) -> Result<Workspace> {
        if let Some(directory) = self.common.directory.clone().or(self.hook.started_in()) {
            let builder = open::builder_in(&directory, self.common).task(self.task());
            return Ok(builder.open()?);
        }
        // A command may have removed the directory.
        let present = self.hook.directory();
        let existing = present.ancestors().find(|above| above.is_dir());
        let builder = open::builder_in(existing.unwrap_or(present), self.common).task(self.task());
        Ok(builder.open_where_begun()?)
    }
}
