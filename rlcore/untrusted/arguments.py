"""A stored run may be a stranger's, so what its arguments would write goes into its own folder."""

import functools
import os
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from rlcore.errors import RlcoreError, writing
from rlcore.keys.tree import Tree
from rlcore.untrusted.writes import Argument, StoppedWrite, Watch

T = TypeVar("T")
AGENT, ENV = ("algo", "network"), ("env",)  # the parts of a config that each is built from
_PASSED_ON = ("kwargs", "wrappers")  # all that rlcore's own classes hand to others


class StoredArguments:
    """The strings that come from a run, and not from the user. A lone checkpoint has no `run`."""

    def __init__(self, arguments: Iterable[Argument] = (), run: Path | None = None) -> None:
        self.arguments = frozenset(arguments)
        self._outputs = run.resolve() / "outputs" if run else None
        self._moved: dict[Argument, str] = {}

    def adopt(self, other: "StoredArguments", part: str) -> None:
        """Add a part of another run's, whose folder serves if there is none yet."""
        self.arguments |= {pair for pair in other.arguments if pair[0].startswith(f"{part}.")}
        self._outputs = self._outputs or other._outputs

    def build(
        self,
        make: Callable[[Tree], T],
        config: Tree,
        parts: Iterable[str],
        typed: Tree | None = None,
        set_later: Iterable[Argument] = (),
    ) -> T:
        """`make(config)`, with its writes watched for as long as the result lives.

        `typed` are the keys that the user gave. `set_later` are stored strings that the result
        will be handed once it is built.
        """
        given = passed_on(config, parts)
        stored = (given & self.arguments) - strings(typed or {})
        stored.update(argument for argument in set_later if argument[1])
        if not stored:
            return make(config)
        for key, text in sorted(stored - self._moved.keys()):
            # RecordVideo writes only once an episode is over. Knowing it spares starting again.
            name = re.sub(r"^env\.wrappers\.\d+\.", "", key)
            if name == "video_folder" or (name == "name_prefix" and Path(text).name != text):
                self._move((key, text), is_folder=name == "video_folder")
        moved = {argument: self._moved[argument] for argument in stored & self._moved.keys()}
        config = _replaced("", config, lambda *argument: moved.get(argument, argument[1]))
        stored |= {(key, place) for (key, _), place in moved.items()}
        watch = Watch(frozenset(stored), frozenset(given - stored), self._outputs)
        return watch.build(functools.partial(make, config))

    def retrying(self, work: Callable[[], T]) -> T:
        """`work()`, begun again with the argument moved whenever it is stopped from writing."""
        try:
            return work()
        except Exception as error:
            stopped = _stopped_write(error)
            if not stopped or stopped.argument not in self.arguments - self._moved.keys():
                raise
        assert stopped.argument
        self._move(stopped.argument, stopped.is_folder)
        try:
            return self.retrying(work)
        except FileNotFoundError as error:  # it reads there as well
            raise RlcoreError(str(stopped)) from error

    def _move(self, argument: Argument, is_folder: bool) -> None:
        key, text = argument
        names = [re.sub(r"[^\w.{}%-]|^\.*$", "_", name) for name in (key, Path(text).name)]
        place = self._outputs.joinpath(*names) if self._outputs else None
        if place is None or place.resolve() != place:  # a link could lead anywhere
            raise RlcoreError(
                f"The run's {key} would write to {text!r:.200}, and it has no outputs folder of "
                "its own to use instead. If you want that, type the argument yourself."
            )
        with writing(place):
            (place if is_folder else place.parent).mkdir(parents=True, exist_ok=True)
        self._moved[argument] = str(place)
        print(f"A stored run writes only in its own folder: {key} is now {place}", file=sys.stderr)


def passed_on(config: Tree, parts: Iterable[str] = (*AGENT, *ENV)) -> set[Argument]:
    """The strings that these parts give to classes which are not rlcore's."""
    found = set()
    for part in parts:
        is_ours = str(config[part]["_target_"]).startswith("rlcore.")
        for key, value in config[part].items():
            if key in _PASSED_ON or not (is_ours or key == "name"):
                found |= strings({part: {key: value}})
    names_class = re.compile(r".*\._target_|env\.wrappers\.\d+").fullmatch
    return {(key, text) for key, text in found if text and not names_class(key)}


def strings(tree: Tree) -> set[Argument]:
    found: set[Argument] = set()

    def note(key: str, text: str) -> str:
        found.add((key, text))
        return text

    _replaced("", tree, note)
    return found


def _replaced(key: str, value: Any, change: Callable[[str, str], str]) -> Any:
    """A copy in which each string is `change(its dotted key, it)`."""
    if isinstance(value, str | bytes):
        text = os.fsdecode(value)
        return value if (changed := change(key, text)) == text else changed
    if isinstance(value, dict):
        copy = {}
        for name, item in value.items():
            inner = f"{key}.{name}" if key else name
            is_text = isinstance(name, str) and not name.isidentifier()  # a path may be a key
            copy[change(key, name) if is_text else name] = _replaced(inner, item, change)
        return copy
    if type(value) in (list, tuple, set):
        return type(value)(_replaced(f"{key}.{n}", item, change) for n, item in enumerate(value))
    return value


def _stopped_write(error: BaseException | None) -> StoppedWrite | None:
    while error is not None and not isinstance(error, StoppedWrite):
        error = error.__cause__ or error.__context__
    return error
