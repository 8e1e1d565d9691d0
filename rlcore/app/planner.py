"""Makes a validated job of each combination of a sweep's values."""

import functools
import hashlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from rlcore.app.config.classes import class_of
from rlcore.app.config.compose import Composed, compose, loader
from rlcore.app.config.interpolation import template_of
from rlcore.app.config.overrides import Axis, Override, as_tree, first_values, parse_axes
from rlcore.app.folders import config_in_folder, folder_named_by
from rlcore.keys.defaults import constructor_keys
from rlcore.keys.run import PARTS
from rlcore.keys.spelling import literal, shown, slug
from rlcore.keys.tree import Tree, flattened
from rlcore.secrets import without_secrets
from rlcore.storage.folder import RunFolder
from rlcore.sweeps.folder import Job

Values = dict[str, Any]  # of the swept keys


class Planner:
    """`composed` has the first value of each of the `typed` axes."""

    def __init__(self, composed: Composed, typed: list[Axis]) -> None:
        self.files = composed.files
        axes = {axis.key: axis for axis in (*_implied_by_sweeper(composed), *typed)}
        self.axes = [axis.without_secrets() for axis in axes.values()]
        self.swept = [axis for axis in self.axes if axis.sweep]
        is_same = len(self.axes) == len(typed)
        self.first = composed if is_same else compose(first_values(self.axes), self.files)
        self._by_kind = {_kind(first_values(self.axes)): self.first}
        self._hash = functools.cache(_hash)

    def combinations(self) -> Iterator[Values]:
        axes = [axis for axis in self.swept if len(axis.values) > 1]
        for values in itertools.product(*(axis.values for axis in axes)):
            yield {axis.key: value for axis, value in zip(axes, values, strict=True)}

    def samples(self) -> tuple[list[Composed], list[Tree]]:
        """For the first values, and each other value of each key. A range's ends stand for it."""
        changes: list[Values] = [{}]
        for axis in self.swept:
            others = axis.values[1:][-1:] if axis.is_range else axis.values[1:]
            changes += [{axis.key: value} for value in others]
        samples, configs = [], []
        for values in changes:
            samples.append(self.compose(values))
            configs.append(samples[-1].config())
        self.compose({})  # so that `first` has the first values again
        return samples, configs

    def compose(self, values: Values) -> Composed:
        """Its `cfg` holds until the next call: jobs that differ only in numbers share one."""
        overrides = {override.key: override for override in first_values(self.axes)}
        for key, value in values.items():
            overrides[key] = overrides.get(key, Override(key)).with_value(value)
        typed = list(overrides.values())
        kind = _kind(typed)
        if kind not in self._by_kind:
            self._by_kind[kind] = compose(typed, self.files)
            OmegaConf.copy_cache(self.first.cfg, self._by_kind[kind].cfg)  # which holds the time
        return self._by_kind[kind].with_numbers(typed)

    def job(self, folder: Path, values: Values, number: int, name: str | None = None) -> Job:
        """`folder` is the sweep's, and `number` the job's place in it."""
        composed = self.compose(values)
        node = composed.cfg.hydra
        node.job.name, node.job.num, node.job.id = (
            self.first.cfg.hydra.job.name,
            number,
            str(number),
        )
        node.sweep.dir = literal(str(folder))
        config = composed.config()
        leaves = flattened(without_secrets(config))
        swept = {key: leaves.get(key, value) for key, value in values.items()}
        if any(override.key == "hydra.sweep.subdir" for override in composed.plain.keys):
            name = str(folder_named_by(composed, "hydra.sweep.subdir", config))
        name = name or _folder_name(swept)
        config = config_in_folder(composed, config, folder / name)

        # An env's files are read now, so that all jobs see the same contents.
        keys = constructor_keys(config["env"])
        frozen = class_of("env", config["env"]["_target_"]).frozen_keys(keys)
        config["env"] |= frozen
        given = set(flattened(as_tree(composed.plain.keys)))
        given |= {f"env.{key}" for key in keys if keys[key] != frozen[key]}
        inputs = self._inputs(config)
        return Job(name, swept, config, inputs, given=given, variables=composed.variables_for_job())

    def _inputs(self, config: Tree) -> dict[str, str]:
        """A hash of the files that each key names, by itself or anywhere in a list."""
        inputs = {}
        for key, value in flattened({key: config[key] for key in (*PARTS, "init")}).items():
            hashes = [found for found in map(self._hash, _texts(value)) if found]
            if hashes:
                inputs[key] = " ".join(hashes)
        return inputs


def _implied_by_sweeper(composed: Composed) -> list[Axis]:
    """The axes of `hydra.sweeper.params`, and a launcher that can run several trials at once."""
    sweeper = template_of(composed.cfg.hydra.sweeper)
    params = sweeper.get("params") or {}  # from a file of the group hydra/sweeper
    arguments = [f"{key}={value}" for key, value in params.items() if isinstance(value, str)]
    arguments += composed.plain.sweep_params
    choices = composed.cfg.hydra.runtime.choices
    in_parallel = choices["hydra/sweeper"] == "optuna" and (sweeper["n_jobs"] or 1) > 1
    if in_parallel and choices["hydra/launcher"] == "basic":
        arguments.append("hydra/launcher=joblib")
    return parse_axes(arguments, loader())


def _kind(typed: list[Override]) -> str:
    return repr([o.key if o.is_number else (o.key, o.prefix, o.value) for o in typed])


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


def _folder_name(swept: Values) -> str:
    """Such as `gamma-0.9_seed-0`, with a hash if tidying the values could make two names alike."""
    texts = {key: shown(value).replace(",", "x").strip("[]") for key, value in swept.items()}
    exact = "_".join(f"{key}-{text}" for key, text in texts.items())
    if slug(exact, 120) == exact:
        return exact or "job"
    return f"{slug(exact, 110)}_{hashlib.sha256(repr(swept).encode()).hexdigest()[:6]}"
