//! Follows a step through a state without running it.
//!
//! One walk gives the flat view, the guess and the proof. Until it meets an obstacle, nothing has been
//! written and all that it holds is certain. After that it goes on with what is likely.

mod braces;
mod builtins;
mod expand;
mod glob;
mod lookup;
mod memo;
mod reach;
mod redirect;
mod sketch;
mod variables;

use std::collections::BTreeMap;
use std::ops::Not;
use std::path::PathBuf;

pub(crate) use reach::Depth;
use sketch::Sketch;
use variables::Variable;

use crate::syntax::{Form, List, Pipeline, RawWord, Redirect, Stage};
use crate::{Analysis, Command, Delta, Grammar, Join, Obstacle, State, Step, Word, programs};

const COMMANDS_MAX: usize = 4096;
/// About one for each directory entry read and each word made, so that every walk ends soon.
const FUEL: usize = 400_000;

pub(crate) struct Walk<'a> {
    grammar: &'a Grammar,
    start: &'a State,
    pub(crate) files: Sketch,
    scope: Scope,
    analysis: Analysis,
    join: Join,
    is_substituted: bool,
    fuel: usize,
    aim: Aim,
}

/// What a subshell has a copy of.
#[derive(Clone, PartialEq, Eq)]
struct Scope {
    directory: PathBuf,
    has_moved: bool,
    variables: BTreeMap<String, Variable>,
}

/// Whether something succeeds, or runs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Status {
    is_likely: bool,
    is_certain: bool,
}

/// What a walk is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Aim {
    /// It ends at the first obstacle, and so never sketches the removal of a large tree.
    Proof,
    ProofAndGuess,
}

pub(crate) fn analyze(grammar: &Grammar, state: &State, step: &Step, aim: Aim) -> Analysis {
    let state = &state.read_through(memo::Memo::over);
    let mut walk = Walk {
        grammar,
        start: state,
        files: Sketch::new(state),
        scope: Scope {
            directory: state.directory().into(),
            has_moved: false,
            variables: BTreeMap::new(),
        },
        analysis: Analysis::default(),
        join: Join::Sequence,
        is_substituted: false,
        fuel: FUEL,
        aim,
    };

    if let Some(doubt) = step.script().doubt {
        walk.block(Obstacle::Construct(doubt));
    }
    let status = walk.list(&step.script().list);
    // Most steps have met an obstacle by now, and are spared these look-ups.
    if walk.analysis.is_cleared() {
        walk.check_start();
    }
    walk.finish(status)
}

