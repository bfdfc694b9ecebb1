//! Makes the steps of a plan behave as the lines of one script, though each has a bash of its own.
//!
//! A task carries only its directory and exported variables. Were a plan to lose the rest, `dir=build` and
//! then `rm -r "$dir"/*` would mean something else. So each step ends by writing commands that restore its
//! other variables, functions, options and traps, and the next one begins with them.

use std::path::{Path, PathBuf};

use verisim_gate::path_text;
use verisim_shell::{Delta, Residue};
use verisim_store::{Bytes, Task};

use super::state::{ShellState, all_variable_names};

/// These pass in and out as exported variables, which the step itself never sees.
const STEP: &[u8] = b"VERISIM_STEP";
const DIRECTORY: &[u8] = b"VERISIM_STEP_DIRECTORY";
const RESTORE: &[u8] = b"VERISIM_STEP_RESTORE";

/// One line, so that bash's messages count the step's own. What every bash is given need not be restored.
const PROLOGUE: &str = "verisim_step=$VERISIM_STEP verisim_old=${OLDPWD-} verisim_shopts=$BASHOPTS \
    verisim_given=\"|HOSTNAME=$HOSTNAME|HOSTTYPE=$HOSTTYPE|IFS=$IFS|MACHTYPE=$MACHTYPE|OPTERR=1|OPTIND=1|\
    OSTYPE=$OSTYPE|PS4=$PS4|SHELL=$SHELL|TERM=$TERM|\"; \
    builtin cd -- \"$VERISIM_STEP_DIRECTORY\" || exit; OLDPWD=$verisim_old; \
    verisim_restore=$VERISIM_STEP_RESTORE; unset VERISIM_STEP VERISIM_STEP_DIRECTORY VERISIM_STEP_RESTORE; \
    builtin eval \"$verisim_restore\"; builtin eval \"$verisim_step\"\n";
