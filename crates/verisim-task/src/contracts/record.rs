//! Runs a whole agent on one stage, and commits its work only if the gate and the contracts agree.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use verisim_contracts::Side;
use verisim_gate::{Change, Decision, Finding};
use verisim_stage::Staged;

use super::goal::Pinned;
use super::profile::Profile;
use super::work::Recorded;
use super::{Attestation, Verification};
use crate::action::Work;
use crate::error::Lift;
use crate::evidence::{Actor, Deed, Report};
use crate::run::{Layout, Stage, too_large};
use crate::settle::{follow_links, is_bytecode};
use crate::store::{Database, TaskState, new_id};
use crate::{Action, Error, ErrorKind, Status, Workspace};

const FEEDBACK_VARIABLE: &str = "VERISIM_FEEDBACK";
const FEEDBACK_MARK: &str = "{feedback}";
/// Well under the kernel's limit for an argument or a variable.
const FEEDBACK_BYTES_MAX: usize = 32 << 10;
/// How often the contracts judge anew because other work has committed meanwhile.
const ATTEMPTS_MAX: usize = 3;
const LISTED_MAX: usize = 20;
/// Exit statuses, as a shell has them.
const CANNOT_EXECUTE: i32 = 126;
const NOT_FOUND: i32 = 127;

/// An agent to be given to [`Workspace::record`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Recording {
    agent: Action,
    profile: Option<String>,
    resumes: Option<Option<String>>,
}

impl Recording {
    /// Runs `agent`, a program or a script. One named `claude`, `codex` or `gemini` gets that profile.
    pub fn new(agent: Action) -> Self {
        Self {
            agent,
            profile: None,
            resumes: None,
        }
    }

    /// Gives the agent the configuration, credentials and API hosts of `claude`, `codex` or `gemini`.
    pub fn profile(mut self, name: impl Into<String>) -> Self {
        self.profile = Some(name.into());
        self
    }

    /// Starts from the uncommitted work `id`, which this replaces. The failures are in `VERISIM_FEEDBACK`,
    /// and take the place of `{feedback}` in a program's arguments; a client with a profile is told anyway.
    pub fn resume(mut self, id: impl Into<String>) -> Self {
        self.resumes = Some(Some(id.into()));
        self
    }

    /// As [`Recording::resume`], from the last recorded work.
    pub fn resume_last(mut self) -> Self {
        self.resumes = Some(None);
        self
    }
}

impl Workspace {
    /// Runs a whole agent on one stage. When it stops, the gate judges the change and the goal's contracts
    /// judge the result. Work that passes both commits; any other is kept to inspect, resume or approve.
    ///
    /// # Errors
    /// If the goal cannot be used, the agent cannot start, or Verisim itself could not do its job.
    /// Nothing has changed then.
    pub fn record(&self, recording: Recording) -> Result<Verification, Error> {
        self.policies.check_workspace()?;
        self.recover()?;
        let Recording {
            mut agent,
            profile,
            resumes,
        } = recording;
        agent.handles_keys = true;
        let program = if let Work::Program(arguments) = &agent.work {
            arguments.first()
        } else {
            None
        };
        let profile = Profile::find(profile.as_deref(), program.map(OsString::as_os_str))?;
        let pinned = self.pin_goal()?;
        let nothing = Staged::empty(self.state.root());
        pinned.check(&Recorded::new(
            self,
            &TaskState::new(self.root(), None)?,
            &nothing,
            Side::Before,
        )?)?;
        let earlier = resumes
            .map(|id| self.find_recording(id.as_deref()))
            .transpose()?;

        let mut report = Report::new(
            new_id()?,
            Actor::Agent,
            Deed::of(&agent.work).of_kind("record"),
        );
        report.outcome.findings = self.policies.remarks();
        let task = match self.take_step()? {
            Ok(task) => task.without_shell(),
            Err(finding) => {
                report.refuse(Status::Refused, finding);
                return self.sign(&report).map(|()| Verification {
                    outcome: report.outcome,
                    attestation: None,
                });
            }
        };
        if let Some((_, feedback)) = &earlier {
            give_feedback(&mut agent, profile, feedback);
        }
        let earlier = earlier.map(|(record, _)| record);
        let session = Session {
            workspace: self,
            agent: &agent,
            profile,
            pinned: &pinned,
            task: &task,
        };
        let attestation = session.run(earlier.as_ref(), &mut report)?;
        if let Some(earlier) = earlier.filter(|_| !agent.dry_run && attestation.is_some()) {
            // Its work is in the new change. If it stays, it is merely one more to discard.
            let _ = self
                .take_turn()
                .and_then(|turn| turn.discard(earlier.id(), "resume"));
        }
        Ok(Verification {
            outcome: self.offer(report.outcome)?,
            attestation,
        })
    }
}