impl Walk<'_> {
    /// Gives up the proof.
    pub(crate) fn block(&mut self, obstacle: Obstacle) {
        self.analysis.obstacle.get_or_insert(obstacle);
        if self.aim == Aim::Proof {
            self.fuel = 0;
        }
    }

    pub(crate) fn contact(&mut self, host: &str) {
        self.analysis.contacts.insert(host.into());
        self.block(Obstacle::Contacts(host.into()));
    }

    /// Whether there is fuel for this much work.
    pub(crate) fn spend(&mut self, fuel: usize) -> bool {
        self.fuel = self.fuel.saturating_sub(fuel);
        if self.fuel == 0 {
            self.block(Obstacle::Construct(
                "more commands, words or files than are followed",
            ));
        }
        self.fuel > 0
    }

    fn finish(mut self, status: Status) -> Analysis {
        let mut guess = Delta::new(status.is_likely).with_effects(self.files.effects(self.start));
        guess = self
            .analysis
            .contacts
            .iter()
            .fold(guess, Delta::with_contact);
        if self.scope.directory != self.start.directory() {
            guess = guess.with_directory(&self.scope.directory);
        }
        self.analysis.guess = self.with_exports(guess);
        self.analysis
    }

    fn list(&mut self, list: &List) -> Status {
        let mut status = Status::certain(true);
        for (index, pipeline) in list.iter().enumerate() {
            if index > 0 {
                self.join = pipeline.join;
            }
            let runs = match pipeline.join {
                Join::And => status,
                Join::Or => !status,
                _ => Status::certain(true),
            };
            status = self
                .branch(runs, |walk| walk.pipeline(pipeline))
                .unwrap_or(status);
        }
        status
    }

    /// Walks what may not run, and gives its status if it likely does. It must be harmless either way.
    fn branch(&mut self, runs: Status, body: impl FnOnce(&mut Self) -> Status) -> Option<Status> {
        if runs.is_likely && runs.is_certain {
            return Some(body(self));
        }
        self.spend(self.scope.weight() + if runs.is_likely { 0 } else { self.files.len() });
        let (scope, files) = (
            self.scope.clone(),
            (!runs.is_likely).then(|| self.files.clone()),
        );
        let status = body(self);
        let is_kept = if runs.is_likely {
            self.scope.covers(&scope)
        } else {
            self.scope == scope
        };
        if !runs.is_certain && !is_kept {
            self.block(Obstacle::Construct(
                "a change of directory or variable that may not happen",
            ));
        }
        let Some(files) = files else {
            return Some(Status::likely(status.is_likely));
        };
        (self.scope, self.files) = (scope, files);
        None
    }

    fn subshell(&mut self, body: impl FnOnce(&mut Self) -> Status) -> Status {
        self.spend(self.scope.weight());
        let scope = self.scope.clone();
        let status = body(self);
        self.scope = scope;
        status
    }

    fn pipeline(&mut self, pipeline: &Pipeline) -> Status {
        if pipeline.is_background {
            self.block(Obstacle::Construct("a background job"));
        }
        if pipeline.stages.is_empty() {
            self.block(Obstacle::Construct("`!` with no command"));
        }
        let mut status = Status::likely(true);
        for (index, stage) in pipeline.stages.iter().enumerate() {
            if index > 0 {
                self.join = Join::Pipe;
            }
            let is_apart = pipeline.stages.len() > 1 || pipeline.is_background;
            status = if is_apart {
                self.subshell(|walk| walk.stage(stage))
            } else {
                self.stage(stage)
            };
        }
        if pipeline.is_negated { !status } else { status }
    }

    fn stage(&mut self, stage: &Stage) -> Status {
        if !self.spend(if self.analysis.commands.len() < COMMANDS_MAX {
            1
        } else {
            FUEL
        }) {
            return Status::likely(true);
        }
        if let Form::Simple(words) = &stage.form {
            return self.simple(words, &stage.redirects);
        }
        let runs = if stage.redirects.is_empty() {
            Status::certain(true)
        } else {
            self.simple(&[], &stage.redirects)
        };
        self.branch(runs, |walk| walk.compound(&stage.form))
            .unwrap_or(runs)
    }

    fn compound(&mut self, form: &Form) -> Status {
        match form {
            Form::Simple(words) => self.simple(words, &[]),
            Form::Group(list) => self.list(list),
            Form::Subshell(list) => self.subshell(|walk| walk.list(list)),
            Form::For { name, values, body } => self.for_each(name, values, body),
            Form::If {
                condition,
                then,
                otherwise,
            } => self.choose(condition, then, otherwise),
            Form::Opaque(what, lists) => {
                self.block(Obstacle::Construct(what));
                for list in lists {
                    self.list(list);
                    self.join = Join::And;
                }
                Status::likely(true)
            }
        }
    }

    fn for_each(&mut self, name: &str, values: &[RawWord], body: &List) -> Status {
        let values: Vec<Word> = values.iter().flat_map(|value| self.expand(value)).collect();
        if values.is_empty() || values.iter().any(|value| !value.is_known) {
            self.block(Obstacle::Construct("a loop over words that are not known"));
        }
        let (is_ordered, mut status) = (
            values.iter().all(|value| !value.is_unordered),
            Status::likely(true),
        );
        for value in values {
            if !self.spend(1 + self.scope.weight()) {
                break;
            }
            self.assign(name, value.is_known.then_some(value.text), false);
            let before = self.scope.clone();
            status = Status::likely(self.list(body).is_likely);
            if !is_ordered && self.scope != before {
                self.block(Obstacle::Construct(
                    "a loop whose order matters and depends on the locale",
                ));
            }
            self.join = Join::Sequence;
        }
        self.assign(name, None, false);
        status
    }

    fn choose(
        &mut self,
        condition: &List,
        then: &List,
        otherwise: &[(Option<List>, List)],
    ) -> Status {
        let (mut is_open, mut result) = (Status::certain(true), Status::likely(true));
        let later = otherwise
            .iter()
            .map(|(condition, body)| (condition.as_ref(), body));
        for (condition, body) in [(Some(condition), then)].into_iter().chain(later) {
            let holds = condition.and_then(|condition| {
                let holds = self.branch(is_open, |walk| walk.list(condition));
                self.join = Join::And;
                holds
            });
            let holds = holds.unwrap_or(Status {
                is_likely: true,
                is_certain: condition.is_none(),
            });
            result = self
                .branch(is_open.and(holds), |walk| walk.list(body))
                .unwrap_or(result);
            is_open = is_open.and(!holds);
            self.join = Join::Or;
        }
        Status::likely(result.is_likely)
    }

    fn simple(&mut self, raw: &[RawWord], redirects: &[Redirect]) -> Status {
        let join = self.join;
        let (assigned, raw) = raw.split_at(
            raw.iter()
                .take_while(|word| word.assigned_name().is_some())
                .count(),
        );
        let words = self.expand_command(raw);
        let (redirections, runs) = self.redirect(redirects);
        if words.is_empty() && !assigned.is_empty() && !redirects.is_empty() {
            self.block(Obstacle::Construct("an assignment with a redirection"));
        }
        let assignments = self.assign_all(assigned, &words);
        let directory = self.scope.directory.clone();
        let status = match words.split_first() {
            Some((name, arguments)) => self
                .branch(runs, |walk| walk.run(name, arguments))
                .unwrap_or(runs),
            // The status is that of the last substitution, if there is one.
            None if !raw.is_empty() || assignments.iter().any(|(_, value)| !value.is_known) => {
                Status::likely(true)
            }
            None => runs,
        };
        let is_substituted = self.is_substituted;
        self.analysis.commands.push(Command {
            join,
            directory,
            assignments,
            words,
            redirections,
            is_substituted,
        });
        status
    }

    fn run(&mut self, name: &Word, arguments: &[Word]) -> Status {
        if !name.is_known || name.is_unordered {
            self.block(Obstacle::Program(name.text.clone()));
            return Status::likely(true);
        }
        self.builtin(&name.text, arguments)
            .unwrap_or_else(|| Status::likely(programs::run(self, &name.text, arguments)))
    }

    /// Walks the commands of a substitution.
    fn substitute(&mut self, list: &List) {
        let outer = (self.join, self.is_substituted);
        (self.join, self.is_substituted) = (Join::Sequence, true);
        self.subshell(|walk| walk.list(list));
        (self.join, self.is_substituted) = outer;
    }
}

impl Scope {
    /// The fuel that a copy takes.
    fn weight(&self) -> usize {
        self.variables
            .iter()
            .map(|(name, variable)| 1 + (name.len() + variable.len()) / 256)
            .sum()
    }

    /// Whether this also describes a shell that is still as `before`.
    fn covers(&self, before: &Self) -> bool {
        (&self.directory, self.has_moved) == (&before.directory, before.has_moved)
            && self
                .variables
                .iter()
                .all(|(name, now)| now.is_vague() || before.variables.get(name) == Some(now))
    }
}

impl Status {
    fn certain(holds: bool) -> Self {
        Self {
            is_likely: holds,
            is_certain: true,
        }
    }

    fn likely(holds: bool) -> Self {
        Self {
            is_likely: holds,
            is_certain: false,
        }
    }

    fn and(self, other: Self) -> Self {
        Self {
            is_likely: self.is_likely && other.is_likely,
            is_certain: self.is_certain && other.is_certain,
        }
    }
}

impl Not for Status {
    type Output = Self;

    fn not(self) -> Self {
        Self {
            is_likely: !self.is_likely,
            ..self
        }
    }
}
