//! The handle that embedders hold. Every method only delegates.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use verisim_exec::follow_links_above;
use verisim_gate::ClientRules;
use verisim_intent::{Plan, Planner};
use verisim_stage::LaterEdits;

use crate::action::Action;
use crate::call::Call;
use crate::compare::{Comparison, Versions};
use crate::context::Context;
use crate::contracts::{self, Initialised, Trial, Verification};
use crate::conversation;
use crate::diff::{self, Diff};
use crate::dismiss::{self, Dismissed};
use crate::effect::Effect;
use crate::error::Error;
use crate::gc::{self, Collected};
use crate::generated;
use crate::grants::{self, Grant, Grants};
use crate::history::{self, Gaps, Query};
use crate::ledger::{self, moves};
use crate::log::Record;
use crate::outcome::{Outcome, Status};
use crate::overview::Loss;
use crate::overview::Tally;
use crate::overview::{self, Overview};
use crate::page;
use crate::processes::{self, Process};
use crate::signals::Signals;
use crate::toolbox::{self, Answer};
use crate::ways::approval::{self, Without};
use crate::ways::client::{self, FileAccess};
use crate::ways::command;
use crate::ways::fork::{self, Fork};
use crate::ways::plan::{self, Choice, PlanOptions, PlanOutcome};
use crate::ways::promotion;
use crate::ways::recording::{self, Recording};
use crate::ways::reversal::restore::{self, Restore};
use crate::ways::reversal::{rewind, undo};

/// A directory in which an agent works on one task, behind the gate.
///
/// Any number of threads and processes may use one workspace at once. Calls block, so an async host makes
/// them from a blocking thread. The policy is read when the workspace is opened.
///
/// Keep it open, or clone it: from its second action it has a sandbox half built beforehand, by two idle
/// processes that end when the last clone is dropped.
#[derive(Clone)]
pub struct Workspace {
    pub(crate) context: Context,
}

impl Workspace {
    /// The workspace's directory.
    pub fn root(&self) -> &Path {
        self.context.root()
    }

    /// The directory of the signed log, which all workspaces of one state directory share.
    pub fn evidence_directory(&self) -> PathBuf {
        self.context.store().evidence()
    }

    // What the agent does.

    /// Runs `action` once on a stage, judges what it really did, commits that if it is safe, and records it.
    ///
    /// A command that fails still commits, as it would have when run directly.
    ///
    /// # Errors
    /// If Verisim itself could not do its job. Nothing has changed then.
    pub fn run(&self, action: Action) -> Result<Outcome, Error> {
        command::run(&self.context, action)
    }

    /// Begins to [run](Workspace::run) `action` on a thread of its own, and returns a handle on it.
    ///
    /// # Errors
    /// If no thread can be started. Any other error comes from [`Call::wait`].
    pub fn start(&self, action: Action) -> Result<Call, Error> {
        let context = self.context.clone();
        Call::start(action, move |action| command::run(&context, action))
    }

    /// Forks the task as it is now. That copies nothing, and any number of forks can work side by side.
    ///
    /// # Errors
    /// If the sandbox cannot be built.
    pub fn fork(&self) -> Result<Fork, Error> {
        fork::open(&self.context)
    }

    /// The processes that the task's commands have left running.
    pub fn processes(&self) -> Vec<Process> {
        processes::list(&self.context.runner.task_directory())
    }

    /// What the processes of the change `id` have printed since its command ended, from `offset` on, and the offset to go
    /// on from. The last MiB is kept until the task ends, and none under a budget of sensitive reads.
    ///
    /// # Errors
    /// If there is no such change.
    pub fn process_output(&self, id: &str, offset: u64) -> Result<(Vec<u8>, u64), Error> {
        processes::output(&self.context, id, offset)
    }

    /// Ends the processes of the change `id`, by force after two seconds, and judges what they wrote. Returns how many
    /// there were.
    ///
    /// # Errors
    /// If there is no such change.
    pub fn stop_processes(&self, id: &str) -> Result<usize, Error> {
        processes::stop(&self.context, id)
    }

