"""What the benchmarks of games share: their arguments, and runs of `train.py` that are timed."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

ROOT = Path(__file__).parents[1]


def trained(typed: str, seed: int, run: Path) -> float:
    """The seconds of the whole command. A run that has finished is not trained again."""
    seconds_file = run / "seconds.json"
    if not seconds_file.exists():
        words = [*typed.split(), f"seed={seed}", "quiet=true", f"hydra.run.dir={run}"]
        started = time.perf_counter()
        subprocess.run([sys.executable, "train.py", *words], cwd=ROOT, check=True)
        seconds_file.write_text(json.dumps(time.perf_counter() - started))
    return json.loads(seconds_file.read_text())


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_titles(*titles: str) -> None:
    print(f"\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|", flush=True)


def for_each_game(
    description: str | None, games: Iterable[str], measure: Callable[[str, list[int], Path], None]
) -> None:
    """Call `measure(game, seeds, folder)` for the games on the command line, or else for all."""
    games = list(games)
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("games", nargs="*", metavar="GAME", help=", ".join(games))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--folder", type=Path, help="where to keep the runs")
    args = parser.parse_args()
    if unknown := set(args.games) - set(games):
        parser.error(f"there is no game {min(unknown)}; choose from {', '.join(games)}")
    with tempfile.TemporaryDirectory() as scratch:
        for game in args.games or games:
            measure(game, args.seeds, (args.folder or Path(scratch)).resolve())
