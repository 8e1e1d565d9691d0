"""Has Hydra compose the built-in files with the plain overrides."""

import contextlib
import copy
import functools
import itertools
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import hydra
from hydra.core.config_loader import ConfigLoader
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import env_override
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from rlcore.app.config.built_in import BLANK, register_families
from rlcore.app.config.faults import explaining
from rlcore.app.config.interpolation import resolved, template_of
from rlcore.app.config.overrides import Override, parse_overrides
from rlcore.app.config.shorthands import PlainOverrides, expand, with_prefix
from rlcore.app.config.user_files import SEARCH_PATH, UserFiles
from rlcore.app.config.validate import validate
from rlcore.keys.defaults import CONFIG_DIR
from rlcore.keys.run import PARTS
from rlcore.keys.search import SearchKeys
from rlcore.keys.tree import Tree
from rlcore.secrets import value_as_template
from rlcore.untrusted.imports import as_data, saved_runs_in

# Hydra 1.3 warns without this argument, and 1.4 with it.
VERSION: dict[str, Any] = {"version_base": "1.3"} if hydra.__version__ < "1.4" else {}
APP = "train_app"
_HYDRA_LOCK = threading.RLock()  # Hydra's state is global


def compose_config(overrides: list[str]) -> Tree:
    """The validated config that `train.py` would make of these `key=value` arguments."""
    typed = parse_overrides(overrides)
    with as_data(*saved_runs_in(overrides)):
        return compose(typed, UserFiles.named_by(typed)).config()


def compose(typed: list[Override], files: UserFiles) -> "Composed":
    plain = expand(typed, files)
    plugins = [o.argument() for o in plain.keys if o.key.startswith("hydra/")]
    with explaining(lambda: _load([*plugins, *_search_path(plain, files)])):
        cfg = _load(_arguments(plain, files))
        # Those that Hydra could not be given, and then the later ones again, since they win.
        for override in itertools.dropwhile(lambda override: override.can_be_typed, plain.keys):
            if override.prefix != "~" and not override.key.startswith("hydra/"):
                OmegaConf.update(cfg, override.key, override.value, force_add=True)
    # What a job will know, for the interpolations that refer to it.
    cfg.hydra.job.num, cfg.hydra.job.id = 0, "0"
    cfg.hydra.runtime.output_dir = "${hydra.runtime.cwd}/${hydra.run.dir}"
    _record_as_typed(cfg, typed)
    return Composed(cfg, plain, files)


@dataclass
class Composed:
    cfg: DictConfig  # Hydra's, with its `hydra` node
    plain: PlainOverrides
    files: UserFiles

    def config(self) -> Tree:
        """The validated config, as plain data."""
        # A library that validation imports may read the job's environment variables.
        with env_override(self.variables()), self.as_job():
            return validate(self.cfg, self.plain, self.files.runs, self.cfg.hydra.job)

    def arguments(self) -> list[str]:
        """The overrides from which Hydra composes it."""
        return _arguments(self.plain, self.files)

    def hydra_arguments(self, leaving_out: str) -> list[str]:
        """Those for Hydra's own keys that do not match the pattern, with no use of ours left."""
        arguments = _search_path(self.plain, self.files)
        for override in self.plain.keys:
            if not override.is_hydras or re.match(leaving_out, override.key):
                continue
            if _refers_to_keys(override.value):
                with self.as_job():
                    value = resolved(OmegaConf.create({"value": override.value}, parent=self.cfg))
                override = override.with_value(self._safe(value["value"]))
            arguments.append(with_prefix(override).argument())
        return arguments

    def variables(self) -> dict[str, str]:
        """The values of `hydra.job.env_set`."""
        if not self.cfg.hydra.job.env_set:
            return {}
        with self.as_job():
            return resolved(self.cfg.hydra.job.env_set)

    def variables_for_job(self) -> dict[str, str]:
        """The same for another process: they may read its environment, and hold no secret."""
        written, values = template_of(self.cfg.hydra.job.env_set), self.variables()
        return {
            name: self._safe(values[name]) if re.search(r"\$\{(?!oc\.)", text) else text
            for name, text in written.items()
        }

    def with_numbers(self, typed: list[Override]) -> "Composed":
        """For a command that differs only in numbers. It shares `cfg`, as composing is slow."""
        plain = expand(typed, self.files)
        for override in typed:
            if override.is_number:
                OmegaConf.update(self.cfg, override.key, override.value, force_add=True)
        _record_as_typed(self.cfg, typed)
        return replace(self, plain=plain)

    @contextlib.contextmanager
    def as_job(self) -> Iterator[None]:
        """Let `${hydra:...}` refer to this config."""
        with _HYDRA_LOCK:
            outer = HydraConfig.instance().cfg
            HydraConfig.instance().set_config(self.cfg)
            try:
                yield
            finally:
                HydraConfig.instance().cfg = outer
                OmegaConf.set_readonly(self.cfg.hydra, False)

    def _safe(self, value: Any) -> Any:
        return value_as_template(value, template_of(self.cfg))


@functools.cache
def loader() -> ConfigLoader:
    """Hydra's loader of our configs. A Hydra app that we are called from is left as it was."""
    with _HYDRA_LOCK:
        outer = GlobalHydra.instance()
        fresh = copy.copy(outer)
        GlobalHydra.set_instance(fresh)
        fresh.clear()
        base = hydra.version.getbase() if VERSION and outer.is_initialized() else None
        try:
            hydra.initialize_config_dir(str(CONFIG_DIR), **VERSION)
            _register_options()
            return fresh.config_loader()
        finally:
            GlobalHydra.set_instance(outer)
            if base:
                hydra.version.setbase(str(base))


def _register_options() -> None:
    register_families()
    store = ConfigStore.instance()
    store.store("optuna", SearchKeys, "hydra/sweeper", provider="rlcore")
    for part in PARTS:
        store.store(BLANK, {}, part, provider="rlcore")


def _load(arguments: list[str]) -> DictConfig:
    with _HYDRA_LOCK:
        return loader().load_configuration(APP, arguments, RunMode.RUN)


def _arguments(plain: PlainOverrides, files: UserFiles) -> list[str]:
    search_path = _search_path(plain, files)
    if search_path:  # where Hydra must not find a preset that is among the overrides already
        search_path.append(f"preset={plain.choices['preset']}")
    return [*plain.arguments(), *search_path]


def _search_path(plain: PlainOverrides, files: UserFiles) -> list[str]:
    """Hydra reads the user's folders only for files of its own groups, such as a launcher's."""
    if not any(o.key.startswith("hydra/") and files.options(o.key) for o in plain.keys):
        return []
    folders = [f"file://{folder.resolve()}" for folder in files.folders]
    return [Override(SEARCH_PATH, folders).argument()]


def _refers_to_keys(value: Any) -> bool:
    return bool(re.search(r"\$\{(?!oc\.|hydra[.:]|now:)", str(value)))


def _record_as_typed(cfg: DictConfig, typed: list[Override]) -> None:
    """Hydra names folders after its overrides, and those should be the user's own words."""
    job = cfg.hydra.job
    ours = [override.without_secrets() for override in typed if not override.is_hydras]
    cfg.hydra.overrides.task = [override.argument() for override in ours]
    if VERSION:  # Hydra 1.4 works the name out when it is asked for
        style = job.config.override_dirname
        words = sorted(o.argument() for o in ours if o.key not in style.exclude_keys)
        job.override_dirname = style.item_sep.join(words).replace("=", style.kv_sep)
