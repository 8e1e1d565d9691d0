"""Builds one Gymnasium env from config keys or from a factory."""

import difflib
import importlib.metadata
import importlib.util
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec

from rlcore.errors import RlcoreError
from rlcore.runs.targets import import_module, resolve

# Which of our extras an entry point needs.
_EXTRAS = {"gymnasium.envs.box2d": "box2d", "gymnasium.envs.mujoco": "mujoco", "ale_py": "atari"}
_ATARI_FRAME_SKIP = _ATARI_FRAME_STACK = 4


@dataclass(frozen=True)
class Recipe:
    """How to make an env. Workers receive a copy."""

    source: EnvSpec | Callable[[], Any]
    kwargs: dict[str, Any]
    wrappers: list[tuple[Any, dict[str, Any]]]

    def make(self) -> gymnasium.Env:
        if isinstance(self.source, EnvSpec):
            env = _make_registered(self.source, self.kwargs)
        elif not isinstance(env := self.source(), gymnasium.Env):
            raise RlcoreError(f"The env factory should return one gymnasium.Env, not {env!r:.80}.")
        for name in ("observation_space", "action_space"):
            if not isinstance(getattr(env, name, None), gymnasium.Space):
                raise RlcoreError(
                    f"{type(env.unwrapped).__name__} needs an {name} from gymnasium.spaces."
                )
        for wrapper, arguments in self.wrappers:
            try:
                env = wrapper(env, **arguments)
            except (TypeError, ValueError, AssertionError, gymnasium.error.Error) as error:
                cause = _cause(error, wrapper.__name__)
                raise RlcoreError(f"The wrapper {wrapper.__name__} failed: {cause}") from error
        return env


def plan(
    source: str | Callable[[], Any],
    kwargs: dict[str, Any],
    wrappers: Sequence[str | dict[str, Any]],
    atari_preprocessing: bool | str,
) -> Recipe:
    """Look up everything that the keys name. `source` is an id or a factory."""
    layers = [_find_wrapper(entry) for entry in wrappers]
    if not isinstance(source, str):
        return Recipe(source, kwargs, layers)
    spec = _find_spec(source)
    if atari_preprocessing == "auto":
        screen = (spec.kwargs | kwargs).get("obs_type") != "ram"
        atari_preprocessing = _extra(spec) == "atari" and screen and not layers
    if atari_preprocessing:
        # The wrapper does the skipping, because it pools the last two frames.
        skip = kwargs.get("frameskip", _ATARI_FRAME_SKIP)
        kwargs = kwargs | {"frameskip": 1}
        layers[:0] = [
            (gymnasium.wrappers.AtariPreprocessing, {"frame_skip": skip}),
            (gymnasium.wrappers.FrameStackObservation, {"stack_size": _ATARI_FRAME_STACK}),
        ]
    return Recipe(spec, kwargs, layers)


def _find_spec(env_id: str) -> EnvSpec:
    module_name, _, name = env_id.rpartition(":")
    module = import_module(module_name) if module_name else None
    if spec := _registered(name):
        return spec
    if isinstance(getattr(module, name, None), type):
        env_class: Any = resolve(f"{module_name}.{name}", gymnasium.Env)
        return EnvSpec(name, env_class)

    _register_installed_packages(name)
    if spec := _registered(name):
        return spec
    if not importlib.util.find_spec("ale_py") and (name[:4] == "ALE/" or "NoFrameskip" in name):
        raise RlcoreError(f"{name} needs {_install('atari')}")
    known = {key.lower(): key for key in gymnasium.registry}
    close = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.7)
    hint = f" The nearest is {known[close[0]]}." if close else ""
    if not module_name:
        hint += f" If a module registers it, write env.id=that_module:{name}."
    raise RlcoreError(f"No Gymnasium env has the id {env_id}.{hint}")


def _registered(name: str) -> EnvSpec | None:
    """The spec of that id or, for a name without a version, the newest one."""
    versions = [spec for key, spec in gymnasium.registry.items() if key.rsplit("-v", 1)[0] == name]
    newest = max(versions, key=lambda spec: spec.version or 0, default=None)
    return gymnasium.registry.get(name, newest)


def _register_installed_packages(name: str) -> None:
    """Gymnasium knows nothing of Atari, or of plug-ins such as MinAtar, until they are loaded."""
    plugins = importlib.metadata.entry_points(group="gymnasium.envs", name=name.partition("/")[0])
    for plugin in plugins:
        plugin.load()()
    if not plugins and importlib.util.find_spec("ale_py"):
        ale = import_module("ale_py").ALEInterface
        ale.setLoggerMode(import_module("ale_py").LoggerMode.Error)  # or each env prints a banner


def _find_wrapper(entry: str | dict[str, Any]) -> tuple[type, dict[str, Any]]:
    arguments = {"_target_": entry} if isinstance(entry, str) else dict(entry)
    path = arguments.pop("_target_")
    wrapper = resolve(path if "." in path else f"gymnasium.wrappers.{path}", gymnasium.Wrapper)
    if wrapper.__module__.startswith("gymnasium."):  # they insist on tuples, which YAML lacks
        arguments = {k: tuple(v) if isinstance(v, list) else v for k, v in arguments.items()}
    return wrapper, arguments


def _make_registered(spec: EnvSpec, kwargs: dict[str, Any]) -> gymnasium.Env:
    try:
        # The adapter checks every step itself, and says more than Gymnasium's checker.
        return gymnasium.make(spec, **{"disable_env_checker": True, **kwargs})
    except (ImportError, gymnasium.error.DependencyNotInstalled) as error:
        missing = isinstance(error, ModuleNotFoundError | gymnasium.error.DependencyNotInstalled)
        if missing and (extra := _extra(spec)):
            raise RlcoreError(f"{spec.id} needs {_install(extra)}") from error
        raise RlcoreError(f"{spec.id} could not be imported: {error}") from error
    except (TypeError, ValueError, LookupError, AssertionError, gymnasium.error.Error) as error:
        cause = error.__cause__ or error  # Gymnasium repeats a TypeError with much added
        given = f" with {kwargs}" if kwargs else ""
        raise RlcoreError(f"{spec.id} could not be made{given}: {cause!r}") from error


def _cause(error: Exception, wrapper: str) -> str:
    missing = isinstance(error, gymnasium.error.DependencyNotInstalled)
    return f"it needs {_install('atari')}" if missing and "Atari" in wrapper else repr(error)


def _extra(spec: EnvSpec) -> str | None:
    return next((v for k, v in _EXTRAS.items() if str(spec.entry_point).startswith(k)), None)


def _install(extra: str) -> str:
    return f"the extra rlcore[{extra}]: pip install -e '.[{extra}]' in rlcore's checkout"
