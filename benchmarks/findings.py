"""The tables of docs/not-learning.md: `python -m benchmarks.findings [SET ...]`.

`planted` and `further` have faults, and only the first shaped the rules. `healthy` are the rows
of docs/scores.md that have a target, and `lane` those of docs/lane.md and docs/self-play.md,
each on the seeds shown there. Finished runs in `--folder` are not trained again.
"""

import argparse
import re
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks import lane_learning, scores
from benchmarks.commands import print_row, print_titles
from rlcore.app.config.compose import compose_config
from rlcore.runs.start import train_run
from rlcore.storage.folder import RunFolder

F = "benchmarks.faults"
SEEDS = 3
# Each command, and the headline that it should get.
PLANTED = {
    f"algo=dqn env={F}:Unpaid-v0 total_steps=2e4": "The env gave no reward",
    f"algo=a2c env={F}:Blind-v0 total_steps=5e4": "The observation never changed",
    f"algo=sac env={F}:StaleGoal total_steps=1e4": "A part of the observation never changed",
    f"algo=pqn env={F}:Patience gamma=0.5 total_steps=5e4": "The discount's horizon is too short",
    f"algo={F}.DetachedActor env=cartpole": "Some parameters get no gradient",
    "algo=ppo env=pendulum algo.lr=0.03": "The updates are too large",
    f"algo={F}.SummedTarget env=cartpole": "The values run away",
    "algo=reinforce env=cartpole algo.lr=0.3": "The entropy collapsed",
    f"algo={F}.BroadcastCritic env=cartpole": "The critic explains nothing",
    f"algo={F}.LateSignError env=pendulum": "The final agent is well below the run's best",
    "algo=sac env=pendulum algo.lr=1e-9": "The agent is no better than when untrained",
    "algo=ppo env=lane total_steps=2e6": "The score is still rising",
    f"algo=q_learning env={F}:WalledIn-v0 total_steps=5e4": "The env gave no reward",
    f"algo=dqn env={F}:DeadSensor-v0 total_steps=5e4": "A part of the observation never changed",
    f"algo=ppo env=acrobot network={F}.ForgottenLayer": "Some parameters get no gradient",
    "algo=pqn env=acrobot algo.lr=0.3": "The updates are too large",
    "algo=a2c env=mountain_car gamma=0.8": "The discount's horizon is too short",
}
FURTHER = {
    f"algo=sarsa env={F}:RoundedAway-v0 total_steps=5e4": "The env gave no reward",
    f"algo=ppo env={F}:FrozenCamera-v0 total_steps=2e4": "A part of the observation never changed",
    "algo=reinforce env=pendulum algo.value_coef=0": "Some parameters get no gradient",
    f"algo={F}.EntropyPenalty env=acrobot": "The entropy collapsed",
    f"algo={F}.InflatedTargets env=cartpole": "The values run away",
    f"algo={F}.ShuffledAdvantages env=cartpole": "The agent is no better than when untrained",
}
LANE_SEEDS = {"ppo": 3, "a2c": 3, "reinforce": 5, "dqn": 10, "self": 3}


def trained(command: str, seed: int, folder: Path) -> tuple[dict[str, Any], set[str]]:
    """The run's summary, and the headlines that it gave before its end."""
    run = RunFolder(folder / re.sub(r"\W+", "_", f"{command} seed={seed}"))
    if not run.holds_run():
        config = compose_config([*command.split(), f"seed={seed}", "threads=1", "device=cpu"])
        train_run(config, run.path, quiet=True)
    summary = run.summary() or {}
    if summary.get("status") != "finished":
        raise SystemExit(f"Stopped during {run.path}. Remove it, and start again.")
    said = re.findall(r"^Finding at step [\d,]+\. (.*?):", run.log_file.read_text(), re.MULTILINE)
    return summary, set(said)


def headlines(summary: dict[str, Any]) -> list[str]:
    return [finding.partition(":")[0] for finding in summary["findings"]]


def counted(found: Counter[str]) -> str:
    return "; ".join(f"{headline} ({count})" for headline, count in found.items())


def measure_faults(faults: dict[str, str], folder: Path) -> None:
    print_titles("command", "finding", f"seeds of {SEEDS}", "others")
    for command, expected in faults.items():
        summaries = [trained(command, seed, folder)[0] for seed in range(SEEDS)]
        found = Counter(headline for summary in summaries for headline in headlines(summary))
        print_row(f"`{command}`", expected, found.pop(expected, 0), counted(found))


def measure_healthy(seeds_by_command: dict[str, int], folder: Path) -> None:
    print_titles("command", "scores", "findings at the end", "findings on the way")
    for command, seeds in seeds_by_command.items():
        runs = [trained(command, seed, folder) for seed in range(seeds)]
        returns = ", ".join(f"{summary['eval']['return_mean']:.1f}" for summary, _ in runs)
        at_the_end = Counter(headline for summary, _ in runs for headline in headlines(summary))
        on_the_way = Counter(headline for _, said in runs for headline in said)
        print_row(f"`{command}`", returns, counted(at_the_end), counted(on_the_way))


def main() -> None:
    healthy = {row.command: row.seeds for row in scores.rows() if row.target is not None}
    lane = {command: LANE_SEEDS[row] for row, command in lane_learning.ROWS.items()}
    sets = {
        "planted": lambda folder: measure_faults(PLANTED, folder),
        "further": lambda folder: measure_faults(FURTHER, folder),
        "healthy": lambda folder: measure_healthy(healthy, folder),
        "lane": lambda folder: measure_healthy(lane, folder),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", metavar="SET", help=", ".join(sets))
    parser.add_argument("--folder", type=Path, help="where to keep the runs")
    args = parser.parse_args()
    if unknown := set(args.sets) - set(sets):
        parser.error(f"there is no set {min(unknown)}; choose from {', '.join(sets)}")
    with tempfile.TemporaryDirectory() as scratch:
        for name in args.sets or sets:
            sets[name](args.folder or Path(scratch))


if __name__ == "__main__":
    main()
