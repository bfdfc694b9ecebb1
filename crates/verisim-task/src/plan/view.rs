//! What a planner may see of the workspace: names, less those that are hidden or sensitive.

use std::collections::{BTreeSet, VecDeque};
use std::path::{Path, PathBuf};

use verisim_gate::{Disposable, Finding, Policy};

use super::{PlanOutcome, endings};
use crate::Workspace;
use crate::store::entries;

const PATHS_MAX: usize = 400;
const PATHS_OF_DIRECTORY_MAX: usize = 80;
const PATHS_OF_FINDING_MAX: usize = 10;

/// Sensitive files, under whatever names they have now.
type Secrets = BTreeSet<PathBuf>;

impl Workspace {
    /// The paths nearest to `start` and the top, and whether there are more. Links are not followed.
    pub(super) fn view(&self, start: &Path, secrets: &Secrets) -> (Vec<String>, bool) {
        let policy = self.current_policy();
        let near = Some(start)
            .filter(|start| *start != self.root() && self.may_show(&policy, secrets, start));
        let mut pending: VecDeque<PathBuf> = near
            .into_iter()
            .chain([self.root()])
            .map(Into::into)
            .collect();
        let (mut shown, mut is_partial) = (Vec::new(), false);
        while let Some(directory) = pending.pop_front() {
            let mut paths: Vec<_> = entries(&directory)
                .filter(|path| self.may_show(&policy, secrets, path))
                .collect();
            paths.sort();
            let room = PATHS_OF_DIRECTORY_MAX.min(PATHS_MAX - shown.len());
            is_partial |= paths.len() > room;
            for path in paths.into_iter().take(room) {
                let is_directory = path.symlink_metadata().is_ok_and(|info| info.is_dir());
                shown.push(policy.show(&path) + if is_directory { "/" } else { "" });
                let is_noise =
                    path.ends_with(".git") || policy.disposable(&path, true) == Disposable::Yes;
                if is_directory && !is_noise && Some(&*path) != near {
                    pending.push_back(path);
                }
            }
        }
        shown.sort();
        (shown, is_partial)
    }

    /// Why a plan was stopped, with no output and no path that a step has made up, since either could hold
    /// what it has read.
    pub(super) fn reasons(&self, stopped: &PlanOutcome, secrets: &Secrets) -> Vec<String> {
        let policy = self.current_policy();
        let is_known = |path: &&String| {
            let path = self.root().join(path);
            path.symlink_metadata().is_ok() && self.may_show(&policy, secrets, &path)
        };
        let reason = |finding: &Finding| {
            let paths: Vec<_> = finding
                .paths()
                .iter()
                .filter(is_known)
                .take(PATHS_OF_FINDING_MAX)
                .collect();
            format!(
                "{}: {} {}",
                finding.rule(),
                without_names(finding),
                serde_json::json!(paths)
            )
        };
        stopped
            .outcome
            .findings()
            .iter()
            .filter(|finding| !finding.is(endings::UNFINISHED))
            .map(reason)
            .collect()
    }

    fn may_show(&self, policy: &Policy, secrets: &Secrets, path: &Path) -> bool {
        path.starts_with(self.root())
            && !path.starts_with(self.state.root())
            && !policy.hides(path)
            && !policy.is_sensitive(path)
            && !secrets.contains(path)
    }
}

/// The message, less the names of settings, branches, tables or hosts that it quotes.
fn without_names(finding: &Finding) -> String {
    let message = finding.message();
    match finding.rule() {
        "git-history" | "git-setting" | "unsaved-work" => {
            let around = message.split_once(" (").zip(message.rsplit_once(')'));
            around.map_or(message.into(), |((before, _), (_, after))| {
                [before, after].concat()
            })
        }
        rule if rule.starts_with("network-") => "A connection was refused. Do without it.".into(),
        rule if PLAIN_RULES.contains(&rule) => message.into(),
        _ => String::new(),
    }
}

/// The rules whose messages hold nothing that a step chose, but for its exit status.
const PLAIN_RULES: [&str; 10] = [
    "client-settings",
    "deletion-budget",
    "git-hook",
    "git-pointer",
    "hidden-path",
    "memory-limit",
    "outside-workspace",
    "protected-path",
    "step-failed",
    "timeout",
];
