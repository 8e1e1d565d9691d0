"""Connect Four, with the observations and actions of PettingZoo's `connect_four_v3`."""

from typing import NamedTuple

import numpy as np
import torch
from gymnasium.spaces import Box, Dict, Discrete
from PIL import Image, ImageDraw
from torch import Tensor

from .rules import Random, TorchGame

ROWS, COLUMNS = 6, 7


class Position(NamedTuple):
    discs: Tensor  # [B, ROWS, COLUMNS, 2]: 1 where each seat has a disc; row 0 is the top
    turn: Tensor  # [B, 2]: 1 for the seat that is to move


class ConnectFour(TorchGame):
    players = ("player_0", "player_1")
    teams = "apart"
    observation_space = Dict(
        action_mask=Box(0, 1, (COLUMNS,), np.int8),
        observation=Box(0, 1, (ROWS, COLUMNS, 2), np.int8),
    )
    action_space = Discrete(COLUMNS)
    frames_per_second = 1

    def reset(self, count: int, random: Random) -> Position:
        first_seat = torch.tensor([1.0, 0.0])
        return Position(torch.zeros(count, ROWS, COLUMNS, 2), first_seat.expand(count, 2))

    def to_move(self, state: Position) -> Tensor:
        return state.turn > 0

    def step(
        self, state: Position, action: Tensor, random: Random
    ) -> tuple[Position, Tensor, Tensor]:
        column = (action * state.turn).sum(1, keepdim=True)
        landing_row = ROWS - 1 - state.discs.sum((1, 3))  # [B, COLUMNS]
        is_landing = torch.arange(ROWS)[:, None] == landing_row[:, None]
        is_chosen = torch.arange(COLUMNS) == column
        new_disc = (is_landing & is_chosen[:, None])[..., None]
        movers = state.turn[:, None, None]
        discs = state.discs + new_disc * movers

        has_won = has_four((discs * movers).sum(3))
        is_full = discs.sum((1, 2, 3)) == ROWS * COLUMNS
        reward = has_won[:, None] * (2 * state.turn - 1)
        return Position(discs, 1 - state.turn), reward, has_won | is_full

    def observe(self, state: Position, seat: int) -> dict[str, Tensor]:
        own_first = torch.stack([state.discs[..., seat], state.discs[..., 1 - seat]], 3)
        has_room = 1 - state.discs[:, 0].sum(2)
        return {"observation": own_first, "action_mask": has_room * state.turn[:, seat, None]}

    def picture(self, state: Position) -> np.ndarray:
        image = Image.new("RGB", (60 * COLUMNS, 60 * ROWS), "#27415f")
        for row, column in np.ndindex(ROWS, COLUMNS):
            first, second = state.discs[row, column]
            colour = "#e8533a" if first else "#f2c14e" if second else "white"
            ImageDraw.Draw(image).circle((60 * column + 30, 60 * row + 30), 24, colour)
        return np.asarray(image)


def has_four(discs: Tensor) -> Tensor:
    """Whether one player's discs [B, ROWS, COLUMNS] hold a line of four, [B]."""
    down = [slice(step, ROWS - 3 + step) for step in range(4)]
    right = [slice(step, COLUMNS - 3 + step) for step in range(4)]
    whole = [slice(None)] * 4
    found = []
    for rows, columns in ((down, whole), (whole, right), (down, right), (down, right[::-1])):
        a, b, c, d = (discs[:, row, column] for row, column in zip(rows, columns, strict=True))
        found.append((a * b * c * d).amax((1, 2)))
    return torch.stack(found, 1).amax(1) > 0
