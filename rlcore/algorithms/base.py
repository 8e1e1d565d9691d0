"""What the trainer asks of an algorithm."""

from __future__ import annotations

from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rlcore.agents.base import Agent
from rlcore.interfaces import Estimates, Rollout, Setup, State

if TYPE_CHECKING:
    from rlcore.collect.collector import Collector


class Algorithm(ABC):
    """Constructed from the keys of its config file. `steps` counts the env steps so far.

    The trainer repeats `collect` and `update`. Loading an agent calls only `build_agent`.
    """

    converged = False  # set it to end the run before `total_steps`
    charts_every_update = False  # or else `log_points` times a run

    @abstractmethod
    def build_agent(self, setup: Setup) -> Agent:
        """An untrained agent."""

    @abstractmethod
    def start(self, agent: Any, setup: Setup) -> None:
        """Get ready to train the agent that `build_agent` returned."""

    @abstractmethod
    def collect(self, collector: Collector, steps: int) -> Rollout:
        """Gather the experience for one update."""

    @abstractmethod
    def estimate(self, rollout: Rollout) -> Estimates:
        """Values and advantages for the charts. Called before `update`; must change nothing."""

    @abstractmethod
    def update(self, rollout: Rollout, steps: int) -> None:
        """Learn. `steps` does not yet include the rollout."""

    @abstractmethod
    def metrics(self) -> dict[str, float]:
        """Scalars by TensorBoard tag, over the updates since the last call."""

    @abstractmethod
    def state_dict(self) -> State:
        """All that exact resume needs besides the agent."""

    @abstractmethod
    def load_state_dict(self, state: State) -> None: ...

    def episodes_restarted(self) -> None:  # noqa: B027
        """Learn that the next rollout will not follow on, as the env could not be restored."""

    def path(self) -> str:
        """Which code does the learning, and why, for the log."""
        return "NumPy"

    def report(self, run_dir: Path) -> str:
        """Write any files of the algorithm's own, and return text for the end of the run."""
        return ""
