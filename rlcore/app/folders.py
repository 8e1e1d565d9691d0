"""Names the folders that runs and sweeps write to."""

import contextlib
import glob
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlcore.app.config.compose import Composed
from rlcore.app.config.interpolation import template_of
from rlcore.distributed import is_first_rank, join_ranks
from rlcore.errors import RlcoreError
from rlcore.keys.naming import pair_name
from rlcore.keys.spelling import literal
from rlcore.keys.tree import Tree, value_at
from rlcore.runs.restarts import Launch
from rlcore.secrets import WITHHELD, redacted
from rlcore.storage.folder import RunFolder
from rlcore.untrusted.places import holds_sweep


def name_job(composed: Composed, configs: list[Tree]) -> str:
    """Fill in `hydra.job.name: auto`, and return the name."""
    job = composed.cfg.hydra.job
    if job.name == "auto":
        job.name = pair_name(configs)
    return job.name


def folder_named_by(composed: Composed, key: str, config: Tree) -> Path:
    """The value of a key such as `hydra.run.dir`, which may refer to any other."""
    try:
        with composed.as_job():
            text = str(OmegaConf.select(composed.cfg, key, throw_on_missing=True))
    except OmegaConfBaseException as error:
        raise RlcoreError(f"{key}: {str(error).splitlines()[0]}.") from None
    template = str(value_at(template_of(composed.cfg), key.split(".")))
    folder = Path()
    for name in Path(text).expanduser().parts:
        # A secret such as a user's name may also stand in the path by chance.
        is_given = name in Path(template).parts or os.path.exists(folder / name)  # noqa: PTH110
        folder /= name if is_given else redacted(name, config).replace(WITHHELD, "secret")
    return folder


@contextlib.contextmanager
def output_folder(composed: Composed, kind: str, config: Tree) -> Iterator[Path]:
    """Create `hydra.<kind>.dir`, and remove it if it stays empty, as after a refusal.

    A folder that is named after the time is never shared with another.
    """
    if not is_first_rank():  # the others write nothing
        yield Path()
        return
    folder = folder_named_by(composed, f"hydra.{kind}.dir", config)
    timed = _is_timed(composed, kind)
    new_parents = list(itertools.takewhile(lambda path: not path.exists(), folder.parents))
    is_new = timed or not folder.exists()
    try:
        folder = make_unique(folder) if timed else folder
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RlcoreError(f"Cannot create the folder {folder}: {error.strerror}.") from None
    if kind == "run" and holds_sweep(folder):
        raise RlcoreError(f"{folder} holds a sweep. Give the run a folder of its own.")
    if kind == "sweep" and RunFolder(folder).holds_run():
        raise RlcoreError(f"{folder} holds a run. Give the sweep a folder of its own.")
    try:
        yield folder
    finally:
        if is_new:
            with contextlib.suppress(OSError):
                for path in (folder, *new_parents):
                    path.rmdir()


@contextlib.contextmanager
def run_folder(composed: Composed, config: Tree) -> Iterator[tuple[Path, bool]]:
    """A run's folder, and whether the same command began the run there before a restart."""
    launch = Launch(config)
    earlier = launch.earlier_attempt(_folders_like(composed, config)) if is_first_rank() else None
    if earlier := join_ranks().from_first(earlier):
        yield earlier, True
        return
    with output_folder(composed, "run", config) as folder, launch.marking(folder):
        yield folder, False


def config_in_folder(composed: Composed, config: Tree, folder: Path) -> Tree:
    """Tell Hydra's config where the output goes. Only a `config` that refers to that changes."""
    composed.cfg.hydra.runtime.output_dir = literal(str(folder.resolve()))
    template = template_of(composed.cfg)
    written = [template, template.pop("hydra")["job"]["env_set"]]
    return composed.config() if re.search(r"\$\{hydra[.:]", str(written)) else config


def _folders_like(composed: Composed, config: Tree) -> Iterator[Path]:
    """Those that `hydra.run.dir` may have named at any time."""
    folder = folder_named_by(composed, "hydra.run.dir", config)
    if not _is_timed(composed, "run"):
        yield folder
        return
    pattern = re.sub(r"\d+", "*", glob.escape(str(folder)) + "0")  # `make_unique` adds a number
    yield from map(Path, glob.glob(pattern))  # noqa: PTH207  (Path's takes no absolute pattern)


def _is_timed(composed: Composed, kind: str) -> bool:
    return "${now:" in str(template_of(composed.cfg.hydra[kind]))


def make_unique(folder: Path) -> Path:
    candidate, numbers = folder, itertools.count(2)
    while True:
        try:
            candidate.mkdir(parents=True)
        except FileExistsError:
            candidate = folder.with_name(f"{folder.name}-{next(numbers)}")
        else:
            return candidate
