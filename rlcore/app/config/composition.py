"""What Hydra composed, and the plain validated config that it stands for."""

import contextlib
import re
import threading
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import env_override
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlcore.app.config.environment import holds, variables_read_by, with_secrets_marked
from rlcore.app.config.initial import for_saved_agent
from rlcore.app.config.locations import runs_among
from rlcore.app.config.overrides import Setting, literal
from rlcore.app.config.secrets import in_environment
from rlcore.app.config.validate import validate_config
from rlcore.errors import RlcoreError
from rlcore.keys.tree import Tree
from rlcore.secrets import marked_as_in
from rlcore.storage.folder import RunFolder
from rlcore.untrusted.imports import as_data

HYDRA_LOCK = threading.RLock()  # Hydra's state is global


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
            config = self._validated(resolved(cfg))
            for run in runs_among(self.files):
                config = marked_as_in(RunFolder(run).config(), config)
            return with_secrets_marked(config, unresolved(cfg), unresolved(self.cfg.hydra.job))
        # A library that validation imports may read the job's environment variables.
        with self.as_job(), env_override(resolved(self.cfg.hydra.job.env_set)):
            return self.config(self.cfg)

    def _validated(self, config: Tree) -> Tree:
        given, saved = self.given, runs_among(self.files)
        with as_data(*saved, *([str(config["init"])] if config.get("init") else [])):
            if config.get("init"):
                chose_network = self.cfg.hydra.runtime.choices["network"] != "auto"
                config, given = for_saved_agent(config, given, chose_network)
            return validate_config(config, given, self.bases)

    def environment(self) -> list[Setting]:
        """Those of `hydra.job.env_set` that refer to other keys, which Hydra 1.3 cannot resolve."""
        variables: Any = OmegaConf.to_container(self.cfg.hydra.job.env_set)
        with self.as_job():
            values = resolved(self.cfg.hydra.job.env_set)
        names = [name for name, text in variables.items() if re.search(r"\$\{(?!oc\.)", text)]
        if not names:
            return []
        private = variables_read_by(unresolved(self.cfg))

        def safe(value: Any) -> Any:
            holds_secret = any(len(text) > 3 and holds(value, text) for text in private)
            return in_environment(value) if holds_secret else literal(value)

        return [Setting(f"hydra.job.env_set.{name}", safe(values[name]), "++") for name in names]

    @contextlib.contextmanager
    def as_job(self) -> Iterator[None]:
        """Let `${hydra:...}` refer to this config."""
        with HYDRA_LOCK:
            outer = HydraConfig.instance().cfg
            HydraConfig.instance().set_config(self.cfg)
            try:
                yield
            finally:
                HydraConfig.instance().cfg = outer
                OmegaConf.set_readonly(self.cfg.hydra, False)


def unresolved(cfg: DictConfig) -> Any:
    """Plain data with each `${...}` as it was written."""
    return OmegaConf.to_container(cfg, resolve=False)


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
