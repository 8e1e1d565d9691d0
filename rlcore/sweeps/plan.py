"""Makes a validated job of each combination of values."""

import functools
import hashlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from omegaconf import DictConfig, OmegaConf

from rlcore.app.config.built_in import PARTS
from rlcore.app.config.compose import Composer, loader
from rlcore.app.config.composition import Composition
from rlcore.app.config.output import folder_setting, slug
from rlcore.app.config.overrides import Axis, Setting, literal, parse_axes, parse_settings, shown
from rlcore.app.config.schemas import class_of
from rlcore.app.config.sweepers import sweep_params
from rlcore.keys.defaults import constructor_keys
from rlcore.keys.tree import Tree, flattened
from rlcore.secrets import without_secrets
from rlcore.storage.folder import RunFolder
from rlcore.sweeps.folder import Job

_DEFAULT_SUBDIR = "job-${hydra.job.num}"


class Planned(NamedTuple):
    job: Job
    overrides: list[str]  # what Hydra's launcher composes it from
    given: set[str]  # the dotted keys that the user set

    def with_job(self, **changes: Any) -> "Planned":
        return self._replace(job=replace(self.job, **changes))


class Planner:
    """`root` is the config that Hydra gives a sweeper, and `arguments` are the sweep's own."""

    def __init__(self, root: DictConfig, arguments: list[str]) -> None:
        self.root, self.composer = root, Composer.of_job(root.hydra)
        self.axes: list[Axis] = parse_axes([*sweep_params(root), *arguments], loader())
        typed: Any = OmegaConf.to_container(root.hydra.overrides.hydra)
        self._hydra_settings = parse_settings(dict.fromkeys(typed))
        self._hash = functools.cache(_hash)
        self._compositions: dict[str, Composition] = {}
        sweep: Any = OmegaConf.to_container(root.hydra.sweep)
        self._has_own_subdir = sweep["subdir"] != _DEFAULT_SUBDIR

    def plan(self, values: Iterable[Setting], number: int, name: str | None = None) -> Planned:
        """`values` are those of the swept keys."""
        swept = {setting.key: setting for setting in values}
        settings = {axis.key: axis.settings[0] for axis in self.axes} | swept
        composition = self._compose([*self._hydra_settings, *settings.values()])
        node = composition.cfg.hydra
        node.job.num, node.job.id = number, str(number)
        config = composition.config()
        leaves = flattened(without_secrets(config))
        shown_values = {key: leaves.get(key, setting.value) for key, setting in swept.items()}
        if self._has_own_subdir:
            name = str(folder_setting(composition, "hydra.sweep.subdir", config)).replace("++", "")
        name = name or _folder_name(shown_values)
        node.runtime.output_dir = literal(str(Path(node.sweep.dir, name).resolve()))
        config = composition.config()

        keys = constructor_keys(config["env"])
        frozen = class_of("env", config["env"]["_target_"]).frozen_keys(keys)
        config["env"] |= frozen
        given = {*flattened(composition.given), *(f"env.{k}" for k in keys if keys[k] != frozen[k])}
        own = [setting for setting in composition.settings if not setting.key.startswith("hydra")]
        overrides = [setting.argument() for setting in (*own, *composition.environment())]
        return Planned(Job(name, shown_values, config, self._inputs(config)), overrides, given)

    def _inputs(self, config: Tree) -> dict[str, str]:
        """A hash of the files that each key names, by itself or anywhere in a list."""
        named = flattened({key: config[key] for key in (*PARTS, "init")})
        hashes = {key: filter(None, map(self._hash, _texts(value))) for key, value in named.items()}
        return {key: joined for key, found in hashes.items() if (joined := " ".join(found))}

    def _compose(self, settings: list[Setting]) -> Composition:
        """Composing is slow, so jobs share it if they differ only in numbers."""
        numbers = {s.key: s for s in settings if type(s.value) in (int, float)}
        numbers = {key: s for key, s in numbers.items() if not key.startswith("hydra")}
        kind = repr([s.key if s.key in numbers else s.argument() for s in settings])
        if self._has_own_subdir or kind not in self._compositions:
            self._compositions[kind] = self.composer.compose(settings)
            OmegaConf.copy_cache(self.root, self._compositions[kind].cfg)  # which holds the time
        shared = self._compositions[kind]
        for key, setting in numbers.items():
            OmegaConf.update(shared.cfg, key, setting.value)
        updated = [
            replace(numbers[s.key], prefix=s.prefix) if s.key in numbers else s
            for s in shared.settings
        ]
        return replace(shared, settings=updated)


def describe(swept: dict[str, Any]) -> str:
    return " ".join(f"{key}={shown(value)}" for key, value in swept.items())


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        items = value.values() if isinstance(value, dict) else value
        return [text for item in items for text in _texts(item)]
    return [value] if isinstance(value, str) else []


def _hash(text: str) -> str | None:
    """Of the file, or the run's checkpoint, that a value names."""
    try:
        path = Path(text).expanduser()
        file = RunFolder(path).last if path.is_dir() else path
        if not (file.suffix and file.is_file()):
            return None
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()[:16]
    except (OSError, RuntimeError, ValueError):  # it is no path
        return None


def _folder_name(swept: dict[str, Any]) -> str:
    """Such as `gamma-0.9_seed-0`, with a hash if tidying the values could make two names alike."""
    values = [shown(value).replace(",", "x").strip("[]") for value in swept.values()]
    exact = "_".join(f"{key}-{value}" for key, value in zip(swept, values, strict=True))
    if slug(exact, 120) == exact:
        return exact or "job"
    return f"{slug(exact, 110)}_{hashlib.sha256(repr(swept).encode()).hexdigest()[:6]}"
