"""The SDK's shell and file tools, with an approval for each held change.

The SDK asks a tool whether it needs approval before it calls it, and only the gate can tell. So the tool runs when it
is asked, and the call that follows commits what was held and hands the answer over.
"""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable
from typing import Any

from agents import AgentBase, CustomTool, FunctionTool, RunContextWrapper, Tool
from agents.sandbox.capabilities import Capability, Filesystem, Shell
from agents.sandbox.session import SandboxSession
from agents.tool_context import ToolContext

from ..._interrupts import in_thread
from .._holds import collect_holds
from .._report import commit, drop, question
from .session import VerisimSession, Waiting


class VerisimShell(Shell):
    """`Shell`, whose commands interrupt the run when they are held."""

    def tools(self) -> list[Tool]:
        return [_with_approval(tool, _session_of(self)) for tool in super().tools()]


class VerisimFilesystem(Filesystem):
    """`Filesystem`, whose patches interrupt the run when they are held."""

    def tools(self) -> list[Tool]:
        return [_with_approval(tool, _session_of(self)) for tool in super().tools()]


class _EarlyRun:
    """The two halves of one tool."""

    def __init__(
        self, name: str, invoke: Callable[[ToolContext[Any], str], Awaitable[Any] | Any], session: VerisimSession
    ) -> None:
        self._name = name
        self._invoke = invoke
        self._session = session
        self._results: dict[str, Any] = {}

    async def needs_approval(self, context: RunContextWrapper[Any], input: dict[str, Any] | str, call_id: str) -> bool:
        waiting = self._session.state.waiting
        if call_id in waiting or call_id in self._results:
            return call_id in waiting
        text = input if isinstance(input, str) else json.dumps(input)
        tool_context = ToolContext.from_agent_context(context, call_id, tool_name=self._name, tool_arguments=text)
        with collect_holds() as held:
            try:
                answer = await self._invoke(tool_context, text)
            except Exception as error:  # noqa: BLE001
                # A patch that has failed halfway is nothing to ask about. The SDK reports errors of the call alone.
                for outcome in held:
                    await in_thread(drop, self._session.workspace.sync, outcome.id)
                self._results[call_id] = error
                return False
        if not held:
            self._results[call_id] = answer
            return False
        description = "\n".join(map(question, held))
        changes = [outcome.id for outcome in held]
        waiting[call_id] = Waiting(tool=self._name, changes=changes, description=description, answer=answer)
        return True

    async def is_enabled(self, context: RunContextWrapper[Any], agent: AgentBase[Any]) -> bool:
        """Discards what was rejected. The SDK tells no tool of that, but asks this before each turn."""
        waiting = self._session.state.waiting
        for call_id, call in list(waiting.items()):
            if context.is_tool_approved(call.tool, call_id) is False:
                waiting.pop(call_id, None)
                for id in call.changes:
                    await in_thread(drop, self._session.workspace.sync, id)
        return True

    async def invoke(self, context: ToolContext[Any], input: str) -> Any:
        call_id = context.tool_call_id
        if call_id in self._results:
            result = self._results.pop(call_id)
            if isinstance(result, Exception):
                raise result
            return result
        approved = self._session.state.waiting.pop(call_id, None)
        if approved is None:
            # After `always_approve` the SDK asks no more. Then a held command fails, and stays held.
            return await self._invoke(context, input)
        problems = [await in_thread(commit, self._session.workspace.sync, id) for id in approved.changes]
        return "\n".join(filter(None, problems)) or approved.answer


def _with_approval(tool: Tool, session: VerisimSession) -> Tool:
    # Running early would go around an approval or a guardrail of the application's own.
    if isinstance(tool, FunctionTool) and tool.needs_approval is False and not tool.tool_input_guardrails:
        early = _EarlyRun(tool.name, tool.on_invoke_tool, session)
        tool.on_invoke_tool = early.invoke
        tool.needs_approval = early.needs_approval
        if tool.is_enabled is True:
            tool.is_enabled = early.is_enabled
    elif isinstance(tool, CustomTool) and tool.needs_approval is False:
        early = _EarlyRun(tool.name, tool.on_invoke_tool, session)
        # A plain one, since the SDK's would ask for each file of a patch.
        return CustomTool(
            tool.name, tool.description, early.invoke, tool.format, early.needs_approval, tool.on_approval
        )
    return tool


def _session_of(capability: Capability) -> VerisimSession:
    session = capability.session
    if isinstance(session, SandboxSession):
        session = session._inner
    if not isinstance(session, VerisimSession):
        raise TypeError(f"{type(capability).__name__} needs a session of VerisimSandboxClient")
    return session
