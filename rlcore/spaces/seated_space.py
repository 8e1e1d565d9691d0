"""The observation space of an agent that plays any seat of a game. seats.py fills its rows."""

from collections.abc import Sequence

import numpy as np
from gymnasium import Space, spaces


class SeatedSpace(spaces.Dict):
    """`views` has the observation space of each role, and `role_of` the role of each seat.

    The seat takes one more value than there are seats, which stands for one that is not known.
    Unless it `shows_seat`, it always has that value.
    """

    def __init__(
        self,
        players: Sequence[str],
        role_of: Sequence[int],
        views: Sequence[Space],
        state_size: int,
        shows_seat: bool,
    ) -> None:
        self.players, self.role_of, self.views = tuple(players), tuple(role_of), list(views)
        self.state_size, self.shows_seat = state_size, shows_seat
        parts = [(f"role {index}", view) for index, view in enumerate(views)]
        if state_size:
            parts.append(("state", spaces.Box(-np.inf, np.inf, (state_size,), np.float32)))
        super().__init__([*parts, ("seat", spaces.Discrete(len(players) + 1))])

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, SeatedSpace)
            and (self.role_of, self.shows_seat) == (other.role_of, other.shows_seat)
            and super().__eq__(other)
        )
