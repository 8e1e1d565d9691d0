"""Checks a whole composed config, before anything is built from it."""

import copy
import dataclasses
import functools
import inspect
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from rlcore.app.config.built_in import built_in, owners
from rlcore.app.config.classes import class_of, refuse_ignored_defaults, schema_of
from rlcore.app.config.interpolation import resolved, template_of
from rlcore.app.config.observation_presets import with_presets_waiting
from rlcore.app.config.overrides import Override, as_tree
from rlcore.app.config.saved_agent import for_saved_agent
from rlcore.app.config.shorthands import PlainOverrides
from rlcore.errors import RlcoreError
from rlcore.keys.constructors import inherited_defaults
from rlcore.keys.defaults import constructor_keys
from rlcore.keys.network import COMMON_KEYS, NetworkSettings
from rlcore.keys.run import HOOKS, PARTS, RunSettings
from rlcore.keys.tree import Tree, flattened, value_at
from rlcore.keys.validation import key_names, validated
from rlcore.secrets import LEAST_SECRET_NUMBER, marked_as_in, with_secrets_marked
from rlcore.storage.folder import RunFolder

# They tell Hydra's `instantiate` how to build a class. Ours always get more arguments later.
_INSTANTIATE_KEYS = ("_partial_", "_convert_", "_recursive_")
_FREE_FORM = ("kwargs", "wrappers")  # of rlcore's own keys, those that hold the user's


def validate(cfg: DictConfig, plain: PlainOverrides, runs: list[Path], job: DictConfig) -> Tree:
    """The config as plain data, with each value of its declared type and its secrets marked.

    `runs` are those whose stored config it starts from, and `job` is Hydra's `hydra.job`.
    """
    config, given = resolved(cfg), as_tree(plain.keys)
    if config.get("resume") is not None:
        raise RlcoreError("resume is typed on its own, as in `train.py resume=RUN_DIR`.")
    if config.get("init"):
        config, given = for_saved_agent(config, given, plain.choices["network"] != "auto")

    nodes = {part: config[part] for part in PARTS if isinstance(config.get(part), dict)}
    top_level = validated(RunSettings, config, neighbours=flattened(nodes))
    checked = {}
    for part in PARTS:
        base = built_in(part, plain.choices[part])
        node = _fitted_to_class(part, config[part], given.get(part, {}), base)
        checked[part] = _validate_part(part, node, config["gamma"])
    checked["env"] = _with_value_terms(checked["env"], checked["algo"].get("value_terms"))
    refuse_ignored_defaults(class_of("algo", checked["algo"]["_target_"]))
    checked |= {key: value for key, value in top_level.items() if key not in PARTS}
    _refuse_thousands(plain.keys, checked)

    for run in runs:
        checked = marked_as_in(RunFolder(run).config(), checked)
    could_be = functools.partial(may_be_secret, checked)
    checked = with_secrets_marked(checked, template_of(cfg), could_be, template_of(job))
    return with_presets_waiting(checked, given, plain.choices["algo"], plain.open_kinds)


def may_be_secret(config: Tree, path: tuple[Any, ...], value: Any) -> bool:
    """rlcore's own keys never are. Nor is what sizes a network, which must load without it."""
    if len(path) < 2 or path[0] not in (*PARTS, *HOOKS) or path[-1] == "_target_":
        return False
    part, key = path[:2]
    if part in PARTS and owners(part, key) and key not in _FREE_FORM:
        return False
    if part == "network" and key in COMMON_KEYS:
        return False
    builds_agent = part in ("algo", "network")
    if isinstance(value, str):
        return not builds_agent or _takes_any_text(part, config[part], path[1:])
    return type(value) is int and value >= LEAST_SECRET_NUMBER and not builds_agent


