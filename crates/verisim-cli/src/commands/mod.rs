//! The commands. To add one, implement `Command` on its arguments in a new file, and name it in both lists below.

mod allow;
mod apply_patch;
mod approve;
mod audit;
mod completions;
mod contracts;
mod diff;
mod discard;
mod dismiss;
mod r#do;
mod doctor;
mod end;
mod evidence;
mod exec;
mod explain;
mod gc;
mod home;
mod hook;
mod init;
mod install;
mod log;
mod man;
mod mark;
mod mcp;
mod moved;
mod policy;
mod preview;
mod record;
mod reopen;
mod restore;
mod review;
mod rewind;
mod run;
mod show;
mod status;
mod supervise;
mod train;
mod trust;
mod undo;
mod verify;
mod world;

use clap::{Args, Subcommand};

use crate::command::{self, Context};

/// Makes one list serve for parsing and for running. A command is named after its type, whose comment is its help.
macro_rules! commands {
    ($($module:ident::$name:ident,)+) => {
        #[derive(Debug, Subcommand)]
        pub(crate) enum AnyCommand {
            $($name($module::$name),)+
        }

        impl AnyCommand {
            /// Returns the exit status.
            pub(crate) fn execute(&self, context: &Context) -> u8 {
                match self {
                    $(Self::$name(arguments) => command::execute(arguments, context),)+
                }
            }
        }
    };
}

/// Those that an agent's client runs.
pub(crate) fn frequent() -> [clap::Command; 2] {
    [
        exec::Exec::augment_args(clap::Command::new("exec")),
        hook::Hook::augment_args(clap::Command::new("hook")),
    ]
}

impl Default for AnyCommand {
    fn default() -> Self {
        Self::Status(status::Status::default())
    }
}

// In the order of the help.
commands! {
    exec::Exec,
    preview::Preview,
    run::Run,
    r#do::Do,
    train::Train,
    init::Init,
    record::Record,
    verify::Verify,
    contracts::Contracts,
    policy::Policy,
    install::Install,
    hook::Hook,
    mcp::Mcp,
    status::Status,
    review::Review,
    diff::Diff,
    log::Log,
    show::Show,
    approve::Approve,
    discard::Discard,
    undo::Undo,
    restore::Restore,
    mark::Mark,
    rewind::Rewind,
    dismiss::Dismiss,
    home::Home,
    allow::Allow,
    reopen::Reopen,
    end::End,
    audit::Audit,
    world::World,
    explain::Explain,
    doctor::Doctor,
    trust::Trust,
    gc::Gc,
    moved::Moved,
    evidence::Evidence,
    completions::Completions,
    man::Man,
    supervise::Supervise,
    apply_patch::ApplyPatch,
}
