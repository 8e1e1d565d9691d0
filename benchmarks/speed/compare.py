"""Rebuilds the tables of docs/speed.md: `make speed`, on an idle Linux machine.

It installs the peers under .peers/. Repeats are interleaved, with seeds 0, 1, 2 and so on.
"""

import argparse
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial

import arithmetic
import convolutions
from cases import AGAINST_PYTORCH, CASES, EVALUATION_EPISODES, MODES, OWN_CODE
from processes import Measurement, equal_settings, install_peers, measure, measure_rlcore
from tables import print_table

NAMES = {name: mode.title for name, mode in MODES.items()} | {
    "rltools": "RLtools",
    "sb3": "Stable-Baselines3",
    "sbx": "SBX",
    "rejax": "rejax",
}
CONTRIB = {"lane": "MaskablePPO", "memory": "RecurrentPPO"}
Runs = list[Measurement]


def median(runs: Runs, field: str) -> float:
    return statistics.median(getattr(run, field) for run in runs)


def each(runs: Runs, field: str, form: str) -> str:
    return ", ".join(format(getattr(run, field), form) for run in runs)


def title(case: str, library: str, runs: Runs) -> str:
    if library == "sb3" and case in CONTRIB:
        return CONTRIB[case]
    kept_float32 = "bfloat16" in library and runs[0].precision == "float32"
    return NAMES[library] + (", which kept float32" if kept_float32 else "")


def interleaved(jobs: dict[str, Callable[[int], Measurement]], repeats: int) -> dict[str, Runs]:
    results = defaultdict(list)
    for seed in range(repeats):
        for name, job in jobs.items():
            results[name].append(job(seed))
            print(name, seed, results[name][-1], file=sys.stderr, flush=True)
    return results


def libraries_on(case: str, libraries: Iterable[str], repeats: int) -> dict[str, Runs]:
    return interleaved({name: partial(measure, name, case) for name in libraries}, repeats)


def equal_case(name: str, repeats: int) -> None:
    case = CASES[name]
    for changes in {MODES[library].changes for library in case.libraries if library in MODES}:
        measure_rlcore(equal_settings(name, *changes, "total_steps=1100"))  # to warm the cache
    results = libraries_on(name, case.libraries, repeats)
    ours, peer = (median(results[case.libraries[end]], "speed") for end in (0, -1))
    print(f"\n**{case.title}**, {case.steps:,} steps")
    print_table(
        "library | steps a second | range | ratio | return by seed | start-up, s | MB",
        (
            (
                title(name, library, runs),
                f"{median(runs, 'speed'):,.0f}",
                " to ".join(f"{pick(run.speed for run in runs):,.0f}" for pick in (min, max)),
                f"{median(runs, 'speed') / peer:.2f}",
                each(runs, "score", ".0f"),
                f"{median(runs, 'start_seconds'):.1f}",
                f"{median(runs, 'megabytes'):.0f}",
            )
            for library, runs in results.items()
        ),
    )
    if name == "lane":
        print(f"\nThe game takes {arithmetic.lane_seconds_per_step() * ours:.0%} of rlcore's time.")


def against_pytorch(repeats: int) -> None:
    quietly = "eval.times=0", f"eval.episodes={EVALUATION_EPISODES}"

    def row(name: str, command: str) -> list[str]:
        def job(compiled: str, seed: int) -> Measurement:
            changes = f"compiled={compiled}", f"seed={seed}"
            return measure_rlcore([*command.split(), *quietly, *changes])

        jobs = {choice: partial(job, choice) for choice in ("auto", "false")}
        ours, theirs = interleaved(jobs, repeats).values()
        return [
            name,
            f"{median(ours, 'steps'):,.0f}",
            ours[0].learner,
            *(f"{median(runs, 'speed'):,.0f}" for runs in (ours, theirs)),
            f"{median(ours, 'speed') / median(theirs, 'speed'):.2f}",
            *(each(runs, "score", ".4g") for runs in (ours, theirs)),
        ]

    print_table(
        "code | steps | learner | steps a second | with `compiled=false` | ratio | "
        "return by seed | with `compiled=false`",
        (row(name, command) for name, command in AGAINST_PYTORCH.items()),
    )


