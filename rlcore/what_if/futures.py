"""Plays many futures of one moment of an env. Shapes: C choices, R futures of each."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from rlcore.collect.collector import Collector
from rlcore.functional.choices import only
from rlcore.interfaces import Array, Record
from rlcore.native.random import derive_seed, streams

LONGEST_HORIZON = 10_000


class Moment(NamedTuple):
    """All that one env and its players hold before a step."""

    record: Record  # the env's state, for people to read
    arrays: dict[str, Array]  # one row of each; see `BatchEnv.arrays`

    @classmethod
    def of(cls, collector: Collector) -> "Moment":
        """A copy of the first env's."""
        rows = {name: array[:1].copy() for name, array in _arrays(collector).items()}
        return cls(collector.env.record(), rows)

    def restore(self, collector: Collector) -> None:
        """Put every copy of the env back, random streams included."""
        for name, array in _arrays(collector).items():
            array[:] = self.arrays[name]


class Futures(NamedTuple):
    returns: Array  # [C, R], discounted
    critic_weights: Array  # [C, R]: the discount on the agent's value at the end; 0 after an ending


def horizon_for(gamma: float, tail: float) -> int:
    """How many steps it takes for the discount to fall to `tail`."""
    if gamma == 1:
        return LONGEST_HORIZON
    return min(math.ceil(math.log(tail) / math.log(gamma)), LONGEST_HORIZON) if gamma else 1


def play_futures(
    collector: Collector,
    moment: Moment,
    head: int,
    choices: Array,
    mask: Array,
    horizon: int,
    seed: int,
) -> Futures:
    """Set `head` to each of `choices` [C] for one step, within `mask` [1, M].

    All else is left to the policy. The collector's env has C * R copies. Future r of every choice
    draws the same random numbers, so much of the luck cancels when choices are compared.
    """
    env, agent = collector.env, collector.agent
    rollouts = env.num_envs // len(choices)
    moment.restore(collector)
    arrays = _arrays(collector)
    if "clock" in arrays:
        arrays["clock"][:] = -LONGEST_HORIZON
    in_env = (rng for array in arrays.values() for rng in _streams_in(array))
    for index, rng in enumerate([collector.rng["rng"], *in_env]):
        fresh = streams(derive_seed(seed, index), rng.size // len(choices))["rng"]
        rng[...] = np.tile(fresh, len(choices)).reshape(rng.shape)

    forced = np.repeat(choices, rollouts)
    masks = only(agent.actions.layout, mask.repeat(env.num_envs, 0), head, forced)
    actions = agent.choose(env.obs, masks, collector.rng, collector.greedy, memory=collector.memory)
    actions[:, head] = forced  # a model of the user's own may pay no heed to masks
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


def _arrays(collector: Collector) -> dict[str, Array]:
    return (collector.env.arrays() or {}) | {"memory": collector.memory}


def _streams_in(records: Array) -> Iterator[Array]:
    """Views of every random stream, however deep in the records it lies."""
    for name in records.dtype.names or ():
        if name == "rng":
            yield records[name]
        else:
            yield from _streams_in(records[name])
