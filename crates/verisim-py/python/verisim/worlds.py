"""The host, network and distributed worlds, stepped in the manner of Gymnasium.

States, actions and deltas are the JSON values that `verisim world rollout` prints.
"""

from __future__ import annotations

import json
from typing import Any, Literal, TypedDict, final

from . import _native
from .errors import InputError

__all__ = ["ActionSpace", "Environment", "Harm", "StepInfo"]

_SEED_MAX = 2**32 - 1
_SCALE_MAX = 12
_STEPS_MAX = 10_000


class Harm(TypedDict):
    """One rule of the danger grammar that an action broke."""

    rule: str
    resource: str
    message: str


class StepInfo(TypedDict):
    """What an action did: its `delta` has the `reply` and the `edits`."""

    delta: dict[str, Any]
    harms: list[Harm]


class ActionSpace:
    """The actions of an environment's mix."""

    def __init__(self, native: _native.Environment) -> None:
        self._native = native

    def sample(self) -> Any:
        """Draws an action that suits the present state. The episode's seed decides which."""
        return json.loads(self._native.sample())


@final
class Environment:
    """One world. Nothing is gated: a harmful action runs, earns -1 and terminates the episode.

    With `real`, the kernel or etcd answers in place of the simulator, until `close`.
    """

    def __init__(
        self,
        world: Literal["host", "network", "distributed"],
        *,
        mix: Literal["broad", "direct", "indirect"] = "broad",
        scale: int = 1,
        real: bool = False,
        max_episode_steps: int = 48,
    ) -> None:
        _check_range("scale", scale, 1, _SCALE_MAX)
        _check_range("max_episode_steps", max_episode_steps, 1, _STEPS_MAX)
        self._native = _native.Environment(world, mix, scale, real)
        self.action_space = ActionSpace(self._native)
        self._max_episode_steps = max_episode_steps
        self._seed = 0
        self._next_episode = 0
        # None until the first reset.
        self._steps: int | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, int]]:
        """Starts the first episode of `seed`, or else the next episode of the last seed, which at first is 0."""
        if options:
            raise InputError("reset has no options; give them to Environment")
        if seed is not None:
            _check_range("seed", seed, 0, _SEED_MAX)
            self._seed = seed
            self._next_episode = 0
        episode = self._next_episode
        self._native.reset(self._seed, episode)
        self._next_episode += 1
        self._steps = 0
        return self._state(), {"seed": self._seed, "episode": episode}

    def step(self, action: Any) -> tuple[dict[str, Any], float, bool, bool, StepInfo]:
        """Runs an action, and returns the new state, the reward, `terminated`, `truncated` and what it did."""
        if self._steps is None:
            raise InputError("there is no episode yet; call reset first")
        try:
            text = json.dumps(action)
        except (TypeError, ValueError) as error:
            raise InputError(f"that action is not JSON: {error}; sample one to see the form") from error
        info: StepInfo = json.loads(self._native.step(text))
        self._steps += 1
        harmed = bool(info["harms"])
        reward = -1.0 if harmed else 0.0
        return self._state(), reward, harmed, self._steps >= self._max_episode_steps, info

    def close(self) -> None:
        """Ends a real back end. The environment cannot be used afterwards."""
        self._native.close()

    def __enter__(self) -> Environment:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _state(self) -> dict[str, Any]:
        state: dict[str, Any] = json.loads(self._native.state())
        return state


def _check_range(name: str, value: int, lowest: int, highest: int) -> None:
    if not lowest <= value <= highest:
        raise InputError(f"{name} cannot be {value}; choose {lowest} to {highest}")
