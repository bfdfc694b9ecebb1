//! The tools to offer a language model, with their JSON Schemas. None of them can approve or grant anything.

mod answer;
mod definitions;

use std::fmt::Display;
use std::time::Duration;

use serde::Deserialize;
use verisim_intent::Plan;

pub use self::answer::Answer;
pub use self::definitions::ToolDefinition;
use crate::action::Action;
use crate::context::Context;
use crate::contracts;
use crate::error::{Error, ErrorKind};
use crate::signals::Signals;
use crate::ways::command;
use crate::ways::plan::{self, PlanOptions};
use crate::ways::reversal::undo;

/// A model has no use for more of each stream, and pays for it.
const OUTPUT_BYTES_MAX: usize = 64 << 10;
const READ_BYTES_MAX: usize = 1 << 20;

#[derive(Deserialize)]
#[serde(
    tag = "name",
    content = "input",
    rename_all = "snake_case",
    deny_unknown_fields
)]
enum Call {
    Exec {
        command: String,
        timeout_seconds: Option<f64>,
        dry_run: Option<bool>,
    },
    ReadFile {
        path: String,
    },
    WriteFile {
        path: String,
        content: String,
    },
    EditFile {
        path: String,
        old: String,
        new: String,
    },
    DeleteFile {
        path: String,
    },
    Preview {
        steps: Vec<String>,
    },
    Run {
        steps: Vec<String>,
    },
    Undo {
        id: Option<String>,
    },
    Verify {},
}

pub(crate) fn answer(
    context: &Context,
    tool: &str,
    input: &str,
    signals: Option<&Signals>,
) -> Answer {
    match try_to_answer(context, tool, input, signals) {
        Ok(answer) => answer,
        Err(error) => Answer::failure(&error),
    }
}

fn try_to_answer(
    context: &Context,
    tool: &str,
    input: &str,
    signals: Option<&Signals>,
) -> Result<Answer, Error> {
    let mut options = PlanOptions::new();
    if let Some(signals) = signals {
        options = options.signals(signals);
    }
    let run = |action: Action| match signals {
        Some(signals) => command::run(context, action.signals(signals)),
        None => command::run(context, action),
    };
    let plan_of =
        |steps: Vec<String>| Plan::new(steps).map_err(|error| Error::wrap(ErrorKind::Input, error));

    Ok(
        match parse(tool, input).map_err(|error| unusable(tool, error))? {
            Call::Exec {
                command,
                timeout_seconds,
                dry_run,
            } => {
                let mut action = Action::shell(command).output_limit(OUTPUT_BYTES_MAX);
                if let Some(seconds) = timeout_seconds {
                    action = action.timeout(
                        Duration::try_from_secs_f64(seconds)
                            .map_err(|error| unusable(tool, error))?,
                    );
                }
                if dry_run == Some(true) {
                    action = action.dry_run();
                }
                Answer::of_outcome(&run(action)?)
            }
            Call::ReadFile { path } => {
                Answer::of_file_action(&run(Action::read(path).output_limit(READ_BYTES_MAX))?)
            }
            // It would make a directory called `~`, whose removal is a famous accident.
            Call::WriteFile { path, .. } if path.starts_with("~/") => {
                return Err(unusable(
                    tool,
                    "`~` is not expanded, so the path must be written in full",
                ));
            }
            Call::WriteFile { path, content } => {
                Answer::of_file_action(&run(Action::write(path, content))?)
            }
            Call::EditFile { path, old, new } => {
                Answer::of_file_action(&run(Action::edit(path, old, new))?)
            }
            Call::DeleteFile { path } => Answer::of_file_action(&run(Action::delete(path))?),
            Call::Preview { steps } => {
                Answer::of_plan(&plan::preview(context, &plan_of(steps)?, &options)?)
            }
            Call::Run { steps } => {
                Answer::of_plan(&plan::run(context, &plan_of(steps)?, &options)?)
            }
            Call::Undo { id } => Answer::of_outcome(&undo::own(context, id.as_deref())?),
            Call::Verify {} => {
                let detail = contracts::Detail::FirstFailure;
                Answer::of_verification(&contracts::verify_task(context, detail, signals)?)
            }
        },
    )
}

fn parse(tool: &str, input: &str) -> serde_json::Result<Call> {
    // Models often give nothing at all to a tool that needs nothing.
    let input = if input.trim().is_empty() { "{}" } else { input };
    let input: serde_json::Value = serde_json::from_str(input)?;
    serde_json::from_value(serde_json::json!({"name": tool, "input": input}))
}

fn unusable(tool: &str, cause: impl Display) -> Error {
    Error::new(
        ErrorKind::Input,
        format!("cannot call {tool:.40?}: {cause:.400}; follow the tool's schema"),
    )
}
