"""Torsos map an observation to a vector. Each is built as `Torso(layout, **keys)`.

`forward` receives features [B, F], then each image of the observation as [B, C, H, W] in 0..1.
A torso with a `memory_size` also receives `memory=` [B, memory_size], and returns the next too.
With `layer_norm`, each layer's outputs are normalised before their activation.
"""

import math
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn

from rlcore.errors import RlcoreError
from rlcore.keys.defaults import default_keys
from rlcore.keys.types import Count, Natural
from rlcore.layouts import ImageLayout, ObservationLayout
from rlcore.networks.layers import ACTIVATIONS, Activation, dense_layers, orthogonal
from rlcore.networks.units import UnitPool
from rlcore.spaces import MASK_KEY
from rlcore.spaces.images import SCREEN_SIDE

Convolution = Annotated[list[Count], Field(min_length=3, max_length=3)]  # channels, kernel, stride


class MLP(nn.Module):
    """Fully connected layers. Images are flattened."""

    def __init__(
        self,
        layout: ObservationLayout,
        hidden: list[Count],
        activation: Activation,
        layer_norm: bool = False,
    ) -> None:
        super().__init__()
        pixels = sum(math.prod(image.shape) for image in layout.images)
        self.layers = dense_layers(layout.features + pixels, hidden, activation, layer_norm)

    def forward(self, features: Tensor, *images: Tensor) -> Tensor:
        if images:
            features = torch.cat([features, *(image.flatten(1) for image in images)], 1)
        return self.layers(features)


class CNN(nn.Module):
    """Convolutions over each image, then fully connected layers over those and the features.

    `pad` adds zeros where a stride would otherwise never reach the last rows or columns.
    """

    def __init__(
        self,
        layout: ObservationLayout,
        hidden: list[Count],
        activation: Activation,
        convolutions: list[Convolution] | None,
        pad: bool = True,
        layer_norm: bool = False,
    ) -> None:
        super().__init__()
        if not layout.images:
            raise RlcoreError("network=cnn needs an image in the observation; use network=mlp.")
        stacks = [
            _convolutions(image, convolutions, activation, pad, layer_norm)
            for image in layout.images
        ]
        self.encoders = nn.ModuleList(stack for stack, _ in stacks)
        width = layout.features + sum(width for _, width in stacks)
        self.layers = dense_layers(width, hidden, activation, layer_norm)

    def forward(self, features: Tensor, *images: Tensor) -> Tensor:
        encoded = [encode(image) for encode, image in zip(self.encoders, images, strict=True)]
        return self.layers(torch.cat([features, *encoded], 1))


class Board(nn.Module):
    """Residual 3 x 3 convolutions over each small board, then fully connected layers.

    They are padded, so that every square has features of its own.
    """

    def __init__(
        self,
        layout: ObservationLayout,
        hidden: list[Count],
        activation: Activation,
        channels: Count,
        blocks: Natural,
        layer_norm: bool = False,
    ) -> None:
        super().__init__()
        if not layout.boards or layout.images:
            raise RlcoreError(
                "network=board needs planes of 4 to 7 squares a side in the observation, and no "
                "image; use network=auto."
            )
        self.boards, self.features = layout.boards, layout.features
        self.encoders = nn.ModuleList()
        width = layout.features
        for board in layout.boards:
            planes, *sides = (board.shape[axis] for axis in board.axes)
            first = nn.Conv2d(planes, channels, 3, padding=1)
            rest = [_Residual(channels, activation) for _ in range(blocks)]
            self.encoders.append(nn.Sequential(first, ACTIVATIONS[activation](), *rest))
            width += (channels - planes) * math.prod(sides)
        self.layers = dense_layers(width, hidden, activation, layer_norm, gain=0.5)

    def forward(self, features: Tensor) -> Tensor:
        parts, done = [], 0
        for board, encode in zip(self.boards, self.encoders, strict=True):
            if done < board.start:
                parts.append(features[:, done : board.start])
            done = board.start + math.prod(board.shape)
            planes = features[:, board.start : done].unflatten(1, board.shape)
            parts.append(encode(planes.permute(0, *(axis + 1 for axis in board.axes))).flatten(1))
        if done < self.features:
            parts.append(features[:, done:])
        return self.layers(torch.cat(parts, 1))


class _Residual(nn.Module):
    def __init__(self, channels: int, activation: str) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(channels, channels, 3, padding=1)
        self.activation = ACTIVATIONS[activation]()

    def forward(self, planes: Tensor) -> Tensor:
        return self.activation(planes + self.convolution(planes))


