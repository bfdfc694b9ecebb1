import asyncio

import pytest
from deepagents import create_deep_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

import verisim
from verisim.adapters.deepagents import VerisimReview, VerisimSandbox

ACCIDENT = ("execute", {"command": "rm notes && echo gone"})
THREAD = {"configurable": {"thread_id": "1"}}


class Scripted(BaseChatModel):
    """Makes one call, and then repeats what it was told."""

    call: tuple

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        if isinstance(messages[-1], ToolMessage):
            reply = AIMessage(content=f"{messages[-1].status}: {messages[-1].text}")
        else:
            reply = AIMessage(content="", tool_calls=[{"name": self.call[0], "args": self.call[1], "id": "call"}])
        return ChatResult(generations=[ChatGeneration(message=reply)])


def ask_and_resume(workspace, call, decision, *, is_async=False, meanwhile=lambda: None):
    """Returns the question, and what the model was told. Each half has a new agent, as another process would."""
    saver = InMemorySaver()

    def invoke(input):
        backend, review = VerisimSandbox(workspace), VerisimReview(workspace)
        agent = create_deep_agent(Scripted(call=call), backend=backend, middleware=[review], checkpointer=saver)
        return asyncio.run(agent.ainvoke(input, THREAD)) if is_async else agent.invoke(input, THREAD)

    [interrupt] = invoke({"messages": "Tidy up"})["__interrupt__"]
    assert (workspace.root / "notes").read_text() == "one\ntwo\n"
    meanwhile()
    told = invoke(Command(resume={"decisions": [decision]}))["messages"][-1].content
    return interrupt.value["action_requests"][0], told


@pytest.mark.parametrize("is_async", [False, True])
def test_an_approved_command_commits_and_has_run_once(workspace, times_run, is_async):
    request, told = ask_and_resume(workspace, ACCIDENT, {"type": "approve"}, is_async=is_async)
    assert request["args"] == ACCIDENT[1] and "unsaved-work" in request["description"]
    assert told.startswith("success: gone") and "exit code 0" in told
    assert times_run("rm notes") == 1 and not (workspace.root / "notes").exists()


def test_a_rejected_deletion_is_discarded_and_an_error(workspace):
    call = ("delete", {"file_path": str(workspace.root / "notes")})
    _, told = ask_and_resume(workspace, call, {"type": "reject", "message": "I need them."})
    assert told.startswith("error: A person rejected") and "I need them." in told
    assert workspace.status().held == [] and (workspace.root / "notes").exists()


def test_an_approval_that_meets_a_conflict_is_an_error(workspace):
    notes = workspace.root / "notes"
    _, told = ask_and_resume(workspace, ACCIDENT, {"type": "approve"}, meanwhile=lambda: notes.write_text("newer"))
    assert told.startswith("error: verisim: approved, but nothing was changed") and notes.read_text() == "newer"


def test_without_the_middleware_a_held_command_fails(workspace):
    agent = create_deep_agent(Scripted(call=ACCIDENT), backend=VerisimSandbox(workspace))
    told = agent.invoke({"messages": "Tidy up"})["messages"][-1].content
    assert "failed with exit code 121" in told and "unsaved-work" in told


def test_no_refused_operation_looks_like_a_success(workspace, environment):
    notes = str(workspace.root / "notes")
    with verisim.Workspace(
        workspace.root, task="a", policy={"protected": ["notes"]}, environment=environment
    ) as opened:
        sandbox = VerisimSandbox(opened)
        assert sandbox.execute("echo > notes").exit_code == 120
        for result in (sandbox.write(notes, "x"), sandbox.edit(notes, "one", "1"), sandbox.delete(notes)):
            assert "nothing was changed" in result.error
    with verisim.Workspace(
        workspace.root, task="b", policy={"budgets": {"steps": 1}}, environment=environment
    ) as spent:
        sandbox = VerisimSandbox(spent)
        assert [entry["path"] for entry in sandbox.ls(".").entries] == ["./.verisim", "./notes"]
        for result in (sandbox.ls("."), sandbox.read(notes), sandbox.grep("one"), sandbox.glob("*", str(spent.root))):
            assert "nothing was changed" in result.error
