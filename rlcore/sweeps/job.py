"""Runs one job of a sweep, in whichever process Hydra's launcher chose."""

import contextlib
import gc
import math
import os
import signal
import time
import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from rlcore.app.config.compose import Composer
from rlcore.app.config.composition import resolved, unresolved
from rlcore.app.config.environment import with_secrets_marked
from rlcore.app.config.locations import runs_among
from rlcore.app.config.overrides import parse_settings
from rlcore.app.config.sweepers import is_ours
from rlcore.errors import RlcoreError
from rlcore.secrets import marked_as_in, redacted, secrets, with_values, withheld
from rlcore.sweeps import workers
from rlcore.sweeps.folder import Job, SweepFolder, write_whole
from rlcore.sweeps.signals import watching_signals
from rlcore.untrusted.imports import as_data


def run_job(cfg: DictConfig) -> float:
    """Start the job or carry it on. Returns its score, or NaN if it was stopped."""
    node = HydraConfig.get()
    folder = SweepFolder(Path(node.runtime.cwd if node.job.chdir else "", node.sweep.dir))
    if folder.stop_file.exists():
        with contextlib.suppress(OSError):
            Path(node.runtime.output_dir).rmdir()
        return math.nan
    saved = runs_among(Composer.of_job(node).files.settings.values())
    with workers.BUSY, as_data(folder.path, *saved):
        job = _planned(folder, cfg) if is_ours(node.sweeper) else _from_plug_in(folder, cfg)
        if "submitit" in node.launcher._target_:
            _attempt_under_submitit(folder, job)
        elif _attempt(folder, job, workers.ORPHANED.is_set) == "interrupted":
            folder.stop_file.touch()
    outcome = folder.outcome(job)
    return outcome.summary["eval"]["return_mean"] if outcome.status == "finished" else math.nan


def record_failure(folder: SweepFolder, job: Job, error: BaseException) -> str:
    kind = "" if isinstance(error, RlcoreError) else f"{type(error).__name__}: "
    message = " ".join(redacted(f"{kind}{error}", job.config).split())[:1000]
    with contextlib.suppress(RlcoreError):  # the disk may be what failed
        trace = redacted("".join(traceback.format_exception(error)), job.config)
        write_whole(folder.error_file(job), f"{message}\n\n{trace}")
    return message


def _planned(folder: SweepFolder, cfg: DictConfig) -> Job:
    """As it was checked when the sweep began, even if the user's files have changed since."""
    job = next(j for j in folder.read().jobs if j.name == HydraConfig.get().sweep.subdir)
    keys = withheld(job.config)
    given = resolved(cfg, {key.partition(".")[0] for key in keys})
    now = secrets(marked_as_in(job.config, with_secrets_marked(given, unresolved(cfg))))
    return replace(job, config=with_values(job.config, {key: now[key] for key in keys}))


def _from_plug_in(folder: SweepFolder, cfg: DictConfig) -> Job:
    node = HydraConfig.get()
    settings = parse_settings(OmegaConf.to_container(node.overrides.task))  # type: ignore[arg-type]
    with contextlib.chdir(node.runtime.cwd):
        composition = Composer.of_job(node).compose(settings)
    job = Job(str(node.sweep.subdir), {}, composition.config(cfg))
    if folder.run(job).holds_run() and "submitit" not in node.launcher._target_:
        raise RlcoreError(f"{folder.run(job).path} already holds a run.")
    return job


def _attempt(folder: SweepFolder, job: Job, signalled: Callable[[], bool]) -> str:
    from rlcore.runs.hooks import Hooks
    from rlcore.runs.start import carry_on_run, train_run

    if folder.outcome(job).status == "finished":  # a cluster may requeue a job as it ends
        return "finished"
    next_look, stop = 0.0, False

    def interrupt() -> bool:
        nonlocal next_look, stop
        if not stop and time.monotonic() > next_look:  # a shared disk is slow to ask
            next_look, stop = time.monotonic() + 0.25, folder.stop_file.exists()
        return stop or signalled()

    run, hooks = folder.run(job), Hooks(interrupt=interrupt)
    try:
        start = carry_on_run if run.holds_run() else train_run
        untyped = [(key, text) for key, text in job.untyped]  # YAML has no tuples
        return start(job.config, run.path, quiet=True, hooks=hooks, untyped=untyped)["status"]
    except KeyboardInterrupt:  # before it had anything to save, or for the second time
        return "interrupted"
    except (Exception, SystemExit) as error:  # a user's env may call sys.exit
        raise RlcoreError(record_failure(folder, job, error)) from None
    finally:
        gc.collect()  # a replay buffer must not outlive its job


def _attempt_under_submitit(folder: SweepFolder, job: Job) -> None:
    """Slurm sends SIGTERM before it kills a job, and submitit's signal before the time limit.

    The run saves on either. After SIGTERM it trains on, so as not to look complete to Slurm.
    """
    requeue = signal.Signals["SIG" + os.environ.get("SUBMITIT_PREEMPT_SIGNAL", "USR2")]
    while not folder.stop_file.exists():
        with watching_signals(signal.SIGINT, signal.SIGTERM, requeue) as received:
            status = _attempt(folder, job, lambda: bool(received() & {signal.SIGTERM, requeue}))
            if status != "interrupted":
                return
            again = requeue in received()
        if again:
            signal.raise_signal(requeue)  # submitit's handler requeues, and exits
