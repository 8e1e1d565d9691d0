"""Rebuilds the table of docs/scores.md: `python -m benchmarks.scores [ROW ...]`.

A ROW is part of a row's command, such as `cartpole` or `"algo=dqn env=acrobot"`. Other rows stay.
"""

import argparse
import re
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from rlcore.app.config.compose import compose_config
from rlcore.envs.gym import GymEnv
from rlcore.evaluation.intervals import mean_interval
from rlcore.runs.start import train_run
from rlcore.spaces import ActionCodec

PAGE = Path(__file__).parent.parent / "docs" / "scores.md"
# rl-baselines3-zoo's benchmark.md: a score and its step budget for PPO, A2C and DQN.
PUBLISHED = {
    "cartpole": [(500, 100_000), (500, 500_000), (500, 50_000)],
    "acrobot": [(-73.5, 1_000_000), (-83.4, 500_000), (-76.6, 100_000)],
    "mountain_car": [(-110.4, 1_000_000), (-111.3, 1_000_000), (-100.8, 120_000)],
    "pendulum": [(-172.2, 100_000), (-163.0, 1_000_000)],
    "lunar_lander": [(242.1, 1_000_000), (155.8, 200_000), (154.4, 100_000)],
}
SOLVED_CARTPOLE = 475
NO_VELOCITY = "benchmarks.hidden_state:CartPoleNoVelocity-v1"
REPEAT_PREVIOUS = "popgym:popgym-RepeatPreviousEasy-v0"
# gymnax's published scores for PPO, and our target if there is one.
MINATAR = {
    "Breakout": (28, 45),
    "SpaceInvaders": (131, 150),
    "Asterix": (15, None),
    "Freeway": (58, None),
}
AS_IN_GYMNAX = "+env.kwargs.sticky_action_prob=0 +env.kwargs.max_episode_steps={cap}"


class Row(NamedTuple):
    command: str
    seeds: int = 5
    target: float | None = None  # for the median
    published: float | None = None
    budget: int | None = None


def rows() -> list[Row]:
    table = []
    for env, cells in PUBLISHED.items():
        for algo, (score, budget) in zip(("ppo", "a2c", "dqn"), cells, strict=False):
            target = SOLVED_CARTPOLE if env == "cartpole" else score - 0.1 * abs(score)
            table.append(Row(f"algo={algo} env={env}", 5, target, score, budget))
    minatar = []
    for game, (published, target) in MINATAR.items():
        rules = AS_IN_GYMNAX.format(cap=2500 if game == "Freeway" else 1000)
        command = f"algo=pqn env=MinAtar/{game}-v1 {rules} total_steps=3e6"
        minatar.append(Row(command, 3, target, published))
    hopper = "algo=ppo env=gym env.id=Hopper-v4 total_steps=1e6 eval.greedy=false"
    return [
        *table,
        Row("algo=reinforce env=cartpole", target=SOLVED_CARTPOLE),
        Row(hopper, 10, 2383 - 272, 2383),  # its seeds differ too much for three
        Row("algo=ppo env=gym env.id=MinAtar/Breakout-v1 total_steps=1e5", 3),
        Row("algo=dqn env=gym env.id=MinAtar/Breakout-v1 total_steps=1e5", 3),
        *minatar,
        Row("algo=pqn env=cartpole", target=SOLVED_CARTPOLE),
        Row("algo=sac env=pendulum", 3, -170, -157, 20_000),
        Row("algo=sac env=MountainCarContinuous-v0 total_steps=5e4", 3, 90, 94.7, 50_000),
        Row("algo=sac env=Hopper-v5", 3, 2500, 2326, 1_000_000),
        Row("algo=sac env=HalfCheetah-v5", 3, 6000, 9535, 1_000_000),
        Row(f"algo=ppo network=gru env={NO_VELOCITY} total_steps=1e5", 3, 475, 500, 100_000),
        Row(f"algo=ppo network=gru env={REPEAT_PREVIOUS}", 3, 0.9),
    ]


def train(command: str, seed: int) -> tuple[dict[str, Any], float]:
    """A run's summary, and the CPU seconds that it took, evaluation included."""
    # Periodic evaluation leaves the weights as they are, so it would only cost time.
    fixed = [f"seed={seed}", "threads=1", "device=cpu", "eval.times=0"]
    config = compose_config([*command.split(), *fixed])
    with tempfile.TemporaryDirectory() as folder:
        started = time.process_time()
        summary = train_run(config, Path(folder), quiet=True)
    if summary["status"] != "finished":
        raise SystemExit(f"Stopped during {command} seed={seed}.")
    print(f"{command} seed={seed}: {summary['eval']['return_mean']:.1f}", flush=True)
    return summary, time.process_time() - started


def random_play(env_id: str, episodes: int = 1000) -> float:
    """The mean return of uniformly random actions."""
    with closing(GymEnv(1, env_id)) as env:
        env.reset(0)
        total, ended = 0.0, 0
        while ended < episodes:
            step = env.step(ActionCodec(env.action_space).encode(env.action_space.sample()))
            total, ended = total + step.reward[0], ended + (step.terminated | step.truncated)[0]
    return total / episodes


def measure(row: Row) -> str:
    summaries, seconds = zip(*(train(row.command, seed) for seed in range(row.seeds)), strict=True)
    scores = [summary["eval"]["return_mean"] for summary in summaries]
    steps, median = max(summary["steps"] for summary in summaries), statistics.median(scores)
    reference = f"{row.published or ''}" + (f" in {row.budget:,}" if row.budget else "")
    verdict = ""
    if row.target is None and row.published is None:
        env_id = compose_config(row.command.split())["env"]["id"]
        reference = f"random play: {random_play(env_id):.1f}"
    if row.target is not None:
        met = median >= row.target and steps <= (row.budget or steps)
        verdict = f"{row.target:.1f}: {'met' if met else '**missed**'}"
    shown = "{:.2f}" if abs(median) < 2 else "{:.1f}"
    cells = [
        f"`{row.command}`",
        f"{steps:,}",
        ", ".join(map(shown.format, scores)),
        f"**{shown.format(median)}**",
        " to ".join(map(shown.format, mean_interval(scores) or ())),
        reference,
        verdict,
        f"{statistics.median(seconds):.1f}",
    ]
    return f"| {' | '.join(cells)} |"


def write(row: Row, line: str) -> None:
    """Put `line` in the page's table, which is kept in the order of `rows`."""
    before, table, after = re.split(
        r"(?<=---\|\n)((?:\| `algo=.*\n)*)", PAGE.read_text(), maxsplit=1
    )
    lines = {old.split("`")[1]: old for old in table.splitlines()} | {row.command: line}
    table = "".join(lines[each.command] + "\n" for each in rows() if each.command in lines)
    PAGE.write_text(before + table + after)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", default=[""], metavar="ROW")
    parts = parser.parse_args().only
    chosen = [row for row in rows() if any(part in row.command for part in parts)]
    if not chosen:
        parser.error("no row's command contains that")
    for row in chosen:
        line = measure(row)
        print(line, flush=True)
        write(row, line)


if __name__ == "__main__":
    main()
