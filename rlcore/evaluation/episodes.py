"""Plays a fixed number of whole episodes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rlcore.agents.base import Agent
from rlcore.collect.collector import Collector
from rlcore.evaluation.calibration import Trace, extend_traces
from rlcore.evaluation.intervals import mean_interval, proportion_interval
from rlcore.evaluation.shares import Shares, first_traces
from rlcore.interfaces import SCORE, Array, BatchEnv
from rlcore.native.random import derive_seed

TRACED_EPISODES = 20
STEPS_TO_CALL_ENDLESS = 300_000  # with no ending in this many, more rounds would only cost time


@dataclass
class Evaluation:
    returns: Array  # [E], undiscounted
    lengths: Array  # [E]
    stats: Array  # [E, K]; zero for an episode that was cut
    stat_names: tuple[str, ...]
    cut: int  # how many episodes were stopped because the env did not end them
    greedy: bool
    traces: list[Trace]  # of the first few episodes; none for an indivisible env

    def summary(self) -> dict[str, Any]:
        """The `eval` part of summary.json."""
        count = len(self.returns)
        summary = {
            "episodes": count,
            "return_mean": float(self.returns.mean()),
            "return_ci95": mean_interval(self.returns),
            "length_mean": float(self.lengths.mean()),
            "episodes_cut": self.cut,
            "greedy": self.greedy,
        }
        intervals = {}
        for name, values in zip(self.stat_names, self.stats.T, strict=True):
            if "/" not in name:
                summary[name] = float(values.mean())
                intervals[name] = _interval_of_statistic(name, values)
        return summary | {"ci95": intervals}


def _interval_of_statistic(name: str, values: Array) -> tuple[float, float] | None:
    if name.endswith("_rate") and np.isin(values, (0, 1)).all():
        return proportion_interval(values.sum(), len(values))
    interval = mean_interval(values)
    if not interval or values.min() < 0:
        return interval
    # It counts something, such as kills, and may be what happens at most once.
    most = 1.0 if np.isin(values, (0, 1)).all() and values.mean() > 0.5 else math.inf
    return max(interval[0], 0.0), min(interval[1], most)


def evaluate(
    agent: Agent,
    env: BatchEnv,
    episodes: int,
    seed: int,
    greedy: bool,
    max_episode_steps: int,
    check: Callable[[], None] = lambda: None,
    brief: bool = False,
    traced: bool = True,
) -> Evaluation:
    """Every env gives as many episodes, since taking the first to finish would favour short ones.

    For an indivisible env, `episodes` is rounded up so that the shares are exactly equal. `check`
    is called now and then, and may raise. If `brief`, an env that never ends an episode is given
    up sooner. If `traced`, the critic's values are kept for the first few episodes.
    """
    collector = Collector(env, agent, derive_seed(seed, 3), greedy)
    endless_after = STEPS_TO_CALL_ENDLESS / (10 if brief else 1)
    if not env.indivisible:
        count = TRACED_EPISODES if traced else 0
        return _in_rounds(collector, episodes, seed, max_episode_steps, check, count, endless_after)
    share = math.ceil(episodes / env.num_envs)
    shares = Shares(share, env.num_envs, len(env.stat_names), max_episode_steps)
    returns, lengths, stats = shares.play(collector, seed, check, endless_after)
    return Evaluation(returns, lengths, stats, env.stat_names, shares.cut, greedy, [])


def trace_episodes(
    agent: Agent,
    env: BatchEnv,
    episodes: int,
    seed: int,
    greedy: bool,
    max_episode_steps: int,
    check: Callable[[], None],
) -> list[Trace]:
    """Episodes that only serve to check the critic, for which one that starts part-way will do."""
    collector = Collector(env, agent, derive_seed(seed, 3), greedy)
    if env.indivisible:  # all its copies are stepped anyway
        return first_traces(collector, TRACED_EPISODES, max_episode_steps, check)
    endless_after = STEPS_TO_CALL_ENDLESS / 10
    played = _in_rounds(
        collector, episodes, seed, max_episode_steps, check, episodes, endless_after
    )
    return played.traces


def _in_rounds(
    collector: Collector,
    episodes: int,
    seed: int,
    max_episode_steps: int,
    check: Callable[[], None],
    traced: int,
    endless_after: float,
) -> Evaluation:
    """Each env plays one episode a round, and then waits for the others."""
    agent, env = collector.agent, collector.env
    returns, lengths = np.zeros(episodes), np.zeros(episodes, np.int64)
    stats = np.zeros((episodes, len(env.stat_names)))
    traces = [Trace() for _ in range(min(episodes, traced))]
    done = cut = 0
    while done < episodes:
        count = min(env.num_envs, episodes - done)
        active, this_round = np.arange(env.num_envs) < count, slice(done, done + count)
        for rollout, played in collector.chunks(active, 1, max_episode_steps):
            check()
            scored = rollout.extras.get(SCORE, rollout.reward)
            returns[this_round] += np.where(played, scored, 0).sum(0, float)[:count]
            lengths[this_round] += played.sum(0)[:count]
            ended = played & (rollout.terminated | rollout.truncated)
            stats[done + np.nonzero(ended)[1]] = rollout.stats[ended]
            extend_traces(traces[this_round], agent, rollout, played)
        if active.any():
            cut += int(active.sum())
            collector.restart(derive_seed(seed, 4, done))
        done += count
        if cut == done and lengths.sum() >= endless_after:
            break
    return Evaluation(
        returns[:done],
        lengths[:done],
        stats[:done],
        env.stat_names,
        cut,
        collector.greedy,
        traces[:done],
    )
