"""Evaluates an agent in training, on envs and random streams of its own."""

import contextlib
from collections.abc import Callable
from typing import Any

from rlcore.agents.base import Agent
from rlcore.evaluation.episodes import evaluate
from rlcore.interfaces import State
from rlcore.native.random import derive_seed
from rlcore.runs.build import Config, EnvFactory, build_env, env_class
from rlcore.runs.monitor.charts import Charts
from rlcore.runs.process import seeded_globals

Summary = dict[str, Any]


class Scorer:
    def __init__(
        self,
        config: Config,
        agent: Agent,
        factory: EnvFactory,
        charts: Charts,
        variants: Callable[[], dict[str, Config]],
    ) -> None:
        self.variants = variants
        self.config, self.agent, self.factory, self.charts = config, agent, factory, charts
        self.curve: list[dict[str, float]] = []  # the figures of each evaluation so far
        self._steps_in_cut_episodes = 0

    def periodic(self, steps: int) -> None:
        # Episodes that never end would otherwise make evaluation the bulk of a run.
        if self._steps_in_cut_episodes <= steps:
            self._score(steps, final=False)

    def final(self, steps: int) -> dict[str, Summary]:
        """A summary for each of the env's evaluation variants. The first is the run's score."""
        return self._score(steps, final=True)

    def is_best_at(self, steps: int) -> bool:
        best = max(reversed(self.curve), key=lambda point: point["return_mean"], default=None)
        return best is not None and best["steps"] == steps

    def state_dict(self) -> State:
        return {"curve": list(self.curve), "cut_steps": self._steps_in_cut_episodes}

    def load_state_dict(self, state: State) -> None:
        self.curve, self._steps_in_cut_episodes = state["curve"], state["cut_steps"]

    def _score(self, steps: int, final: bool) -> dict[str, Summary]:
        settings, cls = self.config["eval"], env_class(self.config)
        episodes = settings["episodes" if final else "periodic_episodes"]
        limit = settings["max_episode_steps"]
        seed = derive_seed(self.config["seed"], 6, steps)
        summaries: dict[str, Summary] = {}
        earlier = [point for point in self.curve if point["steps"] < steps]
        charted_before = len(earlier) < len(self.curve)  # when a finished run is resumed
        for label, changes in self.variants().items():
            with seeded_globals(seed):
                count = min(episodes, cls.max_evaluation_envs)
                with contextlib.closing(
                    build_env(self.config, count, self.factory, changes)
                ) as env:
                    env.attach(self.agent)
                    result = evaluate(self.agent, env, episodes, seed, settings["greedy"], limit)
            self._steps_in_cut_episodes += 0 if final else result.cut * limit
            summary = result.summary()
            figures = {name: summary[name] for name in ("return_mean", *summary["ci95"])}
            scalars = _tags(f"eval_{label}", figures) if label else {}
            if not summaries:
                self.curve = [*earlier, {"steps": steps, **figures}]
                scalars |= _tags("eval", figures) | result.calibration.scalars()
            if not charted_before:
                self.charts.scalars(steps, scalars)
                if final and not summaries:
                    plot = result.calibration.plot()
                    self.charts.image(steps, "value/predicted_against_realised", plot)
            summaries[label] = summary
        return summaries


def _tags(group: str, figures: dict[str, float]) -> dict[str, float]:
    return {f"{group}/{name.replace('return_mean', 'return')}": v for name, v in figures.items()}
