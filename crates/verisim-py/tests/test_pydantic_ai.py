import asyncio

import pytest
from pydantic_ai import Agent, DeferredToolRequests, RunContext
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.workspaces import Workspace

from verisim.adapters.pydantic_ai import VerisimBackend, VerisimWorkspace


def scripted(messages, _):
    """Calls `tidy`, and then repeats what it was told."""
    last = messages[-1].parts[-1]
    if isinstance(last, ToolReturnPart):
        return ModelResponse([TextPart(str(last.content))])
    return ModelResponse([ToolCallPart("tidy", {})])


def agent_for(workspace, *commands):
    agent = Agent(
        FunctionModel(scripted), capabilities=[VerisimWorkspace(workspace)], output_type=[str, DeferredToolRequests]
    )

    @agent.tool
    async def tidy(ctx: RunContext) -> str:
        try:
            results = [await ctx.workspace.run(command, shell=True) for command in commands]
        except Exception:  # noqa: BLE001
            return "A careless tool swallows the request for approval."
        return " ".join(f"{result.exit_code}:{result.stdout.strip()}" for result in results)

    return agent


def resume(agent, asked, is_approved):
    requests = asked.output
    approvals = {call.tool_call_id: is_approved for call in requests.approvals}
    results = requests.build_results(approvals=approvals, metadata=requests.metadata)
    return agent.run_sync(message_history=asked.all_messages(), deferred_tool_results=results)


def test_an_approved_tool_goes_on_and_runs_no_command_twice(workspace, times_run):
    (workspace.root / "more").write_text("mine\n")
    commands = ["echo a >> log; echo before", "rm notes; echo held", "rm more; echo too", "echo b >> log; echo after"]
    agent = agent_for(workspace, *commands)

    asked = agent.run_sync("Tidy up")
    [metadata] = asked.output.metadata.values()
    assert "unsaved-work" in metadata["description"] and (workspace.root / "notes").exists()
    asked = resume(agent, asked, True)
    assert not (workspace.root / "notes").exists() and (workspace.root / "more").exists()

    assert resume(agent, asked, True).output == "0:before 0:held 0:too 0:after"
    assert [times_run(command) for command in commands] == [1] * 4 and workspace.read_text("log") == "a\nb\n"


def test_a_denied_change_is_discarded(workspace):
    agent = agent_for(workspace, "rm notes")
    assert "denied" in resume(agent, agent.run_sync("Tidy up"), False).output
    assert workspace.status().held == [] and (workspace.root / "notes").exists()


def test_another_process_approves_without_running_anything(workspace, times_run):
    asked = agent_for(workspace, "rm notes").run_sync("Tidy up")
    assert "has committed" in resume(agent_for(workspace, "rm notes"), asked, True).output
    assert times_run("rm notes") == 1 and not (workspace.root / "notes").exists()


def test_without_the_capability_a_held_change_fails(workspace):
    async def main():
        files = Workspace(VerisimBackend(workspace))
        result = await files.run(["rm", "notes"])
        assert result.exit_code == 121 and "unsaved-work" in result.stderr
        with pytest.raises(PermissionError, match="held"):
            await files.remove("notes")
        await files.move("notes", "docs/notes")
        assert [(entry.name, entry.size) for entry in await files.list_dir("docs")] == [("notes", 8)]

    asyncio.run(main())
