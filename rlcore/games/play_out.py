"""Plays matches to their ends."""

import numpy as np

from rlcore.games.game import Game
from rlcore.games.players import Player
from rlcore.interfaces import Array
from rlcore.native.random import derive_seed, streams


def play_out(
    game: Game, player: Player, matches: int, seed: int, greedy: bool, max_steps: int
) -> Array:
    """The player's statistics [matches, K]. Each of the game's envs plays one match a round.

    A match that outlasts `max_steps` has statistics of zero, which make it a draw.
    """
    game.played_by(player, greedy)
    game.reset(derive_seed(seed, 0))
    rng = streams(derive_seed(seed, 1), game.num_envs)
    stats = np.zeros((matches, len(game.stat_names)), np.float32)
    for done in range(0, matches, game.num_envs):
        playing = np.arange(game.num_envs) < matches - done
        memory = player.new_memory(game.num_envs)
        for _ in range(max_steps):
            actions = player.choose(game.obs, game.mask, rng, greedy, memory=memory)
            step = game.step(actions, playing)
            ended = np.flatnonzero(step.terminated | step.truncated)
            stats[done + ended] = step.stats[ended]
            playing[ended] = False
            if not playing.any():
                break
        else:
            game.reset(derive_seed(seed, 2, done))
    return stats
