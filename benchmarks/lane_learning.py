"""The learning tables of docs/lane.md and docs/self-play.md: `python -m benchmarks.lane_learning`.

Name rows to measure only those. Finished runs in `--folder` are scored again but not trained again.
"""

import argparse
import functools
import json
import tempfile
import time
from pathlib import Path

import numpy as np

import rlcore
from rlcore.app.config.compose import compose_config
from rlcore.envs.lane.match import play_matches
from rlcore.envs.lane.scripts import STYLES
from rlcore.games import points
from rlcore.runs.start import train_run

ROWS = {
    "ppo": "algo=ppo env=lane",
    "a2c": "algo=a2c env=lane",
    "reinforce": "algo=reinforce env=lane",
    "dqn": "algo=dqn env=lane",
    "self": "algo=ppo env=lane env.opponent=self",
}
MATCHES = 1000
MATCH_SEED = 2024  # no run trains or is evaluated on it


def trained(row: str, seed: int, folder: Path) -> tuple[Path, dict[str, float]]:
    """The row's run for this seed, with its steps and CPU seconds, evaluation included."""
    run = folder / f"{row}_seed-{seed}"
    cost_file = run / "cost.json"
    if not cost_file.exists():
        config = compose_config([*ROWS[row].split(), f"seed={seed}", "threads=1", "device=cpu"])
        started = time.process_time()
        summary = train_run(config, run, quiet=True)
        if summary["status"] != "finished":
            raise SystemExit(f"Stopped during {run}.")
        cost = {"steps": summary["steps"], "seconds": time.process_time() - started}
        cost_file.write_text(json.dumps(cost))
    return run, json.loads(cost_file.read_text())


def measure(row: str, seed: int, folder: Path) -> str:
    run, cost = trained(row, seed, folder)
    agent = rlcore.load(run)
    cells = [f"`{ROWS[row]}`", str(seed), f"{cost['steps'] / 1e6:.0f}M", f"{cost['seconds']:.0f}"]
    cells.append("best" if agent.greedy else "sampled")
    play = functools.partial(
        play_matches, agent, matches=MATCHES, seed=MATCH_SEED, greedy=agent.greedy
    )
    cells += [f"{play(style)[:, 0].mean():.1%}" for style in STYLES]
    if row == "self":
        rival = rlcore.load(trained("ppo", seed, folder)[0])
        cells.append(f"{np.mean(points(play(rival))):.1%}")
    else:
        cells.append("")
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--folder", type=Path, help="where to keep the runs")
    args = parser.parse_args()
    if unknown := set(args.rows) - set(ROWS):
        parser.error(f"there is no row {min(unknown)}; choose from {', '.join(ROWS)}")

    titles = ["command", "seed", "steps", "CPU s", "actions"]
    titles += [f"wins against `{style}`" for style in STYLES]
    titles.append("points against the default agent")
    print(f"| {' | '.join(titles)} |\n{'|---' * len(titles)}|")
    with tempfile.TemporaryDirectory() as scratch:
        for row in args.rows or ROWS:
            for seed in args.seeds:
                print(measure(row, seed, args.folder or Path(scratch)), flush=True)


if __name__ == "__main__":
    main()
