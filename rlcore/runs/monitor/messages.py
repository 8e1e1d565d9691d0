"""What a run says as it starts and ends: how it did, where it is, and what to type next."""

import shutil
import sys
from pathlib import Path
from typing import Any

from rlcore.agents.origin import Origin
from rlcore.distributed import rank_count
from rlcore.evaluation.table import cut_notice, evaluation_table, number
from rlcore.keys.run import HOOKS
from rlcore.keys.tree import flattened
from rlcore.runs.monitor.terminal import Terminal
from rlcore.runs.parts import Parts
from rlcore.runs.shell import command_line
from rlcore.secrets import redacted, secrets, without_secrets


def say_starting(terminal: Terminal, folder: Path, parts: Parts, resumed_at: int | None) -> None:
    config, setup = parts.config, parts.setup
    headline = (
        f"{config['algo']['name']} on {parts.env.name}, seed {config['seed']}, "
        f"gamma {config['gamma']}, device {setup.device}, threads {setup.threads}"
    )
    if setup.ranks > 1:
        headline += f", {setup.ranks} processes"
    terminal.say(headline)
    for note in parts.notes:
        terminal.say(redacted(note, config))
    if resumed_at is not None:
        terminal.say(f"Resuming from step {resumed_at:,} in {folder}")
        return
    if config["init"]:
        terminal.say(f"Starting from the agent in {config['init']}")
    terminal.say(f"Writing in {folder}")


def say_finished(terminal: Terminal, folder: Path, origin: Origin, summary: dict[str, Any]) -> None:
    config = origin.config
    terminal.say(f"\nTrained for {summary['steps']:,} steps in {summary['train_seconds']:.1f} s.")
    if summary["time"]:
        terminal.say(time_sentence(summary["time"]))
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
    if summary["findings"]:
        terminal.say("\nFindings:\n" + "\n".join(f"- {one}" for one in summary["findings"]))
    if origin.env_from_factory:
        use = f"rlcore.load({str(folder)!r})"
    else:
        use = _command("evaluate", f"run={folder}", *_secrets_again({"env": config["env"]}))
    charts = command_line([_program("tensorboard"), "--logdir", folder])
    terminal.say(f"\nThe run is in {folder}. Next:\n  {use}\n  {charts}")


def time_sentence(time: dict[str, Any]) -> str:
    """From the field `time` of a summary."""
    shares = ", ".join(f"{part} {share:.0%}" for part, share in time.items() if part != "advice")
    return f"Time: {shares}. {time['advice']}"


def say_interrupted(terminal: Terminal, folder: Path, origin: Origin) -> None:
    if origin.env_from_factory:
        command = f"rlcore.train(env=..., resume={str(folder)!r})"
    else:
        config = origin.config
        others = {key: value for key, value in config.items() if key not in HOOKS}
        again = [*_hooks_again(config), *_secrets_again(others)]
        command = _command("train", f"resume={folder}", *again)
    advice = "To carry on"
    if rank_count() > 1:
        advice += f", with torchrun and {rank_count()} processes in place of python"
    terminal.say(f"Stopped and saved at step {origin.steps:,}. {advice}:\n  {command}")


def _hooks_again(config: dict[str, Any]) -> list[str]:
    hooks = without_secrets({key: config[key] for key in HOOKS if config[key]})
    overrides = []
    for key, value in flattened(hooks).items():
        prefix = "+" if "." in key else ""
        overrides.append(f"{prefix}{key}={value}")
    return overrides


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
