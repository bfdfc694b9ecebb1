//! Finds the goal, and pins it before any work begins.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use verisim_contracts::{Contract, Goal, Judgement, Outcome, Work};
use verisim_gate::{Digest, path_text};
use verisim_stage::Hasher;

use crate::attestation::Attestation;
use crate::context::Context;
use crate::error::{Error, ErrorKind};

pub(crate) struct Pinned {
    pub(crate) goal: Goal,
    /// Of the file, followed by the names of the embedder's contracts.
    pub(super) digest: Digest,
}

/// One of the embedder's contracts, which every goal of the workspace gets.
struct Shared(Arc<dyn Contract>);

pub(crate) fn has_goal(context: &Context) -> bool {
    !goal_files(context).is_empty() || !context.additions.contracts.is_empty()
}

impl Pinned {
    /// The workspace's goal, as it is now.
    pub(crate) fn find(context: &Context) -> Result<Self, Error> {
        let mut files = Vec::new();
        for path in goal_files(context) {
            let bytes = read(&path).map_err(|error| {
                unusable(format!(
                    "cannot read the goal {path:?}: {error}; check its path and permissions"
                ))
                .because(error)
            })?;
            files.push((path_text(&path), bytes));
        }
        if !files.is_empty() {
            return Self::among(context, &files);
        }
        if !context.additions.contracts.is_empty() {
            return Ok(Self::with_own_contracts(context, Goal::new(""), &[]));
        }
        let root = context.root();
        let misnamed = root.join(Goal::FILES[0]).with_extension("yml");
        if misnamed.exists() {
            return Err(unusable(format!(
                "{misnamed:?} would be ignored; rename it to goal.yaml"
            )));
        }
        Err(unusable(format!(
            "there is no {} in {root:?}; `verisim init` writes one",
            Goal::FILES[0]
        )))
    }

    /// The goal of these `files`, each with words that name it. They must agree, or one would be passed over.
    pub(super) fn among(context: &Context, files: &[(String, Vec<u8>)]) -> Result<Self, Error> {
        let parse = |(source, bytes): &(String, Vec<u8>)| {
            Goal::parse(bytes)
                .map_err(|error| unusable(format!("{source}, {error}")).because(error))
        };
        let [first, others @ ..] = files else {
            return Err(unusable(
                "there is no goal; `verisim init` writes one".into(),
            ));
        };
        let goal = parse(first)?;
        for other in others {
            if !parse(other)?.agrees_with(&goal) {
                let (one, another) = (&first.0, &other.0);
                return Err(unusable(format!(
                    "{one} and {another} are different goals; remove one, or name the right one with `--goal`"
                )));
            }
        }
        Ok(Self::with_own_contracts(context, goal, &first.1))
    }

    /// Refuses a goal that no work could meet, or that would guard nothing.
    pub(crate) fn check(&self, work: &dyn Work) -> Result<(), Error> {
        let mistakes = self
            .goal
            .mistakes(work)
            .unwrap_or_else(|error| vec![error.to_string()]);
        if mistakes.is_empty() {
            return Ok(());
        }
        Err(unusable(format!(
            "the goal cannot be used: {}",
            mistakes.join("\n")
        )))
    }

    /// Has the contracts judge `work`, which leads to the state `tree`.
    pub(crate) fn judge(&self, work: &dyn Work, tree: Digest) -> Attestation {
        Attestation::new(self.goal.judge(work), self.digest, tree)
    }

    /// The same, though the tests may stop at their first failure.
    pub(super) fn judge_for_feedback(
        &self,
        work: &dyn Work,
        tree: Digest,
        earlier: &[Judgement],
    ) -> Attestation {
        Attestation::new(
            self.goal.judge_for_feedback(work, earlier),
            self.digest,
            tree,
        )
    }

    fn with_own_contracts(context: &Context, mut goal: Goal, bytes: &[u8]) -> Self {
        let mut hasher = Hasher::default();
        hasher.update(bytes);
        for contract in &context.additions.contracts {
            hasher.update(format!("\0{}", contract.name()).as_bytes());
            goal = goal.with(Shared(contract.clone()));
        }
        Self {
            goal,
            digest: hasher.finish(),
        }
    }
}

/// The name of the workspace's own goal file, if it has one.
pub(super) fn own_goal_file(root: &Path) -> Option<&'static str> {
    Goal::FILES
        .into_iter()
        .find(|name| root.join(name).symlink_metadata().is_ok())
}

fn goal_files(context: &Context) -> Vec<PathBuf> {
    if let Some(path) = &context.additions.goal_file {
        return vec![path.clone()];
    }
    let paths = Goal::FILES.iter().map(|name| context.root().join(name));
    paths
        .filter(|path| path.symlink_metadata().is_ok())
        .collect()
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a FIFO would wait for ever.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?
        .take(Goal::BYTES_MAX as u64 + 1)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn unusable(problem: String) -> Error {
    Error::new(ErrorKind::Goal, problem)
}

impl Contract for Shared {
    fn name(&self) -> &str {
        self.0.name()
    }

    fn judge(&self, work: &dyn Work, context: &verisim_contracts::Context) -> io::Result<Outcome> {
        self.0.judge(work, context)
    }
}
