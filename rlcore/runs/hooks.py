"""Where a caller's own code attaches to a run."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

from rlcore.errors import RlcoreError
from rlcore.keys.run import HOOKS
from rlcore.secrets import unmarked
from rlcore.untrusted.targets import import_module

_ARGUMENTS = {"on_evaluation": ("step", "scores", "agent"), "on_charts": ("step", "scalars")}


@dataclasses.dataclass(frozen=True)
class Hooks:
    """Each is called between updates, and by the first rank alone."""

    on_evaluation: Callable[[int, dict[str, Any], Any], object] | None = None  # true ends the run
    on_charts: Callable[[int, dict[str, float]], object] | None = None
    on_progress: Callable[[int, int], object] | None = None  # the step and the total
    interrupt: Callable[[], bool] | None = None  # true has the effect of SIGTERM

    def with_those_of(self, config: dict[str, Any]) -> "Hooks":
        """These and the hooks that the user's config names, which must not be a stored one."""
        joined = {}
        for key in HOOKS:
            hooks = [
                getattr(self, key),
                _build(key, unmarked(config[key])) if config[key] else None,
            ]
            hooks = [_checked(key, hook) for hook in hooks if hook is not None]
            joined[key] = functools.partial(_call_each, hooks) if hooks else None
        return dataclasses.replace(self, **joined)


def _call_each(hooks: list[Any], *arguments: Any) -> bool:
    answers = [hook(*arguments) for hook in hooks]
    return any(answers)


def _build(key: str, node: str | dict[str, Any]) -> Any:
    """A class is constructed from the node's other keys. A function gets them at each call."""
    keys = {"_target_": node} if isinstance(node, str) else dict(node)
    path, partial = str(keys.pop("_target_", "")), keys.pop("_partial_", False)
    module, _, name = path.replace(":", ".").rpartition(".")
    if not module:
        raise RlcoreError(f"{key} should name a function or a class, such as my_module.my_hook.")
    if not callable(found := getattr(import_module(module), name, None)):
        raise RlcoreError(f"{key}: the module {module} has no function or class {name}.")
    if isinstance(found, type) and not partial:
        _require_arguments(found, f"{key}: {path} cannot be built from its keys", **keys)
        return found(**keys)
    return functools.partial(found, **keys)


def _checked(key: str, hook: Any) -> Any:
    call = f"{key} is called as f({', '.join(_ARGUMENTS[key])})"
    _require_arguments(hook, f"{call}, which this one cannot be", *_ARGUMENTS[key])
    return hook


def _require_arguments(function: Any, fault: str, /, *arguments: Any, **keys: Any) -> None:
    try:
        inspect.signature(function).bind(*arguments, **keys)
    except TypeError as error:
        raise RlcoreError(f"{fault}: {error}.") from None
    except ValueError:  # it has no signature to check, as some built-in functions do not
        pass
