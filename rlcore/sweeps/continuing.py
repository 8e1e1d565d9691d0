"""Matches a sweep's jobs with those already in its folder. A sweep may grow, but not change."""

from rlcore.app.config.built_in import PARTS
from rlcore.app.config.overrides import shown
from rlcore.errors import RlcoreError
from rlcore.keys.run import PLACEMENT
from rlcore.keys.tree import Tree, flattened
from rlcore.secrets import with_values, without_secrets
from rlcore.sweeps.folder import FORMAT, Job, Manifest, SweepFolder
from rlcore.sweeps.plan import Planned
from rlcore.untrusted.arguments import passed_on

_ADVICE = "Use a new hydra.sweep.dir, or keep the settings and files that it had."


def continuing(
    folder: SweepFolder, before: Manifest, command: list[str], planned: list[Planned]
) -> list[Planned]:
    """The jobs, each in the folder of its earlier attempt."""
    if before.first_format < FORMAT:
        planned = [_with_earlier_defaults(plan, before, command) for plan in planned]
    swept = planned[0].job.swept
    ignored = {key for key in PLACEMENT if key not in swept}

    def leaves(job: Job) -> Tree:
        return flattened({k: v for k, v in without_secrets(job.config).items() if k not in ignored})

    def identity(job: Job) -> str:
        return repr(sorted(leaves(job).items()))

    by_identity = {identity(plan.job): plan for plan in planned}
    names, kept = {plan.job.name for plan in planned}, set()
    for old in before.jobs:
        status = folder.outcome(old).status
        if status == "not started":
            continue
        if plan := by_identity.get(identity(old)):
            if status != "failed" or folder.run(old).holds_run():
                _require_same_inputs(folder, old, plan.job)
            by_identity[identity(old)] = plan.with_job(name=old.name)
            kept.add(identity(old))
        elif status != "failed" or (old.name in names and folder.run(old).holds_run()):
            changes = min((_changes(leaves(old), leaves(plan.job)) for plan in planned), key=len)
            raise RlcoreError(
                f"{folder.path} holds another sweep: its job {old.name} {changes[0]}. {_ADVICE}"
            )
    for key, plan in by_identity.items():
        if key not in kept and folder.run(plan.job).holds_run():
            raise RlcoreError(f"{folder.path / plan.job.name} holds a run of no job of this sweep.")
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
            short = len(values) < 120 and "\n" not in values
            changes.append(f"has {values}" if short else f"has another {key}")
    return changes


def _with_earlier_defaults(plan: Planned, before: Manifest, command: list[str]) -> Planned:
    """A sweep that an earlier release began keeps that release's defaults and presets."""
    typed, now = _typed_keys(before.command), _typed_keys(command)
    leaves = flattened(plan.job.config)
    asked = tuple(f"{key}." for key in (*plan.given, *typed, *PLACEMENT) if key not in PARTS)
    given = {key: value for key, value in leaves.items() if f"{key}.".startswith(asked)}
    # Whatever may choose a preset.
    kind = [f"{part}._target_" for part in PARTS] + ["algo.name", "env.name"]
    kind += [key for key in given if key.startswith("env.") and isinstance(given[key], str)]
    earlier = [(flattened(job.config), job.config) for job in before.jobs]
    alike = [pair for pair in earlier if all(pair[0].get(key) == leaves[key] for key in kind)]
    if not alike or typed.get("preset") != now.get("preset"):
        return plan
    _, nearest = min(alike, key=lambda pair: sum(pair[0].get(k) != v for k, v in given.items()))
    config = with_values(nearest, given)
    copied = passed_on(without_secrets(config)) - passed_on(plan.job.config)
    return plan.with_job(config=config, untyped=[*plan.job.untyped, *sorted(copied)])


def _typed_keys(command: list[str]) -> dict[str, str]:
    parts = (str(word).lstrip("+").partition("=") for word in command)
    return {key: value for key, equals, value in parts if equals}
