"""What the trainer asks of an algorithm, and the care of whatever modules and learners it holds."""

from __future__ import annotations

import itertools
import math
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from torch import nn

from rlcore.agents.base import Agent
from rlcore.algorithms import holdings
from rlcore.compiler.function import Compiled
from rlcore.errors import RlcoreError
from rlcore.functional.schedules import scheduled
from rlcore.interfaces import Estimates, Rollout, Setup, State
from rlcore.learners.adam import Adam
from rlcore.learners.learner import Learner
from rlcore.native.random import derive_seed

if TYPE_CHECKING:
    from rlcore.collect.collector import Collector

# The keys of `Algorithm.state_dict` that stand for no attribute of the same name.
SECTIONS = frozenset({"modules", "dropped", "learners", "compiled"})


class Algorithm(ABC):
    """Constructed from the keys of its config file. `steps` counts the env steps so far.

    The trainer repeats `collect`, `absorb` and `update`. Loading an agent calls only
    `build_agent`. Each module, parameter and `Learner` that is an attribute when `start` returns
    is moved to the device, trained and saved. Tensors are moved too, and all other state is saved.
    """

    converged = False  # set it to end the run before `total_steps`
    charts_every_update = False  # or else `log_points` times a run
    distributable = False  # true if every process of a run collects equally many steps
    # The attributes that are neither saved nor moved. A subclass lists only those that it adds.
    unsaved: ClassVar[tuple[str, ...]] = (
        "agent",
        "setup",
        "_learners",
        "_adopted",
        "_reports",
        "_module_names",
    )
    lr: float
    lr_schedule: Any

    @abstractmethod
    def build_agent(self, setup: Setup) -> Agent:
        """An untrained agent."""

    def start(self, agent: Any, setup: Setup) -> None:
        """Get ready to train the agent that `build_agent` returned."""
        self.agent, self.setup = agent, setup
        self.gamma, self.total_steps = setup.gamma, setup.total_steps
        stream = (0, setup.rank) if setup.rank else (0,)
        self.rng: Any = np.random.default_rng(derive_seed(setup.seed, *stream))

    @abstractmethod
    def collect(self, collector: Collector, steps: int) -> Rollout:
        """Gather the experience for one update."""

    def absorb(self, rollout: Rollout) -> Rollout:
        """The rollout to learn from. Episodes have been charted, so a changed reward stays out."""
        return rollout

    @abstractmethod
    def estimate(self, rollout: Rollout) -> Estimates:
        """Values and advantages for the charts. Called before `update`; must change nothing."""

    @abstractmethod
    def update(self, rollout: Rollout, steps: int) -> Estimates | None:
        """Learn. `steps` does not yet include the rollout.

        Return the estimates that were learned from, if any, to spare the charts an `estimate`.
        """

    def soft_value_temperature(self) -> float:
        """What a unit of entropy adds to soft values such as SAC's, in the env's reward units."""
        return 0.0

    def learning_rate(self, steps: int) -> float:
        """For an algorithm with the keys `lr` and `lr_schedule`."""
        return scheduled(self.lr, self.lr_schedule, steps / self.total_steps)

    def within_budget(self, count: int, steps: int) -> int:
        """`count` steps for each env, or fewer if the run would then go past `total_steps`."""
        left = math.ceil((self.total_steps - steps) / (self.setup.num_envs * self.setup.ranks))
        return min(count, left) if left > 0 else count

    def parameters(self) -> list[nn.Parameter]:
        """All that the learners train: of the agent's model, and of the algorithm's own modules."""
        by_hand = holdings.optimised_by_hand(self)
        own = [p for p in holdings.own_modules(self).parameters() if p not in by_hand]
        return holdings.trainable([self.agent.model, *own])

    def begin_training(self, agent: Agent, setup: Setup) -> None:
        """What the trainer calls: `start`, and then the care of all that `start` made."""
        self.start(agent, setup)
        self.adopt_modules(setup)

    def adopt_modules(self, setup: Setup) -> None:
        """Called after `start`, to give each learner its parameters."""
        holdings.move_to(self, setup.device)
        self._module_names = holdings.module_names(self)
        self._learners = learners = holdings.held(self, Learner)
        if learners:
            self.agent.model.to(setup.device)
            everything = self.parameters()
            claimed = {p for one in learners.values() for p in holdings.trainable(one.modules)}
            rest = [parameter for parameter in everything if parameter not in claimed]
            for learner in learners.values():
                own = holdings.trainable(learner.modules) or rest
                learner.adopt(own, self.agent, setup, getattr(self, "lr", None))
            self._adopted, self._reports = set(everything), itertools.count()

    def is_finite(self) -> bool:
        """False once learning has diverged."""
        return all(map(Learner.is_finite, self._learners.values()))

    def metrics(self) -> dict[str, float]:
        """Scalars by TensorBoard tag, over the updates since the last call."""
        metrics: dict[str, float] = {}
        for learner in self._learners.values():
            metrics |= learner.metrics()
        if "loss/value" in metrics:
            metrics["loss/value"] *= self.agent.scaler.scale**2
        look = self._learners and next(self._reports) % 16 == 0  # as it takes a while
        if look and not self._adopted.issuperset(self.parameters()):
            raise RlcoreError(
                "A module was added or unfrozen after training began, so nothing would train it. "
                "Make it in `start`, trainable; it can be frozen in the first `update`."
            )
        return metrics

    def state_dict(self) -> State:
        """The modules and learners. The trainer saves each attribute that is not held here."""
        modules = holdings.own_modules(self).state_dict()
        return {
            "modules": {key: value.cpu().clone() for key, value in modules.items()},
            "dropped": sorted(self._module_names - holdings.module_names(self)),
            "learners": {name: learner.state_dict() for name, learner in self._learners.items()},
            "compiled": {name: one.state_dict() for name, one in self._of_the_agent().items()},
            "rng": dict(self.rng.bit_generator.state),
        }

    def load_state_dict(self, state: State) -> None:
        holdings.load_modules(self, state["modules"], state["dropped"])
        for name, learner in self._learners.items():
            if name not in state["learners"]:
                raise RlcoreError(f"The checkpoint lacks the algorithm's {name}. {holdings.ANEW}")
            learner.load_state_dict(state["learners"][name])
        for name, function in self._of_the_agent().items():
            function.load_state_dict(state["compiled"][name])
        self.rng.bit_generator.state = state["rng"]

    def episodes_restarted(self) -> None:  # noqa: B027
        """Learn that the next rollout will not follow on, as the env could not be restored."""

    def describe_backend(self) -> str:
        """Which code does the learning, and why, for the log."""
        if not self._learners:
            return "NumPy"
        losses = [learner.step for learner in self._learners.values()]
        obstacles: dict[str, str] = {}  # by their reasons, which functions often share
        for function in (*losses, *self._of_the_agent().values()):
            if function.reason:
                obstacles.setdefault(function.reason, function.fallback_reason)
        causes = list(obstacles.values())
        if any(loss.reason for loss in losses):
            return f"PyTorch ({'. Also, '.join(causes)})"
        if not all(type(learner.optimizer) is Adam for learner in self._learners.values()):
            causes.append("an optimiser of the algorithm's own")
        way = "CUDA graph" if self.setup.device.startswith("cuda") else "compiled"
        return f"{way}, with a part in PyTorch ({'. Also, '.join(causes)})" if causes else way

    def _of_the_agent(self) -> dict[str, Compiled]:
        return self.agent.compiled_functions() if self._learners else {}

    def report(self, run_dir: Path) -> str:
        """Write any files of the algorithm's own, and return text for the end of the run."""
        return ""
