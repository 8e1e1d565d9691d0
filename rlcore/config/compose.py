"""Composes a config. Lowest first: built-in files, the preset, the user's files, what is typed."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlcore.config.files import GROUPS, PARTS, UserFiles, find_file
from rlcore.config.layers import Layers, Loader
from rlcore.config.overrides import Setting, parse_settings
from rlcore.config.presets import built_in_preset
from rlcore.config.schemas import schema_of
from rlcore.config.validate import validate_config
from rlcore.errors import RlcoreError
from rlcore.keys.defaults import CONFIG_DIR
from rlcore.keys.tree import Tree, assign, merged, remove


def compose_config(overrides: list[str]) -> dict[str, Any]:
    """The validated config that `train.py` would make of these `key=value` arguments."""
    return Composer().config(parse_settings(overrides))


class Composer:
    """`config_dirs` hold the user's config groups; `config_name` is a file of their settings."""

    def __init__(self, config_dirs: Iterable[Path] = (), config_name: str | None = None) -> None:
        folders = [Path(folder).expanduser() for folder in config_dirs]
        for folder in folders:
            if not folder.is_dir():
                raise RlcoreError(f"The config folder {folder} does not exist.")
        folders = [folder for folder in folders if folder.resolve() != CONFIG_DIR]
        self.config_dirs = folders
        files = [file] if (file := find_file(folders, "train")) else []
        if config_name not in (None, "train"):
            files.append(_settings_file(str(config_name), folders))
        self.loader = Loader(UserFiles([*folders, *(file.parent for file in files)], files))
        self._layers: dict[tuple[str, ...], Layers] = {}

    def config(self, settings: list[Setting]) -> Tree:
        layers, values = self.layers(settings), self._split(settings)[1]
        config = merged(layers.built_in, layers.user)
        given = merged(layers.user)
        for setting in values:
            if setting.delete:
                remove(config, setting.key)
            else:
                assign(config, setting.key, setting.value)
                part, _, rest = setting.key.partition(".")
                given = merged(given, {part: {rest.split(".")[0]: setting.value}})
        for part in PARTS:
            _fit_to_target(part, config[part], layers, given.get(part, {}))
        if config.get("resume") is not None:
            raise RlcoreError("resume is typed on its own, as in `train.py resume=RUN_DIR`.")
        return validate_config(_resolved(config))

    def layers(self, settings: list[Setting]) -> Layers:
        """The files that these settings choose. An opponent may have a preset of its own."""
        choices, values = self._split(settings)
        layers = self._layers_for(choices)
        typed = {s.key[4:]: s.value for s in values if s.key.startswith("env.")}
        env, _, algo = layers.choice("preset").partition("/") if layers.choice("preset") else "   "
        keys = merged(layers.built_in.get("env", {}), layers.user.get("env", {}), typed)
        for value in filter(lambda v: isinstance(v, str) and v.isidentifier(), keys.values()):
            if "preset" not in choices and (special := built_in_preset(f"{env}_{value}", algo)):
                return self._layers_for(choices | {"preset": f"preset={special}"})
        return layers

    def compositions(self) -> list[Layers]:
        """The files behind every config that has been made so far."""
        return list(self._layers.values())

    def _split(self, settings: list[Setting]) -> tuple[dict[str, str], list[Setting]]:
        """Arguments for Hydra by key (choices of files, and its own keys), and plain values."""
        choices: dict[str, str] = {}
        values: list[Setting] = []
        for setting in settings:
            key, value = setting.key, setting.value
            if key == "hydra.searchpath":
                raise RlcoreError(
                    "Name your config folder with --config-dir, not hydra.searchpath."
                )
            if key.startswith("hydra."):
                grows = key.count(".") > 2 and not setting.delete  # a key of a free-form dict
                choices[key] = "++" * grows + setting.argument()
            elif key == "preset" and (setting.delete or value in (None, "none")):
                choices[key] = "~preset"
            elif key == "env" and re.search(r":|-v\d+$", str(value)) and isinstance(value, str):
                choices[key] = "env=gym"
                values.insert(0, Setting("env.id", value))
            elif key == "network" and re.fullmatch(r"[\w.]+\.[A-Z]\w*", str(value)):
                values.insert(0, Setting("network._target_", value))
            elif key in GROUPS and (setting.delete or value is None):
                raise RlcoreError(f"Every run needs a choice of {key}.")
            elif key in GROUPS and isinstance(value, dict):
                values += [Setting(f"{key}.{name}", item) for name, item in value.items()]
            elif "." not in key and (key in GROUPS or self.loader.options(key)):
                new = key not in GROUPS and not key.startswith("hydra/")
                choices[key] = "+" * new + Setting(key, self._option(key, value)).argument()
            else:
                values.append(setting)
        return choices, values

    def _option(self, group: str, value: Any) -> Any:
        """The file that a choice means: `PPO` is `ppo`, and `LunarLander` is `lunar_lander`."""
        if isinstance(value, list) and group not in GROUPS:
            return [self._option(group, item) for item in value]
        name, options = re.sub(r"\.ya?ml$", "", str(value)), self.loader.options(group)
        for algo in self.loader.options("algo") if group == "preset" else []:
            env = name.removesuffix(f"/{algo}").removeprefix(f"{algo}_")
            if env != name and (preset := built_in_preset(env, algo)):
                return preset
        if name in options or self.loader.user_files.find(f"{group}/{name}"):
            return name
        for option in options:
            if re.sub("[-_]", "", option.lower()) == re.sub("[-_]", "", name.lower()):
                return option
        raise RlcoreError(self.loader.no_such_option(group, name))

    def _layers_for(self, choices: dict[str, str]) -> Layers:
        key = tuple(choices.values())
        if key not in self._layers:
            layers = self.loader.layers(list(key))
            implied = self._implied_choices(layers, choices)
            self._layers[key] = self._layers_for(choices | implied) if implied else layers
        return self._layers[key]

    def _implied_choices(self, layers: Layers, typed: dict[str, str]) -> dict[str, str]:
        """Choices that follow from the user's files, which Hydra cannot see."""
        implied = {}
        for part in PARTS:
            # `algo: {name: dqn}`, as a run's own config.yaml has it, chooses DQN.
            node = layers.user.get(part, {})
            name = node.get("name")
            if name != layers.choice(part) and name in self.loader.options(part):
                if part not in typed and _is_built_in(part, layers.choice(part)):
                    implied[part] = f"{part}={name}"
                elif f"{part}/{layers.choice(part)}" in layers.built_in_files:
                    layers.user[part] = {k: node[k] for k in node if k not in ("name", "_target_")}
        # `env/my_lane.yaml`, built on `lane`, gets the tuned settings of `lane`.
        algo, env = (str(layers.built_in.get(part, {}).get("name")) for part in PARTS[:2])
        preset = built_in_preset(env, algo)
        if not implied and "preset" not in typed and preset not in (None, layers.choice("preset")):
            implied["preset"] = f"preset={preset}"
        return implied


