//! `verisim install`: adds our hooks to a client's settings, and leaves every other byte as it is.

use std::path::{Path, PathBuf};
use std::{env, fs};

use clap::Args;
use jsonc_parser::cst::{CstInputValue, CstObject};
use serde_json::{Value, json};
use verisim_runtime::ErrorKind;

use super::{Client, Moment, command_of, diagnose, quoted_path, settings};
use crate::args::Common;
use crate::commands::{Result, builder};
use crate::terminal::{GOOD, PLAIN, Screen, WARNING, print_json};

const TOOL_SECONDS: u64 = 30;
/// Checks have time limits of their own.
const STOP_SECONDS: u64 = 3600;
/// Gemini CLI has no setting for this, and runs the tool after most failures.
const OR_REFUSE: &str = " || { echo 'verisim: the hook failed' >&2; exit 2; }";

#[derive(Debug, Args)]
pub(crate) struct Install {
    client: Client,
    /// Only for this workspace, not for all of the user's
    #[arg(long)]
    project: bool,
    /// Take the hooks out again
    #[arg(long, alias = "uninstall")]
    remove: bool,
}

pub(crate) fn install(arguments: &Install, common: &Common) -> Result<u8> {
    let Install {
        client,
        project,
        remove,
    } = *arguments;
    let workspace = builder(common).open();
    let root = match &workspace {
        // A hook with a policy that cannot be used would refuse every tool.
        Err(error)
            if project
                || (common.policy.is_some() && !remove && error.kind() == ErrorKind::Policy) =>
        {
            return Err(error.to_string().into());
        }
        opened => opened.as_ref().ok().map(|workspace| workspace.root()),
    };
    let file = settings::hooks_file(client, root.filter(|_| project))
        .ok_or("there is no home directory; set HOME")?;
    let before = settings::text(&file)?;
    let command = (!remove)
        .then(|| command_of(&as_invoked()?, common))
        .transpose()?;
    let after = edited(&before, &file, client, command.as_deref())?;
    if after != before {
        replace(&file, &after)
            .map_err(|error| format!("cannot write {file:?}: {error}; check its permissions"))?;
    }
    let problems = if remove {
        Vec::new()
    } else {
        diagnose::problems(client, root)?.unwrap_or_default()
    };
    if common.json {
        print_json(
            &json!({"file": file.to_string_lossy(), "installed": !remove, "changed": after != before, "warnings": problems}),
        );
        return Ok(0);
    }
    let done = match (remove, after == before) {
        (false, false) => "added the hooks to",
        (false, true) => "the hooks are already in",
        (true, false) => "took the hooks out of",
        (true, true) => "there are no hooks of Verisim's in",
    };
    let mut screen = Screen::output();
    screen
        .put(GOOD, done)
        .line(PLAIN, format!(" {}", file.display()));
    problems
        .iter()
        .for_each(|problem| screen.put(WARNING, "still to do: ").line(PLAIN, problem));
    Ok(0)
}

pub(super) fn is_ours(hook: &Value, client: Client) -> bool {
    let command = hook["command"]
        .as_str()
        .unwrap_or_default()
        .trim_end_matches(OR_REFUSE);
    let is_program = |word: &str| {
        word.rsplit('/')
            .next()
            .is_some_and(|name| name.starts_with("verisim"))
    };
    let is_this = || {
        env::current_exe()
            .is_ok_and(|own| quoted_path(&own).is_ok_and(|own| command.starts_with(&(own + " "))))
    };
    (command.split(' ').any(is_program) || is_this())
        && command.ends_with(&format!(" hook {}", client.name()))
}

/// This program by the path that the user called, since a link outlasts the version that it leads to.
fn as_invoked() -> Result<PathBuf> {
    let (real, called) = (
        env::current_exe()?,
        PathBuf::from(env::args_os().next().unwrap_or_default()),
    );
    let searched = env::var_os("PATH")
        .filter(|_| called.iter().count() == 1)
        .unwrap_or_default();
    let leads_here = |path: &PathBuf| {
        path.ends_with("verisim") && path.canonicalize().is_ok_and(|found| found == real)
    };
    // In a project, an agent could replace the link.
    let is_in_project = |directory: &Path| {
        [".git", ".verisim"]
            .iter()
            .any(|name| directory.join(name).exists())
    };
    let is_safe = |link: &PathBuf| {
        let directory = std::path::absolute(link)
            .ok()
            .and_then(|link| link.parent()?.canonicalize().ok());
        directory.is_some_and(|directory| !directory.ancestors().any(is_in_project))
    };
    let found = env::split_paths(&searched)
        .map(|directory| directory.join(&called))
        .find(leads_here);
    Ok(found.filter(is_safe).unwrap_or(real))
}

