//! How a plan is previewed or run.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use verisim_intent::Plan;

use super::outcome::PlanOutcome;
use crate::signals::Signals;

const ATTEMPTS: usize = 3;

type StepListener = Arc<dyn Fn(&Plan, usize) + Send + Sync>;
type ReplanListener = Arc<dyn Fn(&PlanOutcome) + Send + Sync>;

/// The choices for previewing, running or making a plan. Each says where it applies.
#[derive(Clone)]
#[must_use]
pub struct PlanOptions {
    pub(super) rho: f64,
    pub(super) model_only: bool,
    pub(super) past_holds: bool,
    pub(super) attempts: usize,
    pub(super) dry_run: bool,
    pub(super) keep: bool,
    pub(super) timeout: Option<Duration>,
    pub(super) signals: Option<Signals>,
    pub(super) streams_output: bool,
    pub(super) on_step: Option<StepListener>,
    pub(super) on_replan: Option<ReplanListener>,
}

impl PlanOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self {
            rho: 0.0,
            model_only: false,
            past_holds: false,
            attempts: ATTEMPTS,
            dry_run: false,
            keep: false,
            timeout: None,
            signals: None,
            streams_output: false,
            on_step: None,
            on_replan: None,
        }
    }

    /// In a preview, also consults the oracle at each step with this chance, from 0, the default, to 1.
    /// That never removes a consultation that the locator demands.
    pub fn rho(self, rho: f64) -> Self {
        Self { rho, ..self }
    }

    /// In a preview, asks only the model, so that nothing runs and there is no verdict.
    pub fn model_only(self) -> Self {
        Self {
            model_only: true,
            ..self
        }
    }

    /// Goes on past a step that is held. The verdict is then that on the whole change, which a person can
    /// approve. What later steps send is sent before that.
    pub fn past_holds(self) -> Self {
        Self {
            past_holds: true,
            ..self
        }
    }

    /// Asks a planner for this many plans at most. The default is 3.
    pub fn attempts(self, attempts: usize) -> Self {
        Self { attempts, ..self }
    }

    /// Previews a planner's plans instead of running them.
    pub fn dry_run(self) -> Self {
        Self {
            dry_run: true,
            ..self
        }
    }

    /// Commits nothing, and [keeps](crate::Status::Kept) the change of a whole plan for
    /// [`Workspace::approve`](crate::Workspace::approve). A preview then executes every step, and still sends nothing.
    pub fn keep(self) -> Self {
        Self { keep: true, ..self }
    }

    /// Kills a plan after this long, and commits nothing. The policy's own limit holds for each step.
    pub fn timeout(self, limit: Duration) -> Self {
        Self {
            timeout: Some(limit),
            ..self
        }
    }

    /// Lets another thread interrupt or signal the running step.
    pub fn signals(self, signals: &Signals) -> Self {
        Self {
            signals: Some(signals.clone()),
            ..self
        }
    }

    /// Streams the steps' output to this process's standard output and error, and keeps none.
    pub fn inherit_output(self) -> Self {
        Self {
            streams_output: true,
            ..self
        }
    }

    /// Tells `listener` the plan and the index of each step that is about to be executed.
    pub fn on_step(self, listener: impl Fn(&Plan, usize) + Send + Sync + 'static) -> Self {
        Self {
            on_step: Some(Arc::new(listener)),
            ..self
        }
    }

    /// Tells `listener` of each attempt after which a planner is asked again. The planner is told less.
    pub fn on_replan(self, listener: impl Fn(&PlanOutcome) + Send + Sync + 'static) -> Self {
        Self {
            on_replan: Some(Arc::new(listener)),
            ..self
        }
    }
}

impl Default for PlanOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for PlanOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PlanOptions")
            .field("rho", &self.rho)
            .field("model_only", &self.model_only)
            .finish_non_exhaustive()
    }
}
