//! The tools to offer a language model, with their JSON Schemas. None of them can approve or grant anything.

mod answer;
mod definitions;

use std::time::Duration;

use serde::Deserialize;
use verisim_intent::Plan;

pub use self::answer::Answer;
pub use self::definitions::ToolDefinition;
use crate::{Action, Error, ErrorKind, PlanOptions, Signals, Workspace};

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

impl Workspace {
    /// Calls one of the [standard tools](ToolDefinition::all) with a JSON object, as a model wrote it.
    /// Whatever goes wrong is in the answer, worded for the model. `signals` can interrupt the call.
    pub fn answer(&self, tool: &str, input: &str, signals: Option<&Signals>) -> Answer {
        self.try_to_answer(tool, input, signals)
            .unwrap_or_else(|error| Answer::failure(&error))
    }

    fn try_to_answer(
        &self,
        tool: &str,
        input: &str,
        signals: Option<&Signals>,
    ) -> Result<Answer, Error> {
        let unusable = |cause: &dyn std::fmt::Display| {
            Error::new(
                ErrorKind::Input,
                format!("cannot call {tool:.40?}: {cause:.400}; follow the tool's schema"),
            )
        };
        let input = serde_json::from_str(if input.trim().is_empty() { "{}" } else { input });
        let input: serde_json::Value = input.map_err(|error| unusable(&error))?;
        let call = serde_json::from_value(serde_json::json!({"name": tool, "input": input}));
        let plan = |steps: Vec<String>| {
            Plan::new(steps).map_err(|error| Error::new(ErrorKind::Input, error))
        };
        let options = || {
            signals
                .into_iter()
                .fold(PlanOptions::new(), PlanOptions::signals)
        };
        let action = match call.map_err(|error| unusable(&error))? {
            Call::Exec {
                command,
                timeout_seconds,
                dry_run,
            } => {
                let limit = timeout_seconds
                    .map(Duration::try_from_secs_f64)
                    .transpose()
                    .map_err(|error| unusable(&error))?;
                let action = limit.into_iter().fold(
                    Action::shell(command).output_limit(OUTPUT_BYTES_MAX),
                    Action::timeout,
                );
                if dry_run == Some(true) {
                    action.dry_run()
                } else {
                    action
                }
            }
            // It would make a directory called `~`, whose removal is a famous accident.
            Call::WriteFile { path, .. } if path.starts_with("~/") => {
                return Err(unusable(
                    &"`~` is not expanded, so the path must be written in full",
                ));
            }
            Call::ReadFile { path } => Action::read(path).output_limit(READ_BYTES_MAX),
            Call::WriteFile { path, content } => Action::write(path, content),
            Call::EditFile { path, old, new } => Action::edit(path, old, new),
            Call::DeleteFile { path } => Action::delete(path),
            Call::Preview { steps } => {
                return Ok(Answer::of_plan(&self.preview(&plan(steps)?, &options())?));
            }
            Call::Run { steps } => {
                return Ok(Answer::of_plan(&self.run_plan(&plan(steps)?, &options())?));
            }
            Call::Undo { id } => {
                return Ok(Answer::of_outcome(&self.undo_own(id.as_deref())?, false));
            }
            Call::Verify {} => {
                return Ok(Answer::of_verification(&self.verify_task_until(signals)?));
            }
        };
        let outcome = self.run(signals.into_iter().fold(action, Action::signals))?;
        Ok(Answer::of_outcome(&outcome, tool != "exec"))
    }
}
