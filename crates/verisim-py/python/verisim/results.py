"""What calls return. The fields are those of the command line's JSON."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal, TypeVar

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Verdict = Literal["safe", "held", "unsafe"]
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
    stdout_bytes: bytes = field(default=b"", repr=False)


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
