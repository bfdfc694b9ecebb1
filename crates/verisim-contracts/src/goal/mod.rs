//! A task, and the contracts that say when it is done.

mod commits;
mod file;
mod yaml;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use crate::byproduct::Origin;
use crate::contracts::{ExitCode, Readonly, Scope, Tests};
use crate::pattern::Pattern;
use crate::{Changed, Context, Contract, Judgement, Outcome, Work, brief, text};

/// A task, and the contracts that say when it is done.
#[derive(Clone, Debug)]
pub struct Goal {
    text: String,
    clauses: Vec<Clause>,
    held_out: Vec<PathBuf>,
}

/// Why a goal file cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {}", text::line(problem))]
pub struct GoalError {
    line: u64,
    problem: String,
}

#[derive(Clone)]
enum Clause {
    ExitCode(ExitCode),
    Readonly(Readonly),
    Scope(Scope),
    Tests(Tests),
    Custom(Arc<dyn Contract>),
}

impl Goal {
    /// Where a workspace keeps its goal. If both exist, they must agree.
    pub const FILES: [&str; 2] = [".verisim/goal.yaml", ".vera/goal.yaml"];
    /// Larger files are refused unread.
    pub const BYTES_MAX: usize = 1 << 20;

    /// A goal without contracts, which verifies nothing until it has one.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            clauses: Vec::new(),
            held_out: Vec::new(),
        }
    }

    /// Parses YAML in UTF-8, or in UTF-16 with a byte order mark.
    ///
    /// # Errors
    /// On bad syntax, an unknown key, a bad value or path, or a goal without contracts.
    pub fn parse(bytes: &[u8]) -> Result<Self, GoalError> {
        let (text, clauses) = file::read(&yaml::parse(bytes)?)?;
        let mut goal = Self {
            text,
            clauses,
            held_out: Vec::new(),
        };
        goal.held_out = goal
            .tests()
            .flat_map(|tests| &tests.held_out)
            .map(|(from, _)| from.clone())
            .collect();
        Ok(goal)
    }

    /// Adds a contract.
    #[must_use]
    pub fn with(mut self, contract: impl Contract + 'static) -> Self {
        self.clauses.push(Clause::Custom(Arc::new(contract)));
        self
    }

    /// The task in words.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether its words speak of mending something.
    pub fn is_fix(&self) -> bool {
        brief::is_fix(&self.text)
    }

    /// What the agent must not read, relative to the workspace.
    pub fn held_out(&self) -> &[PathBuf] {
        &self.held_out
    }

    /// Mistakes that would fail any work, to report before the agent starts.
    /// Of `work` it uses only `entry` and `list`, on the side before.
    ///
    /// # Errors
    /// If the workspace cannot be read.
    pub fn mistakes(&self, work: &dyn Work) -> io::Result<Vec<String>> {
        let mut mistakes = Vec::new();
        for clause in &self.clauses {
            let mistake = match clause {
                Clause::Readonly(readonly) => readonly.survey(work)?.err(),
                Clause::Tests(tests) => tests.mistake(work)?,
                _ => None,
            };
            mistakes.extend(
                mistake.map(|why| text::line(&format!("{}: {why}", clause.contract().name()))),
            );
        }
        Ok(mistakes)
    }

    /// The files and directories that hold everything that [`Self::is_readonly`] accepts.
    pub fn readonly_roots(&self) -> impl Iterator<Item = &Path> {
        self.readonly()
            .flat_map(|readonly| &readonly.paths)
            .map(Pattern::anchor)
    }

    /// Whether a `readonly` contract covers `path`, and it is none of the goal's reports.
    pub fn is_readonly(&self, path: &Path) -> bool {
        self.readonly()
            .flat_map(|readonly| &readonly.paths)
            .any(|pattern| pattern.covers(path))
            && !self.reports().any(|report| report.names_report(path))
    }

    /// Whether a `readonly` contract lets the work add tests.
    pub fn lets_add(&self) -> bool {
        self.readonly().any(|readonly| readonly.may_add)
    }

    /// What running the tests has left where the work may change nothing. The contracts pass over these
    /// changes, so whoever commits the work must leave them out.
    ///
    /// # Errors
    /// If the work cannot be read.
    pub fn leftovers<'a>(&'a self, work: &'a dyn Work) -> io::Result<Vec<&'a Path>> {
        let context = Context::new(self, work)?;
        let mut paths = context.guarded.sort(work, &context)?.leftovers;
        let out_of_scope = context
            .all_changes()
            .filter(|(_, origin)| *origin == Origin::Leftover);
        paths.extend(out_of_scope.map(|(change, _)| change.path()));
        Ok(paths)
    }

    /// Judges `work` by every contract, even after one has failed.
    pub fn judge(&self, work: &dyn Work) -> Judgement {
        self.judge_in(work, Context::new(self, work))
    }

    /// As [`Self::judge`], for an agent that needs only to hear of one failing test, and soon. Work that passes has
    /// still run every test. `earlier` has the workspace's last results, the newest first.
    pub fn judge_for_feedback(&self, work: &dyn Work, earlier: &[Judgement]) -> Judgement {
        let context = Context::new(self, work);
        self.judge_in(work, context.map(|context| context.for_feedback(earlier)))
    }

    fn judge_in<'a>(&self, work: &'a dyn Work, context: io::Result<Context<'a>>) -> Judgement {
        let mut judgement = Judgement::default();
        for clause in &self.clauses {
            let judged = match &context {
                Ok(context) => self
                    .judge_clause(clause, work, context)
                    .map_err(|error| error.to_string()),
                Err(error) => Err(error.to_string()),
            };
            judgement.add(clause.contract().name(), judged);
        }
        if self.clauses.is_empty() {
            judgement.warn("the goal has no contracts, so nothing can be verified");
        }
        if let Ok(context) = &context
            && let Some(change) = context
                .changes()
                .find(|change| context.is_pinned(change.path()))
        {
            let path = change.path().display();
            judgement.warn(&format!(
                "the work changes `{path}`; it was judged by the goal as it stood before"
            ));
        }
        judgement
    }

    /// Whether it says the same as `other`, however each is written.
    pub fn agrees_with(&self, other: &Self) -> bool {
        format!("{self:?}") == format!("{other:?}")
    }

    /// The first file that `work` changes, and that the user's tests would be run with.
    ///
    /// # Errors
    /// If the work cannot be read.
    pub fn first_unguarded<'a>(&self, work: &'a dyn Work) -> io::Result<Option<&'a Path>> {
        let check = Context::new(self, work)?.check("");
        let files = work
            .changes()
            .iter()
            .filter(|change| !change.is_directory());
        Ok(files
            .map(Changed::path)
            .find(|path| !check.left_out().contains(*path)))
    }

    fn judge_clause<'a>(
        &self,
        clause: &Clause,
        work: &'a dyn Work,
        context: &Context<'a>,
    ) -> io::Result<Outcome> {
        let outcome = clause.contract().judge(work, context)?;
        if !outcome.passed() {
            return Ok(outcome);
        }
        self.judge_commits(clause, work, context, outcome)
    }

    /// Whether `runner_may_change` names `path`.
    pub(crate) fn lets_change(&self, path: &Path) -> bool {
        let mut exempt = self
            .readonly()
            .flat_map(|readonly| &readonly.runner_may_change);
        exempt.any(|exempt| exempt.covers(path))
    }

    pub(crate) fn readonly(&self) -> impl Iterator<Item = &Readonly> {
        self.clauses.iter().filter_map(|clause| match clause {
            Clause::Readonly(readonly) => Some(readonly),
            _ => None,
        })
    }

    pub(crate) fn allowed_paths(&self) -> impl Iterator<Item = &Pattern> {
        self.clauses.iter().flat_map(|clause| match clause {
            Clause::Scope(scope) => scope.allowed.as_slice(),
            _ => &[],
        })
    }

    /// Whether there is a `yagni_diff`, and none names `path` as allowed.
    pub(crate) fn limits(&self, path: &Path) -> bool {
        self.clauses
            .iter()
            .any(|clause| matches!(clause, Clause::Scope(_)))
            && !self.allowed_paths().any(|allowed| allowed.covers(path))
    }

    pub(crate) fn commands(&self) -> impl Iterator<Item = &str> {
        self.clauses.iter().filter_map(|clause| match clause {
            Clause::ExitCode(ExitCode { run, .. }) | Clause::Tests(Tests { run, .. }) => {
                Some(&*run.command)
            }
            _ => None,
        })
    }

    pub(crate) fn reports(&self) -> impl Iterator<Item = &Pattern> {
        self.tests().flat_map(|tests| &tests.reports)
    }

    fn tests(&self) -> impl Iterator<Item = &Tests> {
        self.clauses.iter().filter_map(|clause| match clause {
            Clause::Tests(tests) => Some(tests),
            _ => None,
        })
    }
}

impl Clause {
    fn contract(&self) -> &dyn Contract {
        match self {
            Self::ExitCode(contract) => contract,
            Self::Readonly(contract) => contract,
            Self::Scope(contract) => contract,
            Self::Tests(contract) => contract,
            Self::Custom(contract) => contract.as_ref(),
        }
    }
}

impl fmt::Debug for Clause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ExitCode(contract) => contract.fmt(formatter),
            Self::Readonly(contract) => contract.fmt(formatter),
            Self::Scope(contract) => contract.fmt(formatter),
            Self::Tests(contract) => contract.fmt(formatter),
            Self::Custom(contract) => formatter.write_str(contract.name()),
        }
    }
}
