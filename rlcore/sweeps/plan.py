"""Expands a multirun into validated jobs, and matches them with those already in its folder."""

import hashlib
import itertools
import math
from dataclasses import replace
from typing import Any

from omegaconf import DictConfig, OmegaConf

from rlcore.config.compose import Composer
from rlcore.config.output import folder_setting, slug
from rlcore.config.overrides import MAX_JOBS, Setting, shown
from rlcore.errors import RlcoreError
from rlcore.keys.tree import Tree, flattened
from rlcore.sweeps.folder import Job, SweepFolder

# They say where and how a job runs, so they may change when a sweep is run again.
PLACEMENT_KEYS = ("device", "threads", "compiled", "checkpoint_seconds")


def plan_jobs(composer: Composer, axes: list[list[Setting]]) -> list[Job]:
    """One job for each combination. A bad value in any of them is refused before any runs."""
    if (count := math.prod(map(len, axes))) > MAX_JOBS:
        raise RlcoreError(f"That is {count:,} jobs or more, and a sweep may have {MAX_JOBS:,}.")
    swept_keys = [axis[0].key for axis in axes if len(axis) > 1]
    if hydra_keys := [key for key in swept_keys if key.startswith("hydra")]:
        raise RlcoreError(f"{hydra_keys[0]} cannot be swept.")
    first = [axis[0] for axis in axes]
    for place, axis in enumerate(axes):  # each value once, so that a typo shows at once
        for setting in axis[1:]:
            composer.config([*first[:place], setting, *first[place + 1 :]])
    jobs: dict[str, Job] = {}
    for settings in itertools.product(*axes):
        config = composer.config(list(settings))
        leaves = flattened(config)
        swept = {s.key: leaves.get(s.key, s.value) for s in settings if s.key in swept_keys}
        job = Job(_folder_name(swept), swept, config)
        if jobs.setdefault(repr(config), job) is not job:
            raise RlcoreError(f"The sweep has the job {describe(swept)} twice.")
    return list(jobs.values())


def describe(swept: dict[str, Any]) -> str:
    return " ".join(f"{key}={shown(value)}" for key, value in swept.items())


def _folder_name(swept: dict[str, Any]) -> str:
    """Such as `gamma-0.9_seed-0`, with a hash if tidying the values could make two names alike."""
    values = [shown(value).replace(",", "x").strip("[]") for value in swept.values()]
    exact = "_".join(f"{key}-{value}" for key, value in zip(swept, values, strict=True))
    if slug(exact, 120) == exact:
        return exact or "job"
    return f"{slug(exact, 110)}_{hashlib.sha256(repr(swept).encode()).hexdigest()[:6]}"


def named_by_subdir(jobs: list[Job], root: DictConfig) -> list[Job]:
    """The jobs under the names that `hydra.sweep.subdir` gives them."""
    stored: Any = OmegaConf.to_container(root.hydra.sweep)
    if stored["subdir"] != "${hydra.job.override_dirname}":
        renamed = []
        for number, job in enumerate(jobs):
            root.hydra.job.num, root.hydra.job.override_dirname = number, job.name
            name = folder_setting(root, "hydra.sweep.subdir", job.config)
            renamed.append(replace(job, name=str(name)))
        jobs = renamed
    if len({job.name for job in jobs} - {"."}) < len(jobs):
        raise RlcoreError("hydra.sweep.subdir must give each job a folder of its own.")
    return jobs


def continuing(folder: SweepFolder, jobs: list[Job]) -> list[Job]:
    """The jobs, each in the folder of its earlier attempt. A sweep may grow, but not change."""
    ignored = set(PLACEMENT_KEYS) - set(jobs[0].swept)

    def leaves(job: Job) -> Tree:
        return {key: value for key, value in flattened(job.config).items() if key not in ignored}

    def identity(job: Job) -> str:
        return repr(sorted(leaves(job).items()))

    by_identity = {identity(job): job for job in jobs}
    names, kept = {job.name for job in jobs}, set()
    for old in folder.read()[1] if folder.holds_sweep() else []:
        status = folder.outcome(old).status
        if status == "not started":
            continue
        if identity(old) in by_identity:
            by_identity[identity(old)] = replace(by_identity[identity(old)], name=old.name)
            kept.add(identity(old))
        elif status != "failed" or (old.name in names and folder.run(old).holds_run()):
            before = leaves(old)
            changes = min((_changes(before, leaves(job)) for job in jobs), key=len)
            raise RlcoreError(
                f"{folder.path} holds another sweep: its job {old.name} has {changes[0]}. "
                "Use a new hydra.sweep.dir, or keep the settings and values that it had."
            )
    for key, job in by_identity.items():
        if key not in kept and folder.run(job).holds_run():
            raise RlcoreError(f"{folder.path / job.name} holds a run that is not of this sweep.")
    return list(by_identity.values())


def _changes(before: Tree, after: Tree) -> list[str]:
    return [
        f"{key}={shown(before.get(key))}, not {shown(after.get(key))}"
        for key in before | after
        if key not in before or key not in after or repr(before[key]) != repr(after[key])
    ]
