//! The first step: may this be tried at all?

use std::rc::Rc;

use tracing::info_span;
use verisim_gate::{Finding, Gate, Ledger, Rule, overspends};
use verisim_store::{StoredChange, Task};

use crate::context::Context;
use crate::error::Error;
use crate::ledger::{self, Lock};
use crate::log::{Actor, Heading, Summary, mask};

/// On whose word a change is made. Only a person's can commit what the gate holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Authority {
    Agent,
    Person,
}

/// What a request costs, and which task it belongs to.
pub(crate) enum Charge {
    /// One step of the workspace's task.
    Step,
    /// One step now, and the budget must have room for this many `later` ones, of a plan with so many `steps`.
    Plan { steps: usize, later: usize },
    /// Nothing yet, but the task must have a step left.
    NextStep,
    /// Nothing. It continues the work of this task, which may have ended.
    Free(Task),
}

pub(crate) struct Request {
    heading: Heading,
    authority: Authority,
    charge: Charge,
    lock: Option<Rc<Lock>>,
}

pub(crate) struct Admitted<'a> {
    pub(crate) context: &'a Context,
    pub(crate) heading: Heading,
    pub(crate) task: Task,
    pub(super) authority: Authority,
    pub(super) lock: Option<Rc<Lock>>,
    /// What the agent should know of the policy.
    pub(super) remarks: Vec<Finding>,
    /// Why nothing may run. The rest of the path then only records that.
    pub(super) refusal: Option<Finding>,
}

impl Request {
    pub(crate) fn new(
        authority: Authority,
        summary: Summary,
        charge: Charge,
    ) -> Result<Self, Error> {
        let actor = match authority {
            Authority::Agent => Actor::Agent,
            Authority::Person => Actor::Person,
        };
        Ok(Self {
            heading: Heading::new(actor, None, summary)?,
            authority,
            charge,
            lock: None,
        })
    }

    /// One step of the agent's.
    pub(crate) fn step(summary: Summary) -> Result<Self, Error> {
        Self::new(Authority::Agent, summary, Charge::Step)
    }

    /// It is about the change `id`, and makes no new one.
    pub(crate) fn continuing(mut self, id: &str) -> Self {
        self.heading.id = id.into();
        self
    }

    /// For a way in that reads stored changes or the real tree, which must stay as they are until it is settled.
    pub(crate) fn under(mut self, lock: &Rc<Lock>) -> Self {
        self.lock = Some(lock.clone());
        self
    }
}

impl Charge {
    /// Nothing, for a request that continues a `stored` change.
    pub(crate) fn continuing(stored: &StoredChange) -> Self {
        Self::Free(Task::with_id(
            stored.task_id.clone(),
            &stored.workspace,
            stored.task_name.as_deref(),
        ))
    }
}

pub(super) fn admit(context: &Context, request: Request) -> Result<Admitted<'_>, Error> {
    let Request {
        mut heading,
        authority,
        charge,
        lock,
    } = request;
    let _span =
        info_span!("admit", id = heading.id, action = %heading.summary.kind, ?authority).entered();

    let mut remarks = Vec::new();
    if !matches!(charge, Charge::Free(_)) {
        context.policies.check_workspace()?;
        remarks = context.policies.remarks();
    }
    if lock.is_none() {
        ledger::recover(context)?;
    }
    let (task, refusal) = match charge {
        Charge::Step => take_step(context)?,
        Charge::Plan { steps, later } => {
            let (task, refusal) = take_step(context)?;
            let budget = context.policy().limits().steps();
            let is_too_long = overspends(task.steps, later as u64, budget);
            (task, refusal.or(is_too_long.then(|| too_many_steps(steps))))
        }
        Charge::NextStep => {
            let task = context.begin_task()?;
            let refusal = out_of_steps(context, &task);
            (task, refusal)
        }
        Charge::Free(task) => (task, None),
    };
    if authority == Authority::Agent {
        mask::summary(context, &task.id, &mut heading.summary)?;
    }
    Ok(Admitted {
        context,
        heading: Heading {
            task: task.name.clone(),
            ..heading
        },
        task,
        authority,
        lock,
        remarks,
        refusal,
    })
}

/// What [`admit`] checks, for work on the workspace that makes no change.
pub(crate) fn prepare(context: &Context) -> Result<(), Error> {
    context.policies.check_workspace()?;
    ledger::recover(context)
}

/// Counts a step against the task, which begins if need be, or says why it may take no more.
pub(crate) fn take_step(context: &Context) -> Result<(Task, Option<Finding>), Error> {
    let (file, mut task) = context.lock_task()?;
    let refusal = out_of_steps(context, &task);
    if refusal.is_none() {
        task.steps += 1;
    }
    file.write(&mut task)?;
    Ok((task, refusal))
}

fn out_of_steps(context: &Context, task: &Task) -> Option<Finding> {
    Gate::new(context.policy())
        .admit(&Ledger::new(task.steps, 0))
        .err()
}

fn too_many_steps(count: usize) -> Finding {
    let cause =
        format!("This task has too few steps left for the plan's {count}, so nothing was run.");
    Finding::new(Rule::StepBudget, cause)
}