    /// Waits until a person has decided on the change `id`, wherever they do it, and returns its status. It returns the
    /// status as it is once `limit` has passed, or `signals` interrupt.
    ///
    /// # Errors
    /// If there is no such change.
    pub fn wait_for_decision(
        &self,
        id: &str,
        limit: Option<Duration>,
        signals: Option<&Signals>,
    ) -> Result<Status, Error> {
        approval::wait(&self.context, id, limit, signals)
    }

    /// Calls one of the [standard tools](crate::ToolDefinition::all) with a JSON object, as a model wrote it.
    /// Whatever goes wrong is in the answer, worded for the model. `signals` can interrupt the call.
    pub fn answer(&self, tool: &str, input: &str, signals: Option<&Signals>) -> Answer {
        toolbox::answer(&self.context, tool, input, signals)
    }

    /// Judges `access` by the same policy as commands, and records it. The caller may go on only if the
    /// outcome's status is [`Status::Permitted`](crate::Status::Permitted). Prefer [`Workspace::run`], where
    /// the kernel enforces what is judged.
    ///
    /// A permitted write becomes a change that can be undone once it is found in the tree. One that is held
    /// is kept, and a person's approval commits it.
    ///
    /// # Errors
    /// If a path is no regular file, or Verisim could not do its job.
    pub fn permit(&self, access: FileAccess) -> Result<Outcome, Error> {
        client::permit(&self.context, access)
    }

