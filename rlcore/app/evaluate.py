"""`rlcore-evaluate`, which is also `python evaluate.py`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from rlcore.app.command import exit_with, parse_arguments, program, starting_up
from rlcore.app.help import evaluate_help
from rlcore.errors import RlcoreError


def main() -> None:
    exit_with(evaluate)


def evaluate(arguments: list[str]) -> int:
    """Run the command, and return its exit code."""
    options = parse_arguments(arguments)
    if options.help:
        print(evaluate_help(program("evaluate")), end="")
        return 0
    for word in options.overrides:
        if "=" not in word and Path(word).exists():
            raise RlcoreError(f"To evaluate it, type run={word}.")
    with starting_up():
        from rlcore.app.config.composition import resolved
        from rlcore.app.config.overrides import parse_axes, single
        from rlcore.app.config.reading import read_file
        from rlcore.app.config.secrets import hide_in_axis
        from rlcore.app.evaluation import carry_out
        from rlcore.app.hydra_app import run_app
        from rlcore.keys.defaults import CONFIG_DIR

    axes = [hide_in_axis(axis) for axis in parse_axes(options.overrides)]
    if not options.multirun:
        single(axes, "Add -m to evaluate each. ")
    typed = {axis.key.partition(".")[0] for axis in axes}
    defaults = read_file(CONFIG_DIR / "evaluate.yaml")[0]

    def task(cfg: Any) -> None:
        keys = resolved(cfg).items()
        carry_out({k: v for k, v in keys if k in typed or (k, v) not in defaults.items()})

    def argument(setting: Any) -> str:  # validation checks the keys, `env.KEY` among them
        ours = not (setting.prefix or setting.key.startswith("hydra") or options.config_name)
        return (replace(setting, prefix="++") if ours else setting).argument()

    flags = [*options.hydra_flags, *["-m"] * options.multirun]
    flags += [f"--config-dir={folder}" for folder in options.config_dir]
    flags += [f"--config-name={options.config_name}"] * bool(options.config_name)
    run_app("evaluate_app", task, [*(argument(axis.as_typed()) for axis in axes), *flags])
    return 0
