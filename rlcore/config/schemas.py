"""Finds the keys that a `_target_` class takes."""

import dataclasses
import functools
import importlib
import inspect
import pkgutil
import typing
from typing import Any, NamedTuple

import rlcore.settings
from rlcore.runs.targets import resolve

# The base class of each part, and how many leading arguments the framework passes itself.
_BASES = {
    "algo": ("rlcore.algorithms.base", "Algorithm", 0),
    "env": ("rlcore.interfaces", "BatchEnv", 1),
    "network": ("torch.nn", "Module", 1),
}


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
def built_in_schema(target: str) -> Schema | None:
    """`FooSettings` from rlcore/settings/ for `rlcore.<anything>.Foo`, without importing Foo."""
    if target.startswith("rlcore."):
        for entry in pkgutil.iter_modules(rlcore.settings.__path__, "rlcore.settings."):
            name = target.rpartition(".")[2] + "Settings"
            if settings := getattr(importlib.import_module(entry.name), name, None):
                return Schema(settings)
    return None


def schema_of(part: str, target: str) -> Schema:
    if schema := built_in_schema(target):
        return schema
    module, base, passed = _BASES[part]
    return _from_constructor(
        resolve(target, getattr(importlib.import_module(module), base)), passed
    )


@functools.cache
def _from_constructor(target: type, passed: int) -> Schema:
    """The constructor's arguments and, where it hands `**keys` on, those of its parents."""
    fields: dict[str, Any] = {}
    takes_any_key = False
    for cls in target.__mro__[:-1]:
        if inherited := built_in_schema(f"{cls.__module__}.{cls.__name__}"):
            return Schema(_dataclass(target, fields, inherited.settings))
        if "__init__" not in vars(cls) or cls.__module__.startswith("torch."):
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
        annotated = cls if dataclasses.is_dataclass(cls) else cls.__init__
        return typing.get_type_hints(annotated, include_extras=True)
    except NameError:  # a name imported only for the type checker
        return {}


def _dataclass(target: type, fields: dict[str, Any], *bases: type) -> type:
    return dataclasses.make_dataclass(target.__name__, fields.values(), bases=bases, kw_only=True)
