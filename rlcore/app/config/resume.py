"""Checks what is typed beside `resume=RUN_DIR` against the run's stored config."""

import functools
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from rlcore.app.config.built_in import GROUPS
from rlcore.app.config.choices import loosely
from rlcore.app.config.interpolation import resolved
from rlcore.app.config.overrides import Override
from rlcore.app.config.validate import may_be_secret
from rlcore.errors import RlcoreError
from rlcore.keys.run import CHANGEABLE, HOOKS, PARTS, RunSettings
from rlcore.keys.spelling import spelled
from rlcore.keys.tree import Tree, flattened
from rlcore.keys.validation import unknown_key, validated
from rlcore.secrets import with_secrets_marked, with_values, withheld
from rlcore.storage.folder import RunFolder
from rlcore.untrusted.arguments import passed_on


def resume_changes(run_dir: Path, overrides: list[Override]) -> Tree:
    """The validated changes. A value that the run has already may be typed again."""
    if not RunFolder(run_dir).holds_run():
        problem = "is not a run folder" if run_dir.exists() else "does not exist"
        raise RlcoreError(f"Cannot resume: {run_dir} {problem}.")
    stored = RunFolder(run_dir).config()
    leaves = flattened(stored)
    leaves |= {part: leaves.get(f"{part}.name") for part in PARTS}
    written = _by_leaf(overrides, stored)
    typed = {key: _from_environment(key, value) for key, value in written.items()}
    changes = {}
    for key, value in typed.items():
        if key in GROUPS and _is_same_choice(key, typed, leaves):
            continue
        if key.partition(".")[0] in CHANGEABLE or key in withheld(stored):
            changes[key] = value
        elif key == "hydra.run.dir" and Path(str(value)).resolve() == run_dir.resolve():
            continue
        elif key.startswith("hydra"):
            raise RlcoreError(f"{key} cannot be used with resume, which continues a run in place.")
        elif key not in leaves:
            raise RlcoreError(unknown_key(key, leaves))
        elif value != leaves[key] and value != str(leaves[key]):  # as a variable gives a number
            raise RlcoreError(
                f"{key} cannot change on resume: the run has {key}={spelled(leaves[key])}. "
                f"To train on with other settings, start a new run with init={run_dir}."
            )
    secrets = {key: changes[key] for key in changes if key in withheld(stored)}
    return _retyped_paths(stored, typed) | secrets | _validated(stored, changes, written)


def _validated(stored: Tree, changes: Tree, written: Tree) -> Tree:
    """The top-level keys that change, each whole."""
    # A hook is typed whole, so that no part of it comes from the run's folder.
    config = validated(RunSettings, with_values(stored | dict.fromkeys(HOOKS), changes))
    hooks = {key: value for key, value in written.items() if key.partition(".")[0] in HOOKS}
    could_be = functools.partial(may_be_secret, config)
    config = with_secrets_marked(config, with_values({}, hooks), could_be)
    named = {key.partition(".")[0] for key in changes} & set(CHANGEABLE)
    return {key: config[key] for key in named}


def _retyped_paths(stored: Tree, typed: Tree) -> Tree:
    """A path that is typed again is the user's own, so the run may write there."""
    leaves = flattened(stored)
    passed = [f"{key}." for key, _ in passed_on(stored)]
    again = [key for key in typed if any(path.startswith(f"{key}.") for path in passed)]
    return {key: leaves[key] for key in again if key in leaves}


def _by_leaf(overrides: list[Override], stored: Tree) -> Tree:
    """The values by dotted key. A hook or a secret stays whole."""
    whole = {*HOOKS, *withheld(stored)}
    typed: Tree = {}
    for override in overrides:
        value = {override.key: override.value}
        typed |= value if override.key in whole else flattened(value)
    return typed


def _from_environment(key: str, value: Any) -> Any:
    """What is typed may read environment variables, as it could when the run began."""
    if "${oc." not in str(value):
        return value
    return resolved(OmegaConf.create({key: value}))[key]


def _is_same_choice(group: str, typed: Tree, leaves: Tree) -> bool:
    """Whether what was typed for `algo`, say, is a way to name what the run has."""
    classes = [f"{part}._target_" for part in PARTS if group in (part, "preset")]
    if any(key in typed for key in classes):  # a class is checked itself, and the choice serves it
        return True
    names = [leaves.get(f"{group}.{key}") for key in ("name", "_target_", "id")]
    return loosely(str(typed[group])) in [loosely(str(name)) for name in names if name]
