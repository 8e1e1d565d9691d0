"""What Q-learning and SARSA share: Q(s, a) moves towards r + gamma * (what comes next is worth)."""

from abc import abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from rlcore.agents.tabular import TabularAgent
from rlcore.algorithms.base import Algorithm
from rlcore.collect.collector import Collector
from rlcore.functional.schedules import linear
from rlcore.interfaces import Array, Estimates, Rollout, Setup, State
from rlcore.keys.types import Count, Fraction, Positive, Real, Schedule
from rlcore.native.jit import jit
from rlcore.native.random import derive_seed, streams
from rlcore.tabular.report import report


@dataclass(kw_only=True)
class TableLearner(Algorithm):
    rollout_steps: Count
    lr: Annotated[Positive, Field(le=1)]
    lr_schedule: Schedule
    lr_half_life: Positive | None
    initial_q: Real
    epsilon_start: Fraction
    epsilon_end: Fraction
    epsilon_fraction: Fraction

    @abstractmethod
    def next_values(self, rollout: Rollout, rng: Array) -> Array:
        """What each step's next state is worth, [T, N]. `rng` is [T * N] streams."""

    def build_agent(self, setup: Setup) -> TabularAgent:
        return TabularAgent(setup, self.initial_q)

    def start(self, agent: TabularAgent, setup: Setup) -> None:
        self.agent, self.mdp, self.total_steps = agent, setup.mdp, setup.total_steps
        self.rng = streams(derive_seed(setup.seed, 0), self.rollout_steps * setup.num_envs)
        self.visits = np.zeros(agent.q.shape, np.int64)
        self._epsilon = self.epsilon_start
        self._losses: list[float] = []
        if setup.mdp is not None:
            agent.q[~setup.mdp.legal] = -np.inf
            agent.q[setup.mdp.terminal] = 0.0

    def collect(self, collector: Collector, steps: int) -> Rollout:
        self._epsilon = self.epsilon(steps)
        return collector.steps(self.rollout_steps, self._epsilon)

    def epsilon(self, steps: int) -> float:
        progress = steps / max(self.epsilon_fraction * self.total_steps, 1)
        return float(linear(self.epsilon_start, self.epsilon_end, progress))

    def q_of(self, obs: Array, action: Array) -> Array:
        """Q(s, a), [T, N], for obs [T, N, W] and action [T, N, 1]."""
        return self.agent.q[self.agent.states(obs), action[..., 0].astype(np.int64)]

    def targets(self, rollout: Rollout, rng: Array) -> Array:
        future = np.where(rollout.terminated, 0.0, self.next_values(rollout, rng))
        return rollout.reward + self.agent.gamma * future

    def estimate(self, rollout: Rollout) -> Estimates:
        q = self.q_of(rollout.obs, rollout.action)
        advantage = q - self.agent.values(rollout.obs, rollout.mask)
        return Estimates.of(rollout, advantage, q, self.targets(rollout, self.rng.copy()))

    def update(self, rollout: Rollout, steps: int) -> None:
        states, actions = self.agent.states(rollout.obs), rollout.action.astype(np.int64)
        samples = states.ravel(), actions.ravel(), self.targets(rollout, self.rng).ravel()
        rates = float(self.learning_rate(steps)), float(self.lr_half_life or np.inf)
        self._losses.append(_move_towards(self.agent.q, self.visits, *samples, *rates))

    def metrics(self) -> dict[str, float]:
        losses, self._losses = self._losses, []
        metrics = {"loss/value": float(np.mean(losses))} if losses else {}
        return metrics | {"policy/epsilon": self._epsilon}

    def state_dict(self) -> State:
        return {"visits": self.visits.copy(), "rng": self.rng["rng"].copy()}

    def load_state_dict(self, state: State) -> None:
        self.visits[...], self.rng["rng"] = state["visits"], state["rng"]

    def report(self, run_dir: Path) -> str:
        if self.mdp is None:
            return ""
        policy = self.agent.q.astype(np.float32).argmax(axis=1)  # rounded as when it acts
        every_state = np.arange(self.mdp.num_states)[:, None]
        values = self.agent.values(every_state, self.mdp.legal | self.mdp.terminal[:, None])
        title = f"Learned at discount {self.agent.gamma}"
        return report(self.mdp, values, self.agent.q, policy, title, run_dir)


@jit
def _move_towards(
    q: Array,
    visits: Array,
    states: Array,
    actions: Array,
    targets: Array,
    lr: float,
    half_life: float,
) -> float:
    """Apply the samples in order, and return their mean squared error."""
    squares = 0.0
    for index in range(len(targets)):
        state, action = states[index], actions[index]
        error = targets[index] - q[state, action]
        q[state, action] += lr / (1 + visits[state, action] / half_life) * error
        visits[state, action] += 1
        squares += error * error
    return squares / len(targets)