def _fitted_to_class(part: str, node: Tree, given: Tree, base: Tree) -> Tree:
    """The built-in files' keys do not replace the defaults that a user's own class declares."""
    target = node.get("_target_")
    if not isinstance(target, str):
        raise RlcoreError(
            f"{part}._target_ should name a class, such as my_module.MyClass. To build on a "
            f"built-in {part}, start your file with `defaults: [NAME]`."
        )
    cls = class_of(part, target)
    if inspect.isabstract(cls):
        raise RlcoreError(f"{target} must define {' and '.join(sorted(cls.__abstractmethods__))}.")
    # These are stored with the run, so that a later release's defaults cannot change it.
    inherited = inherited_defaults(cls) if part == "algo" else {}
    if target != base.get("_target_"):
        kept = {"name", "_target_", *given, *inherited}
        if base:
            kept |= set(schema_of(part, target).required)
        node = {key: value for key, value in node.items() if key in kept or not owners(part, key)}
        if "name" not in given and node.get("name") == base.get("name"):
            node["name"] = target.rpartition(".")[2]
    taken = schema_of(part, target).keys
    return node | {key: inherited[key] for key in taken if key in inherited and key not in node}


def _validate_part(part: str, node: Tree, gamma: Any) -> Tree:
    schema, name = schema_of(part, node["_target_"]), str(node.get("name"))
    keys = constructor_keys(_without_instantiate_keys(node))
    if part == "algo" and "gamma" in schema.keys:
        keys["gamma"] = gamma
    neighbours, common = list(key_names(RunSettings)), {}
    if part == "network":
        neighbours += [f"network.{key}" for key in COMMON_KEYS]
        given = {key: keys.pop(key) for key in COMMON_KEYS if key in keys}
        settings = validated(NetworkSettings, given, "network.")
        common = {key: settings[key] for key in given}
    unknown = [key for key in keys if key not in schema.keys]
    unchecked = {}
    for key in unknown:
        if schema.takes_any_key:
            unchecked[key] = keys.pop(key)
        elif _is_undeclared_field(class_of(part, node["_target_"]), key):
            raise RlcoreError(
                f"{part}.{key} is no key of {name}, which is no dataclass. "
                "Put @dataclass(kw_only=True) above the class."
            )
        elif found := owners(part, key):
            others = "gym" if "gym" in found and key != "extras" else " or ".join(found)
            raise RlcoreError(f"{part}.{key} is a key of {part}={others}, not of {part}={name}.")
    checked = validated(schema.settings, keys, f"{part}.", neighbours)
    identity = {"name": name, "_target_": node["_target_"]}
    return identity | {key: checked[key] for key in keys} | unchecked | common


def _with_value_terms(env: Tree, terms: Any) -> Tree:
    """An env that gives its extras only when asked is asked for `algo.value_terms`."""
    if not terms or "extras" not in schema_of("env", env["_target_"]).keys:
        return env
    extras = list(dict.fromkeys([*env.get("extras", ()), *terms]))
    try:
        return _validate_part("env", env | {"extras": extras}, gamma=None)
    except RlcoreError as error:
        raise RlcoreError(f"algo.value_terms are asked of env.extras, but {error}") from None


def _is_undeclared_field(cls: type, key: str) -> bool:
    """Whether it is written as a field in a subclass of a dataclass that lacks the decorator."""
    is_decorated = "__dataclass_fields__" in vars(cls)
    return dataclasses.is_dataclass(cls) and not is_decorated and key in vars(cls)


def _without_instantiate_keys(value: Any) -> Any:
    if isinstance(value, list):
        return [_without_instantiate_keys(item) for item in value]
    if not isinstance(value, dict) or "_target_" not in value:
        return value
    return {k: _without_instantiate_keys(v) for k, v in value.items() if k not in _INSTANTIATE_KEYS}


def _takes_any_text(part: str, node: Tree, path: tuple[Any, ...]) -> bool:
    """Whether a key of that node is free text, and not a number or one of a few choices."""
    node = copy.deepcopy(node)
    value_at(node, path[:-1])[path[-1]] = "any text"
    try:
        _validate_part(part, node, gamma=1.0)
    except RlcoreError as error:
        return f"{part}.{path[0]}" not in str(error)
    return True


def _refuse_thousands(overrides: list[Override], config: Tree) -> None:
    """500.000 is a plain 500 where the key takes fractions, and in doubt where it does not."""
    leaves = flattened(config)
    for override in overrides:
        if not override.thousands:
            continue
        number, value = int(float(override.thousands)), leaves.get(override.key)
        items = value if isinstance(value, list) else [value]
        if any(type(item) is int and item == number for item in items):
            raise RlcoreError(
                f"{override.key}={override.thousands} could mean {number} or {number}_000: "
                "write one of those."
            )
