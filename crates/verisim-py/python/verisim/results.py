"""What calls return. The fields are those of the command line's JSON."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from .errors import FILE_ERRORS, CommandError, FileActionError, NotCommittedError

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Verdict = Literal["safe", "held", "unsafe"]
FileError = Literal[
    "not_found",
    "is_directory",
    "not_directory",
    "denied",
    "not_text",
    "too_large",
    "no_match",
    "several_matches",
    "other",
]
_Result = TypeVar("_Result", bound="DataclassInstance")


@dataclass(frozen=True, kw_only=True)
class Effect:
    """What an action does to one path. For `connect`, the path is `HOST:PORT`."""

    kind: str
    path: str
    moved_from: str | None = None
    irreversible: bool = False


@dataclass(frozen=True, kw_only=True)
class Finding:
    """A rule's objection or, if its severity is safe, a remark. It is worded for the agent."""

    rule: str
    severity: Verdict
    message: str
    paths: list[str]


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What came of an action, an approval or an undo."""

    id: str
    verdict: Verdict
    committed: bool
    state: str
    exit_code: int | None
    stdout: str
    stderr: str
    output_truncated: bool
    effects: list[Effect]
    findings: list[Finding]
    file_error: FileError | None = None
    set_aside: str | None = None
    """The id of the held change that has a side effect of this one."""
    stdout_bytes: bytes = field(default=b"", repr=False)
    stderr_bytes: bytes = field(default=b"", repr=False)

    def check(self) -> Outcome:
        """Raises the `OutcomeError` that fits, unless the action has succeeded and is committed, kept or in a fork."""
        if self.state not in ("committed", "kept", "forked"):
            raise NotCommittedError(self.explain(), self)
        if self.file_error is not None:
            raise FILE_ERRORS.get(self.file_error, FileActionError)(self.stderr.strip(), self)
        if self.exit_code:
            raise CommandError(f"exit code {self.exit_code}: {self.stderr.strip()}", self)
        return self

    def explain(self) -> str:
        """What became of the change and why, worded for the agent."""
        state = self.state.replace("_", " ")
        if self.state not in ("committed", "undone"):
            state += ", so nothing was changed"
        lines = [f"verisim: {state} (change {self.id})"]
        lines += [f"  {finding.rule}: {finding.message}" for finding in self.findings]
        return "\n".join(lines)


@dataclass(frozen=True, kw_only=True)
class Chunk:
    """A piece of a running command's output. It may end in the middle of a line or a character."""

    stream: Literal["stdout", "stderr"]
    data: bytes


@dataclass(frozen=True, kw_only=True)
class Process:
    """A background process, and the id of the change whose command started it, once that has ended."""

    pid: int
    command: str
    started_by: str | None


@dataclass(frozen=True, kw_only=True)
class Diff:
    """The net effects of some changes. It is not `complete` if one of them has been pruned."""

    effects: list[Effect]
    losses: list[str]
    complete: bool
    patch: str = field(repr=False)
    """In git's format."""


@dataclass(frozen=True, kw_only=True)
class Step:
    """One step of a plan, and who vouches for its effects."""

    command: str
    source: Literal["model", "locator", "oracle"]
    effects: list[Effect]
    findings: list[Finding] = field(default_factory=list)
    exit_code: int | None = None
    stdout: str = ""
    stderr: str = ""


@dataclass(frozen=True, kw_only=True)
class PlanOutcome:
    """What came of previewing or running a plan."""

    id: str
    verdict: Verdict | Literal["unverified"]
    committed: bool
    oracle_calls: int
    steps: list[Step]
    findings: list[Finding]


@dataclass(frozen=True, kw_only=True)
class Contract:
    """What one contract found."""

    name: str
    passed: bool
    message: str
    paths: list[str] = field(default_factory=list)
    tests: list[str] = field(default_factory=list)
    output: str = ""


@dataclass(frozen=True, kw_only=True)
class Verification:
    """Whether the work did the task, and whether it is in the tree."""

    id: str
    verified: bool
    committed: bool
    verdict: Verdict
    state: str
    contracts: list[Contract]
    effects: list[Effect]
    findings: list[Finding]


@dataclass(frozen=True, kw_only=True)
class Record:
    """One change in the history. Its time is in seconds since 1970."""

    id: str
    time: int
    actor: str
    task: str | None
    action: str
    command: str
    verdict: Verdict
    state: str
    effects: list[Effect]
    findings: list[Finding]


@dataclass(frozen=True, kw_only=True)
class Loss:
    """Something of the user's that the change `id` displaced, and that is kept."""

    id: str
    path: str
    time: int


@dataclass(frozen=True, kw_only=True)
class Expiring:
    """The kept versions of one change, which may be removed from `time` on."""

    id: str
    paths: list[str]
    time: int


@dataclass(frozen=True, kw_only=True)
class Dismissed:
    """How many versions have gone, and the uncommitted changes that have their own copy of those files."""

    versions: int
    uncommitted: list[str]


@dataclass(frozen=True, kw_only=True)
class Overview:
    """What needs the user in a workspace."""

    held: list[Record]
    losses: list[Loss]
    expiring: list[Expiring]
    marks: list[str]


_LISTS: dict[str, type[Any]] = {
    "effects": Effect,
    "findings": Finding,
    "steps": Step,
    "contracts": Contract,
    "held": Record,
    "losses": Loss,
    "expiring": Expiring,
}


def build(kind: type[_Result], data: dict[str, Any]) -> _Result:
    data = {**data, "moved_from": data.get("from")}
    values = {one.name: data[one.name] for one in fields(kind) if one.name in data}
    for name in values.keys() & _LISTS.keys():
        values[name] = [build(_LISTS[name], item) for item in values[name]]
    make: Any = kind
    result: _Result = make(**values)
    return result


def parse(kind: type[_Result], text: str) -> _Result:
    return build(kind, json.loads(text))


def parse_outcome(native: tuple[str, bytes, bytes]) -> Outcome:
    text, stdout, stderr = native
    data = json.loads(text)
    data.update(stdout_bytes=stdout, stderr_bytes=stderr)
    return build(Outcome, data)


def parse_diff(native: tuple[str, str]) -> Diff:
    text, patch = native
    return build(Diff, {**json.loads(text), "patch": patch})
