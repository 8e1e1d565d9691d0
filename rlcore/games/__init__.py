"""Games of any number of players: who takes each seat, and what the agent learns from."""

from rlcore.games.game import Game, PoolKeys, opponent_key
from rlcore.games.matches import Matches, Round
from rlcore.games.players import Opponent, Player, RandomPlayer, points
from rlcore.games.seated import SeatedGame
from rlcore.games.teams import TeamsKey
from rlcore.spaces.seats import Seats

__all__ = [
    "Game",
    "Matches",
    "Opponent",
    "Player",
    "PoolKeys",
    "RandomPlayer",
    "Round",
    "SeatedGame",
    "Seats",
    "TeamsKey",
    "opponent_key",
    "points",
]
