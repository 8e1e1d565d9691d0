"""Turns observation rows into a network's inputs, near unit scale."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rlcore.interfaces import Array, ObservationLayout, State
from rlcore.native.jit import jit

STANDARD_DEVIATIONS = 10.0
TAIL = 90.0
LEAST_PIXEL, GREATEST_PIXEL = -1, 2  # pixels further outside 0..1 would wreck an update
# Features [B, F] or, for an observation with images, the features and then each [B, C, H, W].
Inputs = Tensor | tuple[Tensor, ...]


class Moments(NamedTuple):
    mean: Array  # [numbers]
    std: Array

    def distance(self, other: "Moments") -> Array:
        """The root mean square of these numbers when `other` standardises them."""
        return np.hypot(self.mean - other.mean, self.std) / other.std


class ObservationNormalizer(nn.Module):
    """Standardises numbers, makes categories one-hot, and scales images to 0..1.

    Beyond `STANDARD_DEVIATIONS` a number levels off, by `TAIL` more at most, so that extreme values
    stay bounded and yet distinct.

    An agent's weights fit only the inputs that it was trained on. Some saved agents were trained on
    `coarse` ones: numbers clipped there and read as float32, and images scaled by their declared
    bounds. No new normaliser is coarse.
    """

    scaling: Tensor  # [3, numbers]: the mean, what float32 rounds off it, and 1 / deviation
    ranges: Tensor  # [2, the images' `scales`]: what becomes 0, and how much more becomes 1
    owners: Tensor  # for each one-hot feature, its category's column
    members: Tensor  # and the value that turns it on

    def __init__(self, layout: ObservationLayout, enabled: bool) -> None:
        super().__init__()
        self.layout = layout
        self.enabled = enabled
        self.coarse = False
        # Apart from the attributes that `forward` reads, since they change at every update.
        self.running_statistics = _Statistics(layout)
        declared = torch.tensor([(i.low, i.high - i.low) for i in layout.images]).reshape(-1, 2)
        ranges = declared.repeat_interleave(torch.tensor(_scale_counts(layout)).long(), 0)
        sizes = torch.tensor(layout.categories, dtype=torch.int64)
        owners = torch.repeat_interleave(sizes)
        self.register_buffer("scaling", torch.tensor([[0.0], [0], [1]]).repeat(1, layout.numbers))
        self.register_buffer("ranges", ranges.float().T.contiguous())
        self.register_buffer("owners", owners + layout.numbers)
        self.register_buffer(
            "members", (torch.arange(len(owners)) - (sizes.cumsum(0) - sizes)[owners]).float()
        )

    def forward(self, obs: Tensor) -> Inputs:
        """From rows [B, W]. Images stay bytes until they are here, on the device."""
        layout = self.layout
        if not layout.images:
            return self.features(obs)
        columns, *pixels = obs.split([4 * layout.columns, *(i.nbytes for i in layout.images)], 1)
        images = [
            (raw.float() if image.dtype == "uint8" else _as_floats(raw)).view(-1, *image.shape)
            for image, raw in zip(layout.images, pixels, strict=True)
        ]
        return self.features(_as_floats(columns)), *self.scaled(*images)

    def features(self, columns: Tensor) -> Tensor:
        """The float32 columns [B, C] of rows as features [B, F]."""
        layout = self.layout
        numbers = columns if layout.columns == layout.numbers else columns[:, : layout.numbers]
        if self.enabled and layout.numbers:
            mean, rounded_off, scale = self.scaling
            numbers = numbers - mean
            if layout.precise and not self.coarse:
                numbers = numbers + (columns[:, -layout.numbers :] - rounded_off)
            standard = numbers * scale
            numbers = standard.clamp(-STANDARD_DEVIATIONS, STANDARD_DEVIATIONS)
            if not self.coarse:
                excess = (standard - numbers).clamp(-1e30, 1e30)
                numbers = numbers + excess / (1 + excess.abs() * (1 / TAIL))
        if not layout.categories:
            return numbers
        one_hot = (columns.index_select(1, self.owners) == self.members).float()
        return torch.cat([numbers, one_hot], 1) if layout.numbers else one_hot

    def scaled(self, *images: Tensor) -> list[Tensor]:
        """Float images [B, C, H, W], from their own units to 0..1."""
        ranges = self.ranges.split(_scale_counts(self.layout), 1)
        scaled = []
        for image, own, layout in zip(images, ranges, self.layout.images, strict=True):
            low, span = own.reshape(2, *layout.scales)
            scaled.append((image - low) / span)
            if self.enabled and not self.coarse:
                scaled[-1].clamp_(LEAST_PIXEL, GREATEST_PIXEL)
        return scaled

    def update(self, obs: Array, all_gather: Callable[[Array], Array]) -> None:
        """Take in rows [..., W]. `all_gather` adds the rows that the run's other processes hold."""
        if not self.enabled:
            return
        layout, statistics = self.layout, self.running_statistics
        rows = obs.reshape(-1, obs.shape[-1])
        columns = rows
        if layout.images:
            columns = rows[:, : 4 * layout.columns].copy().view(np.float32)
            if not self.coarse:
                statistics.widen(all_gather(_extremes(rows, layout)))
                self._update_ranges()
        if layout.numbers:
            self._update_scaling(all_gather(columns))

    def never_varied(self) -> Array:
        """Which numbers [numbers] have had one value so far, and so have no scale of their own."""
        return (self.running_statistics.squares == 0) & (self.scaling[2].cpu().numpy() == 1)

    def hold(self) -> None:
        """Keep the present scaling, which a trained model depends on, and gather data afresh.

        It then gives way only for a number or a channel that leaves the range of what it can show.
        """
        mean, rounded_off, scale = self.scaling.cpu().double().numpy()
        self.running_statistics = _Statistics(self.layout)
        self.running_statistics.held = Moments(mean + rounded_off, 1 / scale)

    def hold_at(self, moments: Moments) -> None:
        """Standardise numbers by `moments` instead of those that are held."""
        self.running_statistics.held = moments
        self.scaling.copy_(torch.from_numpy(_scaling(moments)))

    def _update_scaling(self, columns: Array) -> None:
        scaling = self.scaling
        on_host = scaling.numpy() if scaling.is_cpu else np.empty(scaling.shape, np.float32)
        self.running_statistics.absorb(columns, self.layout.precise and not self.coarse, on_host)
        if not scaling.is_cpu:
            scaling.copy_(torch.from_numpy(on_host))

    def _update_ranges(self) -> None:
        statistics = self.running_statistics
        ranges = statistics.ranges(self.layout)
        if statistics.held is not None:
            present = self.ranges.cpu().numpy()
            low, span = present
            least, greatest = (statistics.extremes - low) / span
            fits = (least >= LEAST_PIXEL) & (greatest <= GREATEST_PIXEL)
            ranges = np.where(fits, present, ranges)
        self.ranges.copy_(torch.from_numpy(ranges))

    def statistics(self) -> State:
        """A copy of all that it has learned."""
        running = self.running_statistics
        arrays = {name: getattr(running, name).copy() for name in ("mean", "squares", "extremes")}
        buffers = {"scaling": self.scaling.cpu().clone(), "ranges": self.ranges.cpu().clone()}
        held = None if running.held is None else np.stack(running.held)
        return {"count": running.count, "coarse": self.coarse, "held": held, **arrays, **buffers}

    def load_statistics(self, state: State) -> None:
        running = self.running_statistics
        running.count, self.coarse = state["count"], state["coarse"]
        running.mean[...], running.squares[...] = state["mean"], state["squares"]
        running.held = None if state["held"] is None else Moments(*state["held"].copy())
        self.scaling.copy_(state["scaling"])
        if not self.coarse:
            running.extremes[...] = state["extremes"]
            self.ranges.copy_(state["ranges"])


