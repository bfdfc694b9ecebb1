"""One candidate for a task's work."""

from __future__ import annotations

from typing import final

from . import _native
from ._interrupts import with_signals
from .actions import Actions
from .results import Diff, Outcome, Verification, parse, parse_diff, parse_outcome


@final
class Fork(Actions):
    """What `Workspace.fork` returns. Its actions see each other's work, and none of it is real until `commit`.

    Leaving its `with` block, or dropping it, discards what has not been committed.
    """

    _inner: _native.Fork

    def __init__(self, native: _native.Fork) -> None:
        self._inner = native

    def __enter__(self) -> Fork:
        return self

    def __exit__(self, *_: object) -> None:
        self.discard()

    def verify(self) -> Verification:
        """Judges the fork's work by the goal's contracts, and commits nothing."""
        return parse(Verification, with_signals(self._inner.verify))

    def diff(self) -> Diff:
        """All that the fork would change."""
        return parse_diff(self._inner.diff())

    def commit(self) -> Outcome:
        """Has the gate judge the fork's work as one change, which commits if it is safe."""
        return parse_outcome(self._inner.commit())

    def discard(self) -> None:
        """Stops the fork's commands and drops its work. After `commit` it does nothing."""
        self._inner.discard()
