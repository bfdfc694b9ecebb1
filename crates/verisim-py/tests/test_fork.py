import pytest

import verisim


def test_forks_are_checked_apart_and_the_winner_commits(workspace):
    (workspace.root / ".verisim/goal.yaml").write_text("contracts: {exit_code: grep -q right answer}")
    with workspace.fork() as loser, workspace.fork() as winner:
        loser.write("answer", "wrong").check()
        winner.write("answer", "not yet").check()
        winner.edit("answer", "not yet", "right").check()
        with winner.start("cat answer") as call:
            assert call.wait().stdout == "right"
        assert loser.read_text("answer") == "wrong" and not (workspace.root / "answer").exists()
        assert (loser.verify().verified, winner.verify().verified) == (False, True)
        assert "+right" in winner.diff().patch
        assert winner.commit().committed
    assert workspace.read_text("answer") == "right"


def test_leaving_the_block_discards_a_fork(workspace):
    with workspace.fork() as fork:
        fork.exec("touch made").check()
    with pytest.raises(verisim.UnavailableError):
        fork.commit()
    assert not (workspace.root / "made").exists()
