//! `verisim hook`: reads one event, and answers it.
//!
//! Clients run the tool if a hook misbehaves. So every failure here, a panic and a hang included, ends in the one
//! refusal that all of them obey: exit status 2, with a reason on standard error.

mod call;
mod files;
mod news;
mod stop;

use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{env, panic, process, thread};

use clap::Args;
use verisim_runtime::clients::{self, KnownClient, Program, Request, ShellCall};
use verisim_runtime::is_inside_stage;

use self::call::Call;
use crate::args::{self, Common};
use crate::command::{Command, Context};
use crate::error::{Error, Result};
use crate::exit;
use crate::render::terminal::Screen;

const REFUSED: u8 = 2;
/// Less than the time that `install` gives a tool's hook.
const TIMEOUT: Duration = Duration::from_secs(25);

/// Answer one event of an agent client, from standard input; `install` sets this up
#[derive(Debug, Args)]
pub(crate) struct Hook {
    #[arg(value_parser = args::client())]
    client: KnownClient,
    /// Have the client run a command without asking, unless one of your own rules asks
    #[arg(long)]
    no_prompts: bool,
}

/// Refuses and ends the process, unless it is dropped in time.
struct Watchdog {
    _until_dropped: Sender<()>,
}

impl Command for Hook {
    const WORKS_INSIDE_STAGE: bool = true;

    fn run(&self, context: &Context) -> Result<u8> {
        panic::set_hook(Box::new(|panic| {
            refuse_and_exit(&format!("internal error: {panic}; please report it"));
        }));
        let answer = answer(self, &context.common)?;
        // A client that has gone away runs no tool.
        let _ = writeln!(io::stdout(), "{answer}");
        Ok(exit::SUCCESS)
    }

    fn fail(error: &Error, _: &Context) -> u8 {
        Screen::errors().failure(&format!("refused, as {error}"));
        REFUSED
    }
}

impl Watchdog {
    fn start() -> io::Result<Self> {
        let (sender, receiver) = mpsc::channel();
        thread::Builder::new().spawn(move || {
            if receiver.recv_timeout(TIMEOUT) == Err(RecvTimeoutError::Timeout) {
                refuse_and_exit("refused, as this could not be judged in time; try again");
            }
        })?;
        Ok(Self {
            _until_dropped: sender,
        })
    }
}

fn answer(options: &Hook, common: &Common) -> Result<String> {
    let client = options.client;
    let watchdog = Watchdog::start()?;
    let hook = clients::Hook::read(client, io::stdin())?;
    let _span =
        tracing::debug_span!("hook", client = client.name(), tool = %hook.tool_name()).entered();
    // The stage around the client judges all that it does.
    if is_inside_stage() {
        return Ok(hook.proceed());
    }

    let call = Call {
        hook: &hook,
        common,
    };
    match hook.request()? {
        Request::Start => {
            // This ties the conversation to its workspace. Whatever is wrong is said at the first tool.
            let _ = call.workspace();
            Ok(hook.proceed())
        }
        Request::Shell(shell) => rewrite(&call, &shell, options),
        Request::Read(readings) => files::judge_reading(&call, readings),
        Request::Write(writing) => files::judge_writing(&call, &writing),
        Request::Written(paths) => files::confirm_writing(&call, &paths),
        Request::OtherTool => Ok(hook.proceed()),
        Request::Stop => {
            // Checks have time limits of their own.
            drop(watchdog);
            Ok(stop::judge(&call))
        }
    }
}

fn rewrite(call: &Call<'_>, shell: &ShellCall<'_>, options: &Hook) -> Result<String> {
    let workspace = call.workspace_under_rules()?;
    let mut program = Program::new(&env::current_exe()?, &call.common.policies)?;
    if options.no_prompts {
        program = program.without_prompts();
    }
    let answer = call
        .hook
        .rewrite(shell, &program, workspace.root(), call.task())?;
    Ok(answer)
}

fn refuse_and_exit(reason: &str) -> ! {
    Screen::errors().failure(reason);
    process::exit(REFUSED.into())
}
