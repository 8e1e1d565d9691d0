"""Hands arguments to `@hydra.main`, and turns its faults into one line."""

import os
import sys
from collections.abc import Callable
from typing import Any

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import env_override
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig

from rlcore.app.config.compose import VERSION
from rlcore.app.config.faults import first_lines
from rlcore.errors import RlcoreError
from rlcore.keys.defaults import CONFIG_DIR


def hydra_main(config_name: str, task: Callable[[DictConfig], Any], arguments: list[str]) -> None:
    """Hydra composes the config, and runs `task` once or for each job of a sweep."""

    @hydra.main(config_path=str(CONFIG_DIR), config_name=config_name, **VERSION)
    def app(cfg: DictConfig) -> Any:
        try:
            return task(cfg)
        except RlcoreError as error:
            job = HydraConfig.get()
            if job.callbacks or job.mode is RunMode.MULTIRUN:
                raise
            raise SystemExit(error) from None  # which Hydra adds no lines to

    typed, sys.argv = sys.argv, [sys.argv[0], *arguments]
    try:
        with env_override({"HYDRA_FULL_ERROR": "1"}):  # raise, and leave the printing to us
            app()
    except SystemExit as stop:
        if isinstance(stop.code, RlcoreError):
            raise stop.code from None
        if stop.code:
            raise
    except HydraException as error:
        if os.environ.get("HYDRA_FULL_ERROR"):
            raise
        raise RlcoreError(first_lines(error)) from None
    finally:
        sys.argv = typed
