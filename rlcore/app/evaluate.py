"""`rlcore-evaluate`, which is also `python evaluate.py`."""

from pathlib import Path
from typing import Any

from rlcore.app.command import Arguments, exit_with, parse_arguments, program, starting_up
from rlcore.app.help import compare_argument, evaluate_help
from rlcore.errors import RlcoreError
from rlcore.runs.shell import command_line
from rlcore.untrusted.imports import as_data, saved_runs_in


def main() -> None:
    exit_with(evaluate)


def evaluate(arguments: list[str]) -> int:
    """Run the command, and return its exit code."""
    options = parse_arguments(arguments)
    if options.help:
        print(evaluate_help(program("evaluate")), end="")
        return 0
    paths = [word for word in options.overrides if "=" not in word and Path(word).exists()]
    if len(paths) > 1:
        raise RlcoreError(f"To compare them, type {command_line([compare_argument(paths)])}.")
    if paths:
        raise RlcoreError(f"To evaluate it, type run={paths[0]}.")
    with as_data(*saved_runs_in(arguments)):
        _evaluate_with_hydra(options)
    return 0


def _evaluate_with_hydra(options: Arguments) -> None:
    with starting_up():
        from rlcore.app.config.interpolation import resolved
        from rlcore.app.config.overrides import parse_axes, refuse_sweeps
        from rlcore.app.config.shorthands import with_prefix
        from rlcore.app.config.yaml_file import read_yaml
        from rlcore.app.evaluate_jobs import carry_out
        from rlcore.app.hydra_main import hydra_main
        from rlcore.keys.defaults import CONFIG_DIR

    axes = [axis.without_secrets() for axis in parse_axes(options.overrides)]
    if not options.multirun:
        refuse_sweeps(axes, "Add -m to evaluate each. ")
    typed = {axis.key.partition(".")[0] for axis in axes}
    defaults = read_yaml(CONFIG_DIR / "evaluate.yaml").keys

    def task(cfg: Any) -> None:
        keys = resolved(cfg).items()
        carry_out({k: v for k, v in keys if k in typed or (k, v) not in defaults.items()})

    words = []
    for override in (axis.as_typed() for axis in axes):
        may_be_group = override.prefix or options.config_name  # one of the user's own
        words.append((override if may_be_group else with_prefix(override)).argument())
    words += options.hydra_flags
    words += [f"--config-dir={folder}" for folder in options.config_dir]
    if options.config_name:
        words.append(f"--config-name={options.config_name}")
    if options.multirun:
        words.append("--multirun")
    hydra_main("evaluate_app", task, words)
