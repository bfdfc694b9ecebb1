//! Finds what would make a client skip our hook, or keep our sandbox from starting.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde_json::Value;
use verisim_runtime::Diagnosis;

use super::install::{is_ours, tools};
use super::{Client, settings};
use crate::commands::Result;

/// One check for each client that has our hook.
pub(crate) fn diagnose(workspace: Option<&Path>) -> impl Iterator<Item = Diagnosis> {
    Client::value_variants().iter().filter_map(move |&client| {
        let result = match problems(client, workspace) {
            Ok(None) => return None,
            Ok(Some(problems)) if problems.is_empty() => Ok("its hooks are in place".into()),
            Ok(Some(problems)) => Err(problems.join("\n")),
            Err(error) => Err(format!("{error}, or {} skips its hooks", client.name())),
        };
        Some(Diagnosis::new(client.name(), result))
    })
}

/// `None` if the hook is not installed.
pub(super) fn problems(client: Client, workspace: Option<&Path>) -> Result<Option<Vec<String>>> {
    let read = |file: PathBuf| Ok((settings::value(&file)?, file));
    let mut files = settings::all_of(client, workspace);
    let is_below =
        |here: &PathBuf| workspace.is_some_and(|root| here != root && here.starts_with(root));
    let here = std::env::current_dir()
        .ok()
        .filter(|here| client == Client::Claude && is_below(here));
    files.extend(here.iter().flat_map(|here| settings::of_claude_in(here)));
    let files = files.into_iter().map(read).collect::<Result<Vec<_>>>()?;
    let found = files.iter().find_map(|(settings, file)| {
        let groups = settings["hooks"][client.events()[1].1]
            .as_array()?
            .iter()
            .enumerate();
        groups.into_iter().find_map(|(group, hooks)| {
            let matcher = hooks["matcher"].as_str().unwrap_or_default();
            let mut hooks = hooks["hooks"].as_array()?.iter().enumerate();
            hooks
                .find(|(_, hook)| is_ours(hook, client))
                .map(|(at, hook)| (file, format!("{group}:{at}"), hook, matcher))
        })
    });
    let Some((file, position, hook, matcher)) = found else {
        return Ok(None);
    };
    let (mut problems, command) = (Vec::new(), hook["command"].as_str().unwrap_or_default());
    let mut unless = |holds: bool, problem: String| problems.extend((!holds).then_some(problem));
    let reinstall = format!("run `verisim install {}`", client.name());
    unless(
        program_exists(command),
        format!("the hook's program is gone, so every tool is refused; {reinstall}"),
    );
    let is_matched = |tool: &str| {
        matcher
            .split(['|', '(', ')', '^', '$'])
            .filter(|named| !named.is_empty() || matcher.is_empty())
            .any(|named| ["", "*", ".*", tool].contains(&named))
    };
    unless(
        tools(client).0.split('|').all(is_matched),
        format!("the hook's `matcher` leaves tools unguarded; {reinstall}"),
    );
    let fails_closed = if client == Client::Gemini {
        command.contains("exit 2")
    } else {
        hook["onFailure"] == "block"
    };
    unless(
        fails_closed,
        format!("tools run unguarded if the hook fails; {reinstall}"),
    );
    if client == Client::Codex {
        codex(file, &position, workspace, &mut unless)?;
    }
    for (pointer, off, effect) in switches(client) {
        let set = files
            .iter()
            .rev()
            .find_map(|(settings, file)| Some((settings.pointer(pointer)?, file)));
        let is_on = |value: &Value| *value != false && !value.is_null() && value != "";
        if let Some((value, file)) = set {
            unless(
                is_on(value) != *off,
                format!(
                    "`{}` in {file:?} {effect}; remove it",
                    pointer[1..].replace('/', ".")
                ),
            );
        }
    }
    let lists = files.iter().flat_map(|(settings, _)| {
        [
            &settings["hooksConfig"]["disabled"],
            &settings["hooks"]["disabled"],
        ]
    });
    unless(
        !lists
            .filter_map(Value::as_array)
            .flatten()
            .any(|name| name == command),
        "the hook is disabled; enable it with `/hooks`".into(),
    );
    Ok(Some(problems))
}

/// A setting, the value of it that does harm, and the harm.
fn switches(client: Client) -> &'static [(&'static str, bool, &'static str)] {
    const SKIPS: &str = "makes the client skip the hook";
    const NESTS: &str = "starts the client's own sandbox, in which Verisim's cannot start";
    match client {
        Client::Claude => &[
            ("/disableAllHooks", true, SKIPS),
            ("/allowManagedHooksOnly", true, SKIPS),
            ("/sandbox/enabled", true, NESTS),
        ],
        Client::Codex => &[],
        Client::Gemini => &[
            ("/hooksConfig/enabled", false, SKIPS),
            ("/tools/enableHooks", false, SKIPS),
            ("/tools/sandbox", true, NESTS),
        ],
    }
}

fn codex(
    hooks: &Path,
    position: &str,
    workspace: Option<&Path>,
    unless: &mut impl FnMut(bool, String),
) -> Result<()> {
    let read = |directory: PathBuf| -> Result<Value> {
        let file = directory.join("config.toml");
        let text = settings::text(&file)?;
        Ok(toml::from_str(text.trim_start_matches(settings::BOM))
            .map_err(|error| format!("{file:?} is not TOML: {}; mend it", error.message()))?)
    };
    let own = settings::home_of(Client::Codex)
        .map(read)
        .transpose()?
        .unwrap_or_default();
    let project = workspace
        .map(|root| read(root.join(".codex")))
        .transpose()?
        .unwrap_or_default();
    let setting = |pointer| {
        project
            .pointer(pointer)
            .or(own.pointer(pointer))
            .unwrap_or(&Value::Null)
    };
    let state = &own["hooks"]["state"][format!("{}:pre_tool_use:{position}", hooks.display())];
    unless(
        state["trusted_hash"].is_string() && state["enabled"] != false,
        "Codex silently skips a hook that is not trusted; start `codex`, and approve Verisim's with `/hooks`"
            .into(),
    );
    unless(
        *setting("/features/hooks") != false,
        "`features.hooks` in config.toml makes Codex skip the hook; remove it".into(),
    );
    unless(
        setting("/sandbox_mode") == "danger-full-access",
        "Verisim's sandbox cannot start inside Codex's; once the hook is trusted, set sandbox_mode = \"danger-full-access\" in config.toml".into(),
    );
    Ok(())
}

fn program_exists(command: &str) -> bool {
    let program = command
        .strip_prefix('\'')
        .map_or(command.split(' ').next(), |rest| rest.split("' ").next());
    let program = PathBuf::from(program.unwrap_or_default().replace(r"'\''", "'"));
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .any(|directory| directory.join(&program).is_file())
}
