"""The exploitabilities of docs/self-play.md: `python -m benchmarks.mixed_play`.

It needs open-spiel, which works them out for the poker games. Exploitability is what a best
response wins against the agent, as a mean over the two seats.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pyspiel
from gymnasium.spaces import Box, Discrete
from open_spiel.python.algorithms.exploitability import exploitability
from open_spiel.python.policy import TabularPolicy
from pettingzoo import AECEnv, ParallelEnv

import rlcore
from benchmarks.commands import for_each_game, print_row, print_titles, trained
from examples.kuhn import HISTORIES

PLAYERS = ("first", "second")


class Lopsided(ParallelEnv):
    """Rock, paper and scissors, in which rock's win pays double."""

    possible_agents = PLAYERS
    payoffs = np.array([[0, -1, 2], [1, 0, -1], [-2, 1, 0]], float)

    def observation_space(self, agent: str) -> Discrete:
        return Discrete(1)

    def action_space(self, agent: str) -> Discrete:
        return Discrete(3)

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        self.agents = list(PLAYERS)
        return dict.fromkeys(PLAYERS, 0), {}

    def step(self, actions: dict[str, int]) -> tuple[dict, ...]:
        won, self.agents = self.payoffs[actions["first"], actions["second"]], []
        rewards = {"first": won, "second": -won}
        return dict.fromkeys(PLAYERS, 0), rewards, dict.fromkeys(PLAYERS, True), {}, {}


class Leduc(AECEnv):
    """OpenSpiel's Leduc poker. A player sees its information state."""

    possible_agents = PLAYERS
    game = pyspiel.load_game("leduc_poker")

    def observation_space(self, agent: str) -> Box:
        return Box(0, 1, (self.game.information_state_tensor_size(),))

    def action_space(self, agent: str) -> Discrete:
        return Discrete(3)

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self.rng, self.hand = np.random.default_rng(seed), self.game.new_initial_state()
        self.agents, self.truncations = list(PLAYERS), dict.fromkeys(PLAYERS, False)
        self._deal()

    def observe(self, agent: str) -> np.ndarray:
        return np.float32(self.hand.information_state_tensor(PLAYERS.index(agent)))

    def step(self, action: int) -> None:
        self.hand.apply_action(action)
        self._deal()

    def _deal(self) -> None:
        hand = self.hand
        while hand.is_chance_node():
            cards = hand.legal_actions()
            hand.apply_action(cards[self.rng.integers(len(cards))])
        self.rewards = self._cumulative_rewards = dict(zip(PLAYERS, hand.returns(), strict=True))
        self.terminations = dict.fromkeys(PLAYERS, hand.is_terminal())
        self.infos: dict[str, dict] = {player: {} for player in PLAYERS}
        if not hand.is_terminal():
            self.agent_selection = PLAYERS[hand.current_player()]
            self.infos[self.agent_selection]["action_mask"] = np.int8(hand.legal_actions_mask())


def of_lopsided(agent: Any, told: bool) -> float:
    mixes = [agent.probabilities(0, player=player if told else None) for player in PLAYERS]
    return float(np.mean([(Lopsided.payoffs @ mix).max() for mix in mixes]))


def of_poker(name: str, agent: Any, told: bool) -> float:
    game = pyspiel.load_game(name)
    policy = TabularPolicy(game)
    for row, hand in zip(policy.action_probability_array, policy.states, strict=True):
        player = PLAYERS[hand.current_player()] if told else None
        if name == "kuhn_poker":
            card, *history = hand.information_state_string()
            obs = np.array([int(card), HISTORIES.index("".join(history))])
        else:
            obs = np.float32(hand.information_state_tensor())
        row[:] = agent.probabilities(obs, hand.legal_actions_mask(), player)
    return exploitability(game, policy)


GAMES = {
    "lopsided": "benchmarks.mixed_play:Lopsided",
    "kuhn_poker": "examples.kuhn",
    "leduc_poker": "benchmarks.mixed_play:Leduc",
}


def measure(game: str, seeds: list[int], folder: Path) -> None:
    print_titles("game", "seed", "seconds", "exploitability", "without `player`")
    for seed in seeds:
        run = folder / f"{game}_seed-{seed}"
        seconds = trained(f"env=pettingzoo env.id={GAMES[game]}", seed, run)
        agent = rlcore.load(run)
        figures = [
            of_lopsided(agent, told) if game == "lopsided" else of_poker(game, agent, told)
            for told in (True, False)
        ]
        print_row(game, seed, f"{seconds:.0f}", *(f"{figure:.3f}" for figure in figures))


if __name__ == "__main__":
    for_each_game(__doc__, GAMES, measure)
