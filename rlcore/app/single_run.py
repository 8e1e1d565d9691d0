"""Trains one run as a Hydra job, on the config that has been composed already."""

import contextlib
import io
import warnings
from collections.abc import Callable
from typing import Any

from hydra.core.utils import env_override, run_job
from hydra.errors import HydraException
from hydra.types import HydraContext, RunMode
from hydra.utils import instantiate
from omegaconf import DictConfig

from rlcore.app.config.compose import APP, Composed, loader
from rlcore.app.config.faults import first_lines
from rlcore.app.folders import config_in_folder, run_folder
from rlcore.distributed import is_first_rank
from rlcore.errors import RlcoreError
from rlcore.keys.spelling import literal
from rlcore.keys.tree import Tree


def run_single(composed: Composed, config: Tree) -> str:
    """Returns the run's status. Hydra's `run_job` sees to `chdir` and to its own files."""
    from rlcore.runs.start import carry_on_run, train_run

    cfg = composed.cfg
    with run_folder(composed, config) as (folder, has_begun), contextlib.ExitStack() as stack:
        cfg.hydra.mode = RunMode.RUN
        cfg.hydra.run.dir = literal(str(folder))
        config = config_in_folder(composed, config, folder)
        # Hydra 1.3 cannot resolve our keys in these, and 1.4 would write their secrets to a file.
        stack.enter_context(env_override(composed.variables()))
        cfg.hydra.job.env_set = {}
        if not is_first_rank():
            cfg.hydra.output_subdir = None
        start = carry_on_run if has_begun else train_run
        place = folder.resolve() if cfg.hydra.job.chdir else folder

        callbacks: Any = _Callbacks(cfg)
        callbacks.on_run_start(config=cfg, config_name=APP)
        job = run_job(
            task_function=lambda _: start(config, place),
            config=cfg,
            job_dir_key="hydra.run.dir",
            job_subdir_key=None,
            hydra_context=HydraContext(loader(), callbacks),
        )
        callbacks.on_run_end(config=cfg, config_name=APP, job_return=job)
    return _result_of(job)["status"]


def _result_of(job: Any) -> Tree:
    """Hydra prints a line of its own before it raises a job's error again."""
    with contextlib.redirect_stderr(io.StringIO()):
        return job.return_value


class _Callbacks:
    """Passes Hydra's events to `hydra.callbacks`. As in any Hydra app, their errors only warn."""

    def __init__(self, cfg: DictConfig) -> None:
        nodes = cfg.hydra.callbacks.values() if is_first_rank() else []
        try:
            self._callbacks = [instantiate(node) for node in nodes]
        except HydraException as error:
            raise RlcoreError(first_lines(error)) from None

    def __getattr__(self, event: str) -> Callable[..., None]:
        def notify(**arguments: Any) -> None:
            in_order = self._callbacks[::-1] if event.endswith("_end") else self._callbacks
            for callback in in_order:
                try:
                    getattr(callback, event)(**arguments)
                except Exception as error:
                    name = f"{type(callback).__name__}.{event}"
                    warnings.warn(f"The callback {name} raised {error!r}", stacklevel=1)

        return notify