/// The script's own exit trap is for the end of the plan. Options come last, so that restoring is not traced.
/// Associative arrays are listed apart, since one that is only declared has no name among the others.
const EPILOGUE: &str = r#"{ verisim_status=$? verisim_options=$SHELLOPTS; builtin set +aeuvx; } 2>/dev/null
((verisim_status == 0)) || builtin exit $verisim_status
builtin export -n verisim_options
VERISIM_STEP_RESTORE=$(
  [[ $BASHOPTS == "$verisim_shopts" ]] || builtin shopt -p
  builtin unset -f verisim_save; builtin declare -f; builtin alias -p; builtin umask -p; builtin trap -p
  for ((verisim_at = ${#DIRSTACK[@]} - 1; verisim_at > 0; verisim_at--)); do
    builtin printf 'builtin pushd -n %q >/dev/null\n' "${DIRSTACK[verisim_at]}"
  done
  for verisim_name in NAMES; do
    case $verisim_name in
      verisim_*|_|BASH|BASHOPTS|BASHPID|BASH_ARG[CV]|BASH_ARGV0|BASH_COMMAND|BASH_EXECUTION_STRING|BASH_LINENO) ;;
      BASH_LOADABLES_PATH|BASH_MONOSECONDS|BASH_REMATCH|BASH_SOURCE|BASH_SUBSHELL|BASH_VERSINFO|BASH_VERSION) ;;
      BASH_XTRACEFD|COMP_WORDBREAKS|DIRSTACK|EPOCHREALTIME|EPOCHSECONDS|EUID|FUNCNAME|GROUPS|HISTCMD|LINENO) ;;
      PIPESTATUS|PPID|RANDOM|SECONDS|SHELLOPTS|SRANDOM|UID) ;;
      *) [[ ${!verisim_name@a} == x || ${!verisim_name@a} == A* || $verisim_given == *"|$verisim_name=${!verisim_name}|"* ]] ||
        builtin declare -p "$verisim_name"
    esac
  done
  builtin unset BASH_ALIASES BASH_CMDS; builtin declare -A
  (($# == 0)) || builtin printf 'set -- %s\n' "${*@Q}"
  builtin printf 'set -o %s\n' "${verisim_options//:/ -o }"
)
builtin trap - EXIT
if (($(LC_ALL=C; builtin echo ${#VERISIM_STEP_RESTORE}) > 100000)); then
  builtin echo "verisim: the shell's variables and functions are over 100 kB; keep data in files" >&2; builtin exit 1
fi
builtin export VERISIM_STEP_RESTORE"#;
/// For the last step. The prologue's `eval` may set a trap, so the task's state is saved after this line.
const LAST_LINE: &str =
    "{ verisim_status=$?; builtin set +vx; } 2>/dev/null; (builtin exit $verisim_status)";

/// The shell between two steps.
#[derive(Debug)]
pub struct Session {
    /// The task, with the directory and variables that the last step left.
    carried: Task,
    restore: Bytes,
}

/// How a step's shell ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parting {
    /// It reached the end of the step.
    Whole,
    /// It called `exit`.
    Exited,
    /// It left no word, as after `exec`.
    Unknown,
}

impl Session {
    /// The shell before the first step.
    pub fn new(task: &Task, directory: &Path) -> Self {
        let mut carried = task.clone();
        carried.directory = Some(directory.into());
        Self {
            carried,
            restore: Bytes::default(),
        }
    }

    /// What bash is to run for any step but the last. `path` becomes its `$0`.
    pub fn script(path: Option<&Path>) -> String {
        prologue(path) + &EPILOGUE.replace("NAMES", &all_variable_names())
    }

    /// What bash is to run for the last step.
    pub fn last_script(path: Option<&Path>) -> String {
        prologue(path) + LAST_LINE
    }

    /// The task as it must be for the [script](Session::script) to run `step`.
    pub fn task_for(&self, step: &str) -> Task {
        let mut task = self.carried.clone();
        task.variables.extend([
            (Bytes(STEP.into()), Some(Bytes(step.into()))),
            (Bytes(DIRECTORY.into()), self.carried.directory.clone()),
            (Bytes(RESTORE.into()), Some(self.restore.clone())),
        ]);
        task
    }

    /// Takes in the state in which a step has ended.
    pub fn take_over(&mut self, state: Option<ShellState>) -> Parting {
        let Some(state) = state else {
            return Parting::Unknown;
        };
        let earlier_directory = self.carried.directory.clone();
        // A value that has not changed is not reported.
        self.carried
            .variables
            .push((Bytes(RESTORE.into()), Some(self.restore.clone())));
        state.carry_into(&mut self.carried);
        if self.carried.directory.is_none() {
            self.carried.directory = earlier_directory;
        }

        let mut restore = None;
        for (name, value) in std::mem::take(&mut self.carried.variables) {
            match &name.0[..] {
                RESTORE => restore = value,
                STEP | DIRECTORY => {}
                _ => self.carried.variables.push((name, value)),
            }
        }
        // The prologue unsets it, and only the epilogue exports it again.
        let Some(restore) = restore else {
            return Parting::Exited;
        };
        self.restore = restore;
        Parting::Whole
    }

    /// Where the next step starts.
    pub fn directory(&self) -> PathBuf {
        self.carried.directory.clone().unwrap_or_default().to_path()
    }

    /// Adds the directory and exported variables to the delta of a step that began in `before`.
    pub fn complete(&self, mut delta: Delta, before: &Path) -> Delta {
        if self.directory() != before {
            delta = delta.with_directory(self.directory());
        }
        for (name, value) in &self.carried.variables {
            delta = delta.with_variable(name, value.as_ref().map(Into::into));
        }
        delta
    }

    /// What the task's next command inherits.
    pub fn last_state(&self) -> Option<ShellState> {
        ShellState::of(&self.carried)
    }

    /// What the shell holds beyond its directory and exported variables.
    pub fn residue(&self) -> Residue {
        Residue::of(&String::from_utf8_lossy(&self.restore.0))
    }
}

fn prologue(path: Option<&Path>) -> String {
    match path {
        Some(path) => format!(
            "BASH_ARGV0={}; {PROLOGUE}",
            verisim_shell::quote(&path_text(path))
        ),
        None => PROLOGUE.into(),
    }
}
