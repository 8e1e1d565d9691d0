"""Keeps parameters in one vector, so that an optimiser step or an all-reduce is one operation."""

import itertools
import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

ALIGNMENT = 16  # floats: a cache line, and more than CUDA's libraries ask for


class FlatParameters:
    """Moves the parameters into `weights`, which they then view, as their `grad`s do `gradient`.

    With `transposed`, matrices lie as [inputs, outputs], in which order a forward pass reads them.
    """

    def __init__(self, parameters: list[nn.Parameter], transposed: bool) -> None:
        self.parameters = tuple(parameters)
        sizes = [math.ceil(parameter.numel() / ALIGNMENT) * ALIGNMENT for parameter in parameters]
        self._starts = [0, *itertools.accumulate(sizes)]
        self.weights = torch.zeros(self._starts[-1], device=parameters[0].device)
        self.gradient = torch.zeros_like(self.weights)
        self.gradients, layout = [], []
        for parameter, *pieces in zip(
            parameters, self._pieces(self.weights), self._pieces(self.gradient), strict=True
        ):
            shape, turn = parameter.shape, transposed and parameter.ndim == 2
            weights, gradient = (x.view(shape[::-1]).T if turn else x.view(shape) for x in pieces)
            parameter.data = weights.copy_(parameter.data)
            self.gradients.append(gradient)
            layout.append((turn, parameter.numel(), -parameter.numel() % ALIGNMENT))
        self._layout = tuple(layout)
        self.attach_gradients()

    def attach_gradients(self) -> None:
        for parameter, gradient in zip(self.parameters, self.gradients, strict=True):
            parameter.grad = gradient if parameter.requires_grad else None

    def joined(self, gradients: Sequence[Tensor | None]) -> Tensor:
        """The parameters' gradients, laid out as `weights` is."""
        pieces = []
        for gradient, (turned, size, gap) in zip(gradients, self._layout, strict=True):
            if gradient is not None:
                pieces.append((gradient.T if turned else gradient).flatten())
            if zeros := gap + size * (gradient is None):
                pieces.append(self.gradient.new_zeros(zeros))
        return torch.cat(pieces)

    def packed(self, vector: Tensor) -> Tensor:
        """A vector laid out as `weights` is, without the gaps, on the CPU."""
        return torch.cat(self._pieces(vector)).cpu()

    def unpack(self, packed: Tensor, vector: Tensor) -> None:
        """Parameters past the end of `packed`, which format 1 did not train, get zeros."""
        pieces = self._pieces(vector)
        packed = torch.cat([packed, torch.zeros(sum(map(len, pieces)) - len(packed))])
        for piece, values in zip(pieces, packed.split([len(x) for x in pieces]), strict=True):
            piece.copy_(values)

    def _pieces(self, vector: Tensor) -> list[Tensor]:
        pairs = zip(self._starts, self.parameters, strict=False)
        return [vector[start : start + parameter.numel()] for start, parameter in pairs]
