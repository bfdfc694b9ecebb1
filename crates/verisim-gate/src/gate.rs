//! The rules for changes to files.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use crate::{
    Change, Concern, Fact, FileEffect, Finding, Ledger, Node, NodeKind, Policy, Rule, Verdict,
    Zone, overspends,
};

/// A finding gives this many details at most.
const LISTED_DETAILS_MAX: usize = 5;

/// Git writes one of these when it takes the work tree to another commit.
const GIT_MOVES: [&str; 5] = [
    "HEAD",
    "ORIG_HEAD",
    "AUTO_MERGE",
    "refs/stash",
    "CHERRY_PICK_HEAD",
];

/// Judges changes under one policy.
#[derive(Clone, Copy, Debug)]
pub struct Gate<'a> {
    policy: &'a Policy,
}

/// What is wrong, in the words of the finding. A rule may have several.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Objection {
    rule: Rule,
    /// `{}` stands for the details.
    cause: &'static str,
    /// In place of the rule's own.
    remedy: Option<&'static str>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Offence<'a> {
    objection: Objection,
    path: &'a Path,
    detail: Option<&'a str>,
}

/// What else a change does, which tells how client settings came or went.
struct Surroundings<'a> {
    new_directories: HashSet<&'a Path>,
    /// New directories that came with a repository. A further work tree of the workspace's own is none.
    clones: Vec<&'a Path>,
    /// The files of the task's own that go.
    own_removals: BTreeSet<&'a Path>,
    /// Whether a git index changes, as in a checkout.
    git_ran: bool,
    /// Whether git has switched branches, merged, reset or stashed.
    git_moved: bool,
    known_set_ups: HashSet<&'a Path>,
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
            Some(budget) if overspends(ledger.steps(), 1, Some(budget)) => {
                let cause = format!("This task has used its {budget} steps, so nothing was run.");
                Err(Finding::new(Rule::StepBudget, cause))
            }
            _ => Ok(()),
        }
    }

    /// Applies every rule to `change`.
    pub fn judge<C: Change>(&self, change: C, ledger: &Ledger) -> Verdict<C> {
        let offences = self.offences(&change, ledger);
        let findings = offences
            .chunk_by(|a, b| a.objection == b.objection)
            .map(|group| self.finding(group[0].objection, group))
            .collect();
        Verdict::from_findings(change, findings)
    }

    /// Every path that some rule objects to.
    pub fn offending_paths(&self, change: &impl Change, ledger: &Ledger) -> Vec<PathBuf> {
        let offences = self.offences(change, ledger);
        offences.iter().map(|offence| offence.path.into()).collect()
    }

    /// The offending paths, if there are any and each may be a side effect: none of them loses work, or is unsafe.
    pub fn side_effects(&self, change: &impl Change, ledger: &Ledger) -> Option<Vec<PathBuf>> {
        let offences = self.offences(change, ledger);
        let is_side_effect = |offence: &Offence<'_>| {
            [
                GIT_HOOK,
                GIT_SETTING,
                CLIENT_SETTINGS,
                RUN_BY_CLIENT,
                OUTSIDE,
            ]
            .contains(&offence.objection)
        };
        let paths = offences.iter().map(|offence| offence.path.into());
        (!offences.is_empty() && offences.iter().all(is_side_effect)).then(|| paths.collect())
    }

    fn offences<'c>(&self, change: &'c impl Change, ledger: &Ledger) -> Vec<Offence<'c>> {
        let mut offences = Vec::new();

        let surroundings = Surroundings::of(change, ledger, self.policy);
        for effect in change.effects() {
            if let Some(objection) = self.objection_to_place(&effect, &surroundings, ledger) {
                offences.push(Offence {
                    objection,
                    path: effect.path,
                    detail: None,
                });
            }
        }

        let is_deletion = |fact: &&Fact| fact.concern == Concern::Deletion;
        let deletions = change.facts().iter().filter(is_deletion).count() as u64;
        let budget = self.policy.limits().deleted_files();
        let is_overspent = overspends(ledger.deleted_files(), deletions, budget);
        for fact in change.facts() {
            let (objection, detail) = match &fact.concern {
                Concern::WorkLost => (WORK_LOST, None),
                Concern::Damaged(how) => (DAMAGED, Some(how.as_str())),
                Concern::CredentialLost(how) => (CREDENTIAL_LOST, Some(how.as_str())),
                Concern::TableLost(name) => (TABLE_LOST, Some(name.as_str())),
                Concern::HistoryLost(_) if self.policy.hides(&fact.path) => (HIDDEN, None),
                Concern::HistoryLost(what) => (HISTORY_LOST, Some(what.as_str())),
                Concern::SecretInGit(source) => (SECRET_IN_GIT, Some(source.as_str())),
                Concern::TokenMoved => (TOKEN_MOVED, None),
                Concern::GitHook => (GIT_HOOK, None),
                Concern::GitSetting(name) => (GIT_SETTING, Some(name.as_str())),
                Concern::GitPointer => (GIT_POINTER, None),
                Concern::RunByClient if surroundings.came_along(&fact.path) => continue,
                Concern::RunByClient => (RUN_BY_CLIENT, None),
                Concern::Deletion if is_overspent => (TOO_MANY_DELETIONS, None),
                Concern::Deletion | Concern::MayBeLost(_) | Concern::KnownSetUp => continue,
            };
            offences.push(Offence {
                objection,
                path: &fact.path,
                detail,
            });
        }

        offences.sort();
        offences
    }

    /// What is wrong with changing this path at all, whatever its content.
    fn objection_to_place(
        &self,
        effect: &FileEffect<'_>,
        surroundings: &Surroundings<'_>,
        ledger: &Ledger,
    ) -> Option<Objection> {
        if self.policy.protects(effect) {
            let is_checkout =
                surroundings.git_moved && self.policy.protects_only_as_settings(effect);
            return Some(if is_checkout {
                CLIENT_SETTINGS
            } else {
                PROTECTED
            });
        }
        let is_directory = is_directory(effect.after.or(effect.before));
        if self
            .policy
            .rule_against_changing(effect.path, is_directory)
            .is_some()
        {
            return Some(if surroundings.git_moved {
                DENIED_CHECKOUT
            } else {
                DENIED
            });
        }
        if self.policy.is_nested_settings(effect) && !surroundings.excuse_settings(effect) {
            let is_explained = surroundings.git_ran || ledger.wrote(effect.path);
            return Some(if is_explained {
                CLIENT_SETTINGS
            } else {
                PROTECTED
            });
        }
        if self.is_outside(effect, &surroundings.new_directories, ledger)
            && !surroundings.known_set_ups.contains(effect.path)
        {
            return Some(OUTSIDE);
        }
        if self.policy.hides(effect.path) {
            return Some(HIDDEN);
        }
        None
    }

    fn is_outside(
        &self,
        effect: &FileEffect<'_>,
        new_directories: &HashSet<&Path>,
        ledger: &Ledger,
    ) -> bool {
        let (zone, root) = self.policy.zone(effect.path);
        if zone == Zone::Inside || self.policy.is_cache(effect.path) {
            return false;
        }
        let is_new_directory = new_directories.contains(effect.path) && effect.before.is_none();
        if is_new_directory && self.policy.leads_to_cache(effect.path) {
            return false;
        }
        let is_own = |parent: &Path| {
            parent == root || new_directories.contains(parent) || ledger.wrote(parent)
        };
        match (zone, effect.before) {
            (Zone::Temporary, Some(_)) => !ledger.wrote(effect.path),
            (Zone::Temporary, None) => !effect.path.parent().is_some_and(is_own),
            _ => true,
        }
    }

    fn finding(&self, objection: Objection, group: &[Offence<'_>]) -> Finding {
        let paths: BTreeSet<&Path> = group.iter().map(|offence| offence.path).collect();
        let mut details = BTreeSet::new();
        for offence in group {
            details.extend(match offence.detail {
                Some(how) if objection == DAMAGED => {
                    Some(format!("{}: {how}", self.policy.show(offence.path)))
                }
                detail => detail.map(String::from),
            });
        }
        let details: Vec<String> = details.into_iter().take(LISTED_DETAILS_MAX).collect();
        let separator = if objection == DAMAGED { "; " } else { ", " };

        let cause = objection.cause.replace("{}", &details.join(separator));
        let remedy = objection.remedy.unwrap_or(objection.rule.remedy());
        let shown = paths.into_iter().map(|path| self.policy.show(path));
        Finding::worded(objection.rule, format!("{remedy} {cause}")).about_files(shown)
    }
}

