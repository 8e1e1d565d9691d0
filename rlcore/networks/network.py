"""A torso with one linear head, which the actor, the critic and the Q-network each are."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import psutil
import torch
from torch import Tensor, nn

from rlcore.errors import RlcoreError
from rlcore.interfaces import ObservationLayout
from rlcore.layouts import Pointer
from rlcore.networks.layers import orthogonal
from rlcore.networks.modes import in_mode
from rlcore.networks.normalizers import Inputs
from rlcore.networks.sight import MakeTorso
from rlcore.networks.units import PointerHead

BYTES_PER_WEIGHT = 16  # with its gradient and Adam's two moments
WIDEST_SQUARE_LAYER = 8192  # orthogonal weights for a wider one take minutes to find


class Sequences(NamedTuple):
    """The inputs of B sequences of L steps each, for a network with memory to learn from."""

    inputs: Inputs  # [B * L, ...], one sequence after another
    memory: Tensor  # [B, L, S], as it was when the steps were played
    restart: Tensor  # [B, L] bool: the step does not follow from the one before


class Network(nn.Module):
    """A torso with a `memory_size` gets `memory=` [B, memory_size], and returns the new one too.

    Its memory is the model's from `memory_start` on.
    """

    def __init__(
        self,
        layout: ObservationLayout,
        make_torso: MakeTorso,
        outputs: int,
        gain: float,
        memory_start: int = 0,
    ) -> None:
        super().__init__()
        with _within_limits():
            self.torso: Any = make_torso(layout)
        self.memory_size = getattr(self.torso, "memory_size", 0)
        self.memory_start = memory_start
        inputs = torch.zeros(2, layout.features), *(torch.zeros(2, *i.shape) for i in layout.images)
        with torch.no_grad():
            self.torso.eval()
            shape = self._encode(inputs, torch.zeros(2, self.memory_size))[0].shape
        if len(shape) != 2 or shape[0] != 2:
            raise RlcoreError(
                f"The network {type(self.torso).__name__} must return [batch, width]; "
                f"for a batch of 2 it returned {list(shape)}."
            )
        self.width = shape[1]
        self.head = orthogonal(nn.Linear(self.width, outputs), gain)
        self.pointers: Any = ()

    def point(self, pointers: Sequence[Pointer], absent: float = 0.0) -> None:
        """Have these outputs scored from the units that they stand for, or be `absent`."""
        if pointers:
            self.pointers = nn.ModuleList(PointerHead(one, self.width, absent) for one in pointers)

    def forward(self, inputs: Inputs | Sequences) -> Tensor:
        """The head's outputs, [B, outputs]."""
        return self.outputs(self.hidden(inputs), inputs)

    def outputs(self, hidden: Tensor, inputs: Inputs | Sequences) -> Tensor:
        """As `forward`, from what `hidden` made of the inputs."""
        scores = self.head(hidden)
        for pointer in self.pointers:
            scores = pointer(scores, hidden, _features(inputs))
        return scores

    def hidden(self, inputs: Inputs | Sequences) -> Tensor:
        """The torso's output, [B, width]."""
        if not isinstance(inputs, Sequences):
            return self.torso(*inputs) if isinstance(inputs, tuple) else self.torso(inputs)
        parts = inputs.inputs if isinstance(inputs.inputs, tuple) else (inputs.inputs,)
        steps = zip(
            *(part.unflatten(0, inputs.restart.shape).unbind(1) for part in parts), strict=True
        )
        stored, outputs = self._own(inputs.memory), []
        memory = stored[:, 0]
        for t, step in enumerate(steps):
            if t:
                memory = torch.where(inputs.restart[:, t, None], stored[:, t], memory)
            output, memory = self._encode(step, memory)
            outputs.append(output)
        return torch.stack(outputs, 1).flatten(0, 1)

    def step(self, inputs: Inputs, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs for one step, and its own part of the next memory."""
        if not self.memory_size:
            return self(inputs), memory
        hidden, memory = self.hidden_step(inputs, memory)
        return self.outputs(hidden, inputs), memory

    def hidden_step(self, inputs: Inputs, memory: Tensor) -> tuple[Tensor, Tensor]:
        """As `step`, for the torso's output."""
        return self._encode(inputs if isinstance(inputs, tuple) else (inputs,), self._own(memory))

    def _encode(self, inputs: tuple[Tensor, ...], memory: Tensor) -> tuple[Tensor, Tensor]:
        return (
            self.torso(*inputs, memory=memory)
            if self.memory_size
            else (self.torso(*inputs), memory)
        )

    def _own(self, memory: Tensor) -> Tensor:
        return memory[..., self.memory_start : self.memory_start + self.memory_size]


def _features(inputs: Inputs | Sequences) -> Tensor:
    """[B, F]. They come first, however deep they lie."""
    return inputs if isinstance(inputs, Tensor) else _features(inputs[0])


def evaluating(module: nn.Module) -> contextlib.AbstractContextManager[None]:
    """Within the block, dropout is off and batch norm uses its running statistics."""
    return in_mode(module, training=False)


@contextlib.contextmanager
def _within_limits() -> Iterator[None]:
    """Refuse a torso that is too large as soon as a layer is declared, before it is filled in."""
    weights, memory = 0, psutil.virtual_memory().total
    too_large = RlcoreError(
        f"The network is too large for this machine's {memory / 1e9:,.0f} GB of memory, or has a "
        f"layer of over {WIDEST_SQUARE_LAYER:,} units on both sides. Lower network.hidden."
    )

    def count(module: nn.Module, name: str, parameter: nn.Parameter) -> None:
        nonlocal weights
        if nn.parameter.is_lazy(parameter):
            return
        weights += parameter.numel()
        square = parameter.ndim == 2 and min(parameter.shape) > WIDEST_SQUARE_LAYER
        if square or weights * BYTES_PER_WEIGHT > memory:
            raise too_large

    with nn.modules.module.register_module_parameter_registration_hook(count):
        try:
            yield
        except RuntimeError as error:
            if "allocate memory" in str(error) or "overflow" in str(error):
                raise too_large from None
            raise
