"""Sets and gets an attribute of envs that lie under wrappers.

Each env is given as its layers: its wrappers from the outside in, then the env itself.
"""

import copy
import inspect
from collections.abc import Sequence

from rlcore.errors import RlcoreError
from rlcore.interfaces import no_such_attribute

Layers = Sequence[object]

_ABSENT = object()


def set_on_each(envs: Sequence[Layers], name: str, value: object) -> None:
    """Each env gets its own copy of `value`, as it would in a worker."""
    owners = [_required_owner(layers, name) for layers in envs]
    for owner in owners:
        try:
            setattr(owner, name, copy.deepcopy(value))
        except (AttributeError, TypeError) as error:
            raise RlcoreError(f"Its attribute {name!r} cannot be set: {error}.") from error


def get_from_each(envs: Sequence[Layers], name: str) -> list[object]:
    return [getattr(_required_owner(layers, name), name) for layers in envs]


def owner_of(layers: Layers, name: str) -> object | None:
    """The outermost layer that has the attribute itself.

    A wrapper that only forwards it with `__getattr__` is passed over: a value set there would hide
    the env's own and change nothing.
    """
    for layer in layers:
        if inspect.getattr_static(layer, name, _ABSENT) is not _ABSENT:
            return layer
    return None


def _required_owner(layers: Layers, name: str) -> object:
    owner = owner_of(layers, name)
    if owner is None:
        raise no_such_attribute(name, getattr(layers[-1], "__dict__", ()))
    return owner
