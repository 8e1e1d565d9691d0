"""Stops a write to a place that a stored run's config names, before it happens.

Python's audit events tell writes from reads, and the stack tells whose write it is.
"""

# Strings from a config go through os.path, which takes any text where pathlib may raise.
# ruff: noqa: PTH110, PTH111, PTH112, PTH117, PTH119, PTH120, PTH122

import functools
import inspect
import os
import re
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from rlcore.errors import RlcoreError

T = TypeVar("T")
Argument = tuple[str, str]  # a dotted key, and the string that it holds

_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_ONE_PATH = ("os.remove", "os.rmdir", "os.truncate", "os.chmod", "os.utime", "shutil.rmtree")
_TWO_PATHS = ("os.rename", "os.link", "os.symlink")
_EVENTS = frozenset(("open", "os.mkdir", "subprocess.Popen", *_ONE_PATH, *_TWO_PATHS))
_KEEP_CACHES = ("importlib", "numba", "rlcore.compiler.cache")  # no argument names their files
_SCRATCH = re.compile(r"[/\\](\.cache|tmp\w{8})\b")  # where libraries file things under a name
_MARK = "_rlcore_watch"  # the attribute of an object whose methods are watched


class StoppedWrite(RlcoreError):
    argument: Argument | None = None
    is_folder = False  # whether the argument was used as one


@dataclass(frozen=True)
class Watch:
    stored: frozenset[Argument]
    typed: frozenset[Argument]
    outputs: Path | None  # the one folder that is open to the stored arguments

    def build(self, make: Callable[[], T]) -> T:
        """Watch `make`, and then the methods of what it returns."""
        _install()
        return watched(make())

    def check(self, path: str) -> None:
        real = Path(os.path.realpath(path))
        if real.is_char_device() or (self.outputs and real.is_relative_to(self.outputs)):
            return
        naming = [argument for argument in self.stored if _names(argument[1], path)]
        naming += [argument for argument in self.typed if _leads(argument[1], real)]
        key, text = max(sorted(naming), key=lambda pair: _leads(pair[1], real), default=("", ""))
        if (key, text) in self.stored:
            error = StoppedWrite(
                f"The run's {key} would write to {path!r:.200}, and a stored run writes only in "
                "its own outputs folder. If you want that, type the argument yourself."
            )
            error.argument = key, text
            error.is_folder = Path(os.path.realpath(os.path.expanduser(text))) in real.parents
            raise error


def watched(made: T) -> T:
    """Keep the present watch on an object, for when its methods run in a thread or a finaliser."""
    watch = current_watch()
    if watch and hasattr(made, "__dict__"):
        vars(made)[_MARK] = watch
    return made


def current_watch() -> Watch | None:
    """That of the innermost watched object which is at work in this thread."""
    if not _install.cache_info().currsize:
        return None
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if frame.f_globals.get("__name__", "").startswith(_KEEP_CACHES):
            break
        if frame.f_code.co_varnames[:1] == ("self",):
            owner = frame.f_locals.get("self")
            watch = owner if type(owner) is Watch else inspect.getattr_static(owner, _MARK, None)
            if watch:
                return watch
    return None


@functools.cache
def _install() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS:
        return
    # A descriptor was checked as it was opened.
    paths = [path for path in _written(event, arguments) if not isinstance(path, int)]
    watch = current_watch() if paths else None
    if watch:
        for path in paths:
            watch.check(os.fsdecode(path))


def _written(event: str, arguments: tuple[Any, ...]) -> list[Any]:
    if event == "open":
        return [arguments[0]] if arguments[2] & _WRITING else []
    if event == "os.mkdir":
        return [] if os.path.isdir(arguments[0]) else [arguments[0]]
    if event == "subprocess.Popen":
        command = arguments[1].split() if isinstance(arguments[1], str) else arguments[1]
        program, *words = map(os.fsdecode, command)
        if "ffmpeg" in os.path.basename(program):
            return words[-1:]
        # Another program may only read its arguments, but it cannot read a file that is not there.
        return [w for w in words if os.path.isdir(os.path.dirname(w)) and not os.path.exists(w)]
    return list(arguments[: 1 if event in _ONE_PATH else 2])


def _names(text: str, path: str) -> bool:
    """Whether `path` was made from `text`, which may have been expanded, joined or extended."""
    spelled = os.path.normpath(_stem(text))
    real, place = Path(os.path.realpath(path)), _place(text)
    if os.path.isabs(spelled) and not os.path.isabs(path):
        return spelled in path
    if real.is_relative_to(place) or place.is_relative_to(real):
        return True
    if os.sep in spelled or spelled == os.pardir:
        return spelled in path or bool(_leads(text, real))
    word = rf"(?<![A-Za-z]){re.escape(spelled)}(?![A-Za-z])"
    return bool(re.search(word, " ".join(real.parts[-2:]))) and not _SCRATCH.search(path)


def _leads(text: str, real: Path) -> int:
    """How much of the start of a resolved path `text` accounts for."""
    place = str(_place(text))
    return len(place) if str(real).startswith(place) else 0


def _place(text: str) -> Path:
    return Path(os.path.realpath(_stem(text)))


def _stem(text: str) -> str:
    """What is left of a path when its suffix is changed, or a field such as {episode} filled."""
    expanded = os.path.expanduser(os.path.expandvars(text.replace("\0", "")))
    return re.split(r"(?<=.)[{%]", os.path.splitext(expanded)[0])[0]
