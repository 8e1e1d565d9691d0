"""The gradient step: one loss, the parameters that it trains, and their optimiser."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from rlcore.agents.neural import NeuralAgent
from rlcore.compiler.function import Compiled
from rlcore.compiler.guards.checker import Checker
from rlcore.compiler.guards.expectations import Reading
from rlcore.compiler.invocation import Results, as_tensor, on_host
from rlcore.errors import RlcoreError
from rlcore.interfaces import Array, Rollout, Setup, State
from rlcore.learners.adam import Adam
from rlcore.learners.batches import Batch, Rows, Terms, as_sequences, prepare
from rlcore.learners.flat import FlatParameters
from rlcore.learners.reports import Reports, StepReport, norm
from rlcore.networks.modes import in_mode

RowValues = dict[str, Array]  # by name, each with a row for each row of the minibatches
# Maps a minibatch and its terms to the fields of a `LossResult`, as a plain tuple.
Loss = Callable[[Any, Any], tuple[Any, ...]]
# Among what `Learner._step` returns: the report's numbers and tags, and the row values' names.
_NUMBERS, _TAGS, _NAMES = 0, -2, -1


class LossResult(NamedTuple):
    loss: Tensor  # a scalar
    metrics: dict[str, Tensor | float]  # by TensorBoard tag
    row_values: dict[str, Tensor] | None = None  # each [B, ...]; `minimize` hands them back


class Learner:
    """Trains `modules`, or by default all that the algorithm holds and no other learner trains.

    Make it in the algorithm's `start`, as an attribute. It can take steps once `start` has
    returned, since only then is it known what the algorithm holds.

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
        self.max_grad_norm = float(max_grad_norm)
        self.adam_eps = adam_eps
        self._optimizer: Any = None
        self._is_attached = False
        self._has_peers = False  # other processes, whose gradients are averaged with its own
        self._is_fused = False  # whether one compiled call both finds a gradient and applies it
        self._reports = Reports()
        self._measures: dict[Callable[[Any], tuple[Tensor, ...]], Compiled] = {}

    def attach(
        self,
        parameters: list[nn.Parameter],
        agent: NeuralAgent,
        setup: Setup,
        base_lr: float | None,
        journal: "Journal",
    ) -> None:
        """The algorithm calls it after `start`. `base_lr` is the algorithm's key `lr`."""
        self._agent, self._setup, self._base_lr = agent, setup, base_lr
        self._journal = journal
        self._is_attached = True
        self._has_peers = setup.ranks > 1
        self.flat = FlatParameters(parameters)
        self._reclaim()
        self.first_norm = norm(self.flat.weights)  # of the untrained weights, on their device
        self.optimizer = self._optimizer or Adam(self.flat, self.adam_eps)
        weights = self.flat.parameters
        self.step = Compiled(self._step, agent.options, "the loss", training=True, weights=weights)
        self._adam_step = Compiled(self._apply_adam, agent.options, "the optimiser")

    @property
    def optimizer(self) -> Any:
        """An `Adam` of rlcore's, or any optimiser of `torch.optim`."""
        return self._optimizer

    @optimizer.setter
    def optimizer(self, optimizer: Adam | torch.optim.Optimizer) -> None:
        self._optimizer = optimizer
        self._is_fused = self.uses_adam and not self._has_peers

    @property
    def uses_adam(self) -> bool:
        """Whether the optimiser is the built-in one, which is compiled."""
        return type(self._optimizer) is Adam

    def upload(self, batch: Batch, rollout: Rollout | None = None) -> Batch:
        """Put a batch on the device once. A network with memory needs the `rollout` behind it."""
        if not self._is_attached:
            raise _too_early()
        agent = self._agent
        if agent.memory_size and rollout is not None:
            batch = as_sequences(batch, rollout, agent.sequence_length)
        device = agent.options.device
        if device != "cpu":
            fields = vars(batch)
            fields.update({name: as_tensor(field, device) for name, field in fields.items()})
        return batch

    def minimize(
        self, batch: Batch, terms: Terms, lr: float, minibatches: Iterable[Rows] = (None,)
    ) -> RowValues:
        """One gradient step on each of `minibatches`, which are indices, or on the whole batch.

        Returns the loss's row values, for one minibatch after another. Nothing else is read back
        from a GPU.
        """
        if not self._is_attached:
            raise _too_early()
        if isinstance(minibatches, (list, tuple)):
            results = self._take_steps(batch, terms, lr, minibatches)
        else:  # a generator's own code runs between the steps, and may change what the loss reads
            results = [self._take_steps(batch, terms, lr, [rows])[0] for rows in minibatches]
        for result in results:
            if result[_NAMES]:
                return join_row_values([_row_values_of(result) for result in results])
        return {}

    def measure(self, function: Callable[[Any], tuple[Tensor, ...]], batch: Batch) -> list[Array]:
        """The arrays that `function` makes of a batch, prepared as for the loss. Nothing learns."""
        if not self._is_attached:
            raise _too_early()
        if function not in self._measures:

            def measured(batch: Batch, _: Terms) -> tuple[Tensor, ...]:
                with in_mode(self._agent.model, training=False):
                    prepare(batch, self._agent.normalizer)
                    return function(batch)

            options = self._agent.options
            self._measures[function] = Compiled(measured, options, "the estimates", by_row=True)
        return [on_host(result) for result in self._measures[function](batch, Terms())]

    def latest(self, tag: str) -> float:
        """One metric of the last step, averaged over the processes, or NaN if the loss gave none.

        On a GPU this waits for it.
        """
        last = self._reports.last
        if last is None or tag not in last.tags:
            return math.nan
        own = np.array([last.metrics[tag]])
        return float(self._agent.all_gather(own).mean())

    def metrics(self) -> dict[str, float]:
        """Each metric's mean over the steps that reported it since the last call."""
        return self._reports.take_means()

    def is_finite(self) -> bool:
        if not self._are_in_place():
            self._reclaim()
        if not self._is_fused:  # so the weights have changed since the last report
            return math.isfinite(self.flat.weights.dot(self.flat.weights))
        return self._reports.weights_are_finite()

    def without_gradient(self, parameters: Collection[nn.Parameter]) -> list[nn.Parameter]:
        """Those of `parameters` that it trains, and whose gradient has been zero throughout.

        Adam remembers thousands of steps. With another optimiser only the last one counts.
        """
        flat = self.flat
        if not any(one in parameters for one in flat.parameters):
            return []
        pulled = self._optimizer.has_been_pulled() if self.uses_adam else flat.gradient != 0
        pieces = zip(flat.parameters, flat.pieces(pulled), strict=True)
        return [one for one, piece in pieces if one in parameters and not piece.any()]

    def state_dict(self) -> State:
        state = self._optimizer.state_dict()
        if "state" in state:  # `torch.optim` numbers its parameters, and stored keys are text
            state = state | {"state": {str(number): x for number, x in state["state"].items()}}
        return state | {"compiled": self.step.state_dict()}

    def load_state_dict(self, state: State) -> None:
        state = dict(state)
        self.step.load_state_dict(state.pop("compiled"))
        if "state" in state:
            state["state"] = {int(number): x for number, x in state["state"].items()}
        self._optimizer.load_state_dict(state)

    def _take_steps(
        self, batch: Batch, terms: Terms, lr: float, minibatches: Sequence[Rows]
    ) -> list[Results]:
        """Returns what `_step` did for each minibatch."""
        if not self._are_in_place():
            self._reclaim()
        if self._is_fused:
            self._optimizer.set_lr(lr)
            results = self.step.each(batch, terms, minibatches)
            for result in results:
                self._reports.add(result[_NUMBERS], result[_TAGS])
            self._journal.append((self, results))
            return results
        if self.uses_adam:
            return [self._step_with_peers(batch, terms, lr, rows) for rows in minibatches]
        return [self._step_with_optimizer(batch, terms, lr, rows) for rows in minibatches]

    def _reclaim(self) -> None:
        """Take in any parameter that was given new data, and watch for the next, as guards do."""
        self.flat.reclaim()
        self._are_in_place = Checker(Reading(one, Tensor.data_ptr) for one in self.flat.parameters)

    def _step(self, batch: Batch, terms: Terms) -> Results:
        """What is compiled: the loss, its gradient and, where they are fused, Adam's step.

        Returns the report's numbers and the row values, and then the names of each.
        """
        flat = self.flat
        with in_mode(self._agent.model, training=True):
            prepare(batch, self._agent.normalizer)
            result = _checked(self.loss(batch, terms))
            trainable = [parameter for parameter in flat.parameters if parameter.requires_grad]
            gradients = torch.autograd.grad(result.loss, trainable, allow_unused=True)
        with torch.no_grad():
            flat.reclaim()  # the loss itself may have given a parameter new data
            flat.set_gradient(gradients)
            # Read before the step, so that compiled code can change the weights in place.
            scalars = StepReport.scalars(result.loss, result.metrics)
            length = norm(flat.gradient)
            norms = torch.stack([norm(flat.weights), length])
            if self._is_fused:
                self._optimizer.apply(self._clipped_gradient(length))
            numbers = StepReport.stack(flat.weights, norms, scalars)
            row_values = result.row_values or {}
            columns = [values.detach() for values in row_values.values()]
            return numbers, *columns, tuple(result.metrics), tuple(row_values)

    def _clipped_gradient(self, length: Tensor | None = None) -> Tensor:
        """`length` is its norm, if that is known."""
        gradient = self.flat.gradient
        if self.max_grad_norm == math.inf:
            return gradient
        if length is None:
            length = norm(gradient)
        return gradient * (self.max_grad_norm / length).clamp(max=1)

    def _step_with_peers(self, batch: Batch, terms: Terms, lr: float, rows: Rows) -> Results:
        result = self._find_gradient(batch, terms, rows)
        self._optimizer.set_lr(lr)
        self._adam_step(Batch(), Terms())
        return result

    def _apply_adam(self, _batch: Batch, _terms: Terms) -> Results:
        self._optimizer.apply(self._clipped_gradient())
        return ()

    def _step_with_optimizer(self, batch: Batch, terms: Terms, lr: float, rows: Rows) -> Results:
        results = []

        def closure() -> Tensor:
            results.append(self._find_gradient(batch, terms, rows))
            self.flat.gradient.copy_(self._clipped_gradient())
            self.flat.attach_gradients()
            assert self._reports.last is not None
            return self._reports.last.loss

        given = [(group, group["lr"]) for group in self._optimizer.param_groups]
        if self._base_lr:
            for group, rate in given:
                group["lr"] = rate * lr / self._base_lr
        try:
            self._optimizer.step(closure)
        finally:
            for group, rate in given:
                group["lr"] = rate
        return results[0]  # an optimiser such as L-BFGS goes on to try other weights

    def _find_gradient(self, batch: Batch, terms: Terms, rows: Rows) -> Results:
        """Leaves the mean of all processes' gradients in `flat.gradient`."""
        result = self.step(batch, terms, rows)
        self._reports.add(result[_NUMBERS], result[_TAGS])
        self._journal.append((self, [result]))
        if self._has_peers and self._setup.all_reduce:
            self._setup.all_reduce(self.flat.gradient.div_(self._setup.ranks))
        return result


