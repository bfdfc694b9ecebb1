import os
import time

import pytest

import verisim


@pytest.fixture
def environment(tmp_path, monkeypatch):
    """A throwaway project with a home of its own. `notes` is the user's."""
    for name in ("project/.verisim", "home"):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "project/notes").write_text("one\ntwo\n")
    # The frameworks keep files in home too.
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("XDG_STATE_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    return {"HOME": str(tmp_path / "home"), "PATH": "/usr/bin:/bin"}


@pytest.fixture
def workspace(tmp_path, environment):
    with verisim.Workspace(tmp_path / "project", task="test", environment=environment) as opened:
        yield opened


@pytest.fixture
def once_staged(tmp_path):
    """Returns when a running command has made a file of that name."""

    def wait(name):
        deadline = time.monotonic() + 30
        while not any(name in files for _, _, files in os.walk(tmp_path / "home/.local/state/verisim")):
            assert time.monotonic() < deadline, f"no command has made {name}"
            time.sleep(0.005)

    return wait


@pytest.fixture
def times_run(workspace):
    """How many commands with that text the log has, whatever became of them."""
    return lambda text: sum(text in record.command for record in workspace.history(1000))
