//! A whole agent: it runs on one stage, and its work commits only if the gate and the contracts agree.

mod login;
mod options;
pub(crate) mod salvage;
mod session;
pub(super) mod trim;

use verisim_contracts::Side;
use verisim_exec::{Job, Work};
use verisim_gate::{Finding, Rule};
use verisim_stage::Staged;
use verisim_store::{StoredRecording, Task};

pub use self::options::Recording;
use self::options::Resumes;
use self::session::Session;
use super::approval;
use crate::action::What;
use crate::attestation::Attestation;
use crate::context::Context;
use crate::contracts::{self, Pinned, Profile, Recorded, Verification, feedback};
use crate::error::{Error, ErrorKind};
use crate::ledger::{self, stored};
use crate::log::{ActionKind, Summary};
use crate::outcome::Outcome;
use crate::path::{self, Request, admit};

pub(crate) fn record(context: &Context, recording: Recording) -> Result<Verification, Error> {
    admit::prepare(context)?;
    salvage::killed_recordings(context)?;
    let What::Staged(work) = recording.agent.what else {
        return Err(Error::new(
            ErrorKind::Input,
            "a tool cannot be staged; give a command",
        ));
    };
    let mut agent = Job {
        work,
        options: recording.agent.options,
    };
    agent.options.handles_keys = true;
    agent.options.branch_signals();
    let program = match &agent.work {
        Work::Program(arguments) => arguments.first().map(|program| program.as_os_str()),
        _ => None,
    };
    let profile = Profile::find(recording.profile.as_deref(), program)?;
    let pinned = usable_goal(context)?;
    let earlier = match &recording.resumes {
        Some(Resumes::Change(id)) => Some(contracts::find_recording(context, Some(id))?),
        Some(Resumes::Last) => Some(contracts::find_recording(context, None)?),
        None => None,
    };

    // The feedback is no part of the command in the log.
    let request = Request::step(Summary::of_work(&agent.work).with_kind(ActionKind::Record))?;
    if let Some((_, text)) = &earlier {
        feedback::give(&mut agent, profile, text);
    }
    let earlier = earlier.map(|(record, _)| record);
    let mut session = Session::new(&agent, profile, &pinned, earlier.as_ref());
    let mut outcome = path::follow(context, request, |admitted| session.run(admitted))?;
    let ended = session.end()?;

    if ended.has_work && !agent.options.dry_run {
        note_recording(context, &mut outcome, ended.attestation.as_ref());
        if let Some(earlier) = &earlier
            && ended.attestation.is_some()
        {
            // Its work is in the new change. If it stays, it is merely one more to discard.
            let _ = ledger::lock(context)
                .and_then(|lock| stored::discard(&lock, earlier.id(), ActionKind::Resume));
        }
    }
    Ok(Verification {
        outcome: approval::offer(context, outcome)?,
        attestation: ended.attestation,
    })
}

/// A goal that no work could meet is refused before the agent starts.
fn usable_goal(context: &Context) -> Result<Pinned, Error> {
    let pinned = Pinned::find(context)?;
    let nothing = Staged::empty(context.store().root());
    let nobody = Task::new(context.root(), None)?;
    pinned.check(&Recorded::new(context, &nobody, &nothing, Side::Before)?)?;
    Ok(pinned)
}

/// Lets `verify` and `--resume` find the work.
fn note_recording(context: &Context, outcome: &mut Outcome, attestation: Option<&Attestation>) {
    let recording = StoredRecording {
        id: outcome.id.clone(),
        feedback: feedback::of(attestation, &outcome.findings),
    };
    let database = context.store().database();
    let noted = database.and_then(|database| {
        database.put_recording(context.root(), context.task_name(), &recording)
    });
    // The verdict stands and may be real already.
    if let Err(error) = noted {
        let cause = format!("`verify` and `--resume` will not find this work: {error}.");
        outcome
            .findings
            .push(Finding::new(Rule::UnfinishedRecords, cause));
    }
}