    /// Says that the client has now written `paths`, as it was [permitted](Workspace::permit) to. Without this,
    /// a write that differs in any byte from the one that was judged shows as a gap.
    ///
    /// # Errors
    /// If the state cannot be written.
    pub fn confirm(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<(), Error> {
        let paths: Vec<PathBuf> = paths.into_iter().map(|path| path.as_ref().into()).collect();
        client::confirm(&self.context, &paths)
    }

    // Plans.

    /// Runs the steps on one stage, judges after each, and commits all of them as one change, or none.
    ///
    /// It stops at the first step that fails or that the gate objects to. Only a plan whose steps have all
    /// succeeded is kept for [approval](Workspace::approve); any other is [stopped](crate::Status::Stopped).
    ///
    /// # Errors
    /// If Verisim itself could not do its job. Nothing has changed then.
    pub fn run_plan(&self, plan: &Plan, options: &PlanOptions) -> Result<PlanOutcome, Error> {
        plan::run(&self.context, plan, options)
    }

    /// Says what each step would do, and who vouches for that. Nothing changes and nothing is sent.
    ///
    /// The model predicts every step. Where the locator cannot prove one harmless, the oracle runs it on a
    /// stage, after the steps before it, and the gate judges. The preview is recorded in the log.
    ///
    /// # Errors
    /// If rho is not from 0 to 1, or Verisim itself could not do its job.
    pub fn preview(&self, plan: &Plan, options: &PlanOptions) -> Result<PlanOutcome, Error> {
        plan::preview(&self.context, plan, options)
    }

    /// The indices of `plans`, the most promising first, by the model alone. Nothing runs.
    ///
    /// `goal` says whether a whole plan's effects are what is wanted. Plans rank by whether they are expected
    /// to leave protected paths alone, to succeed and to meet it; then by how little they are expected to
    /// destroy, and how sure the model is.
    ///
    /// # Errors
    /// If the model or the task cannot be read.
    pub fn rank(
        &self,
        plans: &[Plan],
        goal: impl Fn(&[Effect]) -> bool,
    ) -> Result<Vec<usize>, Error> {
        plan::rank(&self.context, plans, &goal)
    }

    /// The first of the [ranked](Workspace::rank) plans that the oracle finds to be safe, to succeed and to meet
    /// `goal`. The model decides only the order, so its mistakes cost time and nothing else.
    ///
    /// Each plan tried is a [preview](Workspace::preview) with every step executed. Nothing changes.
    /// There is no choice if no plan passes, or one is interrupted.
    ///
    /// # Errors
    /// If Verisim itself could not do its job.
    pub fn choose(
        &self,
        plans: &[Plan],
        goal: impl Fn(&[Effect]) -> bool,
        options: &PlanOptions,
    ) -> Result<Option<Choice>, Error> {
        plan::choose(&self.context, plans, &goal, options)
    }

    /// Has `planner` turn `intent` into a plan, and [runs](Workspace::run_plan) that. If it fails or is
    /// stopped, the planner is told why and asked again, up to the options' number of attempts. It is not
    /// asked again once a request has left the machine, since the next plan might repeat that.
    ///
    /// Returns every attempt. Only the last can have committed or be held for approval. The planner sees the
    /// names of files that are neither hidden nor sensitive, and never their content or a step's output.
    ///
    /// # Errors
    /// If the planner has no usable plan, or Verisim itself could not do its job. Nothing has changed then.
    pub fn pursue(
        &self,
        intent: &str,
        planner: &mut dyn Planner,
        options: &PlanOptions,
    ) -> Result<Vec<PlanOutcome>, Error> {
        plan::pursue(&self.context, intent, planner, options)
    }

    /// Adapts the built-in model to what commands really did in this workspace, committed or not, so that it
    /// learns what `make clean` does here. Previews use the result from then on. It replaces any earlier one.
    ///
    /// # Errors
    /// If the log cannot be read, or the model cannot be stored.
    #[cfg(feature = "model")]
    pub fn train(&self) -> Result<plan::Training, Error> {
        plan::train(&self.context)
    }

    // Contracts.

    /// Writes a commented goal and policy that suit the project. It overwrites nothing.
    ///
    /// # Errors
    /// If the workspace cannot be written.
    pub fn init(&self) -> Result<Initialised, Error> {
        contracts::init(&self.context)
    }

    /// As [`Workspace::init`], narrowed by what `task` says. The goal is then [tried](Workspace::try_goal).
    ///
    /// # Errors
    /// If there is a goal already, or as for those two.
    pub fn init_from(&self, task: &str) -> Result<Initialised, Error> {
        contracts::init_from(&self.context, task, None)
    }

    /// As [`Workspace::init_from`], with more checks, which `planner` proposes. It is told the task and the names of
    /// files. It can take no check away, and has no say in the policy.
    ///
    /// # Errors
    /// As for that, or if the planner fails. Then nothing is written.
    pub fn init_with_planner(
        &self,
        task: &str,
        planner: &mut dyn Planner,
    ) -> Result<Initialised, Error> {
        contracts::init_from(&self.context, task, Some(planner))
    }

    /// Runs the goal's contracts on the tree as it is, and on each cheat of a built-in set. Nothing changes.
    ///
    /// # Errors
    /// If the goal cannot be used, or a check cannot be run.
    pub fn try_goal(&self) -> Result<Trial, Error> {
        contracts::try_goal(&self.context)
    }

    /// The text of a policy that allows what the task, or without a name every task, has done here, and little more.
    ///
    /// # Errors
    /// If the log cannot be read, or has no action of theirs.
    pub fn suggest_policy(&self) -> Result<String, Error> {
        crate::suggestion::suggest(&self.context)
    }

    /// Whether there is a goal to judge work by.
    pub fn has_goal(&self) -> bool {
        contracts::has_goal(&self.context)
    }

    /// Runs a whole agent on one stage. When it stops, the gate judges the change and the goal's contracts
    /// judge the result. Work that passes both commits; any other is kept to inspect, resume or approve.
    ///
    /// # Errors
    /// If the goal cannot be used, the agent cannot start, or Verisim itself could not do its job.
    /// Nothing has changed then.
    pub fn record(&self, recording: Recording) -> Result<Verification, Error> {
        recording::record(&self.context, recording)
    }

    /// Judges the last recorded work again, by the goal and the tree as they are now. It commits nothing.
    ///
    /// # Errors
    /// If there is no such work, it was discarded or undone, it conflicts with the tree, or the goal cannot
    /// be used.
    pub fn verify(&self) -> Result<Verification, Error> {
        contracts::verify(&self.context)
    }

    /// Judges the tree as it is now, with all that this task has committed as the work. Nothing changes.
    ///
    /// Disposable output is not told from the tree that the task found, so a `clean` check sees it too.
    /// Changes whose undo data has been pruned count as part of that tree.
    ///
    /// # Errors
    /// If the goal cannot be used.
    pub fn verify_task(&self) -> Result<Verification, Error> {
        contracts::verify_task(&self.context, contracts::Detail::EveryFailure, None)
    }

    /// As [`Workspace::verify_task`], for an agent that is to go on. The likeliest tests run first, and the first
    /// failure ends the run. Work that is verified has run them all.
    ///
    /// # Errors
    /// If the goal cannot be used.
    pub fn verify_for_feedback(&self) -> Result<Verification, Error> {
        contracts::verify_task(&self.context, contracts::Detail::FirstFailure, None)
    }

    /// Judges the working tree, committed or not, by the goal that the git commit `reference` has.
    /// The work is all that differs from where the two histories part. Nothing changes.
    ///
    /// # Errors
    /// If git does not know the commit, or that has no usable goal.
    pub fn verify_against(&self, reference: &str) -> Result<Verification, Error> {
        contracts::verify_against(&self.context, reference)
    }

    /// Whether the contracts' result in `record` still speaks for the goal and the tree as they are.
    ///
    /// Any later commit, undo or gap makes it stale. The work's own files and the read-only ones are read
    /// now; to find a change made outside Verisim to any other, call [`Workspace::scan`] first.
    ///
    /// # Errors
    /// If the log cannot be read.
    pub fn is_current(&self, record: &Record) -> Result<bool, Error> {
        contracts::is_current(&self.context, record)
    }

    // The past.

    /// The newest `count` changes of the named task, or without a name of the whole workspace, newest first.
    ///
    /// # Errors
    /// If the log cannot be read.
    pub fn history(&self, count: usize) -> Result<Vec<Record>, Error> {
        history::list(&self.context, &Query::newest(count, Gaps::Own))
    }

    /// As [`Workspace::history`], but only changes with an effect on `path` or below it.
    /// A relative path starts where commands do. If it has changed outside Verisim, that gap comes first;
    /// below a directory, the first 1,000 files that the log knows are read. A move is followed back.
    ///
    /// # Errors
    /// If the log cannot be read.
    pub fn history_of(&self, path: impl AsRef<Path>, count: usize) -> Result<Vec<Record>, Error> {
        history::of_path(&self.context, path.as_ref(), count)
    }

    /// The change of this workspace, by any task, whose id starts with `id`.
    ///
    /// # Errors
    /// If there is none, or more than one.
    pub fn find(&self, id: &str) -> Result<Record, Error> {
        history::find(&self.context, id)
    }

    /// Each `wanted` effect of a change with the content on both sides, read as the iterator advances.
    ///
    /// # Errors
    /// If the index of changes cannot be read.
    pub fn compare<'a>(
        &'a self,
        record: &'a Record,
        wanted: impl Fn(&Effect) -> bool + 'a,
    ) -> Result<impl Iterator<Item = Comparison> + 'a, Error> {
        let versions = Versions::of(&self.context, record)?;
        let effects = record.effects().iter().filter(move |effect| wanted(effect));
        Ok(effects.map(move |effect| versions.compare(effect)))
    }

    /// Compares every file in the workspace and its `roots` with what the log last said of it, and records
    /// each difference as a gap. Returns the gaps. It reads every file that is not hidden.
    ///
    /// The first scan also records, as a baseline, the files that no event has named.
    ///
    /// # Errors
    /// If the state cannot be written.
    pub fn scan(&self) -> Result<Vec<Record>, Error> {
        history::scan(&self.context)
    }

    /// A page with the task's timeline, verdicts, effects and gaps; without a named task, the workspace's.
    /// It holds the newest 5,000 changes.
    ///
    /// # Errors
    /// If the log cannot be read, or has nothing of a named task.
    pub fn report(&self) -> Result<String, Error> {
        page::report(&self.context)
    }
}

