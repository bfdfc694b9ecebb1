"""The commands and file actions that a workspace and its forks have in common."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike, fspath

from . import _native
from ._interrupts import with_signals
from .call import Call
from .errors import NotTextError, TooLargeError
from .results import Outcome, parse_outcome

AnyPath = str | PathLike[str]
Command = str | Sequence[str]

_READ_BYTES_MAX = 1 << 30


class Actions:
    """Each action runs once on a stage, and commits if the gate finds it safe."""

    _inner: _native.Workspace | _native.Fork

    def exec(
        self,
        command: Command,
        *,
        input: str | bytes = b"",
        timeout: float | None = None,
        env: Mapping[str, str] | None = None,
        cwd: AnyPath | None = None,
        carry: bool = True,
        output_limit: int | None = None,
        keep: bool = False,
        dry_run: bool = False,
    ) -> Outcome:
        """Runs a bash script, or a program with its arguments, and commits its effects if they are safe.

        `env` and `cwd` are this call's. Without `carry` it neither takes the task's directory and variables nor
        leaves any. Of each stream `output_limit` bytes are kept, by default 8 MiB. With `keep` the change is judged
        and waits for `approve`; with `dry_run` it is judged and dropped.
        """
        action = _prepare(command, timeout, env, cwd, carry, output_limit, keep)
        action.input(_bytes(input))
        if dry_run:
            action.dry_run()
        return self._run(action)

    def start(
        self,
        command: Command,
        *,
        open_input: bool = False,
        terminal: tuple[int, int] | None = None,
        timeout: float | None = None,
        env: Mapping[str, str] | None = None,
        cwd: AnyPath | None = None,
        carry: bool = True,
        output_limit: int | None = None,
        keep: bool = False,
    ) -> Call:
        """As `exec`, but returns while the command runs.

        With `open_input`, or a `terminal` of so many rows and columns, it reads what `Call.write` gives it.
        """
        action = _prepare(command, timeout, env, cwd, carry, output_limit, keep)
        if open_input:
            action.open_input()
        if terminal is not None:
            action.terminal(*terminal)
        return Call(self._inner.start(action))

    def read(self, path: AnyPath) -> Outcome:
        """The file's content becomes the standard output. A file action that fails has exit code 1.

        Past 8 MiB the middle is missing, and `output_truncated` is set. `read_bytes` never leaves anything out.
        """
        return self._run(_native.Action.read(path))

    def read_bytes(self, path: AnyPath, *, limit: int = _READ_BYTES_MAX) -> bytes:
        """The whole file, or an `OutcomeError`. `limit` is in bytes, by default 1 GiB."""
        return self._read_whole(path, limit).stdout_bytes

    def read_text(self, path: AnyPath, *, limit: int = _READ_BYTES_MAX) -> str:
        """As `read_bytes`, for UTF-8. Line endings stay as they are."""
        outcome = self._read_whole(path, limit)
        try:
            return outcome.stdout_bytes.decode()
        except UnicodeDecodeError as error:
            message = f"{fspath(path)} is not UTF-8 text; use read_bytes"
            raise NotTextError(message, replace(outcome, file_error="not_text")) from error

    def write(self, path: AnyPath, content: str | bytes) -> Outcome:
        """Creates or overwrites a file, and makes the directories above it."""
        return self._run(_native.Action.write(path, _bytes(content)))

    def edit(self, path: AnyPath, old: str, new: str) -> Outcome:
        """Replaces `old`, which must occur exactly once."""
        return self._run(_native.Action.edit(path, old, new))

    def delete(self, path: AnyPath) -> Outcome:
        """Deletes a file, or a directory with all that is in it."""
        return self._run(_native.Action.delete(path))

    def _read_whole(self, path: AnyPath, limit: int) -> Outcome:
        action = _native.Action.read(path)
        action.output_limit(_size(limit))
        outcome = self._run(action).check()
        if outcome.output_truncated:
            message = f"{fspath(path)} has over {limit} bytes; raise `limit`"
            raise TooLargeError(message, replace(outcome, file_error="too_large"))
        return outcome

    def _run(self, action: _native.Action) -> Outcome:
        return parse_outcome(with_signals(lambda signals: self._inner.run(action, signals)))


def command_action(command: Command, timeout: float | None) -> _native.Action:
    if isinstance(command, str):
        action = _native.Action.shell(command)
    elif isinstance(command, Sequence) and all(isinstance(part, str) for part in command):
        action = _native.Action.program(command)
    else:
        raise TypeError("a command is a str, or a list of str")
    if timeout is not None:
        action.timeout(timeout)
    return action


def _prepare(
    command: Command,
    timeout: float | None,
    env: Mapping[str, str] | None,
    cwd: AnyPath | None,
    carry: bool,
    output_limit: int | None,
    keep: bool,
) -> _native.Action:
    action = command_action(command, timeout)
    for name, value in (env or {}).items():
        action.env(name, value)
    if cwd is not None:
        action.in_directory(cwd)
    if not carry:
        action.without_carrying()
    if output_limit is not None:
        action.output_limit(_size(output_limit))
    if keep:
        action.keep()
    return action


def _size(limit: int) -> int:
    if limit < 0:
        raise ValueError("a limit is a number of bytes, from 0")
    return limit


def _bytes(content: str | bytes) -> bytes:
    if isinstance(content, str):
        return content.encode()
    # `bytes` would take a number for a length.
    return content if isinstance(content, bytes) else bytes(memoryview(content))
