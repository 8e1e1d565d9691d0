"""A custom env: plain Gymnasium, with a Dict observation and a masked composite action.

A courier on a grid fetches a parcel, which can be picked up only from its own square.

    rlcore-train algo=dqn env=gym env.id=courier:Courier-v0 +env.kwargs.size=4 total_steps=20_000
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

MOVES = np.array([[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]])


class Courier(gymnasium.Env):
    def __init__(self, size: int = 5) -> None:
        self.size = size
        square = spaces.MultiDiscrete([size, size])
        self.observation_space = spaces.Dict(courier=square, parcel=square)
        self.action_space = spaces.MultiDiscrete([len(MOVES), 2])  # a move, and whether to pick up

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        super().reset(seed=seed)
        self.courier, self.parcel = self.np_random.integers(self.size, size=(2, 2))
        return self.observe(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, Any]:
        move, pick_up = action
        self.courier = self.courier + MOVES[move]
        return self.observe(), 1.0 if pick_up else -0.05, bool(pick_up), False, {}

    def action_masks(self) -> np.ndarray:
        """The two heads' masks, end to end. `step` can trust that they are obeyed."""
        targets = self.courier + MOVES
        on_grid = ((targets >= 0) & (targets < self.size)).all(axis=1)
        return np.append(on_grid, [True, (self.courier == self.parcel).all()])

    def observe(self) -> dict[str, np.ndarray]:
        return {"courier": self.courier.copy(), "parcel": self.parcel.copy()}


gymnasium.register("Courier-v0", Courier, max_episode_steps=30)
