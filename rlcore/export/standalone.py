"""An agent as a PyTorch module from the env's observations to the env's actions."""

import copy
import math
from typing import Any

import numpy as np
import torch
from gymnasium import Space, spaces
from torch import Tensor, nn

from rlcore.agents.base import Agent
from rlcore.agents.neural import NeuralAgent
from rlcore.agents.tabular import TabularAgent
from rlcore.agents.views import SeatView
from rlcore.errors import RlcoreError
from rlcore.spaces import MASK_KEY
from rlcore.spaces.leaves import Leaf, children, replaced
from rlcore.spaces.tensors import Decoder, Encoder, dtype_of, flat_mask


class Standalone(nn.Module):
    """`forward` takes the observation, then the mask and the memory if `input_names` has them.

    It returns the action, or the action and the next memory. All have a leading batch axis.
    """

    def __init__(self, agent: Agent, greedy: bool, player: str | None = None) -> None:
        super().__init__()
        view = agent.view(player)
        self.observations, self.actions = view.observations, view.actions
        self.memory_size, self.mask_width = agent.memory_size, view.actions.layout.mask_width
        self.encoder, self.decoder = Encoder(view.observations), Decoder(view.actions)
        self.chooser: nn.Module
        if isinstance(agent, NeuralAgent):
            self.chooser = _Network(agent, greedy)
        elif isinstance(agent, TabularAgent):
            self.chooser = _Table(agent, greedy)
        else:
            raise RlcoreError(
                f"A {type(agent).__name__} cannot be exported: it is neither a network nor a table."
            )
        if isinstance(view, SeatView):
            self.chooser = _AtSeat(self.chooser, view)

        self.shown, self.hidden = view.shown, view.hidden
        masks = [leaf for leaf in self.shown if leaf.path[:1] == (MASK_KEY,)]
        flags = sum(math.prod(leaf.space.shape) for leaf in masks)
        self.has_mask_inside = bool(masks) and flags == self.mask_width
        self.takes_mask = bool(agent.has_met_masks(view) or masks) and not self.has_mask_inside
        self.input_names = [_name("obs", leaf) for leaf in self.shown]
        if self.takes_mask:
            self.input_names.append("mask")
        self.output_names = [_name("action", part.leaf) for part, _ in view.actions.parts]
        if self.memory_size:
            self.input_names.append("memory")
            self.output_names.append("next_memory")

    def example(self, count: int) -> tuple[Any, ...]:
        """Arguments for a batch of `count`."""
        obs = None
        for leaf in self.shown:
            obs = replaced(obs, leaf.path, _stand_in(leaf, count))
        arguments = [_with_tuples(self.observations.padding.space, obs)]
        if self.takes_mask:
            arguments.append(torch.ones(count, self.mask_width, dtype=torch.bool))
        if self.memory_size:
            arguments.append(torch.zeros(count, self.memory_size))
        return tuple(arguments)

    def forward(self, obs: Any, *others: Tensor) -> Any:
        count = self.shown[0].within(obs).shape[0]
        for leaf in self.hidden:
            obs = replaced(obs, leaf.path, _stand_in(leaf, count))
        columns, images = self.encoder(obs)
        if self.takes_mask:
            mask = others[0]
        elif self.has_mask_inside:
            mask = flat_mask(self.actions.space, obs[MASK_KEY])
        else:
            mask = torch.ones(count, self.mask_width, dtype=torch.bool)
        memory = others[-1] if self.memory_size else torch.zeros(count, 0)
        rows, memory = self.chooser(columns, images, mask, memory)
        action = self.decoder(rows)
        return (action, memory) if self.memory_size else action


class _AtSeat(nn.Module):
    """Puts one seat's observation and mask into joint ones, and takes its part of the action."""

    sources: Tensor  # for each joint column, the seat's own that it is, or else the last
    fixed: Tensor  # [C]: the seat's number in its column
    idle_mask: Tensor
    action_columns: Tensor

    def __init__(self, chooser: nn.Module, view: SeatView) -> None:
        super().__init__()
        seats, role = view.seats, view.role
        self.chooser, self.mask_columns = chooser, role.mask_columns
        self.images = [
            [image.shape for image in one.observations.layout.images] for one in seats.roles
        ]
        self.role = view.role_index

        fixed = seats.blank_rows(1)
        seats.seat_column(fixed)[...] = view.seat
        sources = np.full(seats.observations.layout.columns, len(role.columns))
        sources[role.columns] = np.arange(len(role.columns))
        self.register_buffer("sources", torch.tensor(sources))
        self.register_buffer("fixed", torch.tensor(seats.columns(fixed)[0]))
        self.register_buffer("idle_mask", torch.tensor(role.idle_mask))
        self.register_buffer("action_columns", torch.tensor(role.action_columns))

    def forward(
        self, columns: Tensor, images: list[Tensor], mask: Tensor, memory: Tensor
    ) -> tuple[Tensor, Tensor]:
        count, own = columns.shape[0], self.mask_columns
        padded = torch.cat([columns, torch.zeros(count, 1)], 1)
        joint = padded.index_select(1, self.sources) + self.fixed
        all_images = []
        for role, shapes in enumerate(self.images):
            all_images += images if role == self.role else [torch.zeros(count, *s) for s in shapes]
        idle = self.idle_mask.expand(count, -1)
        joint_mask = torch.cat([idle[:, : own.start], mask, idle[:, own.stop :]], 1)
        rows, memory = self.chooser(joint, all_images, joint_mask, memory)
        return rows.index_select(1, self.action_columns), memory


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


def _stand_in(leaf: Leaf, count: int) -> Tensor:
    return torch.zeros(count, *leaf.space.shape, dtype=dtype_of(leaf))


def _with_tuples(space: Space, parts: Any) -> Any:
    """Nested dicts as `space` nests them. What a Tuple lacks is an empty tuple, to keep places."""
    if isinstance(space, spaces.Tuple):
        return tuple(
            _with_tuples(own, parts[n]) if n in parts else () for n, own in children(space)
        )
    if isinstance(space, spaces.Dict):
        return {key: _with_tuples(own, parts[key]) for key, own in children(space) if key in parts}
    return parts


def _name(root: str, leaf: Leaf) -> str:
    return ".".join(map(str, (root, *leaf.path)))