# The results of the steps that an algorithm's learners took, in order.
Journal = list[tuple[Learner, list[Results]]]


def reports_in(journal: Journal) -> Iterator[tuple[Learner, StepReport]]:
    for learner, results in journal:
        for result in results:
            yield learner, StepReport(result[_NUMBERS], result[_TAGS])


def _checked(returned: tuple[Any, ...]) -> LossResult:
    is_tuple = isinstance(returned, tuple) and len(returned) in (2, 3)
    if not is_tuple or not all(isinstance(part, dict) for part in returned[1:]):
        raise RlcoreError(
            "A loss must return `loss, metrics` or `loss, metrics, row_values`, where `metrics` "
            "and `row_values` are dicts. For no metrics, return `loss, {}`."
        )
    result = LossResult(*returned)
    for name, values in (result.row_values or {}).items():
        if not isinstance(values, Tensor) or not values.ndim:
            raise RlcoreError(
                f"The loss's row value {name!r} must be a tensor with a row for each row of the "
                "minibatch. A single number belongs among the metrics."
            )
    return result


def join_row_values(pieces: list[RowValues]) -> RowValues:
    """The row values of several steps, one step's after another's."""
    if any(piece.keys() != pieces[0].keys() for piece in pieces):
        raise RlcoreError("A loss must give row values under the same names at every step.")
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def _row_values_of(result: Results) -> RowValues:
    _numbers, *columns, _tags, names = result
    return dict(zip(names, map(on_host, columns), strict=True))


def _too_early() -> RlcoreError:
    return RlcoreError(
        "A Learner works only once `start` has returned, and only if `start` made it an attribute "
        "of the algorithm. To train before the first rollout, do so in the first `collect`."
    )
