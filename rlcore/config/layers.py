"""Has Hydra pick the files of a config, and keeps the built-in ones apart from the user's."""

import difflib
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.utils import setup_globals
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from rlcore.config.files import MAIN, PARTS, PROVIDER, UserFiles, read_file
from rlcore.errors import RlcoreError
from rlcore.keys.defaults import CONFIG_DIR
from rlcore.keys.tree import Tree, flattened, merged, nested
from rlcore.keys.validation import unknown_key


@dataclass
class Layers:
    built_in: Tree = field(default_factory=dict)  # tuned presets included
    user: Tree = field(default_factory=dict)
    user_files: list[Path] = field(default_factory=list)
    built_in_files: list[str] = field(default_factory=list)
    hydra: Any = None  # Hydra's own composition, wanted for its `hydra` node alone

    def choice(self, group: str) -> str:
        return self.hydra.hydra.runtime.choices.get(group)


class Loader(ConfigLoaderImpl):
    """Hydra merges files in the order of its defaults list, where a preset beats `algo/mine.yaml`.

    So this collects the files as Hydra reads them, and puts all of the user's on top.
    """

    def __init__(self, user_files: UserFiles) -> None:
        if version.getbase() is None:  # otherwise we are inside the user's own Hydra app
            version.setbase("1.3")
        setup_globals()
        super().__init__(create_config_search_path(str(CONFIG_DIR)))
        self.user_files = user_files
        self.repository.sources.insert(0, user_files)
        self._layers = Layers()

    def layers(self, overrides: list[str]) -> Layers:
        layers = self._layers = Layers()
        try:
            layers.hydra = self.load_configuration(MAIN, overrides, RunMode.RUN)
        except MissingConfigException as error:
            group, _, name = (error.missing_cfg_file or "").rpartition("/")
            raise RlcoreError(self.no_such_option(group, name)) from None
        except (HydraException, ValueError) as error:
            message = (str(error) or str(error.__cause__)).strip().splitlines()[0]
            if unknown := re.match(r"Could not override '(hydra\..+)'", message):
                choices = [word for word in overrides if "." not in word.partition("=")[0]]
                known: Any = OmegaConf.to_container(self.layers(choices).hydra)
                message = unknown_key(unknown[1], flattened(known))
            raise RlcoreError(message) from None
        return layers

    def options(self, group: str) -> list[str]:
        return self.repository.get_group_options(group)

    def no_such_option(self, group: str, name: str) -> str:
        if not group or not (options := self.options(group)):
            return (
                f"A defaults list names {f'{group}/{name}'.lstrip('/')}, which is no config file."
            )
        if group == "hydra/launcher" and name.startswith("submitit") and name not in options:
            return f"{group}={name} needs `pip install hydra-submitit-launcher`."
        if Path("configs", group, f"{name}.yaml").is_file():
            return f"To use configs/{group}/{name}.yaml, add --config-dir configs."
        listed = "" if group == "preset" else f" The choices are {', '.join(options)}."
        other = " For any Gymnasium env, type env=gym env.id=ID." if group == "env" else ""
        close = difflib.get_close_matches(name.lower(), options, n=1)
        guess = f" Did you mean {group}={close[0]}?" if close else ""
        return f"There is no {group} {name!r}.{guess}{listed}{other}"

    def _load_single_config(self, default: Any, repo: Any) -> Any:
        result: Any = super()._load_single_config(default, repo)
        path, layers = default.config_path, self._layers
        if path.startswith("hydra/"):
            layers.user_files += [Path(result.path)] if result.provider == PROVIDER else []
            return result
        keys = _task_keys(result.config, result.path)
        if result.provider == PROVIDER:
            layers.user_files.append(Path(result.path))
            layers.user = merged(layers.user, keys)
            self._add_namesake(path)
        else:
            layers.built_in_files.append(path)
            layers.built_in = merged(layers.built_in, keys)
        # Hydra goes on to merge only what is its own.
        result.config = OmegaConf.masked_copy(result.config, ["hydra"])
        return result

    def _add_namesake(self, path: str) -> None:
        """A user's `algo/ppo.yaml` need hold only what differs from the built-in one."""
        group = path.rpartition("/")[0]
        if (file := CONFIG_DIR / f"{path}.yaml").is_file():
            namesake, package = read_file(file)
            for parent in namesake.pop("defaults", []):
                self._add_namesake(f"{group}/{parent}")
            namesake = namesake if package else nested(group, namesake)
            self._layers.built_in = merged(self._layers.built_in, namesake)


def _task_keys(config: DictConfig, source: str) -> Tree:
    """A file's keys without Hydra's own, and with `algo.gamma` moved to `gamma`."""
    keys: Any = OmegaConf.to_container(config)
    keys.pop("hydra", None)
    keys.pop("defaults", None)
    for part in PARTS:
        if keys.get(part) is None:  # a heading with nothing under it
            keys.pop(part, None)
        elif isinstance(keys[part], dict):
            keys[part].pop("defaults", None)
        else:
            raise RlcoreError(f"In {source}, {part} should be a name or a group of keys.")
    gamma = keys.get("algo", {}).pop("gamma", "${gamma}")
    if gamma != "${gamma}" and keys.setdefault("gamma", gamma) != gamma:
        raise RlcoreError(f"{source} sets gamma and algo.gamma, which are the same key: keep one.")
    return keys