def _is_built_in(part: str, choice: str) -> bool:
    return (CONFIG_DIR / part / f"{choice}.yaml").exists()


def _settings_file(name: str, folders: list[Path]) -> Path:
    for folder in [*folders, Path()]:
        if (file := folder / Path(name).expanduser()).is_file():
            return file
        if found := find_file([folder], name):
            return found
    searched = ", ".join([*map(str, folders), "the working directory"])
    raise RlcoreError(f"There is no config file {name} in {searched}.")


def _fit_to_target(part: str, node: Tree, layers: Layers, given: Tree) -> None:
    """Name the node, and keep for the user's own class only the built-in keys that it needs."""
    built_in, target = layers.built_in.get(part, {}), node.get("_target_")
    replaced = isinstance(target, str) and target != built_in.get("_target_")
    choice = layers.choice(part)
    if "name" not in given:
        renamed = replaced and built_in.get("name") == choice
        node["name"] = str(target).rpartition(".")[2] if renamed else choice
    elif "_target_" not in given and given["name"] != choice and _is_built_in(part, choice):
        # Otherwise `algo.name=sac` would train PPO, and call it SAC.
        raise RlcoreError(f"{part}.name is only a label. To choose, type {part}={given['name']}.")
    if replaced:
        # Without a class of its own, `built_in` holds only a preset for some other class.
        wanted = schema_of(part, str(target)).required if "_target_" in built_in else []
        for key in built_in.keys() - given.keys() - {"name", "_target_", *wanted}:
            node.pop(key, None)


def _resolved(config: Tree) -> Tree:
    """The config with each `${...}` replaced by its value."""
    if "${" not in repr(config) and "???" not in repr(config):
        return config
    try:
        aliased = OmegaConf.create(merged(config, {"algo": {"gamma": "${gamma}"}}))
        resolved: Any = OmegaConf.to_container(aliased, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        reason = str(error).splitlines()[0]
        missing = reason.startswith("Missing mandatory")
        raise RlcoreError(
            f"{error.full_key} needs a value." if missing else f"{error.full_key}: {reason}."
        ) from None
    del resolved["algo"]["gamma"]
    return resolved
