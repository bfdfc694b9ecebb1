import pickle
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


def test_other_threads_run_during_a_call(workspace, once_staged):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(workspace.exec, "touch begun; sleep 3", timeout=60)
        once_staged("begun")
        assert not (workspace.root / "begun").exists()
        assert running.result().committed


def test_ending_the_task_interrupts_a_call_on_another_thread(workspace, once_staged):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(workspace.exec, "touch begun; sleep 9")
        once_staged("begun")
        workspace.end()
        assert running.result().state == "interrupted" and not (workspace.root / "begun").exists()


def test_ctrl_c_interrupts_and_commits_nothing(workspace, once_staged):
    def press():
        once_staged("half")
        signal.raise_signal(signal.SIGINT)

    # A job that a script starts in the background inherits an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=press, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        workspace.exec("touch half; sleep 60")
    assert workspace.history(1)[0].state == "interrupted" and not (workspace.root / "half").exists()


def test_a_call_has_its_own_variables_and_directory(workspace):
    workspace.exec("mkdir a b; cd a; export CARRIED=1")
    assert workspace.exec("echo ${PWD##*/} $OWN $CARRIED", env={"OWN": "x"}, cwd="b").stdout == "b x 1\n"
    assert workspace.exec("echo $OWN $CARRIED.", carry=False).stdout == ".\n"
    assert workspace.exec("seq 1000", output_limit=100).output_truncated


def test_a_kept_change_has_a_diff_and_commits_on_approval(workspace):
    kept = workspace.exec("echo three >> notes", keep=True).check()
    assert kept.state == "kept" and workspace.read_text("notes") == "one\ntwo\n"
    assert "+three" in workspace.diff_of(kept.id).patch and workspace.diff().effects == []
    workspace.approve(kept.id)
    assert [effect.path for effect in workspace.diff().effects] == ["notes"]

    plan = workspace.preview(["touch planned"], keep=True)
    assert not (workspace.root / "planned").exists()
    assert workspace.approve(plan.id).committed and (workspace.root / "planned").exists()


def test_a_decision_is_waited_for(workspace):
    held = workspace.delete("notes")
    assert workspace.wait_for_decision(held.id, timeout=0.05) == "held"
    threading.Timer(0.1, workspace.discard, [held.id]).start()
    assert workspace.wait_for_decision(held.id, timeout=30) == workspace.find(held.id).state == "discarded"


def test_a_policy_is_a_dict_and_a_root_can_be_exact(workspace, environment):
    inner = workspace.root / "inner"
    inner.mkdir()
    policy = {"protected": [inner / "fixed \N{LOCK}"]}
    with verisim.Workspace(inner, exact_root=True, policy=policy, environment=environment) as opened:
        assert opened.root == inner
        assert opened.write("fixed \N{LOCK}", "x").verdict == "unsafe" and opened.write("free", "x").committed
    assert verisim.Workspace(inner, environment=environment).root == workspace.root
    with pytest.raises(verisim.PolicyError, match="protectd"):
        verisim.Workspace(inner, policy={"protectd": ["a"]}, environment=environment)


@pytest.mark.parametrize(
    ("action", "kind", "builtin"),
    [
        (lambda w: w.read_bytes("none"), verisim.NotFoundError, FileNotFoundError),
        (lambda w: w.read_text(".verisim/.."), verisim.IsDirectoryError, IsADirectoryError),
        (lambda w: w.write("notes/below", "").check(), verisim.NotDirectoryError, NotADirectoryError),
        (lambda w: w.read_bytes("locked"), verisim.DeniedError, PermissionError),
        (lambda w: w.read_text("binary"), verisim.NotTextError, OSError),
        (lambda w: w.read_bytes("notes", limit=7), verisim.TooLargeError, OSError),
        (lambda w: w.edit("notes", "three", "3").check(), verisim.NoMatchError, OSError),
        (lambda w: w.edit("notes", "o", "0").check(), verisim.SeveralMatchesError, OSError),
        (lambda w: w.delete("notes").check(), verisim.NotCommittedError, Exception),
        (lambda w: w.exec("exit 3").check(), verisim.CommandError, Exception),
    ],
)
def test_a_failed_action_raises_its_own_kind_when_asked_to(workspace, action, kind, builtin):
    (workspace.root / "binary").write_bytes(b"\xff")
    (workspace.root / "locked").touch(mode=0)
    with pytest.raises(kind) as raised:
        action(workspace)
    copy = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(copy, builtin) and copy.outcome == raised.value.outcome and str(copy) == str(raised.value) != ""


def test_read_reports_a_failure_as_an_outcome(workspace):
    missing = workspace.read("none")
    assert (missing.exit_code, missing.file_error) == (1, "not_found")


def test_a_large_binary_file_comes_back_whole(workspace):
    content = bytes(range(256)) * (36 << 10)
    workspace.write("large", bytearray(content)).check()
    assert workspace.read_bytes("large", limit=len(content)) == content
    assert workspace.read("large").output_truncated


def test_background_processes_are_listed_read_and_stopped(workspace):
    started = workspace.exec("(until [ -e go ]; do sleep 0.02; done; echo ready; touch said; exec sleep 60) &")
    workspace.exec("touch go; until [ -e said ]; do sleep 0.02; done", timeout=30)
    assert {process.started_by for process in workspace.processes()} == {started.id}
    assert workspace.process_output(started.id) == (b"ready\n", 6)
    assert workspace.process_output(started.id, 6) == (b"", 6)
    assert workspace.stop_processes(started.id) >= 1 and workspace.processes() == []


def test_grants_are_given_and_taken_back(workspace):
    workspace.allow("docs.test", read_only=True)
    workspace.revoke("docs.test")
    with pytest.raises(verisim.VerisimError, match="docs.test"):
        workspace.revoke("docs.test")
    with pytest.raises(verisim.VerisimError, match="trusted"):
        workspace.allow("docs.test", read_only=True, trusted=True)
    with pytest.raises(verisim.VerisimError, match="push"):
        workspace.allow_push("none")
    with pytest.raises(verisim.VerisimError, match="closed"):
        workspace.reopen()
