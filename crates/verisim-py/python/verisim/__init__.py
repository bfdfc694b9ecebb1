"""Hand a real computer to an AI agent without trusting it."""

from .errors import (
    ConflictError,
    GoalError,
    InputError,
    PolicyError,
    SandboxError,
    StorageError,
    UnavailableError,
    VerisimError,
)
from .results import (
    Contract,
    Dismissed,
    Effect,
    Expiring,
    Finding,
    Loss,
    Outcome,
    Overview,
    PlanOutcome,
    Record,
    Step,
    Verification,
)
from .workspace import Tool, Workspace

__all__ = [
    "ConflictError",
    "Contract",
    "Dismissed",
    "Effect",
    "Expiring",
    "Finding",
    "GoalError",
    "InputError",
    "Loss",
    "Outcome",
    "Overview",
    "PlanOutcome",
    "PolicyError",
    "Record",
    "SandboxError",
    "Step",
    "StorageError",
    "Tool",
    "UnavailableError",
    "Verification",
    "VerisimError",
    "Workspace",
]
