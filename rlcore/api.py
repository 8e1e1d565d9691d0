"""`rlcore.train`, for scripts and notebooks."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from omegaconf import DictConfig, ListConfig

from rlcore.app.config.built_in import PARTS, built_in, options
from rlcore.app.config.imports import allow_working_directory
from rlcore.app.config.overrides import Setting, parse_settings
from rlcore.app.config.resume import resume_changes
from rlcore.app.config.single import keys_of_app, prepared_run
from rlcore.distributed import join_ranks
from rlcore.errors import RlcoreError
from rlcore.interfaces import BatchEnv
from rlcore.runs.hooks import Hooks
from rlcore.untrusted.imports import as_data, saved_runs_in

if TYPE_CHECKING:
    from rlcore.agents.base import Agent

Choice = str | type | Mapping[str, Any] | None


def train(
    algo: Choice | DictConfig = None,
    env: Choice | Callable[[], gymnasium.Env] = None,
    *,
    network: Choice = None,
    run_dir: str | Path | None = None,
    resume: str | Path | None = None,
    overrides: Mapping[str, Any] | Iterable[str] = (),
    config_dir: str | Path | None = None,
    config_name: str | Path | None = None,
    on_evaluation: Callable[[int, dict[str, Any], "Agent"], object] | Choice = None,
    on_charts: Callable[[int, dict[str, float]], object] | Choice = None,
    **keys: Any,
) -> "Agent":
    """Train as `train.py` does, in a run folder, and return the agent.

        rlcore.train("dqn", "cartpole", total_steps=50_000)
        rlcore.train({"name": "ppo", "lr": 1e-3}, lambda: MyEnv(size=8), network={"hidden": [32]})
        rlcore.train(env="LunarLander-v3", overrides={"algo.lr": 1e-3})

    `algo`, `env` and `network` each take a name, a class, or a dict of keys with an optional
    `name`. `env` also takes a Gymnasium id, or a function that makes one Gymnasium env. `keys` are
    the other config keys, and `overrides` is dotted keys or `key=value` strings. The first argument
    may instead be the whole config of your own Hydra app.

    A true result of `on_evaluation(step, scores, agent)` ends the run. `on_charts(step, scalars)`
    gets each new point. Ctrl-C saves the run and raises KeyboardInterrupt; `resume` carries it on.
    """
    if isinstance(algo, DictConfig) and set(PARTS) & set(algo):  # that of the user's own Hydra app
        keys, algo = keys_of_app(algo) | keys, None
    if isinstance(env, gymnasium.Env | gymnasium.vector.VectorEnv):
        raise RlcoreError("env should make a new env at each call, as in env=lambda: MyEnv().")
    if callable(algo) and not _is_algorithm(algo):
        raise RlcoreError(f"{algo!r} is not an algorithm. An env is passed as env=MyEnv.")
    factory: Any = None
    if callable(env) and not _is_class(env, BatchEnv):
        factory, env = env, "gym"
    parts = dict(zip(PARTS, (algo, env, network), strict=True))
    keys |= {part: choice for part, choice in parts.items() if choice is not None}
    given = {"on_evaluation": on_evaluation, "on_charts": on_charts}
    # A class is built from config, and so is a name. The run stores those, but not a function.
    hooks: Any = {k: f for k, f in given.items() if callable(f) and not isinstance(f, type)}
    keys |= {key: hook for key, hook in given.items() if hook is not None and key not in hooks}
    if run_dir is not None:
        keys["hydra.run.dir"] = run_dir
    settings = _settings(keys)
    if isinstance(overrides, Mapping):
        settings += _settings(overrides)
    else:
        settings += parse_settings(overrides.split() if isinstance(overrides, str) else overrides)
    settings = parse_settings(setting.argument() for setting in settings)

    resume = resume or next((s.value for s in settings if s.key == "resume"), None)
    settings = [setting for setting in settings if setting.key != "resume"]

    named = [resume, config_name, *(setting.value for setting in settings)]
    with as_data(*saved_runs_in(named)):  # before PyTorch tries its optional imports
        from rlcore.runs.loading import open_run
        from rlcore.runs.start import carry_on_run, resume_run, train_run

        allow_working_directory()
        if resume:
            folder = Path(resume).expanduser()
            changes = resume_changes(folder, settings)
            summary = resume_run(folder, changes, factory, hooks=Hooks(**hooks))
        else:
            with prepared_run(settings, config_dir, _plain(config_name)) as prepared:
                config, folder, has_begun = prepared
                start = carry_on_run if has_begun else train_run
                summary = start(config, folder, factory, hooks=Hooks(**hooks))
    if summary["status"] == "interrupted":
        raise KeyboardInterrupt
    return open_run(join_ranks().from_first(folder)).agent


def _is_algorithm(value: Any) -> bool:
    from rlcore.algorithms.base import Algorithm

    return _is_class(value, Algorithm)


def _is_class(value: Any, base: type) -> bool:
    return isinstance(value, type) and issubclass(value, base)


def _settings(keys: Mapping[str, Any]) -> list[Setting]:
    settings = []
    for key, value in keys.items():
        if key in PARTS and isinstance(value, type):
            settings += [*_built_on(key, value), Setting(f"{key}._target_", _plain(value))]
        elif key in PARTS and isinstance(value, Mapping):
            # A node that Hydra composed is whole, so a preset could only half apply to it.
            if key == "algo" and "_target_" in value and "preset" not in keys:
                settings.insert(0, Setting("preset", None))
            is_label = "_target_" in value and value.get("name") not in options(key)
            inner = {key if k == "name" and not is_label else f"{key}.{k}": value[k] for k in value}
            settings += _settings(inner)
        else:
            settings.append(Setting(key, _plain(value)))
    return settings


def _built_on(part: str, cls: type) -> list[Setting]:
    """Choose the built-in that a class derives from, for its values and tuned settings."""
    names = {built_in(part, name).get("_target_"): name for name in options(part)}
    for parent in map(_plain, cls.__mro__):
        if parent in names:
            return [Setting(part, names[parent])]
    return [Setting("preset", None)] if part == "env" else []


def _plain(value: Any) -> Any:
    """A value as a config file could hold it, since the run must store it."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | ListConfig):
        return [_plain(item) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, type):
        return f"{value.__module__}.{value.__qualname__}"
    if value is None or isinstance(value, str | int | float):
        return value
    raise RlcoreError(f"{value!r} cannot be stored in a config. Give it to the env in a factory.")
