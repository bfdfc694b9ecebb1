//! Runs the agent, and has the contracts judge its work before the gate does.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use verisim_contracts::Side;
use verisim_exec::{Job, Layout, Stage, Visibility, Work, follow_links, follow_secrets, too_large};
use verisim_gate::{Change, Decision, Finding, Rule};
use verisim_sandbox::may_be_open;
use verisim_stage::{GitStart, Staged};
use verisim_store::Task;

use super::{login, salvage, trim};
use crate::attestation::Attestation;
use crate::context::Context;
use crate::contracts::{Pinned, Profile, Recorded, readonly_digest};
use crate::effect::Effect;
use crate::error::{Error, ErrorKind};
use crate::ledger::{self, gaps, stored};
use crate::log::{Record, Trace, observe, sign};
use crate::outcome::Status;
use crate::path::{Admitted, Product, Purpose};

/// How often the contracts judge anew because other work has committed meanwhile.
const ATTEMPTS_MAX: usize = 3;
/// Exit statuses, as a shell has them.
const CANNOT_EXECUTE: i32 = 126;
const NOT_FOUND: i32 = 127;

pub(super) struct Session<'a> {
    agent: &'a Job,
    profile: Option<&'static Profile>,
    pinned: &'a Pinned,
    earlier: Option<&'a Record>,
    /// Holds the work's files until that is settled.
    stage: Option<Stage>,
    ended: Ended,
    /// Why the agent never ran.
    not_started: Option<String>,
}

#[derive(Default)]
pub(super) struct Ended {
    /// Whether there was a change to settle.
    pub(super) has_work: bool,
    pub(super) attestation: Option<Attestation>,
}

impl<'a> Session<'a> {
    pub(super) fn new(
        agent: &'a Job,
        profile: Option<&'static Profile>,
        pinned: &'a Pinned,
        earlier: Option<&'a Record>,
    ) -> Self {
        Self {
            agent,
            profile,
            pinned,
            earlier,
            stage: None,
            ended: Ended::default(),
            not_started: None,
        }
    }

    pub(super) fn run(&mut self, admitted: &Admitted<'_>) -> Result<Product, Error> {
        let context = admitted.context;
        let task = admitted.task.clone().without_shell();
        let client = self.with_profile(context)?;
        let mut layout = Layout::for_job(&client.runner, &self.agent.options)?;
        let held_out = self.pinned.goal.held_out().iter();
        layout.hide(held_out.map(|path| follow_links(&context.root().join(path))));
        let stage = self
            .stage
            .insert(Stage::start(&client.runner, &mut layout)?);
        stage.join_task(&context.runner)?;
        let git_start = GitStart::of(context.root()).map(Arc::new);
        if let Some(earlier) = self.earlier {
            lay_out(context, &task, earlier, stage)?;
        }
        if !self.agent.options.dry_run {
            stage.make_lasting(&context.runner, salvage::note(admitted, self.profile))?;
        }

        let mut trace = Trace {
            enforced: Some(layout.enforced()),
            policy: Some(client.runner.policy_digest),
            ..Trace::default()
        };
        let ran = observe(
            &client,
            &admitted.heading,
            stage,
            &task,
            self.agent,
            &mut trace,
        )?;
        stage.kill()?;
        // The work of an agent that was merely stopped is worth keeping. One that broke a limit leaves none.
        let stopped_by = match ran.cut_short {
            Some(reason) if reason.is(Rule::Timeout) => Some(Rule::Timeout),
            Some(reason) if reason.is(Rule::Interrupted) => Some(Rule::Interrupted),
            Some(reason) => return Ok(Product::refused(reason, trace)),
            None => None,
        };
        if !self.agent.options.dry_run {
            trace.findings.extend(stage.keep_private(&context.runner)?);
        }
        let Some(mut sealed) = stage.seal(&context.runner)? else {
            return Ok(Product::refused(too_large(), trace));
        };
        if !self.agent.options.dry_run {
            trace
                .findings
                .extend(login::keep(context, &task, self.profile, &sealed.change)?);
        }
        if let Some(problem) =
            self.why_not_started(context, ran.exit.status, &sealed.change, &trace)
        {
            let reason = Finding::worded(Rule::NotStarted, &problem);
            self.not_started = Some(problem);
            return Ok(Product::refused(reason, trace));
        }

        trace.findings.extend(trim::client_files(
            &mut sealed.change,
            self.profile,
            context.policy(),
        ));
        trace.findings.extend(trim::leftovers(
            context,
            &task,
            &self.pinned.goal,
            &mut sealed.change,
        )?);
        // The contracts are to see git's files as they will commit, with what the user has committed meanwhile.
        sealed.change.set_git_start(git_start);
        sealed
            .change
            .conflicts_beyond_caches(context.policy(), may_be_open)?;
        let mut purpose = match stopped_by {
            Some(rule) => Purpose::Withhold(self.unjudged(context, rule)),
            None => self.check_contracts(context, &task, &sealed.change, &mut trace)?,
        };
        if self.agent.options.dry_run {
            if let Purpose::Withhold(reason) = purpose {
                trace.findings.insert(0, reason);
            }
            purpose = Purpose::Try;
        } else if self.agent.options.keep && matches!(purpose, Purpose::Commit) {
            purpose = Purpose::Keep;
        }
        self.ended.has_work = true;
        Ok(Product::change(sealed, purpose, trace))
    }

    /// Fails if the agent never ran, which is on record by now.
    pub(super) fn end(self) -> Result<Ended, Error> {
        match self.not_started {
            Some(problem) => Err(Error::new(ErrorKind::Input, problem)),
            None => Ok(self.ended),
        }
    }

