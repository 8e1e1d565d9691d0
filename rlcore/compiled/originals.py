"""Recognises the PyTorch code that the kernels were written to repeat.

The probe sees one moment, so it would miss an edit that acts only later in a run, or only prints.
"""

import ast
import contextlib
import functools
import hashlib
import inspect
import textwrap
import tokenize
from collections.abc import Iterator
from types import CodeType
from typing import Any

from rlcore.learners.autograd import TorchLearner

# Change a fingerprint only once the kernels do what the changed function does.
FINGERPRINTS = {
    "ActorCritic.forward": "a8bd7d88",
    "Adam.advance": "11383006",
    "Adam.step": "5eee2888",
    "DQN.loss": "d1b3ff01",
    "DQN.q_and_target": "d1cf37dd",
    "MLP.forward": "1b81c221",
    "Network.forward": "e3ebd4ba",
    "PPO.loss": "13520b56",
    "PolicyGradientAlgorithm.loss": "7eb4894c",
    "QNetwork.forward": "0af3cfe0",
    "TorchLearner._step": "b3f74eb7",
    "approximate_kl": "5ed4fd96",
    "best_legal": "98691403",
    "categorical": "2ad353e5",
    "clip_fraction": "07ff4766",
    "clipped_policy_loss": "47051d0b",
    "dueling": "7c6961eb",
    "gaussian": "eeb1f91e",
    "policy_gradient_loss": "b1839b9c",
    "sum_chosen": "0893e66c",
    "td_target": "be2dcd96",
    "value_loss": "04bef2ca",
}


def first_edited(definition: TorchLearner) -> str | None:
    """The name of a function in the gradient step that is not the original one."""
    found = fingerprints(definition)
    return next((name for name, value in found if value != FINGERPRINTS.get(name)), None)


def fingerprints(definition: TorchLearner) -> Iterator[tuple[str, str]]:
    """The name and fingerprint of each function of the step, apart from PyTorch's own."""
    classes = [base for module in definition.model.modules() for base in type(module).__mro__]
    waiting: list[Any] = [definition._step, *(vars(base).get("forward") for base in classes)]
    seen = set()
    for function in waiting:
        code = getattr(function, "__code__", None)
        if code is None or code in seen or str(function.__module__).split(".")[0] == "torch":
            continue
        seen.add(code)
        tree = _syntax(code)
        yield code.co_qualname, hashlib.sha256(ast.unparse(tree).encode()).hexdigest()[:8]
        waiting.extend(_callees(function, tree))


@functools.cache  # a file may be saved again while a sweep runs what it imported
def _syntax(code: CodeType) -> ast.AST:
    """A function without its comments, docstrings and layout. Empty if it has no source."""
    try:
        # Nested, because a comment at the margin would keep a method from being dedented.
        tree = ast.parse("if True:\n" + textwrap.indent(inspect.getsource(code), " "))
    except (OSError, SyntaxError, tokenize.TokenError):
        return ast.parse("")
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and ast.get_docstring(node):
            del node.body[0]
    return tree


def _callees(function: Any, tree: ast.AST) -> Iterator[Any]:
    """What the function calls through a global name or through `self`."""
    names = function.__globals__ | {"self": getattr(function, "__self__", None)}
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            first, *attributes = ast.unparse(node.func).split(".")
            with contextlib.suppress(KeyError, AttributeError):
                yield functools.reduce(getattr, attributes, names[first])
