"""Prepares one run for `rlcore.train`, which is no Hydra app but may be called from one."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from omegaconf import DictConfig

from rlcore.app.config.built_in import GROUPS, PARTS
from rlcore.app.config.compose import Composer
from rlcore.app.config.composition import resolved, unresolved
from rlcore.app.config.environment import with_secrets_marked
from rlcore.app.config.locations import runs_among
from rlcore.app.config.output import name_job, run_folder
from rlcore.app.config.overrides import Setting, literal
from rlcore.app.config.schemas import schema_of
from rlcore.app.config.secrets import in_environment
from rlcore.app.config.validate import owners
from rlcore.errors import RlcoreError
from rlcore.keys.run import RunSettings
from rlcore.keys.tree import Tree, map_leaves
from rlcore.keys.validation import key_names, nearest, unknown_key
from rlcore.secrets import Secret, unmarked
from rlcore.untrusted.imports import as_data


@contextlib.contextmanager
def prepared_run(
    settings: list[Setting], config_dir: Any = None, config_name: Any = None
) -> Iterator[tuple[Tree, Path, bool]]:
    """The validated config, the folder to train in, and whether the run has begun there."""
    composer = Composer.of(settings, [config_dir] if config_dir else [], config_name)
    composition = composer.compose(settings)
    name_job(composition, [config := composition.config()])
    with (
        as_data(*runs_among(composition.files)),
        run_folder(composition, config) as (folder, has_begun),
    ):
        composition.cfg.hydra.runtime.output_dir = literal(str(folder.resolve()))
        yield composition.config(), folder, has_begun


def keys_of_app(cfg: DictConfig) -> Tree:
    """Our keys in the config of the user's own Hydra app, which may have keys of its own."""
    ours = [key for key in (*key_names(RunSettings), *GROUPS) if "." not in key]
    for key in (str(key) for key in cfg if key not in ours):
        if nearest(key, ours, least=0.8):
            raise RlcoreError(f"{unknown_key(key, ours)} If it is your app's own, rename it.")
    keys = resolved(cfg, ours)
    for part, node in ((part, keys.get(part)) for part in PARTS):
        if isinstance(node, dict) and "_target_" in node:
            # A preset sets `network.hidden` whichever class is chosen.
            taken = schema_of(part, node["_target_"]).keys if part == "network" else list(node)
            unused = [k for k in node if k not in (*taken, "name", "_target_") and owners(part, k)]
            keys[part] = {key: value for key, value in node.items() if key not in unused}
    return map_leaves(with_secrets_marked(keys, unresolved(cfg)), _as_setting)


def _as_setting(value: Any) -> Any:
    return in_environment(unmarked(value)) if isinstance(value, Secret) else literal(value)
