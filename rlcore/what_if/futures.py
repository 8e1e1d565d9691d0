"""Plays many futures of one moment of a compiled env. Shapes: C choices, R futures of each."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from rlcore.collect.collector import Collector
from rlcore.games import Game
from rlcore.interfaces import Array
from rlcore.native.random import derive_seed, streams

LONGEST_HORIZON = 10_000


class Moment(NamedTuple):
    """All that one env and its players hold before a step."""

    state: Array  # the env's record
    obs: Array  # [W]
    mask: Array  # [M]
    memories: tuple[Array, ...]  # each [S]; see `_memories`

    @classmethod
    def of(cls, collector: Collector) -> "Moment":
        """A copy of the first env's."""
        env: Any = collector.env
        memories = tuple(memory[0].copy() for memory in _memories(collector))
        return cls(env.states[0].copy(), env.obs[0].copy(), env.mask[0].copy(), memories)

    def restore(self, collector: Collector) -> None:
        """Put every copy of the env back, random streams included."""
        env: Any = collector.env
        env.states[:], env.obs[:], env.mask[:] = self.state, self.obs, self.mask
        for memory, saved in zip(_memories(collector), self.memories, strict=True):
            memory[:] = saved


class Futures(NamedTuple):
    returns: Array  # [C, R], discounted
    critic_weights: Array  # [C, R]: the discount on the agent's value at the end; 0 after an ending


def horizon_for(gamma: float, tail: float) -> int:
    """How many steps it takes for the discount to fall to `tail`."""
    if gamma == 1:
        return LONGEST_HORIZON
    return min(math.ceil(math.log(tail) / math.log(gamma)), LONGEST_HORIZON) if gamma else 1


def play_futures(
    collector: Collector, moment: Moment, head: int, choices: Array, horizon: int, seed: int
) -> Futures:
    """Set `head` to each of `choices` [C] for one step, and leave all else to the policy.

    The collector's env has C * R copies. Future r of every choice draws the same random numbers,
    so much of the luck cancels when choices are compared.
    """
    env: Any = collector.env
    agent = collector.agent
    rollouts = env.num_envs // len(choices)
    moment.restore(collector)
    if env.clock:
        env.states[env.clock] = np.iinfo(env.states[env.clock].dtype).min
    for index, rng in enumerate([collector.rng["rng"], *_streams_in(env.states)]):
        fresh = streams(derive_seed(seed, index), rng.size // len(choices))["rng"]
        rng[...] = np.tile(fresh, len(choices)).reshape(rng.shape)

    actions = agent.choose(
        env.obs, env.mask, collector.rng, collector.greedy, memory=collector.memory
    )
    actions[:, head] = np.repeat(choices, rollouts)
    first = env.step(actions)
    returns = first.reward.astype(np.float64)
    weights = agent.gamma * ~first.terminated
    last_obs, last_mask = first.next_obs.copy(), first.next_mask.copy()
    last_memory = collector.memory.copy()

    playing = ~(first.terminated | first.truncated)
    for rollout, played in collector.chunks(playing, 1, horizon - 1):
        discounts = agent.gamma ** np.arange(len(played))
        returns += weights * (discounts @ np.where(played, rollout.reward, 0))
        steps = played.sum(0)
        moved = np.flatnonzero(steps)
        last = steps[moved] - 1, moved
        weights[moved] *= agent.gamma ** steps[moved] * ~rollout.terminated[last]
        last_obs[moved], last_mask[moved] = rollout.next_obs[last], rollout.next_mask[last]
        last_memory[moved] = rollout.next_memory[last]

    if (cut := weights > 0).any():
        values = agent.values(last_obs[cut], last_mask[cut], memory=last_memory[cut])
        returns[cut] += weights[cut] * values
    return Futures(returns.reshape(-1, rollouts), weights.reshape(-1, rollouts))


def _memories(collector: Collector) -> list[Array]:
    """What the agent remembers in each env and, in a game, what its opponent does."""
    env = collector.env
    return [collector.memory, *([env.opponent.memory] if isinstance(env, Game) else [])]


def _streams_in(records: Array) -> Iterator[Array]:
    """Views of every random stream, however deep in the records it lies."""
    for name in records.dtype.names or ():
        if name == "rng":
            yield records[name]
        else:
            yield from _streams_in(records[name])
