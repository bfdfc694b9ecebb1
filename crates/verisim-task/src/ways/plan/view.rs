//! What a planner may see of the workspace: names, less those that are hidden or sensitive.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use verisim_exec::secrets;
use verisim_gate::{Disposable, Finding, Policy, Rule};
use verisim_store::{Task, entries};

use super::outcome::PlanOutcome;
use crate::context::Context;
use crate::error::Error;

const PATHS_MAX: usize = 400;
const PATHS_OF_DIRECTORY_MAX: usize = 80;
const PATHS_OF_FINDING_MAX: usize = 10;

pub(super) struct View {
    policy: Policy,
    /// Sensitive files, under whatever names they have now.
    secrets: BTreeSet<PathBuf>,
}

impl View {
    pub(super) fn new(context: &Context, task: &Task) -> Result<Self, Error> {
        Ok(Self {
            policy: context.current_policy()?,
            secrets: secrets(&context.runner, &task.id)?,
        })
    }

    /// The paths nearest to `start` and the top, and whether there are more. Links are not followed.
    pub(super) fn files_near(&self, start: &Path) -> (Vec<String>, bool) {
        let mut pending = VecDeque::from([self.root().to_path_buf()]);
        if start != self.root() && self.may_show(start) {
            pending.push_front(start.into());
        }
        let mut shown = Vec::new();
        let mut is_partial = false;
        while let Some(directory) = pending.pop_front() {
            let mut paths: Vec<PathBuf> = entries(&directory)
                .filter(|path| self.may_show(path))
                .collect();
            paths.sort();
            let room = PATHS_OF_DIRECTORY_MAX.min(PATHS_MAX - shown.len());
            is_partial |= paths.len() > room;
            for path in paths.into_iter().take(room) {
                if !path.symlink_metadata().is_ok_and(|info| info.is_dir()) {
                    shown.push(self.policy.show(&path));
                    continue;
                }
                shown.push(self.policy.show(&path) + "/");
                let is_noise = path.ends_with(".git")
                    || self.policy.disposable(&path, true) == Disposable::Yes;
                if !is_noise && path != start {
                    pending.push_back(path);
                }
            }
        }
        shown.sort();
        (shown, is_partial)
    }

    /// Why a plan was stopped, with no output and no path that a step has made up, since either could hold
    /// what it has read.
    pub(super) fn reasons(&self, stopped: &PlanOutcome) -> Vec<String> {
        let is_known = |path: &&String| {
            let path = self.root().join(path);
            path.symlink_metadata().is_ok() && self.may_show(&path)
        };
        let mut reasons = Vec::new();
        for finding in stopped
            .outcome
            .findings()
            .iter()
            .filter(|finding| !finding.is(Rule::UnfinishedPlan))
        {
            let paths: Vec<_> = finding
                .paths()
                .iter()
                .filter(is_known)
                .take(PATHS_OF_FINDING_MAX)
                .collect();
            reasons.push(format!(
                "{}: {} {}",
                finding.rule(),
                without_names(finding),
                serde_json::json!(paths)
            ));
        }
        reasons
    }

    fn may_show(&self, path: &Path) -> bool {
        path.starts_with(self.root())
            && !self.policy.hides(path)
            && !self.policy.is_sensitive(path)
            && !self.secrets.contains(path)
    }

    fn root(&self) -> &Path {
        self.policy.places().workspace()
    }
}

/// The message, less the names of settings, branches, tables or hosts that it quotes.
fn without_names(finding: &Finding) -> String {
    let message = finding.message();
    match Rule::named(finding.rule()) {
        Some(Rule::GitHistory | Rule::GitSetting | Rule::UnsavedWork) => {
            match (message.split_once(" ("), message.rsplit_once(')')) {
                (Some((before, _)), Some((_, after))) => [before, after].concat(),
                _ => message.into(),
            }
        }
        Some(
            Rule::NetworkNotGranted
            | Rule::NetworkAddress
            | Rule::NetworkClosed
            | Rule::NetworkFailed
            | Rule::NetworkPort
            | Rule::NetworkLimit,
        ) => "A connection was refused. Do without it.".into(),
        // These hold nothing that a step chose, but for its exit status.
        Some(
            Rule::ClientSettings
            | Rule::DeletionBudget
            | Rule::GitHook
            | Rule::GitPointer
            | Rule::HiddenPath
            | Rule::MemoryLimit
            | Rule::OutsideWorkspace
            | Rule::ProtectedPath
            | Rule::StepFailed
            | Rule::Timeout,
        ) => message.into(),
        _ => String::new(),
    }
}
