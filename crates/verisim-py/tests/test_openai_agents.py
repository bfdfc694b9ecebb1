import asyncio
import json
import re

import agents
import pytest
from agents.sandbox import Manifest, SandboxAgent, SandboxRunConfig
from agents.sandbox.capabilities import Filesystem, Shell
from agents.sandbox.entries import File
from openai.types.responses import (
    ResponseCustomToolCall,
    ResponseFunctionToolCall,
    ResponseOutputMessage,
    ResponseOutputText,
)

from verisim.adapters.openai_agents import VerisimFilesystem, VerisimSandboxClient, VerisimShell

DELETION = "*** Begin Patch\n*** Delete File: notes\n*** Add File: made\n+text\n*** End Patch\n"


def function(name, **arguments):
    return lambda id, _: ResponseFunctionToolCall(
        type="function_call", call_id=id, name=name, arguments=json.dumps(arguments)
    )


def command(text, **options):
    return function("exec_command", cmd=text, login=False, **options)


def patch(text):
    return lambda id, _: ResponseCustomToolCall(type="custom_tool_call", call_id=id, name="apply_patch", input=text)


def typing(chars):
    def call(id, told):
        session_id = int(re.search(r"session ID (\d+)", told)[1])
        return function("write_stdin", session_id=session_id, chars=chars, yield_time_ms=20_000)(id, told)

    return call


class Scripted(agents.Model):
    """Makes its calls, and then repeats what it was last told."""

    def __init__(self, calls):
        self.calls = calls

    async def get_response(self, system_instructions, input, *_, **__):
        told = [item["output"] for item in input if item.get("type", "").endswith("_output")]
        if len(told) < len(self.calls):
            item = self.calls[len(told)](f"call{len(told)}", told and told[-1])
        else:
            text = ResponseOutputText(type="output_text", text=told[-1], annotations=[])
            item = ResponseOutputMessage(type="message", id="end", role="assistant", status="completed", content=[text])
        return agents.ModelResponse(output=[item], usage=agents.Usage(), response_id=None)

    def stream_response(self, *_, **__):
        raise NotImplementedError


def agent_for(*calls, capabilities=None):
    return SandboxAgent(
        name="worker",
        model=Scripted(calls),
        capabilities=capabilities or [VerisimShell(), VerisimFilesystem()],
        default_manifest=Manifest(entries={"given": File(content=b"at first\n")}),
    )


def run(workspace, agent, input="Tidy up"):
    sandbox = SandboxRunConfig(client=VerisimSandboxClient(workspace))
    return asyncio.run(
        agents.Runner.run(agent, input, run_config=agents.RunConfig(sandbox=sandbox, tracing_disabled=True))
    )


def ask_and_resume(workspace, calls, decide):
    """The run is saved as text in between, and has a new agent and client, as in another process."""
    asked = run(workspace, agent_for(*calls))
    assert len(asked.interruptions) == 1 and (workspace.root / "notes").exists()
    agent = agent_for(*calls)
    state = asyncio.run(agents.RunState.from_string(agent, asked.to_state().to_string()))
    decide(state, state.get_interruptions()[0])
    return run(workspace, agent, state).final_output


def test_an_approved_command_commits_and_has_run_once(workspace, times_run):
    calls = [command("echo later >> given"), command("rm notes && echo gone")]
    told = ask_and_resume(workspace, calls, agents.RunState.approve)
    assert "exited with code 0" in told and told.endswith("gone\n") and not (workspace.root / "notes").exists()
    assert times_run("rm notes") == 1 and workspace.read_text("given") == "at first\nlater\n"


@pytest.mark.parametrize("call", [command("rm notes"), patch(DELETION)], ids=["command", "patch"])
def test_a_rejected_change_is_discarded(workspace, call):
    assert "not approved" in ask_and_resume(workspace, [call], agents.RunState.reject)
    assert workspace.status().held == [] and (workspace.root / "notes").exists()


def test_an_approved_patch_commits_whole(workspace):
    assert "Deleted notes" in ask_and_resume(workspace, [patch(DELETION)], agents.RunState.approve)
    assert not (workspace.root / "notes").exists() and workspace.read_text("made").strip() == "text"


def test_a_command_on_a_terminal_is_held_when_it_ends(workspace):
    calls = [command("read name; rm $name", tty=True, yield_time_ms=250), typing("notes\n")]
    assert "exited with code 0" in ask_and_resume(workspace, calls, agents.RunState.approve)
    assert not (workspace.root / "notes").exists()


def test_with_the_plain_capabilities_a_held_change_fails(workspace):
    told = run(workspace, agent_for(command("rm notes"), capabilities=[Shell()])).final_output
    assert "exited with code 121" in told and "unsaved-work" in told
    told = run(workspace, agent_for(patch(DELETION), capabilities=[Filesystem()])).final_output
    assert "Deleted" not in told and (workspace.root / "notes").exists()


def test_nothing_runs_before_an_approval_of_the_applications_own(workspace, times_run):
    shell = VerisimShell(configure_tools=lambda tools: setattr(tools.exec_command, "needs_approval", True))
    assert run(workspace, agent_for(command("touch early"), capabilities=[shell])).interruptions
    assert times_run("touch early") == 0
