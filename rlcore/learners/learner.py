"""The gradient step: one loss, the parameters that it trains, and their optimiser."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rlcore.agents.neural import NeuralAgent
from rlcore.compiler.function import Compiled
from rlcore.compiler.invocation import as_tensor, on_host
from rlcore.interfaces import Rollout, Setup, State
from rlcore.learners.adam import Adam
from rlcore.learners.batches import DEFAULT_SEQUENCE_LENGTH, Batch, Terms, as_sequences
from rlcore.learners.flat import FlatParameters
from rlcore.networks.modes import in_mode
from rlcore.networks.network import Sequences

# Maps a minibatch and its coefficients to the loss, and to figures by TensorBoard tag.
Loss = Callable[[Any, Any], tuple[Tensor, dict[str, Any]]]
_LR = "learning rate"  # a term that only the step itself sees


class Learner:
    """Trains `modules`, or by default all that the algorithm holds and no other learner trains.

    Set `optimizer` to any of `torch.optim`, in the algorithm's `start`, to replace Adam. Its
    learning rates follow the algorithm's schedule: they are as given where that is at `algo.lr`.
    """

    def __init__(
        self,
        loss: Loss,
        *modules: nn.Module | nn.Parameter,
        max_grad_norm: float = math.inf,
        adam_eps: float = 1e-8,
    ) -> None:
        self.loss = loss
        self.modules = modules
        self.max_grad_norm, self.adam_eps = float(max_grad_norm), adam_eps
        self.optimizer: Any = None
        self._totals: dict[tuple[str, ...], Any] = {}  # figures and steps, by the figures' tags
        self._measures: dict[Any, Compiled] = {}
        self._last: Any = None

    def adopt(
        self,
        parameters: list[nn.Parameter],
        agent: NeuralAgent,
        setup: Setup,
        base_lr: float | None,
    ) -> None:
        """Called once `start` has made all the modules. `base_lr` is the algorithm's key `lr`."""
        self.agent, self._setup, self._base_lr = agent, setup, base_lr
        self.flat = FlatParameters(parameters)
        self.optimizer = self.optimizer or Adam(self.flat, self.adam_eps)
        self.step = Compiled(self._step, agent.options, "the loss", training=True)
        self._adam_alone = Compiled(self._apply_adam, agent.options, "the optimiser")

    def upload(self, batch: Batch, rollout: Rollout | None = None) -> Any:
        """Put a batch on the device once. A network with memory needs the `rollout` behind it."""
        agent, fields = self.agent, vars(batch)
        if agent.memory_size and rollout is not None:
            lengths = (getattr(module, "sequence_length", None) for module in agent.model.modules())
            batch = as_sequences(
                batch, rollout, next(filter(None, lengths), DEFAULT_SEQUENCE_LENGTH)
            )
            fields = vars(batch)
        if (device := agent.options.device) != "cpu":
            fields.update({name: as_tensor(x, device) for name, x in fields.items()})
        return batch

    def minimize(
        self, batch: Batch, terms: Terms, lr: float, minibatches: Iterable[Any] = (None,)
    ) -> None:
        """One gradient step on each of `minibatches`, which are indices, or on the whole batch.

        Nothing is read back from a GPU.
        """
        if not isinstance(minibatches, list | tuple):
            # A generator's own code runs between the steps, and may change what the loss reads.
            for rows in minibatches:
                self.minimize(batch, terms, lr, [rows])
            return
        own = type(self.optimizer) is Adam
        at_once = own and self._setup.ranks == 1
        terms = type(terms)(**vars(terms))
        vars(terms)[_LR] = float(lr) if at_once else None
        self.flat.reclaim()
        if at_once:
            for results in self.step.each(batch, terms, minibatches):
                self._note(*results)
            return
        for rows in minibatches:
            if own:
                self._shared_gradient(batch, terms, rows)
                self._adam_alone(Batch(), Terms(lr=float(lr)))
            else:
                self._step_with_optimizer(batch, terms, rows, lr)

    def _step(self, batch: Any, terms: Any) -> tuple[Tensor, tuple[str, ...]]:
        """Computes the gradient and, given a learning rate, applies it.

        Returns the weights' squared length, the loss and its figures, stacked, and the tags.
        """
        lr, flat = vars(terms).pop(_LR), self.flat
        with in_mode(self.agent.model, training=True):
            loss, figures = self.loss(self.prepared(batch), terms)
            wanted = [parameter for parameter in flat.parameters if parameter.requires_grad]
            found = list(torch.autograd.grad(loss, wanted, allow_unused=True))
        with torch.no_grad():
            flat.reclaim()  # the loss itself may have given a parameter new data
            gradients = [found.pop(0) if p.requires_grad else None for p in flat.parameters]
            flat.gradient.copy_(flat.joined(gradients))
            numbers = torch.stack([_number(figure, loss) for figure in (loss, *figures.values())])
            if lr is not None:
                self.optimizer.apply(self._clipped(), lr)
            return torch.cat([flat.weights.dot(flat.weights)[None], numbers]), tuple(figures)

    def measure(self, function: Callable[[Any], tuple[Tensor, ...]], batch: Batch) -> list[Any]:
        """The arrays that `function` makes of a batch, prepared as for the loss. Nothing learns."""
        if function not in self._measures:

            def measured(batch: Any, _: Any) -> tuple[Tensor, ...]:
                with in_mode(self.agent.model, training=False):
                    return function(self.prepared(batch))

            options = self.agent.options
            self._measures[function] = Compiled(measured, options, "the estimates", by_row=True)
        return [on_host(result) for result in self._measures[function](batch, Terms())]

    def prepared(self, batch: Any) -> Any:
        """Tensors as a loss gets them: with `inputs`, and any sequences laid end to end."""
        fields = vars(batch)
        if "restart" in fields:
            memory, restart = fields.pop("memory"), fields.pop("restart")
            fields.update({name: field.flatten(0, 1) for name, field in fields.items()})
            batch.inputs = Sequences(self.agent.normalizer(batch.obs), memory, restart)
        elif "obs" in fields:
            batch.inputs = self.agent.normalizer(batch.obs)
        if "next_obs" in fields:
            batch.next_inputs = self.agent.normalizer(batch.next_obs)
        return batch

    def _clipped(self) -> Tensor:
        gradient = self.flat.gradient
        if self.max_grad_norm == math.inf:
            return gradient
        length = gradient.dot(gradient).sqrt()  # `norm` rounds badly on long vectors
        return gradient * (self.max_grad_norm / length).clamp(max=1)

    def _apply_adam(self, _: Any, terms: Any) -> tuple[()]:
        self.optimizer.apply(self._clipped(), terms.lr)
        return ()

    def _shared_gradient(self, batch: Batch, terms: Terms, rows: Any) -> Any:
        """Leave the mean of all processes' gradients in `flat.gradient`, and return the loss."""
        figures, tags = self.step(batch, terms, rows)
        self._note(figures, tags)
        if self._setup.ranks > 1 and self._setup.all_reduce:
            self._setup.all_reduce(self.flat.gradient.div_(self._setup.ranks))
        return figures[1]

    def _step_with_optimizer(self, batch: Batch, terms: Terms, rows: Any, lr: float) -> None:
        def closure() -> Tensor:
            loss = self._shared_gradient(batch, terms, rows)
            self.flat.gradient.copy_(self._clipped())
            self.flat.attach_gradients()
            return torch.as_tensor(loss)

        given = [(group, group["lr"]) for group in self.optimizer.param_groups]
        for group, rate in given:
            group["lr"] = rate * lr / self._base_lr if self._base_lr else rate
        try:
            self.optimizer.step(closure)
        finally:
            for group, rate in given:
                group["lr"] = rate

    def _note(self, figures: Any, tags: tuple[str, ...]) -> None:
        self._last = figures, tags
        total, count = self._totals.get(tags, (None, 0))
        self._totals[tags] = total + figures if count else figures, count + 1

    def latest(self, tag: str) -> float:
        """One figure of the last step, averaged over the processes, or NaN if the loss gave none.

        On a GPU this waits for it.
        """
        figures, tags = self._last
        if tag not in tags:
            return math.nan
        return float(self.agent.all_gather(np.array([float(figures[2 + tags.index(tag)])])).mean())

    def is_finite(self) -> bool:
        """A step that is applied apart from its gradient leaves the weights still to be checked."""
        self.flat.reclaim()
        if type(self.optimizer) is not Adam or self._setup.ranks > 1:
            return math.isfinite(self.flat.weights.dot(self.flat.weights))
        return self._last is None or math.isfinite(self._last[0][0])

    def metrics(self) -> dict[str, float]:
        """The figures' means, each over the steps since the last call that reported it."""
        sums: dict[str, Any] = {}
        for tags, (totals, count) in self._totals.items():
            for tag, total in zip(tags, totals.tolist()[2:], strict=True):
                sums[tag] = sums.get(tag, 0) + np.array([total, count])
        self._totals = {}
        return {tag: float(total / count) for tag, (total, count) in sums.items()}

    def state_dict(self) -> State:
        state = self.optimizer.state_dict()
        if "state" in state:  # `torch.optim` numbers its parameters, and stored keys are text
            state = state | {"state": {str(number): x for number, x in state["state"].items()}}
        return state | {"compiled": self.step.state_dict()}

    def load_state_dict(self, state: State) -> None:
        state = dict(state)
        self.step.load_state_dict(state.pop("compiled"))
        if "state" in state:
            state = state | {"state": {int(number): x for number, x in state["state"].items()}}
        self.optimizer.load_state_dict(state)


def _number(figure: Any, loss: Tensor) -> Tensor:
    if not isinstance(figure, Tensor):
        return loss.new_full((), figure)
    return figure.float().mean() if figure.ndim else figure
