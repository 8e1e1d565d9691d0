"""Words each of Hydra's errors as one line that says what to type."""

import contextlib
import difflib
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from hydra.errors import HydraException, MissingConfigException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlcore.app.config.built_in import options
from rlcore.app.config.files import UserFiles
from rlcore.errors import RlcoreError
from rlcore.keys.tree import flattened
from rlcore.keys.validation import unknown_key


@contextlib.contextmanager
def explaining(files: UserFiles, compose_plugins: Callable[[], DictConfig]) -> Iterator[None]:
    """`compose_plugins` gives a config with the chosen launcher and sweeper, and so their keys."""
    try:
        yield
    except MissingConfigException as error:
        path = error.missing_cfg_file or ""
        group, _, name = path.rpartition("/") if path.startswith("hydra/") else path.partition("/")
        raise RlcoreError(no_such_option(files, group, name, error.options or ())) from None
    except RecursionError:
        raise RlcoreError("The defaults lists of your files name each other.") from None
    except (HydraException, OmegaConfBaseException, ValueError) as error:
        message = first_lines(error)
        if unknown := re.match(r"Could not override '(hydra\..+)'", message):
            message = _no_such_key(unknown[1], compose_plugins())
        raise RlcoreError(message) from None


def first_lines(error: Exception) -> str:
    """The gist of one of Hydra's errors."""
    lines = f"{error}\n{error.__cause__ or ''}".strip().splitlines()
    return " ".join(lines[:2]) if lines[0].startswith(("Error ", "In ")) else lines[0]


def no_such_option(files: UserFiles, group: str, name: str, known: Iterable[str] = ()) -> str:
    choices = sorted({*known, *files.list(group, None), *options(group)})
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


def _no_such_key(key: str, cfg: DictConfig) -> str:
    group = "/".join(key.split(".")[:2])
    if (choice := cfg.hydra.runtime.choices.get(group)) in ("basic", "grid"):
        example = "joblib" if choice == "basic" else "optuna"
        return f"{group}={choice} has no key {key}. Choose another, such as {group}={example}."
    keys: Any = OmegaConf.to_container(cfg)
    return unknown_key(key, flattened(keys), "--cfg hydra")
