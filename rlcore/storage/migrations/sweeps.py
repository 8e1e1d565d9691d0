"""Migrations for a sweep's manifest, sweep.yaml."""

import re
import shlex
from collections.abc import Callable
from typing import Any

from rlcore.storage.migrations import migrate_config

Manifest = dict[str, Any]
_ALGOS = "ppo|a2c|reinforce|dqn|sac|q_learning|sarsa"


def migrate_manifest(stored: Manifest, config_of_run: Callable[[str], Any]) -> None:
    """Change one of an earlier format in place. `config_of_run` takes a job's name.

    A search had no study.log then, and gets one from its jobs when it is carried on.
    """
    version = stored.get("format", 1)
    if version == 1:
        _from_1(stored, config_of_run)
    if version <= 3:
        _from_3(stored)
    if version <= 5:
        for job in stored["jobs"]:
            migrate_config(job["config"])


def _from_1(stored: Manifest, config_of_run: Callable[[str], Any]) -> None:
    stored |= {"command": shlex.split(stored["command"]), "first_format": 1}
    for job in stored["jobs"]:
        migrate_config(job["config"])
        # It held the names of an env's files, and the job's run holds their contents.
        if config := config_of_run(job["name"]):
            job["config"]["env"] = config["env"]


def _from_3(stored: Manifest) -> None:
    for job in stored["jobs"]:
        if "preset" in job["swept"]:
            job["swept"]["preset"] = _preset_name(str(job["swept"]["preset"]))
    for place, word in enumerate(map(str, stored["command"])):
        if word.startswith("preset="):
            names = word.removeprefix("preset=").split(",")
            stored["command"][place] = "preset=" + ",".join(map(_preset_name, names))


def _preset_name(name: str) -> str:
    """`ppo_lane` was another way to write `lane/ppo`."""
    return re.sub(rf"^({_ALGOS})_(\w+)$", r"\2/\1", name)
