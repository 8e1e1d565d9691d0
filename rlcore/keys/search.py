"""The keys of `hydra/sweeper=optuna`."""

from dataclasses import dataclass, field

from rlcore.errors import RlcoreError

MAX_JOBS = 10_000  # of any sweep


@dataclass
class SamplerKeys:
    seed: int = 0
    n_startup_trials: int = 10


@dataclass
class SearchKeys:
    """It names no plug-in: rlcore.sweeps.search gives its trials to Hydra's basic sweeper."""

    params: dict[str, str] | None = None
    n_trials: int = 20
    n_jobs: int | None = None
    reruns: int = 5
    direction: str = "maximize"
    sampler: SamplerKeys = field(default_factory=SamplerKeys)

    def check(self) -> None:
        for key, least in {"n_trials": 1, "reruns": 0, "n_jobs": 1}.items():
            value = getattr(self, key)
            if value is not None and not least <= value <= MAX_JOBS:
                raise RlcoreError(f"hydra.sweeper.{key} should be {least} to {MAX_JOBS:,}.")
        if self.direction != "maximize":
            raise RlcoreError("A search looks for the highest score: its direction is maximize.")
