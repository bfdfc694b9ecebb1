//! `verisim doctor`

use std::path::Path;

use clap::Args;
use serde_json::json;
use verisim_runtime::Diagnosis;
use verisim_runtime::clients::{KnownClient, hook_problems};

use crate::command::{Command, Context};
use crate::error::Result;
use crate::render::terminal::{BAD, GOOD, PLAIN, STRONG, Screen, print_json};
use crate::{exit, open};

const MESSAGE_COLUMN: usize = 17;

/// Check that this machine can run the sandbox, and say how to fix it if not
#[derive(Debug, Args)]
pub(crate) struct Doctor;

impl Command for Doctor {
    fn run(&self, context: &Context) -> Result<u8> {
        let root = match open::workspace(&context.common) {
            Ok(workspace) => Some(workspace.root().to_path_buf()),
            // One of the checks says why.
            Err(_) => None,
        };
        let mut checks = open::builder(&context.common).diagnose();
        for client in KnownClient::all() {
            checks.extend(check_hooks(client, root.as_deref()));
        }

        let passed = checks.iter().all(Diagnosis::passed);
        if context.common.json {
            print_json(&json!({"passed": passed, "checks": checks}));
        } else {
            print_checks(&checks);
        }
        if passed {
            Ok(exit::SUCCESS)
        } else {
            Ok(exit::CHECK_FAILED)
        }
    }
}

/// `None` if the client does not have our hooks.
fn check_hooks(client: KnownClient, workspace: Option<&Path>) -> Option<Diagnosis> {
    let result = match hook_problems(client, workspace) {
        Ok(None) => return None,
        Ok(Some(problems)) if problems.is_empty() => match client.caveat() {
            Some(caveat) => Ok(format!("its hooks are in place\n{caveat}")),
            None => Ok("its hooks are in place".into()),
        },
        Ok(Some(problems)) => Err(problems.join("\n")),
        Err(error) => Err(format!("{error}, or {} skips its hooks", client.name())),
    };
    Some(Diagnosis::new(client.name(), result))
}

fn print_checks(checks: &[Diagnosis]) {
    let mut screen = Screen::output();
    for check in checks {
        if check.passed() {
            screen.put(GOOD, "ok    ");
        } else {
            screen.put(BAD, "FAILED");
        }
        screen.put(STRONG, format!(" {:10}", check.name()));
        for (index, line) in check.message().lines().enumerate() {
            if index > 0 {
                screen.put(PLAIN, " ".repeat(MESSAGE_COLUMN));
            }
            screen.line(PLAIN, line);
        }
    }
}
