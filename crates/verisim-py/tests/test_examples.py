"""Each framework's own loop, with a scripted model that makes a file, has an accident, and is told why."""

import asyncio
import json
import runpy
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[3] / "examples/python"
CALLS = [("write_file", {"path": "made", "content": "a"}), ("exec", {"command": "rm notes"})]


def example(name):
    return runpy.run_path(str(EXAMPLES / f"with_{name}.py"))["work"]


def check(workspace, told):
    assert sorted(path.name for path in workspace.root.iterdir()) == [".verisim", "made", "notes"]
    assert "unsaved-work" in told


MANUAL = (EXAMPLES.parents[1] / "docs/embedding.md").read_text().split("\n## Frameworks\n")[0]
BLOCKS = [block.split("```")[0] for block in MANUAL.split("```python\n")[1:]]


def test_the_blocks_of_the_manual_run(tmp_path, environment):
    project = tmp_path / "project"
    (project / "Makefile").write_text("test:\n\t@echo tested\n")
    (project / ".verisim/goal.yaml").write_text("contracts: {exit_code: grep -q fast config}")
    script = "".join(BLOCKS)

    printed = subprocess.check_output([sys.executable, "-c", script], cwd=project, env=environment, text=True)

    assert printed.startswith("safe tested\n") and (project / "config").read_text() == "fast\n"


def test_langchain(workspace):
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult

    calls = iter(CALLS)

    class Scripted(BaseChatModel):
        _llm_type = "scripted"

        def bind_tools(self, tools, **_):
            return self

        def _generate(self, messages, **_):
            name, arguments = next(calls, (None, None))
            call = [{"name": name, "args": arguments, "id": name}] if name else []
            reply = AIMessage(content=messages[-1].content, tool_calls=call)
            return ChatResult(generations=[ChatGeneration(message=reply)])

    check(workspace, example("langchain")(workspace, Scripted(), "Tidy up"))


def test_openai_agents(workspace):
    import agents
    from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText

    agents.set_tracing_disabled(True)
    calls = iter(CALLS)

    class Scripted(agents.Model):
        async def get_response(self, system_instructions, input, *_, **__):
            if call := next(calls, None):
                name, arguments = call[0], json.dumps(call[1])
                item = ResponseFunctionToolCall(type="function_call", call_id=name, name=name, arguments=arguments)
            else:
                text = ResponseOutputText(type="output_text", text=input[-1]["output"], annotations=[])
                item = ResponseOutputMessage(
                    type="message", id="end", role="assistant", status="completed", content=[text]
                )
            return agents.ModelResponse(output=[item], usage=agents.Usage(), response_id=None)

        def stream_response(self, *_, **__):
            raise NotImplementedError

    check(workspace, asyncio.run(example("openai_agents")(workspace, Scripted(), "Tidy up")))


def test_pocketflow(workspace):
    calls = iter(CALLS)

    def scripted(conversation):
        call = next(calls, None)
        return json.dumps({"tool": call[0], "input": call[1]} if call else {"answer": conversation[-1]})

    check(workspace, example("pocketflow")(workspace, scripted, "Tidy up"))
