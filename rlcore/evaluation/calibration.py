"""The critic's predictions against the discounted returns that really followed."""

from dataclasses import dataclass, field

import numpy as np

from rlcore.agents.base import Agent
from rlcore.evaluation.scatter import scatter_plot
from rlcore.functional.returns import discounted_sums
from rlcore.interfaces import Array, Rollout

# After a cut only the critic knows the rest. Steps that lean on it by more than this are left out.
MOST_BOOTSTRAPPED = 0.05


def estimates_greedy_play(agent: Agent) -> bool:
    """Whether its values are those of its best actions, and not of those that it samples."""
    return agent.value_based and not agent.on_policy


@dataclass
class Trace:
    """One episode's values, rewards and log-probabilities."""

    values: list[Array] = field(default_factory=list)
    rewards: list[Array] = field(default_factory=list)
    log_probs: list[Array] = field(default_factory=list)
    value_after: float | None = None  # None after termination

    def __len__(self) -> int:
        return sum(map(len, self.rewards))

    def returns(self, gamma: float, temperature: float) -> Array:
        """From each step on, [steps]. Later steps' entropy counts with the weight `temperature`."""
        rewards = np.concatenate(self.rewards)
        if temperature:
            rewards[:-1] -= gamma * temperature * np.concatenate(self.log_probs)[1:]
        rewards[-1] += gamma * (self.value_after or 0.0)
        return discounted_sums(rewards[:, None], np.zeros((len(rewards), 1), bool), gamma)[:, 0]


def extend_traces(traces: list[Trace], agent: Agent, rollout: Rollout, played: Array) -> None:
    """Add to each trace the steps that `played` [T, N] marks in the env of its number."""
    envs, steps = np.nonzero(played[:, : len(traces)].T)
    if not len(envs):
        return
    lasts = np.flatnonzero(np.diff(envs, append=-1))  # of each env's steps
    seen = rollout.obs, rollout.mask, rollout.memory
    after = rollout.next_obs, rollout.next_mask, rollout.next_memory
    rows = (
        np.concatenate([now[steps, envs], then[steps[lasts], envs[lasts]]])
        for now, then in zip(seen, after, strict=True)
    )
    values, values_after = np.split(agent.values(*rows), [len(envs)])
    for last, value_after in zip(lasts, values_after, strict=True):
        env = envs[last]
        trace, own = traces[env], envs == env
        trace.values.append(values[own])
        trace.rewards.append(rollout.reward[steps[own], env].astype(np.float64))
        trace.log_probs.append(rollout.log_prob[steps[own], env].astype(np.float64))
        trace.value_after = None if rollout.terminated[steps[last], env] else float(value_after)


@dataclass
class Calibration:
    predicted: Array  # [steps]
    realised: Array  # [steps]

    @classmethod
    def of(cls, traces: list[Trace], gamma: float, temperature: float = 0.0) -> "Calibration":
        kept = slice(_steps_far_from_a_cut(traces, gamma))
        predicted = [np.concatenate(trace.values)[kept] for trace in traces]
        realised = [trace.returns(gamma, temperature)[kept] for trace in traces]
        return cls(np.concatenate(predicted), np.concatenate(realised))

    def scalars(self) -> dict[str, float]:
        error = self.predicted - self.realised
        rms = np.sqrt(np.mean(error**2))
        return {"value/realised_error": float(rms), "value/realised_bias": float(error.mean())}

    def explained_variance(self) -> float:
        """The share of the returns' variance that the predictions explain, or 1 if it has none."""
        variance = self.realised.var()
        return float(1 - (self.predicted - self.realised).var() / variance) if variance else 1.0

    def plot(self) -> Array:
        """A picture [height, width, 3] uint8."""
        return scatter_plot(self.predicted, self.realised)


def _steps_far_from_a_cut(traces: list[Trace], gamma: float) -> int | None:
    """How many of each episode's first steps to keep: at least one, and None for all.

    It holds for episodes that terminated too. Keeping their late steps alone would select failures.
    """
    limit = max((len(trace) for trace in traces if trace.value_after is not None), default=0)
    if not limit:
        return None
    bootstrapped = gamma ** np.arange(limit, 0, -1)
    return max(int((bootstrapped <= MOST_BOOTSTRAPPED).sum()), 1)