struct Session<'a> {
    workspace: &'a Workspace,
    agent: &'a Action,
    profile: Option<&'static Profile>,
    pinned: &'a Pinned,
    task: &'a TaskState,
}

impl Session<'_> {
    fn run(
        &self,
        earlier: Option<&crate::Record>,
        report: &mut Report,
    ) -> Result<Option<Attestation>, Error> {
        let places = self.workspace.policy().places();
        let client = self
            .workspace
            .with_policy(self.profile.map(|one| (one.name, one.policy(places))))?;
        let mut layout = Layout::new(&client)?.for_action(self.agent);
        layout.hide(
            self.pinned
                .goal
                .held_out()
                .iter()
                .map(|path| follow_links(&client.root().join(path))),
        );
        let mut stage = client.start_stage(&mut layout)?;
        earlier
            .map(|earlier| self.lay_out(earlier, &stage))
            .transpose()?;
        (report.enforced, report.policy) =
            (Some(layout.enforced()), Some(client.policies.digest()));

        let (exit, _) = client.perform(self.agent, self.task, &mut stage, report)?;
        stage.kill()?;
        let cut_short = client.cut_short(exit, self.agent, report);
        let (mut sealed, cut_short) = match (stage.seal(&client, false)?, cut_short) {
            (_, Some((Status::Refused, finding))) => return self.give_up(finding, report),
            (None, _) => return self.give_up(too_large(), report),
            (Some(sealed), cut_short) => (sealed, cut_short),
        };
        self.refuse_if_never_started(exit.status, &sealed.change, report)?;
        self.trim(&mut sealed.change, report);
        self.drop_leftovers(&mut sealed.change, report)?;
        let attestation = match cut_short {
            None => Some(self.judge(&sealed.change, report)?),
            Some((status, finding)) => {
                let message = format!(
                    "{}, so its work was kept and not judged.",
                    self.why_it_stopped(status)
                );
                report.withhold(
                    status,
                    Finding::worded(
                        verisim_gate::Rule::named(finding.rule())
                            .unwrap_or(verisim_gate::Rule::Timeout),
                        message,
                    )
                    .with_severity(Decision::Held),
                );
                None
            }
        };
        self.workspace
            .settle(sealed.change, &self.task.life, self.agent.dry_run, report)?;
        if !self.agent.dry_run {
            let feedback = attestation
                .as_ref()
                .map(|signed| signed.judgement().feedback());
            let feedback = feedback_of(feedback.unwrap_or_default(), &report.outcome.findings);
            let (root, task) = (self.workspace.root(), self.workspace.task.as_deref());
            // The verdict stands and may be real already.
            let noted = Database::open(&self.workspace.state).and_then(|database| {
                database.note_recording(root, task, &report.outcome.id, &feedback)
            });
            report.outcome.findings.extend(noted.err().map(|error| {
                let message = format!("`verify` and `--resume` will not find this work: {error}.");
                Finding::worded(verisim_gate::Rule::UnfinishedRecords, message)
            }));
        }
        Ok(attestation)
    }

    fn why_it_stopped(&self, status: Status) -> String {
        let limits = [
            (self.agent.timeout, "its timeout"),
            (
                self.workspace.policy().limits().time(),
                "the policy's `limits.seconds`",
            ),
        ];
        match limits
            .into_iter()
            .filter_map(|(limit, source)| Some((limit?, source)))
            .min()
        {
            Some((limit, source)) if status == Status::TimedOut => {
                format!(
                    "The agent did not end within {} s ({source})",
                    limit.as_secs_f64()
                )
            }
            _ => "The agent did not come to its end".into(),
        }
    }

    /// A tree that meets the goal already would otherwise make a missing agent look like a success.
    fn refuse_if_never_started(
        &self,
        status: i32,
        change: &Staged,
        report: &mut Report,
    ) -> Result<(), Error> {
        let (Work::Program(arguments), CANNOT_EXECUTE | NOT_FOUND) = (&self.agent.work, status)
        else {
            return Ok(());
        };
        let Some(program) = arguments.first() else {
            return Ok(());
        };
        let search_path = self
            .workspace
            .policy()
            .places()
            .variable("PATH")
            .unwrap_or(Path::new(""));
        let mut places = std::env::split_paths(search_path).chain([PathBuf::new()]);
        let is_staged = |path: &Path| change.effects().any(|effect| effect.path == path);
        let start = self
            .workspace
            .root()
            .join(report.deed.directory.as_deref().unwrap_or_default());
        let is_there = |place: PathBuf| {
            let path = start.join(place).join(program);
            path.is_file() || is_staged(&path)
        };
        // Resumed work is on the stage whether or not the agent ran.
        if !change.is_empty() && places.any(is_there) {
            return Ok(());
        }
        let cause = if status == NOT_FOUND {
            "was not found"
        } else {
            "cannot be executed"
        };
        let problem = format!(
            "the agent did not start: {program:.80?}, or what it runs, {cause}; check its name, its mode and `PATH`"
        );
        self.give_up(
            Finding::worded(verisim_gate::Rule::NotStarted, problem.clone()),
            report,
        )?;
        Err(Error::new(ErrorKind::Input, problem))
    }

    fn give_up(&self, finding: Finding, report: &mut Report) -> Result<Option<Attestation>, Error> {
        report.refuse(Status::Refused, finding);
        self.workspace.sign(report).map(|()| None)
    }

    /// Puts earlier work on the stage. That has begun, so any later edit of the user's is a conflict.
    fn lay_out(&self, earlier: &crate::Record, stage: &Stage) -> Result<(), Error> {
        let (turn, policy) = (self.workspace.take_turn()?, self.workspace.policy());
        let is_empty = !earlier.changes_files() && earlier.status() != Status::Committed;
        if is_empty {
            return Ok(());
        }
        let (_, mut change) = turn.load_uncommitted(earlier)?;
        let conflicts = change.conflicts_beyond_caches(policy).lift()?;
        crate::review::refuse_conflicts(conflicts, policy, "record the agent afresh")?;
        // The agent cannot take back what it may not touch, so that is not given to it again.
        change.leave_out(|effect| policy.is_protected(effect.path) || policy.hides(effect.path));
        self.workspace
            .follow_secrets(&change, &self.task.life, false)?;
        stage.paint(|root, editor| editor.lay(&change, |path| stage.root_of(path) == Some(root)))
    }

    /// Leaves out what is no work: the client's own files, and bytecode, which no check has run.
    fn trim(&self, change: &mut Staged, report: &mut Report) {
        let policy = self.workspace.policy();
        change.leave_out(|effect| effect.after.is_some() && is_bytecode(effect.path));
        let owns = Profile::owns(self.profile, policy.places());
        let (own, work): (Vec<&Path>, Vec<&Path>) = change
            .effects()
            .map(|effect| effect.path)
            .partition(|path| owns(path));
        if own.is_empty() {
            return;
        }
        let settings = own
            .iter()
            .filter(|path| policy.is_protected(path))
            .take(LISTED_MAX);
        let settings: Vec<_> = settings.map(|path| policy.show(path)).collect();
        // A directory that was made only to hold them goes with them.
        let mut holders: BTreeSet<PathBuf> = own
            .iter()
            .flat_map(|path| path.ancestors())
            .map(Into::into)
            .collect();
        for path in work
            .into_iter()
            .filter(|path| !holders.contains(*path))
            .collect::<Vec<_>>()
        {
            path.ancestors().for_each(|above| _ = holders.remove(above));
        }
        change.leave_out(|effect| {
            owns(effect.path) || (effect.before.is_none() && holders.contains(effect.path))
        });
        if !settings.is_empty() {
            let message = "What the client wrote to its own settings was left out.";
            report
                .outcome
                .findings
                .push(Finding::worded(verisim_gate::Rule::ClientFiles, message).about(settings));
        }
    }

    /// Leaves out what the contracts pass over: new times, and what the tests left where nothing may change.
    fn drop_leftovers(&self, change: &mut Staged, report: &mut Report) -> Result<(), Error> {
        let workspace = self.workspace;
        let work = Recorded::new(workspace, self.task, change, Side::Before)?;
        // Work that cannot be read keeps everything, and the contracts say why.
        let leftovers = self.pinned.goal.leftovers(&work).unwrap_or_default();
        let mut unwanted: BTreeSet<_> = leftovers.iter().map(|path| work.absolute(path)).collect();
        if !unwanted.is_empty() {
            let message =
                "What running the tests left in read-only paths or out of scope was left out.";
            let paths = unwanted
                .iter()
                .take(LISTED_MAX)
                .map(|path| workspace.policy().show(path));
            report
                .outcome
                .findings
                .push(Finding::worded(verisim_gate::Rule::Leftovers, message).about(paths));
        }
        unwanted.extend(Recorded::touched(workspace, self.task, change)?);
        change.leave_out(|effect| unwanted.contains(effect.path));
        Ok(())
    }

    fn judge(&self, change: &Staged, report: &mut Report) -> Result<Attestation, Error> {
        let workspace = self.workspace;
        workspace.take_turn()?.note_gaps(change.effects())?;
        workspace.follow_secrets(change, &self.task.life, false)?;
        let mut work = Recorded::new(workspace, self.task, change, Side::Before)?;
        work.signals = self.agent.signals.as_ref();
        let (effects, mut attempts) = (
            [work.effects(), report.outcome.effects.clone()].concat(),
            1..,
        );
        let readonly = workspace.readonly_digest(&self.pinned.goal);
        let (mut attestation, is_stale) = loop {
            let tree = workspace.state_after(&effects)?;
            let attestation =
                Attestation::new(self.pinned.goal.judge(&work), self.pinned.digest, tree);
            let is_stale = attestation.verified() && workspace.state_after(&effects)? != tree;
            if !is_stale || attempts.next() == Some(ATTEMPTS_MAX) {
                break (attestation, is_stale);
            }
        };
        attestation.readonly = readonly;
        report.contracts = Some(attestation.for_the_log());
        if is_stale {
            let message = "Other work kept committing while the contracts were checked. Run `verisim verify`, then approve.";
            report.withhold(
                Status::Held,
                Finding::worded(verisim_gate::Rule::StaleContracts, message),
            );
        } else if !attestation.verified() {
            report.withheld = Some(Status::Rejected);
        }
        Ok(attestation)
    }
}

