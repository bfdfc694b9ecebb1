"""Why Verisim could not do its job. Nothing has changed then. A change that the gate stops is no error.

Only `Outcome.check`, `read_text` and `read_bytes` turn an outcome into an exception, which is an `OutcomeError`.
"""

from __future__ import annotations

import errno
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .results import Outcome


class VerisimError(Exception):
    """The message gives the cause and the remedy."""


class PolicyError(VerisimError):
    """A policy cannot be used."""


class GoalError(VerisimError):
    """There is no goal, or it cannot be used."""


class InputError(VerisimError, ValueError):
    """The directory cannot be a workspace, or an argument is unusable."""


class SandboxError(VerisimError):
    """The kernel refused to build the sandbox."""


class ConflictError(VerisimError):
    """Somebody else has changed a path that the change touches."""


class UnavailableError(VerisimError):
    """There is no such change, or it is not in a state that allows this."""


class StorageError(VerisimError):
    """A file or database could not be read or written."""


class OutcomeError(VerisimError):
    """An action did not succeed, and `outcome` has the whole story."""

    def __init__(self, message: str, outcome: Outcome) -> None:
        super().__init__(message)
        self.outcome = outcome

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.args[0], self.outcome)


class NotCommittedError(OutcomeError):
    """The action was held, refused, timed out or interrupted, or met a conflict."""


class CommandError(OutcomeError):
    """A command failed. What it did until then has committed."""


class FileActionError(OutcomeError, OSError):
    """A file action failed. Where Python has an exception for the reason, the subclass is one of those too."""

    _errno: int | None = None

    def __init__(self, message: str, outcome: Outcome) -> None:
        super().__init__(message, outcome)
        self.errno = self._errno
        self.strerror = message

    def __str__(self) -> str:
        return str(self.args[0])


class NotFoundError(FileActionError, FileNotFoundError):
    """There is no such file."""

    _errno = errno.ENOENT


class IsDirectoryError(FileActionError, IsADirectoryError):
    """The path is a directory."""

    _errno = errno.EISDIR


class NotDirectoryError(FileActionError, NotADirectoryError):
    """Something above the path is a file."""

    _errno = errno.ENOTDIR


class DeniedError(FileActionError, PermissionError):
    """The file's mode or the sandbox forbids it."""

    _errno = errno.EACCES


class NotTextError(FileActionError):
    """The content is not UTF-8."""


class TooLargeError(FileActionError):
    """The file is larger than the limit."""

    _errno = errno.EFBIG


class NoMatchError(FileActionError):
    """The text to replace is not in the file."""


class SeveralMatchesError(FileActionError):
    """The text to replace occurs more than once."""


FILE_ERRORS: dict[str, type[FileActionError]] = {
    "not_found": NotFoundError,
    "is_directory": IsDirectoryError,
    "not_directory": NotDirectoryError,
    "denied": DeniedError,
    "not_text": NotTextError,
    "too_large": TooLargeError,
    "no_match": NoMatchError,
    "several_matches": SeveralMatchesError,
}
