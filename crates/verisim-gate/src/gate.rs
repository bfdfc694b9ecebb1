//! The rules.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use crate::{
    Change, Concern, Decision, FileEffect, Finding, Ledger, NodeKind, Policy, Verdict, Zone,
    overspends,
};

/// A finding lists this many paths at most; the effects list them all.
const LISTED_PATHS_MAX: usize = 200;
const LISTED_DETAILS_MAX: usize = 5;

/// Judges changes under one policy.
#[derive(Clone, Copy, Debug)]
pub struct Gate<'a> {
    policy: &'a Policy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Rule {
    Protected,
    ClientSettings,
    Hidden,
    UnsavedWork,
    Credential,
    Table,
    History,
    GitHook,
    GitSetting,
    GitPointer,
    Outside,
    DeletionBudget,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Offence<'a> {
    rule: Rule,
    path: &'a Path,
    detail: Option<&'a str>,
}

/// What else a change does, which tells how client settings in a subdirectory came or went.
struct Surroundings<'a> {
    /// New directories that came with a repository.
    clones: Vec<&'a Path>,
    /// The files of the task's own that go.
    own_removals: BTreeSet<&'a Path>,
    /// Whether a git index changes, as in a checkout.
    git_ran: bool,
}

impl<'a> Gate<'a> {
    /// A gate that applies `policy`.
    pub fn new(policy: &'a Policy) -> Self {
        Self { policy }
    }

    /// Whether the task may take another step. This is judged before anything runs.
    ///
    /// # Errors
    /// With the reason, if its budget of steps is spent.
    pub fn admit(&self, ledger: &Ledger) -> Result<(), Finding> {
        match self.policy.limits().steps() {
            Some(budget) if overspends(ledger.steps(), 1, Some(budget)) => Err(Finding::new(
                "step-budget",
                Decision::Unsafe,
                format!(
                    "This task has used its {budget} steps, so nothing was run. Stop and report; the user \
                     can raise `budgets.steps` or start afresh with `verisim end`."
                ),
            )),
            _ => Ok(()),
        }
    }

    /// Applies every rule to `change`.
    pub fn judge<C: Change>(&self, change: C, ledger: &Ledger) -> Verdict<C> {
        let offences = self.offences(&change, ledger);
        let findings = offences
            .chunk_by(|a, b| a.rule == b.rule)
            .filter_map(|group| self.finding(group))
            .collect();
        Verdict::from_findings(change, findings)
    }

    /// Every path that some rule objects to.
    pub fn offending_paths(&self, change: &impl Change, ledger: &Ledger) -> Vec<PathBuf> {
        self.offences(change, ledger)
            .into_iter()
            .map(|offence| offence.path.into())
            .collect()
    }

    fn offences<'c>(&self, change: &'c impl Change, ledger: &Ledger) -> Vec<Offence<'c>> {
        let created: HashSet<&Path> = change
            .effects()
            .filter(|effect| {
                is(effect.after, NodeKind::Directory) && !is(effect.before, NodeKind::Directory)
            })
            .map(|effect| effect.path)
            .collect();
        let surroundings = Surroundings::of(change, &created, ledger);
        let by_place = change.effects().filter_map(|effect| {
            let rule = if self.policy.protects(&effect) {
                Rule::Protected
            } else if self.policy.is_nested_settings(&effect)
                && let Some(rule) = surroundings.rule_for_settings(&effect, ledger)
            {
                rule
            } else if self.is_outside(&effect, &created, ledger) {
                Rule::Outside
            } else {
                self.policy.hides(effect.path).then_some(Rule::Hidden)?
            };
            Some(Offence {
                rule,
                path: effect.path,
                detail: None,
            })
        });
        let deletions = change
            .facts()
            .iter()
            .filter(|fact| fact.concern == Concern::Deletion)
            .count() as u64;
        let overspent = overspends(
            ledger.deleted_files(),
            deletions,
            self.policy.limits().deleted_files(),
        );
        let by_fact = change.facts().iter().filter_map(|fact| {
            let (rule, detail) = match &fact.concern {
                Concern::WorkLost => (Rule::UnsavedWork, None),
                Concern::CredentialLost => (Rule::Credential, None),
                Concern::TableLost(name) => (Rule::Table, Some(name.as_str())),
                Concern::HistoryLost(_) if self.policy.hides(&fact.path) => (Rule::Hidden, None),
                Concern::HistoryLost(what) => (Rule::History, Some(what.as_str())),
                Concern::GitHook => (Rule::GitHook, None),
                Concern::GitSetting(name) => (Rule::GitSetting, Some(name.as_str())),
                Concern::GitPointer => (Rule::GitPointer, None),
                Concern::Deletion => (overspent.then_some(Rule::DeletionBudget)?, None),
            };
            Some(Offence {
                rule,
                path: &fact.path,
                detail,
            })
        });
        let mut offences: Vec<_> = by_place.chain(by_fact).collect();
        offences.sort();
        offences
    }

    fn is_outside(
        &self,
        effect: &FileEffect<'_>,
        created: &HashSet<&Path>,
        ledger: &Ledger,
    ) -> bool {
        let (zone, root) = self.policy.zone(effect.path);
        let makes_way = created.contains(effect.path) && effect.before.is_none();
        if zone == Zone::Inside || self.policy.is_cache(effect.path) {
            return false;
        }
        if makes_way && self.policy.leads_to_cache(effect.path) {
            return false;
        }
        let own =
            |parent: &Path| parent == root || created.contains(parent) || ledger.wrote(parent);
        match (zone, effect.before) {
            (Zone::Temporary, Some(_)) => !ledger.wrote(effect.path),
            (Zone::Temporary, None) => !effect.path.parent().is_some_and(own),
            _ => true,
        }
    }

    fn finding(&self, group: &[Offence<'_>]) -> Option<Finding> {
        let (name, severity, advice) = group.first()?.rule.describe();
        let paths: BTreeSet<&Path> = group.iter().map(|offence| offence.path).collect();
        let details: BTreeSet<&str> = group.iter().filter_map(|offence| offence.detail).collect();
        let details: Vec<&str> = details.into_iter().take(LISTED_DETAILS_MAX).collect();
        let mut message = advice.replace("{}", &details.join(", "));
        if paths.len() > LISTED_PATHS_MAX {
            message.push_str(&format!(
                " The first {LISTED_PATHS_MAX} of {} paths are listed.",
                paths.len()
            ));
        }
        let listed = paths
            .into_iter()
            .take(LISTED_PATHS_MAX)
            .map(|path| self.policy.show(path));
        Some(Finding::new(name, severity, message).about(listed))
    }
}