/// The contracts' failures, and what the gate objects to.
pub(super) fn feedback_of(contracts: String, findings: &[Finding]) -> String {
    let objections = findings
        .iter()
        .filter(|finding| finding.severity() != Decision::Safe)
        .map(|finding| {
            let paths = &finding.paths()[..finding.paths().len().min(LISTED_MAX)];
            format!(
                "{}: {} {}",
                finding.rule(),
                finding.message(),
                paths.join(", ")
            )
        });
    let mut text = objections
        .chain([contracts])
        .collect::<Vec<_>>()
        .join("\n")
        .replace('\0', "");
    text.truncate(text.floor_char_boundary(FEEDBACK_BYTES_MAX));
    text.trim().into()
}

fn give_feedback(agent: &mut Action, profile: Option<&Profile>, feedback: &str) {
    agent
        .variables
        .push((FEEDBACK_VARIABLE.into(), feedback.into()));
    let Work::Program(arguments) = &mut agent.work else {
        return;
    };
    let is_client = profile
        .zip(arguments.first())
        .is_some_and(|(profile, program)| profile.is_of(program));
    // In a script, as after `sh -c` or `node -e`, the text would be run. There it is only in the variable.
    let is_script_flag =
        |word: &str| word.starts_with('-') && !word.starts_with("--") && word.ends_with(['c', 'e']);
    let is_script = arguments
        .iter()
        .filter_map(|word| word.to_str())
        .any(is_script_flag)
        && !is_client;
    let mut is_told = false;
    for word in arguments.iter_mut().skip(1).filter(|_| !is_script) {
        if let Some(text) = word.to_str().filter(|text| text.contains(FEEDBACK_MARK)) {
            (*word, is_told) = (text.replace(FEEDBACK_MARK, feedback).into(), true);
        }
    }
    profile
        .iter()
        .filter(|_| is_client && !is_told)
        .for_each(|profile| (profile.tell)(arguments, feedback));
}

impl Workspace {
    /// The recorded work `id`, or else the last, with its feedback.
    pub(super) fn find_recording(
        &self,
        id: Option<&str>,
    ) -> Result<(crate::Record, String), Error> {
        let id = id.map(|id| self.find(id)).transpose()?;
        let found = Database::open(&self.state)?.recording(
            self.root(),
            self.task.as_deref(),
            id.as_ref().map(crate::Record::id),
        )?;
        let (id, feedback) = found.ok_or_else(|| {
            let remedy =
                "run `verisim record`, or judge the working tree with `verisim verify --base GIT-REF`";
            Error::new(ErrorKind::Unavailable, format!("there is no such recorded work here; {remedy}"))
        })?;
        Ok((self.find(&id)?, feedback))
    }
}
