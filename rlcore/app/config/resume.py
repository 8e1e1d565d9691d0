"""Checks what is typed beside `resume=RUN_DIR` against the run's stored config."""

from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from rlcore.app.config.built_in import GROUPS, PARTS
from rlcore.app.config.composition import resolved
from rlcore.app.config.environment import with_secrets_marked
from rlcore.app.config.files import loosely
from rlcore.app.config.overrides import Setting, spelled
from rlcore.errors import RlcoreError
from rlcore.keys.run import CHANGEABLE, HOOKS, RunSettings
from rlcore.keys.tree import Tree, flattened
from rlcore.keys.validation import unknown_key, validated
from rlcore.secrets import with_values, withheld
from rlcore.storage.folder import RunFolder
from rlcore.untrusted.arguments import passed_on


def resume_changes(run_dir: Path, settings: list[Setting]) -> Tree:
    """The validated changes. A value that the run has already may be typed again."""
    if not RunFolder(run_dir).holds_run():
        problem = "is not a run folder" if run_dir.exists() else "does not exist"
        raise RlcoreError(f"Cannot resume: {run_dir} {problem}.")
    stored = RunFolder(run_dir).config()
    leaves = flattened(stored)
    leaves |= {part: leaves.get(f"{part}.name") for part in PARTS}
    written = _by_leaf(settings, stored)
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
    # A hook is typed whole, so that no part of it comes from the run's folder.
    config = with_values(stored | dict.fromkeys(HOOKS), changes)
    hooks = {key: value for key, value in written.items() if key.partition(".")[0] in HOOKS}
    checked = with_secrets_marked(validated(RunSettings, config), with_values({}, hooks))
    named = {key.partition(".")[0] for key in changes} & set(CHANGEABLE)
    secrets = {key: changes[key] for key in changes if key in withheld(stored)}
    # A path that is typed again is the user's own, so the run may write there.
    passed = [f"{key}." for key, _ in passed_on(stored)]
    again = [key for key in typed.keys() - GROUPS if any(p.startswith(f"{key}.") for p in passed)]
    retyped = {key: leaves[key] for key in again if key in leaves}
    return retyped | secrets | {key: checked[key] for key in named}


def _by_leaf(settings: list[Setting], stored: Tree) -> Tree:
    """The values by dotted key. A hook or a secret stays whole."""
    whole = {*HOOKS, *withheld(stored)}
    typed: Tree = {}
    for setting in settings:
        value = {setting.key: setting.value}
        typed |= value if setting.key in whole else flattened(value)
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
