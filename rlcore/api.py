"""`rlcore.train`, for scripts and notebooks."""

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium
from omegaconf import DictConfig

from rlcore.app.agent_as_init import INITIAL_AGENT, kept_in_run, saved_for_now
from rlcore.app.config.compose import compose
from rlcore.app.config.keywords import as_overrides
from rlcore.app.config.overrides import Override
from rlcore.app.config.own_app import keys_of_app
from rlcore.app.config.resume import resume_changes
from rlcore.app.config.user_files import UserFiles
from rlcore.app.folders import config_in_folder, name_job, run_folder
from rlcore.app.working_directory import allow_working_directory
from rlcore.distributed import is_first_rank, join_ranks
from rlcore.errors import RlcoreError
from rlcore.interfaces import BatchEnv
from rlcore.keys.run import PARTS
from rlcore.keys.spelling import literal
from rlcore.runs.hooks import Hooks
from rlcore.storage.folder import RunFolder
from rlcore.untrusted.imports import add_data, as_data, saved_runs_in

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
    init: "str | Path | Agent | None" = None,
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
    may instead be the whole config of your own Hydra app. `init` is a run, a checkpoint file or an
    agent to start from.

    A true result of `on_evaluation(step, scores, agent)` ends the run. `on_charts(step, scalars)`
    gets each new point. Ctrl-C saves the run and raises KeyboardInterrupt; `resume` carries it on.
    """
    # Runs are hidden before PyTorch tries its optional imports.
    with as_data(*saved_runs_in([resume, config_name, init])):
        allow_working_directory()
        if isinstance(algo, DictConfig) and set(PARTS) & set(algo):  # that of the user's Hydra app
            keys, algo = keys_of_app(algo) | keys, None
        _refuse_slips(algo, env)
        factory: Any = None
        is_rules = isinstance(env, type) and isinstance(getattr(env, "adapter", None), str)
        if callable(env) and not (is_rules or _is_class(env, BatchEnv)):
            factory, env = env, "gym"
        agent = None if init is None or isinstance(init, str | os.PathLike) else init
        keys |= _given(algo=algo, env=env, network=network, resume=resume)
        keys |= _given(**{"hydra.run.dir": run_dir, "init": None if agent else init})
        # A class is built from config, and so is a name. The run stores those, but not a function.
        hooks = _given(on_evaluation=on_evaluation, on_charts=on_charts)
        functions = {k: f for k, f in hooks.items() if callable(f) and not isinstance(f, type)}
        keys |= {key: hook for key, hook in hooks.items() if key not in functions}

        typed = as_overrides(keys, overrides)
        for path in saved_runs_in(override.value for override in typed):
            add_data(path)
        resumed = next((override.value for override in typed if override.key == "resume"), None)
        typed = [override for override in typed if override.key != "resume"]
        if resumed:
            folder = Path(resumed).expanduser()
            status = _resume(folder, typed, factory, Hooks(**functions))
        else:
            files = UserFiles.named_by(typed, [config_dir] if config_dir else [], config_name)
            folder, status = _start(typed, files, agent, factory, Hooks(**functions))
        if status == "interrupted":
            raise KeyboardInterrupt
        from rlcore.runs.loading import open_run

        trained = open_run(join_ranks().from_first(folder)).agent
    trained.require_origin().env_factory = factory
    return trained


def _start(
    typed: list[Override], files: UserFiles, agent: "Agent | None", factory: Any, hooks: Hooks
) -> tuple[Path, str]:
    """Train a new run, and return its folder and its status."""
    from rlcore.runs.start import carry_on_run, train_run

    with contextlib.ExitStack() as stack:
        saved = stack.enter_context(saved_for_now(agent)) if agent else None
        if saved:
            typed = [*typed, Override("init", literal(str(saved)))]
        composed = compose(typed, files)
        config = composed.config()
        name_job(composed, [config])
        # A command that is restarted must have the same config to find its run.
        lasting = config | {"init": str(INITIAL_AGENT)} if saved else config
        folder, has_begun = stack.enter_context(run_folder(composed, lasting))
        config = config_in_folder(composed, config, folder)
        if saved and is_first_rank():
            config["init"] = str(stack.enter_context(kept_in_run(saved, RunFolder(folder))))
        start = carry_on_run if has_begun else train_run
        return folder, start(config, folder, factory, hooks=hooks)["status"]


def _resume(folder: Path, typed: list[Override], factory: Any, hooks: Hooks) -> str:
    """An agent that is given as `init` again is passed over: the run has moved on from it."""
    from rlcore.runs.start import resume_run

    return resume_run(folder, resume_changes(folder, typed), factory, hooks=hooks)["status"]


def _given(**arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def _refuse_slips(algo: Any, env: Any) -> None:
    if isinstance(env, gymnasium.Env | gymnasium.vector.VectorEnv):
        raise RlcoreError("env should make a new env at each call, as in env=lambda: MyEnv().")
    if callable(algo):
        from rlcore.algorithms.base import Algorithm

        if not _is_class(algo, Algorithm):
            raise RlcoreError(f"{algo!r} is not an algorithm. An env is passed as env=MyEnv.")


def _is_class(value: Any, base: type) -> bool:
    return isinstance(value, type) and issubclass(value, base)
