"""Matches a sweep's jobs with those already in its folder. A sweep may grow, but not change."""

from collections.abc import Iterable
from dataclasses import replace

from rlcore.errors import RlcoreError
from rlcore.keys.run import PARTS, PLACEMENT
from rlcore.keys.spelling import shown
from rlcore.keys.tree import Tree, flattened
from rlcore.secrets import secrets, with_values, without_secrets
from rlcore.sweeps.folder import FORMAT, Job, Manifest, SweepFolder
from rlcore.untrusted.arguments import passed_on

_ADVICE = "Use a new hydra.sweep.dir, or keep the settings and files that it had."


def continuing(
    folder: SweepFolder, before: Manifest, command: list[str], jobs: list[Job]
) -> list[Job]:
    """The jobs, each in the folder of its earlier attempt."""
    jobs = [with_earlier_defaults(job, before, command) for job in jobs]
    ignored = {key for key in PLACEMENT if key not in jobs[0].swept}

    def leaves(job: Job) -> Tree:
        return flattened({k: v for k, v in without_secrets(job.config).items() if k not in ignored})

    def identity(job: Job) -> str:
        return repr(sorted(leaves(job).items()))

    by_identity = {identity(job): job for job in jobs}
    names, continued = {job.name for job in jobs}, set()
    for old in before.jobs:
        status = folder.outcome(old).status
        if status == "not started":
            continue
        has_run = folder.run(old).holds_run()
        if new := by_identity.get(identity(old)):
            if status != "failed" or has_run:
                _require_same_inputs(folder, old, new)
            by_identity[identity(old)] = replace(new, name=old.name)
            continued.add(identity(old))
        elif status != "failed" or (has_run and old.name in names):  # a failed one may be dropped
            changes = min((_changes(leaves(old), leaves(job)) for job in jobs), key=len)
            raise RlcoreError(
                f"{folder.path} holds another sweep: its job {old.name} {changes[0]}. {_ADVICE}"
            )
    for key, job in by_identity.items():
        if key not in continued and folder.run(job).holds_run():
            raise RlcoreError(f"{folder.path / job.name} holds a run of no job of this sweep.")
    return list(by_identity.values())


def _require_same_inputs(folder: SweepFolder, old: Job, new: Job) -> None:
    for key, found in old.inputs.items():
        if new.inputs.get(key) != found:
            raise RlcoreError(
                f"{folder.path} holds another sweep: {key}={flattened(old.config).get(key)} has "
                f"changed since its job {old.name} began. {_ADVICE}"
            )


def _changes(before: Tree, after: Tree) -> list[str]:
    changes = []
    for key in before | after:
        if key not in before or key not in after or repr(before[key]) != repr(after[key]):
            values = f"{key}={shown(before.get(key))}, not {shown(after.get(key))}"
            is_short = len(values) < 120 and "\n" not in values
            changes.append(f"has {values}" if is_short else f"has another {key}")
    return changes


def with_earlier_defaults(job: Job, before: Manifest, command: list[str]) -> Job:
    """A sweep that an earlier release began keeps that release's defaults and presets.

    So a job takes what the user did not set from the stored job that is most like it.
    """
    typed_before, typed_now = _typed_keys(before.command), _typed_keys(command)
    if before.first_format == FORMAT or typed_before.get("preset") != typed_now.get("preset"):
        return job
    leaves = flattened(job.config)
    asked = tuple(f"{key}." for key in (*job.given, *typed_before, *PLACEMENT) if key not in PARTS)
    given = {key: value for key, value in leaves.items() if f"{key}.".startswith(asked)}

    # Whatever may choose a preset must be the same.
    deciding = [f"{part}._target_" for part in PARTS] + ["algo.name", "env.name"]
    deciding += [key for key in given if key.startswith("env.") and isinstance(given[key], str)]
    deciding = [key for key in deciding if key not in secrets(job.config)]

    def differences(other: Job, keys: Iterable[str]) -> int:
        stored = flattened(other.config)
        return sum(stored.get(key) != leaves[key] for key in keys)

    alike = [old for old in before.jobs if old.swept.get("preset") == job.swept.get("preset")]
    alike = [old for old in alike if not differences(old, deciding)]
    if not alike:
        return job
    nearest = min(alike, key=lambda old: differences(old, given))
    stored = {key: value for key, value in nearest.config.items() if key in job.config}
    config = with_values(stored, given)  # with no key that Hydra would act on
    copied = passed_on(without_secrets(config)) - passed_on(job.config)
    return replace(job, config=config, untyped=job.untyped | copied)


def _typed_keys(command: list[str]) -> dict[str, str]:
    parts = (str(word).lstrip("+").partition("=") for word in command)
    return {key: value for key, equals, value in parts if equals}
