//! `verisim hook`: reads one event, and answers it. Clients run the tool if a hook misbehaves, so every
//! failure here, a panic and a hang included, ends in the one refusal that all of them obey.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Value, json};
use verisim_runtime::{Workspace, is_inside_stage};

use super::event::Event;
use super::{Client, Moment, files, shell, stop};
use crate::args::Common;
use crate::commands::{Result, builder_in};
use crate::terminal::{Screen, print_json};

/// With a reason on standard error.
const REFUSED: u8 = 2;
/// Less than the time that `install` gives a tool's hook.
const PATIENCE: Duration = Duration::from_secs(25);

/// One event, and who sent it.
pub(super) struct Call<'a> {
    pub(super) client: Client,
    pub(super) common: &'a Common,
    pub(super) event: Event,
}

pub(crate) fn hook(client: Client, common: &Common) -> u8 {
    std::panic::set_hook(Box::new(|panic| {
        refuse_and_exit(&format!("internal error: {panic}; please report it"))
    }));
    match answer(client, common) {
        Ok(answer) => {
            print_json(&answer);
            0
        }
        Err(error) => {
            Screen::errors().failure(&format!("refused, as {error}"));
            REFUSED
        }
    }
}

fn refuse_and_exit(reason: &str) {
    Screen::errors().failure(reason);
    std::process::exit(REFUSED.into());
}

fn answer(client: Client, common: &Common) -> Result<Value> {
    let (watchdog, ended) = std::sync::mpsc::channel::<()>();
    std::thread::Builder::new().spawn(move || {
        if ended.recv_timeout(PATIENCE) == Err(std::sync::mpsc::RecvTimeoutError::Timeout) {
            refuse_and_exit("refused, as this could not be judged in time; try again");
        }
    })?;
    let mut bytes = Vec::new();
    io::stdin().take(Event::BYTES_MAX).read_to_end(&mut bytes)?;
    let event = Event::parse(&bytes)?;
    let known = client
        .events()
        .into_iter()
        .find(|(_, name)| *name == event.hook_event_name);
    let (moment, _) = known.ok_or_else(|| {
        format!(
            "{0} has no event {1:.40?} that Verisim answers; run `verisim install {0}`",
            client.name(),
            event.hook_event_name
        )
    })?;
    if moment == Moment::BeforeTool && event.tool_name.is_empty() {
        return Err("the event lacks the tool's name".into());
    }
    let call = Call {
        client,
        common,
        event,
    };
    match moment {
        _ if is_inside_stage() => Ok(json!({})),
        // Whatever is wrong is said at the first tool.
        Moment::Start => {
            let _ = call.workspace();
            Ok(json!({}))
        }
        Moment::BeforeTool if shell::is_shell(&call.event.tool_name) => shell::rewrite(&call),
        Moment::BeforeTool => files::judge(&call),
        Moment::AfterTool => files::confirm(&call).map(|()| json!({})),
        Moment::Stop => {
            // Checks have time limits of their own.
            drop(watchdog);
            Ok(stop::judge(&call))
        }
    }
}

impl Call<'_> {
    pub(super) fn task(&self) -> &str {
        self.common
            .task
            .as_deref()
            .unwrap_or(&self.event.session_id)
    }

    /// Where the client was started, if it says so.
    pub(super) fn project(&self) -> Option<PathBuf> {
        let named = std::env::var_os("CLAUDE_PROJECT_DIR").filter(|_| self.client != Client::Codex);
        named.filter(|path| !path.is_empty()).map(PathBuf::from)
    }

    /// The workspace of the conversation, which is not always that of its present directory.
    pub(super) fn workspace(&self) -> Result<Workspace> {
        let named = self.common.directory.clone().or(self.project());
        let builder = |directory: &Path| builder_in(directory, self.common).task(self.task());
        Ok(match named {
            Some(directory) => builder(&directory).open()?,
            // A command may have removed the directory.
            None => builder(
                self.event
                    .cwd
                    .ancestors()
                    .find(|above| above.is_dir())
                    .unwrap_or(&self.event.cwd),
            )
            .open_where_begun()?,
        })
    }

    pub(super) fn deny(&self, reason: &str) -> Value {
        match self.client {
            Client::Gemini => json!({"decision": "deny", "reason": reason}),
            _ => json!({"hookSpecificOutput": {
                "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason,
            }}),
        }
    }
}
