"""Keeps parameters in one vector, so that an optimiser step or an all-reduce is one operation."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from rlcore.errors import RlcoreError

ALIGNMENT = 16  # floats: a cache line, and more than CUDA's libraries ask for


class FlatParameters:
    """Moves the parameters into `weights`, which they then view, as their `grad`s do `gradient`."""

    def __init__(self, parameters: list[nn.Parameter]) -> None:
        self.parameters = tuple(parameters)
        self._shapes = tuple(parameter.shape for parameter in parameters)
        self._gaps = tuple(-shape.numel() % ALIGNMENT for shape in self._shapes)
        size = sum(shape.numel() for shape in self._shapes) + sum(self._gaps)
        self.weights = torch.zeros(size, device=parameters[0].device)
        self.gradient = torch.zeros_like(self.weights)
        self.gradients = self.pieces(self.gradient)
        self._addresses: tuple[int, ...] = ()
        self.reclaim()
        self.attach_gradients()

    def reclaim(self) -> None:
        """Take in the values of parameters that were given new data, as by `p.data = ...`."""
        if tuple(map(Tensor.data_ptr, self.parameters)) == self._addresses:
            return
        for parameter, shape in zip(self.parameters, self._shapes, strict=True):
            if parameter.shape != shape:
                raise RlcoreError(
                    f"A parameter of shape {list(shape)} was given data of shape "
                    f"{list(parameter.shape)}. Its shape cannot change while it is trained."
                )
        values = [parameter.detach().clone() for parameter in self.parameters]  # they may overlap
        pieces = self.pieces(self.weights)
        for parameter, piece, value in zip(self.parameters, pieces, values, strict=True):
            parameter.data = piece.copy_(value)
        self._addresses = tuple(map(Tensor.data_ptr, self.parameters))

    def attach_gradients(self) -> None:
        for parameter, gradient in zip(self.parameters, self.gradients, strict=True):
            parameter.grad = gradient if parameter.requires_grad else None

    def set_gradient(self, of_trainable: Sequence[Tensor | None]) -> None:
        """From the gradient of each parameter that is not frozen. None stands for zeros."""
        remaining = list(of_trainable)
        pieces = []
        for parameter, shape, gap in zip(self.parameters, self._shapes, self._gaps, strict=True):
            gradient = remaining.pop(0) if parameter.requires_grad else None
            if gradient is None:
                pieces.append(self.gradient.new_zeros(shape.numel() + gap))
                continue
            pieces.append(gradient.flatten())
            if gap:
                pieces.append(self.gradient.new_zeros(gap))
        self.gradient.copy_(torch.cat(pieces))

    def pieces(self, vector: Tensor) -> list[Tensor]:
        """Each parameter's part of a vector that is laid out as `weights` is, in its shape."""
        pieces, start = [], 0
        for shape, gap in zip(self._shapes, self._gaps, strict=True):
            pieces.append(vector[start : start + shape.numel()].view(shape))
            start += shape.numel() + gap
        return pieces
