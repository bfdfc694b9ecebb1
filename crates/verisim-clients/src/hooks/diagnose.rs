//! Finds what would make a client skip our hook, or keep our sandbox from starting.

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{program, settings};
use crate::client::Client;
use crate::clients::KnownClient;
use crate::error::Result;
use crate::event::Moment;
use crate::installed::{InstalledHook, Settings};

/// What would keep our hook from guarding `client` if that were started in the current directory, each with its
/// remedy. `None` if the hook is not installed.
///
/// # Errors
///
/// If one of the client's settings files cannot be read.
pub fn hook_problems(client: KnownClient, workspace: Option<&Path>) -> Result<Option<Vec<String>>> {
    let client = client.0;
    let started_in = workspace.and_then(current_directory_below);
    let mut all_settings = Vec::new();
    for file in client.settings_files(workspace, started_in.as_deref()) {
        let value = settings::read(&file)?;
        all_settings.push(Settings { file, value });
    }
    let Some((hook, program)) = find_hook(client, Moment::BeforeTool, workspace, &all_settings)
    else {
        return Ok(None);
    };

    let reinstall = format!("run `verisim install {}`", client.name());
    let mut problems = Vec::new();
    if !exists(&program) {
        problems.push(format!(
            "the hook's program is gone, so every tool is refused; {reinstall}"
        ));
    }
    let mut tools = client.tools().iter();
    if !tools.all(|tool| names_tool(hook.matcher, tool.name)) {
        problems.push(format!(
            "the hook's `matcher` leaves tools unguarded; {reinstall}"
        ));
    }
    if !client.fails_closed(hook.entry) {
        problems.push(format!(
            "tools run unguarded if the hook fails; {reinstall}"
        ));
    }
    for moment in Moment::ALL {
        if find_hook(client, moment, workspace, &all_settings).is_none() {
            let event = client.event_name(moment);
            problems.push(format!("the hook for `{event}` is missing; {reinstall}"));
        }
    }
    problems.extend(client.problems(&hook, settings::read)?);
    Ok(Some(problems))
}

fn current_directory_below(workspace: &Path) -> Option<PathBuf> {
    let current = env::current_dir().ok()?;
    if current == workspace || !current.starts_with(workspace) {
        return None;
    }
    Some(current)
}

/// The first hook of ours that runs at `moment`, with the program that it starts.
fn find_hook<'a>(
    client: &dyn Client,
    moment: Moment,
    workspace: Option<&'a Path>,
    all_settings: &'a [Settings],
) -> Option<(InstalledHook<'a>, PathBuf)> {
    let event = client.event_name(moment);
    for settings in all_settings {
        for (group_index, group) in items(&settings.value["hooks"][event]).enumerate() {
            for (index, entry) in items(&group["hooks"]).enumerate() {
                let Some(program) = program::of_own_hook(client, entry) else {
                    continue;
                };
                let hook = InstalledHook {
                    workspace,
                    settings: all_settings,
                    file: &settings.file,
                    group: group_index,
                    index,
                    matcher: group["matcher"].as_str().unwrap_or_default(),
                    entry,
                };
                return Some((hook, program));
            }
        }
    }
    None
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A matcher is a regular expression. Only lists of names and wildcards are understood, and the rest is reported.
fn names_tool(matcher: &str, tool: &str) -> bool {
    let mut names = matcher.split(['|', '(', ')', '^', '$']);
    matcher.is_empty() || names.any(|name| ["*", ".*", tool].contains(&name))
}

fn exists(program: &Path) -> bool {
    // An absolute path takes the place of the directory that it is joined to.
    let search_path = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&search_path).any(|directory| is_executable(&directory.join(program)))
}

fn is_executable(path: &Path) -> bool {
    path.metadata()
        .is_ok_and(|info| info.is_file() && info.permissions().mode() & 0o111 != 0)
}
