"""Starts a run in a folder, or carries one on: builds its parts, and hands them to a `Trainer`."""

import contextlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, cast

from rlcore.agents.origin import EnvFactory
from rlcore.compiler import notices
from rlcore.distributed import is_first_rank, join_ranks, rank_count
from rlcore.errors import RlcoreError
from rlcore.keys.defaults import constructor_keys
from rlcore.keys.run import HOOKS, PLACEMENT
from rlcore.runs.build import Config, env_class
from rlcore.runs.compilation import CompilationReport
from rlcore.runs.hooks import HookCaller, Hooks
from rlcore.runs.loading import FACTORY_NEEDED, read_run
from rlcore.runs.monitor import messages
from rlcore.runs.monitor.monitor import Monitor
from rlcore.runs.opponents import keep_copy
from rlcore.runs.parts import Parts
from rlcore.runs.process import ONE_RUN_AT_A_TIME
from rlcore.runs.scoring import Scorer
from rlcore.runs.shell import harmless_printing
from rlcore.runs.stopping import StopRequests
from rlcore.runs.summary import Summary
from rlcore.runs.trainer import Trainer
from rlcore.secrets import marked_as_in, require_secrets, secrets, with_values
from rlcore.storage.contents import Checkpoint
from rlcore.storage.folder import RunFolder, require_inside
from rlcore.untrusted.arguments import StoredArguments, passed_on, strings
from rlcore.untrusted.imports import as_data
from rlcore.untrusted.writes import Argument

NO_HOOKS = Hooks()


def train_run(
    config: Config,
    run_dir: Path,
    env_factory: EnvFactory | None = None,
    quiet: bool = False,
    hooks: Hooks = NO_HOOKS,
    untyped: Collection[Argument] = (),
) -> Summary:
    """Train until the run ends or is stopped, and return the contents of summary.json.

    `untyped` are the strings in `config` that were taken from a stored sweep.
    """
    folder = RunFolder(Path(run_dir))
    with _in_charge_of_the_process(hooks) as stop:
        _require_unused(folder)
        require_secrets(config)
        frozen = env_class(config).frozen_keys(constructor_keys(config["env"]))
        config = config | {"env": config["env"] | frozen}

        # Built before the folder is touched, so that a run that is refused leaves nothing behind.
        with stop.at_once():
            caller = HookCaller(hooks, config)
            parts = Parts(
                config, env_factory, folder.path, None, StoredArguments(untyped, folder.path)
            )
        with contextlib.closing(parts), _locked(folder):
            _require_unused(folder)
            return _train(parts, folder, None, caller, stop, quiet)


def resume_run(
    run_dir: Path,
    changes: dict[str, Any],
    env_factory: EnvFactory | None = None,
    quiet: bool = False,
    hooks: Hooks = NO_HOOKS,
    typed: Collection[Argument] = (),
) -> Summary:
    """As `train_run`, from the folder's last checkpoint, which every rank reads.

    `changes` has values for keys of `CHANGEABLE`, and for the run's secrets by their dotted keys.
    The strings among them or in `typed` are the user's own, and may be written to.
    """
    folder = RunFolder(Path(run_dir))
    require_inside(folder.path)
    with _in_charge_of_the_process(hooks) as stop:
        stored = folder.config()
        _require_hooks_again(stored, changes, hooks)
        config = marked_as_in(stored, with_values(stored, dict.fromkeys(HOOKS) | changes))
        users_own = {*typed, *strings(with_values({}, changes))}
        arguments = StoredArguments(passed_on(stored) - users_own, folder.path)

        def attempt() -> Summary:
            saved = _last_checkpoint(folder, config, env_factory)
            require_secrets(config)
            with stop.at_once():
                caller = HookCaller(hooks, config)
                parts = Parts(config, env_factory, folder.path, saved, arguments)
            with contextlib.closing(parts):
                return _train(parts, folder, saved, caller, stop, quiet)

        with _locked(folder):
            # One rank cannot go back to the checkpoint without the others.
            return arguments.retrying(attempt) if rank_count() == 1 else attempt()


