"""What a gradient step says of itself, and the means of that over many steps."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

Tags = tuple[str, ...]


@dataclass(slots=True)
class StepReport:
    """The numbers lie in one vector, since each result of a compiled call costs a microsecond."""

    numbers: Any  # as `stack` lays them out: an array, or a tensor that is still on its GPU
    tags: Tags  # of the loss's metrics

    @staticmethod
    def stack(weights: Tensor, loss: Tensor, metrics: dict[str, Tensor | float]) -> Tensor:
        scalars = torch.stack([_scalar(value, loss) for value in (loss, *metrics.values())])
        return torch.cat([weights.dot(weights)[None], scalars])

    @property
    def squared_weights(self) -> float:
        """It is finite only if every weight is."""
        return float(self.numbers[0])

    @property
    def loss(self) -> Tensor:
        return torch.as_tensor(self.numbers[1])

    @property
    def metrics(self) -> dict[str, float]:
        _squared_weights, _loss, *values = self.numbers.tolist()
        return dict(zip(self.tags, values, strict=True))


class MetricMeans:
    """Sums reports where they lie, so that nothing is read from a GPU until `take`."""

    def __init__(self) -> None:
        self._sums: dict[Tags, Any] = {}  # a loss may report other tags from step to step
        self._steps: dict[Tags, int] = {}

    def add(self, report: StepReport) -> None:
        numbers, tags = report.numbers, report.tags
        if tags in self._sums:
            self._sums[tags] = self._sums[tags] + numbers
            self._steps[tags] += 1
        else:
            self._sums[tags] = numbers
            self._steps[tags] = 1

    def take(self) -> dict[str, float]:
        """Each metric's mean over the steps that reported it since the last call."""
        totals: dict[str, float] = {}
        counts: Counter[str] = Counter()
        for tags, numbers in self._sums.items():
            for tag, total in StepReport(numbers, tags).metrics.items():
                totals[tag] = totals.get(tag, 0.0) + total
                counts[tag] += self._steps[tags]
        self._sums = {}
        return {tag: total / counts[tag] for tag, total in totals.items()}


def _scalar(metric: Tensor | float, loss: Tensor) -> Tensor:
    if not isinstance(metric, Tensor):
        return loss.new_full((), metric)
    return metric.float().mean() if metric.ndim else metric
