"""Carries Ctrl-C and the cancelling of an asyncio task to the native call that is blocking.

Either way the call is stopped first, and the exception is raised once it has ended, so that nothing commits after
the caller has moved on.
"""

from __future__ import annotations

import asyncio
import contextvars
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import ParamSpec, TypeVar

from . import _native

_P = ParamSpec("_P")
_T = TypeVar("_T")

# A signal that the kernel gives to another thread does not wake the main one.
_SIGNAL_CHECK_SECONDS = 0.02


class _Cancellation:
    """Joins an asyncio task to the thread that works for it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._cancelled = False
        self._stop: Callable[[], None] | None = None

    def cancel(self) -> None:
        with self._lock:
            self._cancelled = True
            if self._stop is not None:
                self._stop()

    def run(self, work: Callable[[], _T], stop: Callable[[], None]) -> _T:
        with self._lock:
            if self._cancelled:
                stop()
                raise asyncio.CancelledError
            self._stop = stop
        try:
            return work()
        finally:
            with self._lock:
                self._stop = None


_cancellation: contextvars.ContextVar[_Cancellation | None] = contextvars.ContextVar("cancellation", default=None)


def stoppable(work: Callable[[], _T], stop: Callable[[], None]) -> _T:
    """Does `work`, which `stop` brings to an early end."""
    cancellation = _cancellation.get()
    if cancellation is not None:
        return cancellation.run(work, stop)
    if threading.current_thread() is not threading.main_thread():
        return work()

    # Python runs signal handlers on the main thread alone, so that one must not block in native code.
    result: Future[_T] = Future()
    try:
        _start_thread(work, result)
        while not result.done():
            wait([result], _SIGNAL_CHECK_SECONDS)
    except BaseException:
        if not result.cancel():
            stop()
            wait([result])
        raise
    return result.result()


def with_signals(work: Callable[[_native.Signals], _T]) -> _T:
    """Does `work`, which obeys the signals that it is given."""
    signals = _native.Signals()
    # Ctrl-C lets the command say its last words, as in a terminal. Nobody would hear those of a cancelled one.
    stop = signal.SIGINT if _cancellation.get() is None else signal.SIGKILL
    return stoppable(lambda: work(signals), lambda: signals.send(stop))


async def in_thread(work: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
    """Awaits blocking work. It gets a thread of its own, since commands in a pool could wait for each other forever."""
    cancellation = _Cancellation()
    context = contextvars.copy_context()
    context.run(_cancellation.set, cancellation)
    result: Future[_T] = Future()
    ended = asyncio.Event()
    loop = asyncio.get_running_loop()

    def wake(_: object) -> None:
        with suppress(RuntimeError):  # The loop has been closed.
            loop.call_soon_threadsafe(ended.set)

    result.add_done_callback(wake)
    _start_thread(lambda: context.run(work, *args, **kwargs), result)
    try:
        await ended.wait()
    except asyncio.CancelledError:
        cancellation.cancel()
        while not result.done():
            with suppress(asyncio.CancelledError):
                await ended.wait()
        raise
    return result.result()


def _start_thread(work: Callable[[], _T], result: Future[_T]) -> None:
    def run() -> None:
        if not result.set_running_or_notify_cancel():
            return
        try:
            result.set_result(work())
        except BaseException as error:  # noqa: BLE001
            result.set_exception(error)

    threading.Thread(target=run, name="verisim", daemon=True).start()
