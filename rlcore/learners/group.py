"""All the learners of one algorithm."""

import math
from collections.abc import Collection, Iterable

from torch import nn

from rlcore.agents.neural import NeuralAgent
from rlcore.errors import RlcoreError
from rlcore.interfaces import Setup, State
from rlcore.learners.divergence import cause_of_divergence
from rlcore.learners.learner import Journal, Learner
from rlcore.learners.reports import GRADIENT_NORM, TOTAL_LOSS, WEIGHTS_NORM

START_ANEW = "If its class has changed, start a new run from the agent, with init."


class LearnerGroup:
    """Shares `parameters` out: each learner gets its own modules', or else all that are left."""

    def __init__(
        self,
        learners: dict[str, Learner],
        parameters: list[nn.Parameter],
        agent: NeuralAgent,
        setup: Setup,
        base_lr: float | None,
    ) -> None:
        self.parameters = set(parameters)
        self._learners, self._agent = learners, agent
        self._journal: Journal = []  # since the weights were last found finite

        claimed = {one for learner in learners.values() for one in trainable(learner.modules)}
        rest = [parameter for parameter in parameters if parameter not in claimed]
        for name, learner in learners.items():
            own = trainable(learner.modules) if learner.modules else rest
            if not own:
                raise RlcoreError(
                    f"The algorithm's {name} has nothing to train: its modules are frozen, or it "
                    "names none and the other learners train them all."
                )
            learner.attach(own, agent, setup, base_lr, self._journal)

    def is_finite(self) -> bool:
        for learner in self._learners.values():
            if not learner.is_finite():
                return False
        self._journal.clear()
        return True

    def cause_of_divergence(self) -> str:
        return cause_of_divergence(self._journal, self._learners)

    def untrained_norm(self) -> float:
        return math.hypot(*(float(learner.first_norm) for learner in self._learners.values()))

    def without_gradient(self, parameters: Collection[nn.Parameter]) -> list[nn.Parameter]:
        learners = self._learners.values()
        return [one for learner in learners for one in learner.without_gradient(parameters)]

    def metrics(self) -> dict[str, float]:
        """Those of every loss, with `loss/value` in the env's units of reward."""
        metrics: dict[str, float] = {}
        by_learner = {name: learner.metrics() for name, learner in self._learners.items()}
        for own in by_learner.values():
            metrics |= own
        stepped = {name: own for name, own in by_learner.items() if own}
        if stepped and len(by_learner) > 1:
            metrics[TOTAL_LOSS] = sum(own[TOTAL_LOSS] for own in stepped.values())
            for tag in (GRADIENT_NORM, WEIGHTS_NORM):
                metrics[tag] = math.hypot(*(own[tag] for own in stepped.values()))
            for name, own in stepped.items():
                metrics[f"{GRADIENT_NORM}_of_{name}"] = own[GRADIENT_NORM]
        if "loss/value" in metrics:
            metrics["loss/value"] *= self._agent.scaler.scale**2
        return metrics

    def describe_backend(self) -> str:
        losses = [learner.step for learner in self._learners.values()]
        by_reason: dict[str, str] = {}  # functions often share one, which is then given once
        for function in (*losses, *self._agent.compiled_functions().values()):
            if function.reason:
                by_reason.setdefault(function.reason, function.fallback_reason)
        reasons = list(by_reason.values())
        if any(loss.reason for loss in losses):
            return f"PyTorch ({'. Also, '.join(reasons)})"

        if not all(learner.uses_adam for learner in self._learners.values()):
            reasons.append("an optimiser of the algorithm's own")
        backend = "CUDA graph" if self._agent.options.device.startswith("cuda") else "compiled"
        if reasons:
            return f"{backend}, with a part in PyTorch ({'. Also, '.join(reasons)})"
        return backend

    def state_dict(self) -> State:
        functions = self._agent.compiled_functions()
        return {
            "learners": {name: learner.state_dict() for name, learner in self._learners.items()},
            "compiled": {name: function.state_dict() for name, function in functions.items()},
        }

    def load_state_dict(self, state: State) -> None:
        for name, learner in self._learners.items():
            if name not in state["learners"]:
                raise RlcoreError(f"The checkpoint lacks the algorithm's {name}. {START_ANEW}")
            learner.load_state_dict(state["learners"][name])
        for name, function in self._agent.compiled_functions().items():
            function.load_state_dict(state["compiled"][name])


def trainable(holders: Iterable[nn.Module | nn.Parameter]) -> list[nn.Parameter]:
    """Their parameters that are not frozen, each once and in order."""
    found: list[nn.Parameter] = []
    for holder in holders:
        found += holder.parameters() if isinstance(holder, nn.Module) else [holder]
    return [parameter for parameter in dict.fromkeys(found) if parameter.requires_grad]