/// These are a person's powers. Never offer them to the agent.
impl Workspace {
    /// What needs the user. With a named task, only its own. Show it to a person: the kept versions that it lists
    /// as expiring may be removed once their time has come, and no others.
    ///
    /// # Errors
    /// If the state cannot be read.
    pub fn status(&self) -> Result<Overview, Error> {
        overview::of(&self.context)
    }

    /// How much of the [status](Workspace::status) needs the user. It waits for no command, so a prompt can show it.
    ///
    /// # Errors
    /// If the state cannot be read.
    pub fn tally(&self) -> Result<Tally, Error> {
        overview::tally(&self.context)
    }

    /// The directories of all workspaces that have stored changes or open tasks in this one's state directory.
    ///
    /// # Errors
    /// If the state cannot be read.
    pub fn all_workspaces(&self) -> Result<Vec<PathBuf>, Error> {
        overview::workspaces(&self.context)
    }

    /// The net change of all that has committed since the mark or just before the change `since`, or that is still
    /// stored. With a named task, only of its own. What others did to the same files in between is a part of it.
    ///
    /// # Errors
    /// If there is no such mark or change, or the state cannot be read.
    pub fn diff(&self, since: Option<&str>) -> Result<Diff, Error> {
        diff::of(&self.context, since)
    }

