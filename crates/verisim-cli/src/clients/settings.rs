//! Where the clients keep their settings, and how to read those.

use std::path::{Component, Path, PathBuf};
use std::{env, fs, io};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::CstRootNode;
use serde_json::Value;

use super::Client;
use crate::commands::Result;

const BYTES_MAX: u64 = 4 << 20;
pub(super) const BOM: &str = "\u{feff}";

/// The client's directory for the user.
pub(super) fn home_of(client: Client) -> Option<PathBuf> {
    let set = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let usual = |home: PathBuf| home.join(format!(".{}", client.name()));
    let moved = match client {
        Client::Claude => set("CLAUDE_CONFIG_DIR"),
        Client::Codex => set("CODEX_HOME"),
        Client::Gemini => set("GEMINI_CLI_HOME").map(usual),
    };
    moved.or(env::home_dir().map(usual))
}

/// The file for a workspace's hooks, or without one, for the user's.
pub(super) fn hooks_file(client: Client, workspace: Option<&Path>) -> Option<PathBuf> {
    let directory = workspace
        .map(|root| root.join(format!(".{}", client.name())))
        .or_else(|| home_of(client))?;
    Some(directory.join(match client {
        Client::Codex => "hooks.json",
        // The hook names this machine's program, so it does not belong in the shared file.
        Client::Claude if workspace.is_some() => "settings.local.json",
        _ => "settings.json",
    }))
}

/// Every JSON file that the client reads, the weakest first.
pub(super) fn all_of(client: Client, workspace: Option<&Path>) -> Vec<PathBuf> {
    let shared = workspace
        .filter(|_| client == Client::Claude)
        .map(|root| root.join(".claude/settings.json"));
    let managed = match client {
        Client::Claude => Some("/etc/claude-code/managed-settings.json".into()),
        Client::Codex => None,
        Client::Gemini => Some("/etc/gemini-cli/settings.json".into()),
    };
    [
        hooks_file(client, None),
        shared,
        workspace.and_then(|root| hooks_file(client, Some(root))),
        managed,
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// What Claude Code also reads when it starts in `directory`, below the top of a repository.
pub(super) fn of_claude_in(directory: &Path) -> [PathBuf; 2] {
    ["settings.json", "settings.local.json"].map(|name| directory.join(".claude").join(name))
}

/// Empty if there is no such file.
pub(super) fn text(file: &Path) -> Result<String> {
    let read =
        fs::metadata(file).and_then(|info| match info.is_file() && info.len() <= BYTES_MAX {
            true => fs::read_to_string(file),
            false => Err(io::Error::other("it is not a file of at most 4 MiB")),
        });
    match read {
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
            ) =>
        {
            Ok(String::new())
        }
        read => Ok(read
            .map_err(|error| format!("{file:?} cannot be read: {error}; save it as UTF-8 JSON"))?),
    }
}

/// Keeps comments and layout.
pub(super) fn parse(text: &str, file: &Path) -> Result<CstRootNode> {
    let options = ParseOptions {
        allow_loose_object_property_names: false,
        allow_missing_commas: false,
        ..Default::default()
    };
    Ok(CstRootNode::parse(text.trim_start_matches(BOM), &options)
        .map_err(|error| format!("{file:?} is not JSON: {error}; mend it"))?)
}

pub(super) fn value(file: &Path) -> Result<Value> {
    Ok(parse(&text(file)?, file)?
        .to_serde_value()
        .unwrap_or_default())
}

/// Whether `path` is where the client has its agent keep plans, memories and scratch files.
pub(super) fn is_scratch(client: Client, path: &Path, workspace: &Path) -> bool {
    let names: &[&str] = match client {
        Client::Claude => &["plans", "projects", "todos"],
        Client::Codex => &[],
        Client::Gemini => &["tmp"],
    };
    let is_within = |directory: PathBuf| {
        let mut below = path.ancestors().take_while(|above| *above != directory);
        path.starts_with(&directory)
            && !below.any(Path::is_symlink)
            && !workspace.starts_with(&directory)
    };
    let is_temporary = |above: &&Path| {
        above.parent() == Some(&env::temp_dir())
            && above
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"claude-"))
    };
    let temporary = path
        .ancestors()
        .find(is_temporary)
        .filter(|directory| client == Client::Claude && !directory.is_symlink());
    let mut directories = names
        .iter()
        .filter_map(|name| Some(home_of(client)?.join(name)))
        .chain(temporary.map(Into::into));
    path.components().all(|part| part != Component::ParentDir) && directories.any(is_within)
}
