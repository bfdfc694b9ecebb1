"""A sandbox for LangChain's deepagents, and a middleware that makes each held change an interrupt."""

from __future__ import annotations

import posixpath
from collections.abc import Awaitable, Callable
from typing import Any

from deepagents.backends.protocol import (
    DeleteResult,
    ExecuteResponse,
    FileDownloadResponse,
    FileInfo,
    FileUploadResponse,
    LsResult,
)
from deepagents.backends.sandbox import BaseSandbox
from langchain.agents.middleware import AgentMiddleware, AgentState, ToolCallRequest
from langchain.agents.middleware.human_in_the_loop import HITLRequest
from langchain_core.messages import ToolMessage
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt

from .._interrupts import in_thread
from ..results import Outcome
from ..workspace import Workspace
from . import _files
from ._holds import collect_holds, note_hold
from ._report import commit, drop, question, report

_ToolResult = ToolMessage | Command[Any]

# Not `task`: the agent that it runs would be told that held changes had committed.
_CHANGING_TOOLS = {"execute", "write_file", "edit_file", "delete"}
_HOLD_KEY = "verisim_hold"


class VerisimSandbox(BaseSandbox):
    """The `backend` of a deep agent. Paths are this machine's, and each command starts at the workspace's root.

    `timeout` is in seconds, for commands that are given none. Searching and editing need `python3` on the path.
    """

    def __init__(self, workspace: Workspace, *, timeout: float | None = 600) -> None:
        self.workspace = workspace
        self._timeout = timeout

    @property
    def id(self) -> str:
        return f"verisim:{self.workspace.root}"

    def execute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        # To deepagents, 0 is no limit.
        limit = self._timeout if timeout is None else timeout or None
        outcome = note_hold(self.workspace.exec(command, timeout=limit, cwd=".", carry=False))
        result = report(outcome)
        output = result.notice + outcome.stdout + outcome.stderr
        return ExecuteResponse(output=output, exit_code=result.exit_code, truncated=outcome.output_truncated)

    def ls(self, path: str) -> LsResult:
        # The inherited one would take a refusal for an empty directory.
        try:
            entries = _files.parse_list(self._file_command("list", path))
        except OSError as error:
            return LsResult(error=f"Path '{path}': {_error_code(error)}")
        return LsResult(entries=[FileInfo(path=posixpath.join(path, e.name), is_dir=e.is_directory) for e in entries])

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return [self._upload(path, content) for path, content in files]

    def download_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return [self._download(path) for path in paths]

    # The inherited ones would let a cancelled command go on, and commit.
    async def aexecute(self, command: str, *, timeout: int | None = None) -> ExecuteResponse:
        return await in_thread(self.execute, command, timeout=timeout)

    async def als(self, path: str) -> LsResult:
        return await in_thread(self.ls, path)

    async def adelete(self, file_path: str) -> DeleteResult:
        return await in_thread(self.delete, file_path)

    async def aupload_files(self, files: list[tuple[str, bytes]]) -> list[FileUploadResponse]:
        return await in_thread(self.upload_files, files)

    async def adownload_files(self, paths: list[str]) -> list[FileDownloadResponse]:
        return await in_thread(self.download_files, paths)

    def _upload(self, path: str, content: bytes) -> FileUploadResponse:
        if not _is_valid(path):
            return FileUploadResponse(path=path, error="invalid_path")
        try:
            _files.check(note_hold(self.workspace.write(path, content)), path)
        except OSError as error:
            return FileUploadResponse(path=path, error=_error_code(error))
        return FileUploadResponse(path=path)

    def _download(self, path: str) -> FileDownloadResponse:
        if not _is_valid(path):
            return FileDownloadResponse(path=path, error="invalid_path")
        try:
            return FileDownloadResponse(path=path, content=self._file_command("read", path))
        except OSError as error:
            return FileDownloadResponse(path=path, error=_error_code(error))

    def _file_command(self, operation: str, path: str) -> bytes:
        command = _files.command(operation, str(self.workspace.root / path))
        return _files.check(self.workspace.exec(command, carry=False, output_limit=_files.BYTES_MAX), path)


