"""Keeps passwords and tokens out of everything that a run writes."""

import copy
import functools
import operator
import re
from collections.abc import Callable, Iterator
from typing import Any

from rlcore.errors import RlcoreError
from rlcore.keys.tree import Tree, assign

WITHHELD = "???"  # Hydra's mark for a value that must be given
_SECRET_NAME = re.compile(
    r"(^|_)(secret|pass(word|wd|phrase)|pwd|credentials?|auth|authorization|cookies?"
    r"|(api|access|auth|secret|private|licen[cs]e)_?(key|token))$"
)
# A language model's settings have tokens too, which are numbers or marks such as <pad>.
_TOKEN_NAME, _TOKEN = re.compile(r"(^|_)token$"), re.compile(r"[^<\[].*")
_PASSWORD_IN_URL = re.compile(r"://[^/\s:@]*:[^/\s@]+@")


def secrets(tree: Tree) -> dict[str, Any]:
    """The secret values by dotted key, whether they are present or withheld."""
    return {".".join(map(str, path)): value for path, value in _find(tree, ())}


def withheld(tree: Tree) -> list[str]:
    return [key for key, value in secrets(tree).items() if value == WITHHELD]


def without_secrets(tree: Tree) -> Tree:
    """A copy that is safe to store."""
    tree = copy.deepcopy(tree)
    for (*parents, last), _ in list(_find(tree, ())):
        functools.reduce(operator.getitem, parents, tree)[last] = WITHHELD
    return tree


def with_values(tree: Tree, values: dict[str, Any]) -> Tree:
    """A copy in which each dotted key has exactly this value."""
    tree = copy.deepcopy(tree)
    for key, value in values.items():
        assign(tree, key, None)  # or else a dict would be merged into the old one
        assign(tree, key, value)
    return tree


def require_secrets(tree: Tree) -> None:
    if keys := withheld(tree):
        typed = " ".join(f"{key}=..." for key in keys)
        raise RlcoreError(f"A run does not store secrets. Give {typed} again.")


def redacted(text: str, tree: Tree) -> str:
    """`text`, such as an error that quotes an env's arguments, without the secrets of `tree`."""
    return _pattern(tree).sub(WITHHELD, text)


def secret_finder(tree: Tree) -> Callable[[str], bool]:
    """A test of whether a text holds one of the secrets of `tree`."""
    pattern = _pattern(tree)
    return lambda text: bool(pattern.search(text))


def _pattern(tree: Tree) -> re.Pattern[str]:
    leaves = [str(leaf) for value in secrets(tree).values() for leaf in _leaves(value)]
    options = []
    for secret in sorted(leaves, key=len, reverse=True):
        # A short one counts only as a whole word, or it would blot out other text.
        edge = r"\b" if len(secret) < 6 and secret.isalnum() else ""
        options.append(edge + re.escape(secret) + edge)
    return re.compile("|".join(options) or "(?!)")


def _find(value: Any, path: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if path and _is_secret(str(path[-1]), value):
        yield path, value
    elif isinstance(value, dict | list):
        for part, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _find(item, (*path, part))


def _is_secret(name: str, value: Any) -> bool:
    if value is None or isinstance(value, bool) or value in ("", [], {}):
        return False
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", "_", name).lower()
    if isinstance(value, str):
        is_token = _TOKEN_NAME.search(name) and _TOKEN.match(value)
        if is_token or value == WITHHELD or _PASSWORD_IN_URL.search(value):
            return True
    return bool(_SECRET_NAME.search(name))


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value not in ("", None):
        yield value