class _Statistics:
    def __init__(self, layout: ObservationLayout) -> None:
        self.count = 0
        self.mean = np.zeros(layout.numbers)
        self.squares = np.zeros(layout.numbers)  # the sum of squared deviations
        self.extremes = np.array([[np.inf], [-np.inf]]).repeat(sum(_scale_counts(layout)), 1)
        self.held: Moments | None = None  # to standardise by, in place of the running ones

    def absorb(self, columns: Array, precise: bool, scaling: Array) -> None:
        """Take in columns [B, C], and fill `scaling` [3, numbers]."""
        remainders = columns.shape[1] - len(self.mean) if precise else 0
        _absorb(columns, remainders, self.count, self.mean, self.squares, scaling)
        self.count += len(columns)
        if self.held is not None:
            scaling[...] = _scaling(_giving_way(self.held, self.moments()))

    def moments(self) -> Moments:
        return Moments(self.mean.copy(), np.sqrt(self.squares / self.count))

    def widen(self, extremes: Array) -> None:
        both = np.concatenate([self.extremes, extremes])
        self.extremes[0], self.extremes[1] = both[::2].min(0), both[1::2].max(0)

    def ranges(self, layout: ObservationLayout) -> Array:
        """A channel that has not varied yet takes the span of its image's widest."""
        low, spans = self.extremes[0], self.extremes[1] - self.extremes[0]
        starts = itertools.accumulate(_scale_counts(layout)[:-1])
        for image, own in zip(layout.images, np.split(spans, list(starts)), strict=True):
            own[own == 0] = own.max() or image.high - image.low
        return np.stack([low, spans])


