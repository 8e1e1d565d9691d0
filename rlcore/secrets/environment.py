"""Environment variables, through which secrets come in and by which they pass Hydra unwritten.

Hydra and its plug-ins write configs and overrides to files, so they get only `${oc.env:NAME}`.
"""

import copy
import functools
import json
import os
import re
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from rlcore.keys.spelling import literal, shown
from rlcore.keys.tree import Tree, map_leaves, value_at
from rlcore.secrets.finding import WITHHELD, KeyPath, marked, secret_paths, unmarked

_VARIABLE = re.compile(r"""oc\.env:[\s'"\\]*([\w.-]+|\$)""")
_OTHER_KEY = re.compile(r"\$\{(?!oc\.env:|oc\.decode:|now:|hydra:runtime)")
_SOURCES = "_SOURCES"  # ends the name of a variable that lists what a secret was made from
_SHORTEST_SOUGHT = 4  # a shorter text could stand within another by chance


def with_references(written: Tree) -> Tree:
    """A copy of what the user wrote, with a reference in place of each secret that is spelt out."""
    tree = copy.deepcopy(written)
    for (*parents, last), value in secret_paths(written):
        if value != WITHHELD:
            value_at(tree, parents)[last] = map_leaves(value, _reference_unless_interpolated)
    return tree


def as_template(config: Tree) -> Tree:
    """What OmegaConf resolves to this finished config, with no secret in it."""
    tree = map_leaves(unmarked(config), literal)
    for (*parents, last), value in secret_paths(config):
        if value != WITHHELD:
            value_at(tree, parents)[last] = map_leaves(value, _reference)
    return tree


def value_as_template(value: Any, template: Any) -> Any:
    """As `as_template`, for one value that may quote a variable which `template` reads."""
    sought = [text for text in _variables_read_by(template) if len(text) >= _SHORTEST_SOUGHT]
    return _reference(value) if any(text in str(value) for text in sought) else literal(value)


def with_secrets_marked(
    config: Tree,
    template: Tree,
    may_be_secret: Callable[[KeyPath, Any], bool] = lambda path, value: True,
    elsewhere: Any = None,
) -> Tree:
    """A copy in which what came from `${oc.env:...}` is a `Secret`, if it `may_be_secret`.

    `template` is the config with its `${...}`, which may also refer to a config `elsewhere`.
    """
    known = _variables_read_by([template, elsewhere])
    if not known:
        return config
    config = copy.deepcopy(config)
    for path, value in list(_leaves(config, ())):
        written = _written_at(template, path)
        if "${" not in written or written == literal(value):
            continue
        sources = _variables_read_by(written)
        if _OTHER_KEY.search(written):
            sources |= {text for text in known if _holds(value, text)}
        if sources and may_be_secret(path, value):
            value_at(config, path[:-1])[path[-1]] = marked(value, sorted(sources))
    return config


def _reference_unless_interpolated(value: Any) -> Any:
    return value if "${" in str(value) else _reference(value)


def _reference(secret: Any) -> str:
    name = _variable_for(shown(secret), getattr(secret, "sources", ()))
    reference = "${oc.env:" + name + "}"
    return reference if isinstance(secret, str) else "${oc.decode:" + reference + "}"


@functools.cache
def _variable_for(text: str, sources: tuple[str, ...]) -> str:
    name = f"RLCORE_SECRET_{uuid.uuid4().hex[:8].upper()}"
    os.environ[name] = text
    os.environ[name + _SOURCES] = json.dumps(sources)
    return name


def _variables_read_by(template: Any) -> set[str]:
    """The values of the environment variables that it names, apart from those that are paths."""
    names = _VARIABLE.findall(str(template))
    values = {os.environ.get(name, "") for name in names}
    if "$" in names:  # the name is itself worked out, so it could be any
        values |= {value for value in os.environ.values() if len(value) >= _SHORTEST_SOUGHT}
    for name in names:
        if name.startswith("RLCORE_SECRET_"):
            values |= set(json.loads(os.environ.get(name + _SOURCES, "[]")))
    return {value for value in values if value and not _is_path(value)}


def _holds(value: Any, text: str) -> bool:
    return text in str(value) if len(text) >= _SHORTEST_SOUGHT else text == str(value)


def _is_path(text: str) -> bool:
    """Whether it names a file or a folder that is there, or a new one in a folder that is."""
    path = Path(text)
    place = path.parent if path.parent.name else path
    return len(path.parts) > 1 and os.path.exists(place)  # noqa: PTH110  (Path's raises if it is long)


def _written_at(template: Any, path: KeyPath) -> str:
    """The text that was written for a value, or for the group of keys that it came in."""
    for part in path:
        if isinstance(template, dict):
            template = template.get(part)
        elif isinstance(template, list):
            template = template[part] if part < len(template) else None
    return template if isinstance(template, str) else ""


def _leaves(value: Any, path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    if isinstance(value, dict | list):
        for part, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _leaves(item, (*path, part))
    else:
        yield path, value
