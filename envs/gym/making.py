"""Builds Gymnasium envs from config keys or from a factory."""

import contextlib
import difflib
import importlib.metadata
import importlib.util
import inspect
import traceback
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper

from rlcore.errors import RlcoreError
from rlcore.untrusted.targets import import_module, resolve
from rlcore.untrusted.writes import watched

AnyEnv = gymnasium.Env | VectorEnv
WrapperStack = list[tuple[type, dict[str, Any]]]  # each class with its arguments, innermost first

# Which of rlcore's optional installs an entry point needs.
_EXTRAS = {"gymnasium.envs.box2d": "box2d", "gymnasium.envs.mujoco": "mujoco", "ale_py": "atari"}
_ATARI_FRAME_SKIP = _ATARI_FRAME_STACK = 4
# An env that cannot draw gets a message of ours, and one that can needs none.
warnings.filterwarnings("ignore", ".*is being initialised with render_mode")


@dataclass(frozen=True)
class Recipe:
    """How to make an env. Workers receive a copy."""

    source: EnvSpec | Callable[..., Any]
    kwargs: dict[str, Any]
    wrappers: WrapperStack
    vector: bool = False  # whether an id stands for its vector env; a factory may give either

    def make(self, num_envs: int = 1) -> Any:
        """One `gymnasium.Env`, or a `VectorEnv` that was asked for `num_envs`."""
        if isinstance(self.source, EnvSpec):
            vector = self.vector or self.source.entry_point is None
            kwargs = self._vector_kwargs(self.source) if vector else self.kwargs
            env = _make_registered(self.source, kwargs, num_envs if vector else None)
        else:
            env = _call_factory(self.source, num_envs)
        with contextlib.ExitStack() as on_failure:
            on_failure.callback(env.close)
            _require_spaces(env)
            for wrapper, arguments in self.wrappers:
                env = _wrap(env, wrapper, arguments)
            on_failure.pop_all()
        for layer in layers(env):
            watched(layer)
        return env

    def make_many(self, count: int) -> list[gymnasium.Env]:
        with contextlib.ExitStack() as on_failure:
            envs = [on_failure.enter_context(contextlib.closing(self.make())) for _ in range(count)]
            on_failure.pop_all()
        return envs

    def _vector_kwargs(self, spec: EnvSpec) -> dict[str, Any]:
        """With our defaults, if Gymnasium is to put the vector env together from single ones."""
        kwargs = self.kwargs
        if spec.vector_entry_point and kwargs.get("vectorization_mode") not in ("sync", "async"):
            return kwargs
        # Disabled autoreset has no filler steps and loses no last mask. But a wrapper that keeps
        # state takes the reset of some envs for that of all.
        stateless = all(_is_stateless(wrapper) for wrapper, _ in self.wrappers)
        mode = AutoresetMode.DISABLED if stateless else AutoresetMode.NEXT_STEP
        vector_kwargs = {"autoreset_mode": mode} | kwargs.get("vector_kwargs", {})
        return {"disable_env_checker": True, **kwargs, "vector_kwargs": vector_kwargs}


def plan(
    source: str | Callable[..., Any],
    kwargs: dict[str, Any],
    wrappers: Sequence[str | dict[str, Any]],
    atari_preprocessing: bool | str,
    vector: bool,
) -> Recipe:
    """Look up everything that the keys name. `source` is an id or a factory."""
    if not isinstance(source, str):
        return Recipe(source, kwargs, [_find_wrapper(entry, vector) for entry in wrappers])
    spec = _find_spec(source)
    vector = vector or spec.entry_point is None
    stack = [_find_wrapper(entry, vector) for entry in wrappers]
    if vector:
        if _extra(spec) == "atari":  # or scores would not be the game's
            kwargs = {"reward_clipping": False} | kwargs
        return Recipe(spec, kwargs, stack, vector)
    if atari_preprocessing == "auto":
        atari_preprocessing = _extra(spec) == "atari" and not stack
    if atari_preprocessing and (spec.kwargs | kwargs).get("obs_type") != "ram":
        # The wrapper does the skipping, because it pools the last two frames.
        skip = kwargs.get("frameskip", _ATARI_FRAME_SKIP)
        kwargs = kwargs | {"frameskip": 1}
        preprocessing: WrapperStack = [
            (gymnasium.wrappers.AtariPreprocessing, {"frame_skip": skip}),
            (gymnasium.wrappers.FrameStackObservation, {"stack_size": _ATARI_FRAME_STACK}),
        ]
        if limit := kwargs.pop("max_episode_steps", None):  # in steps, and not in frames
            preprocessing.append((gymnasium.wrappers.TimeLimit, {"max_episode_steps": limit}))
        stack = preprocessing + stack
    return Recipe(spec, kwargs, stack)


