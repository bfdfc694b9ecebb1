//! Commits a login that a recorded client has renewed, whatever becomes of its work. The old one is void by then.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use verisim_exec::{Scratch, Sealed};
use verisim_gate::{Change, Finding, Rule, path_text};
use verisim_stage::{Outlook, Side, Staged};
use verisim_store::Task;

use crate::context::Context;
use crate::contracts::Profile;
use crate::error::Error;
use crate::log::{ActionKind, Summary, Trace};
use crate::path::{self, Authority, Charge, Product, Purpose, Request};

const LOGIN_BYTES_MAX: u64 = 64 << 10;
/// A field whose name has one of these changes with each renewal. Any other says whose login it is, or where it is used.
const RENEWED_WORDS: [&str; 5] = ["token", "expir", "refresh", "scope", "tier"];

pub(super) fn keep(
    context: &Context,
    task: &Task,
    profile: Option<&Profile>,
    work: &Staged,
) -> Result<Option<Finding>, Error> {
    let Some(profile) = profile else {
        return Ok(None);
    };
    let logins = profile.logins(context.policy().places());
    let mut renewed: HashSet<PathBuf> = HashSet::new();
    for effect in work
        .effects()
        .filter(|effect| logins.iter().any(|login| login == effect.path))
    {
        let (Some(old), Some(new)) = (effect.before, effect.after) else {
            continue;
        };
        let opens_nothing = new.kind == old.kind && new.mode & !old.mode == 0;
        if opens_nothing && is_renewed(work, effect.path) {
            renewed.insert(effect.path.into());
        }
    }
    if renewed.is_empty() {
        return Ok(None);
    }

    // As with a cache, a newer one of the user's own wins.
    let names: Vec<String> = renewed.iter().map(|path| path_text(path)).collect();
    let text = json!({"reveal": names, "caches": names}).to_string();
    let allowed = context.with_policies(context.policies.with_built_in("login", &text)?);
    let summary = Summary::new(ActionKind::Login, profile.name);
    let request = Request::new(Authority::Agent, summary, Charge::Free(task.clone()))?;
    let outcome = path::follow(&allowed, request, |_| {
        let scratch = Scratch::new(context.store())?;
        let sealed = Sealed {
            change: work.part(&renewed).copy_to(scratch.path())?,
            scratch: Some(scratch),
        };
        Ok(Product::change(sealed, Purpose::Commit, Trace::default()))
    })?;
    let message = format!(
        "The client renewed its login, as change {}: {}.",
        outcome.id, outcome.status
    );
    Ok(Some(
        Finding::worded(Rule::RenewedLogin, message).about(names),
    ))
}

fn is_renewed(work: &Staged, path: &Path) -> bool {
    let read = |side| -> Option<Value> {
        let text = Outlook::new(work, side)
            .read_start(path, LOGIN_BYTES_MAX)
            .ok()??;
        serde_json::from_slice(&text).ok()
    };
    let (Some(old), Some(new)) = (read(Side::Before), read(Side::After)) else {
        return false;
    };
    old != new && is_same_login("", &old, &new)
}

fn is_same_login(name: &str, old: &Value, new: &Value) -> bool {
    let is_renewable = |name: &str| {
        RENEWED_WORDS
            .iter()
            .any(|word| name.to_lowercase().contains(word))
    };
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            let stays = |(name, old): (&String, _)| {
                new.get(name)
                    .is_some_and(|new| is_same_login(name, old, new))
            };
            old.iter().all(stays)
                && new
                    .keys()
                    .all(|name| old.contains_key(name) || is_renewable(name))
        }
        (Value::String(_), Value::String(token)) if is_renewable(name) => !token.is_empty(),
        _ => old == new || (is_renewable(name) && !new.is_null()),
    }
}
