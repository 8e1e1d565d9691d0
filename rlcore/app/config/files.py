"""A Hydra config source for the user's files, and for shorthands such as `env=CartPole-v1`.

Hydra alone would hide a user's `algo/ppo.yaml` behind ours, and let the preset beat their
`algo/mine.yaml`. So `yours/algo/NAME` holds the user's part of a choice, and `train_app.yaml`
lists it after the preset.
"""

import itertools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlencode

from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigResult, ConfigSource
from omegaconf import OmegaConf

from rlcore.app.config.built_in import GROUPS, PARTS, built_in, options
from rlcore.app.config.locations import find_file
from rlcore.app.config.reading import read_file
from rlcore.app.config.secrets import hide_in_tree
from rlcore.app.config.settings_file import GYMNASIUM_ID, read_settings
from rlcore.errors import RlcoreError
from rlcore.keys.defaults import CONFIG_DIR
from rlcore.keys.tree import Tree, map_leaves, merged, nested

Names = list[str]


class Document(NamedTuple):
    keys: Tree  # from the top of the config, and without `defaults`
    defaults: list[Any]
    package: str = "_global_"  # where Hydra puts the file
    file: Path | None = None  # None for a shorthand


class UserFiles(ConfigSource):
    """Its path says where the files are, since Hydra builds it afresh in each job's process."""

    def __init__(self, provider: str, path: str) -> None:
        super().__init__(provider, path)
        query = parse_qs(self.path)
        self.folders = [Path(folder) for folder in query.get("dir", [])]
        self.settings = {f"_file{n}": Path(file) for n, file in enumerate(query.get("file", []))}

    @classmethod
    def of(cls, folders: Iterable[Path], settings: Iterable[Path]) -> "UserFiles":
        """`folders` hold config groups, and each file of `settings` is laid over the rest."""
        query = urlencode({"dir": list(folders), "file": list(settings)}, doseq=True, safe="/")
        return cls("user", f"{cls.scheme()}://{query}")

    @staticmethod
    def scheme() -> str:
        return "yours"

    def available(self) -> bool:
        return True

    def is_group(self, config_path: str) -> bool:
        return config_path.startswith("yours/") or bool(self.list(config_path, None))

    def is_config(self, config_path: str) -> bool:
        path = config_path.removesuffix(".yaml")
        return path.startswith("yours/") or (not _is_built_in(path) and bool(self._read(path)))

    def load_config(self, config_path: str) -> ConfigResult:
        path = config_path.removesuffix(".yaml")
        if path == "yours/settings":
            document = Document({}, [f"/{name}" for name in self.settings])
        elif path.startswith("yours/"):
            document = Document(merged(*(found.keys for found in self.documents(path))), [])
        else:
            document = self._read(path) or Document({}, [])
        keys = map_leaves(hide_in_tree(document.keys), _for_hydra)
        for name in document.package.split(".") if document.package != "_global_" else []:
            keys = keys.get(name, {})
        config = OmegaConf.create({"defaults": document.defaults, **keys})
        return ConfigResult(self.provider, self.full_path(), config, {"package": document.package})

    def documents(self, path: str) -> Iterable[Document]:
        """The user's part of a config: their files that it builds on, and then their own."""
        path = path.removeprefix("yours/")
        for parent in self._parents(path):
            yield from self.documents(parent)
        if document := self._read(path):
            if _is_built_in(path) and any(isinstance(entry, dict) for entry in document.defaults):
                raise RlcoreError(f"{document.file} changes a built-in file, and cannot choose.")
            yield document

    def lineage(self, group: str, name: str) -> Names:
        """A choice and those that it builds on, such as `tough` and `lane`."""
        parents = [p for p in self._parents(f"{group}/{name}") if p.startswith(f"{group}/")]
        return [name, *(self.lineage(group, parents[0].partition("/")[2]) if parents else [])]

    def has_preset(self, name: str) -> bool:
        return name in options("preset") or self._read(f"preset/{name}") is not None

    def list(self, config_path: str, results_filter: ObjectType | None) -> Names:
        files = (file for folder in self.folders for file in (folder / config_path).glob("*.y*ml"))
        return [] if results_filter == ObjectType.GROUP else sorted(file.stem for file in files)

    def _parents(self, path: str) -> Names:
        group, _, name = path.partition("/")
        ours = built_in(group, name).get("defaults", []) if group in GROUPS else []
        yours = document.defaults if (document := self._read(path)) else []
        entries = filter(_is_include, (*ours, *yours))
        return [_absolute(entry, group if name else "")[1:].partition("@")[0] for entry in entries]

    def _read(self, path: str) -> Document | None:
        group, _, name = path.partition("/")
        if group == "preset":
            return self._preset(name)
        if group == "any_env":  # an algorithm needs what the one that it builds on needs
            base = f"{group}/{self.lineage('algo', name)[-1]}"
            inherits = base != path and (CONFIG_DIR / f"{base}.yaml").is_file()
            return Document({}, [f"/{base}"]) if inherits else None
        if file := self.settings.get(path) or find_file(self.folders, path):
            return _from_file(path, file)
        return self._shorthand(group, name) if group in PARTS and not _is_built_in(path) else None

    def _shorthand(self, part: str, name: str) -> Document | None:
        for option in (*options(part), *self.list(part, None)):
            if loosely(option) == loosely(name):  # `LunarLander` is `lunar_lander`
                return Document({}, [f"/{part}/{option}@_here_"], part)
        if part == "env" and GYMNASIUM_ID.search(name):
            return Document({"env": {"id": name}}, ["/env/gym@_here_"], part)
        if part == "network" and re.fullmatch(r"[\w.]+\.[A-Z]\w*", name):
            return Document({part: {"name": name.rpartition(".")[2], "_target_": name}}, [], part)
        return None

    def _preset(self, name: str) -> Document | None:
        """`ENV/ALGO`, also spelt `ALGO_ENV`, builds on the preset of the choices beneath it."""
        env, _, algo = name.rpartition("/")
        if not env:
            for algo in sorted({*options("algo"), *self.list("algo", None)}, key=len, reverse=True):
                pair = f"{name.removeprefix(f'{algo}_')}/{algo}"
                if name.startswith(f"{algo}_") and self.has_preset(pair):
                    return Document({}, [f"/preset/{pair}"])
            file = find_file(self.folders, f"preset/{name}")
            return _from_file(f"preset/{name}", file) if file else None

        _, *pairs = itertools.product(self.lineage("env", env), self.lineage("algo", algo))
        tuned = [p for p in pairs if "/".join(p) in options("preset") or self._preset_file(*p)]
        beneath = ["/preset/" + "/".join(pair) for pair in tuned[:1]]
        if not (file := self._preset_file(env, algo)):
            return Document({}, beneath) if beneath else None
        document = _from_file(f"preset/{name}", file)
        own = [entry for entry in document.defaults if entry != f"/preset/{algo}_{env}"]
        return document._replace(defaults=beneath + own)

    def _preset_file(self, env: str, algo: str) -> Path | None:
        file = find_file(self.folders, f"preset/{env}/{algo}")
        return file or find_file(self.folders, f"preset/{algo}_{env}")