def _giving_way(held: Moments, seen: Moments) -> Moments:
    """`held`, moving to `seen` as a number goes from where it levels off to twice as far out."""
    share = (seen.distance(held) / STANDARD_DEVIATIONS - 1).clip(0, 1)
    widening = np.maximum(seen.std - held.std, 0)
    return Moments(held.mean + share * (seen.mean - held.mean), held.std + share * widening)


def _scaling(moments: Moments) -> Array:
    rounded = moments.mean.astype(np.float32)
    return np.stack([rounded, moments.mean - rounded, 1 / moments.std])


def _scale_counts(layout: ObservationLayout) -> list[int]:
    return [math.prod(image.scales) for image in layout.images]


def _extremes(rows: Array, layout: ObservationLayout) -> Array:
    """The least and the greatest value for each of the images' scales, [2, scales]."""
    start = 4 * layout.columns
    parts = []
    for image, count in zip(layout.images, _scale_counts(layout), strict=True):
        pixels = rows[:, start : start + image.nbytes].view(image.dtype)
        least = pixels.min(0).reshape(count, -1).min(1)
        greatest = pixels.max(0).reshape(count, -1).max(1)
        parts.append([least, greatest])
        start += image.nbytes
    return np.concatenate(parts, axis=1).astype(np.float64)


def _as_floats(raw: Tensor) -> Tensor:
    if not raw.shape[1]:
        return raw.float()
    return raw.flatten().clone().view(torch.float32).view(raw.shape[0], -1)


@jit
def _absorb(
    columns: Array, remainders: int, count: int, mean: Array, squares: Array, scaling: Array
) -> None:
    """Welford's update, which stays exact for numbers far from zero."""
    precise = 1.0 if remainders else 0.0
    for row in range(len(columns)):
        share = 1.0 / (count + row + 1)
        numbers, rests = columns[row], columns[row, remainders:]
        for index in range(len(mean)):
            deviation = numbers[index] - mean[index] + precise * rests[index]
            mean[index] += deviation * share
            squares[index] += deviation * deviation * (1.0 - share)
    for index in range(len(mean)):
        std = math.sqrt(squares[index] / (count + len(columns)))
        scaling[0, index] = mean[index]
        scaling[1, index] = mean[index] - scaling[0, index]
        # No epsilon is added: it would flatten the observations of an env that is tiny in scale.
        scaling[2, index] = 1.0 / std if std > 1e-30 else 1.0
