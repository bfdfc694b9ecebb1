//! A plan, and the way in which it is to be taken.

use verisim_exec::{Job, Output, Work};
use verisim_intent::Plan;

use super::options::PlanOptions;
use crate::error::Error;
use crate::log::{ActionKind, Summary};
use crate::path::{Authority, Charge, Request};
use crate::signals::Signals;

#[derive(Clone)]
pub(super) struct Course {
    pub(super) plan: Plan,
    pub(super) options: PlanOptions,
    pub(super) is_preview: bool,
    /// Whether a whole plan that the gate stops is kept for a person to look at.
    pub(super) keeps_stopped: bool,
    /// The words that the plan was made from.
    pub(super) intent: Option<String>,
}

impl Course {
    pub(super) fn run(plan: &Plan, options: &PlanOptions) -> Self {
        let mut options = options.clone();
        // All its steps share one channel, and no other call does.
        if let Some(Ok(branch)) = options.signals.as_ref().map(|signals| signals.0.branch()) {
            options.signals = Some(Signals(branch));
        }
        Self {
            plan: plan.clone(),
            options,
            is_preview: false,
            keeps_stopped: true,
            intent: None,
        }
    }

    pub(super) fn preview(plan: &Plan, options: &PlanOptions) -> Self {
        Self {
            is_preview: true,
            ..Self::run(plan, options)
        }
    }

    pub(super) fn request(&self) -> Result<Request, Error> {
        let words = self.intent.iter().flat_map(|intent| intent.lines());
        let mut lines: Vec<String> = words.map(|line| format!("# {line}")).collect();
        lines.extend_from_slice(self.plan.steps());
        let steps = self.plan.steps().len();
        // A preview is one step, which comes before all those of the run.
        let later = if self.is_preview {
            steps
        } else {
            steps.saturating_sub(1)
        };
        Request::new(
            Authority::Agent,
            self.summary(&lines.join("\n")),
            Charge::Plan { steps, later },
        )
    }

    pub(super) fn summary(&self, script: &str) -> Summary {
        let kind = if self.is_preview {
            ActionKind::Preview
        } else {
            ActionKind::Plan
        };
        Summary::of_script(kind, script)
    }

    pub(super) fn job(&self, script: String) -> Job {
        let mut job = Job::new(Work::Shell(script.into()));
        job.options.records_shell = true;
        job.options.dry_run = self.is_preview;
        job.options.keep = self.options.keep;
        job.options.timeout = self.options.timeout;
        job.options.signals = self.options.signals.clone().map(|signals| signals.0);
        if self.options.streams_output {
            job.options.output = Output::Inherited;
        }
        job
    }
}
