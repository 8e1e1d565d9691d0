"""Who is on whose side: as it is typed, or as the rewards of random play show."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator

from rlcore.errors import RlcoreError
from rlcore.games.survey import Survey
from rlcore.interfaces import Array

# Each team's players, or "together" for one team of all, "apart" for one of each, or "auto".
Teams = str | list[list[str]]
CLEAR_CORRELATION = 0.3
STANDARD_ERRORS = 3.0


def _checked(teams: Any) -> Teams:
    if teams in ("auto", "together", "apart"):
        return teams
    is_list = isinstance(teams, list | tuple) and teams
    if is_list and all(isinstance(team, list | tuple) and team for team in teams):
        return [[str(player) for player in team] for team in teams]
    raise ValueError("auto, together, apart, or lists of players, as in [[a,b],[c,d]]")


TeamsKey = Annotated[Any, PlainValidator(_checked)]


def checked_teams(teams: Any, game: str) -> Teams:
    """Those that a game declares."""
    try:
        return _checked(teams)
    except ValueError as error:
        raise RlcoreError(f"{game}: Its teams should be {error}, not {teams!r:.80}.") from None


def is_cooperative(teams: Teams) -> bool:
    return teams == "together" or (not isinstance(teams, str) and len(teams) == 1)


def team_of_each(teams: Teams, players: Sequence[str]) -> Array:
    """Each seat's team [P]."""
    if isinstance(teams, str):
        return np.arange(len(players)) * (teams == "apart")
    named = [str(player) for team in teams for player in team]
    known = f"The players are {', '.join(players):.300}."
    for player in named:
        if player not in players:
            raise RlcoreError(f"env.teams names {player!r}, who is not in the game. {known}")
    for player in players:
        if named.count(player) != 1:
            times = f"{named.count(player)} times" if player in named else "in no team"
            raise RlcoreError(f"env.teams has {player!r} {times}, and should have it once. {known}")
    numbers = np.repeat(np.arange(len(teams)), [len(team) for team in teams])
    return numbers[[named.index(player) for player in players]]


def as_teams(team_of: Array, players: Sequence[str]) -> Teams:
    """The inverse of `team_of_each`. A word, where one says it, suits any number of players."""
    if not team_of.any():
        return "together"
    if (team_of == np.arange(len(players))).all():
        return "apart"
    return members(team_of, players)


def members(team_of: Array, players: Sequence[str]) -> list[list[str]]:
    return [np.compress(team_of == team, players).tolist() for team in range(team_of.max() + 1)]


def found_teams(survey: Survey) -> Array:
    """Each seat's team [P]. All are one team, unless someone gains where another loses."""
    seats = survey.totals.shape[1]
    apart = np.arange(seats)
    if not len(survey.payments):  # nothing to go by
        return apart if seats == 2 else 0 * apart

    alike = _cosines(survey.payments)
    correlation = _cosines(survey.totals - survey.totals.mean(0))
    clear = max(CLEAR_CORRELATION, STANDARD_ERRORS / np.sqrt(len(survey.totals)))
    rivals = (alike < -CLEAR_CORRELATION) | (correlation < -clear)
    if not rivals.any() and not _share_a_prize(survey.totals):
        return 0 * apart

    allies = ~rivals & (np.isclose(alike, 1) | (correlation > clear))
    team_of = apart.copy()
    for first, second in np.argwhere(allies):
        team_of[team_of == team_of[second]] = team_of[first]
    if (rivals & (team_of[:, None] == team_of)).any() or len(set(team_of)) == 1:
        return apart
    order = list(dict.fromkeys(team_of.tolist()))
    return np.array([order.index(team) for team in team_of.tolist()])


def _cosines(values: Array) -> Array:
    """Between the columns of [B, P], as [P, P]. It is 0 for a column of zeros."""
    values = np.where(np.abs(values) > 1e-9, values, 0).astype(np.float64)
    lengths = np.linalg.norm(values, axis=0)
    unit = values / np.where(lengths > 0, lengths, 1)
    return unit.T @ unit


def _share_a_prize(totals: Array) -> bool:
    """Whether the players' totals vary, and yet always add up to the same."""
    return bool(totals.sum(1).std() < 1e-4 * totals.std(0).max())
