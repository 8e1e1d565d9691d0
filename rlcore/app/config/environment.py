"""Finds the values that came from environment variables, which is how secrets are passed."""

import copy
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rlcore.app.config.built_in import PARTS
from rlcore.app.config.overrides import literal
from rlcore.app.config.validate import owners, takes_any_text
from rlcore.keys.run import HOOKS
from rlcore.keys.tree import Tree, value_at
from rlcore.secrets.finding import LEAST_SECRET_NUMBER, marked

_VARIABLE = re.compile(r"""oc\.env:[\s'"\\]*([\w.-]+|\$)""")
_REFERENCE = re.compile(r"\$\{(?!oc\.env:|oc\.decode:|now:|hydra:runtime)")  # to another key
_FREE_FORM = ("kwargs", "wrappers")  # of rlcore's own keys, those that hold the user's


def with_secrets_marked(config: Tree, unresolved: Tree, elsewhere: Any = None) -> Tree:
    """A copy in which what came from `${oc.env:...}` is a `Secret`, unless it cannot be one.

    `unresolved` is the config with its `${...}`, which may also refer to a config `elsewhere`.
    """
    if not (known := variables_read_by([unresolved, elsewhere])):
        return config
    config = copy.deepcopy(config)
    for path, value in list(_leaves(config, ())):
        template = _template(unresolved, path)
        if "${" not in template or template == literal(value):
            continue
        sources = variables_read_by(template)
        if _REFERENCE.search(template):
            sources |= {text for text in known if holds(value, text)}
        if sources and _may_be_secret(config, path, value):
            value_at(config, path[:-1])[path[-1]] = marked(value, sorted(sources))
    return config


def variables_read_by(unresolved: Any) -> set[str]:
    """The values of the environment variables that it names, apart from those that are paths."""
    names = _VARIABLE.findall(str(unresolved))
    if "$" in names:  # the name is itself worked out
        names += [name for name, value in os.environ.items() if len(value) > 3]
    values = {os.environ.get(name, "") for name in names}
    return {value for value in values if value and not _is_path(value)}


def holds(value: Any, text: str) -> bool:
    """Whether `text` is in it. A short one could be there by chance, and so must be all of it."""
    return text in str(value) if len(text) > 3 else text == str(value)


def _may_be_secret(config: Tree, path: tuple[Any, ...], value: Any) -> bool:
    """rlcore's own keys never are. Nor is what sizes a network, which must load without it."""
    if len(path) < 2 or path[0] not in (*PARTS, *HOOKS) or path[-1] == "_target_":
        return False
    part, key = path[:2]
    if part in PARTS and owners(part, key) and key not in _FREE_FORM:
        return False
    builds_agent = part in ("algo", "network")
    if isinstance(value, str):
        return not builds_agent or takes_any_text(part, config[part], path[1:])
    return type(value) is int and value >= LEAST_SECRET_NUMBER and not builds_agent


def _is_path(text: str) -> bool:
    """Whether it names a file or a folder that is there, or a new one in a folder that is."""
    path = Path(text)
    place = path.parent if path.parent.name else path
    return len(path.parts) > 1 and os.path.exists(place)  # noqa: PTH110  (Path's raises if it is long)


def _template(unresolved: Any, path: tuple[Any, ...]) -> str:
    """What was written for a value, or for the group of keys that it came in."""
    for part in path:
        if isinstance(unresolved, dict):
            unresolved = unresolved.get(part)
        elif isinstance(unresolved, list):
            unresolved = unresolved[part] if part < len(unresolved) else None
    return unresolved if isinstance(unresolved, str) else ""


def _leaves(value: Any, path: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if isinstance(value, dict | list):
        for part, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, (*path, part))
    else:
        yield path, value
