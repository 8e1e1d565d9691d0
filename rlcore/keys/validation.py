"""Checks keys against a settings dataclass, and words each fault as one line."""

import dataclasses
import difflib
import functools
import typing
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from pathlib import PurePath
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError
from typing_extensions import is_typeddict

from rlcore.errors import RlcoreError

# What Stable-Baselines3 and CleanRL call our keys; no measure of spelling would link them.
_SYNONYMS = {
    "batch_size": "minibatch_size",
    "discount": "gamma",
    "ent_coef": "entropy_coef",
    "env_factory": "env",
    "env_fn": "env",
    "learning_rate": "lr",
    "n_envs": "num_envs",
    "n_steps": "rollout_steps",
    "net_arch": "hidden",
    "num_steps": "rollout_steps",
    "steps": "total_steps",
    "vf_coef": "value_coef",
}
_PLAINER = {
    "a valid integer": "an integer",
    "a valid number": "a number",
    "a valid boolean": "true or false",
    "a valid string": "text",
}
_RULES = ConfigDict(extra="forbid", arbitrary_types_allowed=True, coerce_numbers_to_str=True)


def validated(
    schema: type, keys: Mapping[str, Any], prefix: str = "", neighbours: Iterable[str] = ()
) -> dict[str, Any]:
    """`keys` as plain data of the types that the dataclass `schema` declares.

    Messages put `prefix` before each key, and may suggest one of `neighbours` for an unknown one.
    """
    known = [prefix + name for name in key_names(schema)]
    try:
        (settings,) = _adapter(schema).validate_python([dict(keys)])
    except ValidationError as error:
        raise RlcoreError(_explain(error, keys, prefix, [*known, *neighbours])) from None
    return _plain(settings, keys, prefix)


def key_names(schema: type) -> Iterator[str]:
    """The dotted name of every key of a settings dataclass."""
    for name, hint in typing.get_type_hints(schema).items():
        yield name
        if isinstance(hint, type) and (dataclasses.is_dataclass(hint) or is_typeddict(hint)):
            yield from (f"{name}.{inner}" for inner in key_names(hint))


def nearest(key: str, known: Iterable[str], least: float = 0.7) -> str | None:
    """The dotted key most like `key`, judged mainly by its last part. None if all are unlike it."""
    *path, leaf = key.lower().split(".")
    leaf = _SYNONYMS.get(leaf, leaf)

    def likeness(candidate: str) -> tuple[float, bool]:
        *candidate_path, candidate_leaf = candidate.lower().split(".")
        spelling = difflib.SequenceMatcher(None, leaf, candidate_leaf).ratio()
        # `init_from` holds the word `init`, and `entropy` is a word of `entropy_coef`.
        shorter, longer = sorted((set(leaf.split("_")), set(candidate_leaf.split("_"))), key=len)
        swapped = sorted(leaf) == sorted(candidate_leaf)
        spelling = max(spelling, 0.8 * swapped, 0.7 + 0.09 * spelling if shorter <= longer else 0)
        return spelling + 0.15 * (path == candidate_path and spelling >= least), spelling >= least

    best = max(known, key=likeness, default=None)
    return best if best and likeness(best)[1] else None


@functools.cache
def _adapter(schema: Any) -> TypeAdapter:
    # pydantic applies outside rules to a plain dataclass only when it is inside another type.
    return TypeAdapter(list[schema], config=_RULES)


def _explain(error: ValidationError, keys: Mapping[str, Any], prefix: str, known: list[str]) -> str:
    faults = error.errors()
    for fault in faults:
        if fault["type"] in ("unexpected_keyword_argument", "invalid_key", "extra_forbidden"):
            return unknown_key(prefix + _locate(fault["loc"], keys)[0], known)
    key, value = _locate(faults[0]["loc"], keys)
    if faults[0]["type"] == "missing":
        return f"{prefix}{key}{'.' if key else ''}{faults[0]['loc'][-1]} needs a value."
    if faults[0]["type"] == "value_error" and isinstance(value, Mapping):
        reason = faults[0]["msg"].removeprefix("Value error, ").rstrip(".")
        where = (prefix + key).rstrip(".")
        return f"{where}: {reason}." if where else f"{reason}."
    # A union fails once for each of its members.
    reasons = [_reason(fault) for fault in faults if _locate(fault["loc"], keys)[0] == key]
    wanted = " or ".join(dict.fromkeys(reasons))
    return f"{prefix}{key}={_shown(value)} is not allowed: it should be {wanted}."


def unknown_key(key: str, known: Iterable[str], listing: str = "--cfg job") -> str:
    close = nearest(key, [name for name in known if name != key])
    hint = f"The nearest real one is {close}." if close else f"`{listing}` lists the keys."
    return f"There is no key {key}. {hint}"


def _reason(fault: Any) -> str:
    if fault["type"] == "int_parsing_size":
        return "smaller"
    if fault["type"] in ("dataclass_type", "dict_type"):
        return "a group of keys"
    wants_sequence = fault.get("ctx", {}).get("class") == "Sequence"
    if fault["type"] in ("list_type", "sequence_str") or wants_sequence:
        return "a list, in square brackets"
    text = fault["msg"].removeprefix("Value error, ").removeprefix("Input should be ")
    text = text.split(", unable to")[0].split(", got a")[0]
    return _PLAINER.get(text, text)


def _locate(location: tuple[Any, ...], value: Any) -> tuple[str, Any]:
    """The key and value at a pydantic location, which also holds the names of union members."""
    key = ""
    for part in location[1:]:
        if isinstance(value, Mapping) and part in value:
            key, value = f"{key}.{part}", value[part]
        elif isinstance(value, list) and isinstance(part, int) and part < len(value):
            key, value = f"{key}[{part}]", value[part]
    return key.lstrip("."), value


def _shown(value: Any) -> str:
    text = "null" if value is None else value if isinstance(value, str) else repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def _plain(value: Any, given: Any, prefix: str) -> Any:
    """A validated value as dicts, lists and scalars. `given` is what it was made from."""
    if dataclasses.is_dataclass(value):
        value = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
    if isinstance(value, dict):
        given = given if isinstance(given, Mapping) else {}
        return {k: _plain(v, given.get(k), f"{prefix}{k}.") for k, v in value.items()}
    if isinstance(value, list | tuple):
        given = given if isinstance(given, list | tuple) else [None] * len(value)
        return [_plain(v, g, prefix) for v, g in zip(value, given, strict=True)]
    if isinstance(given, bool) and not isinstance(value, bool):  # pydantic reads true as 1
        key = f"{prefix.rstrip('.')}={str(given).lower()}"
        raise RlcoreError(f"{key} is not allowed: it should be a number.")
    if isinstance(value, Enum):
        return value.value
    return str(value) if isinstance(value, PurePath) else value
