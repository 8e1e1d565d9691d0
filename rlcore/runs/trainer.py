"""The one training loop: collect, update, then chart, evaluate and save when each is due."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from rlcore.agents.base import Agent
from rlcore.algorithms.base import Algorithm
from rlcore.collect.collector import Collector
from rlcore.errors import RlcoreError
from rlcore.functional.schedules import crosses
from rlcore.interfaces import State
from rlcore.runs.monitor.monitor import Monitor


@dataclass
class Trainer:
    algorithm: Algorithm
    agent: Agent
    collector: Collector
    monitor: Monitor
    total_steps: int
    log_points: int
    evaluations: int
    checkpoint_seconds: float
    steps: int = 0

    @property
    def finished(self) -> bool:
        return self.steps >= self.total_steps or self.algorithm.converged

    def run(
        self,
        evaluate: Callable[[], None],
        save: Callable[[], None],
        stop_requested: Callable[[], bool],
    ) -> None:
        evaluation_period = math.ceil(self.total_steps / max(self.evaluations, 1))
        stopwatch, saved = self.monitor.stopwatch, time.monotonic()
        with stopwatch.running():
            while not (self.finished or stop_requested()):
                before = self.steps
                self.iterate()
                self.monitor.show_progress(self.steps)
                if crosses(before, self.steps, evaluation_period) and not self.finished:
                    with stopwatch.paused():
                        evaluate()
                if time.monotonic() - saved >= self.checkpoint_seconds:
                    with stopwatch.paused():
                        save()
                    saved = time.monotonic()

    def iterate(self) -> None:
        before = self.steps
        rollout = self.algorithm.collect(self.collector, before)
        after = before + rollout.reward.size
        last = after >= self.total_steps or self.algorithm.converged
        due = crosses(before, after, max(self.total_steps // self.log_points, 1))
        chart = due or before == 0 or last or self.algorithm.charts_every_update

        self.monitor.episodes.update(rollout)
        self.agent.before_update(rollout)
        if chart:
            self.monitor.chart_estimates(after, rollout, self.algorithm.estimate(rollout), last)
        self.algorithm.update(rollout, before)
        self.agent.after_update(rollout)
        if not self.agent.is_finite():
            raise RlcoreError(
                f"Training diverged to NaN or infinity in the update at step {after:,}. "
                "The last good checkpoint is kept. Try a lower algo.lr."
            )
        self.steps = after
        if chart:
            self.monitor.chart_update(after, self.algorithm.metrics())

    def state_dict(self) -> State:
        return {
            "algorithm": self.algorithm.state_dict(),
            "collector": self.collector.state_dict(),
            "monitor": self.monitor.state_dict(),
        }

    def load_state_dict(self, state: State, steps: int) -> None:
        self.steps = steps
        self.algorithm.load_state_dict(state["algorithm"])
        self.collector.load_state_dict(state["collector"])
        self.monitor.load_state_dict(state["monitor"])
        restored = state["collector"]["env"] is not None and self.collector.env.restores_episodes
        if steps and not restored:
            self.algorithm.episodes_restarted()
            self.agent.episodes_restarted()
            self.monitor.episodes.episodes_restarted()
            self.monitor.terminal.say(
                f"The state of {self.collector.env.name} cannot be saved, so its episodes restart."
            )
