"""The codecs in tensors, for exported policies and envs in PyTorch. They check nothing."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces
from torch import Tensor, nn

from rlcore.interfaces import Array
from rlcore.spaces.actions import ActionCodec, Range
from rlcore.spaces.leaves import Choices, Leaf, assemble, children
from rlcore.spaces.observations import ObservationCodec


class Encoder(nn.Module):
    """Gives the float32 columns [B, C] of observation rows, and each image as [B, C, H, W]."""

    origin: Tensor
    start: Tensor

    def __init__(self, codec: ObservationCodec) -> None:
        super().__init__()
        self.codec, self.has_origin = codec, bool(codec.origin.any())
        self.register_buffer("origin", _constant(codec.origin, wide=codec.layout.precise))
        self.register_buffer("start", torch.tensor(codec.start))

    def forward(self, obs: Any) -> tuple[Tensor, list[Tensor]]:
        codec, columns = self.codec, []
        if codec.numbers:
            numbers = torch.cat([flat_part(n, obs).to(self.origin.dtype) for n in codec.numbers], 1)
            numbers = numbers - self.origin if self.has_origin else numbers
            columns.append(numbers.float())
        if codec.choices:
            values = torch.cat([flat_part(part.leaf, obs).long() for part in codec.choices], 1)
            columns.append((values - self.start).float())
        if codec.layout.precise:
            columns.append((numbers - columns[0].double()).float())
        images = [
            leaf.within(obs)
            .float()
            .permute(0, *(axis + 1 for axis in image.axes))
            .reshape(-1, *image.layout.shape)
            for leaf, image in codec.images
        ]
        return torch.cat(columns, 1) if columns else torch.zeros(images[0].shape[0], 0), images


class Decoder(nn.Module):
    """Gives a batch of members of the action space for rows [B, H]."""

    def __init__(self, codec: ActionCodec) -> None:
        super().__init__()
        self.codec = codec
        for index, (part, _) in enumerate(codec.parts):
            if isinstance(part, Choices):
                constants = torch.tensor(part.start)
            else:
                rows = np.array([part.centre, part.radius, part.low, part.high])
                constants = _constant(rows, wide=part.leaf.space.dtype != np.float32)
            self.register_buffer(f"part_{index}", constants)

    def forward(self, rows: Tensor) -> Any:
        members = []
        for (part, place), constants in zip(self.codec.parts, self.buffers(), strict=True):
            values = rows[:, place].to(constants.dtype)
            if isinstance(part, Range):
                centre, radius, low, high = constants
                values = centre + radius * values
                values = (values.round() if part.whole else values).maximum(low).minimum(high)
            else:
                values = values + constants
            members.append(values.to(dtype_of(part.leaf)).reshape(-1, *part.leaf.space.shape))
        return assemble(self.codec.space, iter(members))


def flat_mask(space: Space, mask: Any) -> Tensor:
    """Flags [B, M] from a batch of masks, each joined or nested as the action `space` is."""
    return torch.cat(
        [
            (piece.flatten(1) if piece.ndim > 1 else piece[:, None]) != 0
            for piece in mask_pieces(space, mask)
        ],
        1,
    )


def mask_pieces(space: Space | None, mask: Any) -> list[Tensor]:
    if isinstance(mask, Mapping):
        own = children(space) if isinstance(space, spaces.Dict) else [(key, None) for key in mask]
        return [piece for key, part in own for piece in mask_pieces(part, mask.get(key))]
    if isinstance(mask, tuple | list):
        parts = dict(children(space)) if isinstance(space, spaces.Tuple) else {}
        return [piece for n, own in enumerate(mask) for piece in mask_pieces(parts.get(n), own)]
    return [] if mask is None else [mask]


def flat_part(leaf: Leaf, whole: Any) -> Tensor:
    return leaf.within(whole).reshape(-1, math.prod(leaf.space.shape))


def dtype_of(leaf: Leaf) -> torch.dtype:
    return torch.from_numpy(np.zeros(0, leaf.space.dtype)).dtype


def _constant(values: Array, wide: bool) -> Tensor:
    """Float64 only where the space needs it, since some runtimes lack it."""
    return torch.tensor(values, dtype=torch.float64 if wide else torch.float32)
