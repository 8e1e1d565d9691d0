"""Tries to lose a run, and prints the figures of docs/robustness.md. For Linux.

    python benchmarks/robustness.py kills full_disk damage memory [--small-disk DIR]

Every trial must end as an undisturbed run does: the same weights, bit for bit, and unbroken charts.
"""

import argparse
import contextlib
import io
import itertools
import logging
import multiprocessing
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rlcore
from rlcore.app.config.compose import compose_config
from rlcore.app.train import train
from rlcore.keys.tree import flattened
from rlcore.storage.checkpoint import read_checkpoint
from rlcore.storage.folder import RunFolder

# Checkpoints this frequent make a kill in the middle of a write likely.
SHARED = "threads=1 checkpoint_seconds=0.01 eval.episodes=4 eval.periodic_episodes=2 eval.times=4"
JOBS = (
    "algo=ppo env=lane total_steps=120_000",
    "algo=dqn env=cartpole total_steps=8_000",
    "algo=a2c env=cartpole total_steps=60_000",
    "algo=reinforce env=cartpole total_steps=100_000",
    "algo=dqn env=lane total_steps=6_000 algo.learning_starts=1000 algo.buffer_size=6000",
)
LONG_JOBS = (
    *(f"algo={algo} env=cartpole" for algo in ("ppo", "a2c", "reinforce", "dqn")),
    "algo=ppo env=lane",
)
REFUSED = 3  # a child's exit code for a fault that reached the user as one line
MAX_BALLAST = 256 << 20
_FORK = multiprocessing.get_context("fork")  # a child trains at once, with nothing left to import


@dataclass
class Job:
    """A command, and what it gives when left alone."""

    arguments: list[str]
    result: Any
    seconds: float
    size: int  # bytes in its folder

    @classmethod
    def undisturbed(cls, typed: str, run: Path) -> "Job":
        arguments = f"{typed} {SHARED}".split()
        with contextlib.redirect_stdout(io.StringIO()):
            train([*arguments, f"hydra.run.dir={run}-warm", "total_steps=1100"])  # loads kernels
            started = time.monotonic()
            train([*arguments, f"hydra.run.dir={run}"])
        size = sum(file.stat().st_size for file in run.rglob("*"))
        return cls(arguments, result_of(run), time.monotonic() - started, size)

    def start(self, run: Path, max_file_size: int = resource.RLIM_INFINITY) -> Any:
        """A process that starts the run or, if there is one, resumes it."""
        fresh = [*self.arguments, f"hydra.run.dir={run}"]
        arguments = [f"resume={run}"] if RunFolder(run).holds_run() else fresh
        process = _FORK.Process(target=_train, args=(arguments, max_file_size))
        process.start()
        return process

    def finish(self, run: Path) -> str:
        """Carry the run to its end, and say how that compares."""
        if exit_code(self.start(run)) != 0:
            return "FAILED to resume"
        changed = [part for part, found in result_of(run).items() if found != self.result[part]]
        return f"FAILED with other {' and '.join(changed)}" if changed else "ended unchanged"


def _train(arguments: list[str], max_file_size: int) -> None:
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_size, max_file_size))
    sys.stdout = io.StringIO()
    try:
        sys.exit(train(arguments))
    except rlcore.RlcoreError:
        sys.exit(REFUSED)


def exit_code(process: Any) -> int:
    process.join()
    return process.exitcode


def result_of(run: Path) -> dict[str, Any]:
    """The weights of both checkpoints, the final score, and the steps on each chart."""
    folder = RunFolder(run)
    charts = EventAccumulator(str(run), size_guidance={"scalars": 0}).Reload()
    steps = {tag: [point.step for point in charts.Scalars(tag)] for tag in charts.Tags()["scalars"]}
    return {
        "weights": [weights(file) for file in (folder.last, folder.best)],
        "eval": (folder.summary() or {})["eval"],
        # A final evaluation that is done again puts the same point on its chart twice.
        "charts": {tag: [step for step, _ in itertools.groupby(steps[tag])] for tag in steps},
    }


def weights(file: Path) -> dict[str, Any]:
    leaves = flattened(read_checkpoint(file)["agent"])
    return {key: leaf.tolist() if hasattr(leaf, "tolist") else leaf for key, leaf in leaves.items()}


def saved_steps(run: Path) -> int:
    """Raises if either checkpoint is there and cannot be read."""
    folder = RunFolder(run)
    if folder.best.exists():
        read_checkpoint(folder.best)
    return read_checkpoint(folder.last)["steps"] if folder.last.exists() else -1


def kills(jobs: list[Job], scratch: Path, rng: random.Random, count: int = 50) -> Counter:
    tally: Counter = Counter()
    while tally["kills"] < count:
        job, run = jobs[tally["runs"] % len(jobs)], scratch / f"killed-{tally['runs']}"
        steps = -1
        for _ in range(min(5, count - tally["kills"])):
            started, process = time.time(), job.start(run)
            process.join(rng.uniform(0, job.seconds / 2))
            process.kill()
            if exit_code(process) >= 0:  # it ended first
                break
            tally["kills"] += 1
            partial = [file for file in run.rglob(".*.partial") if file.stat().st_mtime > started]
            tally["in the middle of a write"] += bool(partial)
            before, steps = steps, saved_steps(run)
            tally["FAILED: a checkpoint was lost"] += steps < before
        tally["runs"] += 1
        tally[job.finish(run)] += 1
    return tally


