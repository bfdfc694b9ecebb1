//! The values of the secrets that a task may have come by.

use std::path::PathBuf;

use verisim_secret::{Known, Sort};
use verisim_store::TaskId;

use super::exposure::Exposure;
use super::index::secrets_with;
use crate::error::Error;
use crate::home::Masked;
use crate::paths::read_start;
use crate::runner::Runner;

/// Those that the task has read come first.
const FILES_MAX: usize = 200;

/// The real files that the task has read secrets from, and the workspace's sensitive ones.
pub fn secret_files(runner: &Runner, task: &TaskId) -> Result<Vec<PathBuf>, Error> {
    let exposure = Exposure::load(runner, task)?;
    let mut files: Vec<PathBuf> = exposure
        .read
        .iter()
        .map(|name| runner.root().join(name))
        .collect();
    let mut unread = secrets_with(runner, task, &exposure);
    unread.retain(|path| !exposure.read.contains(&runner.policy.show(path)));
    files.extend(unread);
    files.truncate(FILES_MAX);
    Ok(files)
}

/// The secrets in those files, in the workspace's settings, and in the user's variables.
pub fn known_secrets(runner: &Runner, task: &TaskId) -> Result<Known, Error> {
    let policy = &runner.policy;
    let mut known = Known::default();
    for path in secret_files(runner, task)? {
        let content = read_start(&path).unwrap_or_default();
        known.add_file(
            &policy.show(&path),
            &content,
            policy.sort_of(&path).min(Sort::Text),
        );
    }
    for file in Masked::in_workspace(policy) {
        for value in file.values() {
            known.add(&policy.show(&file.path), value);
        }
    }
    for (name, value) in policy.places().variables() {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        if verisim_secret::has_secret(&name, &value) {
            known.add_file(
                &name,
                format!("{name}={value}").as_bytes(),
                Sort::Credentials,
            );
        }
    }
    Ok(known)
}
