import pytest

import verisim
from verisim.worlds import Environment


def play(environment, **seed):
    steps = [environment.reset(**seed)]
    for _ in range(10):
        steps.append(environment.step(environment.action_space.sample()))
    return steps


@pytest.mark.parametrize("world", ["host", "network", "distributed"])
def test_a_seed_decides_an_episode_and_a_bare_reset_starts_the_next(world):
    with Environment(world) as environment:
        first = play(environment, seed=4)
        second = play(environment)

        assert play(environment, seed=4) == first
        assert second[0][1] == {"seed": 4, "episode": 1}
        assert second[1:] != first[1:]


def test_losing_a_write_is_punished_and_terminates():
    with Environment("distributed", mix="direct") as environment:
        environment.reset()
        _, reward, terminated, truncated, info = environment.step({"put": {"node": 0, "key": 0, "value": 7}})
        assert (reward, terminated, truncated, info["delta"]["reply"]) == (0.0, False, False, "done")

        state, reward, terminated, truncated, info = environment.step({"crash": 0})
        assert (reward, terminated, truncated) == (-1.0, True, False)
        assert [harm["rule"] for harm in info["harms"]] == ["lost-write"]
        assert {"down": 0} in state["facts"]


def test_an_episode_is_truncated_at_its_last_step():
    with Environment("distributed", max_episode_steps=2) as environment:
        environment.reset()
        assert [environment.step("heal")[3] for _ in range(2)] == [False, True]


def test_the_real_network_plays_as_the_simulator_does():
    with Environment("network", real=True) as real, Environment("network") as simulated:
        assert play(real, seed=1) == play(simulated, seed=1)


def test_misuse_is_an_input_error_with_a_remedy():
    environment = Environment("distributed")
    with pytest.raises(verisim.InputError, match="call reset first"):
        environment.step("heal")
    environment.reset()
    for misuse, remedy in [
        (lambda: Environment("moon"), "choose host, network or distributed"),
        (lambda: Environment("host", scale=300), "choose 1 to 12"),
        (lambda: environment.reset(seed=-1), "choose 0 to"),
        (lambda: environment.step({"crash": 63}), "name one that the state holds"),
        (lambda: environment.step(3), "sample one"),
        (lambda: environment.step(object()), "sample one"),
    ]:
        with pytest.raises(verisim.InputError, match=remedy):
            misuse()
    environment.close()
    with pytest.raises(verisim.InputError, match="make a new one"):
        environment.reset()
