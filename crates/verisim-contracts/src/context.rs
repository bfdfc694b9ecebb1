//! What the whole goal means for each contract: which changes count, and which are the tests' or the runner's.

use std::io;
use std::path::{Path, PathBuf};

use crate::byproduct::{self, Origin};
use crate::contracts::Guarded;
use crate::material::Material;
use crate::runner::{self, Reach, Takeovers};
use crate::sight::{Output, Round, Sight};
use crate::{Changed, Check, Goal, Judgement, Work};

/// What the whole goal means for each contract.
#[derive(Debug)]
pub struct Context<'a> {
    pub(crate) goal: &'a Goal,
    changes: &'a [Changed],
    origins: Vec<Origin>,
    pub(crate) guarded: Guarded,
    pub(crate) takeovers: Takeovers<'a>,
    pub(crate) material: Material<'a>,
    pub(crate) sight: Sight,
    /// Earlier results, the newest first, if the tests may stop at their first failure.
    pub(crate) earlier: Option<&'a [Judgement]>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(goal: &'a Goal, work: &'a dyn Work) -> io::Result<Self> {
        let reach = Reach::of(goal, work)?;
        let mut context = Self {
            goal,
            changes: work.changes(),
            origins: byproduct::origins(goal, work)?,
            guarded: Guarded::new(work, goal.readonly().flat_map(|readonly| &readonly.paths))?,
            takeovers: Takeovers::default(),
            material: Material::default(),
            sight: Sight::of(work, &reach)?,
            earlier: None,
        };
        if goal.readonly().next().is_some() {
            context.takeovers =
                runner::takeovers(goal, work, &context.origins, &context.guarded, &reach)?;
            context.material = Material::find(work, &context, &reach)?;
        }
        Ok(context)
    }

    pub(crate) fn for_feedback(self, earlier: &'a [Judgement]) -> Self {
        Self {
            earlier: Some(earlier),
            ..self
        }
    }

    /// The task in words.
    pub fn goal_text(&self) -> &str {
        self.goal.text()
    }

    /// The changes, less disposable output, test reports and git's bookkeeping.
    pub fn changes(&self) -> impl Iterator<Item = &'a Changed> {
        self.all_changes()
            .filter(|(_, origin)| *origin == Origin::Agent)
            .map(|(change, _)| change)
    }

    /// A check of what a colleague would get: the agent's source, with the user's tests, runner and goal, and with
    /// dependencies as the manifests give them.
    pub fn check(&self, command: impl Into<String>) -> Check {
        self.check_in(Round::Original, Output::Borrowed, &command.into())
    }

    /// A check of the state that the agent found.
    pub fn baseline_check(&self, command: impl Into<String>) -> Check {
        self.check_in(Round::Baseline, Output::Borrowed, &command.into())
    }

    pub(crate) fn all_changes(&self) -> impl Iterator<Item = (&'a Changed, Origin)> {
        self.changes.iter().zip(self.origins.iter().copied())
    }

    /// Whether `path` is part of the goal: its file, the policy beside it, or held-out tests.
    pub(crate) fn is_pinned(&self, path: &Path) -> bool {
        let folders = Goal::FILES
            .iter()
            .filter_map(|file| Path::new(file).parent());
        folders
            .chain(self.goal.held_out().iter().map(PathBuf::as_path))
            .any(|pinned| path.starts_with(pinned))
    }
}
