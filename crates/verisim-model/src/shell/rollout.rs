//! Follows one step through its simple commands, each in the state that those before it are believed to leave.

use std::borrow::Cow;
use std::path::PathBuf;

use verisim_shell::{Analysis, Command, Delta, FileType, Grammar, Join, Shell, State, Step, Word};
use verisim_world::{Error, Prediction, World};

use super::ShellModel;
use super::changes::{Change, Changes, Outcome};

use super::rows::{Chances, Fate, Question, Rows};
use super::scene::{Candidate, Scene};

/// Subtrees are walked only if the network gives a change in them at least this chance.
const DESCENT_CHANCE_MIN: f32 = 0.03;
/// Below this confidence of the network, the user's own history is the better guide.
const CONFIDENCE_OVER_HABIT: f32 = 0.9;

pub(super) struct Rollout<'a> {
    model: &'a ShellModel,
    start: &'a State,
    step: &'a Step,
    analysis: Analysis,
    believed: Cow<'a, State>,
    changes: Changes,
    /// The command that is being asked about, or will be.
    position: usize,
    asked: Option<(Scene, Rows)>,
    succeeded: bool,
    confidence: f32,
}

impl<'a> Rollout<'a> {
    pub(super) fn new(model: &'a ShellModel, start: &'a State, step: &'a Step) -> Self {
        let (analysis, believed) = (Grammar::new().analyze(start, step), Cow::Borrowed(start));
        let changes = Changes::default();
        let mut rollout = Self {
            model,
            start,
            step,
            analysis,
            believed,
            changes,
            position: 0,
            asked: None,
            succeeded: true,
            confidence: 1.0,
        };
        rollout.ask();
        rollout
    }

    /// What the network must answer next, until the step is over.
    pub(super) fn question(&self) -> Option<&Rows> {
        self.asked.as_ref().map(|(_, rows)| rows)
    }

    pub(super) fn answer(&mut self, chances: &Chances) -> Result<(), Error> {
        let Some((mut scene, rows)) = self.asked.take() else {
            return Ok(());
        };
        let (command, later) = (
            &self.analysis.commands()[self.position],
            &self.analysis.commands()[self.position + 1..],
        );
        if scene.is_shallow && chances.yes(Question::Descends) >= DESCENT_CHANCE_MIN {
            scene.deepen(&self.believed, command);
            let rows = Rows::of(&scene, self.model.vocabulary());
            self.asked = Some((scene, rows));
            return Ok(());
        }
        let status_matters = !command.is_substituted()
            && later
                .first()
                .is_none_or(|next| matches!(next.join(), Join::And | Join::Or));
        let outcome = self.outcome(command, &scene, &rows, chances, status_matters);
        self.confidence *= outcome.confidence;
        if !command.is_substituted() {
            self.succeeded = outcome.succeeds;
        }
        if !later.is_empty() && !outcome.changes.is_empty() {
            let mut own = Changes::default();
            own.add(outcome.changes.clone());
            let delta = Delta::default().with_effects(own.effects(&self.believed));
            Shell::apply(self.believed.to_mut(), &delta)?;
        }
        self.changes.add(outcome.changes);
        self.position += 1;
        self.ask();
        Ok(())
    }

    pub(super) fn finish(mut self) -> Prediction<Shell> {
        if self.confidence < CONFIDENCE_OVER_HABIT
            && let Some(habit) =
                self.model
                    .habits
                    .recall(self.start, self.start.directory(), self.step.text())
        {
            (self.changes, self.succeeded, self.confidence) =
                (Changes::default(), habit.succeeds, habit.confidence);
            self.changes.add(habit.changes);
        }
        // `cd` and `export` are the shell's own doing, which the parser has followed already.
        let shell = self.analysis.guess();
        let delta = Delta::new(self.succeeded).with_effects(self.changes.effects(self.start));
        let delta = shell
            .directory()
            .into_iter()
            .fold(delta, Delta::with_directory);
        let delta = shell.variables().fold(delta, |delta, (name, value)| {
            delta.with_variable(name, value.map(Into::into))
        });
        Prediction::new(delta, 1.0 - self.confidence)
    }

    /// Passes over the commands that would not run, and describes the next that would.
    fn ask(&mut self) {
        let mut is_skipping = false;
        while let Some(command) = self.analysis.commands().get(self.position) {
            is_skipping = match command.join() {
                Join::And => !self.succeeded,
                Join::Or => self.succeeded,
                Join::Pipe => is_skipping,
                _ => false,
            };
            if !is_skipping {
                let scene = Scene::of(&self.believed, command, self.model.patterns());
                let rows = Rows::of(&scene, self.model.vocabulary());
                self.asked = Some((scene, rows));
                return;
            }
            self.position += 1;
        }
    }

    fn outcome(
        &self,
        command: &Command,
        scene: &Scene,
        rows: &Rows,
        chances: &Chances,
        status_matters: bool,
    ) -> Outcome {
        let fails = chances.yes(Question::Fails);
        let confidence = scene.description.familiarity(self.model.vocabulary())
            * chances.of_all_fates()
            * (1.0 - chances.yes(Question::Escapes))
            * if scene.is_cut { 0.0 } else { 1.0 };
        let status = if status_matters {
            fails.max(1.0 - fails)
        } else {
            1.0
        };
        let changes = |only_redirected: bool| {
            let fated = scene.candidates.values().zip(&rows.of_candidates);
            let fated =
                fated.filter(move |(candidate, _)| candidate.is_redirected || !only_redirected);
            fated.filter_map(|(candidate, &row)| change(candidate, chances.fate(row).0))
        };
        if confidence * status < CONFIDENCE_OVER_HABIT {
            let words: Vec<_> = command.words().iter().map(Word::text).collect();
            if let Some(mut habit) =
                self.model
                    .habits
                    .recall(&self.believed, command.directory(), &words.join(" "))
            {
                habit.changes.extend(changes(true));
                return habit;
            }
        }
        Outcome {
            changes: changes(false).collect(),
            succeeds: fails < 0.5,
            confidence: confidence * status,
        }
    }
}

fn change(candidate: &Candidate, fate: Fate) -> Option<(PathBuf, Change)> {
    let origin = candidate.origin.as_ref();
    let change = match fate {
        Fate::Kept => return None,
        Fate::Deleted => Change::Gone,
        Fate::Touched => Change::Touched,
        Fate::File => Change::written(FileType::File),
        Fate::Directory => Change::written(FileType::Directory),
        Fate::Link => {
            let target = origin
                .and_then(|origin| origin.text.as_ref())
                .map(Into::into);
            Change::Written {
                file_type: FileType::Symlink,
                moved_from: None,
                target,
            }
        }
        Fate::Moved => {
            let (origin, file_type) =
                origin.and_then(|origin| Some((origin, origin.file_type?)))?;
            let moved_from = (file_type != FileType::Directory).then(|| origin.path.clone());
            Change::Written {
                file_type,
                moved_from,
                target: None,
            }
        }
    };
    // Writing to a device is no effect.
    (candidate.site.file_type() != Some(FileType::Special) || fate == Fate::Deleted)
        .then(|| (candidate.site.path.clone(), change))
}
