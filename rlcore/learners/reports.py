"""What a gradient step says of itself, and the means of that over many steps."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

Tags = tuple[str, ...]
SUMMED_AT_ONCE = 256  # steps
# The tags of what every step reports, beside the metrics of its loss.
GRADIENT_NORM, WEIGHTS_NORM, TOTAL_LOSS = "gradient/norm", "weights/norm", "loss/total"


def norm(vector: Tensor) -> Tensor:
    return vector.dot(vector).sqrt()  # `Tensor.norm` rounds badly on long vectors


@dataclass(slots=True)
class StepReport:
    """The numbers lie in one vector, since each result of a compiled call costs a microsecond."""

    numbers: Any  # as `stack` lays them out: an array, or a tensor that is still on its GPU
    tags: Tags  # of the loss's metrics

    @staticmethod
    def scalars(loss: Tensor, metrics: dict[str, Tensor | float]) -> Tensor:
        return torch.stack([_scalar(value, loss) for value in (loss, *metrics.values())])

    @staticmethod
    def stack(weights: Tensor, norms: Tensor, scalars: Tensor) -> Tensor:
        """`weights` are from after the step. `norms` [2] are theirs and the gradient's before."""
        return torch.cat([weights.dot(weights)[None], norms, scalars])

    @property
    def weights_norm(self) -> float:
        """Before the step."""
        return float(self.numbers[1])

    @property
    def gradient_norm(self) -> float:
        """Before clipping."""
        return float(self.numbers[2])

    @property
    def loss(self) -> Tensor:
        return torch.as_tensor(self.numbers[3])

    @property
    def metrics(self) -> dict[str, float]:
        return dict(zip(self.tags, self.numbers[4:].tolist(), strict=True))


class Reports:
    """The last step's report, and the means over many.

    Reports are summed where they lie and many at a time, so nothing is read from a GPU until asked.
    """

    def __init__(self) -> None:
        self._numbers: Any = None  # these two are the last step's
        self._tags: Tags = ()
        self._unsummed: list[Any] = []  # the numbers of the last few, which all have those tags
        self._sums: dict[Tags, Any] = {}  # a loss may report other tags from step to step
        self._steps: Counter[Tags] = Counter()

    @property
    def last(self) -> StepReport | None:
        return None if self._numbers is None else StepReport(self._numbers, self._tags)

    def add(self, numbers: Any, tags: Tags) -> None:
        if tags != self._tags or len(self._unsummed) == SUMMED_AT_ONCE:
            self._sum()
            self._tags = tags
        self._numbers = numbers
        self._unsummed.append(numbers)

    def weights_are_finite(self) -> bool:
        """After the last step. The sum of their squares is finite only if each of them is."""
        return self._numbers is None or math.isfinite(self._numbers[0])

    def take_means(self) -> dict[str, float]:
        """Each metric's mean over the steps that reported it since the last call."""
        self._sum()
        totals: dict[str, float] = {}
        counts: dict[str, int] = {}
        for tags, numbers in self._sums.items():
            _, *sums = numbers.tolist()  # in the order of `StepReport.stack`
            names = WEIGHTS_NORM, GRADIENT_NORM, TOTAL_LOSS, *tags
            for tag, total in zip(names, sums, strict=True):
                totals[tag] = totals.get(tag, 0.0) + total
                counts[tag] = counts.get(tag, 0) + self._steps[tags]
        self._sums.clear()
        self._steps.clear()
        return {tag: total / counts[tag] for tag, total in totals.items()}

    def _sum(self) -> None:
        if not self._unsummed:
            return
        if isinstance(self._numbers, Tensor):
            stacked: Any = torch.stack(self._unsummed)
        else:
            stacked = np.concatenate(self._unsummed).reshape(len(self._unsummed), -1)
        with np.errstate(invalid="ignore", over="ignore"):  # a run that diverges says so itself
            self._sums[self._tags] = self._sums.get(self._tags, 0) + stacked.sum(0)
        self._steps[self._tags] += len(self._unsummed)
        self._unsummed.clear()


def _scalar(metric: Tensor | float, loss: Tensor) -> Tensor:
    if not isinstance(metric, Tensor):
        return loss.new_full((), metric)
    return metric.float().mean() if metric.ndim else metric
