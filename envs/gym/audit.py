"""Finds the envs that would run without error and give a wrong result."""

from typing import Any

import numpy as np

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array
from rlcore.spaces import ActionCodec, ObservationCodec
from rlcore.spaces.images import Image
from rlcore.spaces.leaves import Leaf

_FIRST_OBSERVATIONS = 256  # are all watched before any verdict
_STEPS_BETWEEN_LOOKS = 200  # after those
_HARMLESS_ERROR = 1e-3  # a physics engine's jitter is lost in float32, and is well lost


def unbounded_actions(actions: ActionCodec) -> list[str]:
    """A note for each Box action whose finite bounds are taken to mean "no bound"."""
    return [
        f"The bounds of {part.leaf.name} are so wide that they are taken to mean none, and actions "
        "start near zero. If they are real limits, wrap the env in RescaleAction."
        for part in actions.ranges
        if (part.unbounded & (np.maximum(-part.low, part.high) < 2**31 - 1)).any()
    ]


class DtypeWatch:
    """Rows hold each part in the dtype of its space. This refuses data of which little is left.

    Rounding is fine while it is small beside the range that a number, or an image's channel, has
    been seen to take.
    """

    def __init__(self, codec: ObservationCodec) -> None:
        self._parts = [_Part(leaf, image.layout.dtype, image) for leaf, image in codec.images]
        start = 0
        rounded = [] if codec.layout.precise else codec.numbers
        for leaf in rounded:
            stop = start + int(np.prod(leaf.space.shape))
            self._parts.append(_Part(leaf, "float32", None, codec.origin[start:stop]))
            start = stop
        self._padding, self._seen, self._steps = codec.padding, 0, 0

    def is_due(self, observations: int) -> bool:
        """Whether to look at the coming step, which brings that many observations."""
        self._steps += 1
        self._seen += observations
        early = self._seen - observations < _FIRST_OBSERVATIONS
        return early or self._steps % _STEPS_BETWEEN_LOOKS == 0

    def see(self, obs: Any, *batch: int) -> None:
        obs = self._padding.member(obs, *batch)
        for part in self._parts:
            values = part.leaf.pick(obs, *batch)
            if not np.can_cast(values.dtype, part.dtype) and np.isfinite(values).all():
                part.see(values if batch else values[None])
                if self._seen >= _FIRST_OBSERVATIONS:
                    part.require_kept(values.dtype)


class _Part:
    def __init__(
        self, leaf: Leaf, dtype: str, image: Image | None, origin: Array | float = 0
    ) -> None:
        self.leaf, self.dtype, self._image, self._origin = leaf, dtype, image, origin
        # For each number or channel: the range seen, and the most that storing has changed it.
        self._low, self._high = np.array([np.inf]), np.array([-np.inf])
        self._error = np.zeros(1)

    def see(self, values: Array) -> None:
        if self._image:
            planes = values.transpose(0, *(axis + 1 for axis in self._image.axes))
            given = planes.reshape(len(values), self._image.layout.shape[0], -1).astype(float)
        else:
            given = (values.reshape(len(values), -1) - self._origin)[..., None].astype(float)
        with np.errstate(all="ignore"):
            whole = np.dtype(self.dtype).kind != "f"
            kept = (given.astype(np.int64) if whole else given).astype(self.dtype)
        self._low = np.minimum(self._low, given.min(axis=(0, 2)))
        self._high = np.maximum(self._high, given.max(axis=(0, 2)))
        self._error = np.maximum(self._error, np.abs(kept - given).max(axis=(0, 2)))

    def require_kept(self, given: np.dtype) -> None:
        span = self._high - self._low
        lost = (span > 0) & (self._error > np.maximum(span / 4, _HARMLESS_ERROR))
        if not lost.any():
            return
        low, high = (given.type(side[lost.argmax()]) for side in (self._low, self._high))
        if not self._image:
            advice = "Declare its space with dtype=np.float64."
        elif self.dtype == "uint8":
            advice = "Declare its space with dtype=np.float32 and its true bounds."
        else:
            advice = "Subtract the offset in the env."
        raise RlcoreError(
            f"{self.leaf.name} holds {given} values from {low!s} to {high!s}, which its "
            f"space {self.leaf.space} would have stored as {self.dtype} and destroyed. {advice}"
        )
