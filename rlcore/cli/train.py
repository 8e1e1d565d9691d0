"""`rlcore-train`, which is also `python train.py`."""

import argparse

from rlcore.cli.command import EXIT_CODES, Parser, exit_with, program, starting_up
from rlcore.cli.help import train_help
from rlcore.errors import RlcoreError


def main() -> None:
    exit_with(train)


def train(arguments: list[str]) -> int:
    """Run the command, and return its exit code."""
    options = _parse(arguments)
    if options.help:
        print(train_help(program("train")), end="")
        return 0
    with starting_up():
        from rlcore.cli.prepare import prepare

        work = prepare(options, [*program("train").split(), *arguments])
    return EXIT_CODES[work()]


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = Parser()
    parser.add_argument("-m", "--multirun", action="store_true")
    parser.add_argument("-c", "--cfg", choices=["job"])
    parser.add_argument("--resolve", action="store_true")  # Hydra's; `--cfg` always resolves
    parser.add_argument("-cn", "--config-name")
    parser.add_argument("-cd", "--config-dir", "-cp", "--config-path", action="append", default=[])
    options = parser.parse_intermixed_args(arguments)
    for word in options.overrides:
        if "=" not in word and word.endswith((".yaml", ".yml")):
            raise RlcoreError(f"To read settings from a file, type --config-name {word}.")
    return options