def own_code(repeats: int) -> None:
    def job(changes: list[str]) -> Callable[[int], Measurement]:
        return lambda seed: measure_rlcore(equal_settings("pytorch", *changes, f"seed={seed}"))

    jobs = {name: job([*changes, "compiled=true"]) for name, changes in OWN_CODE.items()}
    # PyTorch's speed is steady from the start, and only its speed is reported.
    slow = "compiled=false", f"total_steps={CASES['pytorch'].steps // 4}"
    jobs |= {f"{name}/slow": job([*changes, *slow]) for name, changes in OWN_CODE.items()}
    results = interleaved(jobs, repeats)
    speeds = {name: median(runs, "speed") for name, runs in results.items()}
    print_table(
        "code | steps a second | share of built-in PPO | times its PyTorch speed | return by seed",
        (
            (
                name,
                f"{speeds[name]:,.0f}",
                f"{speeds[name] / speeds['built-in PPO']:.0%}",
                f"{speeds[name] / speeds[f'{name}/slow']:.1f}",
                each(results[name], "score", ".0f"),
            )
            for name in OWN_CODE
        ),
    )


def whole_commands(repeats: int) -> None:
    measure("rlcore", "solve", 0)
    solved = libraries_on("solve", ("rlcore", "sb3"), repeats)
    measure_rlcore(["total_steps=1000", "eval.episodes=1"])

    def main_job(seed: int, cores: int = 2, cold: bool = False) -> Measurement:
        return measure_rlcore(["algo=ppo", "env=lane", f"seed={seed}"], cores, cold, "win_rate")

    jobs = {"2 cores": main_job, "1 core": lambda seed: main_job(seed, cores=1)}
    results = {f"CartPole, {NAMES[name]}, 1 core": runs for name, runs in solved.items()}
    results |= {f"lane, {name}": runs for name, runs in interleaved(jobs, repeats).items()}
    results["lane, 2 cores, nothing compiled yet"] = [main_job(0, cold=True)]
    print_table(
        "command | seconds by seed | of which training | steps | return or win rate by seed | MB",
        (
            (
                name,
                each(runs, "command_seconds", ".1f"),
                f"{median(runs, 'seconds'):.1f}",
                f"{median(runs, 'steps'):,.0f}",
                each(runs, "score", ".3g"),
                f"{median(runs, 'megabytes'):.0f}",
            )
            for name, runs in results.items()
        ),
    )


def growth(repeats: int) -> None:
    wide = ["network.hidden=[640,640]", "total_steps=40960"]
    sizes = {
        "64 envs, 64 x 64": [],
        "640 envs, 64 x 64": ["num_envs=640"],
        "64 envs, 640 x 640, compiled": [*wide, "compiled=true"],
        "64 envs, 640 x 640, PyTorch": [*wide, "compiled=false"],
    }

    def job(changes: list[str]) -> Callable[[int], Measurement]:
        return lambda seed: measure_rlcore(equal_settings("b", *changes, f"seed={seed}"))

    results = interleaved({name: job(changes) for name, changes in sizes.items()}, repeats)
    print_table(
        "size | steps | steps a second | return by seed | MB",
        (
            (
                name,
                *(f"{median(runs, field):,.0f}" for field in ("steps", "speed")),
                each(runs, "score", ".0f"),
                f"{median(runs, 'megabytes'):.0f}",
            )
            for name, runs in results.items()
        ),
    )


def main() -> None:
    cases = {name: partial(equal_case, name) for name in CASES}
    parts: dict[str, Callable[[int], None]] = {
        "convolutions": lambda _: convolutions.report(),
        "layers": against_pytorch,
        **{name: cases[name] for name in ("sac", "hopper", "pendulum")},
        "commands": whole_commands,
        **cases,
        "own": own_code,
        "growth": growth,
        "peak": lambda _: arithmetic.report(),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--installed", action="store_true", help="do not install the peers")
    options = parser.parse_args()
    if not options.installed:
        install_peers()
    for name in options.only:
        started = time.monotonic()
        parts[name](options.repeats)
        print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr, flush=True)


if __name__ == "__main__":
    main()
