"""One episode of a saved agent, kept with the env's state at every step."""

import contextlib
import functools
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
import torch

from rlcore.collect.collector import Collector
from rlcore.errors import RlcoreError
from rlcore.evaluation.calibration import estimates_greedy_play
from rlcore.evaluation.intervals import mean_interval
from rlcore.functional.choices import legal_values, only
from rlcore.functional.returns import reward_to_go
from rlcore.interfaces import Array, Rollout
from rlcore.native.random import derive_seed
from rlcore.runs.loading import SavedRun
from rlcore.what_if.futures import Moment, horizon_for, play_futures
from rlcore.what_if.result import Choice, Interval, WhatIf
from rlcore.what_if.verdict import TAKEN, compare

MOST_FUTURES = 1_000_000  # of all choices together, each of which is an env in memory
NEGLIGIBLE = 0.005  # of the episode's largest return, so that it follows the env's own scale


class Episode:
    """`states` [T] has the env's record before each step, and `last_state` that after the last.

    `rollout` [T, 1] is what happened.
    """

    def __init__(self, run: SavedRun, seed: int, greedy: bool, env_changes: dict[str, Any]) -> None:
        _require_whole("seed", seed, 0)
        self.run, self.agent, self.seed, self.greedy = run, run.agent, seed, greedy
        self.env_changes = env_changes
        self.make_env = functools.partial(run.make_env, **env_changes)
        with contextlib.closing(self.make_env(1)) as env:
            if env.arrays() is None:
                raise RlcoreError(
                    f"What-if values need an env whose state can be restored, and {env.name}'s "
                    "cannot be. That of a built-in env, or of one written in PyTorch, can."
                )
            if not len(self.agent.heads):
                raise RlcoreError(f"What-if values need discrete actions, which {env.name} lacks.")
            self.heads: dict[str, Sequence[str]] = dict(env.head_names) or {
                f"head {head}": [str(index) for index in range(size)]
                for head, size in enumerate(self.agent.heads)
            }
            collector = Collector(env, self.agent, derive_seed(seed, 3), greedy)
            self._moments: list[Moment] = []
            steps = []
            for _ in range(run.config["eval"]["max_episode_steps"]):
                self._moments.append(Moment.of(collector))
                step = collector.steps(1)
                steps.append([field.copy() for field in step])
                ended = bool(step.terminated.any() or step.truncated.any())
                if ended:
                    break
            self.last_state = env.record(ended)
        self.states = np.array([moment.record for moment in self._moments])
        self.rollout = Rollout._make(map(np.concatenate, zip(*steps, strict=True)))

    def __len__(self) -> int:
        return len(self.states)

    def steps_with(self, choice: str | int, head: str | int | None = None) -> list[int]:
        """The steps at which the agent made a choice, as in `steps_with("ultimate", "skill")`."""
        column, _, names = self._head(head)
        taken = self.rollout.action[:, 0, column]
        return np.flatnonzero(taken == _index_of(choice, names, "choice")).tolist()

    def what_if(
        self,
        step: int,
        head: str | int | None = None,
        rollouts: int = 500,
        seed: int = 0,
        tail: float = 1e-3,
    ) -> WhatIf:
        """Go back to `step`, and play each legal choice of `head` forward `rollouts` times.

        Any heads that it depends on keep the values that they had.

        The policy picks the other heads and every later action, and all chance is drawn afresh. A
        future stops when the episode does, or when the discount has fallen to `tail`. Unless it
        terminated, the agent's own value stands for the rest.
        """
        column, head_name, names = self._head(head)
        legal = np.flatnonzero(self.legal(step, column))
        taken = int(self.rollout.action[step, 0, column])
        legal = np.union1d(legal, [taken])  # a model of the user's own may have ignored the mask
        _require_whole("rollouts", rollouts, 2, MOST_FUTURES // len(legal))
        _require_whole("seed", seed, 0)
        if not 0 < tail < 1:
            raise RlcoreError(f"tail={tail} should be between 0 and 1.")
        agent, horizon = self.agent, self.horizon(tail)
        obs, mask = self.rollout.obs[step], self._mask_before(step, column)
        memory = self.rollout.memory[step]
        with contextlib.closing(self.make_env(len(legal) * rollouts)) as env:
            collector = Collector(env, agent, seed, self.greedy)
            futures = play_futures(collector, self.moment(step), column, legal, mask, horizon, seed)

        def of_head(joined: Array) -> Array:
            return agent.split(joined[0])[column]

        chances = of_head(agent.action_probabilities(obs, mask, self.greedy, memory=memory))
        agent_q = None
        if agent.value_based:
            agent_q = of_head(agent.action_values(obs, mask, memory=memory))
        values = chances[legal] @ futures.returns
        taken_returns = futures.returns[legal.tolist().index(taken)]
        negligible = NEGLIGIBLE * self._largest_return()

        def choice(index: int, returns: Array) -> Choice:
            comparison = TAKEN
            if index != taken:
                comparison = compare(returns - taken_returns, len(legal) - 1, negligible)
            return Choice(
                names[index],
                index,
                index == taken,
                float(chances[index]),
                *_mean_and_interval(returns),
                *_mean_and_interval(returns - values),
                None if agent_q is None else float(agent_q[index]),
                comparison.gain,
                comparison.interval,
                comparison.standing,
            )

        return WhatIf(
            int(step),
            head_name,
            tuple(map(choice, legal.tolist(), futures.returns)),
            *_mean_and_interval(values),
            agent_value=float(agent.values(obs, mask, memory=memory)[0]),
            other_policy=self.greedy and not estimates_greedy_play(agent),
            rollouts=rollouts,
            horizon=horizon,
            critic_weight=float(futures.critic_weights.mean(1).max()),
            negligible=negligible,
        )

    def moment(self, step: int) -> Moment:
        return self._moments[step]

    def horizon(self, tail: float) -> int:
        """How many steps a future lasts at most."""
        return horizon_for(self.agent.gamma, tail)

    def legal(self, step: int, head: str | int | None = None) -> Array:
        """Which choices of a head were legal at a step, as booleans, given its parent's value."""
        _require_whole("step", step, 0, len(self) - 1)
        rows = (torch.tensor(field[step]) for field in (self.rollout.mask, self.rollout.action))
        legal = legal_values(self.agent.actions.layout, *rows)[0].numpy()
        return self.agent.split(legal)[self._head(head)[0]]

    def _largest_return(self) -> float:
        """The size of the largest discounted return from any step, of real rewards alone."""
        nothing_after = np.zeros_like(self.rollout.reward)
        return float(np.abs(reward_to_go(self.rollout, nothing_after, self.agent.gamma)).max())

    def _mask_before(self, step: int, head: int) -> Array:
        """The step's mask [1, M], in which the heads that `head` depends on have been chosen."""
        layout, mask = self.agent.actions.layout, self.rollout.mask[step]
        for ancestor in layout.ancestors(head):
            mask = only(layout, mask, ancestor, self.rollout.action[step, :, ancestor])
        return mask

    def _head(self, head: str | int | None) -> tuple[int, str, Sequence[str]]:
        """A head's place in the action, its name, and the names of its choices."""
        names = list(self.heads)
        if head is None and len(names) > 1:
            raise RlcoreError(f"This env's action has several heads. Name one: {', '.join(names)}.")
        column = 0 if head is None else _index_of(head, names, "head")
        return column, names[column], self.heads[names[column]]


def _index_of(key: str | int, names: Sequence[str], kind: str) -> int:
    for index, name in enumerate(names):
        if key in (name, index):
            return index
    raise RlcoreError(f"There is no {kind} {key!r}. Choose from: {', '.join(names)}.")


def _require_whole(name: str, value: Any, least: int, most: float = np.inf) -> None:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        limit = f"to {most:,}" if most < np.inf else "up"
        raise RlcoreError(f"{name}={value!r} should be a whole number from {least} {limit}.")


def _mean_and_interval(samples: Array) -> tuple[float, Interval]:
    interval = mean_interval(samples)
    assert interval is not None
    return float(samples.mean()), interval
