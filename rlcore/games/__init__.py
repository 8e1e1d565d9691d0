"""Two-player games, shown to the learner as one-player envs whose other seat an opponent fills."""

from rlcore.games.game import Game, PoolKeys, opponent_key, points
from rlcore.games.players import Opponent, Player, RandomPlayer

__all__ = ["Game", "Opponent", "Player", "PoolKeys", "RandomPlayer", "opponent_key", "points"]
