"""A workspace for pydantic-ai, and a capability that makes each held change a request for approval."""

from __future__ import annotations

import math
import os
import posixpath
from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NoReturn

from pydantic_ai import ApprovalRequired, RunContext, ToolDefinition, ToolFailed
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ToolCallPart, ToolReturnPart
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.workspaces import (
    CommandResult,
    FileEntry,
    WorkspaceBackend,
    WorkspaceCommand,
    WorkspaceOutputLimitError,
    WorkspaceRef,
    WorkspaceTimeoutError,
    WorkspaceUnavailableError,
)

from .._interrupts import in_thread
from ..errors import VerisimError
from ..results import Outcome
from ..workspace import Workspace
from . import _files
from ._report import commit, decide, drop, question, report

_OUTPUT_BYTES_MAX = 10 << 20
_CHANGE_KEY = "verisim_change"


class VerisimBackend:
    """What tools reach as `ctx.workspace`. By itself it asks nobody: a held command fails, with exit code 121."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._root = str(workspace.root)

    @property
    def ref(self) -> WorkspaceRef:
        return WorkspaceRef(provider="verisim", id=self._root)

    async def working_dir(self) -> str:
        self._check_available()
        return self._root

    async def run(
        self,
        command: WorkspaceCommand,
        *,
        shell: bool = False,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> CommandResult:
        return await self.run_in_directory(command, cwd=self._root, shell=shell, env=env, timeout=timeout)

    async def run_in_directory(
        self,
        command: WorkspaceCommand,
        *,
        cwd: str,
        shell: bool = False,
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> CommandResult:
        if isinstance(command, str) != shell:
            raise TypeError("a command is a list of arguments, or a str with shell=True")
        if timeout is not None and not 0 < timeout < math.inf:
            raise ValueError("timeout must be a positive finite number or None")
        words = command if isinstance(command, str) else tuple(command)
        outcome = await self._act(
            (words, cwd, frozenset((env or {}).items())),
            lambda: self._workspace.exec(
                words, env=env, cwd=cwd, timeout=timeout, carry=False, output_limit=_OUTPUT_BYTES_MAX
            ),
        )
        result = report(outcome)
        if outcome.state == "timed_out":
            raise WorkspaceTimeoutError(outcome.explain(), stdout=outcome.stdout, stderr=outcome.stderr)
        if outcome.output_truncated:
            message = f"{outcome.explain()}\nThe command printed over {_OUTPUT_BYTES_MAX} bytes."
            raise WorkspaceOutputLimitError(
                message, limit=_OUTPUT_BYTES_MAX, stdout=outcome.stdout, stderr=result.stderr
            )
        return CommandResult(exit_code=result.exit_code, stdout=outcome.stdout, stderr=result.stderr)

    async def read_bytes(self, path: str) -> bytes:
        return await self._file_command("read", path)

    async def write_bytes(self, path: str, data: bytes) -> None:
        _files.check(await self._act(("write", path, data), lambda: self._workspace.write(path, data)), path)

    async def stat(self, path: str) -> FileEntry:
        return _file_entry(_files.parse_stat(await self._file_command("stat", path), path), path)

    async def list_dir(self, path: str) -> Sequence[FileEntry]:
        entries = _files.parse_list(await self._file_command("list", path))
        return [_file_entry(entry, posixpath.join(path, entry.name)) for entry in entries]

    async def make_dir(self, path: str) -> None:
        await self._file_command("make_directory", path)

    async def remove(self, path: str) -> None:
        parent, name = posixpath.split(posixpath.normpath(path))
        target = posixpath.join(await self.realpath(parent), name)
        if posixpath.commonpath([target, self._root]) == posixpath.normpath(target):
            raise ValueError("cannot remove the workspace's root, or a directory above it")
        await self._file_command("remove", target)

    async def exists(self, path: str) -> bool:
        return bool(await self._file_command("exists", path))

    async def realpath(self, path: str) -> str:
        return os.fsdecode(await self._file_command("realpath", path)).removesuffix("\0")

    async def move(self, src: str, dst: str) -> None:
        await self._file_command("move", src, dst)

    async def copy(self, src: str, dst: str) -> None:
        await self._file_command("copy", src, dst)

    async def _file_command(self, operation: str, *paths: str) -> bytes:
        command = _files.command(operation, *paths)
        outcome = await self._act(
            (operation, *paths), lambda: self._workspace.exec(command, carry=False, output_limit=_files.BYTES_MAX)
        )
        return _files.check(outcome, paths[0])

    async def _act(self, request: Hashable, action: Callable[[], Outcome]) -> Outcome:
        """Does `action`, unless this tool call did it already before it was held."""
        journal = _journal.get()
        if journal is None or journal.workspace is not self._workspace:
            return await self._perform(action)
        outcome = journal.replay(request)
        if outcome is None:
            outcome = await self._perform(action)
        return journal.record(request, outcome)

    async def _perform(self, action: Callable[[], Outcome]) -> Outcome:
        self._check_available()
        try:
            outcome = await in_thread(action)
        except VerisimError:
            self._check_available()
            raise
        if outcome.state == "interrupted":
            raise WorkspaceUnavailableError(outcome.explain())
        self._check_available()
        return outcome

    def _check_available(self) -> None:
        if not os.path.isdir(self._root):
            raise WorkspaceUnavailableError(f"the workspace {self._root} is gone")


@dataclass
class VerisimWorkspace(AbstractCapability[Any]):
    """Gives an agent's runs the workspace, and defers a tool call for approval when one of its changes is held.

    Add `DeferredToolRequests` to the agent's `output_type`. On approval pydantic-ai calls the tool again: the actions
    that it has done already return their earlier results, the held one as committed, and the rest run.
    """

    workspace: Workspace
    _waiting: dict[tuple[str | None, str], _Journal] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_workspace(self, ctx: RunContext[Any], *, ref: WorkspaceRef | None) -> WorkspaceBackend | None:
        backend = VerisimBackend(self.workspace)
        return backend if ref in (None, backend.ref) else None

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Callable[[dict[str, Any]], Awaitable[Any]],
    ) -> Any:
        key = (ctx.conversation_id, call.tool_call_id)
        journal = self._waiting.pop(key, None)
        if ctx.tool_call_approved and journal is not None:
            await in_thread(journal.approve)
        elif ctx.tool_call_approved and _CHANGE_KEY in (ctx.tool_call_metadata or {}):
            return await self._approve_without_journal(ctx.tool_call_metadata[_CHANGE_KEY])
        else:
            journal = _Journal(self.workspace)

        token = _journal.set(journal)
        try:
            result = await handler(args)
        except Exception:
            if journal.held is None:
                raise
        finally:
            _journal.reset(token)
        # The tool may have caught the request for approval, or raised something else for it.
        if journal.held is not None:
            self._waiting[key] = journal
            _ask(journal.held)
        return result

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """A call that waited and now has an answer was denied."""
        for part in request_context.messages[-1].parts:
            if isinstance(part, ToolReturnPart):
                journal = self._waiting.pop((ctx.conversation_id, part.tool_call_id), None)
                if journal is not None and journal.held is not None:
                    await in_thread(drop, self.workspace, journal.held.id)
        return request_context

    async def _approve_without_journal(self, id: str) -> str:
        """Another process asked. Calling the tool again would repeat what it did there."""
        if problem := await in_thread(commit, self.workspace, id):
            raise ToolFailed(problem)
        return f"A person approved change {id}, and it has committed. The tool stopped there, and its output is lost."


@dataclass
class _Journal:
    """The actions of one tool call, with their outcomes."""

    workspace: Workspace
    held: Outcome | None = None
    _done: list[tuple[Hashable, Outcome]] = field(default_factory=list)
    _to_replay: list[tuple[Hashable, Outcome]] = field(default_factory=list)

    def replay(self, request: Hashable) -> Outcome | None:
        if self.held is not None:
            _ask(self.held)
        for index, (earlier, outcome) in enumerate(self._to_replay):
            if earlier == request:
                del self._to_replay[index]
                return outcome
        return None

    def record(self, request: Hashable, outcome: Outcome) -> Outcome:
        self._done.append((request, outcome))
        if outcome.state == "held":
            # Of several side by side, the others are asked about when they are replayed.
            self.held = self.held or outcome
            _ask(self.held)
        return outcome

    def approve(self) -> None:
        """Commits the held change, and begins the replay."""
        entries = self._done + self._to_replay
        for index, (request, outcome) in enumerate(entries):
            if outcome is self.held:
                entries[index] = (request, decide(self.workspace, outcome, None))
        self.held, self._done, self._to_replay = None, [], entries


_journal: ContextVar[_Journal | None] = ContextVar("journal", default=None)


def _ask(held: Outcome) -> NoReturn:
    raise ApprovalRequired({_CHANGE_KEY: held.id, "description": question(held)})


def _file_entry(entry: _files.Entry, path: str) -> FileEntry:
    return FileEntry(name=entry.name, path=path, is_dir=entry.is_directory, size=entry.size)
