"""Reads and writes `key=value` arguments, in Hydra's grammar."""

import itertools
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import (
    IntervalSweep,
    Override,
    Quote,
    QuotedString,
    RangeSweep,
)
from hydra.errors import HydraException

from rlcore.app.config.built_in import GROUPS
from rlcore.app.config.reading import MaybeThousands
from rlcore.errors import RlcoreError
from rlcore.keys.tree import map_leaves

MAX_JOBS = 10_000
# Taken as typed, so that a path may hold commas and brackets, or look like a number.
_PATH_KEYS = re.compile(r"resume|run|output|video|replay|export|hydra\.(run|sweep)\.dir")


@dataclass(frozen=True)
class Setting:
    key: str
    value: Any = None
    prefix: str = field(default="", compare=False)  # Hydra's `+`, `++` or `~`
    text: str | None = field(default=None, compare=False)  # the value as it was typed

    def argument(self) -> str:
        if self.prefix == "~":
            return f"~{self.key}"
        return f"{self.prefix}{self.key}={spelled(self.value) if self.text is None else self.text}"


@dataclass(frozen=True)
class Axis:
    """A key and the values that it takes: several where it is swept, and an interval's ends."""

    settings: list[Setting]
    sweep: Any = None  # Hydra's ChoiceSweep, RangeSweep or IntervalSweep
    text: str = ""

    @property
    def key(self) -> str:
        return self.settings[0].key

    @property
    def is_interval(self) -> bool:
        return isinstance(self.sweep, IntervalSweep)

    @property
    def is_range(self) -> bool:
        """Whether it was given by its ends, as `range` and `interval` are."""
        return isinstance(self.sweep, IntervalSweep | RangeSweep)

    def as_typed(self) -> Setting:
        return replace(self.settings[0], text=self.text) if self.sweep else self.settings[0]


def parse_axes(arguments: Iterable[str], loader: ConfigLoader | None = None) -> list[Axis]:
    """The later of two arguments for a key wins, and `algo.gamma` is `gamma`."""
    parser = OverridesParser.create(loader)
    axes: dict[str, Axis] = {}
    for argument in arguments:
        axis = changed_values(_axis(_parse(parser, argument)), _in_hydras_terms)
        axes.pop(axis.key, None)
        axes[axis.key] = axis
    if alias := axes.pop("algo.gamma", None):
        same = replace(alias, settings=[replace(s, key="gamma") for s in alias.settings])
        if axes.setdefault("gamma", same).settings != same.settings:
            raise RlcoreError("gamma and algo.gamma are the same key: give only one of them.")
    return list(axes.values())


def parse_settings(arguments: Iterable[str], advice: str = "") -> list[Setting]:
    """The settings of a single job."""
    return single(parse_axes(arguments), advice)


def single(axes: list[Axis], advice: str = "") -> list[Setting]:
    for axis in axes:
        if axis.sweep:
            values = ",".join(shown(setting.value) for setting in axis.settings[:3])
            values += ",..." if len(axis.settings) > 3 else ""
            raise RlcoreError(
                f"{axis.key}={axis.text} is several values. {advice}A list is written "
                f"{axis.key}=[{values}], and a number 0.99 or 1_000_000."
            )
    return [axis.settings[0] for axis in axes]


def _parse(parser: OverridesParser, argument: str) -> Override:
    key, equals, text = argument.partition("=")
    if not equals and not key.startswith("~"):
        raise RlcoreError(f"{argument!r} is not of the form key=value. See --help.")
    names_file = "," in text and os.path.exists(text)  # noqa: PTH110  (Path's raises if it is long)
    is_path = names_file or _PATH_KEYS.fullmatch(key.lstrip("+"))
    if is_path and text != "null" and not text.startswith(("'", '"')):
        spellings = [f"{key}={_quoted(text)}"]
    else:
        # Hydra wants quotes around any text with an "=", a "<" or a letter outside ASCII.
        spellings = [argument]
        if not re.match(r"""['"{]|\w+\(""", text):
            quoted = re.sub(r"[^,\[\]]+", lambda word: _quoted_if_odd(word[0].strip()), text)
            spellings.append(f"{key}={quoted}")
    for spelling in spellings:
        try:
            return parser.parse_overrides([spelling])[0]
        except HydraException:
            continue
    raise RlcoreError(
        f"Cannot read {argument!r}: check its brackets and quotes. "
        "The shell splits at spaces, so type none after a comma."
    )


def _axis(override: Override) -> Axis:
    element, text = override.get_key_element(), str(override.input_line).partition("=")[2]
    key = element.lstrip("+~")
    prefix = element.removesuffix(key)
    if not override.is_sweep_override():
        value = MaybeThousands(text) if MaybeThousands.pattern.fullmatch(text) else override.value()
        return Axis([Setting(key, value, prefix, text)])
    sweep: Any = override.value()
    try:
        ends = [sweep.start, sweep.end] if override.is_interval_sweep() else None
        values = ends or list(itertools.islice(override.sweep_iterator(), MAX_JOBS + 1))
    except (HydraException, ValueError) as error:
        raise RlcoreError(f"Cannot sweep {override.input_line}: {error}") from None
    if not values:
        raise RlcoreError(f"{override.input_line} holds no value.")
    values = map_leaves(values, lambda v: v.text if isinstance(v, QuotedString) else v)
    return Axis([Setting(key, value, prefix) for value in values], sweep, text)


def _in_hydras_terms(setting: Setting) -> Setting:
    key, value = setting.key, setting.value
    if key in GROUPS and (setting.prefix == "~" or value is None):
        if key != "preset":
            raise RlcoreError(f"Every run needs a choice of {key}.")
        return Setting(key, "none")
    if key in GROUPS and not isinstance(value, str | dict):
        raise RlcoreError(f"{setting.argument()} should be the name of one {key}. See --help.")
    if key.startswith("hydra.job.env_set.") and not setting.prefix:
        setting = replace(setting, prefix="++")
    if isinstance(value, str) and "${algo.gamma}" in value:
        return replace(setting, value=value.replace("${algo.gamma}", "${gamma}"))
    return setting


def changed_values(axis: Axis, change: Callable[[Setting], Setting]) -> Axis:
    """The axis with `change` applied to each setting. It keeps its text unless a value changes."""
    settings = list(map(change, axis.settings))
    if repr([s.value for s in settings]) == repr([s.value for s in axis.settings]):
        return replace(axis, settings=settings)
    settings = [replace(setting, text=None) for setting in settings]
    return Axis(settings, axis.sweep, ",".join(spelled(setting.value) for setting in settings))


def shown(value: Any) -> str:
    """A value for people to read: as it is typed, but with no quotes around text."""
    return value if isinstance(value, str) else spelled(value)


def spelled(value: Any) -> str:
    if isinstance(value, dict):
        keys = (re.sub(r"([\\()\[\]{}:=, ])", r"\\\1", str(key)) for key in value)
        return "{" + ",".join(map("{}:{}".format, keys, map(spelled, value.values()))) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(spelled, value)) + "]"
    if isinstance(value, str):
        plain = re.fullmatch(r"(?!(true|false|null|nan|inf)$)[a-z_][\w./-]*", value, re.A | re.I)
        return value if plain else _quoted(value)
    return "null" if value is None else str(value).lower()


def literal(value: Any) -> Any:
    """Text in which OmegaConf finds no `${...}`."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def _quoted_if_odd(word: str) -> str:
    """Plain words stay bare, so that numbers, booleans and null keep their types."""
    return word if re.fullmatch(r"[\w.+-]+", word, re.ASCII) else _quoted(word)


def _quoted(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()
