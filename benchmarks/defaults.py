"""PPO with no preset beside Stable-Baselines3's default PPO: `python -m benchmarks.defaults`.

docs/scores.md gives the method. PPO is not tuned on these tasks. Each score is kept in
`--results` as it arrives, and is not measured again, so the command can be stopped and continued.
"""

import argparse
import json
import math
import statistics
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium
import torch
from gymnasium.wrappers import FlattenObservation

import rlcore

TASKS = [
    "InvertedPendulum-v5",
    "InvertedDoublePendulum-v5",
    "Reacher-v5",
    "Walker2d-v5",
    "minigrid:MiniGrid-Empty-Random-6x6-v0",
    "minigrid:MiniGrid-DoorKey-5x5-v0",
    "MinAtar/SpaceInvaders-v1",
    "MinAtar/Asterix-v1",
    "popgym:popgym-HigherLowerEasy-v0",
    "popgym:popgym-MineSweeperEasy-v0",
]
STEPS = 51_200  # a whole number of rollouts for both
EPISODES = 30
FIRST_EPISODE_SEED = 1_000_000


def make(task: str) -> gymnasium.Env:
    """Both get the same env. Grids are flat, since they are too small for the peer's CNN."""
    if task.startswith("MinAtar") and task not in gymnasium.registry:
        from minatar.gym import register_envs

        register_envs()
    env = gymnasium.make(task)
    if task.startswith("minigrid"):
        from minigrid.wrappers import ImgObsWrapper

        env = ImgObsWrapper(env)
    return FlattenObservation(env) if len(env.observation_space.shape or ()) > 1 else env


def score(task: str, act: Callable[[Any], Any]) -> float:
    env, total = make(task), 0.0
    for episode in range(EPISODES):
        obs, over = env.reset(seed=FIRST_EPISODE_SEED + episode)[0], False
        while not over:
            obs, reward, terminated, truncated, _ = env.step(act(obs))
            total, over = total + float(reward), terminated or truncated
    return total / EPISODES


def ours(task: str, seed: int) -> float:
    keys = {"total_steps": STEPS, "seed": seed, "threads": 1, "device": "cpu", "quiet": True}
    with tempfile.TemporaryDirectory() as folder:
        evaluation = {"times": 0, "episodes": EPISODES}
        agent = rlcore.train("ppo", partial(make, task), run_dir=folder, eval=evaluation, **keys)
    return score(task, agent.act)


def theirs(task: str, seed: int) -> float:
    """The better of its greedy and its sampled score, since rlcore chooses between those too."""
    from stable_baselines3 import PPO

    model = PPO("MlpPolicy", make(task), seed=seed, device="cpu").learn(STEPS)

    def act(obs: Any, greedy: bool) -> Any:
        return model.predict(obs, deterministic=greedy)[0][()]

    return max(score(task, partial(act, greedy=greedy)) for greedy in (True, False))


def verdict(own: list[float], peer: list[float]) -> str:
    """Level if the means lie within one standard error of their difference."""
    gap = statistics.mean(own) - statistics.mean(peer)
    variance = statistics.variance(own) + statistics.variance(peer) if len(own) > 1 else 0
    return "level" if abs(gap) <= math.sqrt(variance / len(own)) else ("behind", "ahead")[gap > 0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", default=[""], help="parts of the tasks' names")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--results", type=Path, default=Path("runs/defaults.json"))
    args = parser.parse_args()
    torch.set_num_threads(1)
    args.results.parent.mkdir(parents=True, exist_ok=True)
    known = json.loads(args.results.read_text()) if args.results.exists() else {}

    def measured(train: Callable[[str, int], float], task: str, seed: int) -> float:
        if (key := f"{train.__name__} {task} {seed}") not in known:
            known[key] = train(task, seed)
            args.results.write_text(json.dumps(known, indent=1))
        return known[key]

    print("| task | rlcore | Stable-Baselines3 | rlcore is |\n|---|---|---|---|")
    for task in (task for task in TASKS if any(part in task for part in args.only)):
        both = [[measured(train, task, seed) for seed in args.seeds] for train in (ours, theirs)]
        cells = [", ".join(f"{value:.4g}" for value in scores) for scores in both]
        print(f"| {task.rpartition(':')[2]} | {' | '.join(cells)} | {verdict(*both)} |", flush=True)


if __name__ == "__main__":
    main()
