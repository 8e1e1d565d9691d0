"""Refuses a model that cannot serve an agent. docs/extending/model.md states what one needs."""

from torch import nn

from rlcore.errors import RlcoreError
from rlcore.interfaces import ActionLayout
from rlcore.networks.units import PointerHead, UnitPool


def require_fit(model: nn.Module, actions: ActionLayout, head_names: list[str]) -> None:
    if not hasattr(model, "act"):
        raise lacks(model, "act(inputs, mask, memory, noise)")
    if not hasattr(model, "value"):
        raise lacks(model, "value(inputs, mask, memory)")
    name = type(model).__name__
    for head, parent in enumerate(actions.parents):
        if parent is not None and not getattr(model, "takes_dependent_masks", False):
            raise RlcoreError(
                f"The mask of the head {head_names[head]} depends on {head_names[parent]}, but "
                f"this algorithm's {name} chooses each head by itself. Type algo=ppo, a2c or "
                "reinforce."
            )
    kinds = {type(module) for module in model.modules()}
    if actions.pointers and UnitPool in kinds and PointerHead not in kinds:
        raise RlcoreError(
            f"{name} has no head that points, and its torso cannot tell the slots of "
            f"{actions.pointers[0].units.name} apart. Call point(actions.pointers) on its Network, "
            "or type network=mlp."
        )


def lacks(model: nn.Module, method: str) -> RlcoreError:
    return RlcoreError(
        f"The model {type(model).__name__} has no method {method}. "
        "docs/extending/model.md says what a model needs."
    )
