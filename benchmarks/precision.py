"""Rebuilds the scores of docs/precision.md: `python -m benchmarks.precision [ROW ...]`.

It trains rows of docs/scores.md in bfloat16, and sets them beside that page's float32 intervals.
A ROW is part of a row's command, such as `pendulum`.
"""

import argparse
import statistics

from benchmarks.emulated_bfloat16 import bfloat16_instructions
from benchmarks.scores import PAGE, rows, train

LANE = "algo=ppo env=lane"
LANE_SEEDS = 3
TASKS = ("pendulum", "Hopper")
ALGORITHMS = ("algo=ppo ", "algo=sac ")


def scores_in_bfloat16(command: str, seeds: int, field: str) -> list[float]:
    scores = []
    for seed in range(seeds):
        with bfloat16_instructions():
            summary, _ = train(f"{command} precision=bfloat16", seed)
        if summary["precision"] != "bfloat16":
            raise SystemExit(f"{command} kept float32, so there is nothing to compare.")
        scores.append(summary["eval"][field])
    return scores


def float32_interval(command: str) -> str:
    (line,) = (line for line in PAGE.read_text().splitlines() if line.startswith(f"| `{command}`"))
    return line.split(" | ")[4]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", default=[""], metavar="ROW")
    parts = parser.parse_args().only

    if any(part in LANE for part in parts):
        rates = scores_in_bfloat16(LANE, LANE_SEEDS, "win_rate")
        print(f"`{LANE}` wins {', '.join(f'{rate:.1%}' for rate in rates)}", flush=True)
    for command, seeds, *_ in rows():
        is_compared = command.startswith(ALGORITHMS) and any(task in command for task in TASKS)
        if is_compared and any(part in command for part in parts):
            scores = scores_in_bfloat16(command, seeds, "return_mean")
            each = ", ".join(f"{score:.1f}" for score in scores)
            mean = f"**{statistics.mean(scores):.1f}**"
            print(f"| `{command}` | {each} | {mean} | {float32_interval(command)} |", flush=True)


if __name__ == "__main__":
    main()
