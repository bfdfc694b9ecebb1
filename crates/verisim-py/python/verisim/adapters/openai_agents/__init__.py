"""A sandbox client for the OpenAI Agents SDK, and capabilities that make each held change an approval."""

from .approvals import VerisimFilesystem, VerisimShell
from .client import VerisimSandboxClient
from .session import VerisimSessionState

__all__ = ["VerisimFilesystem", "VerisimSandboxClient", "VerisimSessionState", "VerisimShell"]
