"""Shows a torso only what it may see: its own role's parts, and a critic's only if it is one."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from rlcore.layouts import ObservationLayout, Part

MakeTorso = Callable[[ObservationLayout], nn.Module]


@dataclass(frozen=True)
class Torsos:
    """The `make_torso` that models get. It builds the user's torso for what that may see."""

    make_torso: MakeTorso
    is_critic: bool = False

    def __call__(self, layout: ObservationLayout) -> nn.Module:
        if layout.role_of or (layout.has_critic_only and not self.is_critic):
            return ByRole(layout, self.make_torso, self.is_critic)
        return self.make_torso(layout)


def for_critic(make_torso: MakeTorso) -> MakeTorso:
    """A `make_torso` whose torsos also see `network.critic_only`, and the state of a game."""
    if isinstance(make_torso, Torsos):
        return dataclasses.replace(make_torso, is_critic=True)
    return make_torso


class _Share(NamedTuple):
    """What one role's torso reads."""

    features: tuple[tuple[int, int], ...]  # from and to
    images: tuple[int, ...]

    @classmethod
    def of(cls, parts: list[Part]) -> "_Share":
        spans: list[tuple[int, int]] = []
        for part in parts:
            if part.kind != "image":
                follows_on = spans and spans[-1][1] == part.start
                spans.append((spans.pop()[0] if follows_on else part.start, part.stop))
        images = tuple(part.start for part in parts if part.kind == "image")
        return cls(tuple(spans) or ((0, 0),), images)


class ByRole(nn.Module):
    """The outputs of all torsos side by side, with zeros for those of other roles.

    So a linear head has separate weights for each role too. An env that is no game has one role.
    """

    is_of_role: Tensor  # [seats + 1, roles]

    def __init__(self, layout: ObservationLayout, make_torso: MakeTorso, is_critic: bool) -> None:
        super().__init__()
        roles = [*layout.role_of, 0]  # the seat's features come last, and end with "not known"
        self.seat_start = layout.features - len(roles)
        visible = [part for part in layout.fields if is_critic or not part.critic_only]
        self.torsos, self.shares = nn.ModuleList(), []
        for role in range(max(roles) + 1):
            own = [part for part in visible if part.role in (role, None)]
            self.torsos.append(make_torso(layout.narrowed(own)))
            self.shares.append(_Share.of(own))

        self.memory_size = getattr(self.torsos[0], "memory_size", 0)
        is_of_role = nn.functional.one_hot(torch.tensor(roles)).float()
        self.register_buffer("is_of_role", is_of_role, persistent=False)

    def forward(self, features: Tensor, *images: Tensor, memory: Tensor | None = None) -> Any:
        outputs, memories = [], []
        for torso, share in zip(self.torsos, self.shares, strict=True):
            own = torch.cat([features[:, start:stop] for start, stop in share.features], 1)
            own_images = [images[index] for index in share.images]
            if memory is None:
                outputs.append(torso(own, *own_images))
            else:
                output, remembered = torso(own, *own_images, memory=memory)
                outputs.append(output)
                memories.append(remembered)
        if len(outputs) > 1:
            flags = (features[:, self.seat_start :] @ self.is_of_role).split(1, 1)
            outputs = [x * flag for x, flag in zip(outputs, flags, strict=True)]
            memories = [x * flag for x, flag in zip(memories, flags, strict=False)]
        joined = torch.cat(outputs, 1)
        return joined if memory is None else (joined, torch.stack(memories).sum(0))
