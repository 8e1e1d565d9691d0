"""The layers that several networks are made of."""

import math
from typing import Any, Literal

from torch import nn

Activation = Literal["tanh", "relu", "elu", "gelu", "silu"]
ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU, "elu": nn.ELU, "gelu": nn.GELU, "silu": nn.SiLU}


def dense_layers(
    width: int, hidden: list[int], activation: str, layer_norm: bool, gain: float = math.sqrt(2)
) -> nn.Sequential:
    layers = nn.Sequential()
    for size in hidden:
        layers.append(orthogonal(nn.Linear(width, size), gain))
        if layer_norm:
            layers.append(nn.LayerNorm(size))
        layers.append(ACTIVATIONS[activation]())
        width = size
    return layers


def orthogonal(layer: Any, gain: float = math.sqrt(2)) -> Any:
    """Give a layer orthogonal weights and no bias to begin with."""
    nn.init.orthogonal_(layer.weight, gain)
    nn.init.zeros_(layer.bias)
    return layer
