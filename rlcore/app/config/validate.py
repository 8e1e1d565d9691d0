"""Checks a whole composed config, before anything is built from it."""

import copy
from typing import Any

from rlcore.app.config.built_in import PARTS, built_in, options
from rlcore.app.config.reading import MaybeThousands
from rlcore.app.config.schemas import schema_of
from rlcore.errors import RlcoreError
from rlcore.keys.defaults import constructor_keys
from rlcore.keys.run import RunSettings
from rlcore.keys.tree import Tree, flattened, value_at
from rlcore.keys.validation import key_names, validated

# They tell Hydra's `instantiate` how to build a class. Ours always get more arguments later.
_INSTANTIATE_KEYS = ("_partial_", "_convert_", "_recursive_")


def validate_config(config: Tree, given: Tree, bases: dict[str, str]) -> Tree:
    """The same config with each value of its declared type.

    `given` holds the keys that the user set, and `bases` the choice that each part builds on.
    """
    if config.get("resume") is not None:
        raise RlcoreError("resume is typed on its own, as in `train.py resume=RUN_DIR`.")
    parts = {part: config[part] for part in PARTS if isinstance(config.get(part), dict)}
    checked = validated(RunSettings, config, neighbours=flattened(parts))
    for part in PARTS:
        node = _fitted(part, config[part], given.get(part, {}), built_in(part, bases[part]))
        checked[part] = _validate_part(part, _without_instantiate_keys(node), config["gamma"])
    _refuse_thousands(given, checked, "")
    return {part: checked[part] for part in PARTS} | checked


def owners(part: str, key: str) -> list[str]:
    """The built-in choices that have this key."""
    return [name for name in options(part) if key in built_in(part, name)]


def takes_any_text(part: str, node: Tree, path: tuple[Any, ...]) -> bool:
    """Whether a key of that node is free text, and not a number or one of a few choices."""
    node = copy.deepcopy(node)
    value_at(node, path[:-1])[path[-1]] = "any text"
    try:
        _validate_part(part, _without_instantiate_keys(node), gamma=1.0)
    except RlcoreError as error:
        return f"{part}.{path[0]}" not in str(error)
    return True


def _fitted(part: str, node: Tree, given: Tree, base: Tree) -> Tree:
    """A user's own class keeps only those built-in keys that it cannot do without."""
    if not isinstance(target := node.get("_target_"), str):
        raise RlcoreError(
            f"{part}._target_ should name a class, such as my_module.MyClass. To build on a "
            f"built-in {part}, start your file with `defaults: [NAME]`."
        )
    if target == base.get("_target_"):
        return node
    needed = {"name", "_target_", *given, *(schema_of(part, target).required if base else ())}
    node = {key: value for key, value in node.items() if key in needed or not owners(part, key)}
    named = "name" in given or node.get("name") != base.get("name")
    return node if named else node | {"name": target.rpartition(".")[2]}


def _without_instantiate_keys(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_instantiate_keys(item) for item in value]
    if not isinstance(value, dict) or "_target_" not in value:
        return value
    return {k: _without_instantiate_keys(v) for k, v in value.items() if k not in _INSTANTIATE_KEYS}


def _validate_part(part: str, node: Tree, gamma: Any) -> Tree:
    schema, name = schema_of(part, node["_target_"]), str(node.get("name"))
    keys = constructor_keys(node)
    if part == "algo" and "gamma" in schema.keys:
        keys["gamma"] = gamma
    free = {k: keys.pop(k) for k in list(keys) if schema.takes_any_key and k not in schema.keys}
    for key in keys:
        if key not in schema.keys and (found := owners(part, key)):
            others = "gym" if "gym" in found else " or ".join(found)
            raise RlcoreError(f"{part}.{key} is a key of {part}={others}, not of {part}={name}.")
    checked = validated(schema.settings, keys, f"{part}.", key_names(RunSettings))
    return {"name": name, "_target_": node["_target_"], **{k: checked[k] for k in keys}, **free}


def _refuse_thousands(given: Any, checked: Any, key: str) -> None:
    if isinstance(given, MaybeThousands) and isinstance(checked, int) and given == checked:
        raise RlcoreError(
            f"{key}={given:.3f} could mean {checked} or {checked}_000: write one of those."
        )
    if isinstance(given, dict) and isinstance(checked, dict):
        for name in given.keys() & checked.keys():
            _refuse_thousands(given[name], checked[name], f"{key}.{name}".lstrip("."))
    elif isinstance(given, list) and isinstance(checked, list):
        for item, value in zip(given, checked, strict=False):
            _refuse_thousands(item, value, key)
