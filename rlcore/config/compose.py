"""Has Hydra compose a config. Lowest first: built-in files, preset, user's files, what is typed."""

import contextlib
import copy
import difflib
import functools
import re
import threading
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_loader import ConfigLoader
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.core.utils import env_override
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlcore.config.built_in import GROUPS, PARTS, options, register_families
from rlcore.config.files import UserFiles
from rlcore.config.initial import with_saved_network
from rlcore.config.overrides import Setting, parse_settings
from rlcore.config.reading import read_file
from rlcore.config.settings_file import (
    find_file,
    find_settings,
    is_part_of_run,
    literal,
    search_folder,
)
from rlcore.config.sweepers import register_sweepers
from rlcore.config.validate import validate_config
from rlcore.errors import RlcoreError
from rlcore.imports.guard import as_data
from rlcore.keys.defaults import CONFIG_DIR
from rlcore.keys.tree import Tree, flattened, merged, nested
from rlcore.keys.validation import unknown_key

# Hydra 1.3 warns without this argument, and 1.4 with it.
VERSION: dict[str, Any] = {"version_base": "1.3"} if hydra.__version__ < "1.4" else {}
_OVERLAY = "yours/preset"  # follows the choice of preset, which Hydra 1.4 cannot interpolate
_lock = threading.RLock()  # Hydra's state is global


def compose_config(overrides: list[str]) -> dict[str, Any]:
    """The validated config that `train.py` would make of these `key=value` arguments."""
    settings = parse_settings(overrides)
    return Composer.of(settings).compose(settings).config()


@dataclass
class Composition:
    cfg: DictConfig  # Hydra's, with its `hydra` node
    settings: list[Setting]  # as Hydra took them
    given: Tree  # the keys that the user set, in files or by typing
    files: list[Path]  # the user's
    bases: dict[str, str]  # the choice that each part builds on
    preset: str | None  # None for that of the env and the algorithm

    def config(self, cfg: DictConfig | None = None) -> Tree:
        """The validated config. Within a job, `cfg` is the one that Hydra passed to it."""
        if cfg is not None:
            return self._validated(resolved(cfg))
        # A library that validation imports may read the job's environment variables.
        with self.as_job(), env_override(resolved(self.cfg.hydra.job.env_set)):
            return self.config(self.cfg)

    def _validated(self, config: Tree) -> Tree:
        if not config.get("init"):
            return validate_config(config, self.given, self.bases)
        chose_network = self.cfg.hydra.runtime.choices["network"] != "auto"
        with as_data(str(config["init"])):
            config, given = with_saved_network(config, self.given, chose_network)
            return validate_config(config, given, self.bases)

    def environment(self) -> list[Setting]:
        """Those of `hydra.job.env_set` that refer to other keys, which Hydra 1.3 cannot resolve."""
        variables: Any = OmegaConf.to_container(self.cfg.hydra.job.env_set)
        with self.as_job():
            return [
                Setting(
                    f"hydra.job.env_set.{name}", literal(self.cfg.hydra.job.env_set[name]), "++"
                )
                for name, text in variables.items()
                if "${" in text and "${oc.env:" not in text
            ]

    @contextlib.contextmanager
    def as_job(self) -> Iterator[None]:
        """Let `${hydra:...}` refer to this config."""
        with _lock:
            outer = HydraConfig.instance().cfg
            HydraConfig.instance().set_config(self.cfg)
            try:
                yield
            finally:
                HydraConfig.instance().cfg = outer
                OmegaConf.set_readonly(self.cfg.hydra, False)


