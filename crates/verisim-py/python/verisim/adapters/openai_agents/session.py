"""Commands and files for a sandbox agent."""

from __future__ import annotations

import io
import time
from pathlib import Path
from typing import Literal

from agents.sandbox.errors import (
    ExecTimeoutError,
    WorkspaceArchiveReadError,
    WorkspaceArchiveWriteError,
    WorkspaceReadNotFoundError,
)
from agents.sandbox.session import BaseSandboxSession, SandboxSessionState
from agents.sandbox.session.pty_types import (
    PTY_PROCESSES_MAX,
    PtyExecUpdate,
    allocate_pty_process_id,
    clamp_pty_yield_time_ms,
    resolve_pty_write_yield_time_ms,
    truncate_text_by_tokens,
)
from agents.sandbox.session.tar_workspace import shell_tar_exclude_args
from agents.sandbox.session.workspace_payloads import coerce_write_payload
from agents.sandbox.types import ExecResult, User
from agents.sandbox.util.tar_utils import UnsafeTarMemberError, validate_tar_bytes
from pydantic import BaseModel, Field

from ..._interrupts import in_thread
from ...aio import AsyncCall, AsyncWorkspace
from ...call import Call
from ...results import Outcome
from ...workspace import Workspace
from .. import _files
from .._holds import note_hold
from .._report import report

_TERMINAL = (24, 80)
_UPDATE_BYTES_MAX = 8 << 20
_STILL_RUNNING = b"\nverisim: what this command writes is not real, or seen by other commands, until it ends\n"


class Waiting(BaseModel):
    """A tool call that has run, and whose `answer` is true once its `changes` have committed."""

    tool: str
    changes: list[str]
    description: str
    answer: str


class VerisimSessionState(SandboxSessionState):
    """It is saved with the run, so an approval may come in another process."""

    type: Literal["verisim"] = "verisim"
    waiting: dict[str, Waiting] = Field(default_factory=dict)
    """By the id of the tool call."""


