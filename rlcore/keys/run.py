"""The top-level keys of `configs/run.yaml`."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from rlcore.keys.types import Count, Fraction, Natural, Positive, Real

PARTS = ("algo", "env", "network")  # each is a class, with keys of its own
HOOKS = ("on_evaluation", "on_charts")
# The keys that say where a run takes place and who is told, and not what it learns.
PLACEMENT = ("device", "threads", "compiled", "profile", "checkpoint_seconds", "quiet", *HOOKS)
# The keys that may differ when a run is resumed.
CHANGEABLE = ("total_steps", "stop_at", "precision", *PLACEMENT)

Episodes = Annotated[Count, Field(le=1_000_000)]
# A function's dotted path, or `_target_` with arguments for that function or class.
Hook = str | dict[str, Any] | None


def _device(name: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", name):
        raise ValueError("auto, cpu, cuda or cuda:N")
    return name


@dataclass(kw_only=True)
class NormalizeSettings:
    observations: bool | Literal["auto"]
    rewards: bool
    skip: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class EvalSettings:
    episodes: Episodes
    periodic_episodes: Episodes
    times: Natural
    greedy: bool | Literal["auto"]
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
    num_envs: Annotated[Count, Field(le=100_000)]
    device: Annotated[str, AfterValidator(_device)]
    threads: Annotated[Count, Field(le=1024)] | Literal["auto"]
    compiled: bool | Literal["auto"]
    precision: Literal["float32", "bfloat16"]
    profile: bool
    normalize: NormalizeSettings
    eval: EvalSettings
    log_points: Count
    truth: bool
    checkpoint_seconds: Positive
    quiet: bool
    stop_at: Real | None
    on_evaluation: Hook
    on_charts: Hook
    init: str | None
    resume: str | None

    def __post_init__(self) -> None:
        if self.stop_at is not None and self.eval.times < 2:
            raise ValueError("stop_at is checked at each evaluation, so eval.times must be over 1")
