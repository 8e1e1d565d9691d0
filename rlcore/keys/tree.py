"""Nested dicts, addressed by dotted keys."""

import copy
import functools
import operator
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from rlcore.errors import RlcoreError

Tree = dict[str, Any]


def merged(*layers: Mapping[str, Any]) -> Tree:
    """A new tree in which later layers win. Dicts are merged; lists are replaced."""
    tree: Tree = {}
    for layer in layers:
        for key, value in layer.items():
            if isinstance(value, Mapping):
                tree[key] = merged(tree[key] if isinstance(tree.get(key), dict) else {}, value)
            else:
                tree[key] = copy.deepcopy(value)
    return tree


def nested(key: str, value: Any) -> Tree:
    """`nested("a.b", 1)` is `{"a": {"b": 1}}`."""
    first, _, rest = key.partition(".")
    return {first: nested(rest, value) if rest else value}


def flattened(tree: Mapping[str, Any], prefix: str = "") -> Tree:
    """Each leaf by its dotted key."""
    leaves: Tree = {}
    for key, value in tree.items():
        if isinstance(value, Mapping) and value:
            leaves |= flattened(value, f"{prefix}{key}.")
        else:
            leaves[f"{prefix}{key}"] = value
    return leaves


def differing_keys(flat_trees: Collection[Tree]) -> list[str]:
    """The keys whose value is not the same in all."""
    keys = dict.fromkeys(key for tree in flat_trees for key in tree)
    return [key for key in keys if len({repr(tree.get(key)) for tree in flat_trees}) > 1]


def value_at(tree: Any, path: Iterable[Any]) -> Any:
    """`value_at(tree, ["a", 0])` is `tree["a"][0]`."""
    return functools.reduce(operator.getitem, path, tree)


def assign(tree: Any, key: str, value: Any) -> None:
    """Set a dotted key in place. A number picks an item of a list, as in `network.hidden.0`."""
    *path, last = key.split(".")
    try:
        for part in path:
            if isinstance(tree, dict) and tree.get(part) is None:
                tree[part] = {}
            tree = tree[int(part) if isinstance(tree, list) else part]
        if isinstance(tree, list):
            tree[int(last)] = value
        else:
            tree[last] = merged({last: tree.get(last)}, {last: value})[last]
    except (AttributeError, IndexError, TypeError, ValueError):
        raise RlcoreError(f"There is no key {key}: {'.'.join(path)} has no part {last}.") from None


def map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy in which `change` has been applied to all that is neither a dict nor a list."""
    if isinstance(value, dict):
        return {key: map_leaves(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_leaves(item, change) for item in value]
    return change(value)
