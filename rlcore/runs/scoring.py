"""Evaluates an agent in training, on episodes and random streams of its own."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any, TypeVar

from rlcore.evaluation.calibration import Calibration, estimates_greedy_play
from rlcore.evaluation.episodes import TRACED_EPISODES, Evaluation, evaluate, trace_episodes
from rlcore.evaluation.greedy import greedy_trial
from rlcore.evaluation.intervals import is_far_below
from rlcore.games import SeatedGame
from rlcore.interfaces import BatchEnv, State
from rlcore.native.random import derive_seed
from rlcore.runs.build import Config
from rlcore.runs.evaluation_envs import EvaluationEnvs
from rlcore.runs.monitor.charts import Charts
from rlcore.runs.parts import Parts
from rlcore.runs.process import seeded_globals
from rlcore.runs.seeds import Stream
from rlcore.runs.stopping import StopRequests

T = TypeVar("T")
Scores = dict[str, Any]  # the fields of `eval` in summary.json
SCORED_PER_TRACED = 3  # where the critic needs episodes of its own
EPISODES_WITHOUT_SEATS = 200


class Scorer:
    """It also sets `agent.greedy`. A request to stop raises `Stopped`, and changes nothing."""

    def __init__(self, parts: Parts, charts: Charts, stop: StopRequests) -> None:
        self.agent, self.algorithm = parts.agent, parts.algorithm
        self.charts, self.stop = charts, stop
        self.envs = EvaluationEnvs(parts)
        self.seed, self.settings = parts.config["seed"], parts.config["eval"]
        self.curve: list[dict[str, float]] = []  # the means of each evaluation so far
        self.trial: dict[str, float] = {}  # what the last choice of greedy or sampled rests on
        self.realised = {"error": 0.0, "explained": 1.0}  # of the critic, in the last evaluation
        self._steps_in_cut_episodes = 0
        if self.settings["greedy"] != "auto":
            self.agent.greedy = self.settings["greedy"]
        self._chooses = self.settings["greedy"] == "auto" and not self.agent.value_based

    def periodic(self, steps: int, training_return: float | None) -> Scores | None:
        """`training_return` is a recent mean over training episodes, whose actions are sampled."""
        # Episodes that never end would otherwise make evaluation the bulk of a run.
        if self._steps_in_cut_episodes > steps or not self.envs.are_available():
            return None
        episodes, greedy = self.settings["periodic_episodes"], self.agent.greedy
        results = self._play_variants(steps, episodes, greedy)
        # A trial costs more than the evaluation, so a greedy agent has one only if it lags.
        needs_trial = self._chooses and (not greedy or _lags(_first(results), training_return))
        if needs_trial and self._choose(steps, episodes) != greedy:
            results = self._play_variants(steps, episodes, not greedy)
        self._check_seats_differ(steps, _first(results))
        scores = self._record(steps, results, final=False)
        cut = sum(result.cut for result in results.values())
        self._steps_in_cut_episodes += cut * self.settings["max_episode_steps"]
        return _first(scores)

    def final(self, steps: int) -> dict[str, Scores]:
        """Scores for each of the env's evaluation variants. The first are the run's."""
        episodes = self.settings["episodes"]
        greedy = self._choose(steps, episodes) if self._chooses else self.agent.greedy
        results = self._play_variants(steps, episodes, greedy)
        self._check_seats_differ(steps, _first(results))
        return self._record(steps, results, final=True)

    def is_best_at(self, steps: int) -> bool:
        best = max(reversed(self.curve), key=lambda point: point["return_mean"], default=None)
        return best is not None and best["steps"] == steps

    def state_dict(self) -> State:
        return {
            "curve": list(self.curve),
            "cut_steps": self._steps_in_cut_episodes,
            "realised": self.realised,
        }

    def load_state_dict(self, state: State) -> None:
        self.curve, self._steps_in_cut_episodes = state["curve"], state["cut_steps"]
        self.realised = state["realised"]

    def close(self) -> None:
        self.envs.close()

    def _choose(self, steps: int, episodes: int) -> bool:
        """Whether to act greedily. The episodes are not those that are reported."""
        changes = _first(self.envs.variants())

        def play(round: int, count: int, greedy: bool) -> Evaluation:
            seed = derive_seed(self.seed, Stream.TRIAL, steps, round)
            return self._play(steps, count, seed, greedy, changes, trial=True)

        greedy, self.trial = greedy_trial(play, episodes)
        return greedy

    def _check_seats_differ(self, steps: int, seated: Evaluation) -> None:
        """Have the agent ask for `player`, if it scores far less when it is not told its seat."""
        seats = self.agent.seats
        if seats is None or not seats.shows_seat or len(seats.roles) > 1:
            return
        episodes = min(len(seated.returns), EPISODES_WITHOUT_SEATS)
        seed = derive_seed(self.seed, Stream.TRIAL, steps)
        limit = self.settings["max_episode_steps"]
        with self._env(steps, episodes, seed, _first(self.envs.variants())) as env:
            assert isinstance(env, SeatedGame)
            env.hide_seats()
            manner = seated.greedy, limit, self.stop.check
            blind = evaluate(self.agent, env, episodes, seed, *manner, brief=True, traced=False)
        self.agent.needs_player = is_far_below(blind.returns, seated.returns)

    def _play_variants(self, steps: int, episodes: int, greedy: bool) -> dict[str, Evaluation]:
        seed = derive_seed(self.seed, Stream.EVALUATION, steps)
        return {
            label: self._play(steps, episodes, seed, greedy, changes)
            for label, changes in self.envs.variants().items()
        }

    def _play(
        self,
        steps: int,
        episodes: int,
        seed: int,
        greedy: bool,
        changes: Config,
        trial: bool = False,
    ) -> Evaluation:
        limit = self.settings["max_episode_steps"]
        traced = not trial and greedy == estimates_greedy_play(self.agent)
        with self._env(steps, episodes, seed, changes) as env:
            return evaluate(
                self.agent, env, episodes, seed, greedy, limit, self.stop.check, trial, traced
            )

    def _calibration(self, steps: int, scored: Evaluation, final: bool) -> Calibration:
        """The critic against the policy that it estimates, which the scored one may not be."""
        traces = scored.traces
        if not traces:
            greedy = estimates_greedy_play(self.agent)
            asked = self.settings["episodes" if final else "periodic_episodes"]
            episodes = min(math.ceil(asked / SCORED_PER_TRACED), TRACED_EPISODES)
            seed = derive_seed(self.seed, Stream.CALIBRATION, steps)
            limit = self.settings["max_episode_steps"]
            with self._env(steps, episodes, seed, _first(self.envs.variants())) as env:
                traces = trace_episodes(
                    self.agent, env, episodes, seed, greedy, limit, self.stop.check
                )
        return Calibration.of(traces, self.agent.gamma, self.algorithm.soft_value_temperature())

    @contextlib.contextmanager
    def _env(self, steps: int, episodes: int, seed: int, changes: Config) -> Iterator[BatchEnv]:
        self.stop.check()
        with (
            seeded_globals(seed),
            self.envs.open(episodes, changes, steps) as env,
            self.stop.at_once(),
        ):
            yield env

    def _record(self, steps: int, results: dict[str, Evaluation], final: bool) -> dict[str, Scores]:
        scores = {label: result.summary() for label, result in results.items()}
        main = _first(scores)
        point = {"steps": steps, **_means(main)}
        if point not in self.curve:  # as it is when a finished run is resumed
            calibration = self._calibration(steps, _first(results), final)
            self.curve = [*(old for old in self.curve if old["steps"] < steps), point]
            scalars = _tags("eval", main) | calibration.scalars()
            self.realised = {
                "error": scalars["value/realised_error"],
                "explained": calibration.explained_variance(),
            }
            for label in filter(None, scores):
                scalars |= _tags(f"eval_{label}", scores[label])
            self.charts.scalars(steps, scalars)
            if final:
                self.charts.image(steps, "value/predicted_against_realised", calibration.plot())
        self.agent.greedy = main["greedy"]
        return scores


def _lags(greedy: Evaluation, training_return: float | None) -> bool:
    """Whether greedy play is clearly worse than the sampled play of training."""
    interval = greedy.summary()["return_ci95"]
    if not interval or training_return is None:
        return False
    _, at_best = interval
    return at_best < training_return


def _first(by_label: dict[str, T]) -> T:
    return next(iter(by_label.values()))


def _means(scores: Scores) -> dict[str, float]:
    return {name: scores[name] for name in ("return_mean", *scores["ci95"])}


def _tags(group: str, scores: Scores) -> dict[str, float]:
    means = _means(scores).items()
    return {f"{group}/{name.replace('return_mean', 'return')}": value for name, value in means}
