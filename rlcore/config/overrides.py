"""Reads `key=value` arguments, in Hydra's grammar."""

import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString, Transformer
from hydra.errors import HydraException

from rlcore.errors import RlcoreError

MAX_JOBS = 10_000
# Taken as typed, so that a path may hold commas and brackets, or look like a number.
_PATH_KEYS = ("resume", "run", "output", "video", "replay", "hydra.run.dir", "hydra.sweep.dir")


@dataclass(frozen=True)
class Setting:
    """One key and its value. A leading `+` makes no difference: every key is checked later."""

    key: str
    value: Any = None
    delete: bool = False

    def argument(self) -> str:
        return f"~{self.key}" if self.delete else f"{self.key}={spelled(self.value)}"


def parse_axes(arguments: Iterable[str], loader: ConfigLoader | None = None) -> list[list[Setting]]:
    """For each key, the settings that it takes: several where it is swept."""
    parser = OverridesParser.create(loader)
    axes: dict[str, list[Setting]] = {}
    for argument in arguments:
        override = _parse(parser, argument)
        key = override.get_key_element().lstrip("+~")
        axes.pop(key, None)  # the later of two wins
        axes[key] = [Setting(key, v, override.is_delete()) for v in _values(override, argument)]
    return with_one_gamma(axes)


def with_one_gamma(axes: dict[str, list[Setting]]) -> list[list[Setting]]:
    """The axes, with `algo.gamma` under its other name."""
    if alias := axes.pop("algo.gamma", None):
        same = [Setting("gamma", setting.value, setting.delete) for setting in alias]
        if axes.setdefault("gamma", same) != same:
            raise RlcoreError("gamma and algo.gamma are the same key: give only one of them.")
    return list(axes.values())


def parse_settings(arguments: Iterable[str], advice: str = "") -> list[Setting]:
    """The settings of a single job."""
    return single(parse_axes(arguments), advice)


def single(axes: list[list[Setting]], advice: str = "") -> list[Setting]:
    for axis in axes:
        if len(axis) > 1:
            key, values = axis[0].key, ",".join(shown(setting.value) for setting in axis[:3])
            values += ",..." if len(axis) > 3 else ""
            raise RlcoreError(
                f"{key}={values} is several values. {advice}A list is written {key}=[{values}], "
                "and a number 0.99 or 1_000_000."
            )
    return [axis[0] for axis in axes]


def _parse(parser: OverridesParser, argument: str) -> Override:
    key, equals, text = argument.partition("=")
    if not equals and not key.startswith("~"):
        raise RlcoreError(f"{argument!r} is not of the form key=value. See --help.")
    if key.lstrip("+") in _PATH_KEYS and text != "null" and not text.startswith(("'", '"')):
        spellings = [f"{key}={_spelled_text(text)}"]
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


def _values(override: Override, argument: str) -> list[Any]:
    if not override.is_sweep_override():
        return [override.value()]
    if not override.is_discrete_sweep():
        raise RlcoreError(f"{argument}: list the values to sweep, or use range(start,stop,step).")
    try:
        elements = override.sweep_iterator(Transformer.identity)
        values = [Override._convert_value(e) for e in itertools.islice(elements, MAX_JOBS + 1)]
    except (HydraException, ValueError) as error:
        raise RlcoreError(f"Cannot sweep {argument}: {error}") from None
    if not values:
        raise RlcoreError(f"{argument} holds no value.")
    return values


def _quoted_if_odd(word: str) -> str:
    """Plain words stay bare, so that numbers, booleans and null keep their types."""
    return word if re.fullmatch(r"[\w.+-]+", word, re.ASCII) else _spelled_text(word)


def _spelled_text(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def shown(value: Any) -> str:
    """A value for people to read: as it is typed, but with no quotes around text."""
    return value if isinstance(value, str) else spelled(value)


def spelled(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{spelled(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(spelled, value)) + "]"
    if isinstance(value, str):
        return (
            value if re.fullmatch(r"[A-Za-z_][\w./-]*", value, re.ASCII) else _spelled_text(value)
        )
    return "null" if value is None else str(value).lower()