    /// The workspace as the agent has it. Its work is judged by the workspace's own policy.
    fn with_profile(&self, context: &Context) -> Result<Context, Error> {
        let Some(profile) = self.profile else {
            return Ok(context.clone());
        };
        let text = profile.policy(context.policy().places());
        Ok(context.with_policies(context.policies.with_built_in(profile.name, &text)?))
    }

    fn unjudged(&self, context: &Context, rule: Rule) -> Finding {
        let own = self
            .agent
            .options
            .timeout
            .map(|limit| (limit, "its timeout"));
        let policys = context
            .policy()
            .limits()
            .time()
            .map(|limit| (limit, "the policy's `limits.seconds`"));
        let cause = match own.into_iter().chain(policys).min() {
            Some((limit, source)) if rule == Rule::Timeout => {
                format!(
                    "The agent did not end within {} s ({source})",
                    limit.as_secs_f64()
                )
            }
            _ => "The agent did not come to its end".into(),
        };
        Finding::worded(
            rule,
            format!("{cause}, so its work was kept and not judged."),
        )
        .with_severity(Decision::Held)
    }

    /// A tree that meets the goal already would otherwise make a missing agent look like a success.
    fn why_not_started(
        &self,
        context: &Context,
        status: i32,
        change: &Staged,
        trace: &Trace,
    ) -> Option<String> {
        let Work::Program(arguments) = &self.agent.work else {
            return None;
        };
        let program = arguments.first()?;
        let cause = match status {
            NOT_FOUND => "was not found",
            CANNOT_EXECUTE => "cannot be executed",
            _ => return None,
        };
        let start = context
            .root()
            .join(trace.directory.as_deref().unwrap_or_default());
        let search_path = context
            .policy()
            .places()
            .variable("PATH")
            .unwrap_or(Path::new(""));
        let mut places = std::env::split_paths(search_path).chain([PathBuf::new()]);
        let is_there = |place: PathBuf| {
            let path = start.join(place).join(program);
            path.is_file() || change.effects().any(|effect| effect.path == path)
        };
        // Resumed work is on the stage whether or not the agent ran.
        if !change.is_empty() && places.any(is_there) {
            return None;
        }
        Some(format!(
            "the agent did not start: {program:.80?}, or what it runs, {cause}; check its name, its mode and `PATH`"
        ))
    }

    fn check_contracts(
        &mut self,
        context: &Context,
        task: &Task,
        change: &Staged,
        trace: &mut Trace,
    ) -> Result<Purpose, Error> {
        let mut work = Recorded::new(context, task, change, Side::Before)?;
        work.signals.clone_from(&self.agent.options.signals);
        gaps::note_before(&*ledger::lock(context)?, change, &work.policy)?;
        follow_secrets(&context.runner, &task.id, change, Visibility::Tentative)?;

        let effects = [work.effects(), trace.effects.clone()].concat();
        let readonly = readonly_digest(&work.policy, &self.pinned.goal, &effects);
        let (mut attestation, is_stale) = self.judge_until_current(context, &work, &effects)?;
        attestation.readonly = readonly;
        trace.contracts = Some(attestation.for_the_log());
        let purpose = if is_stale {
            let cause = "Other work kept committing while the contracts were checked.";
            Purpose::Withhold(Finding::new(Rule::StaleContracts, cause))
        } else if attestation.verified() {
            Purpose::Commit
        } else {
            Purpose::Reject
        };
        self.ended.attestation = Some(attestation);
        Ok(purpose)
    }

    /// Also returns whether the tree has changed under the last attempt too.
    fn judge_until_current(
        &self,
        context: &Context,
        work: &Recorded<'_>,
        effects: &[Effect],
    ) -> Result<(Attestation, bool), Error> {
        let mut attempts = 0;
        loop {
            attempts += 1;
            let tree = sign::state_after(context, effects)?;
            let attestation = self.pinned.judge(work, tree);
            let is_stale = attestation.verified() && sign::state_after(context, effects)? != tree;
            if !is_stale || attempts == ATTEMPTS_MAX {
                return Ok((attestation, is_stale));
            }
        }
    }
}

/// Puts earlier work on the stage. That has begun, so any later edit of the user's is a conflict.
fn lay_out(context: &Context, task: &Task, earlier: &Record, stage: &Stage) -> Result<(), Error> {
    if !earlier.changes_files() && earlier.status() != Status::Committed {
        return Ok(());
    }
    let policy = context.current_policy()?;
    let lock = ledger::lock(context)?;
    let mut change = stored::load(&lock, &stored::uncommitted(&lock, earlier)?)?;
    let mut conflicts = change.conflicts_beyond_caches(&policy, may_be_open)?;
    // Even `git status` writes the index. If git has done nothing else, the user's is as good.
    let repository = context.root().join(".git");
    let index = repository.join("index");
    let is_git_work = |path: &Path| path.starts_with(&repository) && path != index;
    if conflicts.contains(&index) && !change.effects().any(|effect| is_git_work(effect.path)) {
        change.leave_out(|effect| effect.path == index);
        conflicts.retain(|path| *path != index);
    }
    stored::refuse_conflicts(&conflicts, &policy, "record the agent afresh")?;
    // The agent cannot take back what it may not touch, so that is not given to it again.
    change.leave_out(|effect| policy.is_protected(effect.path) || policy.hides(effect.path));
    follow_secrets(&context.runner, &task.id, &change, Visibility::Tentative)?;
    for root in stage.roots() {
        stage.edit(root, |editor| {
            editor.lay(&change, |path| stage.root_of(path) == Some(root))
        })?;
    }
    Ok(())
}
