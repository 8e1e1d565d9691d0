"""The running statistics by which observations are standardised."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from rlcore.interfaces import Array
from rlcore.layouts import NUMBERS, ObservationLayout, UnitList
from rlcore.native.jit import jit

STANDARD_DEVIATIONS = 10.0


class Moments(NamedTuple):
    mean: Array  # [numbers]
    std: Array

    def distance(self, other: "Moments") -> Array:
        """The root mean square of these numbers when `other` standardises them."""
        return np.hypot(self.mean - other.mean, self.std) / other.std


class Statistics:
    """Of each number, but for two kinds. Those that are `raw` have mean 0 and deviation 1.

    And all slots of a list share the statistics of the units that were present.
    """

    def __init__(self, layout: ObservationLayout, raw: Array) -> None:
        self.raw = raw  # [numbers] bool
        self.count = 0
        self.mean = np.zeros(layout.numbers)
        self.squares = np.zeros(layout.numbers)  # the sum of squared deviations
        self.extremes = np.array([[np.inf], [-np.inf]]).repeat(sum(scale_counts(layout)), 1)
        self.held: Moments | None = None  # to standardise by, in place of the running ones
        self.lists = [(units, _number_columns(units)) for units in layout.units]
        self.units_seen = np.zeros(len(self.lists), np.int64)

    def absorb(self, columns: Array, precise: bool, scaling: Array) -> None:
        """Take in columns [B, C], and fill `scaling` [3, numbers]."""
        remainders = columns.shape[1] - len(self.mean) if precise else 0
        shared = [self._with_units(n, columns, remainders) for n in range(len(self.lists))]
        _absorb(columns, remainders, self.count, self.mean, self.squares)
        self.count += len(columns)
        for (_, slots), (mean, variance) in zip(self.lists, shared, strict=True):
            self.mean[slots], self.squares[slots] = mean, variance * self.count
        _fill_scaling(self.raw, self.count, self.mean, self.squares, scaling)
        if self.held is not None:
            scaling[...] = scaling_of(_giving_way(self.held, self.moments()))

    def _with_units(self, index: int, columns: Array, remainders: int) -> tuple[Array, Array]:
        """The mean and the variance [features] of a list's units, with those in `columns`."""
        (units, slots), seen = self.lists[index], self.units_seen[index]
        present = units.present(columns)  # type: ignore[arg-type]
        rows = columns.take(slots, axis=1)[present]
        if remainders:
            rows = np.concatenate([rows, columns.take(slots + remainders, axis=1)[present]], 1)
        mean, squares = self.mean[slots[0]], self.squares[slots[0]] * seen / max(self.count, 1)
        _absorb(rows, len(mean) if remainders else 0, seen, mean, squares)
        self.units_seen[index] += len(rows)
        return mean, squares / max(self.units_seen[index], 1)

    def moments(self) -> Moments:
        return Moments(self.mean.copy(), np.sqrt(self.squares / self.count))

    def widen(self, extremes: Array) -> None:
        both = np.concatenate([self.extremes, extremes])
        self.extremes[0], self.extremes[1] = both[::2].min(0), both[1::2].max(0)

    def ranges(self, layout: ObservationLayout) -> Array:
        """A channel that has not varied yet takes the span of its image's widest."""
        low, spans = self.extremes[0], self.extremes[1] - self.extremes[0]
        starts = itertools.accumulate(scale_counts(layout)[:-1])
        for image, own in zip(layout.images, np.split(spans, list(starts)), strict=True):
            own[own == 0] = own.max() or image.high - image.low
        return np.stack([low, spans])


def _giving_way(held: Moments, seen: Moments) -> Moments:
    """`held`, moving to `seen` as a number goes from where it levels off to twice as far out."""
    share = (seen.distance(held) / STANDARD_DEVIATIONS - 1).clip(0, 1)
    widening = np.maximum(seen.std - held.std, 0)
    return Moments(held.mean + share * (seen.mean - held.mean), held.std + share * widening)


def scaling_of(moments: Moments) -> Array:
    rounded = moments.mean.astype(np.float32)
    return np.stack([rounded, moments.mean - rounded, 1 / moments.std])


def scale_counts(layout: ObservationLayout) -> list[int]:
    return [math.prod(image.scales) for image in layout.images]


def _number_columns(units: UnitList) -> Array:
    """Where a row has the numbers of each slot, [slots, numbers of a unit]."""
    numbers = [part for part in units.members if part.kind in NUMBERS]
    columns = [np.arange(part.start, part.stop).reshape(units.slots, -1) for part in numbers]
    return np.concatenate([np.zeros((units.slots, 0), np.int64), *columns], 1)


@jit
def _absorb(columns: Array, remainders: int, count: int, mean: Array, squares: Array) -> None:
    """Welford's update, which stays exact for numbers far from zero."""
    precise = 1.0 if remainders else 0.0
    for row in range(len(columns)):
        share = 1.0 / (count + row + 1)
        numbers, rests = columns[row], columns[row, remainders:]
        for index in range(len(mean)):
            deviation = numbers[index] - mean[index] + precise * rests[index]
            mean[index] += deviation * share
            squares[index] += deviation * deviation * (1.0 - share)


@jit
def _fill_scaling(raw: Array, count: int, mean: Array, squares: Array, scaling: Array) -> None:
    for index in range(len(mean)):
        if raw[index]:
            mean[index], squares[index] = 0, count
        std = math.sqrt(squares[index] / count)
        scaling[0, index] = mean[index]
        scaling[1, index] = mean[index] - scaling[0, index]
        # No epsilon is added: it would flatten the observations of an env that is tiny in scale.
        scaling[2, index] = 1.0 / std if std > 1e-30 else 1.0
