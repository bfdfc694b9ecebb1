//! Keeps the work of a recording whose process was killed, as if it had been interrupted.

use serde::{Deserialize, Serialize};
use verisim_exec::{Abandoned, too_large};
use verisim_gate::{Decision, Finding, Rule};
use verisim_store::{Task, TaskId};

use super::{login, note_recording, trim};
use crate::context::Context;
use crate::contracts::Profile;
use crate::error::Error;
use crate::log::{Summary, Trace};
use crate::path::{self, Admitted, Authority, Charge, Product, Purpose, Request};

/// What is left beside the stage.
#[derive(Serialize, Deserialize)]
struct Note {
    summary: Summary,
    task_id: TaskId,
    task_name: Option<String>,
    profile: Option<String>,
}

pub(super) fn note(admitted: &Admitted<'_>, profile: Option<&Profile>) -> serde_json::Value {
    serde_json::json!(Note {
        summary: admitted.heading.summary.clone(),
        task_id: admitted.task.id.clone(),
        task_name: admitted.task.name.clone(),
        profile: profile.map(|profile| profile.name.into()),
    })
}

/// Stores the work of each in this workspace.
pub(crate) fn killed_recordings(context: &Context) -> Result<(), Error> {
    for abandoned in Abandoned::all(&context.runner) {
        if let Ok(note) = Note::deserialize(&abandoned.note) {
            keep(context, &abandoned, note)?;
            abandoned.remove();
        }
    }
    Ok(())
}

fn keep(context: &Context, abandoned: &Abandoned, note: Note) -> Result<(), Error> {
    let mut context = context.clone();
    context.runner.task_name.clone_from(&note.task_name);
    let context = &context;
    let task = Task::with_id(note.task_id, context.root(), note.task_name.as_deref());
    let profile = Profile::find(note.profile.as_deref(), None)?;
    let request = Request::new(Authority::Agent, note.summary, Charge::Free(task.clone()))?;
    let mut outcome = path::follow(context, request, |_| {
        let mut trace = Trace::default();
        abandoned.stage.keep_private(&context.runner)?;
        // A copy, since the agent's processes may not all have died yet.
        let Some(mut sealed) = abandoned.stage.snapshot(&context.runner, &|_| true)? else {
            return Ok(Product::refused(too_large(), trace));
        };
        trace
            .findings
            .extend(login::keep(context, &task, profile, &sealed.change)?);
        trace.findings.extend(trim::client_files(
            &mut sealed.change,
            profile,
            context.policy(),
        ));
        let message = "Go on with `verisim record --resume AGENT`. The recording was killed, so its work was kept and not \
                       judged.";
        let reason = Finding::worded(Rule::Interrupted, message).with_severity(Decision::Held);
        Ok(Product::change(sealed, Purpose::Withhold(reason), trace))
    })?;
    note_recording(context, &mut outcome, None);
    Ok(())
}