def carry_on_run(
    config: Config,
    run_dir: Path,
    env_factory: EnvFactory | None = None,
    quiet: bool = False,
    hooks: Hooks = NO_HOOKS,
    untyped: Collection[Argument] = (),
) -> Summary:
    """In place of `train_run`, where an earlier call with this config has begun the run."""
    summary = RunFolder(run_dir).summary() or {}
    if summary.get("status") == "finished":  # one that ended early would otherwise go further
        return summary
    changes = {key: config[key] for key in PLACEMENT} | secrets(config)
    typed = passed_on(config) - set(untyped)
    return resume_run(run_dir, changes, env_factory, quiet, hooks, typed)


def _train(
    parts: Parts,
    run_folder: RunFolder,
    saved: Checkpoint | None,
    hooks: HookCaller,
    stop: StopRequests,
    quiet: bool,
) -> Summary:
    folder = run_folder if is_first_rank() else None
    if folder:
        folder.write_config(parts.config)
        if parts.opponent:
            keep_copy(parts.opponent, folder)
    resumed_at = saved["steps"] if saved else None
    with (
        contextlib.closing(Monitor(parts, folder, resumed_at, quiet)) as monitor,
        contextlib.closing(Scorer(parts, monitor.charts, stop)) as scorer,
    ):
        trainer = Trainer(parts, folder, monitor, scorer, hooks, stop)
        messages.say_starting(monitor.terminal, run_folder.path, parts, resumed_at)
        if saved:
            trainer.restore(saved)
            cast(dict[str, Any], saved).clear()  # it may hold a second copy of a large replay
        report = CompilationReport(parts, monitor.terminal, folder)
        with notices.reporting_to(report):
            summary = trainer.train()
        report.finish()
    return parts.ranks.from_first(summary)


@contextlib.contextmanager
def _in_charge_of_the_process(hooks: Hooks) -> Iterator[StopRequests]:
    """Take over its signals, its output, and the guard against the code of stored runs."""
    stop = StopRequests(hooks.interrupt)
    with (
        ONE_RUN_AT_A_TIME,
        as_data(),
        harmless_printing(),
        join_ranks().watching(),
        stop.listening(),
    ):
        yield stop


def _locked(folder: RunFolder) -> contextlib.AbstractContextManager[object]:
    return folder.locked() if is_first_rank() else contextlib.nullcontext()


def _require_unused(folder: RunFolder) -> None:
    if not is_first_rank():  # which may have begun to write there already
        return
    if folder.holds_run():
        raise RlcoreError(
            f"{folder.path} already holds a run. Choose another folder, or carry it on with "
            f"resume={folder.path}."
        )
    require_inside(folder.path)


def _require_hooks_again(stored: Config, changes: dict[str, Any], hooks: Hooks) -> None:
    for key in HOOKS:
        if stored.get(key) and key not in changes and not getattr(hooks, key):
            raise RlcoreError(
                f"This run had a hook, and a run's folder may not choose code to call. "
                f"Give {key} again, or {key}=null."
            )


def _last_checkpoint(
    folder: RunFolder, config: Config, env_factory: EnvFactory | None
) -> Checkpoint | None:
    """None for a run that was killed, or met a full disk, before its first. That starts over."""
    has_trained = (folder.summary() or {}).get("steps")
    if not folder.last.exists() and not has_trained:
        return None
    saved = cast(Checkpoint, read_run(folder.last, config))
    anew = f"A new run can start from its agent, with init={folder.path}."
    if "training" not in saved:
        raise RlcoreError(f"{folder.last} holds only an agent, and cannot be resumed. {anew}")
    ranks = 1 + len(saved["other_ranks"])
    if ranks != rank_count():
        raise RlcoreError(
            f"{folder.path} resumes on as many processes as it had, {ranks}, and not on "
            f"{rank_count()}. {anew}"
        )
    if config["total_steps"] < min(saved["steps"], saved["config"]["total_steps"]):
        raise RlcoreError(
            f"total_steps={config['total_steps']:,} is below the {saved['steps']:,} steps that "
            "the run has taken."
        )
    if saved["env_from_factory"] and env_factory is None:
        raise RlcoreError(f"{FACTORY_NEEDED} Use rlcore.train(env=..., resume=...).")
    return saved
