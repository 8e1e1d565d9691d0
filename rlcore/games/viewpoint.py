"""Shows each of N matches as a one-player env, from one seat of the agent's team."""

import numpy as np

from rlcore.errors import RlcoreError
from rlcore.games.players import Opponent
from rlcore.games.table import Table, forget
from rlcore.interfaces import SCORE, Array, Step

MOST_ROUNDS_IN_A_ROW = 100_000  # of the other seats


class Viewpoint:
    """A step is one move of that seat, and the rounds up to its next turn or the match's end.

    What is paid before the seat's first turn counts in its first step. A match that ends before
    that turn is an episode of one step, whose action is ignored.
    """

    teammate: Opponent  # plays the team's other seats

    def __init__(self, table: Table) -> None:
        self.table = table
        matches = table.matches
        self.obs, self.mask = matches.obs[:, 0].copy(), np.ones_like(matches.mask[:, 0])
        self._all = np.arange(len(self.obs))
        # What the step under way has come to so far.
        score = np.zeros(len(self.obs), np.float32)
        self._owed = Step.blank(self.obs, self.mask, table.stats.shape[1], {SCORE: score})
        self._is_over = np.zeros(len(self.obs), bool)

    def reset(self, opponent: Opponent, seed: int) -> None:
        self.table.reset(seed)
        self.teammate.reset(seed)
        self._clear(self.table.everyone)
        self._begin(opponent, self.table.everyone)

    def step(self, opponent: Opponent, actions: Array, active: Array | None) -> Step:
        table, owed = self.table, self._owed
        active = table.everyone if active is None else active
        table.actions[self._all, table.seating.seat] = actions.reshape(len(active), -1)
        moving = active & ~self._is_over
        if moving.any():
            self._round(opponent, moving)
            self._wait_for_turn(opponent, moving)

        ended = active & self._is_over
        step = Step(
            reward=owed.reward * active,
            terminated=ended & ~owed.truncated,
            truncated=ended & owed.truncated,
            next_obs=np.where(ended[:, None], owed.next_obs, self.obs),
            next_mask=np.where(ended[:, None], owed.next_mask, self.mask),
            stats=owed.stats.copy(),
            extras={SCORE: owed.extras[SCORE] * active},
        )
        self._clear(active)
        if ended.any():
            self._begin(opponent, ended)
        return step

    def arrays(self) -> dict[str, Array]:
        """All that it holds of each match, each [N, ...]."""
        memory = self.teammate.memory_by_match
        own = {"obs": self.obs, "mask": self.mask, "is_over": self._is_over, "teammates": memory}
        return own | {"owed": self._owed.reward, "owed to the team": self._owed.extras[SCORE]}

    def _clear(self, matches: Array) -> None:
        owed = self._owed
        for array in (owed.reward, owed.extras[SCORE], owed.truncated, self._is_over):
            array[matches] = 0

    def _begin(self, opponent: Opponent, matches: Array) -> None:
        self.mask[matches] = True  # in case the seat never gets a turn
        self._wait_for_turn(opponent, matches)

    def _wait_for_turn(self, opponent: Opponent, waiting: Array) -> None:
        table = self.table
        for _ in range(MOST_ROUNDS_IN_A_ROW):
            matches, seat = table.matches, table.seating.seat
            waiting = waiting & ~self._is_over
            ready = waiting & matches.to_move[self._all, seat]
            self.obs[ready] = matches.obs[ready, seat[ready]]
            self.mask[ready] = matches.mask[ready, seat[ready]]
            waiting &= ~ready
            if not waiting.any():
                return
            self._round(opponent, waiting)
        raise RlcoreError(
            f"A player had no turn for {MOST_ROUNDS_IN_A_ROW:,} rounds. Give the game a time limit."
        )

    def _round(self, opponent: Opponent, active: Array) -> None:
        table, owed = self.table, self._owed
        own = self._all, table.seating.seat.copy()  # an ending deals the seats again
        teammates = table.seating.learned.copy()
        teammates[own] = False
        table.ask(self.teammate, teammates, active)
        played = table.play(opponent, active)
        forget(self.teammate.memory, played)

        owed.reward[:] += played.reward[own]
        owed.extras[SCORE][:] += table.team_reward
        is_out = played.terminated[own] | played.truncated[own]
        if is_out.any():
            owed.truncated[is_out] = ~played.terminated[own][is_out]
            owed.next_obs[is_out] = played.last_obs[own][is_out]
            owed.next_mask[is_out] = played.last_mask[own][is_out]
        owed.stats[played.over] = table.stats[played.over]
        self._is_over |= played.over
