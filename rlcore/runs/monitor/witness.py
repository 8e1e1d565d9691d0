"""Gathers the evidence for a run's findings from what the run does anyway."""

import numpy as np

from rlcore.evaluation.intervals import spread_of_interval
from rlcore.findings.evidence import Evidence, Sample
from rlcore.functional.schedules import crosses
from rlcore.games import Game
from rlcore.interfaces import Array, Rollout, State
from rlcore.keys.defaults import constructor_keys
from rlcore.runs.divergence import not_finite
from rlcore.runs.monitor.gradients import GradientWatch
from rlcore.runs.monitor.observations import ObservationWatch
from rlcore.runs.monitor.rewards import RewardTally
from rlcore.runs.parts import Parts
from rlcore.runs.scoring import Scorer, Scores

KEPT_TAGS = (
    "advantage/std",
    "episode/return",
    "episode/length",
    "loss/total",
    "weights/norm",
    "policy/approx_kl",
    "policy/entropy",
    "value/mean",
    "value/explained_variance",
)
MOST_POINTS = 200  # of each chart, however many `log_points` asks for
# The first episodes stand for the untrained agent: this many, and all of the first steps.
UNTRAINED_EPISODES, UNTRAINED_STEPS = 20, 1000
# Where episodes are long, a few must do by this share of the run. After twice that it is too late.
FEWEST_EPISODES, EARLY = 3, 0.1


class Witness:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._total_steps = parts.config["total_steps"]
        self._rewards = RewardTally(parts.env.num_envs, parts.config["gamma"])
        self._observations = ObservationWatch(parts.agent.observations, isinstance(parts.env, Game))
        self._gradients = GradientWatch(parts.algorithm)
        self._charts: dict[str, list[tuple[int, float]]] = {}
        self._last_point = 0
        self._first_episodes = np.zeros(2)  # their number and total return, up to the last chart
        self._untrained: Sample | None = None

    def see_rollout(self, rollout: Rollout, steps: int) -> None:
        """`steps` includes it. A number that is not finite stops the run before it can spread."""
        self._observations.update(rollout)
        has_finite_rewards = self._rewards.update(rollout)
        if not (has_finite_rewards and self._parts.env.has_finite_observations):
            self.require_finite(rollout, steps, has_finite_rewards)
        if self._untrained is None and steps - rollout.reward.size <= 2 * EARLY * self._total_steps:
            self._look_at_first_episodes(steps)

    def see_charts(self, steps: int, scalars: dict[str, float], ended: Array) -> None:
        """`ended` [2] is what `EpisodeTracker.uncharted` was before these charts."""
        self._first_episodes += ended
        self._gradients.update()
        steps_per_point = max(self._total_steps // MOST_POINTS, 1)
        if self._charts and not crosses(self._last_point, steps, steps_per_point):
            return
        self._last_point = steps
        kept = {tag: float(scalars[tag]) for tag in KEPT_TAGS if tag in scalars}
        for tag, value in (kept | self._rewards.take_waits()).items():
            self._charts.setdefault(tag, []).append((steps, value))

    def evidence(self, scorer: Scorer, final: Scores | None) -> Evidence:
        """`final` are the scores of the final evaluation, once there has been one."""
        parts, config = self._parts, self._parts.config
        actions = parts.agent.actions.layout
        has_learned = final is not None or "weights/norm" in self._charts
        return Evidence(
            steps=parts.origin.steps,
            total_steps=self._total_steps,
            gamma=config["gamma"],
            rewards=self._rewards.so_far(),
            charts=self._charts,
            constant_parts=self._observations.constant_parts(),
            is_observation_constant=self._observations.is_constant(),
            idle_modules=self._gradients.idle_modules() if has_learned else (),
            untrained_norm=parts.algorithm.untrained_norm(),
            discrete_heads=len(actions.heads),
            continuous_values=actions.continuous,
            samples_its_policy=parts.agent.on_policy and not parts.agent.value_based,
            untrained=self._untrained if self._scores_compare() else None,
            curve=tuple((int(point["steps"]), point["return_mean"]) for point in scorer.curve),
            realised_error=scorer.realised["error"],
            realised_explained=scorer.realised["explained"],
            periodic_episodes=config["eval"]["periodic_episodes"],
            final=Sample(final["return_mean"], final["episodes"]) if final else None,
            spread=spread_of_interval(final["return_ci95"], final["episodes"]) if final else 0.0,
        )

    def state_dict(self) -> State:
        return {
            "rewards": self._rewards.state_dict(),
            "observations": self._observations.state_dict(),
            "gradients": self._gradients.state_dict(),
            "charts": {tag: list(map(list, points)) for tag, points in self._charts.items()},
            "last_point": self._last_point,
            "first_episodes": self._first_episodes.copy(),
            "untrained": self._untrained and list(self._untrained),
        }

    def load_state_dict(self, state: State) -> None:
        self._rewards.load_state_dict(state["rewards"])
        self._observations.load_state_dict(state["observations"])
        self._gradients.load_state_dict(state["gradients"])
        charts = state["charts"].items()
        self._charts = {tag: [(step, value) for step, value in points] for tag, points in charts}
        self._last_point, self._first_episodes = state["last_point"], state["first_episodes"]
        self._untrained = state["untrained"] and Sample(*state["untrained"])

    def require_finite(self, rollout: Rollout, steps: int, has_finite_rewards: bool = True) -> None:
        piece = self._observations.not_finite_in(rollout)
        if piece or not has_finite_rewards:
            raise not_finite(rollout, self._parts.env.name, piece, steps)

    def _look_at_first_episodes(self, steps: int) -> None:
        count, total = (self._first_episodes + self._parts.episodes.uncharted).tolist()
        if steps >= EARLY * self._total_steps:
            are_enough = count >= FEWEST_EPISODES
        else:  # the first to end are the shortest, so wait for about one from each env
            wanted = max(UNTRAINED_EPISODES, self._parts.env.num_envs)
            are_enough = count >= wanted and steps >= UNTRAINED_STEPS
        if are_enough:
            self._untrained = Sample(total / count, int(count))

    def _scores_compare(self) -> bool:
        """Whether the first episodes were an untrained agent's, at the task that is scored."""
        parts = self._parts
        keys = constructor_keys(parts.config["env"])
        scored = next(iter(parts.env.evaluation_variants(keys).values()))
        is_same_opponent = scored.get("opponent") in (None, keys.get("opponent"))
        is_whole = self._rewards.so_far().steps * parts.ranks.count == parts.origin.steps
        is_same_task = is_same_opponent and not parts.envs.state_dict()  # no hook has changed it
        return is_whole and is_same_task and not parts.setup.pretrained
