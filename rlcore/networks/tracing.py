"""Runs a plain network in NumPy, for the few rows that a step of Gymnasium envs gives.

There PyTorch spends far longer dispatching than computing. The layers come from a trace of the
network's own `forward`, so one that does anything else is left to PyTorch.
"""

import itertools
from collections.abc import Callable

import numpy as np
from torch import fx, nn

from rlcore.interfaces import Array

Forward = Callable[[Array], Array]

MOST_MULTIPLY_ADDS = 250_000  # a layer; beyond this NumPy's BLAS would start threads of its own
_ACTIVATIONS: dict[type, Forward] = {nn.Tanh: np.tanh, nn.ReLU: lambda x: np.maximum(x, 0)}


def with_numpy_for_few_rows(network: nn.Module, forward: Forward) -> Forward:
    """A function equal to `forward`, which runs `network`. It views the same weights."""
    modules = _chain(network)
    if modules is None:
        return forward
    layers = [_affine(m) if type(m) is nn.Linear else _ACTIVATIONS[type(m)] for m in modules]
    most_rows = MOST_MULTIPLY_ADDS // max(weights.numel() for weights in network.parameters())

    def run(inputs: Array) -> Array:
        if len(inputs) > most_rows:
            return forward(inputs)
        for layer in layers:
            inputs = layer(inputs)
        return inputs

    return run


def _chain(network: nn.Module) -> list[nn.Module] | None:
    """The layers, if all that `network` does is pass its input through known ones in turn."""
    try:
        nodes = list(fx.Tracer().trace(network.eval()).nodes)
    except Exception:  # code that cannot be traced may fail in any way
        return None
    if any(node.args != (before,) for before, node in itertools.pairwise(nodes)):
        return None
    if any(node.op != "call_module" for node in nodes[1:-1]):
        return None
    modules = [network.get_submodule(str(node.target)) for node in nodes[1:-1]]
    known = all(type(m) in (nn.Linear, *_ACTIVATIONS) and _is_ordinary(m) for m in modules)
    return modules if known else None


def _is_ordinary(module: nn.Module) -> bool:
    return not (module._forward_hooks or module._forward_pre_hooks)


def _affine(layer: nn.Linear) -> Forward:
    matrix = layer.weight.detach().numpy().T
    bias = np.float32(0) if layer.bias is None else layer.bias.detach().numpy()
    return lambda inputs: inputs.dot(matrix) + bias
