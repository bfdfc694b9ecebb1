//! `verisim mcp`: the standard tools over the Model Context Protocol, on standard input and output.

use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};
use std::{process, thread};

use clap::Args;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities,
    ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Map, Value};
use verisim_runtime::{Answer, ToolDefinition, Workspace};

use crate::command::{Command, Context};
use crate::error::Result;
use crate::signals::STOP_SIGNALS;
use crate::{exit, open};

/// Clients give up on a call that is silent for long.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(1);
const INSTRUCTIONS: &str = "\
Each call runs on a stage, and commits only if its real effects are safe. If one is held or unsafe, nothing has \
changed: read the findings and do it another way, or ask the user, who alone can approve it.";

type McpResult<T> = std::result::Result<T, ErrorData>;

/// Serve an agent's tools over the Model Context Protocol, on standard input and output
#[derive(Debug, Args)]
pub(crate) struct Mcp;

struct Server {
    workspace: Arc<Workspace>,
}

impl Command for Mcp {
    fn run(&self, context: &Context) -> Result<u8> {
        let mut builder = open::builder(&context.common);
        let has_own_task = context.common.task.is_none();
        if has_own_task {
            builder = builder.task(new_task_name());
        }
        let workspace = Arc::new(builder.open()?);

        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let served = runtime.block_on(serve(Arc::clone(&workspace)));
        // This drops, and so discards, the calls that are still running.
        runtime.shutdown_background();
        if has_own_task {
            workspace.end()?;
        }
        served?;
        Ok(exit::SUCCESS)
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("verisim", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> McpResult<ListToolsResult> {
        let mut tools = Vec::new();
        for definition in ToolDefinition::all() {
            tools.push(describe(definition)?);
        }
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> McpResult<CallToolResponse> {
        let mut tools = ToolDefinition::all().iter();
        if !tools.any(|tool| tool.name() == call.name) {
            let message = format!("there is no tool {:.40?}", call.name);
            return Err(ErrorData::invalid_params(message, None));
        }
        let input = Value::Object(call.arguments.unwrap_or_default()).to_string();
        let mut running = self.workspace.answer_async(call.name, input);
        let started = Instant::now();
        loop {
            let wait = tokio::time::timeout(PROGRESS_INTERVAL, &mut running);
            match context.ct.run_until_cancelled(wait).await {
                None => return Err(internal("the call was cancelled")),
                Some(Err(_elapsed)) => report_progress(&context, started.elapsed()).await,
                Some(Ok(answer)) => return Ok(to_result(&answer.map_err(internal)?)?.into()),
            }
        }
    }
}

fn new_task_name() -> String {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    format!("mcp-{}-{}", now.as_secs(), process::id())
}

async fn serve(workspace: Arc<Workspace>) -> Result<()> {
    let service = Server { workspace }.serve(rmcp::transport::stdio()).await?;
    let token = service.cancellation_token();
    on_stop_signal(move || token.cancel())?;
    service.waiting().await?;
    Ok(())
}

/// Many clients stop a server by a signal, and its task must end all the same.
fn on_stop_signal(stop: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let (mut reader, writer) = UnixStream::pair()?;
    for signal in STOP_SIGNALS {
        signal_hook::low_level::pipe::register(signal, writer.try_clone()?)?;
    }
    thread::Builder::new().spawn(move || {
        if reader.read_exact(&mut [0]).is_ok() {
            stop();
        }
    })?;
    Ok(())
}

fn describe(tool: &ToolDefinition) -> McpResult<Tool> {
    let schema: Map<String, Value> = serde_json::from_str(tool.schema()).map_err(internal)?;
    let annotations = ToolAnnotations::new().read_only(tool.is_read_only());
    Ok(Tool::new(tool.name(), tool.description(), schema).annotate(annotations))
}

async fn report_progress(context: &RequestContext<RoleServer>, elapsed: Duration) {
    let Some(token) = context.meta.get_progress_token() else {
        return;
    };
    let progress = ProgressNotificationParam::new(token, elapsed.as_secs_f64());
    // The call goes on whether or not the client listens.
    let _ = context.peer.notify_progress(progress).await;
}

fn to_result(answer: &Answer) -> McpResult<CallToolResult> {
    let content = vec![ContentBlock::text(answer.json())];
    let mut result = if answer.is_error() {
        CallToolResult::error(content)
    } else {
        CallToolResult::success(content)
    };
    result.structured_content = Some(serde_json::from_str(answer.json()).map_err(internal)?);
    Ok(result)
}

fn internal(error: impl ToString) -> ErrorData {
    ErrorData::internal_error(error.to_string(), None)
}
