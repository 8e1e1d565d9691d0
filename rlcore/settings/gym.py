"""The keys of the Gymnasium adapter and of the classic-control tasks. See docs/envs.md."""

from dataclasses import dataclass
from typing import Any, Literal

from rlcore.settings.types import Count, Natural


@dataclass(kw_only=True)
class GymEnvSettings:
    id: str | None  # None only when Python code supplies a factory
    kwargs: dict[str, Any]
    wrappers: list[str | dict[str, Any]]
    atari_preprocessing: bool | Literal["auto"]
    info_stats: list[str]
    workers: Natural
    render_mode: str | None

    def __post_init__(self) -> None:
        for wrapper in self.wrappers:
            if isinstance(wrapper, dict) and not isinstance(wrapper.get("_target_"), str):
                raise ValueError(f"the wrapper {wrapper} needs a _target_ that names its class")


@dataclass(kw_only=True)
class ClassicSettings:
    max_episode_steps: Count


CartPoleSettings = AcrobotSettings = MountainCarSettings = PendulumSettings = ClassicSettings
