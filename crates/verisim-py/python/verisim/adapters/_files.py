"""File operations that frameworks expect and that Verisim has no action for. They run in the sandbox, like all else."""

from __future__ import annotations

import errno
import os
from dataclasses import dataclass

from ..errors import NotCommittedError
from ..results import Outcome

BYTES_MAX = 1 << 30

# A failure ends its message as the C library would, so that `check` can tell the reason.
_SCRIPTS = {
    # `cat` would wait for the writer of a FIFO, and read a device forever.
    "read": '[[ ! -e $1 || -f $1 || -d $1 ]] || { echo "$1: not a regular file" >&2; exit 1; }; cat -- "$1"',
    "stat": 'stat -L --printf "%F\\0%s" -- "$1"',
    "list": 'find -H "$1/" -mindepth 1 -maxdepth 1 -printf "%Y\\0%y\\0%s\\0%f\\0"',
    "make_directory": 'mkdir -p -- "$1"',
    "remove": 'rm -r -- "$1"',
    "exists": "[[ ! -e $1 ]] || echo yes",
    "realpath": 'realpath -mz -- "$1"',
    "move": 'mkdir -p -- "${2%/*}/" && mv -fT -- "$1" "$2"',
    "copy": 'mkdir -p -- "${2%/*}/" && cp -RPT --preserve=mode --remove-destination -- "$1" "$2"',
}
_REASONS = [errno.ENOENT, errno.EISDIR, errno.ENOTDIR, errno.EEXIST, errno.EACCES, errno.EPERM, errno.ELOOP]


@dataclass(frozen=True)
class Entry:
    """A link counts as what it leads to. Only a regular file has a size."""

    name: str
    is_directory: bool
    size: int | None


def command(operation: str, *paths: str) -> list[str]:
    return ["bash", "-c", f"export LC_ALL=C; {_SCRIPTS[operation]}", operation, *paths]


def check(outcome: Outcome, path: str) -> bytes:
    """The output of a file action or of a `command`, or else the built-in exception for its failure."""
    try:
        if not outcome.committed or outcome.file_error is not None:
            outcome.check()
    except NotCommittedError as error:
        raise PermissionError(errno.EACCES, str(error), path) from error
    if outcome.exit_code:
        message = outcome.stderr.strip()
        for number in _REASONS:
            if message.endswith(os.strerror(number)):
                raise OSError(number, os.strerror(number), path)
        raise OSError(message)
    if outcome.output_truncated:
        raise OSError(errno.EFBIG, os.strerror(errno.EFBIG), path)
    return outcome.stdout_bytes


def parse_stat(output: bytes, path: str) -> Entry:
    kind, size = output.split(b"\0")
    return Entry(os.path.basename(path), kind == b"directory", int(size) if kind.startswith(b"regular") else None)


def parse_list(output: bytes) -> list[Entry]:
    fields = output.split(b"\0")[:-1]
    entries = []
    for start in range(0, len(fields), 4):
        target_kind, kind, size, name = fields[start : start + 4]
        entries.append(Entry(os.fsdecode(name), target_kind == b"d", int(size) if kind == b"f" else None))
    return sorted(entries, key=lambda entry: entry.name)