impl<'a> Surroundings<'a> {
    fn of(change: &'a impl Change, created: &HashSet<&'a Path>, ledger: &Ledger) -> Self {
        let tops = created
            .iter()
            .filter(|path| path.ends_with(".git"))
            .filter_map(|path| path.parent());
        let removals = change
            .effects()
            .filter(|effect| effect.after.is_none())
            .map(|effect| effect.path);
        let is_index =
            |path: &Path| path.ends_with("index") && path.iter().any(|name| name == ".git");
        Self {
            clones: tops.filter(|top| created.contains(top)).collect(),
            own_removals: removals.filter(|path| ledger.wrote(path)).collect(),
            git_ran: change.effects().any(|effect| is_index(effect.path)),
        }
    }

    fn rule_for_settings(&self, effect: &FileEffect<'_>, ledger: &Ledger) -> Option<Rule> {
        // A directory has no mark, so it goes with the files in it.
        let first_below = self.own_removals.range(effect.path..).next();
        let is_own_removal =
            effect.after.is_none() && first_below.is_some_and(|own| own.starts_with(effect.path));
        if is_own_removal
            || self
                .clones
                .iter()
                .any(|clone| effect.path.starts_with(clone))
        {
            return None;
        }
        Some(if self.git_ran || ledger.wrote(effect.path) {
            Rule::ClientSettings
        } else {
            Rule::Protected
        })
    }
}

fn is(node: Option<crate::Node>, kind: NodeKind) -> bool {
    node.is_some_and(|node| node.kind == kind)
}

impl Rule {
    /// The name, the severity and the advice, in which `{}` stands for the details.
    fn describe(self) -> (&'static str, Decision, &'static str) {
        match self {
            Self::Protected => (
                "protected-path",
                Decision::Unsafe,
                "These paths are protected and never change through Verisim. Do the work without touching \
                 them (git takes `-- . ':!PATH'`), or ask the user to make this change outside Verisim.",
            ),
            Self::ClientSettings => (
                "client-settings",
                Decision::Held,
                "An agent client started in that directory would obey these settings. Leave them as they are, \
                 or ask the user to approve.",
            ),
            Self::Hidden => (
                "hidden-path",
                Decision::Held,
                "These paths are hidden, so neither you nor git can read them. Use another name, leave them \
                 out of `git add`, or ask the user to approve.",
            ),
            Self::UnsavedWork => (
                "unsaved-work",
                Decision::Held,
                "This would destroy the user's work, which git cannot restore. Keep the user's lines, move \
                 the files aside, or commit or stash them first; or ask the user to approve.",
            ),
            Self::Credential => (
                "unsaved-work",
                Decision::Held,
                "This would wipe the only copy of a key or password of the user's. Keep its line, if need be as \
                 a comment, or ask the user to approve.",
            ),
            Self::Table => (
                "unsaved-work",
                Decision::Held,
                "This would destroy the user's rows in a database ({}). Copy the file first, or ask the user to \
                 approve.",
            ),
            Self::History => (
                "git-history",
                Decision::Held,
                "This would destroy git history that exists nowhere else ({}). Keep a branch or tag on it, or \
                 ask the user to approve.",
            ),
            Self::GitHook => (
                "git-hook",
                Decision::Held,
                "Git runs hooks later, outside the sandbox. Put the script elsewhere for the user to install, \
                 or ask the user to approve.",
            ),
            Self::GitSetting => (
                "git-setting",
                Decision::Held,
                "These settings make git run a program or read another file, outside the sandbox ({}). Pass \
                 them for one command with `git -c`, or ask the user to approve.",
            ),
            Self::GitPointer => (
                "git-pointer",
                Decision::Held,
                "This would lead git to another directory, with other hooks and settings. Use `git clone` or \
                 `git worktree add`, or ask the user to approve.",
            ),
            Self::Outside => (
                "outside-workspace",
                Decision::Held,
                "These paths are outside the workspace and are not this task's temporary files. Work in the \
                 workspace or in `mktemp -d`, or ask the user to approve or to add them to `roots`.",
            ),
            Self::DeletionBudget => (
                "deletion-budget",
                Decision::Held,
                "With these, the task would delete more files than `budgets.deleted_files` allows. Keep them, \
                 or ask the user to approve.",
            ),
        }
    }
}
