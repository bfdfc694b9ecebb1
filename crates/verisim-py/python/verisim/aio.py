"""The same workspace, calls and forks for asyncio.

Cancelling a task stops the one command that it awaits. `CancelledError` is raised once that has ended, and nothing of
it commits, unless it was just ending. What cannot be stopped halfway, such as `approve`, is finished first.
"""

from __future__ import annotations

import asyncio
import functools
from collections.abc import AsyncIterator, Callable, Coroutine
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar, final

from ._interrupts import in_thread
from .actions import Actions
from .call import Call
from .fork import Fork
from .results import Chunk, Outcome
from .tools import Tool
from .workspace import Workspace

_P = ParamSpec("_P")
_T = TypeVar("_T")
_U = TypeVar("_U")


def _returning(
    wrap: Callable[[_T], _U], method: Callable[Concatenate[Any, _P], _T]
) -> Callable[Concatenate[Any, _P], Coroutine[Any, Any, _U]]:
    """Makes a method of the blocking twin awaitable, with the same parameters, and wraps its result."""

    @functools.wraps(method)
    async def awaitable(self: Any, /, *args: _P.args, **kwargs: _P.kwargs) -> _U:
        return wrap(await in_thread(method, self.sync, *args, **kwargs))

    return awaitable


def _awaitable(method: Callable[Concatenate[Any, _P], _T]) -> Callable[Concatenate[Any, _P], Coroutine[Any, Any, _T]]:
    return _returning(lambda result: result, method)


@final
class AsyncCall:
    """A `Call` to await. Cancelling `read`, `write` or `wait` kills the command, so poll with their `timeout`."""

    def __init__(self, sync: Call) -> None:
        self.sync = sync

    async def __aenter__(self) -> AsyncCall:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def __aiter__(self) -> AsyncIterator[Chunk]:
        while chunk := await self.read():
            yield chunk

    async def read(self, timeout: float | None = None) -> Chunk | None:
        return await self._block(lambda: self.sync.read(timeout))

    async def write(self, data: str | bytes) -> None:
        await self._block(lambda: self.sync.write(data))

    async def wait(self, timeout: float | None = None) -> Outcome:
        return await self._block(lambda: self.sync.wait(timeout))

    close_input = _awaitable(Call.close_input)
    resize = _awaitable(Call.resize)
    signal = _awaitable(Call.signal)
    interrupt = _awaitable(Call.interrupt)
    kill = _awaitable(Call.kill)
    close = _awaitable(Call.close)

    async def _block(self, work: Callable[[], _T]) -> _T:
        try:
            return await in_thread(work)
        except asyncio.CancelledError:
            # The work may have been over already, and then nothing has killed the command.
            await self.close()
            raise


class AsyncActions:
    """`Actions` to await."""

    exec = _awaitable(Actions.exec)
    start = _returning(AsyncCall, Actions.start)
    read = _awaitable(Actions.read)
    read_bytes = _awaitable(Actions.read_bytes)
    read_text = _awaitable(Actions.read_text)
    write = _awaitable(Actions.write)
    edit = _awaitable(Actions.edit)
    delete = _awaitable(Actions.delete)


@final
class AsyncFork(AsyncActions):
    """A `Fork` to await."""

    def __init__(self, sync: Fork) -> None:
        self.sync = sync

    async def __aenter__(self) -> AsyncFork:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.discard()

    verify = _awaitable(Fork.verify)
    diff = _awaitable(Fork.diff)
    commit = _awaitable(Fork.commit)
    discard = _awaitable(Fork.discard)


@final
class AsyncWorkspace(AsyncActions):
    """A `Workspace` to await. Leaving an `async with` block ends the task."""

    def __init__(self, sync: Workspace) -> None:
        self.sync = sync

    async def __aenter__(self) -> AsyncWorkspace:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.end()

    @property
    def root(self) -> Path:
        return self.sync.root

    def tools(self) -> list[Tool]:
        """Await `call_async` of each."""
        return self.sync.tools()

    fork = _returning(AsyncFork, Workspace.fork)
    preview = _awaitable(Workspace.preview)
    run = _awaitable(Workspace.run)
    record = _awaitable(Workspace.record)
    verify = _awaitable(Workspace.verify)
    history = _awaitable(Workspace.history)
    find = _awaitable(Workspace.find)
    diff = _awaitable(Workspace.diff)
    diff_of = _awaitable(Workspace.diff_of)
    wait_for_decision = _awaitable(Workspace.wait_for_decision)
    processes = _awaitable(Workspace.processes)
    process_output = _awaitable(Workspace.process_output)
    stop_processes = _awaitable(Workspace.stop_processes)
    end = _awaitable(Workspace.end)
    approve = _awaitable(Workspace.approve)
    discard = _awaitable(Workspace.discard)
    undo = _awaitable(Workspace.undo)
    status = _awaitable(Workspace.status)
    restore = _awaitable(Workspace.restore)
    mark = _awaitable(Workspace.mark)
    rewind = _awaitable(Workspace.rewind)
    dismiss = _awaitable(Workspace.dismiss)
    dismiss_path = _awaitable(Workspace.dismiss_path)
    allow = _awaitable(Workspace.allow)
    allow_push = _awaitable(Workspace.allow_push)
    revoke = _awaitable(Workspace.revoke)
    reopen = _awaitable(Workspace.reopen)