class VerisimReview(AgentMiddleware):
    """Interrupts the graph when a change is held, with the request and decisions of LangChain's human in the loop.

    It asks in a step of its own after the tools, so resuming runs nothing again, even in another process.
    """

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _ToolResult]
    ) -> _ToolResult:
        if request.tool_call["name"] not in _CHANGING_TOOLS:
            return handler(request)
        with collect_holds() as held:
            result = handler(request)
        return _keep_back(request, result, held)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_ToolResult]]
    ) -> _ToolResult:
        if request.tool_call["name"] not in _CHANGING_TOOLS:
            return await handler(request)
        with collect_holds() as held:
            result = await handler(request)
        return _keep_back(request, result, held)

    def before_model(self, state: AgentState[Any], runtime: Runtime[None]) -> dict[str, Any] | None:
        waiting = [m for m in state["messages"] if isinstance(m, ToolMessage) and _HOLD_KEY in m.response_metadata]
        if not waiting:
            return None
        requests = [message.response_metadata[_HOLD_KEY]["request"] for message in waiting]
        response = interrupt(
            HITLRequest(
                action_requests=requests,
                review_configs=[
                    {"action_name": request["name"], "allowed_decisions": ["approve", "reject"]} for request in requests
                ],
            )
        )
        decisions = response["decisions"]
        if len(decisions) != len(waiting) or any(one["type"] not in ("approve", "reject") for one in decisions):
            raise ValueError(f"resume with {len(waiting)} decisions, each of the type approve or reject")
        return {"messages": [self._settle(*pair) for pair in zip(waiting, decisions, strict=True)]}

    async def abefore_model(self, state: AgentState[Any], runtime: Runtime[None]) -> dict[str, Any] | None:
        return await in_thread(self.before_model, state, runtime)

    def _settle(self, message: ToolMessage, decision: dict[str, Any]) -> ToolMessage:
        """The message that takes the place of `message`."""
        hold = message.response_metadata[_HOLD_KEY]
        if decision["type"] == "approve":
            problems = [problem for id in hold["changes"] if (problem := commit(self._workspace, id))]
        else:
            for id in hold["changes"]:
                drop(self._workspace, id)
            problems = [f"A person rejected this change, so nothing was changed. {decision.get('message', '')}".strip()]
        answer = {"content": "\n".join(problems)} if problems else hold["answer"]
        return message.model_copy(update={**answer, "response_metadata": {}})


def _keep_back(request: ToolCallRequest, result: _ToolResult, held: list[Outcome]) -> _ToolResult:
    """Until a person has decided, the tool's message is an error that carries the real answer along."""
    if not held:
        return result
    call = request.tool_call
    answer: dict[str, Any] = {"content": "A person approved this change, and it has committed.", "status": "success"}
    if isinstance(result, ToolMessage):
        answer = {"content": result.content, "status": result.status, "artifact": result.artifact}
    hold = {
        "changes": [outcome.id for outcome in held],
        "request": {"name": call["name"], "args": call["args"], "description": "\n".join(map(question, held))},
        "answer": answer,
    }
    return ToolMessage(
        content="\n".join(outcome.explain() for outcome in held),
        name=call["name"],
        tool_call_id=call["id"],
        status="error",
        response_metadata={_HOLD_KEY: hold},
    )


def _is_valid(path: str) -> bool:
    return path.startswith("/") and "\0" not in path


def _error_code(error: OSError) -> str:
    if error.__cause__ is not None:
        # The gate has stopped it, and the model needs its reasons.
        return str(error.__cause__)
    if isinstance(error, FileNotFoundError):
        return "file_not_found"
    if isinstance(error, PermissionError):
        return "permission_denied"
    if isinstance(error, IsADirectoryError):
        return "is_directory"
    return str(error)
