//! The command lines by which a client calls Verisim: how they are written, and how they are known again.

use std::env;
use std::path::{self, Path, PathBuf};

use serde_json::Value;
use verisim_shell::{Step, possible_commands, quote};

use crate::client::Client;
use crate::error::{Error, Result};
use crate::tool::ShellCall;

const NO_PROMPTS: &str = " --no-prompts";
const PATCH_COMMANDS: [&str; 2] = ["apply_patch", "applypatch"];

/// The `verisim` program as a client is to call it.
#[derive(Debug)]
pub struct Program {
    /// Quoted for a shell.
    path: String,
    /// The path with its options.
    words: String,
    /// Whether the client is told not to ask about a command that the gate will judge.
    pub(super) skips_prompts: bool,
}

/// A call of `verisim exec`, in two parts that are quoted for a shell.
pub(super) struct Exec {
    before_script: String,
    script: String,
}

impl Program {
    /// The program at `path`, with the files for its `--policy`.
    ///
    /// # Errors
    ///
    /// If a path is not UTF-8.
    pub fn new(path: &Path, policies: &[PathBuf]) -> Result<Self> {
        let path = quote_path(path)?;
        let mut words = path.clone();
        for policy in policies {
            words = format!("{words} --policy {}", quote_path(policy)?);
        }
        Ok(Self {
            path,
            words,
            skips_prompts: false,
        })
    }

    /// Has the client run a command without asking, unless one of the user's own rules denies it or asks.
    #[must_use]
    pub fn without_prompts(self) -> Self {
        Self {
            skips_prompts: true,
            ..self
        }
    }

    pub(super) fn hook(&self, client: &dyn Client) -> String {
        let option = if self.skips_prompts { NO_PROMPTS } else { "" };
        format!("{} hook {}{option}", self.words, client.name())
    }

    pub(super) fn exec(
        &self,
        client: &dyn Client,
        call: &ShellCall<'_>,
        workspace: &Path,
        task: &str,
    ) -> Result<Exec> {
        if call.script.contains('\0') {
            return Err(Error::new("the command has a NUL byte"));
        }
        let start = match &call.directory {
            // This drops `.` and a final slash.
            Some(directory) => quote_path(&PathBuf::from_iter(directory.components()))?,
            None => ".".into(),
        };
        let before_script = format!(
            "{} -C {} --task={} exec --in {}",
            self.words,
            quote_path(workspace)?,
            quote(task),
            start,
        );
        let mut script = String::new();
        if client.has_patch_command() {
            script += &self.patch_functions(call.script);
        }
        script += call.script;
        Ok(Exec {
            before_script,
            script: quote(&script),
        })
    }

    /// The client applies such a patch itself only if it can see it, so the sandbox needs a command of that name.
    fn patch_functions(&self, script: &str) -> String {
        let mut functions = String::new();
        for name in PATCH_COMMANDS {
            if script.contains(name)
                && possible_commands(script)
                    .iter()
                    .any(|words| words[0] == name)
            {
                functions += &format!("{name}() {{ {} apply-patch \"$@\"; }}; ", self.path);
            }
        }
        functions
    }
}

impl Exec {
    pub(super) fn command(&self) -> String {
        format!("{} -c {}", self.before_script, self.script)
    }

    /// The same, but if the script succeeds, the client's shell follows it to the directory in which it ended.
    pub(super) fn command_with_cd(&self) -> String {
        let exec = format!(
            "{} --directory-to /dev/fd/3 -c {}",
            self.before_script, self.script
        );
        // The substitution catches descriptor 3, while the script's own output goes past it by descriptor 4.
        format!(
            "{{ verisim_directory=$({exec} 3>&1 >&4); }} 4>&1 && cd -- \"${{verisim_directory:-.}}\""
        )
    }
}

/// The program that an entry of a client's settings starts, if that entry is a hook of ours.
///
/// What cannot be read is somebody else's: it is never removed, and never counts as a guard.
pub(super) fn of_own_hook(client: &dyn Client, entry: &Value) -> Option<PathBuf> {
    let command = client.hook_command(entry).trim_end_matches(NO_PROMPTS);
    // With anything after it, such as `|| true`, the client would not get our answer.
    if !command.ends_with(&format!(" hook {}", client.name())) {
        return None;
    }
    if Step::parse(command).is_err() {
        return None;
    }
    let last_command = possible_commands(command).pop()?;
    let [before @ .., subcommand, name] = last_command.as_slice() else {
        return None;
    };
    if subcommand != "hook" || name != client.name() || !before.iter().any(|word| is_verisim(word))
    {
        return None;
    }
    before.first().map(PathBuf::from)
}

/// Whether a hook of ours was installed [without prompts](Program::without_prompts).
pub(super) fn skips_prompts(client: &dyn Client, entry: &Value) -> bool {
    client.hook_command(entry).ends_with(NO_PROMPTS)
}

fn is_verisim(word: &str) -> bool {
    let name = word.rsplit('/').next().unwrap_or_default();
    // The user may have given this program another name.
    name.starts_with("verisim") || env::current_exe().is_ok_and(|own| own == Path::new(word))
}

fn quote_path(path: &Path) -> Result<String> {
    let path = path::absolute(path).map_err(|error| {
        Error::new(format!("cannot tell where {path:?} is: {error}")).caused_by(error)
    })?;
    match path.to_str() {
        Some(text) => Ok(quote(text)),
        None => Err(Error::new(format!(
            "{path:?} is not UTF-8, so no client can name it; rename it"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use std::path::{Path, PathBuf};
    use std::time::Duration;

    use serde_json::json;

    use super::{Program, of_own_hook};
    use crate::clients::KnownClient;
    use crate::event::Moment;

    #[test]
    fn every_hook_that_is_written_is_known_again_with_its_program() {
        let path = Path::new("/it's a/\"$strange\" ((place))/verisim");
        let program = Program::new(path, &["/my policy.yaml".into()]).unwrap();
        for KnownClient(client) in KnownClient::all() {
            for moment in Moment::ALL {
                let entry = client.hook_entry(moment, &program.hook(client), Duration::ZERO);

                assert_eq!(of_own_hook(client, &entry).unwrap(), path, "{entry}");
                assert!(client.fails_closed(&entry) || moment != Moment::BeforeTool);
            }
        }
    }

    #[test]
    fn a_hook_is_ours_only_if_bash_would_end_by_running_verisim() {
        let client = KnownClient::named("claude").unwrap().0;
        let program = |command: &str| of_own_hook(client, &json!({"command": command}));

        let own = Some(PathBuf::from("/a b/verisim"));
        assert_eq!(program("A=1 \"/a b/verisim\" hook claude"), own);
        for command in [
            "verisim hook codex",
            "verisim hook claude || true",
            "guard # verisim hook claude",
            "verisim log; guard hook claude",
            "/verisim-demo/guard hook claude",
            "guard 'verisim hook claude",
        ] {
            assert_eq!(program(command), None, "{command}");
        }
    }
}
