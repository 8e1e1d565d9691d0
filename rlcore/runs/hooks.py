"""Where a caller's own code attaches to a run."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

from rlcore.distributed import is_first_rank
from rlcore.errors import RlcoreError
from rlcore.keys.run import HOOKS
from rlcore.keys.tree import Tree
from rlcore.runs.env_attributes import TrainingEnvs
from rlcore.runs.process import kept_globals
from rlcore.secrets import unmarked
from rlcore.untrusted.targets import import_module

Hook = Callable[..., object]
_ARGUMENTS = {"on_evaluation": ("step", "scores", "agent"), "on_charts": ("step", "scalars")}


@dataclasses.dataclass(frozen=True)
class Hooks:
    """Each is called between updates. The first two also get `envs`, if they ask for it by name."""

    on_evaluation: Hook | None = None  # a true result ends the run
    on_charts: Hook | None = None
    on_progress: Callable[[int, int], object] | None = None  # the step and the total
    interrupt: Callable[[], bool] | None = None  # a true result has the effect of SIGTERM


class HookCaller:
    """Calls these hooks, and those that `config` names, in the first rank alone.

    The config's hooks must be the user's own, and never those of a stored run.
    """

    def __init__(self, hooks: Hooks, config: Tree) -> None:
        self.error: Exception | None = None  # it waits until the run has been saved
        self._on_progress = hooks.on_progress if is_first_rank() else None
        self._hooks: dict[str, list[tuple[Hook, bool]]] = {name: [] for name in HOOKS}
        if not is_first_rank():
            return
        for name in HOOKS:
            from_config = _build(name, unmarked(config[name])) if config[name] else None
            for hook in (getattr(hooks, name), from_config):
                if hook is not None:
                    _require_callable_as(name, hook)
                    self._hooks[name].append((hook, _asks_for_envs(hook)))

    def call(self, name: str, arguments: tuple[object, ...], envs: TrainingEnvs) -> bool:
        """Whether any hook of that name returned a true result."""
        if self.error or not self._hooks[name]:
            return False
        results = []
        with kept_globals():  # what a hook draws must not change what is learned
            try:
                for hook, wants_envs in self._hooks[name]:
                    result = hook(*arguments, envs=envs) if wants_envs else hook(*arguments)
                    results.append(bool(result))
            except Exception as error:
                self.error = error
                return False
        return any(results)

    def report_progress(self, steps: int, total_steps: int) -> None:
        if self._on_progress:
            self._on_progress(steps, total_steps)

    def raise_any_error(self) -> None:
        if self.error:
            raise self.error


def _build(name: str, node: str | Tree) -> Hook:
    """A class is constructed from the node's other keys. A function gets them at each call."""
    keys = {"_target_": node} if isinstance(node, str) else dict(node)
    path = str(keys.pop("_target_", ""))
    is_partial = keys.pop("_partial_", False)
    module, _, attribute = path.replace(":", ".").rpartition(".")
    if not module:
        raise RlcoreError(f"{name} should name a function or a class, such as my_module.my_hook.")
    found = getattr(import_module(module), attribute, None)
    if not callable(found):
        raise RlcoreError(f"{name}: the module {module} has no function or class {attribute}.")
    if isinstance(found, type) and not is_partial:
        _require_arguments(found, f"{name}: {path} cannot be built from its keys", **keys)
        return found(**keys)
    return functools.partial(found, **keys)


def _asks_for_envs(hook: Hook) -> bool:
    """A parameter with a default holds something of the user's own."""
    try:
        parameter = inspect.signature(hook).parameters.get("envs")
    except ValueError:  # it has no signature, as some built-in functions do not
        return False
    return parameter is not None and parameter.default is parameter.empty


def _require_callable_as(name: str, hook: Hook) -> None:
    arguments = _ARGUMENTS[name]
    fault = f"{name} is called as f({', '.join(arguments)}), which this one cannot be"
    keys = {"envs": None} if _asks_for_envs(hook) else {}
    _require_arguments(hook, fault, *arguments, **keys)


def _require_arguments(function: Hook, fault: str, /, *arguments: Any, **keys: Any) -> None:
    try:
        inspect.signature(function).bind(*arguments, **keys)
    except TypeError as error:
        raise RlcoreError(f"{fault}: {error}.") from None
    except ValueError:  # it has no signature to check
        pass
