"""Starts a run in a folder, or carries one on."""

import contextlib
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from rlcore.distributed import is_first_rank, join_ranks, rank_count
from rlcore.errors import RlcoreError
from rlcore.interfaces import State
from rlcore.keys.defaults import constructor_keys
from rlcore.keys.run import HOOKS, PLACEMENT
from rlcore.runs.build import Config, EnvFactory, env_class
from rlcore.runs.hooks import Hooks
from rlcore.runs.loading import FACTORY_NEEDED, read_run
from rlcore.runs.process import ONE_RUN_AT_A_TIME
from rlcore.runs.run import Run
from rlcore.runs.session import Session, Summary
from rlcore.runs.shell import harmless_printing
from rlcore.runs.stopping import StopRequests
from rlcore.secrets import marked_as_in, require_secrets, secrets, with_values
from rlcore.storage.folder import RunFolder, require_inside
from rlcore.untrusted.arguments import StoredArguments, passed_on, strings
from rlcore.untrusted.imports import as_data
from rlcore.untrusted.writes import Argument

NO_HOOKS = Hooks()


def train_run(
    config: Config,
    run_dir: Path,
    env_factory: EnvFactory = None,
    quiet: bool = False,
    hooks: Hooks = NO_HOOKS,
    untyped: Collection[Argument] = (),
) -> Summary:
    """Train until the run ends or is stopped, and return the contents of summary.json.

    `untyped` are the strings in `config` that were taken from a stored sweep.
    """
    arguments = StoredArguments(untyped, Path(run_dir))
    folder = RunFolder(Path(run_dir)) if is_first_rank() else None
    with _in_process(hooks) as stop:
        _require_unused(folder)
        frozen = env_class(config).frozen_keys(constructor_keys(config["env"]))
        config = config | {"env": config["env"] | frozen}
        # Built before the folder is touched, so that a run that is refused leaves nothing behind.
        with (
            _session(config, arguments, None, folder, env_factory, quiet, hooks, stop) as session,
            folder.locked() if folder else contextlib.nullcontext(),
        ):
            _require_unused(folder)
            return join_ranks().from_first(session.train(None))


def resume_run(
    run_dir: Path,
    changes: dict[str, Any],
    env_factory: EnvFactory = None,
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
    stored = folder.config()
    for key in HOOKS:
        if stored.get(key) and key not in changes and not getattr(hooks, key):
            raise RlcoreError(
                f"This run had a hook, and a run's folder may not choose code to call. "
                f"Give {key} again, or {key}=null."
            )
    config = marked_as_in(stored, with_values(stored, dict.fromkeys(HOOKS) | changes))
    written = folder if is_first_rank() else None
    lock = written.locked() if written else contextlib.nullcontext()
    own = {*typed, *strings(with_values({}, changes))}
    arguments = StoredArguments(passed_on(stored) - own, folder.path)

    def attempt() -> Summary:
        # A run that was killed, or met a full disk, before its first checkpoint starts over.
        saved = None
        if folder.last.exists() or (folder.summary() or {}).get("steps"):
            saved = read_run(folder.last, config)
            _require_resumable(folder, config, saved, env_factory)
        resumed = folder.path if saved else None
        with _session(
            config, arguments, resumed, written, env_factory, quiet, hooks, stop
        ) as session:
            return join_ranks().from_first(session.train(saved))

    with lock, as_data(folder.path), _in_process(hooks) as stop:
        # One rank cannot go back to the checkpoint without the others.
        return arguments.retrying(attempt) if rank_count() == 1 else attempt()


def carry_on_run(
    config: Config,
    run_dir: Path,
    env_factory: EnvFactory = None,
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


@contextlib.contextmanager
def _in_process(hooks: Hooks) -> Iterator[StopRequests]:
    stop = StopRequests(hooks.interrupt)
    with ONE_RUN_AT_A_TIME, harmless_printing(), join_ranks().watching(), stop.listening():
        yield stop


@contextlib.contextmanager
def _session(
    config: Config,
    arguments: StoredArguments,
    resumed: Path | None,
    folder: RunFolder | None,
    env_factory: EnvFactory,
    quiet: bool,
    hooks: Hooks,
    stop: StopRequests,
) -> Iterator[Session]:
    require_secrets(config)
    with contextlib.ExitStack() as stack:
        if config["init"] and not resumed:
            stack.enter_context(as_data(config["init"]))
        with stop.at_once():
            hooks = hooks.with_those_of(config) if folder else NO_HOOKS
            run = Run(config, env_factory, resumed, arguments)
            stack.callback(run.close)
        yield Session(run, folder, hooks, stop, quiet or config["quiet"])


def _require_unused(folder: RunFolder | None) -> None:
    if folder is None:
        return
    if folder.holds_run():
        raise RlcoreError(
            f"{folder.path} already holds a run. Choose another folder, or carry it on with "
            f"resume={folder.path}."
        )
    require_inside(folder.path)


def _require_resumable(
    folder: RunFolder, config: Config, saved: State, env_factory: EnvFactory
) -> None:
    anew = f"A new run can start from its agent, with init={folder.path}."
    if "training" not in saved:
        raise RlcoreError(f"{folder.last} holds only an agent, and cannot be resumed. {anew}")
    if (ranks := 1 + len(saved["other_ranks"])) != rank_count():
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
