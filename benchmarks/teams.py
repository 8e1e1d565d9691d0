"""The table of docs/teams.md: `python -m benchmarks.teams`. It needs mpe2 and lbforaging.

Each agent trains with nothing else typed, and then plays through the game's own PettingZoo API.
"""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import rlcore
from benchmarks.commands import for_each_game, print_row, print_titles, trained

EPISODES = 1000
FIRST_SEED = 10**6
# The module in which each is scored, and how the names of each team's players begin.
GAMES = {
    "spread": ("mpe2.simple_spread_v4", [""]),
    "simple_spread": ("mpe2.simple_spread_v4", [""]),
    "simple_speaker_listener": ("mpe2.simple_speaker_listener_v4", [""]),
    "simple_tag": ("mpe2.simple_tag_v4", ["adversary", "agent"]),
    "foraging": ("examples.foraging", [""]),
}


def mean_return(module: str, team: str, act: Callable[..., Any] | None) -> float:
    """Of a player of the team, which `act` plays. All the others move at random."""
    game, total = importlib.import_module(module).parallel_env(), 0.0
    own = [player for player in game.possible_agents if player.startswith(team)]
    for seat, player in enumerate(game.possible_agents):
        game.action_space(player).seed(seat)
    for episode in range(EPISODES):
        views, _ = game.reset(seed=FIRST_SEED + episode)
        while game.agents:
            actions = {player: game.action_space(player).sample() for player in game.agents}
            if act:
                actions |= {player: act(views[player], player=player) for player in own}
            views, rewards, *_ = game.step(actions)
            total += sum(rewards[player] for player in own)
    return total / len(own) / EPISODES


def measure(game: str, seeds: list[int], folder: Path) -> None:
    module, teams = GAMES[game]
    typed = "env=spread" if game == "spread" else f"env=pettingzoo env.id={module}"
    runs = [folder / f"{game}_seed-{seed}" for seed in seeds]
    seconds = [f"{trained(typed, seed, run):.0f}" for seed, run in zip(seeds, runs, strict=True)]
    print_titles("game", "team", "random", "agent, by seed", "seconds")
    for team in teams:
        scores = np.array([mean_return(module, team, rlcore.load(run).act) for run in runs])
        chance = mean_return(module, team, None)
        shown = ", ".join(f"{score:.3g}" for score in scores)
        print_row(game, team or "all", f"{chance:.3g}", shown, ", ".join(seconds))


if __name__ == "__main__":
    for_each_game(__doc__, GAMES, measure)
