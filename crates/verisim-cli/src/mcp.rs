//! `verisim mcp`: the standard tools over the Model Context Protocol, on standard input and output.

use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities,
    ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;
use verisim_runtime::{Answer, ToolDefinition, Workspace};

use crate::args::Common;
use crate::commands::{Result, builder};

/// Clients give up on a call that is silent for long.
const PROGRESS_EVERY: Duration = Duration::from_secs(1);
const INSTRUCTIONS: &str = "Each call runs on a stage, and commits only if its real effects are safe. If one is held \
                            or unsafe, nothing has changed: read the findings and do it another way, or ask the user, \
                            who alone can approve it.";

struct Server(Arc<Workspace>);

pub(crate) fn serve(common: &Common) -> Result<u8> {
    let own_task = || {
        format!(
            "mcp-{}-{}",
            SystemTime::UNIX_EPOCH
                .elapsed()
                .unwrap_or_default()
                .as_secs(),
            std::process::id()
        )
    };
    let workspace = Arc::new(
        builder(common)
            .task(common.task.clone().unwrap_or_else(own_task))
            .open()?,
    );
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let served: Result<()> = runtime.block_on(async {
        let service = Server(workspace.clone())
            .serve(rmcp::transport::stdio())
            .await?;
        let token = service.cancellation_token();
        on_termination(move || token.cancel())?;
        service.waiting().await?;
        Ok(())
    });
    // This drops, and so discards, the calls that are still running.
    runtime.shutdown_background();
    if common.task.is_none() {
        workspace.end()?;
    }
    served.map(|()| 0)
}

/// Many clients stop a server by a signal, and its task must end all the same.
fn on_termination(stop: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let (mut signalled, writer) = UnixStream::pair()?;
    for signal in crate::STOP_SIGNALS {
        signal_hook::low_level::pipe::register(signal, writer.try_clone()?)?;
    }
    std::thread::Builder::new()
        .spawn(move || signalled.read_exact(&mut [0]).map(|()| stop()))
        .map(drop)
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
    ) -> std::result::Result<ListToolsResult, ErrorData> {
        let describe = |tool: &ToolDefinition| {
            let schema: serde_json::Map<String, Value> =
                serde_json::from_str(tool.schema()).map_err(internal)?;
            Ok(Tool::new(tool.name(), tool.description(), schema)
                .annotate(ToolAnnotations::new().read_only(tool.is_read_only())))
        };
        ToolDefinition::all()
            .iter()
            .map(describe)
            .collect::<std::result::Result<_, _>>()
            .map(ListToolsResult::with_all_items)
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> std::result::Result<CallToolResponse, ErrorData> {
        if ToolDefinition::all()
            .iter()
            .all(|tool| tool.name() != call.name)
        {
            return Err(ErrorData::invalid_params(
                format!("there is no tool {:.40?}", call.name),
                None,
            ));
        }
        let input = Value::Object(call.arguments.unwrap_or_default()).to_string();
        let (mut running, started) = (self.0.answer_async(call.name, input), Instant::now());
        loop {
            match context
                .ct
                .run_until_cancelled(tokio::time::timeout(PROGRESS_EVERY, &mut running))
                .await
            {
                None => return Err(internal("the call was cancelled")),
                Some(Ok(answer)) => return result(&answer.map_err(internal)?).map(Into::into),
                Some(Err(_)) => {
                    let Some(token) = context.meta.get_progress_token() else {
                        continue;
                    };
                    let seconds = started.elapsed().as_secs_f64();
                    let _ = context
                        .peer
                        .notify_progress(ProgressNotificationParam::new(token, seconds))
                        .await;
                }
            }
        }
    }
}

fn result(answer: &Answer) -> std::result::Result<CallToolResult, ErrorData> {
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
