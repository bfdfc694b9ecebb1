//! What a script may change in the shell that runs it. Whatever is not understood may change anything.

use crate::builtins;
use crate::syntax::{self, Form, List, Piece, RawWord, Script, Stage};
use crate::ties::Ties;

/// From the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Change {
    Nothing,
    /// The directory and exported variables.
    Exported,
    Anything,
}

/// False only if `script` surely leaves the directory and the exported variables as they are.
///
/// It is for a bash with no start-up file and no inherited functions, since either can redefine any command.
pub fn may_change_shell(script: &str) -> bool {
    match syntax::parse(script) {
        Ok(parsed) => change_by_script(&parsed) != Change::Nothing,
        Err(_) => true,
    }
}

/// False only if `script` surely sets no trap, in a bash like that of [`may_change_shell`].
pub fn may_set_trap(script: &str) -> bool {
    let Ok(parsed) = syntax::parse(script) else {
        return true;
    };
    let mut invoked = parsed.outline.commands.iter().filter_map(builtins::invoked);
    invoked.any(|(name, _)| {
        matches!(name, "trap" | "eval" | "source" | "." | "alias") || builtins::is_computed(name)
    })
}

/// Whether `script` itself plainly starts a job. One that a program starts is not seen.
pub fn starts_job(script: &str) -> bool {
    // Most scripts need not be parsed.
    if !script.contains('&') && !script.contains("setsid") {
        return false;
    }
    let outline = syntax::outline_despite_mistakes(script);
    let mut invoked = outline.commands.iter().filter_map(builtins::invoked);
    Ties::of(&outline).starts_job || invoked.any(|(name, _)| name == "setsid")
}

pub(crate) fn may_leave_variables(script: &Script) -> bool {
    change_by_script(script) == Change::Anything
}

fn change_by_script(script: &Script) -> Change {
    match script.doubt {
        Some(_) => Change::Anything,
        None => change_by_list(&script.list),
    }
}

/// Every stage of a pipeline counts, since with `lastpipe` the last has no subshell.
fn change_by_list(list: &List) -> Change {
    let stages = list.iter().flat_map(|pipeline| &pipeline.stages);
    stages.map(change_by_stage).max().unwrap_or(Change::Nothing)
}

fn change_by_stage(stage: &Stage) -> Change {
    let mut targets = stage.redirects.iter().map(|redirect| &redirect.target);
    if targets.any(may_assign) {
        return Change::Anything;
    }
    match &stage.form {
        Form::Simple(words) => change_by_command(words),
        Form::Subshell(_) => Change::Nothing,
        Form::Group(list) => change_by_list(list),
        Form::If {
            condition,
            then,
            otherwise,
        } => {
            let mut change = change_by_list(condition).max(change_by_list(then));
            for (condition, body) in otherwise {
                for list in condition.iter().chain([body]) {
                    change = change.max(change_by_list(list));
                }
            }
            change
        }
        Form::For { .. } | Form::Opaque(..) => Change::Anything,
    }
}

fn change_by_command(words: &[RawWord]) -> Change {
    if words.is_empty() {
        return Change::Nothing;
    }
    if words.iter().any(may_assign) {
        return Change::Anything;
    }
    let Some(name_at) = words.iter().position(|word| word.assigned_name().is_none()) else {
        return Change::Anything;
    };
    let Some(name) = words[name_at].fixed_value() else {
        return Change::Anything;
    };
    if !builtins::is_builtin(&name) {
        Change::Nothing
    } else if name_at > 0 {
        // In POSIX mode, an assignment before a special builtin lasts.
        Change::Anything
    } else {
        change_by_builtin(&name, &words[1..])
    }
}

fn change_by_builtin(name: &str, arguments: &[RawWord]) -> Change {
    let first = arguments.first().and_then(RawWord::fixed_value);
    // `-v` and `-R` evaluate a subscript, which can assign.
    let is_plain_test = |word: &RawWord| {
        word.fixed_value()
            .is_some_and(|text| text != "-v" && text != "-R")
    };
    match (name, first.as_deref()) {
        _ if builtins::is_inert(name) => Change::Nothing,
        ("printf", Some(format)) if builtins::is_plain_format(format) => Change::Nothing,
        ("command", Some("-v" | "-V")) => Change::Nothing,
        ("test" | "[", _) if arguments.iter().all(is_plain_test) => Change::Nothing,
        ("cd", _) => Change::Exported,
        ("export", _) if arguments.iter().all(|word| word.assigned_name().is_some()) => {
            Change::Exported
        }
        _ => Change::Anything,
    }
}

/// Whether expanding the word may assign, as `${a:=b}` does. A substitution has a shell of its own.
fn may_assign(word: &RawWord) -> bool {
    word.pieces
        .iter()
        .any(|piece| matches!(piece, Piece::Opaque(..)))
}
