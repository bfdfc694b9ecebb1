//! Signs entries into the log.

use serde::Deserialize;
use verisim_evidence::Draft;
use verisim_gate::{Digest, Finding, Target};
use verisim_stage::{Hasher, digest_of};

use super::entry::{Entry, Heading, Trace};
use super::format::{self, Data, EventKind, Identity};
use super::summary::{ActionKind, Actor, Summary};
use crate::context::Context;
use crate::effect::Effect;
use crate::error::{Error, ErrorKind};
use crate::outcome::Status;

/// What differs between the events of one entry.
struct Event {
    kind: EventKind,
    status: Status,
    scope: String,
    target: Option<String>,
    reached: Option<Digest>,
    leads_to: Option<Digest>,
}

/// The part of an intent that its outcome needs.
#[derive(Deserialize)]
struct Promise {
    actor: Identity,
    leads_to: Option<Digest>,
}

/// For an entry that changes no file.
pub(crate) fn action(context: &Context, entry: &Entry) -> Result<(), Error> {
    append(
        context,
        entry,
        Event::new(EventKind::Action, context, entry),
    )
}

/// For a person's decision that is no change to files, such as a grant.
pub(crate) fn decision(context: &Context, kind: ActionKind, text: String) -> Result<(), Error> {
    let heading = Heading::new(Actor::Person, context.task_name(), Summary::new(kind, text))?;
    action(context, &Entry::bare(heading, Status::Committed))
}

/// For what Verisim has done of its own accord to the kept versions of the changes `ids`, if there are any.
pub(crate) fn upkeep(context: &Context, kind: ActionKind, ids: &[String]) -> Result<(), Error> {
    if ids.is_empty() {
        return Ok(());
    }
    let summary = Summary::new(kind, ids.join(" "));
    let heading = Heading::new(Actor::Automation, context.task_name(), summary)?;
    action(context, &Entry::bare(heading, Status::Committed))
}

/// Says that `entry` is about to become real. It is durable when this returns. The caller has the lock.
pub(crate) fn intent(context: &Context, entry: &Entry) -> Result<(), Error> {
    let mut event = Event::new(EventKind::Intent, context, entry);
    event.status = Status::Open;
    if entry.trace.resource.is_none() {
        event.leads_to = Some(state_after(context, &entry.trace.effects)?);
    }
    append(context, entry, event)?;
    sync(context)
}

/// Closes the intent of a tool's call, durably.
pub(crate) fn end_of_call(context: &Context, entry: &Entry) -> Result<(), Error> {
    append(
        context,
        entry,
        Event::new(EventKind::Outcome, context, entry),
    )?;
    sync(context)
}

/// Closes the open intent of the change `id`, if it has one, durably. The change may be another workspace's.
pub(crate) fn committed(context: &Context, id: &str) -> Result<(), Error> {
    close_intent(context, id, Status::Committed, Vec::new())
}

/// As [`committed`], for a change that was taken back.
pub(crate) fn rolled_back(
    context: &Context,
    id: &str,
    findings: Vec<Finding>,
) -> Result<(), Error> {
    close_intent(context, id, Status::RolledBack, findings)
}

/// Comes before the first packet for `target`, so that a command that is killed still leaves a trace.
pub(crate) fn contact(context: &Context, entry: &Entry, target: &Target) -> Result<(), Error> {
    let mut event = Event::new(EventKind::Contact, context, entry);
    event.target = Some(target.to_string());
    append(context, entry, event)
}

/// Moves the state by what was found. The caller has the lock.
pub(crate) fn gap(context: &Context, entry: &Entry) -> Result<(), Error> {
    let mut event = Event::new(EventKind::Gap, context, entry);
    if event.reached.is_none() {
        event.reached = Some(state_after(context, &entry.trace.effects)?);
    }
    append(context, entry, event)
}

