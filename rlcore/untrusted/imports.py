"""A run folder is data. While one is in use, Python's import system does not see code in it.

This module imports little, because the guard must be up before the libraries that try optional
imports are loaded.
"""

import contextlib
import functools
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib import machinery
from pathlib import Path
from typing import Any

from rlcore.untrusted.places import holds_checkpoints, holds_sweep, is_users_project, run_around

_PACKAGE = Path(__file__).resolve().parent.parent
# The code that is running already, which a run made in a project's root has beneath it.
_INSTALLED = tuple(
    Path(folder).resolve()
    for folder in (sys.prefix, sysconfig.get_path("stdlib"), _PACKAGE, _PACKAGE.with_name("envs"))
)
_LOADERS = (
    (machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES),
    (machinery.SourceFileLoader, machinery.SOURCE_SUFFIXES),
    (machinery.SourcelessFileLoader, machinery.BYTECODE_SUFFIXES),
)


@dataclass(frozen=True)
class _Data:
    path: Path
    folder: Path | None  # the run or sweep that it is part of; None for a checkpoint on its own

    def covers(self, module: Path) -> bool:
        """`module` is a file, or a package's folder."""
        return module.is_relative_to(self.folder) if self.folder else module in self.path.parents


_in_use: set[_Data] = set()
_open_blocks: list[object] = []  # of `as_data`, in any thread
hidden: dict[str, Path] = {}  # the modules that were passed over, for messages


@contextlib.contextmanager
def as_data(*paths: str | Path) -> Iterator[None]:
    """Hide what came with these runs, sweeps or checkpoint files, even if `sys.path` leads there.

    An entry point opens one such block. Every other run that is read within it is hidden too, as
    `storage` calls `add_data`. All stay hidden until the last block ends.
    """
    _install()
    _open_blocks.append(block := object())
    try:
        for path in paths:
            add_data(path)
        yield
    finally:
        _open_blocks.remove(block)
        if not _open_blocks:
            _in_use.clear()
            hidden.clear()


def add_data(path: str | Path) -> None:
    """Hide one more. Outside `as_data`, nothing is imported for a run, so there is no need.

    A checkpoint on its own may lie among the user's modules, so it hides the packages around it.
    """
    if not _open_blocks:
        return
    file = Path(path).expanduser().absolute()
    # A link counts both where it lies and where it leads.
    for place in (file.resolve(), file.parent.resolve() / file.name):
        if place.name != "..":
            _in_use.add(_Data(place, _outermost(place)))


def data_in_use() -> list[Path]:
    """What a child process should pass to `as_data`."""
    return [data.path for data in tuple(_in_use)]


def is_data(module: Path) -> bool:
    places = module.parent.resolve() / module.name, module.resolve()
    covered = any(data.covers(place) for data in tuple(_in_use) for place in places)
    return covered and not _is_installed(places[0])


def saved_runs_in(words: Iterable[object]) -> list[Path]:
    """The runs, sweeps and checkpoints that arguments such as `players=[A,B]` name."""
    found = []
    for word in map(str, words):
        for text in {word, word.partition("=")[2], *re.split(r"""[=,\[\]'"]""", word)} - {""}:
            with contextlib.suppress(OSError, RuntimeError, ValueError):  # it is no path
                path = Path(text).expanduser()
                is_checkpoint = path.suffix == ".pt" and path.is_file()
                path = path.parent if path.name == "config.yaml" else path
                is_run = holds_checkpoints(path) and not is_users_project(path)
                if is_checkpoint or is_run or holds_sweep(path):
                    found.append(path)
    return found


def _outermost(path: Path) -> Path | None:
    return next(filter(holds_sweep, reversed(path.parents)), run_around(path))


def _is_installed(path: Path) -> bool:
    return any(map(path.is_relative_to, _INSTALLED))


class _Finder(machinery.FileFinder):
    def find_spec(self, fullname: str, target: Any = None) -> machinery.ModuleSpec | None:
        spec = super().find_spec(fullname, target)
        if spec is None or not _in_use:
            return spec
        module = Path((spec.submodule_search_locations or [str(spec.origin)])[0])
        if is_data(module):
            hidden[fullname] = module
            return None
        return spec


def _finder_for(folder: str) -> _Finder:
    if not Path(folder).is_dir() or _is_installed(Path(folder).resolve()):
        raise ImportError  # which leaves it to Python's own finders
    return _Finder(folder, *_LOADERS)


@functools.cache
def _install() -> None:
    sys.path_hooks.insert(0, _finder_for)
    sys.path_importer_cache.clear()
