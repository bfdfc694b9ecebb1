//! A fork: many commands on one stage, whose change is committed as one, or dropped.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustix::process::Signal;
use verisim_exec::{ForkStage, Job, Sealed, too_large};
use verisim_gate::{Change, Disposable, Finding, Rule};
use verisim_stage::{Progress, Staged};

use super::recording::trim;
use super::{approval, background};
use crate::action::{Action, What};
use crate::call::Call;
use crate::context::Context;
use crate::contracts::{self, Pinned, Verification};
use crate::diff::Diff;
use crate::effect::Effect;
use crate::error::{Error, ErrorKind};
use crate::log::{ActionKind, Summary, Trace, observe};
use crate::outcome::Outcome;
use crate::path::{
    self, Admitted, Authority, Charge, Ending, Product, Purpose, Request, admit, judge,
};
use crate::signals::Signals;

/// So many of its commands are named in the record of its commit.
const NAMED_COMMANDS_MAX: usize = 100;

/// One way in which a task might go on. Its commands see each other's work, and nobody else does until it is committed.
///
/// Forks share their task's budgets, grants and secrets read, and what they send is sent. Each has a directory, variables
/// and background processes of its own; those run only while one of its commands does. Dropping the last clone discards it.
#[derive(Clone)]
#[must_use = "dropping it discards it"]
pub struct Fork(Arc<Shared>);

struct Shared {
    context: Context,
    /// `None` once it is committed or discarded.
    work: Mutex<Option<Work>>,
    /// Reaches the command that has the work locked.
    running: Mutex<Option<verisim_sandbox::Signals>>,
}

struct Work {
    stage: ForkStage,
    progress: Progress,
    commands: Vec<String>,
    /// The gate's findings on all of it so far.
    findings: Vec<Finding>,
    /// Why it can never commit: a command that was cut short has left a part of its writes.
    spoiled: Option<Finding>,
    is_verified: bool,
}

pub(crate) fn open(context: &Context) -> Result<Fork, Error> {
    admit::prepare(context)?;
    // It is to begin with what the task's processes have written.
    background::of(context).refresh()?;
    let (file, mut task) = context.lock_task()?;
    file.write(&mut task)?;
    drop(file);
    let work = Work {
        stage: ForkStage::open(&context.runner, task)?,
        progress: Progress::default(),
        commands: Vec::new(),
        findings: Vec::new(),
        spoiled: None,
        is_verified: false,
    };
    Ok(Fork(Arc::new(Shared {
        context: context.clone(),
        work: Some(work).into(),
        running: Mutex::default(),
    })))
}

impl Fork {
    /// Runs a command or a file action. The outcome has its own effects, and the gate's verdict on all of the fork so far.
    /// One fork runs one at a time. If one is cut short after it has written more than build output, the fork cannot commit.
    ///
    /// # Errors
    /// If the fork or its task is over, the action is a tool's call, a dry run or to be kept, or Verisim could not do its job.
    pub fn run(&self, action: Action) -> Result<Outcome, Error> {
        let Action {
            what: What::Staged(work),
            mut options,
            ..
        } = action
        else {
            return Err(Error::new(
                ErrorKind::Input,
                "a tool's call cannot be staged; give it to the workspace",
            ));
        };
        if options.dry_run || options.keep {
            return Err(Error::new(
                ErrorKind::Input,
                "nothing in a fork commits by itself; leave `dry_run` and `keep` out",
            ));
        }
        options.branch_signals();
        if options.signals.is_none() {
            options.signals = Some(Signals::new()?.0);
        }
        let mut job = Job { work, options };

        let context = &self.0.context;
        let mut guard = lock(&self.0.work);
        let work = self.alive(&mut guard)?;
        lock(&self.0.running).clone_from(&job.options.signals);
        let request = Request::step(Summary::of_work(&job.work))?;
        let outcome = path::follow(context, request, |admitted| work.run(admitted, &mut job));
        lock(&self.0.running).take();
        outcome
    }

    /// As [`Workspace::start`](crate::Workspace::start).
    ///
    /// # Errors
    /// If no thread can be started.
    pub fn start(&self, action: Action) -> Result<Call, Error> {
        let fork = self.clone();
        Call::start(action, move |action| fork.run(action))
    }

    /// All that it has changed.
    ///
    /// # Errors
    /// If it is over.
    pub fn diff(&self) -> Result<Diff, Error> {
        let mut guard = lock(&self.0.work);
        let sealed = self.alive(&mut guard)?.snapshot(&self.0.context)?;
        Ok(Diff::of_sealed(&self.0.context, sealed))
    }

    /// Stops its background processes, and judges its work by the goal's contracts. Nothing changes.
    ///
    /// # Errors
    /// If it is over, or the goal cannot be used.
    pub fn verify(&self, signals: Option<&Signals>) -> Result<Verification, Error> {
        let context = &self.0.context;
        let mut guard = lock(&self.0.work);
        let work = self.alive(&mut guard)?;
        let pinned = Pinned::find(context)?;
        work.stage.stage.kill()?;
        let mut sealed = work.snapshot(context)?;
        trim::leftovers(context, &work.stage.task, &pinned.goal, &mut sealed.change)?;
        work.is_verified = true;
        let findings = work.findings.iter().chain(&work.spoiled).cloned().collect();
        contracts::verify_staged(
            context,
            &work.stage.task,
            &pinned,
            &sealed.change,
            findings,
            signals,
        )
    }

