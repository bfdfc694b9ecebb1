"""A directory in which an agent works on one task, behind the gate."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, final

from . import _native
from .results import Dismissed, Outcome, Overview, PlanOutcome, Record, Verification, build

AnyPath = str | PathLike[str]


@dataclass(frozen=True)
class Tool:
    """A tool to offer a model. `schema` is the JSON Schema of its input."""

    name: str
    description: str
    schema: dict[str, Any]
    _workspace: _native.Workspace = field(repr=False)

    def __call__(self, arguments: str | Mapping[str, Any]) -> str:
        """Returns JSON for the model, which also says if the call was refused or malformed."""
        text = arguments if isinstance(arguments, str) else json.dumps({**arguments})
        return self._workspace.answer(self.name, text.encode(errors="backslashreplace").decode())


@final
class Workspace:
    """The nearest directory at or above `directory` with `.verisim` or `.git`, or else `directory` itself.

    Calls release the GIL and may be made from any thread. Ctrl-C interrupts one on the main thread, and `end`
    those on any other. Nothing of it commits then, unless its command was just ending; `history` tells.
    `environment` replaces the process's own, for finding the home and state directories too.
    Commands of a named `task` share their directory, variables and budgets. Leaving a `with` block ends the task.
    """

    def __init__(
        self,
        directory: AnyPath = ".",
        *,
        task: str | None = None,
        policy: AnyPath | None = None,
        goal: AnyPath | None = None,
        state: AnyPath | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        variables = None if environment is None else dict(environment)
        self._native = _native.Workspace(directory, task, [policy, goal, state], variables)

    def __enter__(self) -> Workspace:
        return self

    def __exit__(self, *_: object) -> None:
        self.end()

    @property
    def root(self) -> Path:
        return self._native.root()

    def tools(self) -> list[Tool]:
        """The tools for an agent. None of them can approve or grant anything."""
        return [Tool(name, text, json.loads(schema), self._native) for name, text, schema in _native.tool_definitions()]

    def exec(
        self,
        command: str | Sequence[str],
        *,
        input: str | bytes = b"",
        timeout: float | None = None,
        dry_run: bool = False,
    ) -> Outcome:
        """Runs a bash script, or a program with its arguments, and commits its effects if they are safe."""
        return _outcome(*self._native.exec(_command(command), _bytes(input), timeout, dry_run))

    def read(self, path: AnyPath) -> Outcome:
        """The file's content becomes the standard output. A file action that fails has exit code 1.

        Past 8 MiB the middle is missing, and `output_truncated` is set.
        """
        return _outcome(*self._native.read(path))

    def write(self, path: AnyPath, content: str | bytes) -> Outcome:
        return _outcome(*self._native.write(path, _bytes(content)))

    def edit(self, path: AnyPath, old: str, new: str) -> Outcome:
        """Replaces `old`, which must occur exactly once."""
        return _outcome(*self._native.edit(path, old, new))

    def delete(self, path: AnyPath) -> Outcome:
        return _outcome(*self._native.delete(path))

    def preview(self, steps: Sequence[str], *, rho: float = 0) -> PlanOutcome:
        """Says what a plan would do. With chance `rho`, a step is executed even where that is not needed."""
        return build(PlanOutcome, json.loads(self._native.preview(_steps(steps), rho)))

    def run(self, steps: Sequence[str]) -> PlanOutcome:
        """Runs a plan all or nothing."""
        return build(PlanOutcome, json.loads(self._native.run(_steps(steps))))

    def record(self, agent: str | Sequence[str], *, timeout: float | None = None, resume: bool = False) -> Verification:
        """Runs a whole agent on one stage, and commits its work only if the goal's contracts hold."""
        return build(Verification, json.loads(self._native.record(_command(agent), timeout, resume)))

    def verify(self, *, base: str | None = None) -> Verification:
        """Judges all that this task has committed, or all that differs from the git commit `base`."""
        return build(Verification, json.loads(self._native.verify(base)))

    def history(self, count: int = 30) -> list[Record]:
        """Newest first."""
        if count < 0:
            raise ValueError("count cannot be negative")
        return [build(Record, record) for record in json.loads(self._native.history(count))]

    def approve(self, id: str) -> Outcome:
        """Commits a held change. This and all below but `end` are a person's powers: never offer them to the agent."""
        return _outcome(self._native.approve(id))

    def discard(self, id: str) -> Outcome:
        return _outcome(self._native.discard(id))

    def undo(self, id: str | None = None, *, merge: bool = False) -> Outcome:
        """Reverses that change, or the newest that is neither an undo nor undone. With `merge`, later edits stay."""
        return _outcome(self._native.undo(id, merge))

    def status(self) -> Overview:
        """What needs the user. Show it to a person: it counts as notice of the kept versions that will expire."""
        return build(Overview, json.loads(self._native.status()))

    def restore(self, path: AnyPath, id: str | None = None, *, to: AnyPath | None = None) -> Outcome:
        """Puts back the version that change `id` displaced, or else that of the newest loss."""
        return _outcome(self._native.restore(path, id, to))

    def mark(self, name: str) -> None:
        """Names this moment, to rewind to."""
        self._native.mark(name)

    def rewind(self, point: str, *, merge: bool = False) -> Outcome:
        """Reverses every change since the mark `point`, or from the change with that id on, as one."""
        return _outcome(self._native.rewind(point, merge))

    def dismiss(self, id: str) -> Dismissed:
        """Removes for good the versions that a change displaced."""
        return build(Dismissed, json.loads(self._native.dismiss(id)))

    def dismiss_path(self, path: AnyPath) -> Dismissed:
        """The same for every stored version of a path."""
        return build(Dismissed, json.loads(self._native.dismiss_path(path)))

    def allow(self, host: str, *, trusted: bool = False) -> None:
        """Grants the task `host`, such as `*.example.com:443`; if `trusted`, even after it has read a secret."""
        self._native.allow(host, trusted)

    def end(self) -> None:
        """Interrupts the calls that are running, stops the task's background processes and closes its ledger."""
        self._native.end()


def _outcome(text: str, stdout: bytes = b"") -> Outcome:
    return build(Outcome, {**json.loads(text), "stdout_bytes": stdout})


def _command(command: str | Sequence[str]) -> str | Sequence[str]:
    if not (isinstance(command, Sequence) and all(isinstance(part, str) for part in command)):
        raise TypeError("a command is a str, or a list of str")
    return command


def _steps(steps: Sequence[str]) -> Sequence[str]:
    # A type checker takes a str for a sequence of str.
    if isinstance(steps, str):
        raise TypeError("steps is a list of commands; write [command]")
    return steps


def _bytes(content: str | bytes) -> bytes:
    return content.encode() if isinstance(content, str) else content
