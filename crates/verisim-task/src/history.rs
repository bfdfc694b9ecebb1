//! Reads the past: the workspace's changes, or with a named task that task's, and the gaps between them.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use verisim_evidence::{ChangeMatch, Event};
use verisim_exec::follow_links_above;
use verisim_gate::{Policy, Standing};
use verisim_store::entries;

use crate::context::Context;
use crate::error::{Error, ErrorKind};
use crate::ledger;
use crate::ledger::gaps::{self, PATHS_AT_ONCE, Unnamed};
use crate::log::{ActionKind, Record};
use crate::path::admit;

/// How many files below a directory are read to find gaps.
const LOOKED_AT_MAX: u32 = 1000;
/// Through how many earlier names a file is followed.
const MOVES_MAX: usize = 32;

/// Whether a named task also sees the gaps that others have found.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Gaps {
    Own,
    All,
}

/// Which changes are wanted.
pub(crate) struct Query<'a> {
    pub(crate) count: usize,
    pub(crate) gaps: Gaps,
    /// Only those with an effect on this path, as users see it, or below it.
    pub(crate) path: Option<&'a str>,
    /// Only those that began before this event.
    pub(crate) before: u64,
}

/// Enough of an event to pass over other tasks' without reading their changes.
#[derive(Deserialize)]
struct Glance {
    actor: GlancedActor,
    action: GlancedAction,
}

#[derive(Deserialize)]
struct GlancedActor {
    task: Option<String>,
}

#[derive(Deserialize)]
struct GlancedAction {
    kind: ActionKind,
}

impl Query<'_> {
    pub(crate) fn newest(count: usize, gaps: Gaps) -> Self {
        Self {
            count,
            gaps,
            path: None,
            before: u64::MAX,
        }
    }

    fn wants(&self, context: &Context, task: Option<&str>, action: ActionKind) -> bool {
        context.sees(task) || (self.gaps == Gaps::All && action == ActionKind::Gap)
    }
}

/// Newest first.
pub(crate) fn list(context: &Context, query: &Query<'_>) -> Result<Vec<Record>, Error> {
    ledger::recover(context)?;
    let scope = context.scope();
    let database = context.store().database()?;
    let read = |log: &verisim_evidence::Log| -> Result<Vec<Record>, Error> {
        let mut events = match query.path {
            Some(path) => log.history_of_path(&scope, path),
            None => log.history(&scope),
        };
        let mut seen = HashSet::new();
        let mut records = Vec::new();
        while records.len() < query.count
            && let Some(event) = events.next().transpose()?
        {
            let Some(id) = event.change() else { continue };
            if !may_be_wanted(context, query, &event)? || !seen.insert(id.to_owned()) {
                continue;
            }
            let record = Record::of_events(&log.events_of_change(id)?, &database)?;
            let is_earlier = record
                .events()
                .first()
                .is_some_and(|first| *first < query.before);
            if is_earlier && query.wants(context, record.task(), record.action()) {
                records.push(record);
            }
        }
        Ok(records)
    };
    context.store().with_log(|log| Ok(read(log)))?
}

/// The changes with an effect on `path` or below it, and on its earlier names, newest first.
pub(crate) fn of_path(context: &Context, path: &Path, count: usize) -> Result<Vec<Record>, Error> {
    let path = follow_links_above(&context.runner.start.join(path));
    let policy = context.current_policy()?;
    let lock = ledger::lock(context)?;
    let mut paths = vec![path.clone()];
    paths.extend(
        lock.database
            .known_below(&path, Path::new(""), LOOKED_AT_MAX)?,
    );
    gaps::look_at(&lock, &paths, Unnamed::PassOver, &policy)?;
    drop(lock);

    let mut records = Vec::new();
    let mut name = policy.show(&path);
    let mut before = u64::MAX;
    for _ in 0..MOVES_MAX {
        let path = Some(name.as_str()).filter(|name| *name != ".");
        let found = list(
            context,
            &Query {
                count,
                gaps: Gaps::All,
                path,
                before,
            },
        )?;
        let moved = found
            .iter()
            .find_map(|record| Some((record.source_of(&name)?, *record.events().first()?)));
        records.extend(found);
        let Some((source, position)) = moved else {
            break;
        };
        name = source;
        before = position;
    }
    records.sort_by_key(|record| Reverse(record.events().last().copied()));
    records.dedup_by(|a, b| a.id() == b.id());
    records.truncate(count);
    Ok(records)
}

