"""Tells which values of a config are secrets, and takes them out of configs and texts."""

import contextlib
import copy
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from rlcore.errors import RlcoreError
from rlcore.keys.tree import Tree, assign, map_leaves, value_at

KeyPath = tuple[Any, ...]

WITHHELD = "???"  # Hydra's mark for a value that must be given
LEAST_SECRET_NUMBER = 1000  # a PIN has four digits
_SECRET_NAME = re.compile(
    r"(secret|pass(word|wd|phrase))$|(^|_)(pwd|pw|credentials?|auth|authorization|cookies?|jwt"
    r"|bearer|dsn|webhook(_url)?|(api|access|auth|secret|private|licen[cs]e)_?(key|token)(_id)?)$"
)
# A language model's settings have tokens too, which are numbers or marks such as <pad>.
_TOKEN_NAME, _TOKEN = re.compile(r"(^|_)token$"), re.compile(r"[^<\[].*")
# A key is a secret unless it is known to pick from a dict, and a pass unless it is over data.
_KEY_NAME = re.compile(r"_key$|(^|_)pass$")
_HARMLESS_KEY_NAME = re.compile(
    r"(^|_)(obs|observation|state|goal|action|mask|reward|cost|info|done|success|score|metric|stat"
    r"|image|pixel|rgb|depth|camera|video|render|feature|vector|proprio|sensor|text|memory|input"
    r"|output|in|out|label|target|value|policy|actor|critic|agent|player|task|level|time|index"
    r"|sort|group|filter|dict|column|field|data|cache|rng|prng|random|has|use|left|right|up|down"
    r"|forward|backward|first|second|single|multi|low|high|band)s?_(key|pass)$"
)
_GENERATED = re.compile(r"(?=.*\d)(?=.*[a-zA-Z])[\w+/=-]{16,}")  # under a name that is just `key`
_SECRET_IN_URL = re.compile(
    r"://[^/\s:@]*:[^/\s@]+@|://\S*[?&]\w*(key|token|password|secret)=[^&\s]", re.IGNORECASE
)


class Secret:
    """A value that is a secret under any key. `sources` are the secrets that it was made from."""

    sources: tuple[str, ...] = ()


class _SecretText(str, Secret):
    pass


class _SecretInteger(int, Secret):
    pass


class _SecretReal(float, Secret):
    pass


_SECRET_TYPES: dict[type, Any] = {str: _SecretText, int: _SecretInteger, float: _SecretReal}


def marked(value: Any, sources: Iterable[str] = ()) -> Any:
    """Text or a number as a `Secret`. Anything else stays as it is."""
    if type(value) not in _SECRET_TYPES:
        return value
    secret = _SECRET_TYPES[type(value)](value)
    secret.sources = tuple(sources)
    return secret


def marked_as_in(stored: Tree, tree: Tree) -> Tree:
    """A copy of `tree` in which each value is a `Secret` if `stored` withholds its key."""
    tree = copy.deepcopy(tree)
    for (*parents, last), value in secret_paths(stored):
        if value == WITHHELD:
            with contextlib.suppress(LookupError, TypeError):  # `tree` has no such key
                node = value_at(tree, parents)
                node[last] = marked(node[last])
    return tree


def unmarked(value: Any) -> Any:
    """A copy with plain text and numbers, for the user's code."""

    def plain(leaf: Any) -> Any:
        return type(leaf).__bases__[0](leaf) if isinstance(leaf, Secret) else leaf

    return map_leaves(value, plain)


def secret_paths(tree: Tree) -> list[tuple[KeyPath, Any]]:
    """Each secret value, with the keys and list indices that lead to it."""
    return list(_find(tree, ()))


def secrets(tree: Tree) -> dict[str, Any]:
    """The secret values by dotted key, whether they are present or withheld."""
    return {".".join(map(str, path)): value for path, value in secret_paths(tree)}


def withheld(tree: Tree) -> list[str]:
    return [key for key, value in secrets(tree).items() if value == WITHHELD]


def without_secrets(tree: Tree) -> Tree:
    """A copy that is safe to store."""
    tree = copy.deepcopy(tree)
    for (*parents, last), _ in secret_paths(tree):
        value_at(tree, parents)[last] = WITHHELD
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


def _find(value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    if path and _is_secret(str(path[-1]), value):
        yield path, value
    elif isinstance(value, dict | list):
        for part, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _find(item, (*path, part))


def _is_secret(name: str, value: Any) -> bool:
    if value is None or isinstance(value, bool) or value in ("", [], {}):
        return False
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", "_", name).lower()
    if isinstance(value, Secret) or _SECRET_NAME.search(name):
        return True
    names_key = _KEY_NAME.search(name) and not _HARMLESS_KEY_NAME.search(name)
    if isinstance(value, int):
        return bool(names_key) and value >= LEAST_SECRET_NUMBER
    if not isinstance(value, str):
        return False
    is_token = _TOKEN_NAME.search(name) and _TOKEN.match(value)
    is_generated = name == "key" and _GENERATED.fullmatch(value)
    in_url = _SECRET_IN_URL.search(value)
    return bool(names_key or is_token or is_generated or in_url or value == WITHHELD)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    elif value not in ("", None):
        yield value
        yield from getattr(value, "sources", ())
