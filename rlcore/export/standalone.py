"""An agent as a PyTorch module from the env's observations to the env's actions.

It does in tensors what the codecs of `rlcore.spaces` do in NumPy, but checks nothing.
"""

import copy
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from rlcore.agents.base import Agent
from rlcore.agents.neural import NeuralAgent
from rlcore.agents.tabular import TabularAgent
from rlcore.errors import RlcoreError
from rlcore.interfaces import Array
from rlcore.spaces import MASK_KEY, ActionCodec, ObservationCodec
from rlcore.spaces.actions import Range
from rlcore.spaces.leaves import Choices, Leaf, assemble


class Standalone(nn.Module):
    """`forward` takes the observation, then the mask and the memory if `input_names` has them.

    It returns the action, or the action and the next memory. All have a leading batch axis.
    """

    def __init__(self, agent: Agent, greedy: bool) -> None:
        super().__init__()
        self.observations, self.actions = agent.observations, agent.actions
        self.memory_size, self.mask_width = agent.memory_size, agent.actions.layout.mask_width
        self.encoder, self.decoder = _Encoder(agent.observations), _Decoder(agent.actions)
        self.chooser: nn.Module
        if isinstance(agent, NeuralAgent):
            self.chooser = _Network(agent, greedy)
        elif isinstance(agent, TabularAgent):
            self.chooser = _Table(agent, greedy)
        else:
            raise RlcoreError(
                f"A {type(agent).__name__} cannot be exported: it is neither a network nor a table."
            )

        shown = [leaf for leaf in agent.observations.leaves if leaf.path[:1] == (MASK_KEY,)]
        fits = sum(math.prod(leaf.space.shape) for leaf in shown) == self.mask_width
        self.mask_leaves = shown if fits else []
        self.takes_mask = bool(agent.met_masks or shown) and not self.mask_leaves
        self.input_names = [_name("obs", leaf) for leaf in agent.observations.leaves]
        if self.takes_mask:
            self.input_names.append("mask")
        self.output_names = [_name("action", part.leaf) for part, _ in agent.actions.parts]
        if self.memory_size:
            self.input_names.append("memory")
            self.output_names.append("next_memory")

    def example(self, count: int) -> tuple[Any, ...]:
        """Arguments for a batch of `count`."""
        leaves = self.observations.leaves
        parts = (torch.zeros(count, *leaf.space.shape, dtype=_dtype(leaf)) for leaf in leaves)
        arguments = [assemble(self.observations.space, parts)]
        if self.takes_mask:
            arguments.append(torch.ones(count, self.mask_width, dtype=torch.bool))
        if self.memory_size:
            arguments.append(torch.zeros(count, self.memory_size))
        return tuple(arguments)

    def forward(self, obs: Any, *others: Tensor) -> Any:
        columns, images = self.encoder(obs)
        count = columns.shape[0]
        if self.takes_mask:
            mask = others[0]
        elif self.mask_leaves:
            mask = torch.cat([_flat(leaf, obs) != 0 for leaf in self.mask_leaves], 1)
        else:
            mask = torch.ones(count, self.mask_width, dtype=torch.bool)
        memory = others[-1] if self.memory_size else torch.zeros(count, 0)
        rows, memory = self.chooser(columns, images, mask, memory)
        action = self.decoder(rows)
        return (action, memory) if self.memory_size else action


class _Encoder(nn.Module):
    """Gives the float32 columns [B, C] of observation rows, and each image as [B, C, H, W]."""

    origin: Tensor
    start: Tensor

    def __init__(self, codec: ObservationCodec) -> None:
        super().__init__()
        self.codec, self.has_origin = codec, bool(codec.origin.any())
        self.register_buffer("origin", _constant(codec.origin, wide=codec.layout.precise))
        self.register_buffer("start", torch.tensor(codec.start))

    def forward(self, obs: Any) -> tuple[Tensor, list[Tensor]]:
        codec, columns = self.codec, []
        if codec.numbers:
            numbers = torch.cat([_flat(n, obs).to(self.origin.dtype) for n in codec.numbers], 1)
            numbers = numbers - self.origin if self.has_origin else numbers
            columns.append(numbers.float())
        if codec.choices:
            values = torch.cat([_flat(part.leaf, obs).long() for part in codec.choices], 1)
            columns.append((values - self.start).float())
        if codec.layout.precise:
            columns.append((numbers - columns[0].double()).float())
        images = [
            leaf.within(obs)
            .float()
            .permute(0, *(axis + 1 for axis in image.axes))
            .reshape(-1, *image.layout.shape)
            for leaf, image in codec.images
        ]
        return torch.cat(columns, 1) if columns else torch.zeros(images[0].shape[0], 0), images


