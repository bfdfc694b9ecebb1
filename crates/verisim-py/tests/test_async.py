import asyncio
import inspect

import pytest

import verisim


@pytest.fixture
def awaitable(workspace):
    return verisim.AsyncWorkspace(workspace)


@pytest.mark.parametrize("name", ["Workspace", "Call", "Fork"])
def test_each_method_has_an_async_twin_with_the_same_parameters(name):
    def methods(kind):
        public = [(name, value) for name, value in inspect.getmembers(kind, callable) if not name.startswith("_")]
        return {name: list(inspect.signature(value).parameters) for name, value in public}

    assert methods(getattr(verisim, f"Async{name}")) == methods(getattr(verisim, name))


@pytest.mark.parametrize("way", ["exec", "tool", "call"])
def test_cancelling_stops_that_call_alone_and_commits_nothing(awaitable, once_staged, way):
    async def doomed():
        script = "touch half; sleep 60"
        if way == "exec":
            await awaitable.exec(script)
        elif way == "tool":
            await awaitable.tools()[0].call_async({"command": script})
        else:
            await (await awaitable.start(script)).wait()

    async def main():
        other = await awaitable.start("cat > whole", open_input=True)
        task = asyncio.create_task(doomed())
        await asyncio.to_thread(once_staged, "half")
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await asyncio.wait_for(task, 20)
        assert [record.state for record in await awaitable.history()] == ["interrupted"]
        assert (await other.wait()).committed

    asyncio.run(main())
    assert not (awaitable.root / "half").exists() and (awaitable.root / "whole").exists()


def test_more_calls_wait_at_once_than_a_pool_has_threads(awaitable):
    async def main():
        held = await awaitable.delete("notes")
        waits = [asyncio.create_task(awaitable.wait_for_decision(held.id, timeout=20)) for _ in range(40)]
        await asyncio.sleep(0.1)
        await awaitable.approve(held.id)
        return await asyncio.gather(*waits)

    assert asyncio.run(main()) == ["committed"] * 40


def test_a_fork_streams_and_commits(awaitable):
    async def main():
        async with awaitable, await awaitable.fork() as fork:
            async with await fork.start("tee copy", open_input=True) as call:
                await call.write("text")
                await call.close_input()
                assert b"".join([chunk.data async for chunk in call]) == b"text"
            with pytest.raises(FileNotFoundError):
                await awaitable.read_text("copy")
            await fork.commit()
            return await awaitable.read_text("copy")

    assert asyncio.run(main()) == "text"
