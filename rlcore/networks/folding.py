"""Folds a change in the units of a model's inputs into the layers that read them."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from rlcore.networks.normalizers import Inputs


class Units(NamedTuple):
    """An input's old value is `gain` times its new one, plus `offset`."""

    gain: float
    offset: float


class _Reading(NamedTuple):
    """One column of a layer's weights, and the feature that it multiplies."""

    layer: nn.Module
    column: int
    feature: int


@torch.no_grad()
def fold(model: Any, changes: dict[int, Units], inputs: Inputs, mask: Tensor) -> bool:
    """Make `model` compute from features in new units what it did from the old, if it can.

    `changes` are by the feature's index. `inputs` and `mask` [B, M] are any examples. A model that
    reads those features other than through linear or recurrent layers is left as it was.
    """
    features, *images = inputs if isinstance(inputs, tuple) else (inputs,)
    new, old = features.clone(), features.clone()
    generator = torch.Generator().manual_seed(0)
    for feature, units in changes.items():
        new[:, feature] = torch.randn(len(new), generator=generator)
        old[:, feature] = units.gain * new[:, feature] + units.offset

    calls: list[tuple[nn.Module, tuple[Any, ...]]] = []
    with nn.modules.module.register_module_forward_pre_hook(lambda *call: calls.append(call)):
        _answers(model, new, images, mask)
    if not _layers_with_weights(model) <= {layer for layer, _ in calls}:
        return False  # one that only a loss runs may read the features too

    expected = _answers(model, old, images, mask)
    before = {key: value.clone() for key, value in model.state_dict().items()}
    for layer, column, feature in _readings(calls, new, list(changes)):
        weight, bias = _input_weights(layer)
        if bias is not None:
            bias += changes[feature].offset * weight[:, column]
        weight[:, column] *= changes[feature].gain
    if torch.allclose(_answers(model, new, images, mask), expected, rtol=1e-4, atol=1e-5):
        return True
    model.load_state_dict(before)
    return False


def _answers(model: Any, features: Tensor, images: list[Tensor], mask: Tensor) -> Tensor:
    """All that the model says of B inputs, as [B, ...]."""
    inputs = (features, *images) if images else features
    memory = features.new_zeros(len(features), getattr(model, "memory_size", 0))
    greedy = model.act(inputs, mask, memory, None)[0]
    sampled = model.act(inputs, mask, memory, torch.full_like(greedy, 0.5))
    return torch.column_stack([greedy, *sampled, model.value(inputs, mask, memory)])


def _layers_with_weights(model: nn.Module) -> set[nn.Module]:
    leaves = (module for module in model.modules() if not list(module.children()))
    return {leaf for leaf in leaves if list(leaf.parameters())}


def _readings(
    calls: list[tuple[nn.Module, tuple[Any, ...]]], features: Tensor, indices: list[int]
) -> list[_Reading]:
    """Where layers were given those features, which are known by their random values."""
    known = {tuple(features[:, index].tolist()): index for index in indices}
    readings = []
    for layer, arguments in calls:
        if not isinstance(layer, nn.Linear | nn.RNNCellBase) or not arguments:
            continue
        if arguments[0].ndim != 2:
            continue
        for column, values in enumerate(arguments[0].T.tolist()):
            if tuple(values) in known:
                readings.append(_Reading(layer, column, known[tuple(values)]))
    return list(dict.fromkeys(readings))  # a layer may run several times


def _input_weights(layer: Any) -> tuple[Tensor, Tensor | None]:
    if isinstance(layer, nn.Linear):
        return layer.weight, layer.bias
    return layer.weight_ih, layer.bias_ih
