"""Finds wrappers that go on adapting to what they see, as NormalizeReward does.

Their statistics would be neither saved with a run nor shared with its evaluation.
"""

import copy
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import VectorEnv, VectorWrapper

from rlcore.spaces.leaves import leaves, without_text

from .making import AnyEnv, layers

_HISTORY_STEPS = 48
_LATER_STEPS = 16  # more than a frame stack remembers

AnyWrapper = gymnasium.Wrapper | VectorWrapper
Script = list[tuple[Any, float]]  # an observation and a reward for each step


def adapting_wrapper(env: AnyEnv) -> str | None:
    """The name of the outermost such wrapper."""
    for wrapper in layers(env)[:-1]:
        if any("RunningMeanStd" in type(value).__name__ for value in vars(wrapper).values()):
            adapts = getattr(wrapper, "update_running_mean", True)
        else:
            is_gymnasiums = type(wrapper).__module__.startswith("gymnasium.")
            adapts = not is_gymnasiums and _remembers(wrapper)
        if adapts:
            return type(wrapper).__name__
    return None


def _remembers(wrapper: AnyWrapper) -> bool:
    """Whether an earlier episode changes what it makes of the same observations, or rewards.

    Copies of it are put around a stand-in, so the env and the wrapper itself stay as they are.
    """
    try:
        space = copy.deepcopy(wrapper.env.observation_space)
        space.seed(0)
        varied = [(space.sample(), 3 * np.sin(step)) for step in range(_HISTORY_STEPS)]
        usual = varied[1:3] * (_HISTORY_STEPS // 2)
        later = usual[:_LATER_STEPS]
        if _passes_unchanged(wrapper, later[:2]):  # so a logger gets next to no made-up steps
            return False
        other_obs = [(obs, reward) for (obs, _), (_, reward) in zip(varied, usual, strict=True)]
        other_rewards = [(obs, reward) for (obs, _), (_, reward) in zip(usual, varied, strict=True)]
        first, again, after_obs, after_rewards = (
            _outputs(wrapper, history, later)
            for history in (usual, usual, other_obs, other_rewards)
        )
    except Exception:  # it needs the real env, or cannot be copied, so nothing can be told
        return False
    # Noise cannot agree on every step of one replay, and then differ on every step of another.
    return any(
        _agree(first[part], again[part]).all() and not _agree(first[part], other[part]).any()
        for part, other in enumerate((after_obs, after_rewards))
    )


def _passes_unchanged(wrapper: AnyWrapper, script: Script) -> bool:
    given = _rows(wrapper.env.observation_space, _StandIn(wrapper.env).play(script))
    return all(
        before.shape == after.shape and _agree(before, after).all()
        for before, after in zip(given, _outputs(wrapper, script), strict=True)
    )


def _outputs(wrapper: AnyWrapper, *episodes: Script) -> list[np.ndarray]:
    """What a copy of the wrapper gives in the last episode."""
    stand_in = _StandIn(wrapper.env)
    clone = copy.deepcopy(wrapper, {id(layer): stand_in for layer in layers(wrapper.env)})
    steps = [stand_in.play(episode, through=clone) for episode in episodes][-1]
    return _rows(wrapper.observation_space, steps)


def _rows(space: gymnasium.Space, steps: list[tuple[Any, Any]]) -> list[np.ndarray]:
    """The observations and the rewards, each as [steps, numbers]."""
    parts = list(leaves(without_text(space)[0], "observation"))
    observations = [np.concatenate([part.pick(obs).ravel() for part in parts]) for obs, _ in steps]
    return [np.array(observations, float), np.array([np.ravel(r) for _, r in steps], float)]


def _agree(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.isclose(first, second, rtol=1e-4, equal_nan=True).all(axis=1)


class _StandIn(gymnasium.Env):
    """Shows what it is told to, in the spaces of an env or a vector env, and never ends."""

    def __init__(self, env: AnyEnv) -> None:
        self.observation_space = env.observation_space
        self.action_space = copy.deepcopy(env.action_space)
        self.num_envs = env.num_envs if isinstance(env, VectorEnv) else None

    def play(self, script: Script, through: AnyWrapper | None = None) -> list[tuple[Any, Any]]:
        env, steps = through or self, []
        actions = copy.deepcopy(env.action_space)
        actions.seed(0)
        action, self._now = actions.sample(), script[0]
        env.reset(seed=0)
        for line in script:
            self._now = line
            steps.append(copy.deepcopy(env.step(copy.deepcopy(action))[:2]))
        return steps

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        return copy.deepcopy(self._now[0]), {}

    def step(self, action: Any) -> Any:
        obs, reward = copy.deepcopy(self._now)
        if self.num_envs is None:
            return obs, reward, False, False, {}
        return obs, np.full(self.num_envs, reward), *np.zeros((2, self.num_envs), bool), {}