/// The state that `effects` lead to from the workspace's present one. Without any, that is the same.
pub(crate) fn state_after(context: &Context, effects: &[Effect]) -> Result<Digest, Error> {
    let present = match context
        .store()
        .with_log(|log| log.state_of(&context.scope()))?
    {
        Some(state) => state.into(),
        None => digest_of(b""),
    };
    if !effects.iter().any(Effect::is_to_file) {
        return Ok(present);
    }
    hash_with_effects(present.as_bytes(), effects)
}

pub(crate) fn hash_with_effects(before: &[u8], effects: &[Effect]) -> Result<Digest, Error> {
    let mut hasher = Hasher::default();
    hasher.update(before);
    serde_json::to_writer(&mut hasher, effects)
        .map_err(|error| Error::wrap(ErrorKind::Storage, error))?;
    Ok(hasher.finish())
}

fn close_intent(
    context: &Context,
    id: &str,
    status: Status,
    findings: Vec<Finding>,
) -> Result<(), Error> {
    let last = context
        .store()
        .with_log(|log| log.events_of_change(id))?
        .pop();
    if let Some(intent) = last.filter(|event| event.kind() == EventKind::Intent.name()) {
        let promise: Promise = intent.predicate()?;
        let (kind, reached) = match status {
            Status::Committed => (ActionKind::Commit, promise.leads_to),
            _ => (ActionKind::RollBack, None),
        };
        let heading = Heading {
            id: id.into(),
            actor: Actor::Automation,
            task: promise.actor.task,
            summary: Summary::new(kind, id),
        };
        let entry = Entry {
            heading,
            status,
            trace: Trace {
                findings,
                ..Trace::default()
            },
        };
        let scope = intent.scope().unwrap_or_default().into();
        append(
            context,
            &entry,
            Event {
                scope,
                reached,
                ..Event::new(EventKind::Outcome, context, &entry)
            },
        )?;
    }
    sync(context)
}

fn sync(context: &Context) -> Result<(), Error> {
    Ok(context.store().with_log(|log| log.sync())?)
}

fn append(context: &Context, entry: &Entry, event: Event) -> Result<(), Error> {
    let Entry { heading, trace, .. } = entry;
    let data = Data {
        version: format::VERSION,
        actor: Identity {
            kind: heading.actor,
            uid: rustix::process::geteuid().as_raw(),
            task: heading.task.clone(),
        },
        action: Summary {
            directory: trace.directory.clone(),
            ..heading.summary.clone()
        },
        policy: trace.policy.unwrap_or(context.runner.policy_digest),
        enforced: trace.enforced.clone(),
        verdict: entry.verdict(),
        state: event.status,
        exit_code: trace.exit_code,
        stdout: trace.output_digests.map(|[stdout, _]| stdout),
        stderr: trace.output_digests.map(|[_, stderr]| stderr),
        findings: (&trace.findings).into(),
        effects: (&trace.effects).into(),
        kept: (&trace.kept).into(),
        recoverable: (&trace.recoverable).into(),
        steps: (&trace.steps).into(),
        contracts: trace.contracts.clone(),
        sensitive_reads: trace.reads.clone(),
        target: event.target,
        leads_to: event.leads_to,
    };
    let lineage = trace
        .resource
        .as_ref()
        .map_or(&event.scope, |resource| &resource.lineage);
    let draft = Draft::new(event.kind.name(), &data)
        .change(&heading.id)
        .scope(&event.scope)
        .lineage(lineage, event.reached.map(|state| *state.as_bytes()))
        .paths(trace.effects.iter().flat_map(Effect::paths));
    context.store().with_log(|log| log.append(&draft))?;
    Ok(())
}

impl Event {
    fn new(kind: EventKind, context: &Context, entry: &Entry) -> Self {
        Self {
            kind,
            status: entry.status,
            scope: context.scope(),
            target: None,
            reached: entry
                .trace
                .resource
                .as_ref()
                .and_then(|resource| resource.reached),
            leads_to: None,
        }
    }
}
