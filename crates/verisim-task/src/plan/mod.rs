//! Plans on the real machine: preview one, run one, choose among many, or make one from words.

mod choose;
pub(crate) mod endings;
mod forecast;
#[cfg(feature = "model")]
mod learn;
mod locator;
mod options;
mod oracle;
mod outcome;
mod preview;
mod pursue;
mod view;
mod world;

use verisim_intent::Plan;

pub use self::choose::Choice;
#[cfg(feature = "model")]
pub use self::learn::Training;
pub use self::options::PlanOptions;
pub use self::outcome::{Drift, PlanOutcome, PlanStep};
pub(crate) use self::world::to_world;
use crate::action::Work;
use crate::evidence::{Actor, Deed, Report};
use crate::store::new_id;
use crate::{Action, Error, Status, Workspace};

/// A plan, and the way in which it is to be taken.
pub(crate) struct Course<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) options: &'a PlanOptions,
    pub(crate) dry_run: bool,
    /// Whether a whole plan that the gate stops is kept for a person to look at.
    pub(crate) keeps_stopped: bool,
    /// The words that the plan was made from.
    intent: Option<&'a str>,
}

impl Workspace {
    /// Runs the steps on one stage, judges after each, and commits all of them as one change, or none.
    ///
    /// It stops at the first step that fails or that the gate objects to. Only a plan whose steps have all
    /// succeeded is kept for [approval](Workspace::approve); any other is [stopped](Status::Stopped).
    ///
    /// # Errors
    /// If Verisim itself could not do its job. Nothing has changed then.
    pub fn run_plan(&self, plan: &Plan, options: &PlanOptions) -> Result<PlanOutcome, Error> {
        self.run_course(&Course::new(plan, options, false))
    }

    fn run_course(&self, course: &Course<'_>) -> Result<PlanOutcome, Error> {
        let mut report = self.begin(course)?;
        let steps = match self.admit(course.plan, false)? {
            Ok(task) => self.stage_plan(course, &task, &mut report, |steps| {
                while !steps.take()?.ends_plan {}
                Ok(())
            })?,
            Err(finding) => {
                report.refuse(Status::Refused, finding);
                self.sign(&report).map(|()| Vec::new())?
            }
        };
        Ok(PlanOutcome::new(self.offer(report.outcome)?, steps))
    }

    fn begin(&self, course: &Course<'_>) -> Result<Report, Error> {
        self.policies.check_workspace()?;
        self.recover()?;
        let words = course
            .intent
            .into_iter()
            .flat_map(str::lines)
            .map(|line| format!("# {line}"));
        let text = words
            .chain(course.plan.steps().iter().cloned())
            .collect::<Vec<_>>()
            .join("\n");
        let deed = Deed::of(&Work::Shell(text.into())).of_kind(course.kind());
        let mut report = Report::new(new_id()?, Actor::Agent, deed);
        report.outcome.findings = self.policies.remarks();
        Ok(report)
    }
}

impl<'a> Course<'a> {
    fn new(plan: &'a Plan, options: &'a PlanOptions, dry_run: bool) -> Self {
        Self {
            plan,
            options,
            dry_run,
            keeps_stopped: true,
            intent: None,
        }
    }

    pub(crate) fn action(&self, script: &str) -> Action {
        let PlanOptions {
            timeout,
            signals,
            streams_output,
            ..
        } = self.options.clone();
        Action {
            timeout,
            signals,
            streams_output,
            dry_run: self.dry_run,
            ..Action::shell(script)
        }
    }

    pub(crate) fn kind(&self) -> &'static str {
        if self.dry_run { "preview" } else { "plan" }
    }

    pub(crate) fn announce(&self, index: usize) {
        self.options
            .on_step
            .iter()
            .for_each(|listener| listener(self.plan, index));
    }
}
