"""`key=value` arguments, as Hydra's parser reads them."""

import itertools
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser import types
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from rlcore.errors import RlcoreError
from rlcore.keys.search import MAX_JOBS
from rlcore.keys.spelling import quoted, shown, spelled
from rlcore.keys.tree import Tree, map_leaves, merged, nested, value_at
from rlcore.secrets import with_references

# A number such as 500.000, which half of the world reads as 500,000.
THOUSANDS = re.compile(r"(?<![\w.])[1-9]\d{0,2}\.000(?![\w.])")
# Taken as typed, so that a path may hold commas and brackets, or look like a number.
_PATH_KEYS = re.compile(r"resume|run|output|video|replay|export|hydra\.(run|sweep)\.dir")


@dataclass(frozen=True)
class Override:
    key: str
    value: Any = None
    prefix: str = ""  # Hydra's `+`, `++` or `~`
    text: str | None = None  # the value as it was typed
    thousands: str | None = None  # a number in it that matches THOUSANDS

    @property
    def is_hydras(self) -> bool:
        return self.key.startswith(("hydra.", "hydra/"))

    @property
    def is_number(self) -> bool:
        return type(self.value) in (int, float) and self.prefix != "~" and not self.is_hydras

    @property
    def can_be_typed(self) -> bool:
        """A file may have keys that Hydra's grammar has no way to write, such as `größe` or "1"."""
        return self.text is not None or _has_plain_keys({self.key: self.value})

    def argument(self) -> str:
        if self.prefix == "~":
            return f"~{self.key}"
        text = spelled(self.value) if self.text is None else self.text
        return f"{self.prefix}{self.key}={text}"

    def with_value(self, value: Any) -> "Override":
        if repr(value) == repr(self.value):
            return self
        return replace(self, value=value, text=None)

    def without_secrets(self) -> "Override":
        """Each secret in it becomes a reference to an environment variable."""
        tree = with_references(nested(self.key, self.value))
        return self.with_value(value_at(tree, self.key.split(".")))


@dataclass(frozen=True)
class Axis:
    """An argument and the values that it gives: several where it sweeps, or an interval's ends."""

    overrides: list[Override]
    sweep: types.Sweep | None = None
    text: str = ""  # of a sweep, as it was typed

    @property
    def key(self) -> str:
        return self.overrides[0].key

    @property
    def values(self) -> list[Any]:
        return [override.value for override in self.overrides]

    @property
    def is_interval(self) -> bool:
        return isinstance(self.sweep, types.IntervalSweep)

    @property
    def is_range(self) -> bool:
        """Whether it was given by its ends, as `range` and `interval` are."""
        return isinstance(self.sweep, types.IntervalSweep | types.RangeSweep)

    def as_typed(self) -> Override:
        return replace(self.overrides[0], text=self.text) if self.sweep else self.overrides[0]

    def without_secrets(self) -> "Axis":
        overrides = [override.without_secrets() for override in self.overrides]
        if overrides == self.overrides:
            return self
        return Axis(overrides, self.sweep, ",".join(spelled(o.value) for o in overrides))


def parse_axes(arguments: Iterable[str], loader: ConfigLoader | None = None) -> list[Axis]:
    """The later of two arguments for a key wins. `loader` serves Hydra's `glob(...)`."""
    parser = OverridesParser.create(loader)
    axes: dict[str, Axis] = {}
    for argument in arguments:
        axis = _axis(_parse(parser, argument))
        axes.pop(axis.key, None)
        axes[axis.key] = axis
    if alias := axes.pop("algo.gamma", None):
        same = replace(alias, overrides=[replace(o, key="gamma") for o in alias.overrides])
        if axes.setdefault("gamma", same).values != same.values:
            raise RlcoreError("gamma and algo.gamma are the same key: give only one of them.")
    return list(axes.values())


def parse_overrides(arguments: Iterable[str]) -> list[Override]:
    """Those of a single run."""
    axes = parse_axes(arguments)
    refuse_sweeps(axes)
    return first_values(axes)


def first_values(axes: list[Axis]) -> list[Override]:
    return [axis.overrides[0] for axis in axes]


def refuse_sweeps(axes: list[Axis], advice: str = "") -> None:
    for axis in axes:
        if axis.sweep:
            values = [shown(value) for value in axis.values[:3]]
            if len(axis.values) > 3:
                values.append("...")
            raise RlcoreError(
                f"{axis.key}={axis.text} is several values. {advice}A list is written "
                f"{axis.key}=[{','.join(values)}], and a number 0.99 or 1_000_000."
            )


def as_tree(overrides: Iterable[Override]) -> Tree:
    return merged(*(nested(override.key, override.value) for override in overrides))


def _has_plain_keys(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(_has_plain_keys, value))
    if not isinstance(value, dict):
        return True
    are_plain = all(isinstance(key, int) or spelled(key) == key for key in value)
    return are_plain and _has_plain_keys(list(value.values()))


def _parse(parser: OverridesParser, argument: str) -> types.Override:
    key, equals, text = argument.partition("=")
    if not equals and not key.startswith("~"):
        raise RlcoreError(f"{argument!r} is not of the form key=value. See --help.")
    for attempt in _quotings(key, text):
        try:
            return parser.parse_overrides([f"{key}{equals}{attempt}"])[0]
        except HydraException:
            continue
    raise RlcoreError(
        f"Cannot read {argument!r}: check its brackets and quotes. "
        "The shell splits at spaces, so type none after a comma."
    )


def _quotings(key: str, text: str) -> list[str]:
    """The value with the quotes that Hydra may want, in the order in which to try them."""
    if text == "null" or text.startswith(("'", '"')):
        return [text]
    names_file = "," in text and os.path.exists(text)  # noqa: PTH110  (Path's raises if it is long)
    if names_file or _PATH_KEYS.fullmatch(key.lstrip("+")):
        return [quoted(text)]
    if re.match(r"\{|\w+\(", text):
        return [text]
    # Hydra wants them around any text with an "=", a "<" or a letter outside ASCII.
    return [text, re.sub(r"[^,\[\]]+", lambda word: _quoted_if_odd(word[0].strip()), text)]


def _quoted_if_odd(word: str) -> str:
    """Plain words stay bare, so that numbers, booleans and null keep their types."""
    return word if re.fullmatch(r"[\w.+-]+", word, re.ASCII) else quoted(word)


def _axis(parsed: types.Override) -> Axis:
    element = parsed.get_key_element()
    key = element.lstrip("+~")
    prefix = element.removesuffix(key)
    text = str(parsed.input_line).partition("=")[2]
    found = THOUSANDS.search(text)
    thousands = found[0] if found else None
    if not parsed.is_sweep_override():
        return Axis([Override(key, parsed.value(), prefix, text, thousands)])
    sweep: Any = parsed.value()
    try:
        if parsed.is_interval_sweep():
            values = [sweep.start, sweep.end]
        else:
            values = list(itertools.islice(parsed.sweep_iterator(), MAX_JOBS + 1))
    except (HydraException, ValueError) as error:
        raise RlcoreError(f"Cannot sweep {parsed.input_line}: {error}") from None
    if not values:
        raise RlcoreError(f"{parsed.input_line} holds no value.")
    values = map_leaves(values, lambda v: v.text if isinstance(v, types.QuotedString) else v)
    return Axis([Override(key, value, prefix, None, thousands) for value in values], sweep, text)