def _from_file(path: str, file: Path) -> Document:
    folder, _, name = path.rpartition("/")
    if path.partition("/")[0] in (*PARTS, "hydra"):
        keys, package = read_file(file)
        package = package or folder.replace("/", ".")
    else:
        keys, package = read_settings(file)
    defaults = keys.pop("defaults", None) or []
    if not isinstance(defaults, list):
        raise RlcoreError(f"In {file}, defaults should be a list, as in `defaults: [{defaults}]`.")
    if package not in (None, "_global_"):
        keys = nested(str(package), keys)
    if folder in PARTS and not _is_built_in(path):
        keys = merged({folder: {"name": name}}, keys)
    algo = keys.get("algo")
    gamma = algo.pop("gamma", "${gamma}") if isinstance(algo, dict) else "${gamma}"
    if gamma != "${gamma}" and keys.setdefault("gamma", gamma) != gamma:
        raise RlcoreError(f"{file} sets gamma and algo.gamma, which are the same key: keep one.")
    if path.startswith("preset/"):
        defaults = [_absolute(e, "preset") if _is_include(e) else e for e in defaults]
    # A file that is named like a built-in one is laid over it anyway.
    defaults = [entry for entry in defaults if entry not in (name, f"/{path}")]
    return Document(keys, defaults, package or "_global_", file)


def _for_hydra(value: Any) -> Any:
    if isinstance(value, str):
        return value.replace("${algo.gamma}", "${gamma}")
    return float(value) if isinstance(value, float) else value  # OmegaConf takes no subclass


def _is_include(entry: Any) -> bool:
    return isinstance(entry, str) and entry != "_self_"


def _absolute(entry: str, group: str) -> str:
    return entry if entry.startswith("/") else f"/{group}/{entry}".replace("//", "/")


def _is_built_in(path: str) -> bool:
    group, _, name = path.partition("/")
    return group in GROUPS and name in options(group)


def loosely(name: str) -> str:
    """A choice's name without what may differ in its spelling."""
    return re.sub(r"[-_]|\.ya?ml$", "", name.lower())
