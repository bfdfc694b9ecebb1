"""A directory in which an agent works on one task, behind the gate."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from os import fspath
from pathlib import Path
from typing import Any, final

from . import _native
from ._interrupts import with_signals
from .actions import Actions, AnyPath, Command, command_action
from .fork import Fork
from .results import (
    Diff,
    Dismissed,
    Outcome,
    Overview,
    PlanOutcome,
    Process,
    Record,
    Verification,
    build,
    parse,
    parse_diff,
    parse_outcome,
)
from .tools import Tool


@final
class Workspace(Actions):
    """The nearest directory at or above `directory` with `.verisim` or `.git`, or else `directory` itself.

    With `exact_root` it is always `directory`. `policy` is a file, or a dict with the same keys.
    `environment` replaces the process's own, for finding the home and state directories too.
    Commands of a named `task` share their directory, variables and budgets. Leaving a `with` block ends the task.

    Calls release the GIL and may be made from any thread. Ctrl-C interrupts one on the main thread, and `end`
    those on any other. Nothing of it commits then, unless its command was just ending; `history` tells.
    """

    _inner: _native.Workspace

    def __init__(
        self,
        directory: AnyPath = ".",
        *,
        task: str | None = None,
        exact_root: bool = False,
        policy: AnyPath | Mapping[str, Any] | None = None,
        goal: AnyPath | None = None,
        state: AnyPath | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        builder = _native.Builder(directory)
        if task is not None:
            builder.task(task)
        if exact_root:
            builder.exact_root()
        if isinstance(policy, Mapping):
            builder.policy(json.dumps(policy, ensure_ascii=False, default=_plain))
        elif policy is not None:
            builder.policy_file(policy)
        if goal is not None:
            builder.goal_file(goal)
        if state is not None:
            builder.state_directory(state)
        if environment is not None:
            builder.environment(dict(environment))
        self._inner = builder.open()

    def __enter__(self) -> Workspace:
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    @property
    def root(self) -> Path:
        return self._inner.root()

    def tools(self) -> list[Tool]:
        """The tools for an agent. None of them can approve or grant anything."""
        return [Tool(name, text, json.loads(schema), self._inner) for name, text, schema in _native.tool_definitions()]

    def fork(self) -> Fork:
        """Begins a candidate, which costs only what it changes."""
        return Fork(self._inner.fork())

    def preview(self, steps: Sequence[str], *, rho: float = 0, keep: bool = False) -> PlanOutcome:
        """Says what a plan would do. With chance `rho`, a step is executed even where that is not needed.

        With `keep` every step is executed, and the change waits for `approve`.
        """
        plan = _steps(steps)
        return parse(PlanOutcome, with_signals(lambda signals: self._inner.preview(plan, rho, keep, signals)))

    def run(self, steps: Sequence[str]) -> PlanOutcome:
        """Runs a plan all or nothing."""
        plan = _steps(steps)
        return parse(PlanOutcome, with_signals(lambda signals: self._inner.run_plan(plan, signals)))

    def record(self, agent: Command, *, timeout: float | None = None, resume: bool = False) -> Verification:
        """Runs a whole agent on one stage, and commits its work only if the goal's contracts hold."""
        action = command_action(agent, timeout)
        return parse(Verification, with_signals(lambda signals: self._inner.record(action, resume, signals)))

    def verify(self, *, base: str | None = None) -> Verification:
        """Judges all that this task has committed, or all that differs from the git commit `base`."""
        return parse(Verification, self._inner.verify(base))

    def history(self, count: int = 30) -> list[Record]:
        """Newest first."""
        if count < 0:
            raise ValueError("count cannot be negative")
        return [build(Record, record) for record in json.loads(self._inner.history(count))]

    def find(self, id: str) -> Record:
        """One change, as it stands now."""
        return parse(Record, self._inner.find(id))

    def diff(self, since: str | None = None) -> Diff:
        """All that the task has committed, or all since that mark or change."""
        return parse_diff(self._inner.diff(since))

    def diff_of(self, id: str) -> Diff:
        """One change, whether it is committed, held or kept."""
        return parse_diff(self._inner.diff_of(id))

    def wait_for_decision(self, id: str, *, timeout: float | None = None) -> str:
        """Waits until a person approves or discards a change, from any process, and returns its state.

        After `timeout` seconds that is still `held` or `kept`.
        """
        state: str = json.loads(with_signals(lambda signals: self._inner.wait_for_decision(id, timeout, signals)))
        return state

    def processes(self) -> list[Process]:
        """The task's background processes."""
        return [build(Process, process) for process in json.loads(self._inner.processes())]

    def process_output(self, id: str, offset: int = 0) -> tuple[bytes, int]:
        """What the background processes of change `id` have printed from `offset` on, and the next offset."""
        if offset < 0:
            raise ValueError("offset cannot be negative")
        return self._inner.process_output(id, offset)

    def stop_processes(self, id: str) -> int:
        """Stops the background processes that change `id` started, and returns how many there were."""
        return self._inner.stop_processes(id)

    def end(self) -> None:
        """Interrupts the calls that are running, stops the task's background processes and closes its ledger."""
        self._inner.end()

    def approve(self, id: str) -> Outcome:
        """Commits a held or kept change. This and all below are a person's powers: never offer them to the agent."""
        return parse_outcome(self._inner.approve(id))

    def discard(self, id: str) -> Outcome:
        return parse_outcome(self._inner.discard(id))

    def undo(self, id: str | None = None, *, merge: bool = False) -> Outcome:
        """Reverses that change, or the newest that is neither an undo nor undone. With `merge`, later edits stay."""
        return parse_outcome(self._inner.undo(id, merge))

    def status(self) -> Overview:
        """What needs the user. Show it to a person: it counts as notice of the kept versions that will expire."""
        return parse(Overview, self._inner.status())

    def restore(self, path: AnyPath, id: str | None = None, *, to: AnyPath | None = None) -> Outcome:
        """Puts back the version that change `id` displaced, or else that of the newest loss."""
        return parse_outcome(self._inner.restore(path, id, to))

    def mark(self, name: str) -> None:
        """Names this moment, to rewind to."""
        self._inner.mark(name)

    def rewind(self, point: str, *, merge: bool = False) -> Outcome:
        """Reverses every change since the mark `point`, or from the change with that id on, as one."""
        return parse_outcome(self._inner.rewind(point, merge))

    def dismiss(self, id: str) -> Dismissed:
        """Removes for good the versions that a change displaced."""
        return parse(Dismissed, self._inner.dismiss(id))

    def dismiss_path(self, path: AnyPath) -> Dismissed:
        """The same for every stored version of a path."""
        return parse(Dismissed, self._inner.dismiss_path(path))

    def allow(self, host: str, *, trusted: bool = False, read_only: bool = False) -> None:
        """Grants the task `host`, such as `*.example.com:443`.

        If `trusted`, that holds even after it has read a secret. If `read_only`, it may only GET, HEAD and fetch.
        """
        self._inner.allow(host, trusted, read_only)

    def allow_push(self, id: str) -> str:
        """Lets the push through that was refused under `id`, when it is tried again. Returns what is granted."""
        return self._inner.allow_push(id)

    def revoke(self, host: str) -> None:
        """Takes back what `allow` granted."""
        self._inner.revoke(host)

    def reopen(self) -> None:
        """Opens the network again, after the reading of a secret has closed it."""
        self._inner.reopen()


def _steps(steps: Sequence[str]) -> Sequence[str]:
    # A type checker takes a str for a sequence of str.
    if isinstance(steps, str):
        raise TypeError("steps is a list of commands; write [command]")
    return steps


def _plain(value: Any) -> object:
    """For what a policy may hold and JSON cannot: paths, and mappings other than a dict."""
    return dict(value) if isinstance(value, Mapping) else fspath(value)