class _Decoder(nn.Module):
    def __init__(self, codec: ActionCodec) -> None:
        super().__init__()
        self.codec = codec
        for index, (part, _) in enumerate(codec.parts):
            if isinstance(part, Choices):
                constants = torch.tensor(part.start)
            else:
                rows = np.array([part.centre, part.radius, part.low, part.high])
                constants = _constant(rows, wide=part.leaf.space.dtype != np.float32)
            self.register_buffer(f"part_{index}", constants)

    def forward(self, rows: Tensor) -> Any:
        members = []
        for (part, place), constants in zip(self.codec.parts, self.buffers(), strict=True):
            values = rows[:, place].to(constants.dtype)
            if isinstance(part, Range):
                centre, radius, low, high = constants
                values = centre + radius * values
                values = (values.round() if part.whole else values).maximum(low).minimum(high)
            else:
                values = values + constants
            members.append(values.to(_dtype(part.leaf)).reshape(-1, *part.leaf.space.shape))
        return assemble(self.codec.space, iter(members))


class _Network(nn.Module):
    """Enters the policy after its unpacking of bytes, which ONNX cannot express."""

    def __init__(self, agent: NeuralAgent, greedy: bool) -> None:
        super().__init__()
        self.policy = copy.deepcopy(agent.policy).cpu().eval().requires_grad_(False)
        self.greedy, self.layout = greedy, agent.actions.layout

    def forward(
        self, columns: Tensor, images: list[Tensor], mask: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor]:
        normalizer, count, noise = self.policy.normalizer, columns.shape[0], None
        inputs: Any = normalizer.features(columns)
        if images:
            inputs = inputs, *normalizer.scaled(*images)
        if not self.greedy:
            normal = torch.randn(count, self.layout.continuous)
            noise = torch.cat([normal, torch.rand(count, len(self.layout.heads))], 1)
        rows, _, memory = self.policy.model.act(inputs, mask, memory, noise)
        return rows, memory


class _Table(nn.Module):
    scores: Tensor
    strides: Tensor

    def __init__(self, agent: TabularAgent, greedy: bool) -> None:
        super().__init__()
        if agent.exploration(greedy, 0.0):
            raise RlcoreError("A table is exported without its exploration. Add greedy=true.")
        # Finite, so that a legal action always beats one that the mask rules out.
        scores = np.nan_to_num(np.where(agent.chosen, np.inf, agent.q).astype(np.float32))
        self.register_buffer("scores", torch.from_numpy(scores))
        strides = agent.states(np.eye(agent.observations.layout.width))
        self.register_buffer("strides", torch.tensor(strides))

    def forward(
        self, columns: Tensor, images: list[Tensor], mask: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor]:
        scores = self.scores.index_select(0, (columns.long() * self.strides).sum(1))
        return torch.where(mask, scores, -math.inf).argmax(1, keepdim=True), memory


def _flat(leaf: Leaf, whole: Any) -> Tensor:
    return leaf.within(whole).reshape(-1, math.prod(leaf.space.shape))


def _name(root: str, leaf: Leaf) -> str:
    return ".".join(map(str, (root, *leaf.path)))


def _dtype(leaf: Leaf) -> torch.dtype:
    return torch.from_numpy(np.zeros(0, leaf.space.dtype)).dtype


def _constant(values: Array, wide: bool) -> Tensor:
    """Float64 only where the space needs it, since some runtimes lack it."""
    return torch.tensor(values, dtype=torch.float64 if wide else torch.float32)
