"""Trains on a finite MDP as `train.py` does, and gathers what the benchmarks look at."""

import functools
import tempfile
import time
from pathlib import Path

import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from rlcore import tabular
from rlcore.app.config.compose import compose_config
from rlcore.interfaces import Array
from rlcore.runs.loading import open_run
from rlcore.runs.start import train_run

SEEDS = range(5)


class FiniteRun:
    """A finished run. `arguments` are those of `train.py`."""

    def __init__(self, arguments: str) -> None:
        config = compose_config([*arguments.split(), "threads=1", "device=cpu"])
        self._folder = tempfile.TemporaryDirectory()
        started = time.process_time()
        self.summary = train_run(config, Path(self._folder.name), quiet=True)
        self.cpu_seconds = time.process_time() - started
        if self.summary["status"] != "finished":
            raise SystemExit(f"Stopped during {arguments}.")
        saved = open_run(self._folder.name)
        self.agent, self.mdp = saved.agent, saved.make_env(1).mdp
        self.exact = self.summary["exact"]

    @functools.cached_property
    def optimal(self) -> tabular.Solution:
        return tabular.value_iteration(self.mdp, self.agent.gamma)

    def shortfall(self) -> float:
        """How far the greedy policy's start value is below the optimum, as a share of it."""
        best = self.exact["v_star_start"]
        return max(best - self.exact["v_start"], 0) / abs(best)

    def worst_value_error(self) -> float:
        """The largest relative error of the agent's Q against Q*, or else its critic against V*."""
        live = np.flatnonzero(~self.mdp.terminal)
        if self.agent.value_based:
            learned, exact = [self.agent.q_values(s) for s in live], self.optimal.q[live]
        else:
            learned, exact = [self.agent.value(s) for s in live], self.optimal.values[live]
        return float(np.abs(np.array(learned) / exact - 1).max())

    def chart(self, tag: str) -> tuple[Array, Array]:
        """The steps and the values of a TensorBoard scalar."""
        steps, values = np.array([(e.step, e.value) for e in self._events.Scalars(tag)]).T
        return steps, values

    @functools.cached_property
    def _events(self) -> EventAccumulator:
        return EventAccumulator(self._folder.name, {"scalars": 0}).Reload()
