"""Keeps a model's weights in one buffer, so that an optimiser step is a handful of operations."""

import torch
from torch import Tensor, nn


def flatten_parameters(model: nn.Module) -> Tensor:
    """Move the trainable parameters into one new vector, which they then view, and return it."""
    parameters = trainable(model)
    weights = torch.empty(sum(p.numel() for p in parameters), device=parameters[0].device)
    for parameter, view in zip(parameters, views(weights, parameters), strict=True):
        parameter.data = view.copy_(parameter.data)
    return weights


def trainable(model: nn.Module) -> list[nn.Parameter]:
    return [parameter for parameter in model.parameters() if parameter.requires_grad]


def views(vector: Tensor, parameters: list[nn.Parameter]) -> list[Tensor]:
    """Cut `vector` into the parameters' shapes.

    Matrices lie transposed, [inputs, outputs], the order in which a forward pass reads them.
    """
    pieces = vector.split([parameter.numel() for parameter in parameters])
    return [
        piece.view(parameter.shape[::-1]).T if parameter.ndim == 2 else piece.view(parameter.shape)
        for piece, parameter in zip(pieces, parameters, strict=True)
    ]