class Units(nn.Module):
    """Pools each list of units, and hands that and all else to a torso as `Auto` builds it.

    It leaves out an `action_mask`, whose flags would tell it the order of the units.
    """

    def __init__(
        self,
        layout: ObservationLayout,
        hidden: list[Count] | None,
        activation: Activation | None,
        unit_hidden: Annotated[list[Count], Field(min_length=1)],
        layer_norm: bool = False,
        board: bool = False,
    ) -> None:
        super().__init__()
        if not layout.units:
            raise RlcoreError(
                "network=units needs a Sequence or padded units in the observation; use "
                "network=auto, or say with env.units which array holds them."
            )
        listed = [part for units in layout.units for part in (*units.members, units.presence)]
        kept = [p for p in layout.fields if p not in listed and not p.is_named_by(MASK_KEY)]
        self.others = [(part.start, part.stop) for part in kept if part.kind != "image"]
        self.images = [part.start for part in kept if part.kind == "image"]
        rest = layout.narrowed(kept)
        self.pools = nn.ModuleList(
            UnitPool(units, rest.features, unit_hidden) for units in layout.units
        )
        pooled = rest.widened(len(self.pools) * UnitPool.width(unit_hidden), "units")
        self.rest: Any = Auto(pooled, hidden, activation, layer_norm=layer_norm, board=board)

    def forward(self, features: Tensor, *images: Tensor) -> Tensor:
        others = [features[:, start:stop] for start, stop in self.others]
        pooled = [pool(features, others) for pool in self.pools]
        return self.rest(torch.cat([*pooled, *others], 1), *(images[n] for n in self.images))


class Auto(nn.Module):
    """Builds `Units` for lists of units, the CNN for an image, and otherwise the MLP.

    With `board`, small planes get the `Board`.
    """

    def __new__(
        cls,
        layout: ObservationLayout,
        hidden: list[Count] | None,
        activation: Activation | None,
        pad: bool = True,
        layer_norm: bool = False,
        board: bool = False,
    ) -> Any:
        keys: dict[str, Any] = {"hidden": hidden, "activation": activation}
        torso: Any
        if layout.units:
            name, torso, keys["board"] = "units", Units, board
        elif layout.images:
            name, torso, keys["pad"] = "cnn", CNN, pad
        elif board and layout.boards:
            name, torso = "board", Board
        else:
            name, torso = "mlp", MLP
        given = {key: value for key, value in keys.items() if value is not None}
        given["layer_norm"] = layer_norm
        return torso(layout, **(default_keys("network", name) | given))


class GRU(nn.Module):
    """An encoder as `Auto` builds it, then a GRU cell. The heads see the outputs of both.

    Gradients flow back through up to `sequence_length` steps.
    """

    def __init__(
        self,
        layout: ObservationLayout,
        hidden: list[Count] | None,
        activation: Activation | None,
        memory_size: Count,
        sequence_length: Count,
        layer_norm: bool = False,
    ) -> None:
        super().__init__()
        self.memory_size, self.sequence_length = memory_size, sequence_length
        self.encoder: Any = Auto(layout, hidden, activation, layer_norm=layer_norm)
        images = [torch.zeros(1, *image.shape) for image in layout.images]
        width = self.encoder(torch.zeros(1, layout.features), *images).shape[1]
        self.cell = nn.GRUCell(width, memory_size)
        for name, parameter in self.cell.named_parameters():
            for gate in parameter.data.chunk(3):
                if "weight" in name:
                    nn.init.orthogonal_(gate)
                else:
                    nn.init.zeros_(gate)

    def forward(self, features: Tensor, *images: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        encoded = self.encoder(features, *images)
        memory = self.cell(encoded, memory)
        return torch.cat([encoded, memory], 1), memory


class ChannelNorm(nn.LayerNorm):
    """Layer normalisation over the channels of each pixel of [B, C, H, W]."""

    def forward(self, image: Tensor) -> Tensor:
        return super().forward(image.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def _convolutions(
    image: ImageLayout,
    convolutions: list[list[int]] | None,
    activation: str,
    pad: bool,
    layer_norm: bool,
) -> tuple[nn.Sequential, int]:
    """The layers for one image, and the width of their flattened output."""
    channels, *sides = image.shape
    if convolutions is None:
        convolutions = _usual_convolutions(min(sides))
    layers = nn.Sequential()
    for size, kernel, stride in convolutions:
        if kernel > min(sides):
            raise RlcoreError(
                f"network.convolutions: a kernel of {kernel} does not fit the "
                f"{sides[0]}x{sides[1]} that is left of the {image.shape} image."
            )
        missing = [(kernel - side) % stride for side in sides]
        if pad and any(missing):
            layers.append(nn.ZeroPad2d((0, missing[1], 0, missing[0])))
            sides = [side + more for side, more in zip(sides, missing, strict=True)]
        layers.append(orthogonal(nn.Conv2d(channels, size, kernel, stride)))
        if layer_norm:
            layers.append(ChannelNorm(size))
        layers.append(ACTIVATIONS[activation]())
        channels, sides = size, [(side - kernel) // stride + 1 for side in sides]
    return layers.append(nn.Flatten()), channels * math.prod(sides)


def _usual_convolutions(side: int) -> list[list[int]]:
    if side >= SCREEN_SIDE:
        return [[32, 8, 4], [64, 4, 2], [64, 3, 1]]  # the Atari DQN's
    if side >= 16:
        return [[16, 4, 2], [32, 3, 2]]
    return [[16, min(side, 3), 1]]
