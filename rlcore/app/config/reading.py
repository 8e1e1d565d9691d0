"""Reads a YAML file of settings as its author meant it, or says why that is unclear."""

import re
from pathlib import Path
from typing import Any

import yaml

from rlcore.errors import RlcoreError
from rlcore.keys.tree import Tree, flattened, merged, nested

MAX_BYTES = 1_000_000
MAX_VALUES = 10_000
_INT, _FLOAT, _DATE = (f"tag:yaml.org,2002:{name}" for name in ("int", "float", "timestamp"))
# Web pages and word processors put these where a space was meant.
_SPACES = str.maketrans("\u00a0\u2007\u2009\u202f", "    ", "\u200b\ufeff")


class MaybeThousands(float):
    """A number such as 500.000, which half of the world reads as 500,000."""

    pattern = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")


class _Loader(yaml.SafeLoader):
    """Numbers are decimal, as on the command line. Plain YAML reads 010 as 8 and 1:30 as 90."""

    def construct_decimal(self, node: yaml.ScalarNode) -> int:
        mark: Any = node.start_mark
        if re.match(r"\d,0\d\d", mark.buffer[max(mark.pointer - 2, 0) : mark.pointer + 3]):
            raise _fault(node, "write a number with no comma in it, as in 1024 or 1_024")
        return int(node.value.replace("_", ""))

    def construct_real(self, node: yaml.ScalarNode) -> float:
        kind = MaybeThousands if MaybeThousands.pattern.fullmatch(node.value) else float
        return kind(self.construct_yaml_float(node))

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        names = [key.value for key, _ in node.value]
        for place, (key, _) in enumerate(node.value):
            if key.value in names[:place]:
                raise _fault(key, f"found the duplicate key {key.value}")
        return super().construct_mapping(node, deep)


_Loader.yaml_implicit_resolvers = {
    first: [rule for rule in rules if rule[0] not in (_INT, _FLOAT, _DATE)]
    for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
_REAL = r"[-+]?((\d[\d_]*\.?[\d_]*|\.\d+)(e[-+]?\d+)?|\.inf|\.nan)$"
_Loader.add_implicit_resolver(_INT, re.compile(r"[-+]?\d[\d_]*$"), list("-+0123456789"))
_Loader.add_implicit_resolver(_FLOAT, re.compile(_REAL, re.IGNORECASE), list("-+0123456789."))
_Loader.add_constructor(_INT, _Loader.construct_decimal)
_Loader.add_constructor(_FLOAT, _Loader.construct_real)


def read_file(file: Path) -> tuple[Tree, str | None]:
    """A file's keys, with `algo.lr: 1` as `algo: {lr: 1}`, and the name in its `# @package`."""
    try:
        if file.stat().st_size > MAX_BYTES:
            raise RlcoreError(f"{file} is over {MAX_BYTES:,} bytes, too large for a config file.")
        decoded = yaml.reader.Reader(file.read_bytes()).prefix(MAX_BYTES)
        text = decoded.removesuffix("\0").translate(_SPACES)
        _check_shape(file, yaml.compose(text, _Loader))
        written = yaml.load(text, _Loader) or {}
    except (yaml.YAMLError, OSError, RecursionError, ValueError) as error:
        raise RlcoreError(f"Cannot read {file}: {_reason(error)}.") from None
    keys: Tree = {}
    for key, value in written.items():
        more, earlier = nested(str(key), value), flattened(keys)
        for name, leaf in flattened(more).items():
            if earlier.get(name, leaf) != leaf:
                raise RlcoreError(f"{file} sets {name} twice, to {earlier[name]} and to {leaf}.")
        first = str(key).partition(".")[0]
        if first in keys and isinstance(keys[first], dict) != isinstance(more[first], dict):
            # `algo: dqn` beside `algo.lr: 1`, or a heading with nothing under it
            keys[first], more[first] = _as_node(keys[first]), _as_node(more[first])
        keys = merged(keys, more)
    package = re.search(r"^\s*#\s*@package\s+([\w.]+)", text[:512], re.MULTILINE)
    return keys, package[1] if package else None


def _as_node(value: Any) -> Tree:
    return value if isinstance(value, dict) else {} if value is None else {"name": value}


def _check_shape(file: Path, root: yaml.Node | None) -> None:
    if root is not None and root.value and not isinstance(root, yaml.MappingNode):
        raise RlcoreError(f"{file} should hold `key: value` lines, with a space after the colon.")
    nodes = [root]
    for node in nodes:  # which grows, so that an alias counts each time that it is used
        if isinstance(node, yaml.MappingNode):
            nodes += [value for _, value in node.value]
        elif isinstance(node, yaml.SequenceNode):
            nodes += node.value
        if len(nodes) > MAX_VALUES:
            raise RlcoreError(f"{file} holds over {MAX_VALUES:,} values, too many for a config.")


def _fault(node: yaml.Node, problem: str) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


def _reason(error: Exception) -> str:
    if isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
        return f"line {error.problem_mark.line + 1}: {error.problem}"
    if isinstance(error, yaml.reader.ReaderError):
        return f"byte {error.position} is not text in UTF-8"
    return str(error).splitlines()[0]
