import subprocess
import sys

import pytest
from inspect_ai import Task, eval
from inspect_ai.approval import Approval, approver
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import bash
from inspect_ai.util import SandboxEnvironmentSpec

import verisim
from verisim.adapters.inspect_ai import VerisimConfig


def register(decision):
    @approver(name=f"always_{decision}")
    def make():
        async def decide(message, call, view, history):
            return Approval(decision=decision, explanation="Because.")

        return decide


for one in ("approve", "reject", "terminate", "escalate"):
    register(one)


def run(tmp_path, command, config, **sample):
    outputs = [ModelOutput.for_tool_call("mockllm", "bash", {"command": command}), ModelOutput.from_content("m", "end")]
    for output in outputs:
        # Otherwise the mock would fetch a tokenizer.
        output.usage = ModelUsage()
    task = Task(
        dataset=[Sample(input="Tidy up", **sample)],
        solver=[use_tools(bash()), generate()],
        sandbox=SandboxEnvironmentSpec("verisim", config),
    )
    model = get_model("mockllm/model", custom_outputs=outputs)
    [log] = eval(task, model=model, log_dir=str(tmp_path / "logs"), display="none")
    assert log.status == "success", log.error
    return log.samples[0]


def told(sample):
    return "".join(message.text for message in sample.messages if message.role == "tool")


def test_the_entry_point_registers_the_sandbox(environment):
    script = "from inspect_ai.util._sandbox.registry import registry_find_sandboxenv as f; print(f('verisim').__name__)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "VerisimSandboxEnvironment\n"


def test_a_sample_gets_a_workspace_with_its_files(tmp_path, environment):
    sample = run(tmp_path, "cat given made; ls", None, files={"given": "some text "}, setup="echo by setup > made")
    assert told(sample) == "some text by setup\ngiven\nmade\n"


@pytest.mark.parametrize(
    ("decision", "state", "words"),
    [
        ("approve", "committed", "gone"),
        ("reject", "discarded", "A person rejected this change. Because."),
        ("terminate", "discarded", ""),
        ("escalate", "held", "held, so nothing was changed"),
        (None, "held", "held, so nothing was changed"),
    ],
)
def test_an_approver_decides_on_a_held_command(tmp_path, workspace, environment, decision, state, words):
    config = VerisimConfig(directory=str(workspace.root), approver=decision and f"always_{decision}")

    sample = run(tmp_path, "rm notes && echo gone", config)

    assert words in told(sample) and ("nothing was changed" in told(sample)) == (
        decision not in ("approve", "terminate")
    )
    every_task = verisim.Workspace(workspace.root, environment=environment).history()
    assert [record.state for record in every_task if "rm notes" in record.command] == [state]
    assert (workspace.root / "notes").exists() == (state != "committed")
    asked = [event for event in sample.events if event.event == "approval"]
    assert [event.decision for event in asked] == ([decision] if decision else [])
    assert all("-two" in event.view.call.content for event in asked)
    assert (sample.output.completion == "end") == (decision != "terminate")