    /// Judges all its work as one change, which commits or is held as a command's would be. That ends the fork.
    ///
    /// # Errors
    /// If it is over, or Verisim could not do its job.
    pub fn commit(&self) -> Result<Outcome, Error> {
        let context = &self.0.context;
        let mut guard = lock(&self.0.work);
        self.alive(&mut guard)?;
        let mut work = guard.take().ok_or_else(over)?;
        drop(guard);

        let summary = Summary::of_script(ActionKind::Fork, &work.commands.join("\n"));
        let request = Request::new(
            Authority::Agent,
            summary,
            Charge::Free(work.stage.task.clone()),
        )?;
        let outcome = path::follow(context, request, |_| work.seal(context))?;
        drop(work);
        background::show(context, &outcome);
        approval::offer(context, outcome)
    }

    /// Stops whatever runs in it, and drops its work.
    pub fn discard(&self) {
        if let Some(signals) = &*lock(&self.0.running) {
            signals.send(Signal::KILL.as_raw() as u8);
        }
        lock(&self.0.work).take();
    }

    fn alive<'a>(&self, work: &'a mut Option<Work>) -> Result<&'a mut Work, Error> {
        let task = self.0.context.peek_task()?;
        // A later command could show what was read past the budget.
        let is_overspent = |work: &Work| {
            work.spoiled
                .as_ref()
                .is_some_and(|why| why.is(Rule::SensitiveReads))
        };
        work.take_if(|work| work.stage.task.id != task.id || is_overspent(work));
        work.as_mut().ok_or_else(over)
    }
}

impl Work {
    fn run(&mut self, admitted: &Admitted<'_>, job: &mut Job) -> Result<Product, Error> {
        let Admitted {
            context, heading, ..
        } = admitted;
        self.stage.begin(&context.runner, job)?;
        let mut trace = Trace {
            enforced: Some(self.stage.enforced()),
            ..Trace::default()
        };
        let mut task = self.stage.task.clone();
        if !job.options.carries {
            task = task.without_shell();
        }
        let ran = observe(
            context,
            heading,
            &mut self.stage.stage,
            &task,
            job,
            &mut trace,
        );
        let (shell, cut_short) = match ran {
            Ok(ran) => (ran.shell.filter(|_| ran.cut_short.is_none()), ran.cut_short),
            Err(error) => return self.stage.end(None).map_err(Error::from).and(Err(error)),
        };
        if cut_short.is_some() {
            self.stage.abort_command()?;
        }
        self.stage.end(shell)?;
        if self.commands.len() < NAMED_COMMANDS_MAX {
            self.commands.push(heading.summary.in_words());
        }

        let Some(has_written) = self.judge(context, &mut trace)? else {
            self.spoiled = Some(too_large());
            return Ok(Product::refused(too_large(), trace));
        };
        let Some(reason) = cut_short else {
            trace
                .findings
                .splice(0..0, self.findings.iter().chain(&self.spoiled).cloned());
            return Ok(Product::nothing(Ending::Forked, trace));
        };
        // Past the budget of reads, anything that it wrote could tell of a secret.
        if reason.is(Rule::SensitiveReads) {
            self.spoiled = Some(reason.clone());
            trace.effects.retain(|effect| !effect.is_to_file());
        } else if has_written {
            let message = "Discard this fork. A command was cut short after it had written files, so it cannot commit.";
            self.spoiled = Some(Finding::worded(Rule::Interrupted, message));
        }
        Ok(Product::refused(reason, trace))
    }

    /// Adds the last command's effects to `trace`. Returns whether any is more than build output, unless the stage is too large.
    fn judge(&mut self, context: &Context, trace: &mut Trace) -> Result<Option<bool>, Error> {
        let look = |whole: Staged, mut latest: Staged| -> Result<bool, Error> {
            if latest.is_empty() {
                return Ok(false);
            }
            let (verdict, policy) = judge::so_far(
                context,
                &self.stage.task.id,
                self.stage.hidden(),
                whole,
                &mut latest,
            )?;
            self.findings = verdict.findings().into();
            trace.effects.splice(0..0, Effect::list(&latest, &policy));
            let mut paths = latest.effects().map(|effect| effect.path);
            Ok(paths.any(|path| policy.disposable(path, true) != Disposable::Yes))
        };
        self.stage
            .stage
            .look(&context.runner, &mut self.progress, look)?
            .transpose()
    }

    fn snapshot(&self, context: &Context) -> Result<Sealed, Error> {
        let sealed = self.stage.snapshot(&context.runner)?;
        sealed.ok_or_else(|| {
            Error::new(
                ErrorKind::Policy,
                "the fork's work is over `limits.staged_mib`; raise that",
            )
        })
    }

    fn seal(&mut self, context: &Context) -> Result<Product, Error> {
        let mut trace = Trace {
            enforced: Some(self.stage.enforced()),
            ..Trace::default()
        };
        if let Some(reason) = self.spoiled.take() {
            return Ok(Product::refused(reason, trace));
        }
        self.stage.stage.kill()?;
        trace
            .findings
            .extend(self.stage.stage.keep_private(&context.runner)?);
        let Some(mut sealed) = self.stage.seal(&context.runner)? else {
            return Ok(Product::refused(too_large(), trace));
        };
        // What commits is what the contracts have seen.
        if self.is_verified {
            let goal = Pinned::find(context)?.goal;
            trace.findings.extend(trim::leftovers(
                context,
                &self.stage.task,
                &goal,
                &mut sealed.change,
            )?);
        }
        Ok(Product::change(sealed, Purpose::Commit, trace).separable())
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn over() -> Error {
    Error::new(
        ErrorKind::Unavailable,
        "the fork has been committed, discarded or stopped, or its task has ended; fork anew",
    )
}

impl std::fmt::Debug for Fork {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Fork").finish_non_exhaustive()
    }
}
