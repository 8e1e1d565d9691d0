"""Plays a batch of matches to their ends."""

import numpy as np

from rlcore.games.game import Game
from rlcore.games.players import Player
from rlcore.interfaces import Array
from rlcore.native.random import derive_seed, streams


def play_out(game: Game, player: Player, seed: int, greedy: bool, max_steps: int) -> Array:
    """The player's statistics [N, K] from one match in each of the game's envs.

    A match that outlasts `max_steps` has statistics of zero, which make it a draw.
    """
    game.reset(derive_seed(seed, 0))
    rng, memory = streams(derive_seed(seed, 1), game.num_envs), player.new_memory(game.num_envs)
    stats = np.zeros((game.num_envs, len(game.stat_names)), np.float32)
    playing = np.ones(game.num_envs, bool)
    for _ in range(max_steps):
        step = game.step(player.choose(game.obs, game.mask, rng, greedy, memory=memory), playing)
        ended = step.terminated | step.truncated
        stats[ended] = step.stats[ended]
        playing &= ~ended
        if not playing.any():
            break
    return stats
