//! Carries a script's working directory and exported variables to the task's next command.
//!
//! A start-up file sets an exit trap, which writes the state to a memory file. The script reaches bash
//! untouched, unless it may replace that trap; then a last line writes the state too.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::MemfdFlags;
use verisim_sandbox::Command;
use verisim_shell::{accepts_another_line, may_change_shell, may_set_trap};

use crate::store::{Bytes, TaskState};

pub(crate) type Variables = BTreeMap<OsString, OsString>;

/// More than the kernel lets a program be started with.
const STATE_BYTES_MAX: u64 = 1 << 20;
/// The kernel refuses to start a program with a longer variable, which would wedge the task.
const VARIABLE_BYTES_MAX: usize = 100 << 10;
/// Bash sets these anew each time.
const TRANSIENT: [&str; 5] = ["verisim_status", "_", "SHLVL", "PWD", "BASH_ENV"];
const SAVE_AND_EXIT: &str =
    "\n{ verisim_status=$?; set +ax; verisim_save; } 2>/dev/null; exit $verisim_status";
const END: &[u8] = b"\0end\0";

/// The start-up file, which also receives the state.
pub(super) struct Recorder {
    file: File,
    script_bytes: u64,
}

/// What a script has changed of the shell's state.
pub(crate) struct ShellState {
    directory: Bytes,
    variables: Vec<(Bytes, Option<Bytes>)>,
}

impl Recorder {
    /// Points `BASH_ENV` at the start-up file, which restores and reads the user's own.
    pub(super) fn new(variables: &mut Variables) -> io::Result<Self> {
        let fd = Command::EXTRA_FD;
        let restore = match variables.insert("BASH_ENV".into(), format!("/dev/fd/{fd}").into()) {
            Some(own) => {
                variables.insert("VERISIM_BASH_ENV".into(), own);
                r#"BASH_ENV=$VERISIM_BASH_ENV; unset VERISIM_BASH_ENV; [[ -r $BASH_ENV ]] && . "$BASH_ENV""#
            }
            None => "unset BASH_ENV",
        };
        // Listing names by their first letter needs no subshell.
        let names: String = ('A'..='Z')
            .chain('a'..='z')
            .chain(['_'])
            .map(|letter| format!(r#" "${{!{letter}@}}""#))
            .collect();
        let script = format!(
            r#"{restore}
verisim_save() {{ builtin local -; builtin set +euxa; builtin printf "%s" "$PWD"; for verisim_name in{names}; do
[[ ${{!verisim_name@a}} == *x* && -v $verisim_name ]] && builtin printf "\0%s=%s" "$verisim_name" "${{!verisim_name}}"
done; builtin printf "\0end\0"; }} >&{fd}
trap '{{ verisim_save; }} 2>/dev/null' EXIT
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

    /// A line cannot be added safely after an open here-document or a continued line.
    pub(super) fn outlasting_traps(script: &OsStr) -> OsString {
        let text = script.to_string_lossy();
        let last_line = if may_set_trap(&text) && accepts_another_line(&text) {
            SAVE_AND_EXIT
        } else {
            ""
        };
        [script, last_line.as_ref()].join(OsStr::new(""))
    }

    pub(super) fn file(&self) -> &File {
        &self.file
    }

    /// Compares the state that the script ended in with the variables that it was `given`.
    pub(super) fn finish(mut self, given: &Variables) -> Option<ShellState> {
        let mut text = Vec::new();
        self.file.seek(SeekFrom::Start(self.script_bytes)).ok()?;
        self.file
            .take(STATE_BYTES_MAX)
            .read_to_end(&mut text)
            .ok()?;
        let states = text.strip_suffix(END)?;
        let last = states
            .windows(END.len())
            .rposition(|window| window == END)
            .map_or(0, |at| at + END.len());
        let mut fields = states[last..].split(|&byte| byte == 0);
        let directory = Bytes(fields.next()?.into());
        let split = |field| {
            <[u8]>::iter(field)
                .position(|&byte| byte == b'=')
                .map(|at| (&field[..at], &field[at + 1..]))
        };
        let ended: BTreeMap<&[u8], &[u8]> = fields.filter_map(split).collect();
        let set = ended.iter().filter(|(name, value)| {
            value.len() <= VARIABLE_BYTES_MAX
                && given
                    .get(OsStr::from_bytes(name))
                    .is_none_or(|old| old.as_bytes() != **value)
        });
        let unset = given
            .keys()
            .map(|name| name.as_bytes())
            .filter(|name| !ended.contains_key(name));
        let changes = set
            .map(|(name, value)| (*name, Some(Bytes(value.to_vec()))))
            .chain(unset.map(|name| (name, None)));
        let variables = changes
            .filter(|(name, _)| is_carried(name))
            .map(|(name, value)| (Bytes(name.into()), value));
        Some(ShellState {
            directory,
            variables: variables.collect(),
        })
    }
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

impl ShellState {
    /// The state after `script`, if it cannot change any. Recording costs
    /// about a millisecond, and many of an agent's commands are such.
    pub(super) fn if_unchanged_by(
        script: &OsStr,
        variables: &Variables,
        directory: &Path,
    ) -> Option<Self> {
        let text = script.to_str()?;
        // Either may define the command as a function.
        let is_customised = variables
            .keys()
            .any(|name| name == "BASH_ENV" || name.as_bytes().starts_with(b"BASH_FUNC_"));
        (!is_customised && !may_change_shell(text)).then(|| Self {
            directory: directory.as_os_str().to_owned().into(),
            variables: Vec::new(),
        })
    }

    pub(super) fn directory(&self) -> std::path::PathBuf {
        self.directory.to_path()
    }

    /// All that `task` carries.
    pub(super) fn of(task: &TaskState) -> Option<Self> {
        Some(Self {
            directory: task.directory.clone()?,
            variables: task.variables.clone(),
        })
    }

    pub(super) fn differs_from(&self, task: &TaskState) -> bool {
        !self.variables.is_empty() || task.directory.as_ref() != Some(&self.directory)
    }

    pub(super) fn carry_into(self, task: &mut TaskState) {
        task.directory = Some(self.directory)
            .filter(|directory| Path::new(OsStr::from_bytes(&directory.0)).is_absolute());
        task.variables
            .retain(|(name, _)| self.variables.iter().all(|(changed, _)| changed != name));
        task.variables.extend(self.variables);
    }
}
