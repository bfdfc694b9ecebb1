//! `verisim exec` inside a stage. That stage judges the command, so here it is simply run.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::args::{Common, Exec};
use crate::commands::Result;
use crate::outcome::TIMED_OUT;
use crate::terminal::{Screen, print_json};

pub(crate) fn exec(common: &Common, exec: &Exec) -> Result<u8> {
    if exec.dry_run {
        return Err("there can be no dry run inside a stage; run it for real, or outside".into());
    }
    let timeout = exec.timeout.map(|limit| {
        [
            "timeout".into(),
            "-k2".into(),
            limit.as_secs_f64().to_string().into(),
        ]
    });
    let shell = exec
        .script
        .clone()
        .map(|script| ["bash".into(), "-c".into(), "--".into(), script]);
    let mut words = timeout
        .into_iter()
        .flatten()
        .chain(shell.into_iter().flatten())
        .chain(exec.arguments.clone());
    let program: OsString = words.next().unwrap_or_default();
    let mut command = Command::new(&program);
    command.args(words).current_dir(
        exec.start
            .as_deref()
            .or(common.directory.as_deref())
            .unwrap_or(".".as_ref()),
    );
    if !common.json {
        let error = command.exec();
        Screen::errors().failure(&format!("cannot run {program:?}: {error}"));
        return Ok(if error.kind() == io::ErrorKind::NotFound {
            127
        } else {
            126
        });
    }
    let done = command
        .stdin(Stdio::inherit())
        .output()
        .map_err(|error| format!("cannot run {program:?}: {error}"))?;
    let code = done
        .status
        .code()
        .or(done.status.signal().map(|signal| 128 + signal))
        .unwrap_or_default() as u8;
    let message = "This ran inside a stage, which judges its effects when the whole work ends.";
    print_json(&json!({
        "id": "", "verdict": "safe", "committed": true, "exit_code": code,
        "state": if code == TIMED_OUT && exec.timeout.is_some() { "timed_out" } else { "committed" },
        "stdout": String::from_utf8_lossy(&done.stdout), "stderr": String::from_utf8_lossy(&done.stderr),
        "output_truncated": false, "effects": [],
        "findings": [{"rule": "outer-stage", "severity": "safe", "message": message, "paths": []}],
    }));
    Ok(code)
}
