"""What a run says when it ends: how it did, where it is, and what to type next."""

import shutil
import sys
from pathlib import Path
from typing import Any

from rlcore.distributed import rank_count
from rlcore.evaluation.table import cut_notice, evaluation_table, number
from rlcore.keys.run import HOOKS
from rlcore.keys.tree import flattened
from rlcore.runs.monitor.terminal import Terminal
from rlcore.runs.shell import command_line
from rlcore.secrets import secrets, without_secrets


def say_finished(
    terminal: Terminal,
    folder: Path,
    summary: dict[str, Any],
    config: dict[str, Any],
    in_python: bool,
) -> None:
    terminal.say(f"\nTrained for {summary['steps']:,} steps in {summary['train_seconds']:.1f} s.")
    if summary["stopped_by"] == "stop_at":
        terminal.say(f"An evaluation reached stop_at={number(config['stop_at'])}.")
    elif summary["stopped_by"]:
        terminal.say("on_evaluation ended the run.")
    if trial := summary.get("greedy_trial"):
        kind = "takes its best action" if summary["eval"]["greedy"] else "samples its actions"
        terminal.say(
            f"The agent {kind}. In {trial['episodes']} trial episodes each, greedy actions "
            f"scored {number(trial['greedy'])} and sampled ones {number(trial['sampled'])}."
        )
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
    command = _command("evaluate", f"run={folder}", *_secrets_again({"env": config["env"]}))
    use = f"rlcore.load({str(folder)!r})" if in_python else command
    charts = command_line([_program("tensorboard"), "--logdir", folder])
    terminal.say(f"\nThe run is in {folder}. Next:\n  {use}\n  {charts}")


def say_interrupted(
    terminal: Terminal, folder: Path, steps: int, config: dict[str, Any], in_python: bool
) -> None:
    call = f"rlcore.train(env=..., resume={str(folder)!r})"
    hooks = flattened(without_secrets({key: config[key] for key in HOOKS if config[key]}))
    typed = [f"{'+' * ('.' in key)}{key}={value}" for key, value in hooks.items()]
    others = {key: value for key, value in config.items() if key not in HOOKS}
    command = _command("train", f"resume={folder}", *typed, *_secrets_again(others))
    how = f", with torchrun and {rank_count()} processes in place of python" * (rank_count() > 1)
    command = call if in_python else command
    terminal.say(f"Stopped and saved at step {steps:,}. To carry on{how}:\n  {command}")


def _secrets_again(config: dict[str, Any]) -> list[str]:
    return [f"{key}=..." for key in secrets(config)]


def _command(name: str, *arguments: str) -> str:
    script = Path(sys.argv[0]).with_name(f"{name}.py") if sys.argv[0] else None
    if script and Path(sys.argv[0]).name == "train.py" and script.exists():
        return command_line([_program("python"), script, *arguments])
    return command_line([_program(f"rlcore-{name}"), *arguments])


def _program(name: str) -> str | Path:
    """With its folder if this environment is not activated, as after `make train`."""
    ours = shutil.which(name, path=Path(sys.executable).parent)
    if ours is None or shutil.which(name) == ours:
        return name
    return Path(ours).relative_to(Path.cwd()) if Path.cwd() in Path(ours).parents else ours