def is_stock(env_id: str | None, wrappers: Sequence[str | dict[str, Any]]) -> bool:
    """Whether all its code is Gymnasium's or ALE's, whose episodes depend on the seed alone."""
    spec = gymnasium.registry.get(env_id or "")
    paths = [entry if isinstance(entry, str) else entry["_target_"] for entry in wrappers]
    if any("." in path and not path.startswith("gymnasium.") for path in paths):
        return False
    if spec is None:
        return str(env_id).startswith("ALE/")
    makers = filter(None, (spec.entry_point, spec.vector_entry_point))
    return all(str(maker).startswith(("gymnasium.envs.", "ale_py.")) for maker in makers)


def is_only_vector(env_id: str) -> bool:
    """Whether the id has a vector env and no single one."""
    return _find_spec(env_id).entry_point is None


def layers(env: AnyEnv) -> list[Any]:
    """An env's wrappers from the outside in, then the env itself."""
    if isinstance(env, gymnasium.Wrapper | VectorWrapper):
        return [env, *layers(env.env)]
    return [env]


def _require_spaces(env: AnyEnv) -> None:
    article, prefix = ("a", "single_") if isinstance(env, VectorEnv) else ("an", "")
    for name in (f"{prefix}observation_space", f"{prefix}action_space"):
        if not isinstance(getattr(env, name, None), gymnasium.Space):
            owner = type(env.unwrapped).__name__
            raise RlcoreError(f"{owner} needs {article} {name} from gymnasium.spaces.")


def _find_spec(env_id: str) -> EnvSpec:
    module_name, _, name = env_id.rpartition(":")
    module = import_module(module_name) if module_name else None
    if spec := _registered(name):
        return spec
    if isinstance(getattr(module, name, None), type):
        if issubclass(getattr(module, name), VectorEnv):
            return EnvSpec(name, vector_entry_point=getattr(module, name))
        env_class: Any = resolve(f"{module_name}.{name}", gymnasium.Env)
        return EnvSpec(name, env_class)

    _register_installed_packages(name)
    if spec := _registered(name):
        return spec
    is_atari = name.startswith("ALE/") or "NoFrameskip" in name
    if is_atari and not importlib.util.find_spec("ale_py"):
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
        ale = import_module("ale_py")
        ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)  # or each env prints a banner


def _find_wrapper(entry: str | dict[str, Any], vector: bool) -> tuple[type, dict[str, Any]]:
    arguments: dict[str, Any] = {"_target_": entry} if isinstance(entry, str) else dict(entry)
    path = arguments.pop("_target_")
    home = "gymnasium.wrappers.vector" if vector else "gymnasium.wrappers"
    base = VectorWrapper if vector else gymnasium.Wrapper
    wrapper = resolve(path if "." in path else f"{home}.{path}", base)
    if wrapper.__module__.startswith("gymnasium."):
        # They insist on arrays for bounds and on tuples for shapes, and YAML has neither.
        for key, value in arguments.items():
            if isinstance(value, list):
                is_bound = key.startswith(("min_", "max_"))
                arguments[key] = np.array(value, np.float32) if is_bound else tuple(value)
    return wrapper, arguments


