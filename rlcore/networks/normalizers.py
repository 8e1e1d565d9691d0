"""Turns observation rows into a network's inputs, near unit scale."""

from collections.abc import Callable, Collection

import numpy as np
import torch
from torch import Tensor, nn

from rlcore.interfaces import Array, ObservationLayout, State
from rlcore.layouts import NUMBERS, Part
from rlcore.networks.statistics import (
    STANDARD_DEVIATIONS,
    Moments,
    Statistics,
    scale_counts,
    scaling_of,
)

TAIL = 90.0
LEAST_PIXEL, GREATEST_PIXEL = -1, 2  # pixels further outside 0..1 would wreck an update
# Features [B, F] or, for an observation with images, the features and then each [B, C, H, W].
Inputs = Tensor | tuple[Tensor, ...]


class ObservationNormalizer(nn.Module):
    """Standardises numbers, makes categories one-hot, and scales images to 0..1.

    Flags stay 0 and 1, and `skipped` parts as they are. An empty slot of a list is all zeros.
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

    def __init__(
        self, layout: ObservationLayout, enabled: bool, skipped: Collection[Part] = ()
    ) -> None:
        super().__init__()
        self.layout = layout
        self.enabled = enabled
        self.coarse = False
        # Apart from the attributes that `forward` reads, since they change at every update.
        self.running_statistics = Statistics(layout, _raw_numbers(layout, skipped))
        self.skipped = tuple(part for part in skipped if part.kind in NUMBERS)
        self.skipped_images = tuple(part.start for part in skipped if part.kind == "image")
        declared = torch.tensor([(i.low, i.high - i.low) for i in layout.images]).reshape(-1, 2)
        ranges = declared.repeat_interleave(torch.tensor(scale_counts(layout)).long(), 0)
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
            numbers = _with_parts(
                numbers, [(p.start, standard[:, p.start : p.stop]) for p in self.skipped]
            )
        features = numbers
        if layout.categories:
            one_hot = (columns.index_select(1, self.owners) == self.members).float()
            features = torch.cat([numbers, one_hot], 1) if layout.numbers else one_hot
        return self._without_padding(features) if layout.units else features

    def _without_padding(self, features: Tensor) -> Tensor:
        cleared = []
        for units in self.layout.units:
            present = units.present(features)[:, :, None]
            for part in units.members:
                rows = features[:, part.start : part.stop].unflatten(1, (units.slots, -1))
                cleared.append((part.start, torch.where(present, rows, 0.0).flatten(1)))
        return _with_parts(features, cleared)

    def scaled(self, *images: Tensor) -> list[Tensor]:
        """Float images [B, C, H, W], from their own units to 0..1."""
        ranges = self.ranges.split(scale_counts(self.layout), 1)
        scaled = []
        for image, own, layout in zip(images, ranges, self.layout.images, strict=True):
            low, span = own.reshape(2, *layout.scales)
            scaled.append((image - low) / span)
            if self.enabled and not self.coarse and len(scaled) - 1 not in self.skipped_images:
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
        self.running_statistics = Statistics(self.layout, self.running_statistics.raw)
        self.running_statistics.held = Moments(mean + rounded_off, 1 / scale)

    def hold_at(self, moments: Moments) -> None:
        """Standardise numbers by `moments` instead of those that are held."""
        self.running_statistics.held = moments
        self.scaling.copy_(torch.from_numpy(scaling_of(moments)))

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
        if self.skipped_images:
            images = np.repeat(np.arange(len(self.layout.images)), scale_counts(self.layout))
            ranges = np.where(np.isin(images, self.skipped_images), self.ranges.cpu(), ranges)
        self.ranges.copy_(torch.from_numpy(ranges))

    def statistics(self) -> State:
        """A copy of all that it has learned."""
        running = self.running_statistics
        names = "mean", "squares", "extremes", "raw", "units_seen"
        arrays = {name: getattr(running, name).copy() for name in names}
        buffers = {"scaling": self.scaling.cpu().clone(), "ranges": self.ranges.cpu().clone()}
        held = None if running.held is None else np.stack(running.held)
        return {"count": running.count, "coarse": self.coarse, "held": held, **arrays, **buffers}

    def load_statistics(self, state: State) -> None:
        running = self.running_statistics
        running.count, self.coarse = state["count"], state["coarse"]
        running.mean[...], running.squares[...] = state["mean"], state["squares"]
        running.raw[...], running.units_seen[...] = state["raw"], state["units_seen"]
        running.held = None if state["held"] is None else Moments(*state["held"].copy())
        self.scaling.copy_(state["scaling"])
        if not self.coarse:
            running.extremes[...] = state["extremes"]
            self.ranges.copy_(state["ranges"])


def _raw_numbers(layout: ObservationLayout, skipped: Collection[Part]) -> Array:
    raw = np.zeros(layout.numbers, bool)
    for part in layout.fields:
        if part.kind == "flags" or (part.kind == "numbers" and part in skipped):
            raw[part.start : part.stop] = True
        elif part.present_column is not None:
            raw[part.start + part.present_column : part.stop : part.shape[1]] = True
    return raw


def _with_parts(features: Tensor, parts: list[tuple[int, Tensor]]) -> Tensor:
    """Features [B, F] with each of `parts` [B, ...] in place of those from its start on."""
    if not parts:
        return features
    pieces, done = [], 0
    for start, values in sorted(parts, key=lambda part: part[0]):
        pieces += [features[:, done:start], values]
        done = start + values.shape[1]
    return torch.cat([piece for piece in (*pieces, features[:, done:]) if piece.shape[1]], 1)


def _extremes(rows: Array, layout: ObservationLayout) -> Array:
    """The least and the greatest value for each of the images' scales, [2, scales]."""
    start = 4 * layout.columns
    parts = []
    for image, count in zip(layout.images, scale_counts(layout), strict=True):
        pixels = rows[:, start : start + image.nbytes].view(image.dtype)
        least = pixels.min(0).reshape(count, -1).min(1)
        greatest = pixels.max(0).reshape(count, -1).max(1)
        parts.append([least, greatest])
        start += image.nbytes
    return np.concatenate(parts, axis=1).astype(np.float64)


def _as_floats(raw: Tensor) -> Tensor:
    if not raw.shape[1]:
        return raw.float()
    return raw.clone(memory_format=torch.contiguous_format).view(torch.float32)
