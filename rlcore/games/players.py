"""Whoever can fill a seat, and the seats that the agent does not play in N matches."""

from collections import deque
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from rlcore.interfaces import ActionLayout, Array, State
from rlcore.native.jit import jit
from rlcore.native.random import uniform
from rlcore.spaces.seats import Role


class Player(Protocol):
    """The part of `Agent` that playing needs. A script derives from this and defines `choose`."""

    def new_memory(self, count: int) -> Array:
        return np.zeros((count, 0), np.float32)

    def choose(
        self, obs: Array, mask: Array, rng: Array, greedy: bool, *, memory: Array | None = None
    ) -> Array:
        """Actions [B, H]. Advances the streams `rng` [B] and `memory` [B, S]."""


class RandomPlayer(Player):
    """Picks uniformly among the legal values of each head, or within the bounds."""

    def __init__(self, actions: ActionLayout) -> None:
        self._actions = actions

    def choose(
        self, obs: Array, mask: Array, rng: Array, greedy: bool, *, memory: Array | None = None
    ) -> Array:
        from rlcore.functional.choices import best_action_rows  # workers do without PyTorch

        values = sum(self._actions.heads)
        draws = np.empty((len(obs), values + self._actions.continuous))
        _fill_uniform(rng, draws)
        picks = best_action_rows(self._actions, draws[:, :values], mask)
        return np.column_stack([picks, 2 * draws[:, values:] - 1]).astype(np.float32)


class SeatBlind(Player):
    """An agent that knows only a player's own observation, in a game whose rows hold more."""

    def __init__(self, agent: Player, role: Role) -> None:
        self._agent, self._role = agent, role

    def new_memory(self, count: int) -> Array:
        return self._agent.new_memory(count)

    def choose(
        self, obs: Array, mask: Array, rng: Array, greedy: bool, *, memory: Array | None = None
    ) -> Array:
        return self._agent.choose(self._role.take(obs), mask, rng, greedy, memory=memory)


class Opponent:
    """The envs are split evenly into tables, and each table has one of `players`.

    If there are more players than envs, they take turns from match to match. Its arrays have a
    row for each of the `seats` of each env.
    """

    def __init__(
        self, num_envs: int, players: Sequence[Player], greedy: bool, seats: int = 1
    ) -> None:
        shares = np.array_split(np.arange(num_envs), min(len(players), num_envs))
        self._tables = [slice(share[0] * seats, (share[-1] + 1) * seats) for share in shares]
        self._table_of_env = np.repeat(np.arange(len(shares)), list(map(len, shares)))
        self._players, self._greedy = list(players[: len(shares)]), greedy
        self._waiting = deque(players[len(shares) :])
        self.memory = players[0].new_memory(num_envs * seats)  # [N * seats, S]
        self.memory_by_match = self.memory.reshape(num_envs, self.memory.size // num_envs)

    def choose(self, obs: Array, mask: Array, rng: Array, asked: Array, out: Array) -> None:
        """Fill `out` [N, H] where `asked` [N] is true, and advance only those streams."""
        everyone = asked.all()
        for player, table in zip(self._players, self._tables, strict=True):
            rows = table if everyone else table.start + np.flatnonzero(asked[table])
            streams, memory = rng[rows], self.memory[rows]
            if len(streams):
                out[rows] = player.choose(
                    obs[rows], mask[rows], streams, self._greedy, memory=memory
                )
                if not everyone:  # a slice gave views
                    rng[rows], self.memory[rows] = streams, memory

    def reset(self, seed: int) -> None:
        self.memory[:] = 0

    def record(self, ended: Array, points: Array, steps: int | None = None) -> None:
        """Note one round, which ended the matches `ended` [E] with the agent's `points` [E].

        The agent took `steps` in it, which by default is one in each env.
        """
        self.memory_by_match[ended] = 0
        if not self._waiting:
            return
        for env in ended:
            self._waiting.append(self._players[env])
            self._players[env] = self._waiting.popleft()

    def state_dict(self) -> State:
        return {"memory": self.memory.copy()}

    def load_state_dict(self, state: State) -> None:
        self.memory[...] = state["memory"]


def points(stats: Array) -> Array:
    """1 for a win, a half for a draw and 0 for a loss, from a game's statistics [..., K]."""
    return (1 + stats[..., 0] - stats[..., 1]) / 2


@jit
def _fill_uniform(rng: Array, out: Array) -> None:
    for n in range(out.shape[0]):
        for column in range(out.shape[1]):
            out[n, column] = uniform(rng[n])
