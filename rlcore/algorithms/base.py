"""What the trainer asks of an algorithm. docs/extending/algorithm.md gives the order of calls."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from torch import nn

from rlcore.agents.base import Agent
from rlcore.agents.neural import NeuralAgent
from rlcore.algorithms.attributes.moving import move_tensors
from rlcore.algorithms.holdings import Holdings
from rlcore.errors import RlcoreError
from rlcore.functional.schedules import scheduled
from rlcore.interfaces import Estimates, Rollout, Setup, State
from rlcore.keys.types import Schedule
from rlcore.learners.group import LearnerGroup, trainable
from rlcore.learners.learner import Learner, Loss
from rlcore.native.random import derive_seed

if TYPE_CHECKING:
    from rlcore.collect.collector import Collector

# The keys of `Algorithm.state_dict` that stand for no attribute of the same name.
SECTIONS = frozenset({"modules", "dropped", "learners", "compiled"})
CHARTS_PER_CHECK = 16  # for modules that came too late; it takes a while


class Algorithm(ABC):
    """Constructed from the keys of its config file. `steps` counts the env steps so far.

    The trainer repeats `collect`, `absorb` and `update`. Loading an agent calls only
    `build_agent`. Each module, parameter and `Learner` that is an attribute when `start` returns
    is moved to the device, trained and saved. Tensors are moved too, and all other state is saved.
    """

    converged = False  # set it to end the run before `total_steps`
    charts_every_update = False  # or else `log_points` times a run
    learns_from_experience = True  # if not, nothing in its rollouts can be a finding
    distributable = False  # true if every process of a run collects equally many steps
    # The attributes that are neither saved nor moved. A subclass lists only those that it adds.
    unsaved: ClassVar[tuple[str, ...]] = (
        "agent",
        "setup",
        "_learners",
        "_first_modules",
        "_charts_made",
    )

    # Keys that `learning_rate` and `make_learner` read, if a subclass uses those.
    lr: float
    lr_schedule: Schedule
    max_grad_norm: float
    adam_eps: float

    # What a subclass implements, in the order of the calls.

    @abstractmethod
    def build_agent(self, setup: Setup) -> Agent:
        """An untrained agent."""

    def start(self, agent: Any, setup: Setup) -> None:
        """Get ready to train the agent that `build_agent` returned."""
        self.agent = agent
        self.setup = setup
        self.gamma = setup.gamma
        self.total_steps = setup.total_steps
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

    def metrics(self) -> dict[str, float]:
        """Scalars by TensorBoard tag, over the updates since the last call."""
        if self._learners is None:
            return {}
        if self._charts_made % CHARTS_PER_CHECK == 0:
            self._require_all_are_trained(self._learners)
        self._charts_made += 1
        return self._learners.metrics()

    def soft_value_temperature(self) -> float:
        """What a unit of entropy adds to soft values such as SAC's, in the env's reward units."""
        return 0.0

    def episodes_restarted(self) -> None:  # noqa: B027
        """Learn that the next rollout will not follow on, as the env could not be restored."""

    def report(self, run_dir: Path) -> str:
        """Write any files of the algorithm's own, and return text for the end of the run."""
        return ""

    # What a subclass may call.

    def make_learner(self, loss: Loss, *modules: nn.Module | nn.Parameter) -> Learner:
        """A `Learner` that follows the keys `max_grad_norm` and `adam_eps`."""
        return Learner(loss, *modules, max_grad_norm=self.max_grad_norm, adam_eps=self.adam_eps)

    def learning_rate(self, steps: int) -> float:
        """By the keys `lr` and `lr_schedule`."""
        return scheduled(self.lr, self.lr_schedule, steps / self.total_steps)

    def within_budget(self, count: int, steps: int) -> int:
        """`count` steps for each env, or fewer if the run would then go past `total_steps`."""
        left = math.ceil((self.total_steps - steps) / (self.setup.num_envs * self.setup.ranks))
        return left if 0 < left < count else count

    def parameters(self) -> list[nn.Parameter]:
        """All that the learners train: of the agent's model, and of the algorithm's own modules."""
        held = Holdings(self)
        own = [one for one in held.modules.parameters() if one not in held.stepped_by_hand]
        return trainable([self.agent.model, *own])

    # What only the trainer calls.

    def begin_training(self, agent: Agent, setup: Setup) -> None:
        """Call `start`, move all that it made to the device, and give the learners their shares."""
        self.start(agent, setup)
        if isinstance(agent, NeuralAgent) and not hasattr(self, "agent"):
            name = type(self).__name__
            raise RlcoreError(f"{name}.start must begin with super().start(agent, setup).")
        held = Holdings(self)
        for module in held.modules.children():
            module.to(setup.device)
        move_tensors(self, setup.device)
        self._first_modules = held.names()
        self._charts_made = 0
        self._learners: LearnerGroup | None = None
        if held.learners:
            self.agent.model.to(setup.device)  # `start` may have added to it
            lr = getattr(self, "lr", None)
            self._learners = LearnerGroup(held.learners, self.parameters(), self.agent, setup, lr)

    def is_finite(self) -> bool:
        """False once learning has diverged."""
        return self._learners is None or self._learners.is_finite()

    def cause_of_divergence(self) -> str:
        """Where a NaN or an infinity first appeared, once `is_finite` is false."""
        return self._learners.cause_of_divergence() if self._learners else ""

    def untrained_norm(self) -> float:
        """The norm of all the weights that its learners train, as they were at the start."""
        return self._learners.untrained_norm() if self._learners else math.nan

    def without_gradient(self, parameters: Collection[nn.Parameter]) -> list[nn.Parameter]:
        """Those of `parameters` that a learner trains, but has had no gradient for."""
        return self._learners.without_gradient(parameters) if self._learners else []

    def describe_backend(self) -> str:
        """Which code does the learning, and why, for the log."""
        return self._learners.describe_backend() if self._learners else "NumPy"

    def state_dict(self) -> State:
        """The modules and learners. The trainer saves each attribute that is not named here."""
        held = Holdings(self)
        state = {
            "modules": held.weights(),
            "dropped": sorted(self._first_modules - held.names()),
            "rng": dict(self.rng.bit_generator.state),
        }
        return state | (self._learners.state_dict() if self._learners else {"learners": {}})

    def load_state_dict(self, state: State) -> None:
        Holdings(self).load_weights(state["modules"], state["dropped"])
        self.rng.bit_generator.state = state["rng"]
        if self._learners:
            self._learners.load_state_dict(state)

    def _require_all_are_trained(self, learners: LearnerGroup) -> None:
        if not learners.parameters.issuperset(self.parameters()):
            raise RlcoreError(
                "A module was added or unfrozen after training began, so nothing would train it. "
                "Make it in `start`, trainable; it can be frozen in the first `update`."
            )
