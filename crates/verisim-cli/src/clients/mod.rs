//! Agent clients: their hooks, and the settings that call those.

mod diagnose;
mod edit;
mod event;
mod files;
mod hook;
mod install;
mod patch;
mod permissions;
mod settings;
mod shell;
mod stop;

use clap::ValueEnum;

pub(crate) use self::diagnose::diagnose;
pub(crate) use self::hook::hook;
pub(crate) use self::install::{Install, install};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum Client {
    /// Claude Code
    Claude,
    /// Codex CLI
    Codex,
    /// Gemini CLI
    Gemini,
}

/// The moments at which a client calls us.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Moment {
    Start,
    BeforeTool,
    AfterTool,
    Stop,
}

impl Client {
    fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
        }
    }

    /// Its name for each moment.
    fn events(self) -> [(Moment, &'static str); 4] {
        let [before, after, stop] = match self {
            Self::Claude | Self::Codex => ["PreToolUse", "PostToolUse", "Stop"],
            Self::Gemini => ["BeforeTool", "AfterTool", "AfterAgent"],
        };
        [
            (Moment::Start, "SessionStart"),
            (Moment::BeforeTool, before),
            (Moment::AfterTool, after),
            (Moment::Stop, stop),
        ]
    }
}

/// One word for any POSIX shell.
pub(crate) fn quoted(word: &str) -> String {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_./:,+@".contains(letter);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

fn quoted_path(path: &std::path::Path) -> crate::commands::Result<String> {
    let path = std::path::absolute(path)?;
    Ok(quoted(path.to_str().ok_or_else(|| {
        format!("{path:?} is not UTF-8, so no client can name it; rename it")
    })?))
}

/// This program, with the policy that it was given.
fn own_command(common: &crate::args::Common) -> crate::commands::Result<String> {
    command_of(&std::env::current_exe()?, common)
}

fn command_of(
    program: &std::path::Path,
    common: &crate::args::Common,
) -> crate::commands::Result<String> {
    let policy = common.policy.as_deref().map(quoted_path).transpose()?;
    let program = quoted_path(program)?;
    Ok(policy.map_or(program.clone(), |policy| {
        format!("{program} --policy {policy}")
    }))
}