    /// The same for one change, whether it has committed or waits.
    ///
    /// # Errors
    /// If there is no such change, or its files are not stored, as those of a dry run are not.
    pub fn diff_of(&self, id: &str) -> Result<Diff, Error> {
        diff::of_change(&self.context, id)
    }

    /// The directories among `effects` that hold a repository's own files, dependencies, caches or build output, each
    /// with the indexes of its effects. If the ledger cannot be read, none is known as such.
    pub fn generated(&self, effects: &[Effect]) -> BTreeMap<String, Vec<usize>> {
        generated::directories(&self.context, effects).unwrap_or_default()
    }

    /// Moves what tools keep at `path` from the private layer to the real home directory, as a change that can be
    /// undone. The user's own files stay as they are.
    ///
    /// # Errors
    /// If the layer has nothing there.
    pub fn promote(&self, path: impl AsRef<Path>) -> Result<Outcome, Error> {
        promotion::promote(&self.context, path.as_ref())
    }

    /// Removes what tools keep at `path` in the private layer, for good.
    ///
    /// # Errors
    /// If the layer has nothing there.
    pub fn drop_private(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        promotion::drop_private(&self.context, path.as_ref())
    }

    /// The changes that wait for a person, newest first. With a named task, only its own.
    ///
    /// # Errors
    /// If the state cannot be read.
    pub fn waiting(&self) -> Result<Vec<Record>, Error> {
        history::waiting(&self.context)
    }

    /// Commits the staged bytes of a held change, without running anything again.
    /// A change that is unsafe under the present policy stays uncommitted, and the outcome says why.
    ///
    /// # Errors
    /// If the change is not waiting, or one of its paths has changed since.
    pub fn approve(&self, id: &str) -> Result<Outcome, Error> {
        approval::approve(&self.context, id)
    }

    /// Takes what is left of a held, unsafe or conflicting change without the paths that were objected to,
    /// and judges that anew as a change of its own. The original is gone afterwards.
    ///
    /// # Errors
    /// If the change is no longer kept, or nothing would be left of it.
    pub fn approve_rest(&self, id: &str) -> Result<Outcome, Error> {
        approval::approve_part(&self.context, id, Without::Objections)
    }

