"""Has Hydra compose a config. Lowest first: built-in files, preset, user's files, what is typed."""

import copy
import functools
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import hydra
from hydra.core.config_loader import ConfigLoader
from hydra.core.global_hydra import GlobalHydra
from hydra.core.plugins import Plugins
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from rlcore.app.config.built_in import GROUPS, PARTS, options, register_families
from rlcore.app.config.composition import HYDRA_LOCK, Composition
from rlcore.app.config.faults import explaining, no_such_option
from rlcore.app.config.files import UserFiles
from rlcore.app.config.locations import locate
from rlcore.app.config.overrides import Setting, parse_settings
from rlcore.app.config.sweepers import register_sweepers
from rlcore.errors import RlcoreError
from rlcore.keys.defaults import CONFIG_DIR
from rlcore.keys.tree import merged, nested

# Hydra 1.3 warns without this argument, and 1.4 with it.
VERSION: dict[str, Any] = {"version_base": "1.3"} if hydra.__version__ < "1.4" else {}
APP = "train_app"
_OVERLAY = "yours/preset"  # follows the choice of preset, which Hydra 1.4 cannot interpolate


def compose_config(overrides: list[str]) -> dict[str, Any]:
    """The validated config that `train.py` would make of these `key=value` arguments."""
    settings = parse_settings(overrides)
    return Composer.of(settings).compose(settings).config()


class Composer:
    """Composes `configs/train_app.yaml` with these files of the user's."""

    def __init__(self, files: UserFiles) -> None:
        self.files = files

    @classmethod
    def of(
        cls, settings: list[Setting], config_dirs: Iterable[Any] = (), config_name: Any = None
    ) -> "Composer":
        """`config_dirs` hold the user's config groups; `config_name` is a file of settings."""
        searched = [setting.value for setting in settings if setting.key == "hydra.searchpath"]
        return cls(UserFiles.of(*locate(config_dirs, searched, config_name)))

    @classmethod
    def of_job(cls, hydra_node: Any) -> "Composer":
        """The one that was used for a config, in this process or in another."""
        (source,) = (s for s in hydra_node.runtime.config_sources if s.schema == "yours")
        return cls(UserFiles(source.provider, f"yours://{source.path}"))

    def compose(self, settings: list[Setting]) -> Composition:
        settings = [setting for setting in settings if setting.key != _OVERLAY]
        settings += [Setting(_OVERLAY, s.value) for s in settings if s.key == "preset"]
        plugins = [setting for setting in settings if setting.key.startswith("hydra/")]
        with explaining(self.files, lambda: self._load(plugins)):
            try:
                cfg = self._load(settings)
            except HydraException:  # validation checks every key, so a `+` need not be right
                cfg = self._load(settings := self.forced(settings))
            if preset := self._special_preset(cfg, settings):
                cfg = self._load(settings := [*settings, *choosing_preset(preset)])
            documents = [d for path in self._paths(settings) for d in self.files.documents(path)]
        choices = cfg.hydra.runtime.choices
        typed = [nested(s.key, s.value) for s in settings if s.key not in (*GROUPS, _OVERLAY)]
        typed += [{s.key: s.value} for s in settings if isinstance(s.value, dict)]
        given = merged(*(document.keys for document in documents), *typed)
        files = [document.file for document in documents if document.file]
        bases = {part: self.files.lineage(part, choices[part])[-1] for part in PARTS}
        for part in (part for part in PARTS if choices[part] == bases[part] in options(part)):
            label = given.get(part, {}).get("name", choices[part])
            if label != choices[part] and "_target_" not in given[part]:
                # Otherwise `algo.name=dqn` would train PPO, and call it DQN.
                raise RlcoreError(f"{part}.name is only a label. To choose, type {part}={label}.")
        preset = next((s.value for s in settings if s.key == "preset"), None)
        # What a job will know, for the interpolations that refer to it.
        cfg.hydra.job.num, cfg.hydra.job.id = 0, "0"
        cfg.hydra.runtime.output_dir = "${hydra.runtime.cwd}/${hydra.run.dir}"
        return Composition(cfg, settings, given, list(dict.fromkeys(files)), bases, preset)

    def arguments(self, settings: list[Setting]) -> list[str]:
        """The overrides to give Hydra."""
        path = Setting("hydra.searchpath", [self.files.full_path()])
        return [s.argument() for s in settings if s.key != path.key] + [path.argument()]

    def forced(self, settings: list[Setting]) -> list[Setting]:
        """With a prefix that makes Hydra take each key, whether or not the config has it."""

        def prefix(setting: Setting) -> str:
            key, kept = setting.key, setting.prefix
            if kept == "~" or key == _OVERLAY or (key.startswith("hydra") and key.count(".") < 3):
                return kept
            if key in GROUPS and not isinstance(setting.value, dict):
                return ""
            return "+" if key not in GROUPS and self.files.is_group(key) else "++"

        return [replace(setting, prefix=prefix(setting)) for setting in settings]

    def _load(self, settings: list[Setting]) -> DictConfig:
        with HYDRA_LOCK:
            return loader().load_configuration(APP, self.arguments(settings), RunMode.RUN)

    def _paths(self, settings: list[Setting]) -> list[str]:
        """Those of Hydra's defaults list, which takes time to work out."""
        if not (self.files.folders or self.files.settings):
            return []
        tree = loader().compute_defaults_list(APP, self.arguments(settings), RunMode.RUN)
        return [entry.config_path for entry in tree.defaults]

    def _special_preset(self, cfg: DictConfig, settings: list[Setting]) -> str | None:
        """A folder of presets such as `lane_self` is for the env with a key of that value."""
        env, algo = (cfg.hydra.runtime.choices[key] for key in ("env", "algo"))
        preset = cfg.hydra.runtime.choices.get("preset", f"{env}/{algo}")
        if preset != f"{env}/{algo}" or any(setting.key == "preset" for setting in settings):
            if not self.files.has_preset(preset):
                raise RlcoreError(no_such_option(self.files, "preset", preset))
            return None
        keys: Any = OmegaConf.to_container(cfg.env) if OmegaConf.is_dict(cfg.env) else {}
        values = [
            v for v in keys.values() if isinstance(v, str) and re.fullmatch(r"[\w-]{1,80}", v)
        ]
        names = [f"{e}_{value}/{algo}" for e in self.files.lineage("env", env) for value in values]
        return next(filter(self.files.has_preset, names), None)


def choosing_preset(name: str) -> list[Setting]:
    return [Setting("preset", name), Setting(_OVERLAY, name)]


@functools.cache
def loader() -> ConfigLoader:
    """Hydra's loader of our configs. A Hydra app that we are called from is left as it was."""
    with HYDRA_LOCK:
        Plugins.instance().register(UserFiles)
        register_families()
        register_sweepers()
        outer = GlobalHydra.instance()
        GlobalHydra.set_instance(fresh := copy.copy(outer))
        fresh.clear()
        base = hydra.version.getbase() if VERSION and outer.is_initialized() else None
        try:
            hydra.initialize_config_dir(str(CONFIG_DIR), **VERSION)
            return fresh.config_loader()
        finally:
            GlobalHydra.set_instance(outer)
            if base:
                hydra.version.setbase(str(base))