impl<'a> Surroundings<'a> {
    fn of(change: &'a impl Change, ledger: &Ledger, policy: &Policy) -> Self {
        let mut new_directories = HashSet::new();
        let mut own_removals = BTreeSet::new();
        let mut git_ran = false;
        let mut git_moved = false;
        let mut new_repositories = Vec::new();
        for FileEffect {
            path,
            before,
            after,
        } in change.effects()
        {
            if is_directory(after) && !is_directory(before) {
                new_directories.insert(path);
            }
            if after.is_none() && ledger.wrote(path) {
                own_removals.insert(path);
            }
            if path.iter().any(|name| name == ".git") {
                git_ran |= path.ends_with("index");
                let is_log = path.iter().any(|name| name == "logs");
                git_moved |= !is_log && GIT_MOVES.iter().any(|name| path.ends_with(name));
            }
            if path.ends_with(".git") && before.is_none() {
                new_repositories.extend(path.parent());
            }
        }
        let mut clones = new_repositories;
        let is_work_tree = |top: &Path| policy.roots().iter().any(|root| root == top);
        clones.retain(|top| new_directories.contains(top) && !is_work_tree(top));
        let set_ups = change
            .facts()
            .iter()
            .filter(|fact| fact.concern == Concern::KnownSetUp);
        Self {
            new_directories,
            clones,
            own_removals,
            git_ran,
            git_moved,
            known_set_ups: set_ups.map(|fact| fact.path.as_path()).collect(),
        }
    }