def _is_stateless(wrapper: type) -> bool:
    """Whether it is one of Gymnasium's vector wrappers that only apply a function."""
    return wrapper.__module__.startswith("gymnasium.wrappers.vector.vectorize_")


def _call_factory(factory: Callable[..., Any], num_envs: int) -> AnyEnv:
    """It is given `num_envs` and `seed` if it asks for them. A lone argument is the former."""
    try:
        parameters = list(inspect.signature(factory).parameters.values())
    except ValueError:  # it is written in C
        parameters = []
    named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    required = [p.name for p in named if p.default is p.empty]
    arguments = {"num_envs": num_envs} if "num_envs" in {p.name for p in named} else {}
    if "seed" in required:
        required.remove("seed")
        arguments["seed"] = np.random.randint(2**30)  # a run seeds this generator
        warnings.filterwarnings("ignore", "EnvPool seeds")  # that it ignores the seed of `reset`
    if len(required) == 1 and "num_envs" not in arguments and not isinstance(factory, type):
        arguments[required[0]] = num_envs
    env = factory(**arguments)
    if not isinstance(env, gymnasium.Env | VectorEnv):
        raise RlcoreError(
            f"The env factory should return a gymnasium.Env or a VectorEnv, not {env!r:.80}."
        )
    return env


def _make_registered(spec: EnvSpec, kwargs: dict[str, Any], num_envs: int | None) -> AnyEnv:
    try:
        if num_envs is None:
            # The adapter checks every step itself, and says more than Gymnasium's checker.
            return gymnasium.make(spec, **{"disable_env_checker": True, **kwargs})
        return gymnasium.make_vec(spec, num_envs, **kwargs)
    except (ImportError, gymnasium.error.DependencyNotInstalled) as error:
        missing = isinstance(error, ModuleNotFoundError | gymnasium.error.DependencyNotInstalled)
        extra = _extra(spec)
        if missing and extra:
            raise RlcoreError(f"{spec.id} needs {_install(extra)}") from error
        raise RlcoreError(f"{spec.id} could not be imported: {error}") from error
    except Exception as error:
        mode_asked = kwargs.get("render_mode")
        if mode_asked and mode_asked not in _render_modes(spec):
            raise RlcoreError(
                f"{spec.id} cannot draw itself: it has no render mode {mode_asked!r}."
            ) from error
        cause = error.__cause__ or error  # Gymnasium repeats a TypeError with much added
        if isinstance(error, RlcoreError) or _arose_in_users_code(cause):
            raise
        given = f" with {kwargs}" if kwargs else ""
        raise RlcoreError(f"{spec.id} could not be made{given}: {cause!r}") from error


def _wrap(env: AnyEnv, wrapper: type, arguments: dict[str, Any]) -> AnyEnv:
    try:
        return wrapper(env, **arguments)
    except Exception as error:
        if isinstance(error, RlcoreError) or _arose_in_users_code(error):
            raise
        name = wrapper.__name__
        missing = isinstance(error, gymnasium.error.DependencyNotInstalled) and "Atari" in name
        cause = f"it needs {_install('atari')}" if missing else repr(error)
        raise RlcoreError(f"The wrapper {name} failed: {cause}") from error


def _arose_in_users_code(error: BaseException) -> bool:
    """Then its traceback is what they need. Otherwise the fault is in the keys."""
    frames = traceback.walk_tb(error.__traceback__)
    packages = {frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in frames}
    return not packages <= {"rlcore", "gymnasium", "ale_py", "numpy"}


def _render_modes(spec: EnvSpec) -> Sequence[str]:
    creator = spec.entry_point or spec.vector_entry_point
    creator = load_env_creator(creator) if isinstance(creator, str) else creator
    return getattr(creator, "metadata", {}).get("render_modes", ())


def _extra(spec: EnvSpec) -> str | None:
    for package, extra in _EXTRAS.items():
        if str(spec.entry_point).startswith(package):
            return extra
    return None


def _install(extra: str) -> str:
    return f"the extra rlcore[{extra}]: pip install -e '.[{extra}]' in rlcore's checkout"
