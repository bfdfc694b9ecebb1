"""A command that is running."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeVar, final

from . import _native
from ._interrupts import stoppable
from .results import Chunk, Outcome, parse_outcome

_T = TypeVar("_T")


@final
class Call:
    """What `start` returns. Iterate over it for the output, and `wait` for the outcome. Any thread may use it.

    Leaving its `with` block, dropping it, or Ctrl-C while it blocks kills a command that is still running, and then
    nothing of it commits.
    """

    def __init__(self, native: _native.Call) -> None:
        self._inner = native

    def __enter__(self) -> Call:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> Iterator[Chunk]:
        return iter(self.read, None)

    def read(self, timeout: float | None = None) -> Chunk | None:
        """The next output, or `None` at its end. Output that nobody reads blocks the command.

        After `timeout` seconds it raises `TimeoutError`, and the command goes on.
        """
        chunk = self._block(lambda: self._inner.read(timeout))
        if chunk is None:
            return None
        stream, data = chunk
        return Chunk(stream=stream, data=data)

    def write(self, data: str | bytes) -> None:
        """Gives the command input, and blocks while it takes none. It raises `OSError` if the input is closed."""
        content = data.encode() if isinstance(data, str) else data
        self._block(lambda: self._inner.write(content))

    def wait(self, timeout: float | None = None) -> Outcome:
        """Closes the input, and waits until the command has ended and been judged. Unread output does not block it.

        With a `timeout`, which is as for `read`, the input stays open.
        """
        return parse_outcome(self._block(lambda: self._inner.wait(timeout)))

    def close_input(self) -> None:
        self._inner.close_input()

    def resize(self, rows: int, columns: int) -> None:
        self._inner.resize(rows, columns)

    def signal(self, number: int) -> None:
        """`SIGINT`, `SIGTERM`, `SIGHUP` and `SIGQUIT` interrupt the command, and others are only passed on."""
        self._inner.signal(number)

    def interrupt(self) -> None:
        """Acts as Ctrl-C: the command gets two seconds to end, and commits nothing."""
        self._inner.interrupt()

    def kill(self) -> None:
        """Stops the command at once, and commits nothing."""
        self._inner.kill()

    def close(self) -> None:
        """Kills the command if it is still running, and returns when it is gone."""
        self._inner.close()

    def _block(self, work: Callable[[], _T]) -> _T:
        try:
            return stoppable(work, self.kill)
        except KeyboardInterrupt:
            self.close()
            raise
