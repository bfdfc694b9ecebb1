//! The command lines by which a client calls Verisim: how they are written, and how they are known again.

use std::env;
use std::path::{self, Path, PathBuf};

use serde_json::Value;
use verisim_shell::{Step, possible_commands, quote};

use crate::client::Client;
use crate::error::{Error, Result};
use crate::tool::ShellCall;

/// The `verisim` program as a client is to call it.
#[derive(Debug)]
pub struct Program {
    /// Quoted for a shell.
    words: String,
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
        let mut words = quote_path(path)?;
        for policy in policies {
            words = format!("{words} --policy {}", quote_path(policy)?);
        }
        Ok(Self { words })
    }

    pub(super) fn hook(&self, client: &dyn Client) -> String {
        format!("{} hook {}", self.words, client.name())
    }

    pub(super) fn exec(&self, call: &ShellCall<'_>, workspace: &Path, task: &str) -> Result<Exec> {
        if call.script.contains('\0') {
            return Err(Error::new("the command has a NUL byte"));
        }
        // This drops `.` and a final slash.
        let start: PathBuf = call.directory.components().collect();
        let before_script = format!(
            "{} -C {} --task={} exec --in {}",
            self.words,
            quote_path(workspace)?,
            quote(task),
            quote_path(&start)?,
        );
        Ok(Exec {
            before_script,
            script: quote(call.script),
        })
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
    let command = client.hook_command(entry);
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
                assert_eq!(client.fails_closed(&entry), moment == Moment::BeforeTool);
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
