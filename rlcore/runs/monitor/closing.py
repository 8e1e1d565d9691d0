"""What a run says when it ends: how it did, where it is, and what to type next."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

from rlcore.evaluation.table import cut_notice, evaluation_table, number
from rlcore.runs.monitor.terminal import Terminal


def say_finished(
    terminal: Terminal,
    folder: Path,
    summary: dict[str, Any],
    config: dict[str, Any],
    in_python: bool,
) -> None:
    terminal.say(f"\nTrained for {summary['steps']:,} steps in {summary['train_seconds']:.1f} s.")
    for label, scores in summary.get("eval_against", {"": summary["eval"]}).items():
        terminal.say(f"\nAgainst {label}:" if label else "")
        terminal.say(evaluation_table(scores))
        if notice := cut_notice(scores, config["eval"]["max_episode_steps"]):
            terminal.say(notice)
    if exact := summary.get("exact"):
        found, best = (
            "not finite" if exact[key] is None else number(exact[key])
            for key in ("v_start", "v_star_start")
        )
        terminal.say(f"\nThe greedy policy's exact value is {found}; the optimum is {best}.")
    use = f"rlcore.load({str(folder)!r})" if in_python else _command("evaluate", "run", folder)
    terminal.say(
        f"\nThe run is in {folder}. Next:\n  {use}\n"
        f"  {_program('tensorboard')} --logdir {shlex.quote(str(folder))}"
    )


def say_interrupted(terminal: Terminal, folder: Path, steps: int, in_python: bool) -> None:
    call = f"rlcore.train(env=..., resume={str(folder)!r})"
    command = call if in_python else _command("train", "resume", folder)
    terminal.say(f"Stopped and saved at step {steps:,}. To carry on:\n  {command}")


def _command(name: str, key: str, folder: Path) -> str:
    script = Path(sys.argv[0]).with_name(f"{name}.py") if sys.argv[0] else None
    from_checkout = script and Path(sys.argv[0]).name == "train.py" and script.exists()
    argument = shlex.quote(f"{key}={folder}")
    if from_checkout:
        return f"{_program('python')} {shlex.quote(str(script))} {argument}"
    return f"{_program(f'rlcore-{name}')} {argument}"


def _program(name: str) -> str:
    """With its folder if this environment is not activated, as after `make train`."""
    ours = Path(sys.executable).with_name(name)
    if shutil.which(name) == str(ours) or not ours.exists():
        return name
    here = Path.cwd()
    return shlex.quote(str(ours.relative_to(here) if ours.is_relative_to(here) else ours))
