"""Moves secrets to environment variables, since Hydra and its plug-ins write configs to files."""

import functools
import os
import uuid
from dataclasses import replace
from typing import Any

from rlcore.app.config.overrides import Axis, Setting, changed_values, shown
from rlcore.keys.tree import Tree, map_leaves, nested, value_at
from rlcore.secrets import WITHHELD, secrets, with_values


def hide_in_tree(keys: Tree) -> Tree:
    """A copy with each secret as a reference to an environment variable."""
    typed = {k: v for k, v in secrets(keys).items() if v != WITHHELD and "${" not in str(v)}
    return with_values(keys, {k: map_leaves(v, in_environment) for k, v in typed.items()})


def hide_in_axis(axis: Axis) -> Axis:
    def safe(setting: Setting) -> Setting:
        keys = hide_in_tree(nested(axis.key, setting.value))
        return replace(setting, value=value_at(keys, axis.key.split(".")))

    return changed_values(axis, safe)


@functools.lru_cache(maxsize=None, typed=True)
def in_environment(secret: Any) -> str:
    """A reference to a new environment variable that holds it."""
    name = f"RLCORE_SECRET_{uuid.uuid4().hex[:8].upper()}"
    os.environ[name] = shown(secret)
    reference = "${oc.env:" + name + "}"
    return reference if isinstance(secret, str) else "${oc.decode:" + reference + "}"