class Composer:
    def __init__(self, files: UserFiles, app: str = "train_app") -> None:
        self.files, self.app = files, app

    @classmethod
    def of(
        cls, settings: list[Setting], config_dirs: Iterable[Any] = (), config_name: Any = None
    ) -> "Composer":
        """`config_dirs` hold the user's config groups; `config_name` is a file of settings."""
        folders = [Path(folder).expanduser() for folder in config_dirs]
        typed = [setting.value for setting in settings if setting.key == "hydra.searchpath"]
        folders = _users([*folders, *_searched(typed)])
        files = [file for name in ("run", "train") if (file := find_file(folders, name))]
        if config_name not in (None, "train"):
            files.append(find_settings(str(config_name), folders))
        for file in (file for file in files if not is_part_of_run(file)):
            if not (keys := read_file(file)[0]) and file.stem not in ("run", "train"):
                raise RlcoreError(f"{file} holds no settings.")
            listed = flattened(keys).get("hydra.searchpath", [])
            folders += _users([file.parent, *_searched([listed])])
        return cls(UserFiles.of(dict.fromkeys(folders), files))

    @classmethod
    def of_job(cls, hydra_node: Any) -> "Composer":
        """The one that was used for a config, in this process or in another."""
        (source,) = (s for s in hydra_node.runtime.config_sources if s.schema == "yours")
        return cls(UserFiles(source.provider, f"yours://{source.path}"))

    def compose(self, settings: list[Setting]) -> Composition:
        settings = [_checked(s) for s in settings if s.key not in ("hydra.searchpath", _OVERLAY)]
        settings += [Setting(_OVERLAY, s.value) for s in settings if s.key == "preset"]
        with self._explaining(settings):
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
        return [setting.argument() for setting in (*settings, path)]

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
        with _lock:
            return loader().load_configuration(self.app, self.arguments(settings), RunMode.RUN)

    def _paths(self, settings: list[Setting]) -> list[str]:
        """Those of Hydra's defaults list, which takes time to work out."""
        if not (self.files.folders or self.files.settings):
            return []
        tree = loader().compute_defaults_list(self.app, self.arguments(settings), RunMode.RUN)
        return [entry.config_path for entry in tree.defaults]

    def _special_preset(self, cfg: DictConfig, settings: list[Setting]) -> str | None:
        """A folder of presets such as `lane_self` is for the env with a key of that value."""
        env, algo = (cfg.hydra.runtime.choices[key] for key in ("env", "algo"))
        preset = cfg.hydra.runtime.choices.get("preset", f"{env}/{algo}")
        if preset != f"{env}/{algo}" or any(setting.key == "preset" for setting in settings):
            if not self.files.has_preset(preset):
                raise RlcoreError(self._no_such_option("preset", preset))
            return None
        keys: Any = OmegaConf.to_container(cfg.env) if OmegaConf.is_dict(cfg.env) else {}
        values = [
            v for v in keys.values() if isinstance(v, str) and re.fullmatch(r"[\w-]{1,80}", v)
        ]
        names = [f"{e}_{value}/{algo}" for e in self.files.lineage("env", env) for value in values]
        return next(filter(self.files.has_preset, names), None)

    @contextlib.contextmanager
    def _explaining(self, settings: list[Setting]) -> Iterator[None]:
        try:
            yield
        except MissingConfigException as error:
            path = error.missing_cfg_file or ""
            split = path.rpartition if path.startswith("hydra/") else path.partition
            raise RlcoreError(self._no_such_option(*split("/")[::2], error.options)) from None
        except RecursionError:
            raise RlcoreError("The defaults lists of your files name each other.") from None
        except (HydraException, OmegaConfBaseException, ValueError) as error:
            message = first_lines(error)
            if unknown := re.match(r"Could not override '(hydra\..+)'", message):
                message = self._no_such_key(unknown[1], settings)
            raise RlcoreError(message) from None

    def _no_such_key(self, key: str, settings: list[Setting]) -> str:
        cfg: Any = self._load([setting for setting in settings if "hydra/" in setting.key])
        known = flattened(OmegaConf.to_container(cfg))  # type: ignore[arg-type]
        group = "/".join(key.split(".")[:2])
        if (choice := cfg.hydra.runtime.choices.get(group)) in ("basic", "grid"):
            example = "joblib" if choice == "basic" else "optuna"
            return f"{group}={choice} has no key {key}. Choose another, such as {group}={example}."
        return unknown_key(key, known, "--cfg hydra")

    def _no_such_option(self, group: str, name: str, known: Any = None) -> str:
        choices = sorted({*(known or []), *self.files.list(group, None), *options(group)})
        if not name or not choices:
            return f"A defaults list names {f'{group}/{name}'.strip('/')}, which is no config file."
        if group == "hydra/launcher" and name.startswith("submitit"):
            return f"{group}={name} needs `pip install hydra-submitit-launcher`."
        if Path("configs", group, f"{name}.yaml").is_file():
            return f"To use configs/{group}/{name}.yaml, add --config-dir configs."
        listed = "" if group == "preset" else f" The choices are {', '.join(choices)}."
        other = " For any Gymnasium env, type env=gym env.id=ID." if group == "env" else ""
        close = difflib.get_close_matches(name.lower(), choices, n=1)
        guess = f" Did you mean {group}={close[0]}?" if close else ""
        return f"There is no {group} {name!r}.{guess}{listed}{other}"


def choosing_preset(name: str) -> list[Setting]:
    return [Setting("preset", name), Setting(_OVERLAY, name)]


@functools.cache
def loader() -> ConfigLoader:
    """Hydra's loader of our configs. A Hydra app that we are called from is left as it was."""
    with _lock:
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


def first_lines(error: Exception) -> str:
    """The gist of one of Hydra's errors."""
    lines = f"{error}\n{error.__cause__ or ''}".strip().splitlines()
    return " ".join(lines[:2]) if lines[0].startswith(("Error ", "In ")) else lines[0]


def resolved(cfg: DictConfig, only: Container[str] | None = None) -> Tree:
    """Plain data without Hydra's own node, and with each `${...}` replaced by its value."""
    try:
        keys = {k: cfg[k] for k in cfg if k != "hydra" and (only is None or k in only)}
        return {
            str(key): OmegaConf.to_container(value, resolve=True, throw_on_missing=True)
            if OmegaConf.is_config(value)
            else value
            for key, value in keys.items()
        }
    except OmegaConfBaseException as error:
        reason = str(error).splitlines()[0]
        missing = reason.startswith("Missing mandatory")
        raise RlcoreError(
            f"{error.full_key} needs a value." if missing else f"{error.full_key}: {reason}."
        ) from None


def _checked(setting: Setting) -> Setting:
    key, value = setting.key, setting.value
    if key in GROUPS and (setting.prefix == "~" or value is None):
        if key != "preset":
            raise RlcoreError(f"Every run needs a choice of {key}.")
        return Setting(key, "none")
    if key in GROUPS and not isinstance(value, str | dict):
        raise RlcoreError(f"{setting.argument()} should be the name of one {key}. See --help.")
    if key.startswith("hydra.job.env_set.") and not setting.prefix:
        setting = replace(setting, prefix="++")
    if isinstance(value, str) and "${algo.gamma}" in value:
        return replace(setting, value=value.replace("${algo.gamma}", "${gamma}"), text=None)
    return setting


def _searched(lists: list[Any]) -> list[Path]:
    if not all(isinstance(entries, list) for entries in lists):
        raise RlcoreError("hydra.searchpath should be a list, as in [file://my_configs].")
    return [search_folder(str(entry)) for entries in lists for entry in entries]


def _users(folders: list[Path]) -> list[Path]:
    for folder in folders:
        if not folder.is_dir():
            raise RlcoreError(f"The config folder {folder} does not exist.")
    return [folder for folder in folders if folder.resolve() != CONFIG_DIR]
