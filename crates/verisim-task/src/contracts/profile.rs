//! What the well-known agent clients need in order to run whole on a stage.
//!
//! In the tables `~` is the home directory, `%` each temporary directory and `$NAME` a variable, if set.
//! A final `*` matches the rest of a name. Anything else is relative to the workspace.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use serde_json::json;
use verisim_gate::Places;

use crate::{Error, ErrorKind};

pub(super) struct Profile {
    pub(super) name: &'static str,
    credentials: &'static [&'static str],
    variables: &'static [&'static str],
    hosts: &'static [&'static str],
    /// Variables that may name another API host.
    endpoints: &'static [&'static str],
    /// Its settings, sessions and updates.
    own: &'static [&'static str],
    /// Adds feedback to its arguments.
    pub(super) tell: fn(&mut Vec<OsString>, &str),
}

/// What interactive programs note down as they end.
#[rustfmt::skip]
const HISTORIES: &[&str] = &[
    "~/.bash_history", "~/.zsh_history", "~/.histfile", "~/.sh_history", "~/.ash_history", "~/.zcompdump*",
    "~/.local/share/fish/fish_history", "~/.python_history", "~/.node_repl_history", "~/.sqlite_history",
    "~/.psql_history", "~/.lesshst", "~/.viminfo",
];

#[rustfmt::skip]
const PROFILES: [Profile; 3] = [
    Profile {
        name: "claude",
        credentials: &["~/.claude/.credentials.json"],
        variables: &["ANTHROPIC_*", "CLAUDE_CODE_*"],
        hosts: &["api.anthropic.com:443", "console.anthropic.com:443", "platform.claude.com:443", "claude.ai:443"],
        endpoints: &["ANTHROPIC_BASE_URL"],
        own: &[
            "~/.claude", "~/.claude.json*", "~/.claude.lock", "$CLAUDE_CONFIG_DIR", "~/.config/claude",
            "~/.config/anthropic", "~/.local/bin/claude", "~/.local/share/claude", "~/.local/state/claude",
            "~/.config/git/ignore", "%/claude-*", "%/cc-*", ".claude/settings.json", ".claude/settings.local.json",
        ],
        tell: |arguments, text| drop(arguments.splice(1..1, ["--append-system-prompt".into(), text.into()])),
    },
    Profile {
        name: "codex",
        credentials: &["~/.codex/auth.json"],
        variables: &["OPENAI_*", "CODEX_*"],
        hosts: &["api.openai.com:443", "auth.openai.com:443", "chatgpt.com:443"],
        endpoints: &["OPENAI_BASE_URL"],
        own: &["~/.codex", "$CODEX_HOME", "%/codex-*", ".codex"],
        tell: |arguments, text| {
            drop(arguments.splice(1..1, ["-c".into(), format!("developer_instructions={}", json!(text)).into()]));
        },
    },
    Profile {
        name: "gemini",
        credentials: &["~/.gemini/oauth_creds.json", "$GOOGLE_APPLICATION_CREDENTIALS"],
        variables: &["GEMINI_*", "GOOGLE_API_KEY", "GOOGLE_APPLICATION_CREDENTIALS"],
        hosts: &["generativelanguage.googleapis.com:443", "cloudcode-pa.googleapis.com:443", "oauth2.googleapis.com:443"],
        endpoints: &["GOOGLE_GEMINI_BASE_URL"],
        own: &["~/.gemini", "$GEMINI_CLI_HOME/.gemini", "%/gemini-*", ".gemini/settings.json"],
        tell: extend_prompt,
    },
];

impl Profile {
    /// The profile that was asked for, or else that of the program.
    pub(super) fn find(
        named: Option<&str>,
        program: Option<&OsStr>,
    ) -> Result<Option<&'static Self>, Error> {
        let wanted = named
            .map(OsStr::new)
            .or(program.and_then(|program| Path::new(program).file_name()));
        match (
            PROFILES
                .iter()
                .find(|profile| wanted == Some(profile.name.as_ref())),
            named,
        ) {
            (None, Some(name)) => Err(Error::new(
                ErrorKind::Input,
                format!("there is no profile {name:.40?}; choose claude, codex or gemini"),
            )),
            (found, _) => Ok(found),
        }
    }

    /// What it adds to the policy, as a file would say it.
    pub(super) fn policy(&self, places: &Places) -> String {
        let is_set = |path: &&&str| !expand(path, places).is_empty();
        let endpoints = self
            .endpoints
            .iter()
            .filter_map(|name| host_of(places.variable(name)?.to_str()?));
        let hosts: Vec<String> = self
            .hosts
            .iter()
            .map(|host| (*host).into())
            .chain(endpoints)
            .collect();
        let reveal: Vec<_> = self.credentials.iter().filter(is_set).collect();
        json!({"reveal": reveal, "env": {"pass": self.variables}, "network": {"trusted": hosts}})
            .to_string()
    }

    /// Tells the client's own files, and the histories of shells, from the work.
    pub(super) fn owns(profile: Option<&Self>, places: &Places) -> impl Fn(&Path) -> bool + use<> {
        // A workspace that lies in one of them is still the work.
        let own = profile
            .iter()
            .flat_map(|profile| profile.own)
            .chain(HISTORIES)
            .flat_map(|text| expand(text, places));
        let own: Vec<_> = own.filter(|own| !covers(own, places.workspace())).collect();
        move |path| own.iter().any(|own| covers(own, path))
    }

    pub(super) fn is_of(&self, program: &OsStr) -> bool {
        Path::new(program).ends_with(self.name)
    }
}

fn covers(pattern: &Path, path: &Path) -> bool {
    match pattern.as_os_str().as_encoded_bytes().strip_suffix(b"*") {
        Some(start) => path.as_os_str().as_encoded_bytes().starts_with(start),
        None => path.starts_with(pattern),
    }
}

fn expand(text: &str, places: &Places) -> Vec<PathBuf> {
    let (first, rest) = text.split_once('/').unwrap_or((text, ""));
    let bases: Vec<&Path> = match (first, first.strip_prefix('$')) {
        ("~", _) => places.home().into_iter().collect(),
        ("%", _) => places.temporary().iter().map(PathBuf::as_path).collect(),
        (_, Some(name)) => places.variable(name).into_iter().collect(),
        _ => return vec![places.workspace().join(text)],
    };
    // Settings are often links into a repository of dot-files.
    let spellings = |path: PathBuf| path.canonicalize().into_iter().chain([path]);
    bases
        .into_iter()
        .flat_map(|base| spellings(base.join(rest).components().collect()))
        .collect()
}

/// `HOST:PORT` of an HTTP URL.
fn host_of(url: &str) -> Option<String> {
    let (scheme, rest) = url.split_once("://")?;
    let host = rest.split(['/', '?', '#']).next()?.rsplit('@').next()?;
    let has_port = host.rsplit(']').next()?.contains(':');
    Some(if has_port {
        host.into()
    } else {
        format!("{host}:{}", if scheme == "http" { 80 } else { 443 })
    })
}

fn extend_prompt(arguments: &mut Vec<OsString>, text: &str) {
    let is_flag = |word: &OsString| {
        ["-p", "--prompt", "-i", "--prompt-interactive"]
            .iter()
            .any(|flag| word == flag)
    };
    match arguments
        .iter()
        .position(is_flag)
        .and_then(|at| arguments.get_mut(at + 1))
    {
        Some(prompt) => prompt.push(format!("\n\n{text}")),
        None => arguments.extend(["--prompt-interactive".into(), text.into()]),
    }
}
