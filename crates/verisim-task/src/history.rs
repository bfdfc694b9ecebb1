//! Reads the past: the workspace's changes, or with a named task that task's, and the gaps between them.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use verisim_evidence::{ChangeMatch, Event, Events, Log};
use verisim_exec::follow_links_above;
use verisim_gate::{Policy, path_text};
use verisim_store::{Database, entries};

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
    let database = context.store().database()?;
    let mut records = Vec::new();
    for (scope, until) in scopes(context, &database)? {
        let read = |log: &Log| {
            let events = match query.path {
                Some(path) => log.history_of_path(&scope, path),
                None => log.history(&scope),
            };
            Ok(read_records(
                context,
                &database,
                log,
                events.before(until),
                query,
            ))
        };
        records.extend(context.store().with_log(read)??);
    }
    // One that was held before a move and approved after it is in both places' histories.
    records.sort_by_key(|record| Reverse(record.events().last().copied()));
    records.dedup_by(|a, b| a.id() == b.id());
    records.truncate(query.count);
    Ok(records)
}

fn read_records(
    context: &Context,
    database: &Database,
    log: &Log,
    mut events: Events<'_>,
    query: &Query<'_>,
) -> Result<Vec<Record>, Error> {
    let mut seen = HashSet::new();
    let mut records = Vec::new();
    while records.len() < query.count
        && let Some(event) = events.next().transpose()?
    {
        let Some(id) = event.change() else { continue };
        if !may_be_wanted(context, query, &event)? || !seen.insert(id.to_owned()) {
            continue;
        }
        let record = Record::of_events(&log.events_of_change(id)?, database)?;
        let is_earlier = record
            .events()
            .first()
            .is_some_and(|first| *first < query.before);
        if is_earlier && query.wants(context, record.task(), record.action()) {
            records.push(record);
        }
    }
    Ok(records)
}

/// The names that the log has had for this workspace, each with the first event that is no longer its own.
fn scopes(context: &Context, database: &Database) -> Result<Vec<(String, u64)>, Error> {
    let mut scopes = vec![(context.scope(), u64::MAX)];
    for place in database.former_places(context.root())? {
        scopes.push((path_text(&place.path), place.until_event));
    }
    Ok(scopes)
}

/// The ids of the changes, by any task, with an effect at or below one of `paths`, oldest first.
pub(crate) fn ids_of_changes_to<'a>(
    context: &Context,
    database: &Database,
    paths: impl IntoIterator<Item = &'a Path>,
) -> Result<Vec<String>, Error> {
    let scopes = scopes(context, database)?;
    let mut indexes = BTreeSet::new();
    let read = |log: &Log| {
        for path in paths {
            // The log names what is in the workspace relatively.
            let mut names = vec![context.policy().show(path)];
            if context.root().starts_with(path) {
                names.push(".".into());
            }
            for (name, (scope, until)) in names
                .iter()
                .flat_map(|name| scopes.iter().map(move |scope| (name, scope)))
            {
                indexes.extend(log.history_of_path(scope, name).before(*until).indexes()?);
            }
        }
        let mut seen = HashSet::new();
        let mut ids = Vec::new();
        for index in indexes {
            ids.extend(log.event(index)?.change().map(String::from));
        }
        ids.retain(|id| seen.insert(id.clone()));
        Ok(ids)
    };
    Ok(context.store().with_log(read)?)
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
    for stored in database.waiting_in(context.root())? {
        if context.sees(stored.task_name.as_deref()) {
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
    let database = store.database()?;
    let scopes = scopes(context, &database)?;
    let is_ours = |event: &Event| {
        let is_in =
            |(scope, until): &(String, u64)| event.scope() == Some(scope) && event.index() < *until;
        scopes.iter().any(is_in)
    };
    match events.first().and_then(Event::scope) {
        Some(_) if events.iter().any(is_ours) => Record::of_events(&events, &database),
        Some(other) => unavailable(format!(
            "change {start} belongs to the workspace {other:?}; run this there, or if that has become this one, \
             say so with `verisim moved`"
        )),
        None => unavailable(format!(
            "there is no change {start:.40?}; `verisim log` lists them, and `verisim doctor` finds any that the log has lost"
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
