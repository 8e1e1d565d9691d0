"""Takes the config that the user's own Hydra app composed, for `rlcore.train(cfg)`.

The run has exactly that config's values. Hydra alone knows no preset for a choice of the user's,
and lets a preset beat their files, so where `train.py` would differ the app is told what to add.
"""

import functools
from typing import Any

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from rlcore.app.config.built_in import GROUPS, built_in, keys_of_preset, options, owners
from rlcore.app.config.choices import NO_PRESET, default_preset, part_choice
from rlcore.app.config.classes import schema_of
from rlcore.app.config.interpolation import resolved, template_of
from rlcore.app.config.user_files import UserFiles, folder_of
from rlcore.app.config.validate import may_be_secret
from rlcore.app.config.yaml_file import read_yaml
from rlcore.errors import RlcoreError
from rlcore.keys.run import PARTS, RunSettings
from rlcore.keys.tree import Tree, flattened
from rlcore.keys.validation import key_names, nearest, unknown_key
from rlcore.secrets import as_template, with_secrets_marked

_OURS = [key for key in key_names(RunSettings) if "." not in key]


def keys_of_app(cfg: DictConfig) -> Tree:
    """Our keys in the app's config, which may have keys of its own."""
    hydra: Any = HydraConfig.get() if HydraConfig.initialized() else None
    chosen = dict(hydra.runtime.choices) if hydra else {}
    if set(PARTS) <= set(chosen) and set(_OURS) <= set(cfg):  # so its defaults list has `train`
        _require_same_as_command(cfg, hydra)
    for key in (str(key) for key in cfg if key not in (*_OURS, "preset")):
        if key.partition(".")[0] in _OURS:
            raise RlcoreError(f"Hydra reads no dots in a file's keys: write {key} as nested keys.")
        if nearest(key, _OURS, least=0.8):
            raise RlcoreError(f"{unknown_key(key, _OURS)} If it is your app's own, rename it.")
    keys = resolved(cfg, (*_OURS, "preset"))
    for part in PARTS:
        if isinstance(keys.get(part), dict) and "_target_" in keys[part]:
            keys[part] = _own_keys(part, keys[part], chosen.get(part))
    could_be = functools.partial(may_be_secret, keys)
    return as_template(with_secrets_marked(keys, template_of(cfg), could_be))


def _own_keys(part: str, node: Tree, choice: str | None) -> Tree:
    """Without what a file of the user's has only from the built-in ones."""
    if choice and choice not in options(part) and node.get("name") in (None, *options(part)):
        node = node | {"name": choice}
    if part != "network":
        return node
    # A preset sets `network.hidden` whichever class is chosen.
    taken = ("name", "_target_", *schema_of(part, node["_target_"]).keys)
    return {key: value for key, value in node.items() if key in taken or not owners(part, key)}


def _require_same_as_command(cfg: DictConfig, hydra: Any) -> None:
    sources = [s for s in hydra.runtime.config_sources if s.provider not in ("hydra", "schema")]
    folders = [folder_of(f"{source.schema}://{source.path}") for source in sources]
    files = UserFiles(folder for folder in folders if folder.is_dir())
    chosen = dict(hydra.runtime.choices)
    pair = "{env}/{algo}".format(**chosen)
    chosen = {"any_env": chosen["algo"], "preset": pair} | chosen  # Hydra 1.4 does not list these
    _refuse_files_that_hydra_misreads(files, chosen)
    if not all(chosen[part] in (*options(part), *files.options(part)) for part in PARTS):
        return  # one is from Hydra's ConfigStore, which `train.py` does not see

    algo, env, network = (part_choice(files, part, chosen[part]) for part in PARTS)
    typed = [word.lstrip("+").partition("=")[0] for word in template_of(hydra.overrides.task)]
    if chosen["preset"] == pair and "preset" not in typed:
        values = [value for value in template_of(cfg.env).values() if isinstance(value, str)]
        _require_preset(chosen["preset"], default_preset(files, algo, env, values).names)
    if algo.base in options("any_env") and chosen["any_env"] != algo.base:
        raise RlcoreError(f"algo={chosen['algo']} builds on {algo.base}: add any_env={algo.base}.")

    leaves = flattened(template_of(cfg))
    tuned = flattened(built_in("any_env", algo.base)) | keys_of_preset(chosen["preset"])
    for override in (*algo.overrides, *env.overrides, *network.overrides):
        key = override.key
        is_lost = key in tuned and leaves.get(key) == tuned[key] != override.value
        if is_lost and key not in typed:
            raise RlcoreError(
                f"In your app a preset replaces your file's {override.argument()}, which train.py "
                "keeps. Set that key in your app's own config, or type it."
            )


def _require_preset(found: str, expected: list[str]) -> None:
    """`expected` are the presets that `train.py` lays over each other, the top one first."""
    if len(expected) > 1:
        raise RlcoreError(
            f"train.py lays preset/{expected[0]}.yaml over {expected[1]}, and Hydra alone does "
            f"not. Start that file with `defaults: [/preset/{expected[1]}]`."
        )
    if expected and expected != [found]:
        raise RlcoreError(
            f"train.py gives these choices the preset {expected[0]}, which Hydra alone does not "
            f"find. Add preset={expected[0]}, or preset={NO_PRESET}."
        )


def _refuse_files_that_hydra_misreads(files: UserFiles, chosen: Tree) -> None:
    for group, name in chosen.items():
        file = files.find(f"{group}/{name}")
        if not file or group.startswith("hydra/"):
            continue
        content = read_yaml(file)
        if group in GROUPS and name in options(group):
            is_whole = built_in(group, name).keys() - {"defaults"} <= content.keys.keys()
            if group == "preset" or not is_whole:
                parent = f"/preset/{name}" if group == "preset" else name
                raise RlcoreError(
                    f"In your app {file} hides rlcore's file of that name, where train.py only "
                    f"changes it. Rename it, and start it with `defaults: [{parent}]`."
                )
        is_top_level = bool(content.keys) and content.keys.keys() <= {*_OURS, "defaults"}
        if group not in PARTS and is_top_level and content.package is None:
            raise RlcoreError(f"Hydra needs `# @package _global_` as the first line of {file}.")