    /// As [`Workspace::approve_rest`], but leaves out exactly `paths` and what is below them.
    /// Relative paths start at the workspace, as in findings.
    ///
    /// # Errors
    /// As there, and if the change does nothing to one of the paths.
    pub fn approve_without(
        &self,
        id: &str,
        paths: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Outcome, Error> {
        let paths = paths
            .into_iter()
            .map(|path| follow_links_above(&self.root().join(path)));
        approval::approve_part(&self.context, id, Without::Paths(paths.collect()))
    }

    /// Throws away a change that has not committed.
    ///
    /// # Errors
    /// If it is no longer kept, or has committed.
    pub fn discard(&self, id: &str) -> Result<Outcome, Error> {
        approval::discard(&self.context, id)
    }

    /// Reverses a committed change. The undo is a change too, and can be undone by its id.
    ///
    /// # Errors
    /// If later work would be lost, the change's undo data has been pruned, or it is not the named task's.
    pub fn undo(&self, id: &str) -> Result<Outcome, Error> {
        undo::named(&self.context, id, LaterEdits::Refuse)
    }

    /// Reverses the newest change that is neither an undo nor undone, so each call goes one further back.
    /// Newer ones in which git only refreshed its index, as `git status` may, go with it. With a named task,
    /// only its own changes count.
    ///
    /// # Errors
    /// If there is none, or later work would be lost.
    pub fn undo_last(&self) -> Result<Outcome, Error> {
        undo::last(&self.context, LaterEdits::Refuse)
    }

    /// As [`Workspace::undo`], or without an id as [`Workspace::undo_last`], but later edits of the same files stay.
    ///
    /// # Errors
    /// As there. Only edits of the very lines that the change wrote are a conflict, and the error shows them.
    pub fn undo_merging(&self, id: Option<&str>) -> Result<Outcome, Error> {
        match id {
            Some(id) => undo::named(&self.context, id, LaterEdits::Merge),
            None => undo::last(&self.context, LaterEdits::Merge),
        }
    }

    /// Puts back a version that a change displaced, whatever has happened since. That is a change too: what is
    /// there now is kept, and it can be undone.
    ///
    /// # Errors
    /// If the change displaced nothing there, or no whole copy is left.
    pub fn restore(&self, version: &Restore) -> Result<Outcome, Error> {
        restore::restore(&self.context, version)
    }

    /// Names this moment, to [rewind](Workspace::rewind) to. A name that is in use moves here.
    ///
    /// # Errors
    /// If the name is empty or over 256 bytes.
    pub fn mark(&self, name: &str) -> Result<(), Error> {
        rewind::mark(&self.context, name)
    }

    /// Returns to the mark `point`, or else to just before the change whose id starts with it. What every task
    /// has committed since is taken back as one change, or nothing is. Files that no change touched stay.
    ///
    /// # Errors
    /// If somebody else's edits would be lost, or undo data has been pruned that no tool can make again.
    pub fn rewind(&self, point: &str) -> Result<Outcome, Error> {
        rewind::rewind(&self.context, point, LaterEdits::Refuse)
    }

    /// As [`Workspace::rewind`], but somebody else's edits stay, as in [`Workspace::undo_merging`].
    ///
    /// # Errors
    /// As there.
    pub fn rewind_merging(&self, point: &str) -> Result<Outcome, Error> {
        rewind::rewind(&self.context, point, LaterEdits::Merge)
    }

    /// Removes for good the user's versions that the change `id` displaced.
    ///
    /// # Errors
    /// If it keeps none.
    pub fn dismiss(&self, id: &str) -> Result<Dismissed, Error> {
        dismiss::change(&self.context, id)
    }

    /// Removes for good every stored version of the file at `path`, or of those below it, undo data included.
    /// A move is followed back. A relative path starts where commands do.
    ///
    /// # Errors
    /// If no stored change has touched it.
    pub fn dismiss_path(&self, path: impl AsRef<Path>) -> Result<Dismissed, Error> {
        dismiss::path(&self.context, path.as_ref())
    }

    /// Takes over the history, held changes, kept versions and grants of the workspace that was at `path`.
    /// A directory that was renamed within its file system does so by itself.
    ///
    /// # Errors
    /// If the log has nothing of such a workspace.
    pub fn moved_from(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        moves::declare(&*ledger::lock(&self.context)?, path.as_ref())
    }

    /// Lets commands reach these hosts, and records that. Commands that are running obey grants at once, but
    /// for a newly granted loopback port, which the next command gets.
    ///
    /// # Errors
    /// If they are not written as a rule.
    pub fn grant(&self, grant: Grant) -> Result<(), Error> {
        grants::grant(&self.context, grant)
    }

    /// Lets the push that was refused under this `id` leave once, when it is tried again. Returns what it will do.
    ///
    /// # Errors
    /// If no push was refused under that id in this workspace.
    pub fn grant_push(&self, id: &str) -> Result<String, Error> {
        grants::grant_push(&self.context, id)
    }

    /// Takes back a [grant](Workspace::grant), whether for this task or for good.
    ///
    /// # Errors
    /// If there is none for exactly these hosts.
    pub fn revoke(&self, hosts: &str) -> Result<(), Error> {
        grants::revoke(&self.context, hosts)
    }

    /// Makes the allowed hosts reachable again, though the task has read a secret, until it next reads one.
    ///
    /// # Errors
    /// If the task's network is not closed.
    pub fn reopen(&self) -> Result<(), Error> {
        grants::reopen(&self.context)
    }

    /// The grants in force.
    ///
    /// # Errors
    /// If the state cannot be read.
    pub fn grants(&self) -> Result<Grants, Error> {
        grants::list(&self.context)
    }

    /// Accepts the workspace's `.verisim/policy.yaml` as it was read, so that it may loosen the defaults.
    /// Returns the keys that take effect by this. Any later edit needs trusting again.
    ///
    /// # Errors
    /// If there is no such file, or one of its `roots` is missing.
    pub fn trust(&mut self) -> Result<Vec<&'static str>, Error> {
        let (context, keys) = grants::trust(&self.context)?;
        self.context = context;
        Ok(keys)
    }