def full_disk(jobs: list[Job], scratch: Path, rng: random.Random, disk: Path | None) -> Counter:
    """Room runs out at a random size: that of the whole `disk` or, without one, of any file."""
    tally: Counter = Counter()
    for trial in range(4 * len(jobs)):
        job = jobs[trial % len(jobs)]
        room = int(job.size * rng.random() ** 2)  # more of them early, where files are first made
        with tempfile.TemporaryDirectory(dir=disk or scratch) as folder:
            run, ballast = Path(folder, "run"), Path(folder, "ballast")
            ballast.write_bytes(bytes(shutil.disk_usage(disk).free - room if disk else 0))
            code = exit_code(job.start(run) if disk else job.start(run, room))
            names = {0: "had room", REFUSED: "stopped with a message"}
            tally[names.get(code, "FAILED: crashed")] += 1
            tally["with a checkpoint to keep"] += code != 0 and saved_steps(run) >= 0
            ballast.unlink()
            tally[job.finish(run)] += 1
    return tally


def damage(jobs: list[Job], scratch: Path, rng: random.Random) -> Counter:
    tally: Counter = Counter()
    for number in range(len(jobs)):
        folder = RunFolder(shutil.copytree(scratch / f"job-{number}", scratch / f"hurt-{number}"))
        whole, best = folder.last.read_bytes(), folder.best.read_bytes()
        for kind in ["truncated", "bit flipped"] * 50:
            content, place = bytearray(whole), rng.randrange(len(whole))
            content[place] ^= 1 << rng.randrange(8)
            folder.last.write_bytes(whole[:place] if kind == "truncated" else content)
            refusals = 0
            for use in (rlcore.load, lambda run: train([f"resume={run}"])):
                try:
                    use(folder.path)
                except rlcore.RlcoreError as error:
                    refusals += "damaged" in str(error)
            intact = refusals == 2 and folder.best.read_bytes() == best
            tally[f"{kind} and refused" if intact else f"FAILED: {kind}"] += 1
    return tally


def memory(typed: str, run: Path) -> Counter:
    """The command's peak resident memory in the second and last tenths of ten times its steps."""
    total = 10 * compose_config(typed.split())["total_steps"]
    keys = f"{typed} total_steps={total} threads=1 checkpoint_seconds=0.1".split()
    command = [Path(sys.executable).with_name("rlcore-train"), f"hydra.run.dir={run}"]
    peaks = [0] * 11
    with psutil.Popen(command + keys, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            steps = (RunFolder(run).summary() or {}).get("steps", 0)
            tenth = min(10 * steps // total, 10)  # the eleventh is the final evaluation
            peaks[tenth] = max(peaks[tenth], process.memory_info().rss >> 20)
            time.sleep(0.05)
    figures = {"steps": total, "MB in the second tenth": peaks[1], "MB in the last": peaks[9]}
    return Counter(figures | {"MB at most": max(peaks), "FAILED": process.returncode})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", nargs="+", choices=["kills", "full_disk", "damage", "memory"])
    parser.add_argument("--small-disk", type=Path, help="a folder on a tiny disk, to be filled")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    logging.getLogger("tensorboard").setLevel(logging.ERROR)  # it remarks on every resume
    disk, rng, failed = options.small_disk, random.Random(options.seed), False
    if disk and shutil.disk_usage(disk).total > MAX_BALLAST:
        parser.error(f"{disk} is on a disk of over {MAX_BALLAST >> 20} MB, too large to fill")

    def show(name: str, tally: Counter) -> None:
        nonlocal failed
        failed |= any(key.startswith("FAILED") and count for key, count in tally.items())
        print(f"{name}:", ", ".join(f"{n:,} {key}" for key, n in tally.items() if n), flush=True)

    with tempfile.TemporaryDirectory() as folder:
        scratch, short = Path(folder), JOBS if set(options.trials) - {"memory"} else ()
        jobs = [Job.undisturbed(typed, scratch / f"job-{n}") for n, typed in enumerate(short)]
        if "kills" in options.trials:
            show("kill -9", kills(jobs, scratch, rng))
        if "full_disk" in options.trials:
            show("file-size limit", full_disk(jobs, scratch, rng, None))
            if disk:
                show("full disk", full_disk(jobs, scratch, rng, disk))
        if "damage" in options.trials:
            show("damaged checkpoints", damage(jobs, scratch, rng))
        for number, typed in enumerate(LONG_JOBS if "memory" in options.trials else ()):
            show(typed, memory(typed, scratch / f"long-{number}"))
    sys.exit(failed)


if __name__ == "__main__":
    main()
