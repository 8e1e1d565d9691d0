"""Words each of Hydra's errors as one line that says what to type."""

import contextlib
import re
from collections.abc import Callable, Iterator

from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from rlcore.app.config.choices import no_such_option
from rlcore.app.config.interpolation import template_of
from rlcore.errors import RlcoreError
from rlcore.keys.tree import flattened
from rlcore.keys.validation import unknown_key

_ALTERNATIVES = {"hydra/launcher": "joblib", "hydra/sweeper": "optuna"}


@contextlib.contextmanager
def explaining(compose_plugins: Callable[[], DictConfig]) -> Iterator[None]:
    """`compose_plugins` gives a config with the chosen launcher and sweeper, and so their keys."""
    try:
        yield
    except MissingConfigException as error:
        group, _, name = (error.missing_cfg_file or "").rpartition("/")
        raise RlcoreError(no_such_option(group, name, error.options or ())) from None
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        message = first_lines(error)
        if unknown := re.match(r"Could not override '(hydra\..+)'", message):
            message = _no_such_key(unknown[1], compose_plugins())
        raise RlcoreError(message) from None


def first_lines(error: Exception) -> str:
    """The gist of one of Hydra's errors."""
    lines = f"{error}\n{error.__cause__ or ''}".strip().splitlines()
    return " ".join(lines[:2]) if lines[0].startswith(("Error ", "In ")) else lines[0]


def _no_such_key(key: str, cfg: DictConfig) -> str:
    group = "/".join(key.split(".")[:2])
    if cfg.hydra.runtime.choices.get(group) == "basic":
        other = f"{group}={_ALTERNATIVES[group]}"
        return f"{group}=basic has no key {key}. Choose another, such as {other}."
    return unknown_key(key, flattened(template_of(cfg)), "--cfg hydra")