class VerisimSession(BaseSandboxSession):
    state: VerisimSessionState

    def __init__(self, workspace: Workspace, state: VerisimSessionState) -> None:
        self.workspace = AsyncWorkspace(workspace)
        self.state = state
        self._running = False
        self._calls: dict[int, AsyncCall] = {}
        # On resuming, the manifest's files must not be written over the agent's work.
        self._set_start_state_preserved(state.workspace_root_ready)

    async def running(self) -> bool:
        return self._running

    async def _after_start(self) -> None:
        self._running = True

    async def _after_shutdown(self) -> None:
        self._running = False

    async def _exec_internal(self, *command: str | Path, timeout: float | None = None) -> ExecResult:
        outcome = await self.workspace.exec(
            [str(word) for word in command],
            timeout=timeout,
            env=await self.state.manifest.environment.resolve(),
            cwd=".",
            carry=False,
        )
        if outcome.state == "timed_out":
            raise ExecTimeoutError(command=command, timeout_s=timeout)
        result = report(note_hold(outcome))
        stderr = result.notice.encode() + outcome.stderr_bytes
        return ExecResult(stdout=outcome.stdout_bytes, stderr=stderr, exit_code=result.exit_code)

    async def read(self, path: Path, *, user: str | User | None = None) -> io.IOBase:
        target = await self._path_for(path, user, for_write=False)
        try:
            return io.BytesIO(await self._output_of(_files.command("read", str(target)), target))
        except FileNotFoundError as error:
            raise WorkspaceReadNotFoundError(path=path, cause=error) from error
        except OSError as error:
            raise WorkspaceArchiveReadError(path=path, context={"reason": str(error)}, cause=error) from error

    async def write(self, path: Path, data: io.IOBase, *, user: str | User | None = None) -> None:
        target = await self._path_for(path, user, for_write=True)
        content = coerce_write_payload(path=target, data=data).stream.read()
        _check_written(await self.workspace.write(target, content), target)

    async def persist_workspace(self) -> io.IOBase:
        root = self.workspace.root
        excludes = " ".join(shell_tar_exclude_args(self._persist_workspace_skip_relpaths()))
        try:
            return io.BytesIO(await self._output_of(f"tar -cf - {excludes} .", root))
        except OSError as error:
            raise WorkspaceArchiveReadError(path=root, context={"reason": str(error)}, cause=error) from error

    async def hydrate_workspace(self, data: io.IOBase) -> None:
        root = self.workspace.root
        archive = coerce_write_payload(path=root, data=data).stream.read()
        try:
            validate_tar_bytes(archive, allow_external_symlink_targets=False)
        except UnsafeTarMemberError as error:
            raise WorkspaceArchiveWriteError(path=root, context={"reason": error.reason}, cause=error) from error
        command = ["tar", "-xf", "-", "--no-same-owner"]
        _check_written(await self.workspace.exec(command, input=archive, cwd=".", carry=False), root)

    def supports_pty(self) -> bool:
        return True

    async def pty_exec_start(
        self,
        *command: str | Path,
        timeout: float | None = None,
        shell: bool | list[str] = True,
        user: str | User | None = None,
        tty: bool = False,
        yield_time_s: float | None = None,
        max_output_tokens: int | None = None,
    ) -> PtyExecUpdate:
        if len(self._calls) >= PTY_PROCESSES_MAX:
            oldest = next(iter(self._calls))
            await self._calls.pop(oldest).close()
        call = await self.workspace.start(
            self._prepare_exec_command(*command, shell=shell, user=user),
            terminal=_TERMINAL if tty else None,
            timeout=timeout,
            env=await self.state.manifest.environment.resolve(),
            cwd=".",
            carry=False,
        )
        id = allocate_pty_process_id(set(self._calls))
        self._calls[id] = call
        wait_ms = clamp_pty_yield_time_ms(10_000 if yield_time_s is None else int(yield_time_s * 1000))
        return await self._update(id, call, wait_ms, max_output_tokens, _STILL_RUNNING)

    async def pty_write_stdin(
        self, *, session_id: int, chars: str, yield_time_s: float | None = None, max_output_tokens: int | None = None
    ) -> PtyExecUpdate:
        call = self._resolve_pty_session_entry(pty_processes=self._calls, session_id=session_id)
        if chars:
            try:
                await call.write(chars)
            except OSError as error:
                if not await _has_ended(call):
                    # The SDK knows this error by its words.
                    raise RuntimeError("stdin is not available for this process") from error
        asked_ms = 250 if yield_time_s is None else int(yield_time_s * 1000)
        wait_ms = resolve_pty_write_yield_time_ms(yield_time_ms=asked_ms, input_empty=not chars)
        return await self._update(session_id, call, wait_ms, max_output_tokens, b"")

    async def pty_terminate_all(self) -> None:
        while self._calls:
            await self._calls.popitem()[1].close()

    async def _update(
        self, id: int, call: AsyncCall, wait_ms: int, max_output_tokens: int | None, if_running: bytes
    ) -> PtyExecUpdate:
        output, has_ended = await in_thread(_read_for, call.sync, wait_ms / 1000)
        exit_code, notice = None, if_running
        if has_ended:
            self._calls.pop(id, None)
            result = report(note_hold(await call.wait()))
            exit_code, notice = result.exit_code, result.notice.encode()
        text, original_token_count = truncate_text_by_tokens(output.decode(errors="replace"), max_output_tokens)
        return PtyExecUpdate(
            process_id=None if has_ended else id,
            output=text.encode() + notice,
            exit_code=exit_code,
            original_token_count=original_token_count,
        )

    async def _path_for(self, path: Path, user: str | User | None, *, for_write: bool) -> Path:
        if user is not None:
            raise ValueError("Verisim runs everything as the current user; leave out `run_as`")
        return await self._validate_path_access(path, for_write=for_write)

    async def _validate_path_access(self, path: Path | str, *, for_write: bool = False) -> Path:
        # This one follows links, so that none leads the SDK's file tools out of the workspace.
        return await self._validate_remote_path_access(path, for_write=for_write)

    async def _output_of(self, command: str | list[str], path: Path) -> bytes:
        outcome = await self.workspace.exec(command, cwd=".", carry=False, output_limit=_files.BYTES_MAX)
        return _files.check(outcome, str(path))


def _read_for(call: Call, seconds: float) -> tuple[bytes, bool]:
    """The output of that time, and whether the command has ended."""
    deadline = time.monotonic() + seconds
    output = bytearray()
    while len(output) < _UPDATE_BYTES_MAX and (left := deadline - time.monotonic()) > 0:
        try:
            chunk = call.read(left)
        except TimeoutError:
            break
        if chunk is None:
            return bytes(output), True
        output += chunk.data
    return bytes(output), False


async def _has_ended(call: AsyncCall) -> bool:
    try:
        await call.wait(0)
    except TimeoutError:
        return False
    return True


def _check_written(outcome: Outcome, path: Path) -> None:
    try:
        _files.check(note_hold(outcome), str(path))
    except OSError as error:
        raise WorkspaceArchiveWriteError(path=path, cause=error, message=f"cannot write {path}: {error}") from error
