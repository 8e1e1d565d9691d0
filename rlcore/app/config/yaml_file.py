"""Reads a user's YAML file as Hydra would, and refuses what could be read in two ways."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlcore.app.config.overrides import THOUSANDS
from rlcore.errors import RlcoreError
from rlcore.keys.tree import Tree

MAX_BYTES = 1_000_000
MAX_VALUES = 10_000
# Web pages and word processors put these where a space was meant.
_SPACES = str.maketrans("\u00a0\u2007\u2009\u202f", "    ", "\u200b\ufeff")
_PACKAGE = re.compile(r"^\s*#\s*@package\s+([\w.]+)", re.MULTILINE)
_NOT_DECIMAL = re.compile(
    r"[-+]?(0[\d_]+|\d[\d_]*(:[0-5]?\d)+(\.\d*)?)"
)  # 010 is 8, and 1:30 is 90


@dataclass
class YamlFile:
    keys: Tree
    package: str | None = None  # from its `# @package` line
    thousands: dict[str, str] = field(default_factory=dict)  # numbers such as 500.000, by key


def read_yaml(file: Path) -> YamlFile:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise RlcoreError(f"{file} is over {MAX_BYTES:,} bytes, too large for a config file.")
        decoded = yaml.reader.Reader(file.read_bytes()).prefix(MAX_BYTES)
        text = decoded.removesuffix("\0").translate(_SPACES)
        root = yaml.compose(text, yaml.SafeLoader)
        if root is None or not root.value:
            return YamlFile({})
        if not isinstance(root, yaml.MappingNode):
            raise RlcoreError(
                f"{file} should hold `key: value` lines, with a space after the colon."
            )
        thousands = {}
        for key, node in _unquoted_values(file, root):
            _require_decimal(node, text)
            if THOUSANDS.fullmatch(node.value):
                thousands[key] = node.value
        keys: Any = OmegaConf.to_container(OmegaConf.create(text))
    except (yaml.YAMLError, OmegaConfBaseException, OSError, RecursionError, ValueError) as error:
        raise RlcoreError(f"Cannot read {file}: {_reason(error)}.") from None
    package = _PACKAGE.search(text[:512])
    return YamlFile(keys, package[1] if package else None, thousands)


def _unquoted_values(file: Path, root: yaml.Node) -> Iterator[tuple[str, yaml.ScalarNode]]:
    """Each with its dotted key. The items of a list all have the list's."""
    found = [("", root)]
    for key, node in found:  # which grows, so that an alias counts each time that it is used
        if isinstance(node, yaml.MappingNode):
            found += [(f"{key}.{name.value}".lstrip("."), value) for name, value in node.value]
        elif isinstance(node, yaml.SequenceNode):
            found += [(key, item) for item in node.value]
        elif isinstance(node, yaml.ScalarNode) and not node.style:
            yield key, node
        if len(found) > MAX_VALUES:
            raise RlcoreError(f"{file} holds over {MAX_VALUES:,} values, too many for a config.")


def _require_decimal(node: yaml.ScalarNode, text: str) -> None:
    if not _NOT_DECIMAL.fullmatch(node.value):
        return
    start = node.start_mark.index
    if re.fullmatch(r"\d,", text[max(start - 2, 0) : start]):  # as in [1,024]
        problem = "write a number with no comma in it, as in 1024 or 1_024"
    elif ":" in node.value:
        problem = f"YAML reads {node.value} in base 60. Write a plain number, or quote it as text"
    elif len(node.value.lstrip("+-0")) <= 1 and node.value[-1] < "8":
        return  # 007 is seven in any base
    else:
        problem = (
            f"YAML does not read {node.value} as a decimal number. "
            f"Write {int(node.value.replace('_', ''))}, or quote it as text"
        )
    raise yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def _reason(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"line {error.problem_mark.line + 1}: {error.problem}"
    if isinstance(error, yaml.reader.ReaderError):
        return f"byte {error.position} is not text in UTF-8"
    return str(error).splitlines()[0]
