"""Layers for a list of units. Each has the same weights for all slots, and ignores empty ones."""

import math

import torch
from torch import Tensor, nn

from rlcore.layouts import Pointer, UnitList
from rlcore.networks.layers import dense_layers, orthogonal

POINTER_WIDTH = 32


class UnitEncoder(nn.Module):
    """Encodes each unit from its own features and from `context` numbers that all share."""

    def __init__(self, units: UnitList, context: int, hidden: list[int]) -> None:
        super().__init__()
        self.units = units
        self.own = orthogonal(nn.Linear(units.width, hidden[0]))
        self.shared = orthogonal(nn.Linear(context, hidden[0]), 0.5) if context else None
        self.layers = dense_layers(hidden[0], hidden[1:], "relu", layer_norm=False)

    def forward(self, features: Tensor, context: list[Tensor]) -> Tensor:
        """[B, slots, width], from all features [B, F] and the pieces [B, ...] of the context."""
        rows = [
            features[:, part.start : part.stop].unflatten(1, (self.units.slots, -1))
            for part in self.units.members
        ]
        first = self.own(torch.cat(rows, 2))
        if self.shared is not None:
            first = first + self.shared(torch.cat(context, 1))[:, None]
        return self.layers(first.relu())


class UnitPool(nn.Module):
    """The mean and the maximum of the units' encodings, and how many units there are."""

    def __init__(self, units: UnitList, context: int, hidden: list[int]) -> None:
        super().__init__()
        self.units, self.encoder = units, UnitEncoder(units, context, hidden)

    @staticmethod
    def width(hidden: list[int]) -> int:
        return 2 * hidden[-1] + 1

    def forward(self, features: Tensor, context: list[Tensor]) -> Tensor:
        """[B, `width`]."""
        present = self.units.present(features).float()
        # Encodings are never negative, so an empty slot's zeros cannot be the greatest.
        encoded = self.encoder(features, context) * present[:, :, None]
        count = present.sum(1, keepdim=True)
        return torch.cat([encoded.sum(1) / count.clamp(min=1), encoded.amax(1), count.log1p()], 1)


class PointerHead(nn.Module):
    """Scores each unit by the product of its own encoding with a query from the torso."""

    def __init__(self, pointer: Pointer, torso_width: int, absent: float) -> None:
        super().__init__()
        self.pointer, self.absent = pointer, absent
        self.encoder = UnitEncoder(pointer.units, torso_width, [POINTER_WIDTH])
        self.query = orthogonal(nn.Linear(torso_width, POINTER_WIDTH), 0.01)

    def forward(self, scores: Tensor, hidden: Tensor, features: Tensor) -> Tensor:
        """Scores [B, outputs] with those of the units in their place. hidden is [B, width]."""
        start, count = self.pointer.start, self.pointer.count
        products = self.encoder(features, [hidden]) * self.query(hidden)[:, None]
        own = products.sum(2) / math.sqrt(POINTER_WIDTH)
        own = torch.where(self.pointer.units.present(features), own, self.absent)
        parts = scores[:, :start], own[:, :count], scores[:, start + count :]
        return torch.cat([part for part in parts if part.shape[1]], 1)
