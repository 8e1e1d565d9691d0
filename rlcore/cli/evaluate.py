"""`rlcore-evaluate`, which is also `python evaluate.py`."""

from rlcore.cli.command import Parser, exit_with, program, starting_up
from rlcore.cli.help import evaluate_help


def main() -> None:
    exit_with(evaluate)


def evaluate(arguments: list[str]) -> int:
    """Run the command, and return its exit code."""
    options = Parser().parse_intermixed_args(arguments)
    if options.help:
        print(evaluate_help(program("evaluate")), end="")
        return 0
    with starting_up():
        from rlcore.cli.evaluation import carry_out

    carry_out(options.overrides)
    return 0
