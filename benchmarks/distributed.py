"""Times PPO on one, two or more ranks with a core each, for docs/distributed.md.

    python benchmarks/distributed.py [--ranks 1 2] [--seeds 3] [KEY=VALUE ...]

It needs Linux, an idle machine and, for Hopper, `pip install -e '.[mujoco]'`.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Any

from ranks import launched

HOPPER = ["env=gym", "env.id=Hopper-v5", "total_steps=300_000", "num_envs=16", "eval.times=0"]
HOPPER += ["eval.episodes=20", "threads=1"]


def train_as_a_rank(folder: str, overrides: list[str]) -> None:
    """Also notes how long the first rank spent collecting, and in all-reduces."""
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, [cores[int(os.environ["RANK"]) % len(cores)]])
    import rlcore
    from rlcore.collect.collector import Collector
    from rlcore.distributed import is_first_rank, join_ranks

    spans: dict[str, list[float]] = {"steps": [], "all_reduce": []}

    def time_calls(owner: Any, name: str) -> None:
        function = getattr(owner, name)

        def timed(*arguments: Any, **keys: Any) -> Any:
            started = time.perf_counter()
            result = function(*arguments, **keys)
            spans[name].append(time.perf_counter() - started)
            return result

        setattr(owner, name, timed)

    time_calls(Collector, "steps")
    time_calls(join_ranks(), "all_reduce")
    summary = rlcore.train(overrides=overrides, run_dir=folder, quiet=True).summary
    if is_first_rank():
        figures = {
            "speed": summary["steps"] / summary["train_seconds"],
            "score": summary["eval"]["return_mean"],
            "seconds": summary["train_seconds"],
            "collecting": sum(spans["steps"][1:]),  # the first compiles
            "reducing": sum(spans["all_reduce"]),
            "reductions": len(spans["all_reduce"]),
            "reduction": statistics.median(spans["all_reduce"] or [0]),
        }
        print(json.dumps(figures))


def measure(count: int, overrides: list[str]) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        arguments = [__file__, "--as-rank", f"{folder}/run", *overrides]
        with launched(count, arguments, stdout=subprocess.PIPE) as processes:
            output = processes[0].communicate()[0]
            if processes[0].returncode:
                sys.exit(f"The run on {count} ranks failed.")
    return json.loads(output.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ranks", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--as-rank", help=argparse.SUPPRESS)
    parser.add_argument("overrides", nargs="*")
    options = parser.parse_args()
    if options.as_rank:
        return train_as_a_rank(options.as_rank, options.overrides)

    overrides = [*HOPPER, *options.overrides]
    for count in options.ranks:  # so that the compile cache is warm
        measure(count, [*overrides, "total_steps=10_000", "eval.episodes=1"])
    results: dict[int, list[dict[str, float]]] = {count: [] for count in options.ranks}
    for seed in range(options.seeds):
        for count, runs in results.items():
            runs.append(measure(count, [*overrides, f"seed={seed}"]))

    def median(count: int, name: str) -> float:
        return statistics.median(run[name] for run in results[count])

    print("| ranks | steps a second | ratio | return by seed | training, s | collecting, s "
          "| in all-reduces, s | all-reduces | median one, ms |")  # fmt: skip
    print("|---" * 9 + "|")
    for count, runs in results.items():
        cells = [
            str(count),
            f"{median(count, 'speed'):,.0f}",
            f"{median(count, 'speed') / median(options.ranks[0], 'speed'):.2f}",
            ", ".join(f"{run['score']:,.0f}" for run in runs),
            *(f"{median(count, name):.1f}" for name in ("seconds", "collecting", "reducing")),
            f"{median(count, 'reductions') * (count > 1):,.0f}",
            f"{1000 * median(count, 'reduction'):.2f}",
        ]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
