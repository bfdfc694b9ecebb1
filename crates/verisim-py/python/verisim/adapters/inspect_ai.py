"""The sandbox `verisim` for Inspect, which gives each held change to an approver."""

from __future__ import annotations

import errno
import os
import pwd
import shlex
import tempfile
import uuid
from pathlib import Path
from typing import Any, Literal, overload

from inspect_ai._util.exception import TerminateSampleError
from inspect_ai.approval._call import call_approver
from inspect_ai.tool import ToolCall, ToolCallContent, ToolCallView
from inspect_ai.util import (
    ExecResult,
    OutputLimitExceededError,
    SandboxEnvironment,
    SandboxEnvironmentConfigType,
    SandboxEnvironmentLimits,
    SandboxUserUnsupportedError,
    registry_create,
    sandboxenv,
)
from pydantic import BaseModel

from .._interrupts import in_thread
from ..aio import AsyncWorkspace
from ..results import Outcome
from ..workspace import Workspace
from . import _files
from ._report import decide, question, report

_CANNOT_EXECUTE = 126
_PATCH_CHARACTERS_MAX = 20_000


class VerisimConfig(BaseModel, frozen=True, extra="forbid"):
    """A str in its place names a policy file."""

    directory: str | None = None
    """The workspace, which all samples then share. By default each gets an empty one, removed afterwards."""
    policy: str | None = None
    approver: str | None = None
    """The name of the approver to ask about held changes, such as `human`. By default they fail, and stay held."""


@sandboxenv(name="verisim")
class VerisimSandboxEnvironment(SandboxEnvironment):
    """Each sample is a task of its own. Commands run as the user who runs Inspect."""

    def __init__(self, config: VerisimConfig) -> None:
        super().__init__()
        self._approver = None if config.approver is None else registry_create("approver", config.approver)
        self._temporary = None
        state = None
        if config.directory is None:
            self._temporary = tempfile.TemporaryDirectory(prefix="verisim-", ignore_cleanup_errors=True)
            directory, state = Path(self._temporary.name, "workspace"), Path(self._temporary.name, "state")
            directory.mkdir()
        else:
            directory = Path(config.directory)
        task = f"inspect-{uuid.uuid4().hex}"
        self.workspace = AsyncWorkspace(
            Workspace(directory, task=task, exact_root=True, policy=config.policy, state=state)
        )

    @classmethod
    def config_deserialize(cls, config: dict[str, Any]) -> BaseModel:
        return VerisimConfig(**config)

    @classmethod
    async def sample_init(
        cls, task_name: str, config: SandboxEnvironmentConfigType | None, metadata: dict[str, str]
    ) -> dict[str, SandboxEnvironment]:
        if config is None or isinstance(config, str):
            config = VerisimConfig(policy=config)
        if not isinstance(config, VerisimConfig):
            raise TypeError("the verisim sandbox takes a VerisimConfig, or the path of a policy file")
        return {"default": await in_thread(cls, config)}

    @classmethod
    async def sample_cleanup(
        cls,
        task_name: str,
        config: SandboxEnvironmentConfigType | None,
        environments: dict[str, SandboxEnvironment],
        interrupted: bool,
    ) -> None:
        for environment in environments.values():
            await in_thread(environment.as_type(cls)._close)

    async def exec(
        self,
        cmd: list[str],
        input: str | bytes | None = None,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        user: str | None = None,
        timeout: int | None = None,
        timeout_retry: bool = True,
        concurrency: bool = True,
    ) -> ExecResult[str]:
        _check_user(user)
        outcome = await self.workspace.exec(
            cmd,
            input=input or b"",
            cwd=cwd or ".",
            env=env,
            timeout=timeout,
            carry=False,
            output_limit=SandboxEnvironmentLimits.MAX_EXEC_OUTPUT_SIZE,
        )
        if outcome.state == "timed_out":
            raise TimeoutError(outcome.explain())
        outcome = await self._review(outcome, shlex.join(cmd))
        result = report(outcome)
        if result.exit_code == _CANNOT_EXECUTE and outcome.stderr.startswith(f"{cmd[0]}: permission denied"):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), cmd[0])
        return ExecResult(result.exit_code == 0, result.exit_code, outcome.stdout, result.stderr)

    async def write_file(self, file: str, contents: str | bytes, *, user: str | None = None) -> None:
        _check_user(user)
        outcome = await self.workspace.write(file, contents)
        _files.check(await self._review(outcome, f"write {shlex.quote(file)}"), file)

    @overload
    async def read_file(self, file: str, text: Literal[True] = True, *, user: str | None = None) -> str: ...

    @overload
    async def read_file(self, file: str, text: Literal[False], *, user: str | None = None) -> bytes: ...

    async def read_file(self, file: str, text: bool = True, *, user: str | None = None) -> str | bytes:
        _check_user(user)
        command = _files.command("read", str(self.workspace.root / file))
        outcome = await self.workspace.exec(
            command, carry=False, output_limit=SandboxEnvironmentLimits.MAX_READ_FILE_SIZE
        )
        if outcome.output_truncated:
            raise OutputLimitExceededError(SandboxEnvironmentLimits.MAX_READ_FILE_SIZE_STR, None)
        content = _files.check(outcome, file)
        return content.decode() if text else content

    async def _review(self, outcome: Outcome, action: str) -> Outcome:
        """Has the approver decide on a held change. The question and the answer go into the transcript."""
        if outcome.state != "held" or self._approver is None:
            return outcome
        patch = (await self.workspace.diff_of(outcome.id)).patch
        if len(patch) > _PATCH_CHARACTERS_MAX:
            patch = f"{patch[:_PATCH_CHARACTERS_MAX]}\n[`verisim show {outcome.id}` has the rest]"
        call = ToolCall(id=outcome.id, function="verisim_commit", arguments={"change": outcome.id, "action": action})
        view = ToolCallView(call=ToolCallContent(format="text", content=f"{action}\n\n{patch}"))
        approval = await call_approver(self._approver, question(outcome), call, view, [])
        if approval.decision == "escalate":
            return outcome
        objection = None if approval.decision == "approve" else approval.explanation or ""
        outcome = await in_thread(decide, self.workspace.sync, outcome, objection)
        if approval.decision == "terminate":
            raise TerminateSampleError("The approver of a held change asked to terminate the sample.")
        return outcome

    def _close(self) -> None:
        try:
            self.workspace.sync.end()
        finally:
            if self._temporary is not None:
                self._temporary.cleanup()


def _check_user(user: str | None) -> None:
    if user is None or user == str(os.geteuid()):
        return
    try:
        is_current = pwd.getpwnam(user).pw_uid == os.geteuid()
    except KeyError:
        is_current = False
    if not is_current:
        raise SandboxUserUnsupportedError(f"Verisim runs commands only as the current user, and not as {user!r}.")