    /// Holds the named task's commands to an agent client's own `rules`, in place of any earlier ones. They stay in
    /// force for whoever opens this task. The client's [file tools](Workspace::permit) are left to the client.
    ///
    /// # Errors
    /// If the task has no name, or the state cannot be written.
    pub fn set_client_rules(&mut self, rules: ClientRules) -> Result<(), Error> {
        self.context = conversation::set_client_rules(&self.context, rules)?;
        Ok(())
    }

    /// The named task's losses that this has not returned before, newest first.
    ///
    /// # Errors
    /// If the task has no name, or the state cannot be written.
    pub fn take_untold_losses(&self) -> Result<Vec<Loss>, Error> {
        conversation::take_untold_losses(&self.context)
    }

    /// Gives the task's background processes their network and shows them edits from outside, until they have
    /// ended. Only a [supervisor](crate::Builder::supervisor) program calls this.
    ///
    /// # Errors
    /// If the state cannot be read.
    pub fn supervise(&self) -> Result<(), Error> {
        crate::ways::background::supervise(&self.context)
    }

    /// Ends the task: stops its running calls and its background processes, judges what they wrote, and closes its ledger.
    /// Returns the outcome of those last writes, if there were any. Held changes stay.
    ///
    /// # Errors
    /// If the state cannot be written.
    pub fn end(&self) -> Result<Option<Outcome>, Error> {
        gc::end_task(&self.context)
    }

    /// Removes undo data past its age in any workspace, or past this one's size, and what killed commands
    /// and forgotten tasks have left. A kept version goes only once [`Workspace::status`] has given notice.
    ///
    /// # Errors
    /// If the state cannot be written.
    pub fn gc(&self) -> Result<Collected, Error> {
        gc::collect(&self.context)
    }
}

impl fmt::Debug for Workspace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workspace")
            .field("root", &self.root())
            .field("task", &self.context.task_name())
            .finish_non_exhaustive()
    }
}
