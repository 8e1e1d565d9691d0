"""A user's own MDP, written in YAML. docs/mdps.md gives the format.

The file is read as a tree of nodes, not loaded. That keeps names such as `no` and `007` as they
were typed, shows a key that is given twice, and gives every message its line.
"""

import unicodedata
from functools import lru_cache
from typing import Any

import numpy as np
import yaml

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array
from rlcore.keys.types import Count
from rlcore.tabular.mdp import FiniteMDP, Outcome

from .env import FiniteEnv
from .files import read_text

MAX_OUTCOMES = 200_000  # aliases can make a short file stand for many
MAX_PAIRS = 10_000_000  # states times distinct action names


class MDPFileEnv(FiniteEnv):
    """`file`, if given, replaces `text`."""

    def __init__(self, num_envs: int, file: str | None, text: str | None, max_steps: Count) -> None:
        super().__init__(num_envs, "mdp", _load(file, text)[1], max_steps)

    @classmethod
    def frozen_keys(cls, keys: dict[str, Any]) -> dict[str, Any]:
        return keys | {"file": None, "text": _load(keys["file"], keys["text"])[0]}


def _load(file: str | None, text: str | None) -> tuple[str, FiniteMDP]:
    if not (file or text):
        raise RlcoreError("Name the MDP's YAML file with env.file=PATH.")
    text = read_text(file) if file else text or ""
    try:
        return text, parse_mdp(text)
    except RlcoreError as error:
        raise RlcoreError(f"{file or 'env.text'}: {error}") from None


@lru_cache(maxsize=1)  # training and evaluation share one table
def parse_mdp(text: str) -> FiniteMDP:
    """States are numbered as listed, then those only under `terminal`; actions as first seen."""
    root = _compose(text.replace("\N{NO-BREAK SPACE}", " "))  # as pasted from a web page
    top = _fields(root, "The file", required=("start", "states"), optional=("terminal",))
    rows = _entries(top["states"], "`states`")
    terminal = {_name(node, "`terminal`"): node for node in _items(top.get("terminal"))}
    states = {name: index for index, name in enumerate(rows | terminal)}
    actions: dict[str, int] = {}
    outcomes = []
    for state, row in rows.items():
        for action, results in _entries(row, f"State '{state}'").items():
            where = f"State '{state}', action '{action}'"
            if state in terminal:
                raise _fault(results, where, "a terminal state cannot have actions")
            if not _items(results):
                raise _fault(results, where, "it needs an outcome, such as {to: STATE, reward: 1}")
            pair = states[state], actions.setdefault(action, len(actions))
            outcomes += [_outcome(pair, node, where, states) for node in _items(results)]
            if len(outcomes) > MAX_OUTCOMES or len(states) * len(actions) > MAX_PAIRS:
                raise RlcoreError(
                    f"The limits are {MAX_OUTCOMES:,} outcomes, and {MAX_PAIRS:,} for the states "
                    "times the action names."
                )
    start = _start(top["start"], states)
    return FiniteMDP(list(states), list(actions), outcomes, start, [states[s] for s in terminal])


def _compose(text: str) -> yaml.Node:
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise RlcoreError(f"Line {line} is not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise RlcoreError(f"It is not valid YAML: {str(error).splitlines()[0]}.") from None
    if root is None:
        raise RlcoreError("It is empty. An MDP needs `start` and `states`.")
    return root


def _outcome(pair: tuple[int, int], node: yaml.Node, where: str, states: dict[str, int]) -> Outcome:
    fields = _fields(node, where, required=("to",), optional=("p", "reward"))
    chance = _number(fields["p"], where) if "p" in fields else 1.0
    reward = _number(fields["reward"], where) if "reward" in fields else 0.0
    target = _state(_name(fields["to"], where), fields["to"], where, states)
    return Outcome(*pair, chance, target, reward)


def _start(node: yaml.Node, states: dict[str, int]) -> int | Array:
    if isinstance(node, yaml.ScalarNode):
        return _state(_name(node, "`start`"), node, "`start`", states)
    start = np.zeros(len(states))
    for name, chance in _entries(node, "`start`").items():
        start[_state(name, chance, "`start`", states)] = _number(chance, "`start`")
    return start


def _state(name: str, node: yaml.Node, where: str, states: dict[str, int]) -> int:
    if name not in states:
        raise _fault(node, where, f"there is no state '{name}' under `states` or `terminal`")
    return states[name]


def _fields(
    node: yaml.Node, where: str, required: tuple[str, ...], optional: tuple[str, ...]
) -> dict[str, yaml.Node]:
    fields, known = _entries(node, where), required + optional
    for key, value in fields.items():
        if key not in known:
            hint = " (write numbers without commas)" if key.isdigit() else ""
            raise _fault(value, where, f"'{key}' is none of the keys {', '.join(known)}{hint}")
    for key in required:
        if key not in fields:
            raise _fault(node, where, f"`{key}` is missing")
    return fields


def _entries(node: yaml.Node, where: str) -> dict[str, yaml.Node]:
    if _is_blank(node):
        return {}
    if not isinstance(node, yaml.MappingNode):
        raise _fault(node, where, "expected entries of the form `name: value`")
    entries = {}
    for key, value in node.value:
        name = _name(key, where)
        if key.tag.endswith(":merge"):
            raise _fault(key, where, "`<<` is not supported; write the entries out")
        if name in entries:
            raise _fault(key, where, f"'{name}' is given twice")
        entries[name] = value
    return entries


def _items(node: yaml.Node | None) -> list[yaml.Node]:
    """A list, or one item written without a list around it."""
    if node is None or _is_blank(node):
        return []
    return node.value if isinstance(node, yaml.SequenceNode) else [node]


def _name(node: yaml.Node, where: str) -> str:
    if not isinstance(node, yaml.ScalarNode) or _is_blank(node):
        raise _fault(node, where, "expected a name")
    return unicodedata.normalize("NFC", node.value)  # editors differ in how they store accents


def _number(node: yaml.Node, where: str) -> float:
    """A decimal, or a fraction such as 1/3."""
    text = node.value if isinstance(node, yaml.ScalarNode) else "..."
    top, slash, bottom = text.replace("\N{MINUS SIGN}", "-").partition("/")
    try:
        return float(top) / (float(bottom) if slash else 1.0)
    except (ValueError, ZeroDivisionError):
        raise _fault(node, where, f"'{text}' is not a number such as 0.25 or 1/4") from None


def _is_blank(node: yaml.Node) -> bool:
    return node.value == ""


def _fault(node: yaml.Node, where: str, problem: str) -> RlcoreError:
    return RlcoreError(f"{where}: {problem} (line {node.start_mark.line + 1}).")
