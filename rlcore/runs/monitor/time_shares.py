"""Divides a run's time among the env, acting, learning and evaluating."""

from typing import Any

from rlcore.compiler.machine import HAS_BFLOAT16
from rlcore.interfaces import State
from rlcore.runs.build import usable_cores
from rlcore.runs.monitor.stopwatch import Stopwatch
from rlcore.runs.monitor.time_advice import Workload, time_advice
from rlcore.runs.parts import Parts

ROLLOUTS_PER_TIMED = 127  # a prime, so as not to fall in step with an env's time limit


class TimeShares:
    """All of collecting is timed. A few rollouts tell how that divides into acting and the env."""

    def __init__(self, parts: Parts, training: Stopwatch) -> None:
        self.evaluating = Stopwatch()
        self._parts, self._laps, self._training = parts, parts.collector.laps, training
        self._collecting = 0.0
        self._sampled = [0.0, 0.0]  # the seconds of acting and of the env
        self._unaccounted = 0.0  # of training, under a release that did not divide it
        self._rollouts = 0
        self._next_timed = 1  # after how many the next is timed

    def collected(self, seconds: float) -> None:
        """A rollout took that long. The first is never timed in parts: it has much to compile."""
        self._collecting += seconds
        self._rollouts += 1
        if self._laps.is_on:
            self._laps.switch(False)
            acting, env = self._laps.take()
            self._sampled = [self._sampled[0] + acting, self._sampled[1] + env]
        if self._rollouts == self._next_timed:
            self._next_timed += min(self._rollouts, ROLLOUTS_PER_TIMED)
            self._laps.switch(True)

    def summary(self) -> dict[str, Any] | None:
        """The field `time` of summary.json. None until a rollout has been timed."""
        acting, env = self._sampled
        if not acting + env:
            return None
        seconds = {
            "env": self._collecting * env / (acting + env),
            "acting": self._collecting * acting / (acting + env),
            "learning": self._training.seconds - self._unaccounted - self._collecting,
            "evaluating": self.evaluating.seconds,
        }
        shares = {part: own / sum(seconds.values()) for part, own in seconds.items()}
        parts, config = self._parts, self._parts.config
        work = Workload(
            shares,
            seconds=sum(seconds.values()),
            env_step_seconds=seconds["env"] * config["num_envs"] / max(parts.origin.steps, 1),
            cores=usable_cores() // parts.ranks.local_count,
            has_fast_bfloat16=HAS_BFLOAT16 and parts.algorithm.describe_backend() == "compiled",
        )
        return shares | {"advice": time_advice(config, work)}

    def state_dict(self) -> State:
        return {
            "collecting": self._collecting,
            "sampled": list(self._sampled),
            "evaluating": self.evaluating.seconds,
            "unaccounted": self._unaccounted,
        }

    def load_state_dict(self, state: State) -> None:
        self._collecting, self._sampled = state["collecting"], state["sampled"]
        self.evaluating.seconds, self._unaccounted = state["evaluating"], state["unaccounted"]
