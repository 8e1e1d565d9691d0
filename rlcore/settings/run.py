"""The top-level keys of `configs/train.yaml`."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from rlcore.settings.types import Count, Fraction, Natural, Positive

# The keys that may differ when a run is resumed.
CHANGEABLE = ("total_steps", "device", "threads", "compiled", "checkpoint_seconds")


@dataclass(kw_only=True)
class NormalizeSettings:
    observations: bool
    rewards: bool


@dataclass(kw_only=True)
class EvalSettings:
    episodes: Count
    periodic_episodes: Count
    times: Natural
    greedy: bool
    max_episode_steps: Count


@dataclass(kw_only=True)
class RunSettings:
    # Each of these three has a `name`, a `_target_` class, and that class's own keys.
    algo: dict[str, Any]
    env: dict[str, Any]
    network: dict[str, Any]
    gamma: Fraction
    seed: Natural
    total_steps: Count
    num_envs: Count
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")]
    threads: Count | Literal["auto"]
    compiled: bool | Literal["auto"]
    normalize: NormalizeSettings
    eval: EvalSettings
    log_points: Count
    truth: bool
    checkpoint_seconds: Positive
    resume: str | None
