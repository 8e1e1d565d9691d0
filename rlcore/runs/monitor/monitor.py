"""Gathers a run's figures and passes them to the charts and the terminal."""

import time
from typing import Any

from rlcore.distributed import Ranks
from rlcore.evaluation.table import figure
from rlcore.interfaces import BatchEnv, Estimates, Rollout, State
from rlcore.runs.monitor.charts import Charts, estimate_scalars
from rlcore.runs.monitor.episodes import EpisodeTracker
from rlcore.runs.monitor.stopwatch import Stopwatch
from rlcore.runs.monitor.terminal import Terminal

SECONDS_BETWEEN_REFRESHES = 0.25


class Monitor:
    def __init__(
        self,
        env: BatchEnv,
        total_steps: int,
        charts: Charts,
        terminal: Terminal,
        truth: Any,
        ranks: Ranks,
    ) -> None:
        self.charts = charts
        self.terminal = terminal
        self.episodes = EpisodeTracker(env.num_envs, env.stat_names, env.indivisible)
        self.stopwatch = Stopwatch()
        self.recent_return: float | None = None  # of the training episodes last charted
        self.truth, self._ranks = truth, ranks
        self._total_steps = total_steps
        self._score = ""
        self._charted = (0, 0.0)  # the steps and training seconds at the last chart point
        self._refreshed = 0.0

    def chart_estimates(
        self, steps: int, rollout: Rollout, estimates: Estimates, last: bool
    ) -> None:
        scalars = estimate_scalars(estimates)
        if self.truth is not None:
            scalars |= self.truth.scalars(rollout, estimates, force=last)
        self.charts.scalars(steps, scalars)
        self.charts.histogram(steps, "advantage/estimate", estimates.advantage)

    def chart_update(self, steps: int, metrics: dict[str, float]) -> None:
        episodes = self.episodes.means(self._ranks)
        if episodes:
            self.recent_return = episodes["episode/return"]
            shown = [tag for tag in episodes if tag.endswith(("/return", "_rate"))][:2]
            self._score = "  ".join(
                f"{tag.partition('/')[2]} {figure(tag, episodes[tag])}" for tag in shown
            )
        (last_steps, last_seconds), self._charted = self._charted, (steps, self.stopwatch.seconds)
        speed = (steps - last_steps) / (self._charted[1] - last_seconds)
        self.charts.scalars(steps, metrics | episodes | {"speed/steps_per_second": speed})

    def show_progress(self, steps: int) -> None:
        now = time.monotonic()
        if now - self._refreshed > SECONDS_BETWEEN_REFRESHES or steps >= self._total_steps:
            self._refreshed = now
            self.terminal.progress(
                steps, self._total_steps, steps / self.stopwatch.seconds, self._score
            )

    def state_dict(self) -> State:
        seconds = self.stopwatch.seconds
        return {
            "episodes": self.episodes.state_dict(),
            "seconds": seconds,
            "charted": self._charted,
            "recent_return": self.recent_return,
        }

    def load_state_dict(self, state: State) -> None:
        self.episodes.load_state_dict(state["episodes"])
        self.stopwatch.seconds = state["seconds"]
        self._charted, self.recent_return = state["charted"], state["recent_return"]
