"""One match of either kind of PettingZoo game, as a sequence of single moves by seats 0 and 1."""

import copy
import math
from abc import ABC, abstractmethod
from typing import Any

from pettingzoo import AECEnv, ParallelEnv

from rlcore.errors import RlcoreError


class Turns(ABC):
    """The turns of one match at a time. Each list has an entry for each seat."""

    mover: int | None  # the seat to move, or None once both are out
    # (observation, info) at the mover's turn, and for a seat that is out, when it went out.
    views: list[tuple[Any, Any]]
    infos: list[dict[str, Any]]  # likewise, even in a game that shows nothing to one who is out
    totals: list[float]  # all the rewards so far
    out: list[bool]
    terminated: list[bool]  # false for a seat that is out by truncation

    def __init__(self, game: AECEnv | ParallelEnv) -> None:
        self.game, self.names = game, list(game.possible_agents)

    def reset(self, seed: int | None) -> None:
        self.views, self.totals = [(None, None)] * 2, [0.0, 0.0]
        self.infos = [{}, {}]
        self.out, self.terminated = [False, False], [False, False]
        self._begin(seed)

    @abstractmethod
    def _begin(self, seed: int | None) -> None: ...

    @abstractmethod
    def play(self, action: Any) -> None:
        """Make the mover's move."""

    def _pay(self, rewards: dict[Any, Any]) -> None:
        for seat, name in enumerate(self.names):
            reward = rewards.get(name, 0)
            try:
                self.totals[seat] += float(reward)
            except (TypeError, ValueError):
                raise RlcoreError(f"A reward should be a number, not {reward!r:.80}.") from None
            if not math.isfinite(self.totals[seat]):
                raise RlcoreError(f"The reward of {name} is {reward}.")

    def _retire(self, seat: int, terminated: bool, view: tuple[Any, Any]) -> None:
        self.out[seat], self.terminated[seat] = True, bool(terminated)
        self.infos[seat] = copy.copy(view[1])
        if view[0] is None:  # some games show nothing to a player who is out
            return
        # The other seat may play on, and the game may then write over what this one saw.
        self.views[seat] = view if terminated else copy.deepcopy(view)


class TurnBased(Turns):
    """An `AECEnv`. The game says whose turn it is, so a seat may move many times in a row."""

    def _begin(self, seed: int | None) -> None:
        self.game.reset(seed=seed)
        self._totals_at_move = [0.0, 0.0]
        self._find_mover()

    def play(self, action: Any) -> None:
        assert self.mover is not None
        self._totals_at_move[self.mover] = self.totals[self.mover]
        self.game.step(action)
        self._pay(self.game.rewards)
        self._find_mover()

    def _find_mover(self) -> None:
        game = self.game
        terminations, truncations = game.terminations, game.truncations
        for seat, name in enumerate(self.names):
            if not self.out[seat] and (terminations[name] or truncations[name]):
                self._retire(seat, terminations[name], (game.observe(name), game.infos[name]))
        if all(self.out):
            self.mover = None
            return
        if self.out[self.names.index(game.agent_selection)]:
            game.step(None)
        self.mover = seat = self.names.index(game.agent_selection)
        if self.out[seat]:
            raise RlcoreError(f"It gives the turn to {self.names[seat]}, who is out of the game.")
        obs, reported, _, _, info = game.last()
        self.views[seat], self.infos[seat] = (obs, info), info
        paid = self.totals[seat] - self._totals_at_move[seat]
        if reported != paid and not math.isclose(reported, paid, rel_tol=1e-3, abs_tol=1e-4):
            raise RlcoreError(
                f"Its rewards paid {self.names[seat]} {paid:g} since that player's last move, but "
                f"last() reports {reported:g}. Each step() should set _cumulative_rewards[agent] "
                "to 0, set every entry of rewards, and call _accumulate_rewards()."
            )


class Simultaneous(Turns):
    """A `ParallelEnv`. Seats choose in turn, and neither sees the other's choice."""

    def _begin(self, seed: int | None) -> None:
        answer = self.game.reset(seed=seed)
        if not (isinstance(answer, tuple) and len(answer) == 2):
            raise RlcoreError("reset() should return (observations, infos).")
        self._start_round(*answer)

    def play(self, action: Any) -> None:
        self._actions[self.names[self._waiting.pop(0)]] = action
        if self._waiting:
            self.mover = self._waiting[0]
            return
        answer = self.game.step(self._actions)
        if not (isinstance(answer, tuple) and len(answer) == 5):
            form = "(observations, rewards, terminations, truncations, infos)"
            raise RlcoreError(f"step() should return {form}.")
        observations, rewards, terminations, truncations, infos = answer
        self._pay(rewards)
        for seat, name in enumerate(self.names):
            if not self.out[seat] and (terminations.get(name) or truncations.get(name)):
                view = observations.get(name), infos.get(name, {})
                self._retire(seat, terminations.get(name), view)
        self._start_round(observations, infos)

    def _start_round(self, observations: dict[Any, Any], infos: dict[Any, Any]) -> None:
        self._actions: dict[Any, Any] = {}
        self._waiting = [seat for seat in range(2) if not self.out[seat]]
        for seat in self._waiting:
            name = self.names[seat]
            if name not in observations:
                raise RlcoreError(f"It gave no observation to {name}, who is still playing.")
            self.infos[seat] = infos.get(name, {})
            self.views[seat] = observations[name], self.infos[seat]
        self.mover = self._waiting[0] if self._waiting else None
