"""Makes a `Game` of any `Matches`: with teams, self-play, saved opponents and tournaments."""

import functools
from typing import Any

import numpy as np

from rlcore.errors import RlcoreError, named
from rlcore.games import teams as teamwork
from rlcore.games.game import Game, PoolKeys
from rlcore.games.matches import Matches
from rlcore.games.players import Opponent, Player, RandomPlayer, SeatBlind
from rlcore.games.pool import Pool
from rlcore.games.survey import Survey, survey
from rlcore.games.table import OUTCOMES, Deal, Table
from rlcore.games.viewpoint import Viewpoint
from rlcore.interfaces import Array, State, Step
from rlcore.native.random import derive_seed
from rlcore.spaces import are_alike

# In this share of the training matches nobody is told their seat, so that an agent can also be
# asked for a move without `player`.
BLIND_SHARE = 0.2
MOVES_OF_A_SHORT_MATCH = 20  # for each player


class SeatedGame(Game):
    """Training learns from every seat that the agent plays, through `table`.

    `reset` and `step` show each match from one of those seats, which is how it is evaluated.
    """

    table: Table
    may_be_deterministic = True

    def __init__(
        self,
        name: str,
        matches: Matches,
        teams: teamwork.Teams,
        opponent: str | Player | list[Player],
        opponent_greedy: bool,
        side: str,
        pool: PoolKeys,
    ) -> None:
        self.name, self.matches, self.seats = name, matches, matches.seats
        self.num_envs, self.seat_count = matches.to_move.shape
        self.observation_space = self.seats.observations.space
        self.action_space = self.seats.actions.space

        self._teams_were_found = teams == "auto"
        if self._teams_were_found:
            team_of = teamwork.found_teams(self.survey)
        else:
            team_of = teamwork.team_of_each(teams, self.seats.players)
        self.is_cooperative = not team_of.any()
        if self.is_cooperative and opponent != "self":
            raise RlcoreError(
                f"{name} is cooperative, so the agent plays every seat and has no opponent. "
                "To make it a contest, type env.teams=apart or name the teams."
            )
        self.stat_names = () if self.is_cooperative else OUTCOMES
        self.seat_opponent("random" if self.is_cooperative else opponent, opponent_greedy, pool)

        deal = Deal(self._team_at(side, team_of), blind=float(not self.seats.shows_seat))
        self.table = Table(matches, team_of, len(self.stat_names), deal)
        self._viewpoint = Viewpoint(self.table)
        self.obs, self.mask = self._viewpoint.obs, self._viewpoint.mask
        self.played_by(RandomPlayer(self.seats.actions.layout), greedy=False)

    @functools.cached_property
    def survey(self) -> Survey:
        with named(self.name):
            return survey(self.matches)

    @classmethod
    def evaluation_variants(cls, keys: dict[str, Any]) -> dict[str, dict[str, Any]]:
        """Each names an opponent, even the same one, so that a training env is never borrowed."""
        if teamwork.is_cooperative(keys["teams"]):
            return {"": {"opponent": "self"}}
        if keys["opponent"] in (*cls.scripts, "random"):
            return {"": {"opponent": keys["opponent"]}}
        if cls.saved_opponent(keys):
            return {"opponent": {}, "random": {"opponent": "random"}}
        return super().evaluation_variants(keys)

    def training_variants(self) -> dict[str, dict[str, Any]]:
        if not isinstance(self.opponent, Pool):
            return {}
        return {"earlier": {"opponent": self.opponent.versions[::-1], "opponent_greedy": False}}

    def audit(self) -> list[str]:
        notes = [self._kind_of_game()]
        if not len(self.survey.payments):
            count, cut = len(self.survey.totals), self.survey.cut
            notes.append(
                f"Nobody got any reward in {count} random matches, of which {cut} were truncated. "
                "Unless better play gets one, nothing can be learned."
            )
        if self.seats.state_size:
            notes.append(f"A critic also sees the game's state of {self.seats.state_size} numbers.")
        return notes

    def found_keys(self) -> dict[str, Any]:
        return {"teams": teamwork.as_teams(self.table.team_of, self.seats.players)}

    def needs_mixed_play(self) -> bool:
        """Against a fixed opponent, some greedy policy is always among the best."""
        return self._pool_keys is not None and self.survey.has_chance_or_secrets

    def kind_of_task(self) -> str | None:
        if self.is_cooperative:
            return "cooperative"
        if self.needs_mixed_play():
            return "long" if self.survey.moves > MOVES_OF_A_SHORT_MATCH else "mixed"
        return "board" if self.seats.observations.layout.boards else None

    def fits(self, agent: Any) -> bool:
        return super().fits(agent) or self._fits_without_seats(agent)

    def player(self, entrant: str | Player) -> Player:
        player = super().player(entrant)
        if hasattr(player, "observations") and not Game.fits(self, player):
            return SeatBlind(player, self.seats.roles[0])
        return player

    def played_by(self, player: Player, greedy: bool) -> None:
        self._viewpoint.teammate = Opponent(self.num_envs, [player], greedy, self.seat_count)

    def hide_seats(self) -> None:
        """From the next `reset` on, tell nobody their seat."""
        self.table.deal = self.table.deal._replace(blind=1.0)

    def start_training(self) -> None:
        deal = self.table.deal._replace(mirror=self.mirror)
        if self.seats.shows_seat and len(self.seats.roles) == 1:
            deal = deal._replace(blind=BLIND_SHARE)
        self.table.deal = deal

    def reset(self, seed: int) -> None:
        self.opponent.reset(seed)
        with named(self.name):
            self._viewpoint.reset(self.opponent, seed)

    def step(self, actions: Array, active: Array | None = None) -> Step:
        with named(self.name):
            return self._viewpoint.step(self.opponent, actions, active)

    def state_dict(self) -> State:
        """Of training, which plays through the table and leaves the viewpoint unused."""
        return {
            "opponent": self.opponent.state_dict(),
            "matches": self.matches.state_dict(),
            "table": self.table.state_dict(),
            "seed": int(self.table.seating.dealer["rng"][0]),
        }

    def load_state_dict(self, state: State) -> None:
        self.opponent.load_state_dict(state["opponent"])
        if state["matches"] is None:
            self.opponent.memory[:] = 0
            self.table.reset(derive_seed(state["seed"]))
        else:
            self.matches.load_state_dict(state["matches"])
            self.table.load_state_dict(state["table"])

    def seating_arrays(self) -> dict[str, Array]:
        """What `arrays` needs beside those of the matches."""
        opponent = {"opponent": self.opponent.memory_by_match}
        return self.table.arrays() | self._viewpoint.arrays() | opponent

    def _team_at(self, side: str, team_of: Array) -> int:
        players = self.seats.players
        if side == "random":
            return -1
        if side in players:
            return int(team_of[players.index(side)])
        if side in self.sides:
            return min(self.sides.index(side), int(team_of.max()))
        raise RlcoreError(
            f"env.side={side} should be random, first, second, or one of the players "
            f"{', '.join(players):.300}."
        )

    def _fits_without_seats(self, agent: Any) -> bool:
        role, *others = self.seats.roles
        spaces = agent.observations.space, agent.actions.space
        return not others and are_alike(spaces, (role.observations.space, role.actions.space))

    def _kind_of_game(self) -> str:
        if self.is_cooperative:
            kind = "The game is cooperative: the agent plays every seat, and is scored with itself."
        else:
            teams = teamwork.members(self.table.team_of, self.seats.players)
            kind = f"The game is a contest of {' against '.join(map(' + '.join, teams)):.500}."
        if not self._teams_were_found:
            return kind
        grounds = "Random play shows that" if np.size(self.survey.payments) else "That is a guess"
        return f"{kind} {grounds}; env.teams overrules it."
