"""The one training loop: collect, update, then chart, evaluate and save when each is due."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from rlcore.agents.base import Agent
from rlcore.algorithms.attributes.keeper import AttributeKeeper
from rlcore.algorithms.base import Algorithm
from rlcore.collect.collector import Collector
from rlcore.compiler import notices
from rlcore.distributed import Ranks
from rlcore.errors import RlcoreError
from rlcore.functional.schedules import crosses
from rlcore.interfaces import Estimates, Rollout, State
from rlcore.runs.monitor.monitor import Monitor
from rlcore.runs.process import kept_globals
from rlcore.runs.stopping import StopRequests

SLOW_SAVE_SECONDS = 1.0
TRAINING_PER_SAVE = 20  # times as long as a slow one took


@dataclass
class Trainer:
    algorithm: Algorithm
    attributes: AttributeKeeper
    agent: Agent
    collector: Collector
    monitor: Monitor
    ranks: Ranks
    stop: StopRequests
    total_steps: int
    log_points: int
    evaluations: int
    checkpoint_seconds: float
    steps: int = 0  # over all ranks
    evaluation_due: bool = False  # it stays due if a stop cuts it short
    update_gives_estimates: bool = False
    path: str | None = None  # as it was last said

    @property
    def finished(self) -> bool:
        return self.steps >= self.total_steps or self.algorithm.converged

    def run(
        self, evaluate: Callable[[], bool], save: Callable[[], None], carry_on: Callable[[], bool]
    ) -> None:
        """Train until finished or stopped. `evaluate` says whether it got to its end."""
        stopwatch, start = self.monitor.stopwatch, self.steps
        save_at = time.monotonic() + self.checkpoint_seconds
        with stopwatch.running(), notices.listening(self.monitor.terminal.say, lambda: self.steps):
            while not self.finished:
                if self.evaluation_due:
                    with stopwatch.paused():
                        self.evaluation_due = not evaluate()
                stopping, saving = self.ranks.any(
                    not carry_on() or self.stop.requested,
                    time.monotonic() >= save_at,
                )
                if stopping:
                    return
                if saving:
                    began = time.monotonic()
                    with stopwatch.paused():
                        save()
                    save_at = self._next_save(began)
                # The first update may spend long compiling, and there is nothing new to save.
                if self.steps == start and self.ranks.count == 1:
                    with self.stop.at_once():
                        self.iterate()
                else:
                    self.iterate()
                self.monitor.show_progress(self.steps)

    def _next_save(self, last_began: float) -> float:
        """Slow checkpoints, such as those of a large replay, are written less often."""
        now = time.monotonic()
        took = now - last_began
        rest = TRAINING_PER_SAVE * took if took > SLOW_SAVE_SECONDS else 0
        return now + max(self.checkpoint_seconds, rest)

    def iterate(self) -> None:
        before = self.steps
        rollout = self.algorithm.collect(self.collector, before)
        after = before + rollout.reward.size * self.ranks.count
        last = after >= self.total_steps or self.algorithm.converged
        due = crosses(before, after, max(self.total_steps // self.log_points, 1))
        chart = due or before == 0 or last or self.algorithm.charts_every_update

        self.monitor.episodes.update(rollout)
        rollout = self.algorithm.absorb(rollout)
        self.agent.before_update(rollout)
        self._update(rollout, before, after, chart, last)
        self.agent.after_update(rollout)
        if not self.algorithm.is_finite():
            raise RlcoreError(
                f"Training diverged to NaN or infinity in the update at step {after:,}. "
                "The last good checkpoint is kept. Try a lower algo.lr."
            )
        self.steps = after
        period = math.ceil(self.total_steps / max(self.evaluations, 1))
        self.evaluation_due = crosses(before, after, period) and not last
        if chart or self.path is None:
            self._say_path()
        if chart:
            self.monitor.chart_update(after, self.algorithm.metrics())

    def _update(self, rollout: Rollout, before: int, after: int, chart: bool, last: bool) -> None:
        """The update's own estimates serve the charts, unless those need the agent as it was."""
        algorithm = self.algorithm
        waits = self.update_gives_estimates and self.monitor.truth is None
        if chart and not waits:
            self._chart_estimates(rollout, None, after, last)
        estimates = algorithm.update(rollout, before)
        self.update_gives_estimates = estimates is not None
        if chart and waits:
            self._chart_estimates(rollout, estimates, after, last)

    def _chart_estimates(
        self, rollout: Rollout, estimates: Estimates | None, steps: int, last: bool
    ) -> None:
        """What a noisy network draws for a chart must not change what is learned."""
        with kept_globals():
            estimates = estimates or self.algorithm.estimate(rollout)
            self.monitor.chart_estimates(steps, rollout, estimates, last)

    def _say_path(self) -> None:
        """What compiles is known only once it has run, and can change later."""
        if self.path != (path := self.algorithm.describe_backend()):
            self.path = path
            self.monitor.terminal.say(f"Learner: {path}")

    def episodes_restarted(self) -> None:
        """Tell every part that the next rollout will not follow on from the last."""
        self.algorithm.episodes_restarted()
        self.agent.episodes_restarted()
        self.monitor.episodes.episodes_restarted()

    def state_dict(self) -> State:
        return {
            **self.attributes.state_dict(),
            "collector": self.collector.state_dict(),
            "monitor": self.monitor.state_dict(),
            "evaluation_due": self.evaluation_due,
        }

    def load_state_dict(self, state: State, steps: int) -> None:
        self.steps, self.evaluation_due = steps, state["evaluation_due"]
        self.attributes.load_state_dict(state)
        self.collector.load_state_dict(state["collector"])
        self.monitor.load_state_dict(state["monitor"])
