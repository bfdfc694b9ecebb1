"""An outcome as the exit code and the two streams that frameworks know, and as a question for a person."""

from __future__ import annotations

import signal
from dataclasses import dataclass, replace

from ..errors import ConflictError, UnavailableError
from ..results import Finding, Outcome
from ..workspace import Workspace

# As `verisim exec` exits.
_REFUSED = 120
_EXIT_CODES = {"held": 121, "timed_out": 124, "conflict": 125, "interrupted": 128 + signal.SIGINT}


@dataclass(frozen=True)
class Report:
    """`notice` is what the gate has to say. It is empty, or ends with a newline."""

    exit_code: int
    notice: str
    outcome: Outcome

    @property
    def stderr(self) -> str:
        return self.notice + self.outcome.stderr


def report(outcome: Outcome) -> Report:
    if not outcome.committed:
        return Report(_EXIT_CODES.get(outcome.state, _REFUSED), outcome.explain() + "\n", outcome)
    exit_code = outcome.exit_code or 0
    # A remark often explains a failure, such as a refused host. Frameworks parse the output of a success.
    if outcome.findings and (exit_code or outcome.set_aside):
        return Report(exit_code, outcome.explain() + "\n", outcome)
    return Report(exit_code, "", outcome)


def question(outcome: Outcome) -> str:
    """What a person needs to decide on a held change."""
    lines = [f"Commit change {outcome.id}? It has run on a stage, and is held."]
    lines += [f"  {finding.rule}: {finding.message}" for finding in outcome.findings]
    return "\n".join(lines)


def as_committed(held: Outcome) -> Outcome:
    return replace(held, committed=True, state="committed", findings=[])


def commit(workspace: Workspace, id: str) -> str | None:
    """Commits a change that a person has approved. Returns why not, for the model, if it cannot."""
    try:
        approval = workspace.approve(id)
    except (ConflictError, UnavailableError) as error:
        # The person may have used `verisim approve` as well, or the framework may be trying this step again.
        if workspace.find(id).state == "committed":
            return None
        return f"verisim: approved, but nothing was changed (change {id}): {error}"
    return None if approval.committed else approval.explain()


def drop(workspace: Workspace, id: str) -> None:
    """Discards a change that a person has rejected, unless it waits no longer."""
    try:
        workspace.discard(id)
    except UnavailableError:
        pass


def decide(workspace: Workspace, held: Outcome, objection: str | None) -> Outcome:
    """Commits `held`, or discards it if the person has an `objection`. The outcome has the command's own output."""
    if objection is not None:
        drop(workspace, held.id)
        state, reason = "discarded", f"A person rejected this change. {objection}".strip()
    elif problem := commit(workspace, held.id):
        state, reason = "conflict", problem
    else:
        return as_committed(held)
    return replace(held, state=state, findings=[Finding(rule="review", severity="held", message=reason, paths=[])])
