"""`rlcore-train`, which is also `python train.py`."""


from rlcore.cli.command import Parser, exit_with
from rlcore.config.compose import Composer
from rlcore.config.imports import allow_working_directory
from rlcore.config.overrides import parse_axes, single
from rlcore.config.single import start_run


def main() -> None:
    exit_with(train)


def train(arguments: list[str]) -> int:
    options = Parser().parse_intermixed_args(arguments)
    composer = Composer()
    settings = single(parse_axes(options.overrides, composer.loader))
    allow_working_directory()
    start_run(composer.config(settings), composer.layers(settings))
    return 0
