"""A tournament's results, for the terminal and for JSON."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from rich.console import Group
from rich.table import Column, Table
from rich.text import Text

from rlcore.interfaces import Array
from rlcore.tournament.ratings import Ratings


@dataclass(frozen=True)
class Standings:
    """Arrays follow the order of `players`."""

    players: list[str]
    matches: int  # of each pair
    wins: Array  # [K, K]: the row's wins over the column
    draws: Array  # [K, K]
    ratings: Ratings

    @property
    def points(self) -> Array:
        """The row's share of the points against the column, [K, K], with 0 on the diagonal."""
        return (self.wins + self.draws / 2) / self.matches

    def table(self) -> Group:
        """The ratings, best first, and the win matrix."""
        order = np.argsort(-self.ratings.rating, kind="stable")
        anchor = self.players[self.ratings.anchor]
        parts: list[Any] = [
            Text(
                f"{self.matches:,} matches a pair, sides swapped. Elo scale, with {anchor} at 0.\n"
            ),
            self._rating_table(order),
        ]
        if not self.ratings.bounded.all():
            parts.append("* Across a clean sweep from the player at 0: the gap may be any larger.")
        return Group(
            *parts, "\nWins-draws-losses of the row against the column", self._matrix(order)
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "players": self.players,
            "matches": self.matches,
            "wins": self.wins.tolist(),
            "draws": self.draws.tolist(),
            "anchor": self.players[self.ratings.anchor],
            "rating": self.ratings.rating.tolist(),
            "rating_ci95": self.ratings.interval.tolist(),
            "rating_bounded": self.ratings.bounded.tolist(),
        }

    def _rating_table(self, order: Array) -> Table:
        figures = (
            Column(title, justify="right", no_wrap=True)
            for title in ("points", "rating", "95% interval")
        )
        table = Table("#", Column("player", overflow="fold"), *figures, box=None, pad_edge=False)
        shares = self.points.sum(1) / (len(order) - 1)
        for rank, player in enumerate(order, 1):
            rating = round(self.ratings.rating[player])
            low, high = map(round, self.ratings.interval[player])
            table.add_row(
                str(rank),
                Text(self.players[player]),
                f"{shares[player]:.1%}",
                f"{rating}{' ' if self.ratings.bounded[player] else '*'}",
                "" if player == self.ratings.anchor else f"{low} to {high}",
            )
        return table

    def _matrix(self, order: Array) -> Table:
        ranks = [str(rank) for rank in range(1, len(order) + 1)]
        columns = (Column(rank, justify="right", overflow="fold") for rank in ranks)
        table = Table("#", *columns, box=None, pad_edge=False)
        for rank, row in zip(ranks, order, strict=True):
            records = zip(self.wins[row], self.draws[row], self.wins[:, row], strict=True)
            cells = ["-".join(map(str, record)) for record in records]
            cells[row] = "."
            table.add_row(rank, *(cells[column] for column in order))
        return table
