"""The SDK ships no suite. These cases are ours, and its own local sandbox shows that they ask for what it does."""

import io
from pathlib import Path

import pytest
from agents.editor import ApplyPatchOperation
from agents.sandbox import Manifest
from agents.sandbox.entries import Dir, File
from agents.sandbox.errors import (
    ExecTimeoutError,
    InvalidManifestPathError,
    PtySessionNotFoundError,
    WorkspaceArchiveReadError,
    WorkspaceReadNotFoundError,
)
from agents.sandbox.manifest import Environment
from agents.sandbox.sandboxes.unix_local import UnixLocalSandboxClient

from verisim.adapters.openai_agents import VerisimSandboxClient


@pytest.fixture
async def session(side, project, request):
    client = (
        VerisimSandboxClient(request.getfixturevalue("workspace")) if side == "verisim" else UnixLocalSandboxClient()
    )
    manifest = Manifest(
        root=str(project),
        entries={"docs": Dir(children={"given": File(content=b"one\n")})},
        environment=Environment(value={"GIVEN": "value"}),
    )
    async with await client.create(manifest=manifest) as started:
        yield started


async def content(session, path):
    return (await session.read(Path(path))).read()


async def test_the_manifest_gives_files_and_variables(session):
    assert await session.running()
    assert (await session.exec("cat docs/given; echo $GIVEN")).stdout == b"one\nvalue\n"


async def test_a_command_has_an_exit_code_and_two_streams_of_bytes(session):
    result = await session.exec(r"printf '\377'; printf err >&2; exit 7")
    assert (result.exit_code, result.stdout, result.stderr) == (7, b"\xff", b"err")


async def test_arguments_are_literal(session):
    assert (await session.exec("printf", "%s", "$HOME; *", shell=False)).stdout == b"$HOME; *"


async def test_each_command_starts_at_the_root(session, project):
    await session.exec("cd docs")
    assert (await session.exec("pwd")).stdout.decode() == f"{project}\n"


async def test_a_timeout_raises(session):
    with pytest.raises(ExecTimeoutError):
        await session.exec("sleep 30", timeout=0.3)


async def test_a_large_binary_file_comes_back_whole(session):
    data = bytes(range(256)) * (40 << 10)
    await session.write(Path("new/large"), io.BytesIO(data))
    assert await content(session, "new/large") == data


async def test_reading_what_is_no_file_raises(session):
    with pytest.raises(WorkspaceReadNotFoundError):
        await content(session, "none")
    with pytest.raises(WorkspaceArchiveReadError):
        await content(session, "docs")


async def test_no_path_leads_out_of_the_workspace(session, project):
    (project.parent / "outside").write_text("text")
    await session.exec("ln -s ../outside link")
    for path in ("../outside", "link"):
        with pytest.raises(InvalidManifestPathError):
            await content(session, path)


async def test_files_are_listed_moved_and_removed(session):
    await session.mkdir("a/b", parents=True)
    await session.mv("docs/given", "a/moved")
    assert sorted(Path(entry.path).name for entry in await session.ls("a")) == ["b", "moved"]
    await session.rm("a", recursive=True)
    assert (await session.exec("ls")).stdout == b"docs\n"


async def test_a_patch_applies(session):
    await session.apply_patch(ApplyPatchOperation(type="update_file", path="docs/given", diff="@@\n-one\n+two\n"))
    assert await content(session, "docs/given") == b"two\n"


async def test_the_workspace_is_archived_and_restored(session):
    archive = await session.persist_workspace()
    await session.rm("docs", recursive=True)
    await session.hydrate_workspace(archive)
    assert await content(session, "docs/given") == b"one\n"


async def test_a_terminal_takes_input(session):
    started = await session.pty_exec_start("test -t 0 && read word && echo got $word", tty=True, yield_time_s=0.25)
    ended = await session.pty_write_stdin(session_id=started.process_id, chars="it\n", yield_time_s=10)
    assert (ended.process_id, ended.exit_code) == (None, 0) and b"got it" in ended.output
    with pytest.raises(PtySessionNotFoundError):
        await session.pty_write_stdin(session_id=started.process_id, chars="")


async def test_ctrl_c_on_a_terminal_ends_the_command(session):
    started = await session.pty_exec_start("sleep 30", tty=True, yield_time_s=1)
    ended = await session.pty_write_stdin(session_id=started.process_id, chars="\x03", yield_time_s=10)
    assert ended.process_id is None and ended.exit_code != 0


async def test_a_slow_command_is_polled_and_takes_no_input(session):
    started = await session.pty_exec_start("sleep 2; echo done", yield_time_s=0.25)
    with pytest.raises(RuntimeError, match="stdin is not available"):
        await session.pty_write_stdin(session_id=started.process_id, chars="text")
    ended = await session.pty_write_stdin(session_id=started.process_id, chars="")
    assert (ended.exit_code, ended.output) == (0, b"done\n")
