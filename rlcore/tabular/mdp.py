"""The table that defines a finite MDP, checked once so that nothing downstream has to."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from rlcore.errors import RlcoreError
from rlcore.interfaces import Array

SUM_TOLERANCE = 1e-6  # lets float32 tables pass


class Outcome(NamedTuple):
    """One thing that can happen when `action` is taken in `state`."""

    state: int
    action: int
    probability: float
    next_state: int
    reward: float
    ends: bool = False  # the episode ends here even if `next_state` is not terminal


OUTCOME = np.dtype(list(zip(Outcome._fields, ["i8", "i8", "f8", "i8", "f8", "?"], strict=True)))


class Grid(NamedTuple):
    """How the states of a grid world lie on a map."""

    rows: tuple[str, ...]  # "#" wall, "." floor, "S" start, "G" goal, "T" trap
    cells: Array  # [S, 2]: each state's row and column
    arrows: str  # one character for each action

    @property
    def marks(self) -> Array:
        """The mark on each state's cell, [S]."""
        return np.array([self.rows[row][column] for row, column in self.cells.tolist()])


class FiniteMDP:
    """States, actions, transitions and rewards. The discount is an argument of each solver.

    `states` and `actions` are counts or names. An action is legal in a state if it has outcomes
    there. `start` is a state or probabilities [S]. A `terminal` state ends the episode on entry and
    is worth 0.

    Attributes:
        outcomes: records with the fields of `Outcome`, sorted by state and action.
        offsets: [S * A + 1]; pair `s * A + a` owns `outcomes[offsets[pair]:offsets[pair + 1]]`.
        transitions: sparse [S * A, S], the chance of going on to each state. Endings are left out.
        endings, rewards: [S, A], the chance that the episode ends, and the mean reward.
        legal: [S, A] bool. terminal: [S] bool. start: [S].
    """

    def __init__(
        self,
        states: int | Sequence[str],
        actions: int | Sequence[str],
        outcomes: Iterable[Outcome] | Array,
        start: int | Sequence[float] | Array = 0,
        terminal: Iterable[int] = (),
        grid: Grid | None = None,
    ) -> None:
        self.state_names, self.action_names = _names(states), _names(actions)
        self.num_states, self.num_actions = len(self.state_names), len(self.action_names)
        self.grid = grid
        self.terminal = np.zeros(self.num_states, bool)
        self.terminal[self._checked_states(list(terminal), "A terminal state")] = True
        self.start = self._checked_start(start)

        self.outcomes = table = self._checked_outcomes(outcomes)
        self.pairs = table["state"] * self.num_actions + table["action"]
        size = self.num_states * self.num_actions
        self.offsets = np.searchsorted(self.pairs, np.arange(size + 1))
        self.legal = self._per_pair(table["probability"]) > 0
        self.rewards = self._per_pair(table["probability"] * table["reward"])
        # Rewards that cancel must come to exactly 0, or a fair bet never ends at discount 1.
        stakes = self._per_pair(table["probability"] * np.abs(table["reward"]))
        self.rewards[np.abs(self.rewards) < 1e-15 * stakes] = 0.0
        self.endings = self._per_pair(table["probability"] * table["ends"])
        on = ~table["ends"]
        self.transitions = sparse.csr_array(
            (table["probability"][on], (self.pairs[on], table["next_state"][on])),
            shape=(size, self.num_states),
        )
        for state in np.flatnonzero(~self.legal.any(axis=1) & ~self.terminal):
            raise RlcoreError(f"{self.where(state)} has no action and is not terminal.")

    @classmethod
    def from_arrays(
        cls, transitions: ArrayLike, rewards: ArrayLike, legal: ArrayLike | None = None, **keys: Any
    ) -> FiniteMDP:
        """From dense `transitions` [S, A, S] and `rewards` [S, A] or [S, A, S].

        `legal` is [S, A] bool. `keys` are the constructor's, such as `start` and `terminal`.
        """
        transitions, rewards = np.asarray(transitions, float), np.asarray(rewards, float)
        shape = transitions.shape
        if len(shape) != 3 or shape[0] != shape[2] or rewards.shape not in (shape, shape[:2]):
            raise RlcoreError(
                "Transitions must be [S, A, S] and rewards [S, A] or [S, A, S], "
                f"not {list(shape)} and {list(rewards.shape)}."
            )
        # Keeping the first column makes a row of zeros an error, not an illegal action.
        kept = (transitions != 0) | (np.arange(shape[0]) == 0)
        if legal is not None:
            kept &= np.asarray(legal, bool)[..., None]
        table = np.zeros(kept.sum(), OUTCOME)
        table["state"], table["action"], table["next_state"] = np.nonzero(kept)
        table["probability"] = transitions[kept]
        table["reward"] = np.broadcast_to(rewards.reshape(*shape[:2], -1), shape)[kept]
        return cls(outcomes=table, **{"states": shape[0], "actions": shape[1], **keys})

    def to_gymnasium_table(self) -> dict[int, dict[int, list[tuple[float, int, float, bool]]]]:
        """`P[state][action]` as a list of (probability, next state, reward, terminated)."""
        table: dict[int, dict[int, list]] = {state: {} for state in range(self.num_states)}
        for state, action, *outcome in self.outcomes.tolist():
            table[state].setdefault(action, []).append(tuple(outcome))
        for state in np.flatnonzero(self.terminal).tolist():
            table[state] = {a: [(1.0, state, 0.0, True)] for a in range(self.num_actions)}
        return table

    def where(self, state: int | np.integer, action: int | None = None) -> str:
        """The opening of a message about a state, or an action in it."""
        text = f"State '{self.state_names[state]}'"
        return text if action is None else f"{text}, action '{self.action_names[action]}'"

    def _per_pair(self, terms: Array) -> Array:
        sums = np.bincount(self.pairs, terms, self.num_states * self.num_actions)
        return sums.reshape(self.num_states, self.num_actions)

    def _checked_states(self, indices: ArrayLike, what: str) -> Array:
        for index in np.setdiff1d(indices, np.arange(self.num_states)):
            raise RlcoreError(f"{what} is {index}, but states are 0 to {self.num_states - 1}.")
        return np.asarray(indices, int)

    def _checked_start(self, start: ArrayLike) -> Array:
        if np.ndim(start) == 0:
            start = np.arange(self.num_states) == self._checked_states(start, "The start")
        start = np.asarray(start, float)
        if start.shape != (self.num_states,) or not (start >= 0).all():
            raise RlcoreError(f"The start needs {self.num_states} probabilities, none negative.")
        if not abs(start.sum() - 1) <= SUM_TOLERANCE:
            raise RlcoreError(f"The start probabilities add up to {start.sum():.7g}, not 1.")
        for state in np.flatnonzero(self.terminal & (start > 0)):
            raise RlcoreError(f"{self.where(state)} is terminal, so no episode can start there.")
        return start / start.sum()

    def _checked_outcomes(self, outcomes: Iterable[Outcome] | Array) -> Array:
        if not isinstance(outcomes, np.ndarray):
            outcomes = np.array([Outcome(*outcome) for outcome in outcomes], OUTCOME)
        self._checked_states(outcomes["state"], "An outcome's state")
        for action in np.setdiff1d(outcomes["action"], np.arange(self.num_actions)):
            raise RlcoreError(f"An action is {action}, but they are 0 to {self.num_actions - 1}.")
        table = outcomes[~self.terminal[outcomes["state"]]]
        table = table[np.lexsort((table["action"], table["state"]))]

        pairs = table["state"] * self.num_actions + table["action"]
        chance, target = table["probability"], table["next_state"]
        totals = np.bincount(pairs, chance)[pairs]
        for wrong, values, problem in (
            (~(chance >= 0), chance, "{:.7g} is not a probability"),
            (~(abs(totals - 1) <= SUM_TOLERANCE), totals, "probabilities add up to {:.7g}, not 1"),
            (~np.isfinite(table["reward"]), table["reward"], "the reward is {}"),
            ((target < 0) | (target >= self.num_states), target, "there is no next state {}"),
        ):
            for row in np.flatnonzero(wrong):
                place = self.where(table["state"][row], table["action"][row])
                raise RlcoreError(f"{place}: {problem.format(values[row])}.")
        table["probability"] /= totals
        table["ends"] |= self.terminal[target]
        return table[table["probability"] > 0]


def _names(names: int | Sequence[str]) -> tuple[str, ...]:
    return tuple(map(str, range(names) if isinstance(names, int | np.integer) else names))
