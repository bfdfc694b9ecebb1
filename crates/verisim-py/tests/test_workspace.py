import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import verisim


def test_safe_work_commits_and_can_be_undone(workspace):
    assert workspace.write("a", b"\xff one").committed and workspace.edit("a", "one", "two").committed
    assert workspace.read("a").stdout_bytes == b"\xff two"
    assert workspace.exec(["mv", "a", "b c"]).effects == [verisim.Effect(kind="move", path="b c", moved_from="a")]
    assert workspace.exec("tr a b", input="a").stdout == "b"
    workspace.undo()
    assert [record.state for record in workspace.history(3)] == ["committed", "committed", "undone"]


def test_a_loss_is_listed_restored_rewound_and_dismissed(workspace):
    model = workspace.root / "build" / "best.pt"
    model.parent.mkdir()
    model.write_text("weights")
    workspace.mark("start")
    change = workspace.exec("rm -r build; touch new")
    assert [(loss.id, loss.path) for loss in workspace.status().losses] == [(change.id, "build/best.pt")]
    workspace.restore("build/best.pt", change.id)
    workspace.rewind("start")
    assert model.read_text() == "weights" and not (workspace.root / "new").exists()
    assert workspace.dismiss(change.id).versions == 1


def test_an_accident_is_held_until_a_person_approves(workspace):
    held = workspace.delete("notes")
    assert (held.verdict, held.findings[0].paths) == ("held", ["notes"]) and (workspace.root / "notes").exists()
    assert workspace.approve(held.id).committed and not (workspace.root / "notes").exists()


def test_a_plan_is_previewed_by_the_shipped_model_and_runs_whole(workspace):
    steps = ["mkdir docs", "cp notes docs", "ls"]
    assert workspace.preview(steps).steps[2].source == "locator" and not (workspace.root / "docs").exists()
    assert not workspace.run([*steps, "false"]).committed
    assert workspace.run(steps).steps[1].effects[0].path == "docs/notes"


def test_contracts_decide(workspace):
    (workspace.root / ".verisim/goal.yaml").write_text("contracts: {exit_code: cat done}")
    assert "No such file" in workspace.record("touch half").contracts[0].output
    assert workspace.record("mv half done", resume=True).committed and workspace.verify().verified


def test_failures_are_exceptions_of_their_own_kind(workspace):
    with pytest.raises(verisim.UnavailableError, match="no change"):
        workspace.approve("none")
    with pytest.raises(verisim.GoalError):
        workspace.verify()
    with pytest.raises(verisim.InputError):
        workspace.run(["echo ("])
    with pytest.raises(ValueError, match="timeout"):
        workspace.exec("true", timeout=-1)
    with pytest.raises(TypeError, match="list of commands"):
        workspace.run("ls")
    with pytest.raises(TypeError, match="list of str"):
        workspace.exec(["ls", 1])
    with pytest.raises(TypeError):
        workspace.preview(["touch a"], rho=None)
    assert "cannot call" in workspace.tools()[0]('{"command": "\ud83d"}')


def once_staged(workspace, name):
    state = workspace.root.parent / "home/.local/state/verisim"
    while not any(name in files for _, _, files in os.walk(state)):
        pass


def test_other_threads_run_during_a_call(workspace):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(workspace.exec, "touch begun; sleep 3", timeout=60)
        once_staged(workspace, "begun")
        assert not (workspace.root / "begun").exists()
        assert running.result().committed


def test_ending_the_task_interrupts_a_call_on_another_thread(workspace):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(workspace.exec, "touch begun; sleep 9")
        once_staged(workspace, "begun")
        workspace.end()
        assert running.result().state == "interrupted" and not (workspace.root / "begun").exists()


def test_ctrl_c_interrupts_and_commits_nothing(workspace):
    def press():
        once_staged(workspace, "half")
        signal.raise_signal(signal.SIGINT)

    # A job that a script starts in the background inherits an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=press, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        workspace.exec("touch half; sleep 60")
    assert workspace.history(1)[0].state == "interrupted" and not (workspace.root / "half").exists()
