"""Gives each role of a game a torso of its own, and keeps the game's state from all but critics."""

import dataclasses
import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from rlcore.interfaces import ObservationLayout

MakeTorso = Callable[[ObservationLayout], nn.Module]


@dataclass(frozen=True)
class SeatTorsos:
    """A `make_torso` for joint rows. It builds the user's torso for what each role may see."""

    make_torso: MakeTorso
    sees_state: bool = False

    def __call__(self, layout: ObservationLayout) -> nn.Module:
        if layout.seats is None:
            return self.make_torso(layout)
        return ByRole(layout, self.make_torso, self.sees_state)


def for_critic(make_torso: MakeTorso) -> MakeTorso:
    """A `make_torso` whose torsos also see the state of a game that has one."""
    if isinstance(make_torso, SeatTorsos):
        return dataclasses.replace(make_torso, sees_state=True)
    return make_torso


class _Share(NamedTuple):
    """What one role's torso reads."""

    features: tuple[tuple[int, int], ...]  # from and to
    images: tuple[int, int]


class ByRole(nn.Module):
    """The outputs of all torsos side by side, with zeros for those of other roles.

    So a linear head has separate weights for each role too. A torso's features are its role's
    numbers, any state, its role's categories, and then the seat.
    """

    is_of_role: Tensor  # [seats + 1, roles]

    def __init__(self, layout: ObservationLayout, make_torso: MakeTorso, sees_state: bool) -> None:
        super().__init__()
        seats = layout.seats
        assert seats is not None
        state = seats.state_size if sees_state else 0
        # What a model has put in front of the observation, such as a critic's action.
        leading = layout.numbers - seats.state_size - sum(role.numbers for role in seats.roles)
        seat_values = layout.categories[-1]
        self.seat_start = layout.features - seat_values

        number_spans = _spans([role.numbers for role in seats.roles], leading)
        category_spans = _spans([sum(role.categories) for role in seats.roles], layout.numbers)
        image_spans = _spans([len(role.images) for role in seats.roles], 0)
        self.torsos, self.shares = nn.ModuleList(), []
        for index, role in enumerate(seats.roles):
            own = role.widened(leading)
            categories = (*own.categories, seat_values)
            own = dataclasses.replace(own, numbers=own.numbers + state, categories=categories)
            self.torsos.append(make_torso(own))
            spans = (
                (0, leading),
                number_spans[index],
                (layout.numbers - state, layout.numbers),
                category_spans[index],
                (self.seat_start, layout.features),
            )
            filled = tuple((start, stop) for start, stop in spans if start < stop)
            self.shares.append(_Share(filled, image_spans[index]))

        self.memory_size = getattr(self.torsos[0], "memory_size", 0)
        roles = torch.tensor([*seats.role_of, 0])
        self.register_buffer("is_of_role", nn.functional.one_hot(roles).float(), persistent=False)

    def forward(self, features: Tensor, *images: Tensor, memory: Tensor | None = None) -> Any:
        outputs, memories = [], []
        for torso, share in zip(self.torsos, self.shares, strict=True):
            own = torch.cat([features[:, start:stop] for start, stop in share.features], 1)
            first, last = share.images
            if memory is None:
                outputs.append(torso(own, *images[first:last]))
            else:
                output, remembered = torso(own, *images[first:last], memory=memory)
                outputs.append(output)
                memories.append(remembered)
        if len(outputs) > 1:
            flags = (features[:, self.seat_start :] @ self.is_of_role).split(1, 1)
            outputs = [x * flag for x, flag in zip(outputs, flags, strict=True)]
            memories = [x * flag for x, flag in zip(memories, flags, strict=False)]
        joined = torch.cat(outputs, 1)
        return joined if memory is None else (joined, torch.stack(memories).sum(0))


def _spans(sizes: list[int], start: int) -> list[tuple[int, int]]:
    return list(itertools.pairwise(itertools.accumulate(sizes, initial=start)))
