"""Keeps passwords and tokens out of everything that a run writes."""

import copy
import re
from collections.abc import Iterator
from typing import Any

from rlcore.errors import RlcoreError
from rlcore.keys.tree import Tree, assign

WITHHELD = "???"  # Hydra's mark for a value that must be given
_SECRET_NAME = re.compile(
    r"(^|_)(secret|pass(word|wd|phrase)|pwd|credentials?|auth|authorization|cookie"
    r"|(api|access|auth|secret|private|licen[cs]e)_?(key|token)"
    r"|(?<!pad_|eos_|bos_|unk_|sep_|cls_|end_)(?<!mask_|stop_)(?<!start_)token)s?$"
)
_COUNT_NAME = re.compile(r"tokens$|^(n|num|max|min)_")
_PASSWORD_IN_URL = re.compile(r"://[^/\s:@]*:[^/\s@]+@")


def secrets(tree: Tree) -> dict[str, Any]:
    """The secret values by dotted key, whether they are present or withheld."""
    return dict(_find(tree, ""))


def without_secrets(tree: Tree) -> Tree:
    """A copy that is safe to store."""
    return with_values(tree, dict.fromkeys(secrets(tree), WITHHELD))


def with_values(tree: Tree, values: dict[str, Any]) -> Tree:
    """A copy in which each dotted key has exactly this value."""
    tree = copy.deepcopy(tree)
    for key, value in values.items():
        assign(tree, key, None)  # or else a dict would be merged into the old one
        assign(tree, key, value)
    return tree


def require_secrets(tree: Tree) -> None:
    if keys := [key for key, value in secrets(tree).items() if value == WITHHELD]:
        typed = " ".join(f"{key}=..." for key in keys)
        raise RlcoreError(f"A run does not store secrets. Give {typed} again.")


def redacted(text: str, tree: Tree) -> str:
    """`text`, such as an error that quotes an env's arguments, without the secrets of `tree`."""
    leaves = [str(leaf) for value in secrets(tree).values() for leaf in _leaves(value)]
    for secret in sorted(leaves, key=len, reverse=True):
        # A short one is replaced only as a whole word, or it would blot out other text.
        edge = r"\b" if len(secret) < 6 and secret.isalnum() else ""
        text = re.sub(edge + re.escape(secret) + edge, WITHHELD, text)
    return text


def _find(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    if value is None or isinstance(value, bool) or value in ("", [], {}):
        return
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", key.rpartition(".")[2]).lower()
    named = _SECRET_NAME.search(name) and not _COUNT_NAME.search(name)
    if named or (isinstance(value, str) and (value == WITHHELD or _PASSWORD_IN_URL.search(value))):
        yield key, value
    elif isinstance(value, dict | list):
        for part, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _find(item, f"{key}.{part}" if key else str(part))


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value not in ("", None):
        yield value
