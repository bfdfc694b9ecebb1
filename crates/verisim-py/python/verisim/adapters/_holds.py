"""Runs one of a framework's own tools to its end, and keeps its answer back until a person has decided.

Frameworks ask before a tool runs, and run it anew when they resume. The gate knows only afterwards whether to ask.
So inside `collect_holds` a held change reads as committed, and the tool words the answer that approval would make true.
Whoever collects must not show that answer to the model before all the changes have committed.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ..results import Outcome
from ._report import as_committed

_collected: ContextVar[list[Outcome] | None] = ContextVar("collected", default=None)


@contextmanager
def collect_holds() -> Iterator[list[Outcome]]:
    held: list[Outcome] = []
    token = _collected.set(held)
    try:
        yield held
    finally:
        _collected.reset(token)


def note_hold(outcome: Outcome) -> Outcome:
    """Outside `collect_holds` it changes nothing."""
    held = _collected.get()
    if held is None or outcome.state != "held":
        return outcome
    held.append(outcome)
    return as_committed(outcome)
