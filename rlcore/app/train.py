"""`rlcore-train`, which is also `python train.py`."""

from rlcore.app.command import EXIT_CODES, exit_with, parse_arguments, program, starting_up
from rlcore.app.help import train_help
from rlcore.errors import RlcoreError
from rlcore.untrusted.imports import as_data, saved_runs_in


def main() -> None:
    exit_with(train)


def train(arguments: list[str]) -> int:
    """Run the command, and return its exit code."""
    options = parse_arguments(arguments)
    if options.help:
        print(train_help(program("train")), end="")
        return 0
    for word in options.overrides:
        if "=" not in word and word.endswith((".yaml", ".yml")):
            raise RlcoreError(f"To read settings from a file, type --config-name {word}.")
    with as_data(*saved_runs_in(arguments)):
        with starting_up():
            from rlcore.app.prepare import prepare

            work = prepare(options, [*program("train").split(), *arguments])
        return EXIT_CODES[work()]
