"""The table of scripted opponents in docs/lane.md: `python -m benchmarks.lane_opponents`."""

import argparse
import itertools
from typing import Any

import numpy as np

from rlcore.envs.lane.constants import HEAD_SIZES, HEADS
from rlcore.envs.lane.match import play_matches
from rlcore.envs.lane.scripts import Script
from rlcore.games import Player
from rlcore.interfaces import Array

EVERY_ACTION = list(itertools.product(*map(range, HEAD_SIZES)))


class Repeater(Player):
    """Repeats one action [H], or in each match its own of actions [N, H], legal or not."""

    def __init__(self, action: Any) -> None:
        self.action = np.array(action)

    def choose(self, obs: Array, *_: Any, **__: Any) -> Array:
        return np.broadcast_to(self.action, (len(obs), len(HEAD_SIZES)))


def row(label: str, stats: Array) -> str:
    wins, losses = stats[:, :2].mean(0)
    return f"| {label} | {wins:.1%} | {losses:.1%} | {1 - wins - losses:.1%} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--matches", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    def play(blue: Any, red: str) -> Array:
        return play_matches(blue, red, args.matches, args.seed)

    print("| blue against red | blue wins | red wins | draws |\n|---|---|---|---|")
    for blue, red in (("normal", "easy"), ("hard", "normal"), ("normal", "normal")):
        print(row(f"`{blue}` against `{red}`", play(Script(blue), red)), flush=True)
    print(row("random legal actions against `normal`", play("random", "normal")))
    results = {action: play(Repeater(action), "normal") for action in EVERY_ACTION}
    best = max(results, key=lambda a: (results[a][:, 0].sum(), -results[a][:, 1].sum()))
    names = ", ".join(values[value] for values, value in zip(HEADS.values(), best, strict=True))
    label = f"the best of all {len(results)} actions, repeated ({names}), against `normal`"
    print(row(label, results[best]))


if __name__ == "__main__":
    main()
