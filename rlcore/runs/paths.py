"""A stored run may be a stranger's, so it cannot choose which files its classes get to write.

Nothing tells a path that a class reads from one that it writes. So any argument that could be a
path is refused, unless this user once gave that very argument to those classes in a run of their
own. The record of that lies outside the run, where a stranger cannot put it.
"""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from torch import nn

from rlcore.algorithms.base import Algorithm
from rlcore.errors import RlcoreError
from rlcore.imports.guard import data_in_use
from rlcore.imports.places import holds_run_config
from rlcore.imports.targets import resolve
from rlcore.interfaces import BatchEnv
from rlcore.keys.defaults import constructor_keys
from rlcore.keys.tree import merged
from rlcore.runs.build import Config
from rlcore.runs.folder import RunFolder
from rlcore.runs.secrets import WITHHELD, without_secrets

TRUST = "RLCORE_TRUST_PATHS"
_BASES: dict[str, type] = {"algo": Algorithm, "network": nn.Module, "env": BatchEnv}
PARTS = tuple(_BASES)
_PASSED_ON = ("kwargs", "wrappers")  # all that rlcore's own classes hand to others
_SEPARATOR = re.compile(r"[/\\]")
# A home, a variable, a drive, a hidden file or a parent at its start, or a suffix at its end.
_START_OR_END_OF_PATH = re.compile(r"^([~$%.]|[A-Za-z]:)|\.[A-Za-z]\w*$")
_NAME_OF_PATH = re.compile(r"(dir|directory|folder|path|file|file_?name)s?(\.\d+)?$", re.IGNORECASE)

_given_here: set[str] = set()  # in case the record cannot be written


class Argument(NamedTuple):
    """A string in a config."""

    classes: str  # those of its part, which decide what becomes of it
    key: str
    value: str

    @property
    def may_be_path(self) -> bool:
        """Any other word could at most name a new file in the working directory."""
        return bool(
            _SEPARATOR.search(self.value)
            or _START_OR_END_OF_PATH.search(self.value)
            or _NAME_OF_PATH.search(self.key)
            or os.path.lexists(self.value)
        )

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr(tuple(self)).encode()).hexdigest()


def admit_paths(config: Config) -> None:
    """As training starts: check what comes from a stored run, and record what the user gave."""
    # `init` brings only its network, which was checked as its agent was loaded.
    initial = Path(config["init"]).expanduser().resolve() if config["init"] else None
    folders = [path for path in data_in_use() if holds_run_config(path)]
    configs = [RunFolder(path).config() for path in folders if path.resolve() != initial]
    stored = {argument for other in configs for argument in _arguments(other, PARTS)}
    for argument in _arguments(config, PARTS):
        if argument in stored:
            _require_given(argument, config)
    for argument in _arguments(without_secrets(config), PARTS):
        if argument not in stored:
            _remember(argument)


def require_agent_paths(config: Config) -> None:
    """Before the agent of a stored run is built. Call it within `as_data`."""
    for argument in _arguments(config, ("algo", "network")):
        _require_given(argument, config)


def require_env_paths(config: Config, changes: Config) -> None:
    """Likewise for its env, with the user's `changes` to the keys."""
    in_force = set(_strings("env", merged(config["env"], changes)))
    untyped = in_force - set(_strings("env", changes))
    for argument in _arguments(config, ("env",)):
        if (argument.key, argument.value) in untyped:
            _require_given(argument, config)


def _require_given(argument: Argument, config: Config) -> None:
    if not argument.may_be_path or _is_remembered(argument):
        return
    part = argument.key.partition(".")[0].partition("[")[0]
    resolve(config[part]["_target_"], _BASES[part])  # no trust would admit any other target
    if os.environ.get(TRUST) != "1":
        raise RlcoreError(
            f"The run would pass {argument.key}={argument.value!r:.200} to a class that may write "
            "there, and no run of yours has done so. If the paths in its config are safe, set "
            f"{TRUST}=1 in the environment this once."
        )
    _remember(argument)


def _arguments(config: Config, parts: tuple[str, ...]) -> Iterator[Argument]:
    for part in parts:
        node = config[part]
        keys = constructor_keys(node)
        if str(node["_target_"]).startswith("rlcore."):
            keys = {key: keys[key] for key in _PASSED_ON if key in keys}
        strings = list(_strings(part, keys))
        wrappers = [value for key, value in strings if _names_wrapper(key)]
        classes = repr((node["_target_"], node.get("id"), wrappers))
        for key, value in strings:
            if value != WITHHELD and not _names_wrapper(key):
                yield Argument(classes, key, value)


def _names_wrapper(key: str) -> bool:
    return bool(re.fullmatch(r"env\.wrappers\.\d+(\._target_)?", key))


def _strings(key: str, value: Any) -> Iterator[tuple[str, str]]:
    """Every string within `value`, by its dotted key."""
    if isinstance(value, str | bytes):
        yield key, os.fsdecode(value)
    elif isinstance(value, dict):
        for name, item in value.items():
            if _SEPARATOR.search(str(name)):  # the path is the key
                yield f"{key}[{name}]", str(name)
            yield from _strings(f"{key}.{name}", item)
    elif isinstance(value, list | tuple | set):
        for index, item in enumerate(value):
            yield from _strings(f"{key}.{index}", item)


def _record() -> Path:
    """A folder with an empty file for each argument, so that runs in parallel need no lock."""
    state = os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state"
    return Path(state) / "rlcore" / "arguments"


def _remember(argument: Argument) -> None:
    try:
        _record().mkdir(parents=True, exist_ok=True)
        (_record() / argument.digest).touch()
    except (OSError, RuntimeError):  # the home is read-only, or there is none
        _given_here.add(argument.digest)


def _is_remembered(argument: Argument) -> bool:
    with contextlib.suppress(OSError, RuntimeError):
        if (_record() / argument.digest).exists():
            return True
    return argument.digest in _given_here
