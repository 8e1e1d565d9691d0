"""Round robins of a contest, between saved agents and scripts."""

from rlcore.tournament.round_robin import play
from rlcore.tournament.standings import Standings

__all__ = ["Standings", "play"]
