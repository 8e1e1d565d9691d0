"""Finds out whether a game has chance or hidden moves, where the best play may be to mix moves."""

from typing import Any

import numpy as np

from rlcore.games.players import RandomPlayer
from rlcore.native.random import streams
from rlcore.spaces import ActionCodec, ObservationCodec

from .turns import Simultaneous, Turns
from .views import Views

TRIED_MOVES = 500


def has_chance_or_secrets(
    match: Turns, observations: ObservationCodec, actions: ActionCodec
) -> bool:
    """Whether, in random play, one start or one move from one view leads to different things."""
    if isinstance(match, Simultaneous):
        return True
    view, player, rng = Views(1, observations, actions), RandomPlayer(actions.layout), streams(0, 1)
    outcomes: dict[Any, Any] = {}
    position: Any = None  # the mover's seat and view, while a match is on
    for attempt in range(TRIED_MOVES):
        if position is None:
            match.reset(attempt)
            cause, rewards = None, match.totals[:]
        else:
            action, before = player.choose(view.obs, view.mask, rng, False), match.totals[:]
            match.play(actions.decode_each(action)[0])
            # The ending is part of the cause, because a view need not show a time limit.
            cause = position, action.tobytes(), match.mover is None
            rewards = np.subtract(match.totals, before).round(6).tolist()
        position = None
        if match.mover is not None:
            view.put(0, match, match.mover)
            view.flush()
            position = match.mover, view.obs.tobytes()
        if outcomes.setdefault(cause, (position, rewards)) != (position, rewards):
            return True
    return False
