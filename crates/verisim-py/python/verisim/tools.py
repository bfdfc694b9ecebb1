"""The standard tools, to offer a model."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from . import _native
from ._interrupts import in_thread, with_signals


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
        text = text.encode(errors="backslashreplace").decode()
        return with_signals(lambda signals: self._workspace.answer(self.name, text, signals))

    async def call_async(self, arguments: str | Mapping[str, Any]) -> str:
        """The same for asyncio. Cancelling it stops the call, and commits nothing."""
        return await in_thread(self, arguments)
