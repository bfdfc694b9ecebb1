//! What the hooks of an agent client keep for a named task, between their calls.
//!
//! The client's rules are kept with the task, so that the hook, its commands and their supervisor all open the same
//! policy. If they differed, each would stop the others' background processes.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;
use verisim_gate::ClientRules;
use verisim_store::{Doing, Store, new_id};

use crate::context::Context;
use crate::error::{Error, ErrorKind};
use crate::ledger;
use crate::overview::{self, Loss};

const RULES: &str = "rules";
const TOLD_LOSSES: &str = "told losses";

pub(crate) fn client_rules(
    store: &Store,
    workspace: &Path,
    task: Option<&str>,
) -> Result<ClientRules, Error> {
    match task {
        Some(name) => read(&store.conversation_file(workspace, name, RULES)),
        None => Ok(ClientRules::default()),
    }
}

/// Returns the workspace under these rules.
pub(crate) fn set_client_rules(context: &Context, rules: ClientRules) -> Result<Context, Error> {
    let file = file_of(context, RULES)?;
    if *context.policies.client_rules() == rules {
        // `gc` goes by age. If this fails, the next hook writes the file again.
        let _ = File::open(&file).and_then(|file| file.set_modified(SystemTime::now()));
        return Ok(context.clone());
    }
    write(&file, &rules)?;
    Ok(context.with_policies(context.policies.with_client_rules(rules)?))
}

/// The workspace under the rules that are kept for `task`.
pub(crate) fn under_rules_of(context: &Context, task: Option<&str>) -> Result<Context, Error> {
    let rules = client_rules(context.store(), context.root(), task)?;
    if *context.policies.client_rules() == rules {
        return Ok(context.clone());
    }
    Ok(context.with_policies(context.policies.with_client_rules(rules)?))
}

pub(crate) fn take_untold_losses(context: &Context) -> Result<Vec<Loss>, Error> {
    let file = file_of(context, TOLD_LOSSES)?;
    let lock = ledger::lock(context)?;
    let mut losses = overview::losses(&lock)?;
    // At worst they are told twice.
    let mut told: BTreeSet<String> = read(&file).unwrap_or_default();
    losses.retain(|loss| !told.contains(&loss.id));
    if !losses.is_empty() {
        told.extend(losses.iter().map(|loss| loss.id.clone()));
        write(&file, &told)?;
    }
    Ok(losses)
}

fn file_of(context: &Context, subject: &str) -> Result<PathBuf, Error> {
    match context.task_name() {
        Some(name) => Ok(context
            .store()
            .conversation_file(context.root(), name, subject)),
        None => Err(Error::new(
            ErrorKind::Input,
            "this is only for a named task; name one",
        )),
    }
}

fn read<T: Default + DeserializeOwned>(file: &Path) -> Result<T, Error> {
    let bytes = match fs::read(file) {
        Err(error) if error.kind() == NotFound => return Ok(T::default()),
        other => other.doing("read", file)?,
    };
    serde_json::from_slice(&bytes).map_err(|error| {
        Error::new(
            ErrorKind::Storage,
            format!("{file:?} is damaged: {error}; remove it"),
        )
        .because(error)
    })
}

/// Hooks run side by side, so the file is replaced in one step.
fn write(file: &Path, value: &impl Serialize) -> Result<(), Error> {
    let bytes = serde_json::to_vec(value).map_err(|error| Error::wrap(ErrorKind::Input, error))?;
    let draft = file.with_extension(new_id()?);
    fs::write(&draft, bytes).doing("write", &draft)?;
    Ok(fs::rename(&draft, file).doing("write", file)?)
}
