"""Follows training episodes across rollouts."""

import numpy as np
import torch

from rlcore.distributed import Ranks
from rlcore.games.collector import SeatCollector
from rlcore.interfaces import Array, BatchEnv, Rollout, State
from rlcore.native.jit import Repeated, jit


class EpisodeTracker:
    """Leaves out the episodes that follow a reset, in a simulator that may start them part-way."""

    def __init__(self, env: BatchEnv) -> None:
        num_envs, may_stagger = env.num_envs, env.indivisible
        stat_tags = (name if "/" in name else f"episode/{name}" for name in env.stat_names)
        self._tags = ("episode/return", "episode/length", *stat_tags)
        self._running = np.zeros((num_envs, 2))  # return and length so far
        self._totals = np.zeros(1 + len(self._tags))  # the count of episodes, then a sum per tag
        self._may_stagger = may_stagger
        self._part_way = np.full(num_envs, may_stagger)  # whether an episode may have begun so
        self._accumulate = Repeated(_accumulate)

    def update(self, rollout: Rollout) -> None:
        ends = rollout.terminated, rollout.truncated
        own = self._running, self._part_way, self._totals
        self._accumulate.call(rollout, rollout.reward, *ends, rollout.stats, *own)

    @property
    def uncharted(self) -> Array:
        """How many episodes have ended since the last `means`, and the sum of their returns."""
        return self._totals[:2].copy()

    def means(self, ranks: Ranks) -> dict[str, float]:
        """By tag, over the episodes that ended since the last call; empty if none did."""
        if ranks.count > 1:
            ranks.all_reduce(torch.from_numpy(self._totals))
        count, *sums = self._totals.tolist()
        self._totals[:] = 0
        return {tag: total / count for tag, total in zip(self._tags, sums, strict=True) if count}

    def episodes_restarted(self) -> None:
        self._running[:] = 0
        self._part_way[:] = self._may_stagger

    def state_dict(self) -> State:
        return {
            "running": self._running.copy(),
            "part_way": self._part_way.copy(),
            "totals": self._totals.copy(),
        }

    def load_state_dict(self, state: State) -> None:
        self._running[:], self._totals[:] = state["running"], state["totals"]
        self._part_way[:] = state["part_way"]


class MatchTracker(EpisodeTracker):
    """For a game, whose rollouts hold pieces of many seats' episodes. It follows whole matches."""

    def __init__(self, collector: SeatCollector) -> None:
        super().__init__(collector.env)
        self._collector = collector

    def update(self, rollout: Rollout) -> None:
        results = self._collector.table.results
        self._totals += results
        results[:] = 0


@jit
def _accumulate(
    reward: Array,
    terminated: Array,
    truncated: Array,
    stats: Array,
    running: Array,
    part_way: Array,
    totals: Array,
) -> None:
    for t in range(reward.shape[0]):
        together = terminated[t].all() or truncated[t].all()
        if together and part_way.all():  # so they were not staggered
            part_way[:] = False
        for n in range(reward.shape[1]):
            running[n, 0] += reward[t, n]
            running[n, 1] += 1
            ended = terminated[t, n] or truncated[t, n]
            if ended and part_way[n]:
                running[n], part_way[n] = 0, False
            elif ended:
                totals[0] += 1
                for index in range(2):
                    totals[1 + index] += running[n, index]
                    running[n, index] = 0
                for index in range(stats.shape[2]):
                    totals[3 + index] += stats[t, n, index]
