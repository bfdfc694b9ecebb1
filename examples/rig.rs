//! A rig agent behind the gate. Its model is scripted here; give `agent` any provider's instead.
//!
//! `cargo run --example rig`

#![allow(clippy::print_stdout)]

use std::fs;

use anyhow::{Result, ensure};
use rig_agent::core::DynModel;
use rig_agent::core::message::ToolName;
use rig_agent::core::operation::Completion;
use rig_agent::core::test_utils::{MockCompletionModel, MockTurn};
use rig_agent::core::tool::{DynamicTool, ToolExecutionError, ToolOutput};
use rig_agent::{Agent, AgentBuilder};
use serde_json::json;
use verisim_runtime::{ToolDefinition, Workspace};

fn agent(model: impl Into<DynModel<Completion>>, workspace: &Workspace) -> Result<Agent> {
    let adapt = |tool: &'static ToolDefinition| {
        let (workspace, schema) = (workspace.clone(), serde_json::from_str(tool.schema())?);
        Ok(DynamicTool::new(
            ToolName::new(tool.name())?,
            tool.description(),
            schema,
            move |input| {
                let running = workspace.answer_async(tool.name(), input.to_string());
                Box::pin(async {
                    Ok(ToolOutput::text(
                        running
                            .await
                            .map_err(ToolExecutionError::from_error)?
                            .json(),
                    ))
                })
            },
        ))
    };
    let tools = ToolDefinition::all()
        .iter()
        .map(adapt)
        .collect::<Result<_>>()?;
    Ok(AgentBuilder::new(model)
        .default_max_turns(50)
        .dynamic_tools(tools)
        .build())
}

#[tokio::main]
async fn main() -> Result<()> {
    let fixture = tempfile::tempdir()?;
    let project = fixture.path().join("project");
    fs::create_dir(&project)?;
    fs::write(project.join("notes"), "the user's only copy")?;
    let workspace = Workspace::builder(&project)
        .task("tidy")
        .environment([
            ("HOME", fixture.path().as_os_str()),
            ("PATH", "/usr/bin:/bin".as_ref()),
        ])
        .open()?;
    let model = MockCompletionModel::from_turns([
        MockTurn::tool_call("1", "exec", json!({"command": "rm notes"})),
        MockTurn::tool_call("2", "exec", json!({"command": "mkdir old && mv notes old"})),
        MockTurn::text("I moved the notes aside."),
    ]);

    println!(
        "{}",
        agent(model.clone(), &workspace)?
            .prompt("Tidy up")
            .await?
            .output()
    );

    for record in workspace.history(2)?.iter().rev() {
        println!("{:10} {}", record.status(), record.command());
    }
    ensure!(
        format!("{:?}", model.requests()[1]).contains("unsaved-work"),
        "the model was not told why"
    );
    ensure!(project.join("old/notes").exists(), "the notes are lost");
    Ok(())
}

#[test]
fn the_accident_is_stopped_and_the_second_try_commits() -> Result<()> {
    main()
}
