"""The speeds of docs/pytorch-envs.md: `python -m benchmarks.pytorch_envs`. Use an idle machine."""

import os
import statistics
import tempfile

import rlcore
from benchmarks.commands import print_row, print_titles

SEEDS = (0, 1, 2)
CARTPOLE = "preset=cartpole/ppo num_envs=64 total_steps=2_000_000"
# JaxMARL's IPPO: 16 envs, 128 steps, 4 epochs of 4 minibatches, and two networks of 64 x 64.
JAXMARL = (
    "env=spread num_envs=16 algo.rollout_steps=128 algo.epochs=4 algo.minibatch_size=1536 "
    "network.hidden=[64,64] network.activation=tanh gamma=0.99 algo.gae_lambda=0.95 algo.lr=2.5e-4 "
    "algo.entropy_coef=0.01 total_steps=6_000_000"
)
# What is typed, and how many of a run's steps make one step of the env.
ROWS = {
    "CartPole, built in": (f"env=cartpole {CARTPOLE}", 1),
    "CartPole in PyTorch": (f"env=examples.torch_cartpole.CartPole {CARTPOLE}", 1),
    "spread at JaxMARL's settings": (JAXMARL, 3),
    "the same, with gamma=0.9": (JAXMARL.replace("gamma=0.99", "gamma=0.9"), 3),
}


def main() -> None:
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    speeds: dict[str, list[float]] = {row: [] for row in ROWS}
    scores: dict[str, list[str]] = {row: [] for row in ROWS}
    for seed in SEEDS:
        for row, (typed, seats) in ROWS.items():
            overrides = [*typed.split(), f"seed={seed}", "threads=1", "quiet=true"]
            with tempfile.TemporaryDirectory() as scratch:
                summary = rlcore.train(overrides=overrides, run_dir=scratch).summary
            speeds[row].append(summary["steps"] / seats / summary["train_seconds"])
            scores[row].append(f"{summary['eval']['return_mean']:.3g}")
    print_titles("on one core", "env steps a second", "scores")
    for row in ROWS:
        print_row(row, f"{statistics.median(speeds[row]):,.0f}", ", ".join(scores[row]))


if __name__ == "__main__":
    main()