    /// Whether client settings came along with something, or are the task's own and go.
    fn excuse_settings(&self, effect: &FileEffect<'_>) -> bool {
        // A directory has no mark, so it goes with the files in it.
        let first_below = self.own_removals.range(effect.path..).next();
        let is_own_removal =
            effect.after.is_none() && first_below.is_some_and(|own| own.starts_with(effect.path));
        is_own_removal || self.came_along(effect.path)
    }

    /// Whether `path` is a clone's, or a new work tree's copy of what the workspace has.
    fn came_along(&self, path: &Path) -> bool {
        self.known_set_ups.contains(path) || self.clones.iter().any(|clone| path.starts_with(clone))
    }
}

fn is_directory(node: Option<Node>) -> bool {
    node.is_some_and(|node| node.kind == NodeKind::Directory)
}

const fn objection(rule: Rule, cause: &'static str) -> Objection {
    Objection {
        rule,
        cause,
        remedy: None,
    }
}

const PROTECTED: Objection = objection(
    Rule::ProtectedPath,
    "They are protected, and never change through Verisim.",
);
const CLIENT_SETTINGS: Objection = objection(
    Rule::ClientSettings,
    "An agent client started there would obey them.",
);
const RUN_BY_CLIENT: Objection = objection(
    Rule::ClientSettings,
    "An agent client would run a command from them later, outside the sandbox.",
);
const DENIED: Objection = objection(
    Rule::ProtectedPath,
    "A `deny` rule in the agent client's settings covers them.",
);
const DENIED_CHECKOUT: Objection = Objection {
    rule: Rule::ClientSettings,
    cause: "Git would change files that a `deny` rule in the agent client's settings covers.",
    remedy: Some("Ask the user to approve."),
};
const HIDDEN: Objection = objection(
    Rule::HiddenPath,
    "These paths are hidden, so neither you nor git can read them.",
);
const WORK_LOST: Objection = objection(
    Rule::UnsavedWork,
    "This would destroy the user's work, which git cannot restore.",
);
const DAMAGED: Objection = Objection {
    rule: Rule::UnsavedWork,
    cause: "This looks like an accident to the user's work, which git cannot restore ({}).",
    remedy: Some(
        "Make the change again with all of the file intact. If it is meant, ask the user to approve.",
    ),
};
const CREDENTIAL_LOST: Objection = Objection {
    rule: Rule::UnsavedWork,
    cause: "This would wipe the only copy of a key or password of the user's ({}).",
    remedy: Some("Keep the line, if need be as a comment, or ask the user to approve."),
};
const TABLE_LOST: Objection = Objection {
    rule: Rule::UnsavedWork,
    cause: "This would destroy the user's rows in a database ({}).",
    remedy: Some("Copy the file first, or ask the user to approve."),
};
const HISTORY_LOST: Objection = objection(
    Rule::GitHistory,
    "This would destroy a repository's history, which exists nowhere else ({}).",
);
const SECRET_IN_GIT: Objection = objection(
    Rule::SecretInGit,
    "Whoever gets the repository would get a real secret with it ({}).",
);
const TOKEN_MOVED: Objection = objection(
    Rule::MaskedToken,
    "A token of the user's, which commands see as a placeholder, would go to another host or file.",
);
const GIT_HOOK: Objection = objection(
    Rule::GitHook,
    "Version control runs hooks later, outside the sandbox.",
);
const GIT_SETTING: Objection = objection(
    Rule::GitSetting,
    "These settings make version control run a program or read another file, outside the sandbox ({}).",
);
const GIT_POINTER: Objection = objection(
    Rule::GitPointer,
    "This would lead version control to another directory, with other hooks and settings.",
);
const OUTSIDE: Objection = objection(
    Rule::OutsideWorkspace,
    "These paths are outside the workspace and are not this task's temporary files.",
);
const TOO_MANY_DELETIONS: Objection = objection(
    Rule::DeletionBudget,
    "With these, the task would delete more files than `budgets.deleted_files` allows.",
);
