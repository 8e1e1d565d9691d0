"""Writes values as they are typed on the command line, and as names of folders."""

import re
from collections.abc import Mapping
from typing import Any

_PLAIN_TEXT = re.compile(r"(?!(true|false|null|nan|inf)$)[a-z_][\w./-]*", re.ASCII | re.IGNORECASE)
_SPECIAL_IN_DICT_KEY = re.compile(r"([\\()\[\]{}:=, ])")


def spelled(value: Any) -> str:
    """The text that Hydra reads as this value, after the `=` of an override."""
    if isinstance(value, dict):
        items = []
        for key, item in value.items():
            name = _SPECIAL_IN_DICT_KEY.sub(r"\\\1", str(key))
            items.append(f"{name}:{spelled(item)}")
        return "{" + ",".join(items) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(spelled, value)) + "]"
    if isinstance(value, str):
        return value if _PLAIN_TEXT.fullmatch(value) else quoted(value)
    return "null" if value is None else str(value).lower()


def quoted(text: str) -> str:
    """Within quotes, a backslash is special only before a quote, the closing one included."""
    doubled = re.sub(r"(\\+)(?='|\Z)", r"\1\1", text)
    return "'" + doubled.replace("'", r"\'") + "'"


def shown(value: Any) -> str:
    """A value for people to read: as it is typed, but with no quotes around text."""
    return value if isinstance(value, str) else spelled(value)


def describe(values: Mapping[str, Any]) -> str:
    """Such as `gamma=0.9 seed=0`."""
    return " ".join(f"{key}={shown(value)}" for key, value in values.items())


def literal(value: Any) -> Any:
    """Text is escaped so that OmegaConf finds no `${...}` in it. All else stays as it is."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", value) if isinstance(value, str) else value


def slug(text: str, length: int = 60) -> str:
    """Text that can be part of a folder's name, and be typed back with no quotes."""
    return re.sub(r"[^\w.-]+", "-", text).strip("-.")[:length]