/// The tools that the hook judges before they run, and those of them that write.
pub(super) fn tools(client: Client) -> (String, &'static str) {
    let (writing, others) = match client {
        Client::Claude => (
            "Write|Edit|MultiEdit|NotebookEdit",
            "Bash|Monitor|Read|Grep",
        ),
        Client::Codex => ("apply_patch", "Bash|view_image"),
        Client::Gemini => (
            "write_file|replace",
            "run_shell_command|read_file|read_many_files|grep_search|search_file_content",
        ),
    };
    (format!("{others}|{writing}"), writing)
}

/// With no `command`, only removes.
fn edited(before: &str, file: &Path, client: Client, command: Option<&str>) -> Result<String> {
    let misshapen = |what: &str| {
        format!(
            "in {file:?}, {what} is not what {} expects; mend it",
            client.name()
        )
    };
    let root = settings::parse(before, file)?;
    let original = root.to_serde_value();
    let top = root
        .object_value_or_create()
        .ok_or_else(|| misshapen("the whole"))?;
    let hooks = top
        .object_value_or_create("hooks")
        .ok_or_else(|| misshapen("`hooks`"))?;
    let mut removed = false;
    for (moment, event) in client.events() {
        let wanted = command.map(|command| group(client, moment, command));
        let groups = hooks
            .array_value_or_create(event)
            .ok_or_else(|| misshapen(event))?;
        let mut present = false;
        for group in groups.elements() {
            if !present && wanted.is_some() && group.to_serde_value() == wanted {
                present = true;
            } else if let Some(group) = group.as_object() {
                removed |= remove_ours(group, client);
            }
        }
        wanted
            .filter(|_| !present)
            .into_iter()
            .for_each(|wanted| _ = groups.append(input(wanted)));
        let was_empty = original
            .as_ref()
            .is_some_and(|settings| settings["hooks"][event] == json!([]));
        hooks
            .get(event)
            .filter(|_| groups.elements().is_empty() && !was_empty)
            .into_iter()
            .for_each(|empty| empty.remove());
    }
    top.get("hooks")
        .filter(|_| hooks.properties().is_empty())
        .into_iter()
        .for_each(|empty| empty.remove());
    if root.to_serde_value() == original || (command.is_none() && !removed) {
        return Ok(before.into());
    }
    Ok(format!(
        "{}{root}",
        if before.starts_with(settings::BOM) {
            settings::BOM
        } else {
            ""
        }
    ))
}

/// Returns whether there was one. A group goes with its last hook.
fn remove_ours(group: CstObject, client: Client) -> bool {
    let hooks = group
        .array_value("hooks")
        .map(|hooks| hooks.elements())
        .unwrap_or_default();
    let (ours, others): (Vec<_>, Vec<_>) = hooks.into_iter().partition(|hook| {
        hook.to_serde_value()
            .is_some_and(|hook| is_ours(&hook, client))
    });
    let found = !ours.is_empty();
    if found && others.is_empty() {
        group.remove()
    } else {
        ours.into_iter().for_each(|hook| hook.remove())
    }
    found
}

fn group(client: Client, moment: Moment, command: &str) -> Value {
    let seconds = if moment == Moment::Stop {
        STOP_SECONDS
    } else {
        TOOL_SECONDS
    };
    let (command, is_guard) = (
        format!("{command} hook {}", client.name()),
        moment == Moment::BeforeTool,
    );
    let mut hook = json!({"type": "command", "command": command, "timeout": seconds});
    match client {
        Client::Gemini => {
            hook["timeout"] = (seconds * 1000).into();
            hook["command"] = format!("{command}{}", if is_guard { OR_REFUSE } else { "" }).into();
        }
        _ if is_guard => hook["onFailure"] = "block".into(),
        _ => {}
    }
    let (judged, writing) = tools(client);
    match moment {
        Moment::BeforeTool => json!({"matcher": judged, "hooks": [hook]}),
        Moment::AfterTool => json!({"matcher": writing, "hooks": [hook]}),
        Moment::Start | Moment::Stop => json!({"hooks": [hook]}),
    }
}

fn input(value: Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text),
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(input).collect()),
        Value::Object(fields) => CstInputValue::Object(
            fields
                .into_iter()
                .map(|(name, field)| (name, input(field)))
                .collect(),
        ),
    }
}

/// Whole or not at all, and through a link, as into a repository of dot-files.
fn replace(file: &Path, text: &str) -> std::io::Result<()> {
    use std::io::Write;
    use std::os::unix::fs::OpenOptionsExt;
    let dangling = || {
        file.read_link()
            .map_or(file.into(), |target| file.with_file_name("").join(target))
    };
    let file = file.canonicalize().unwrap_or_else(|_| dangling());
    file.parent().map(fs::create_dir_all).transpose()?;
    let draft = file.with_extension(format!("verisim-{}", std::process::id()));
    let write = || {
        let mut new = fs::File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&draft)?;
        new.write_all(text.as_bytes())?;
        file.metadata()
            .ok()
            .map(|old| new.set_permissions(old.permissions()))
            .transpose()?;
        new.sync_all().and_then(|()| fs::rename(&draft, &file))
    };
    write().inspect_err(|_| _ = fs::remove_file(&draft))
}
