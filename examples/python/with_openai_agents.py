"""An agent of the OpenAI Agents SDK behind the gate: `python with_openai_agents.py MODEL "TASK"`."""

import asyncio
import sys

from agents import Agent, FunctionTool, Model, Runner

import verisim


def adapted(tool: verisim.Tool) -> FunctionTool:
    async def invoke(_: object, arguments: str) -> str:
        return await tool.call_async(arguments)

    return FunctionTool(tool.name, tool.description, tool.schema, invoke, strict_json_schema=False)


async def work(workspace: verisim.Workspace, model: str | Model, task: str) -> str:
    agent = Agent(name="worker", model=model, tools=[adapted(tool) for tool in workspace.tools()])
    return str((await Runner.run(agent, task)).final_output)


if __name__ == "__main__":
    with verisim.Workspace(task="openai-agents") as opened:
        print(asyncio.run(work(opened, sys.argv[1], sys.argv[2])))
