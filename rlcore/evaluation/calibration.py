"""The critic's predictions against the discounted returns that really followed."""

from dataclasses import dataclass, field

import numpy as np

from rlcore.agents.base import Agent
from rlcore.functional.returns import discounted_sums
from rlcore.interfaces import Array, Rollout

# After a cut only the critic knows the rest. Steps that lean on it by more than this are left out.
MOST_BOOTSTRAPPED = 0.05


@dataclass
class Trace:
    """One episode's values and rewards."""

    values: list[Array] = field(default_factory=list)
    rewards: list[Array] = field(default_factory=list)
    value_after: float | None = None  # None after termination

    def extend(self, agent: Agent, rollout: Rollout, env: int, steps: int) -> None:
        if not steps:
            return
        obs, mask = (
            np.ascontiguousarray(rows[:steps, env]) for rows in (rollout.obs, rollout.mask)
        )
        self.values.append(agent.values(obs, mask))
        self.rewards.append(rollout.reward[:steps, env].astype(np.float64))
        last = steps - 1, slice(env, env + 1)
        self.value_after = None
        if not rollout.terminated[steps - 1, env]:
            self.value_after = float(
                agent.values(rollout.next_obs[last], rollout.next_mask[last])[0]
            )


@dataclass
class Calibration:
    predicted: Array  # [steps]
    realised: Array  # [steps]

    @classmethod
    def of(cls, traces: list[Trace], gamma: float) -> "Calibration":
        predicted, realised, leaning = [], [], []
        for trace in traces:
            rewards = np.concatenate(trace.rewards)[:, None]
            weight = gamma ** np.arange(len(rewards), 0, -1) * (trace.value_after is not None)
            seen = discounted_sums(rewards, np.zeros(rewards.shape, bool), gamma)[:, 0]
            predicted.append(np.concatenate(trace.values))
            realised.append(seen + weight * (trace.value_after or 0.0))
            leaning.append(weight)
        weights = np.concatenate(leaning)
        # Where every episode is cut early, the steps furthest from a cut are the best there is.
        kept = weights <= max(MOST_BOOTSTRAPPED, weights.min())
        return cls(np.concatenate(predicted)[kept], np.concatenate(realised)[kept])

    def scalars(self) -> dict[str, float]:
        error = self.predicted - self.realised
        rms = np.sqrt(np.mean(error**2))
        return {"value/realised_error": float(rms), "value/realised_bias": float(error.mean())}

    def plot(self) -> Array:
        """A scatter plot, [height, width, 3] uint8."""
        # Imported here because it takes a third of a second, and most callers want only numbers.
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        canvas = FigureCanvasAgg(Figure(figsize=(4.8, 4.4)))
        axes = canvas.figure.add_axes((0.17, 0.13, 0.79, 0.79))
        shown = slice(None, None, len(self.predicted) // 3000 + 1)
        axes.plot(self.predicted[shown], self.realised[shown], ".", alpha=0.3, markersize=4)
        middle = float(self.predicted.mean())
        axes.axline((middle, middle), slope=1, color="0.3", linewidth=1)
        axes.set_xlabel("predicted value")
        axes.set_ylabel("discounted return that followed")
        axes.set_title("An exact critic scatters around the line", fontsize=10)
        canvas.draw()
        return np.asarray(canvas.buffer_rgba())[..., :3]
