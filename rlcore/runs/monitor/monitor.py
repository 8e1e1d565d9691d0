"""Gathers a run's metrics, and passes them to the charts and the terminal."""

import time
from typing import TYPE_CHECKING, Any

import numpy as np

from rlcore.evaluation.table import format_metric
from rlcore.interfaces import Array, Estimates, Rollout, State
from rlcore.native.jit import jit
from rlcore.runs.monitor.charts import Charts
from rlcore.runs.monitor.diagnosis import Diagnosis
from rlcore.runs.monitor.messages import time_sentence
from rlcore.runs.monitor.stopwatch import Stopwatch
from rlcore.runs.monitor.terminal import Terminal
from rlcore.runs.monitor.time_shares import TimeShares
from rlcore.runs.monitor.witness import Witness
from rlcore.runs.parts import Parts
from rlcore.secrets import without_secrets
from rlcore.storage.folder import RunFolder

if TYPE_CHECKING:
    from rlcore.tabular.truth import Truth

SECONDS_BETWEEN_REFRESHES = 0.25


class Monitor:
    """With no `folder`, as in all ranks but the first, it writes and prints nothing."""

    def __init__(
        self, parts: Parts, folder: RunFolder | None, resumed_at: int | None, quiet: bool
    ) -> None:
        is_silent = quiet or parts.config["quiet"] or not folder
        self.terminal = Terminal(folder.log_file if folder else None, is_silent)
        self.truth = _exact_values(parts) if folder else None
        first_step = 0 if resumed_at is None else resumed_at + 1
        self.charts = Charts(folder.path if folder else None, first_step)
        if not resumed_at:
            self.charts.hyperparameters(without_secrets(parts.config))
        self.stopwatch = Stopwatch()
        self.time = TimeShares(parts, self.stopwatch)
        self.witness = Witness(parts)
        self.diagnosis = Diagnosis(parts, self.witness, self.terminal, self.charts)
        self.recent_return: float | None = None  # of the training episodes last charted
        self.backends: dict[str, str | None] = {}  # as they were last said
        self._episodes, self._ranks = parts.episodes, parts.ranks
        self._total_steps = parts.config["total_steps"]
        self._score = ""
        self._estimated: dict[str, float] = {}  # the scalars of the last estimates
        self._charted = (0, 0.0)  # the steps and training seconds at the last chart point
        self._refreshed = 0.0

    def chart_estimates(
        self, steps: int, rollout: Rollout, estimates: Estimates, is_last: bool
    ) -> None:
        scalars = self._estimated = _estimate_scalars(estimates)
        if self.truth is not None:
            scalars |= self.truth.scalars(rollout, estimates, force=is_last)
        self.charts.scalars(steps, scalars)
        self.charts.histogram(steps, "advantage/estimate", estimates.advantage)

    def chart_update(self, steps: int, metrics: dict[str, float]) -> None:
        ended = self._episodes.uncharted
        episodes = self._episodes.means(self._ranks)
        if episodes:
            self.recent_return = episodes["episode/return"]
            self._score = _progress_score(episodes)
        steps_before, seconds_before = self._charted
        seconds = self.stopwatch.seconds
        self._charted = steps, seconds
        speed = (steps - steps_before) / (seconds - seconds_before)
        self.charts.scalars(steps, metrics | episodes | {"speed/steps_per_second": speed})
        self.witness.see_charts(steps, self._estimated | metrics | episodes, ended)

    def chart_conclusions(self, steps: int, summary: dict[str, Any]) -> None:
        self.diagnosis.chart(steps, summary["findings"])
        if summary["time"]:
            self.charts.text(steps, "time", [time_sentence(summary["time"])])

    def say_backends(self, learner: str, env: str | None) -> None:
        """What compiles is known only once it has run, and can change later."""
        for part, backend in (("Env", env), ("Learner", learner)):
            if backend != self.backends.get(part):
                self.backends[part] = backend
                self.terminal.say(f"{part}: {backend}")

    def show_progress(self, steps: int) -> None:
        now = time.monotonic()
        if now - self._refreshed > SECONDS_BETWEEN_REFRESHES or steps >= self._total_steps:
            self._refreshed = now
            speed = steps / self.stopwatch.seconds
            self.terminal.progress(steps, self._total_steps, speed, self._score)

    def state_dict(self) -> State:
        return {
            "episodes": self._episodes.state_dict(),
            "seconds": self.stopwatch.seconds,
            "charted": self._charted,
            "recent_return": self.recent_return,
            "time": self.time.state_dict(),
            "witness": self.witness.state_dict(),
        }

    def load_state_dict(self, state: State) -> None:
        self._episodes.load_state_dict(state["episodes"])
        self.stopwatch.seconds = state["seconds"]
        self._charted = state["charted"]
        self.recent_return = state["recent_return"]
        self.time.load_state_dict(state["time"])
        if state["witness"]:
            self.witness.load_state_dict(state["witness"])

    def close(self) -> None:
        self.charts.close()
        self.terminal.end_progress()


def _exact_values(parts: Parts) -> "Truth | None":
    config, mdp = parts.config, parts.setup.mdp
    if mdp is None or not config["truth"]:
        return None
    from rlcore.tabular.truth import Truth  # SciPy's solvers are slow to import

    return Truth(mdp, parts.agent, config["gamma"], config["algo"].get("gae_lambda", 1.0))


def _estimate_scalars(estimates: Estimates) -> dict[str, float]:
    rows = np.array([estimates.advantage, estimates.value, estimates.target], np.float64)
    advantage, value, target = rows.reshape(3, -1)
    advantage_mean, advantage_variance = _moments(advantage)
    value_mean, _ = _moments(value)
    _, variance = _moments(target)
    with np.errstate(invalid="ignore", over="ignore"):  # a run that diverges says so itself
        _, unexplained = _moments(target - value)
    scalars = {
        "advantage/mean": advantage_mean,
        "advantage/std": advantage_variance**0.5,
        "value/mean": value_mean,
    }
    if variance:
        scalars["value/explained_variance"] = 1 - unexplained / variance
    return scalars


@jit
def _moments(values: Array) -> tuple[float, float]:
    """The mean and the variance, which is exactly zero if all the values are the same."""
    first = values[0] if len(values) else 0.0
    total = squares = 0.0
    for value in values:
        total += value - first
    shift = total / len(values)
    for value in values:
        squares += (value - first - shift) ** 2
    return first + shift, squares / len(values)


def _progress_score(episodes: dict[str, float]) -> str:
    """The return and the first rate, such as that of wins."""
    tags = [tag for tag in episodes if tag.endswith(("/return", "_rate"))][:2]
    return "  ".join(f"{tag.partition('/')[2]} {format_metric(tag, episodes[tag])}" for tag in tags)
