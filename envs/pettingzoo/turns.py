"""One match of either kind of PettingZoo game, as a sequence of rounds."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

from pettingzoo import AECEnv, ParallelEnv

from rlcore.errors import RlcoreError


class Sight(NamedTuple):
    obs: Any  # None if the game shows nothing to a player who is out
    info: Mapping[str, Any]
    terminated: bool = False


class Turns(ABC):
    """The rounds of one match at a time. Its sights are the game's own, until the next round."""

    movers: dict[int, Sight]  # by seat; empty once the match is over
    leavers: dict[int, Sight]  # those who went out in the last round
    rewards: list[float]  # of the last round, for each seat

    def __init__(self, game: AECEnv | ParallelEnv) -> None:
        self.game, self.names = game, list(game.possible_agents)
        self._seats = {name: seat for seat, name in enumerate(self.names)}

    def reset(self, seed: int) -> None:
        self.leavers, self.rewards = {}, [0.0] * len(self.names)
        self._playing: set[Any] = set()
        self._out: set[Any] = set()
        self._begin(seed)

    def play(self, actions: dict[int, Any]) -> None:
        """Make each mover's move."""
        self.leavers, self.rewards = {}, [0.0] * len(self.names)
        self._play(actions)

    @abstractmethod
    def _begin(self, seed: int) -> None: ...

    @abstractmethod
    def _play(self, actions: dict[int, Any]) -> None: ...

    def _seat(self, name: Any) -> int:
        if name not in self._seats:
            raise RlcoreError(f"It has a player {name!r}, who is not in possible_agents.")
        return self._seats[name]

    def _pay(self, rewards: Mapping[Any, Any]) -> None:
        for name, reward in rewards.items():
            try:
                self.rewards[self._seat(name)] = paid = float(reward)
            except (TypeError, ValueError):
                raise RlcoreError(f"A reward should be a number, not {reward!r:.80}.") from None
            if not abs(paid) < 1e38:
                raise RlcoreError(f"The reward of {name} is {reward}.")

    def _retire(self, name: Any, sight: Sight) -> None:
        self._playing.discard(name)
        self._out.add(name)
        self.leavers[self._seat(name)] = sight

    def _note_players(self, playing: list[Any]) -> None:
        """One who has vanished without a flag is taken to have terminated."""
        for name in self._playing.difference(playing):
            self._retire(name, Sight(None, {}, terminated=True))
        self._playing.update(playing)
        self._out.difference_update(playing)


class TurnBased(Turns):
    """An `AECEnv`. The game says whose turn it is, so a seat may move many times in a row."""

    def _begin(self, seed: int) -> None:
        self.game.reset(seed=seed)
        self._paid_since_move = [0.0] * len(self.names)
        self._find_mover()

    def _play(self, actions: dict[int, Any]) -> None:
        ((seat, action),) = actions.items()
        self._paid_since_move[seat] = 0.0
        self.game.step(action)
        self._pay(self.game.rewards)
        for other, reward in enumerate(self.rewards):
            self._paid_since_move[other] += reward
        self._find_mover()

    def _find_mover(self) -> None:
        game = self.game
        for _ in range(len(self.names) + 1):
            self._take_stock()
            if not self._playing:
                self.movers = {}
                return
            if game.agent_selection in self._playing:
                break
            game.step(None)  # which is how a player who is out leaves
        else:
            raise RlcoreError(
                f"It gives the turn to {game.agent_selection}, who is out of the game."
            )

        name, seat = game.agent_selection, self._seat(game.agent_selection)
        obs, reported, _, _, info = game.last()
        self.movers = {seat: Sight(obs, info)}
        paid = self._paid_since_move[seat]
        if reported != paid and not math.isclose(reported, paid, rel_tol=1e-3, abs_tol=1e-4):
            raise RlcoreError(
                f"Its rewards paid {name} {paid:g} since that player's last move, but "
                f"last() reports {reported:g}. Each step() should set _cumulative_rewards[agent] "
                "to 0, set every entry of rewards, and call _accumulate_rewards()."
            )

    def _take_stock(self) -> None:
        game, playing = self.game, []
        terminations, truncations = game.terminations, game.truncations
        for name in game.agents:
            if not (terminations[name] or truncations[name]):
                playing.append(name)
            elif name not in self._out:
                self._retire(name, Sight(game.observe(name), game.infos[name], terminations[name]))
                self._paid_since_move[self._seat(name)] = 0.0
        self._note_players(playing)


class Simultaneous(Turns):
    """A `ParallelEnv`, in which all who are playing move at once."""

    def _begin(self, seed: int) -> None:
        answer = self.game.reset(seed=seed)
        if not (isinstance(answer, tuple) and len(answer) == 2):
            raise RlcoreError("reset() should return (observations, infos).")
        self._start_round(*answer, ended=set())

    def _play(self, actions: dict[int, Any]) -> None:
        answer = self.game.step({self.names[seat]: action for seat, action in actions.items()})
        if not (isinstance(answer, tuple) and len(answer) == 5):
            form = "(observations, rewards, terminations, truncations, infos)"
            raise RlcoreError(f"step() should return {form}.")
        observations, rewards, terminations, truncations, infos = answer
        self._pay(rewards)
        ended = {name for flags in (terminations, truncations) for name in flags if flags[name]}
        for name in ended - self._out:
            terminated = terminations.get(name, False)
            self._retire(name, Sight(observations.get(name), infos.get(name, {}), terminated))
        self._start_round(observations, infos, ended)

    def _start_round(
        self, observations: Mapping[Any, Any], infos: Mapping[Any, Any], ended: set[Any]
    ) -> None:
        gone = ended | self._out.difference(observations)
        playing = [name for name in self.game.agents if name not in gone]
        self._note_players(playing)
        self.movers = {}
        for name in playing:
            if name not in observations:
                raise RlcoreError(f"It gave no observation to {name}, who is still playing.")
            self.movers[self._seat(name)] = Sight(observations[name], infos.get(name, {}))
