"""Prints the tables of docs/mdps.md: `python -m benchmarks.exact_values [TABLE ...]`."""

import argparse
import functools
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.finite_runs import SEEDS, FiniteRun

Table = Iterator[list[str]]  # the heading, then the rows
LEARNERS = ("ppo", "dqn", "a2c", "reinforce", "q_learning", "sarsa")
TRAIN = Path(__file__).parents[1] / "train.py"


@functools.cache
def over_seeds(arguments: str) -> list[FiniteRun]:
    return [FiniteRun(f"{arguments} seed={seed}") for seed in SEEDS]


def cost(runs: list[FiniteRun]) -> list[str]:
    seconds = statistics.median(run.cpu_seconds for run in runs)
    return [f"{runs[0].summary['steps'] / 1e6:.1f}M", f"{seconds:.1f}"]


def last_hit() -> Table:
    yield ["algo", "gamma", "optimal policy", "largest value error", "steps", "CPU s"]
    for algo in LEARNERS[:-1]:  # SARSA aims at another policy's values
        for gamma in 0.5, 0.9:
            runs = over_seeds(f"algo={algo} env=last_hit gamma={gamma}")
            found = sum(run.exact["policy"][:2] == run.optimal.policy[:2].tolist() for run in runs)
            error = max(run.worst_value_error() for run in runs)
            yield [f"`{algo}`", str(gamma), f"{found} of {len(runs)}", f"{error:.1%}", *cost(runs)]


def tasks() -> Table:
    yield ["env", "optimum", "algo", "% below the optimum, by seed", "steps", "CPU s"]
    for env in "frozen_lake", "maze", "cliff_walking", "taxi":
        for algo in LEARNERS:
            runs = over_seeds(f"algo={algo} env={env}")
            task = [f"`{env}`", f"{runs[0].exact['v_star_start']:.3f}"]
            shortfalls = ", ".join(f"{100 * run.shortfall():.1f}" for run in runs)
            yield [
                *(task if algo == LEARNERS[0] else ["", ""]),
                f"`{algo}`",
                shortfalls,
                *cost(runs),
            ]


def cliff() -> Table:
    yield ["algo", "greedy path, by seed", "return while exploring"]
    for algo in "q_learning", "sarsa":
        runs = over_seeds(f"algo={algo} env=cliff_walking")
        lengths = ", ".join(f"{run.summary['eval']['length_mean']:.0f}" for run in runs)
        exploring = np.mean([run.chart("episode/return")[1][-20:].mean() for run in runs])
        yield [f"`{algo}`", f"{lengths} steps", f"{exploring:.1f}"]


def write_maze(side: int, folder: str) -> Path:
    """A square maze with 15% walls and 1% traps, and the start and the goal in far corners."""
    marks = np.random.default_rng(0).choice(list(".#T"), (side, side), p=[0.84, 0.15, 0.01])
    marks[:3, :3] = marks[-3:, -3:] = "."
    marks[0, 0], marks[-1, -1] = "S", "G"
    file = Path(folder, "maze.txt")
    file.write_text("\n".join(map("".join, marks)))
    return file


def size() -> Table:
    """The whole command in a process of its own: start-up, solving, evaluation and the drawing."""
    yield ["maze", "states", "algo", "iterations", "CPU s", "peak MB"]
    for side in 100, 316:
        for algo in "value_iteration", "policy_iteration":
            with tempfile.TemporaryDirectory() as folder:
                maze, run = write_maze(side, folder), Path(folder, "run")
                keys = f"algo={algo}", "env=maze", f"env.file={maze}", f"hydra.run.dir={run}"
                with subprocess.Popen(
                    [sys.executable, TRAIN, *keys], stdout=subprocess.PIPE
                ) as job:
                    assert job.stdout
                    printed = job.stdout.read().decode()
                    usage = os.wait4(job.pid, 0)[2]
                states = side**2 - maze.read_text().count("#")
            iterations = printed.partition("Optimal after ")[2].split()[0]
            megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
            figures = f"{usage.ru_utime + usage.ru_stime:.1f}", f"{megabytes:.0f}"
            yield [f"{side} x {side}", f"{states:,}", f"`{algo}`", iterations, *figures]


def overhead() -> Table:
    """Medians of interleaved repeats of one seed, which trains alike either way."""
    yield ["run", "CPU s, `truth=false`", "CPU s, default", "added", "points"]
    with tempfile.TemporaryDirectory() as folder:
        for label, extra in (
            ("`algo=ppo env=last_hit`", ""),
            ("`algo=dqn env=maze`", ""),
            ("`algo=q_learning env=taxi`", ""),
            ("`algo=q_learning env=maze`, 100 x 100", f"env.file={write_maze(100, folder)}"),
        ):
            arguments = f"{label.split('`')[1]} {extra}"
            FiniteRun(f"{arguments} total_steps=5000")  # loads the compiled code
            pairs = [
                [FiniteRun(f"{arguments} truth={on}") for on in (False, True)] for _ in range(15)
            ]
            without, charted = np.median([[run.cpu_seconds for run in p] for p in pairs], axis=0)
            points = len(pairs[-1][1].chart("truth/regret")[0])
            yield [
                label,
                f"{without:.2f}",
                f"{charted:.2f}",
                f"{charted / without - 1:.0%}",
                str(points),
            ]


# `size` is first because a child's peak memory is never less than its parent's was at the fork.
TABLES: dict[str, Callable[[], Table]] = {
    table.__name__: table for table in (size, last_hit, tasks, cliff, overhead)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"of {', '.join(TABLES)}")
    names = parser.parse_args().tables or list(TABLES)
    if unknown := set(names) - set(TABLES):
        parser.error(f"there is no table {unknown.pop()}")
    for name in [name for name in TABLES if name in names]:
        rows = TABLES[name]()
        heading = next(rows)
        print(f"\n| {' | '.join(heading)} |\n{'|---' * len(heading)}|")
        for row in rows:
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
