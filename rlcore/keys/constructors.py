"""Finds the keys that a class takes, and their defaults, from its constructor."""

import dataclasses
import functools
import inspect
import typing
from typing import Any, NamedTuple


class Schema(NamedTuple):
    settings: type  # a dataclass
    takes_any_key: bool = False

    @property
    def keys(self) -> list[str]:
        return [field.name for field in dataclasses.fields(self.settings)]

    @property
    def required(self) -> list[str]:
        fields = dataclasses.fields(self.settings)
        return [f.name for f in fields if f.default is f.default_factory is dataclasses.MISSING]


@functools.cache
def from_constructor(target: type, passed: int) -> Schema:
    """The constructor's arguments and, where it hands `**keys` on, those of its parents."""
    fields: dict[str, Any] = {}
    takes_any_key = False
    for cls in target.__mro__[:-1]:
        if not {"__init__", "__new__"} & vars(cls).keys() or cls.__module__.startswith("torch."):
            continue
        takes_any_key = True
        hints = _hints(cls)
        parameters = list(inspect.signature(cls).parameters.values())
        for parameter in parameters[passed:]:
            if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
                # The class applies its own defaults; here they only mark a key as optional.
                default = () if parameter.default is parameter.empty else (None,)
                field = (parameter.name, hints.get(parameter.name, Any), *default)
                fields.setdefault(parameter.name, field)
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
            return Schema(_dataclass(target, fields))
    return Schema(_dataclass(target, fields), takes_any_key)


def _hints(cls: Any) -> dict[str, Any]:
    try:
        annotated = cls if dataclasses.is_dataclass(cls) else vars(cls).get("__init__", cls.__new__)
        return typing.get_type_hints(annotated, include_extras=True)
    except NameError:  # a name imported only for the type checker
        return {}


def _dataclass(target: type, fields: dict[str, Any]) -> type:
    return dataclasses.make_dataclass(target.__name__, fields.values(), kw_only=True)


def inherited_defaults(target: type) -> dict[str, Any]:
    """The defaults of the dataclass fields that a class has from rlcore's, and has not replaced."""
    if not dataclasses.is_dataclass(target):
        return {}
    parents = [cls for cls in target.__mro__ if cls.__module__.startswith("rlcore.")]
    ours = [f for cls in filter(dataclasses.is_dataclass, parents) for f in dataclasses.fields(cls)]
    defaults = {
        field.name: field.default
        for field in dataclasses.fields(target)
        if field in ours and field.init and field.default is not dataclasses.MISSING
    }
    for cls in target.__mro__:
        if "__init__" in vars(cls) and "__dataclass_fields__" not in vars(cls):  # written by hand
            for name in inspect.signature(vars(cls)["__init__"]).parameters:
                defaults.pop(name, None)
    return defaults
