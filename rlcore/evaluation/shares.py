"""Gathers the same number of episodes from every copy of an env that steps them all together."""

from collections.abc import Callable

import numpy as np

from rlcore.collect.collector import Collector
from rlcore.evaluation.calibration import Trace, extend_traces
from rlcore.interfaces import Array, Rollout
from rlcore.native.random import derive_seed

STEPS_AT_ONCE = 16  # few, since a simulator's steps past the last ending are wasted


class Shares:
    """The first `share` whole episodes of each of N copies.

    A reset of all copies may start each of them part-way, to spread out their endings. So the
    episodes that follow the first reset are played, and do not count.
    """

    def __init__(self, share: int, num_envs: int, statistics: int, max_episode_steps: int) -> None:
        self._share, self._limit = share, max_episode_steps
        self._returns = np.zeros((share, num_envs))
        self._lengths = np.zeros((share, num_envs), np.int64)
        self._stats = np.zeros((share, num_envs, statistics))
        self._done = np.zeros(num_envs, np.int64)  # how many each copy has given
        self._counts = np.zeros(num_envs, bool)  # whether a copy's present episode does
        self._playing = np.ones(num_envs, bool)  # false once it is done, or waits for a reset
        self._return, self._length = np.zeros(num_envs), np.zeros(num_envs, np.int64)
        self.cut = 0

    def play(
        self, collector: Collector, seed: int, check: Callable[[], None], endless_after: float
    ) -> tuple[Array, Array, Array]:
        """The episodes' returns [E], lengths [E] and statistics [E, K].

        It gives up if the first `endless_after` steps that count end no episode.
        """
        while True:
            while self._playing.any():
                check()
                self._add(*collector.raw_steps(STEPS_AT_ONCE))
            endless = self.cut == self._done.sum() and self._lengths.sum() >= endless_after
            if endless or (self._done == self._share).all():
                break
            # Only a reset ends an episode that was cut. Such an env has no clock to set part-way.
            collector.restart(derive_seed(seed, 4, int(self._done.sum())))
            self._playing = self._done < self._share
            self._counts[:] = True
        kept = slice(self._done.min())
        count = self._returns[kept].size
        stats = self._stats[kept].reshape(count, self._stats.shape[2])
        return self._returns[kept].ravel(), self._lengths[kept].ravel(), stats

    def _add(self, rollout: Rollout, real: Array) -> None:
        for t in range(len(real)):
            moved = real[t] & self._playing
            self._return[moved] += rollout.reward[t, moved]
            self._length += moved
            ended = moved & (rollout.terminated[t] | rollout.truncated[t])
            cut = moved & ~ended & (self._length == self._limit)
            if (ended | cut).any():
                self._close(ended, cut, rollout.stats[t])

    def _close(self, ended: Array, cut: Array, stats: Array) -> None:
        over = ended | cut
        envs = np.flatnonzero(over & self._counts)
        places = self._done[envs], envs
        self._returns[places], self._lengths[places] = self._return[envs], self._length[envs]
        self._stats[places] = np.where(ended[envs, None], stats[envs], 0)
        self._done[envs] += 1
        self.cut += int(cut[envs].sum())
        self._return[over], self._length[over] = 0, 0
        self._counts |= ended
        self._playing &= ~cut & (self._done < self._share)


def first_traces(
    collector: Collector, most: int, max_episode_steps: int, check: Callable[[], None]
) -> list[Trace]:
    """The first episode of each of the first `most` copies."""
    traces = [Trace() for _ in range(min(collector.env.num_envs, most))]
    playing = list(range(len(traces)))
    while playing:
        check()
        rollout, real = collector.raw_steps(STEPS_AT_ONCE)
        ended = real & (rollout.terminated | rollout.truncated)
        in_episode = real & (ended.cumsum(axis=0) - ended == 0)
        still_playing = np.isin(np.arange(collector.env.num_envs), playing)
        extend_traces(traces, collector.agent, rollout, in_episode & still_playing)
        playing = [env for env in playing if not ended[:, env].any()]
        playing = [env for env in playing if len(traces[env]) < max_episode_steps]
    return traces
