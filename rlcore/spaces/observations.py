"""Turns any observation into one row."""

import math
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array, ObservationLayout
from rlcore.spaces.images import Image, as_image
from rlcore.spaces.leaves import Choices, Leaf, leaves, require_finite

MASK_KEY = "action_mask"


class ObservationCodec:
    """Lays the members of `space` out as `layout` describes, and refuses malformed ones."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self._has_mask = isinstance(space, spaces.Dict) and MASK_KEY in space.spaces
        numbers: list[Leaf] = []
        choices: list[Choices] = []
        images: list[tuple[Leaf, Image]] = []
        for leaf in leaves(space, "observation"):
            if isinstance(leaf.space, spaces.Discrete | spaces.MultiDiscrete):
                choices.append(Choices(leaf))
            elif image := as_image(leaf.space):
                images.append((leaf, image))
            else:
                numbers.append(leaf)

        self._end = 0
        self._numbers = [
            (leaf, self._claim(math.prod(leaf.space.shape)), _origin(leaf.space))
            for leaf in numbers
        ]
        self.layout = ObservationLayout(
            numbers=self._end,
            categories=tuple(int(size) for part in choices for size in part.sizes),
            images=tuple(image.layout for _, image in images),
        )
        self._choices = [(part, self._claim(len(part.sizes))) for part in choices]
        self._column_bytes = self._end = 4 * self._end
        self._images = [(leaf, image, self._claim(image.layout.nbytes)) for leaf, image in images]
        if not self.layout.width:
            raise RlcoreError(f"The observation space {space} is empty.")
        self._is_short_vector = (
            isinstance(space, spaces.Box)
            and len(space.shape) == 1
            and space.shape[0] <= 64
            and _origin(space) is None
        )

    def encode(self, obs: Any, out: Array | None = None) -> Array:
        """The row [W] for `obs`, written into `out` if that is given."""
        row = np.empty(self.layout.width, self.layout.dtype) if out is None else out
        # The usual case, on which the general checks would take as long as a simple env's step.
        plain = self._is_short_vector and type(obs) is np.ndarray and obs.dtype == row.dtype
        if plain and obs.shape == row.shape and math.isfinite(sum(obs.tolist())):
            row[...] = obs
            return row
        columns = row[: self._column_bytes].view(np.float32) if self._images else row
        for leaf, place, origin in self._numbers:
            values, target = leaf.pick(obs).ravel(), columns[place]
            target[...] = values if origin is None else values - origin
            require_finite(target, leaf.name)
        for part, place in self._choices:
            columns[place] = part.indices(obs)
        for leaf, image, place in self._images:
            planes = leaf.pick(obs).transpose(image.axes)
            if planes.dtype.kind == "f":
                require_finite(planes, leaf.name)
            row[place].view(image.layout.dtype).reshape(planes.shape)[...] = planes
        return row

    def embedded_mask(self, obs: Any) -> Any:
        """The `action_mask` entry of a Dict observation, or None."""
        return obs.get(MASK_KEY) if self._has_mask and isinstance(obs, dict) else None

    def _claim(self, width: int) -> slice:
        self._end += width
        return slice(self._end - width, self._end)


def _origin(space: spaces.Box | spaces.MultiBinary) -> Array | None:
    """What to measure from, where a narrow range lies so far out that float32 would blur it."""
    if not isinstance(space, spaces.Box):
        return None
    low, high = space.low.ravel().astype(np.float64), space.high.ravel().astype(np.float64)
    far = (low < high) & (np.abs(low) / 1000 > high / 2 - low / 2)
    return np.where(far, low, 0) if far.any() else None
