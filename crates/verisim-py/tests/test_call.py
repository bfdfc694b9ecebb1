import signal
import threading

import pytest

import verisim


def read_until(call, text):
    output = b""
    while text not in output:
        output += call.read(timeout=30).data
    return output


def test_output_comes_while_the_command_runs_and_takes_input(workspace):
    with workspace.start("echo first; read line; echo $line >&2; touch done", open_input=True) as call:
        assert call.read() == verisim.Chunk(stream="stdout", data=b"first\n")
        call.write("second\n")
        assert list(call) == [verisim.Chunk(stream="stderr", data=b"second\n")]
        assert call.wait().committed and (workspace.root / "done").exists()
        with pytest.raises(BrokenPipeError):
            call.write("late")


def test_a_timeout_of_read_or_wait_leaves_the_command_running(workspace):
    with workspace.start("cat > copy", open_input=True) as call:
        with pytest.raises(TimeoutError):
            call.read(timeout=0.05)
        with pytest.raises(TimeoutError):
            call.wait(timeout=0.05)
        call.write(b"\xff")
        call.close_input()
        assert call.wait(timeout=30).committed and workspace.read_bytes("copy") == b"\xff"


def test_a_terminal_has_a_size_that_can_change(workspace):
    script = "stty size; until [ \"$(stty size)\" = '40 100' ]; do sleep 0.02; done; echo resized"
    with workspace.start(script, terminal=(30, 90), timeout=30) as call:
        assert b"30 90" in read_until(call, b"\n")
        call.resize(40, 100)
        assert "resized" in call.wait().stdout


def test_a_signal_is_passed_on(workspace):
    with workspace.start("trap 'exit 7' USR1; echo ready; while :; do sleep 0.02; done", timeout=30) as call:
        read_until(call, b"ready")
        call.signal(signal.SIGUSR1)
        assert call.wait().exit_code == 7


@pytest.mark.parametrize("stop", [verisim.Call.kill, verisim.Call.interrupt, verisim.Call.__exit__])
def test_a_stopped_call_commits_nothing_and_others_go_on(workspace, stop):
    stopped = workspace.start("touch half; echo ready; sleep 60")
    other = workspace.start("cat > whole", open_input=True)
    read_until(stopped, b"ready")
    stop(stopped)
    assert stopped.wait(timeout=30).state == "interrupted" and other.wait().committed
    assert not (workspace.root / "half").exists() and (workspace.root / "whole").exists()


def test_ctrl_c_while_waiting_kills_the_command(workspace):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    call = workspace.start("touch half; echo ready; sleep 60")
    read_until(call, b"ready")
    threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        call.wait()
    assert call.wait(timeout=0).state == "interrupted" and not (workspace.root / "half").exists()
