"""The keys of `hydra/sweeper=grid` and `hydra/sweeper=optuna`, whose code is in rlcore.sweeps."""

from dataclasses import dataclass, field
from typing import Any

from hydra.core.config_store import ConfigStore
from omegaconf import DictConfig, OmegaConf

# Hydra 1.3 takes a sweeper only from this package, so ours say that they live there.
PACKAGE = "hydra_plugins.rlcore"


@dataclass
class Grid:
    _target_: str = f"{PACKAGE}.GridSweeper"
    params: dict[str, str] | None = None


@dataclass
class Sampler:
    seed: int = 0
    n_startup_trials: int = 10


@dataclass
class Search:
    _target_: str = f"{PACKAGE}.OptunaSweeper"
    params: dict[str, str] | None = None
    n_trials: int = 20
    n_jobs: int | None = None
    reruns: int = 5
    direction: str = "maximize"
    sampler: Sampler = field(default_factory=Sampler)


def is_ours(sweeper: Any) -> bool:
    return sweeper._target_.startswith(f"{PACKAGE}.")


def sweep_params(cfg: DictConfig) -> list[str]:
    """The arguments that a file gives the sweeper, as `hydra.sweeper.params`."""
    keys: Any = OmegaConf.to_container(cfg.hydra.sweeper)
    params = keys.get("params") or {}
    return [f"{key}={value}" for key, value in params.items() if isinstance(value, str)]


def register_sweepers() -> None:
    ConfigStore.instance().store("grid", Grid, "hydra/sweeper", provider="rlcore")
    ConfigStore.instance().store("optuna", Search, "hydra/sweeper", provider="rlcore")