/// The changes that wait for a person, newest first.
pub(crate) fn waiting(context: &Context) -> Result<Vec<Record>, Error> {
    ledger::recover(context)?;
    let database = context.store().database()?;
    let mut records = Vec::new();
    for stored in database.changes_in(context.root())? {
        if stored.standing == Standing::Waiting && context.sees(stored.task_name.as_deref()) {
            records.push(Record::load(context, &database, &stored.id)?);
        }
    }
    Ok(records)
}

/// The change of this workspace, by any task, whose id starts with `start`.
pub(crate) fn find(context: &Context, start: &str) -> Result<Record, Error> {
    ledger::recover(context)?;
    let unavailable = |problem: String| Err(Error::new(ErrorKind::Unavailable, problem));
    let store = context.store();
    let found = if start.is_empty() {
        ChangeMatch::None
    } else {
        store.with_log(|log| log.find_change(start))?
    };
    let events = match found {
        ChangeMatch::Unique(id) => store.with_log(|log| log.events_of_change(&id))?,
        ChangeMatch::None => Vec::new(),
        _ => {
            return unavailable(format!(
                "several changes start with {start:.40?}; give more of the id"
            ));
        }
    };
    match events.first().and_then(Event::scope) {
        Some(scope) if scope == context.scope() => Record::of_events(&events, &store.database()?),
        Some(other) => unavailable(format!(
            "change {start} belongs to the workspace {other:?}; run this there"
        )),
        None => unavailable(format!(
            "there is no change {start:.40?}; `verisim log` lists them"
        )),
    }
}

/// Compares every file with what the log last said of it, and returns the gaps.
pub(crate) fn scan(context: &Context) -> Result<Vec<Record>, Error> {
    admit::prepare(context)?;
    let policy = context.current_policy()?;
    let mut ids = Vec::new();
    for root in policy
        .roots()
        .iter()
        .map(PathBuf::as_path)
        .chain([context.root()])
    {
        ids.extend(scan_present(context, root, &policy)?);
        ids.extend(scan_missing(context, root, &policy)?);
    }
    ids.iter().map(|id| find(context, id)).collect()
}

fn scan_present(context: &Context, root: &Path, policy: &Policy) -> Result<Vec<String>, Error> {
    let visible_in = |directory: &Path| entries(directory).filter(|path| !policy.hides(path));
    let mut ids = Vec::new();
    let mut batch = Vec::new();
    let mut pending: Vec<PathBuf> = visible_in(root).collect();
    while let Some(path) = pending.pop() {
        if path.symlink_metadata().is_ok_and(|info| info.is_dir()) {
            pending.extend(visible_in(&path));
        }
        batch.push(path);
        if batch.len() == PATHS_AT_ONCE as usize || pending.is_empty() {
            batch.sort();
            let lock = ledger::lock(context)?;
            ids.extend(gaps::look_at(
                &lock,
                &batch,
                Unnamed::AddToBaseline,
                policy,
            )?);
            batch.clear();
        }
    }
    ledger::lock(context)?.database.mark_surveyed(root)?;
    Ok(ids)
}

fn scan_missing(context: &Context, root: &Path, policy: &Policy) -> Result<Vec<String>, Error> {
    let mut ids = Vec::new();
    let mut last = PathBuf::new();
    loop {
        let lock = ledger::lock(context)?;
        let mut paths = lock.database.known_below(root, &last, PATHS_AT_ONCE)?;
        let Some(end) = paths.last() else {
            return Ok(ids);
        };
        last.clone_from(end);
        paths.retain(|path| verisim_stage::is_missing(path));
        ids.extend(gaps::look_at(&lock, &paths, Unnamed::PassOver, policy)?);
    }
}

/// A change's first event says whose it is, and so passes this if the change is wanted.
fn may_be_wanted(context: &Context, query: &Query<'_>, event: &Event) -> Result<bool, Error> {
    if context.task_name().is_none() {
        return Ok(true);
    }
    let glance: Glance = event.predicate()?;
    Ok(query.wants(context, glance.actor.task.as_deref(), glance.action.kind))
}
