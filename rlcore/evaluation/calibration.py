"""The critic's predictions against the discounted returns that really followed."""

import functools
import math
from dataclasses import dataclass, field

import numpy as np

from rlcore.agents.base import Agent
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

    def plot(self) -> Array:
        """A scatter plot, [height, width, 3] uint8.

        Every run draws one, and Matplotlib would add a tenth to the time of a short run.
        """
        from PIL import Image, ImageDraw, ImageFont

        shown = slice(None, None, len(self.predicted) // 3000 + 1)
        points = np.column_stack([self.predicted, self.realised])[shown]
        points = np.nan_to_num(points.astype(np.float32)).astype(np.float64)
        # The axes share a range, so that an exact critic's line is the diagonal.
        margin = 0.05 * max(np.ptp(points), 1e-3 * np.abs(points).max(), 1e-6)
        low, high = points.min() - margin, points.max() + margin
        left, top, side = 90, 36, 360
        right, bottom = left + side, top + side

        image = Image.new("RGB", (right + 30, bottom + 54), "white")
        draw = ImageDraw.Draw(image, "RGBA")
        write = functools.partial(draw.text, fill="black", font=ImageFont.load_default(14))
        draw.rectangle((left, top, right, bottom), outline="black")
        draw.line((left, bottom, right, top), "gray")
        for x, y in ((points - low) / (high - low) * side).tolist():
            draw.ellipse((left + x - 2, bottom - y - 2, left + x + 2, bottom - y + 2), "#1f77b455")
        for tick in _round_numbers(low, high):
            along = (tick - low) / (high - low) * side
            draw.line((left + along, bottom, left + along, bottom + 4), "black")
            draw.line((left - 4, bottom - along, left, bottom - along), "black")
            write((left + along, bottom + 8), f"{tick:.6g}", anchor="mt")
            write((left - 8, bottom - along), f"{tick:.6g}", anchor="rm")
        write((left + side / 2, top - 18), "An exact critic scatters around the line", anchor="mm")
        write((left + side / 2, bottom + 38), "predicted value", anchor="mm")
        image = image.transpose(Image.Transpose.ROTATE_270)
        middle = image.width - top - side / 2, 14
        ImageDraw.Draw(image).text(
            middle, "discounted return that followed", anchor="mm", **write.keywords
        )
        return np.asarray(image.transpose(Image.Transpose.ROTATE_90))


def _steps_far_from_a_cut(traces: list[Trace], gamma: float) -> int | None:
    """How many of each episode's first steps to keep: at least one, and None for all.

    It holds for episodes that terminated too. Keeping their late steps alone would select failures.
    """
    limit = max((len(trace) for trace in traces if trace.value_after is not None), default=0)
    if not limit:
        return None
    bootstrapped = gamma ** np.arange(limit, 0, -1)
    return max(int((bootstrapped <= MOST_BOOTSTRAPPED).sum()), 1)


def _round_numbers(low: float, high: float) -> list[float]:
    """Up to six multiples of a round step that lie between the two."""
    unit = 10 ** math.floor(math.log10((high - low) / 5))
    step = next(unit * n for n in (1, 2, 5, 10) if unit * n >= (high - low) / 5)
    return [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
