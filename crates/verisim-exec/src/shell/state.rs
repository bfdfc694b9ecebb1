//! Carries a script's working directory and exported variables to the task's next command.
//!
//! A start-up file sets an exit trap, which writes the state to a memory file. The script reaches bash
//! untouched, unless it may replace that trap; then a last line writes the state too.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use rustix::fs::MemfdFlags;
use verisim_sandbox::Command;
use verisim_store::{Bytes, Task};

use super::start::{Start, Variables};

/// More than the kernel lets a program be started with.
const STATE_BYTES_MAX: u64 = 1 << 20;
/// The kernel refuses to start a program with a longer variable, which would wedge the task.
const VARIABLE_BYTES_MAX: usize = 100 << 10;
/// Bash sets these anew each time.
const TRANSIENT: [&str; 5] = ["verisim_status", "_", "SHLVL", "PWD", "BASH_ENV"];
const SAVE_AND_EXIT: &str =
    "\n{ verisim_status=$?; set +ax; verisim_save; } 2>/dev/null; exit $verisim_status";
const END: &[u8] = b"\0end\0";

/// What a script has changed of the shell's state.
#[derive(Debug)]
pub struct ShellState {
    directory: Bytes,
    variables: Vec<(Bytes, Option<Bytes>)>,
}

/// The start-up file, which also receives the state.
pub(crate) struct Recorder {
    file: File,
    script_bytes: u64,
}

impl ShellState {
    /// The directory in which the script ended.
    pub fn directory(&self) -> PathBuf {
        self.directory.to_path()
    }

    /// The state after `script`, if it cannot change any. Recording costs about a millisecond, and many of an
    /// agent's commands are such.
    pub(crate) fn if_unchanged_by(script: &OsStr, start: &Start) -> Option<Self> {
        // Either may define the command as a function.
        let is_customised = start
            .variables
            .keys()
            .any(|name| name == "BASH_ENV" || name.as_bytes().starts_with(b"BASH_FUNC_"));
        if is_customised || verisim_shell::may_change_shell(script.to_str()?) {
            return None;
        }
        Some(Self {
            directory: start.directory.as_path().into(),
            variables: Vec::new(),
        })
    }

    /// All that `task` carries.
    pub(super) fn of(task: &Task) -> Option<Self> {
        Some(Self {
            directory: task.directory.clone()?,
            variables: task.variables.clone(),
        })
    }

    pub(crate) fn differs_from(&self, task: &Task) -> bool {
        !self.variables.is_empty() || task.directory.as_ref() != Some(&self.directory)
    }

    pub(crate) fn carry_into(self, task: &mut Task) {
        // A script can set `PWD` to anything.
        let is_absolute = self.directory.0.starts_with(b"/");
        task.directory = is_absolute.then_some(self.directory);
        task.variables
            .retain(|(name, _)| self.variables.iter().all(|(changed, _)| changed != name));
        task.variables.extend(self.variables);
    }
}

impl Recorder {
    /// Points `BASH_ENV` at the start-up file, which restores and reads the user's own.
    pub(crate) fn new(variables: &mut Variables) -> io::Result<Self> {
        let fd = Command::EXTRA_FD;
        let restore = match variables.insert("BASH_ENV".into(), format!("/dev/fd/{fd}").into()) {
            Some(own) => {
                variables.insert("VERISIM_BASH_ENV".into(), own);
                r#"BASH_ENV=$VERISIM_BASH_ENV; unset VERISIM_BASH_ENV; [[ -r $BASH_ENV ]] && . "$BASH_ENV""#
            }
            None => "unset BASH_ENV",
        };
        let names = all_variable_names();
        let trap = verisim_shell::Residue::SAVING_TRAP;
        let script = format!(
            r#"{restore}
verisim_save() {{ builtin local -; builtin set +euxa; builtin printf "%s" "$PWD"; for verisim_name in{names}; do
[[ ${{!verisim_name@a}} == *x* && -v $verisim_name ]] && builtin printf "\0%s=%s" "$verisim_name" "${{!verisim_name}}"
done; builtin printf "\0end\0"; }} >&{fd}
trap '{trap}' EXIT
"#
        );
        let mut file = File::from(rustix::fs::memfd_create(
            c"shell-state",
            MemfdFlags::CLOEXEC,
        )?);
        file.write_all(script.as_bytes())?;
        Ok(Self {
            file,
            script_bytes: script.len() as u64,
        })
    }

    /// `script`, with a last line that saves the state if the script may have replaced our trap.
    pub(crate) fn outlasting_traps(script: &OsStr) -> OsString {
        let text = script.to_string_lossy();
        let mut script = script.to_owned();
        if verisim_shell::may_set_trap(&text) && verisim_shell::accepts_another_line(&text) {
            script.push(SAVE_AND_EXIT);
        }
        script
    }

    pub(crate) fn file(&self) -> &File {
        &self.file
    }

    /// Compares the state that the script ended in with the variables that it was `given`.
    pub(crate) fn finish(mut self, given: &Variables) -> Option<ShellState> {
        let mut text = Vec::new();
        self.file.seek(SeekFrom::Start(self.script_bytes)).ok()?;
        self.file
            .take(STATE_BYTES_MAX)
            .read_to_end(&mut text)
            .ok()?;

        let mut fields = last_state(&text)?.split(|&byte| byte == 0);
        let directory = Bytes(fields.next()?.into());
        let ended: BTreeMap<&[u8], &[u8]> = fields.filter_map(name_and_value).collect();
        let mut variables = Vec::new();
        for (&name, &value) in &ended {
            let old = given.get(OsStr::from_bytes(name)).map(|old| old.as_bytes());
            if is_carried(name) && old != Some(value) && value.len() <= VARIABLE_BYTES_MAX {
                variables.push((Bytes(name.into()), Some(Bytes(value.into()))));
            }
        }
        for name in given.keys().map(|name| name.as_bytes()) {
            if is_carried(name) && !ended.contains_key(name) {
                variables.push((Bytes(name.into()), None));
            }
        }
        Some(ShellState {
            directory,
            variables,
        })
    }
}

/// Words that expand to the names of all variables. Listing them by their first letter needs no subshell.
pub(super) fn all_variable_names() -> String {
    let initials = ('A'..='Z').chain('a'..='z').chain(['_']);
    initials
        .map(|letter| format!(r#" "${{!{letter}@}}""#))
        .collect()
}

/// Both the trap and the last line may have written one.
fn last_state(text: &[u8]) -> Option<&[u8]> {
    let states = text.strip_suffix(END)?;
    match states.windows(END.len()).rposition(|window| window == END) {
        Some(at) => Some(&states[at + END.len()..]),
        None => Some(states),
    }
}

fn name_and_value(field: &[u8]) -> Option<(&[u8], &[u8])> {
    let at = field.iter().position(|&byte| byte == b'=')?;
    Some((&field[..at], &field[at + 1..]))
}

/// Bash passes on, without listing them, variables whose names it could not use.
fn is_carried(name: &[u8]) -> bool {
    let is_identifier = name
        .iter()
        .all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
        && name.first().is_some_and(|first| !first.is_ascii_digit());
    is_identifier
        && !TRANSIENT
            .iter()
            .any(|transient| transient.as_bytes() == name)
}
