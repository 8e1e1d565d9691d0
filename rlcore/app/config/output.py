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

from rlcore.app.config.built_in import built_in
from rlcore.app.config.composition import Composition, unresolved
from rlcore.app.config.overrides import Setting
from rlcore.distributed import is_first_rank, join_ranks
from rlcore.errors import RlcoreError
from rlcore.keys.tree import Tree, value_at
from rlcore.runs.restarts import Launch
from rlcore.secrets import WITHHELD, redacted
from rlcore.storage.folder import RunFolder
from rlcore.untrusted.places import holds_sweep


def slug(text: str, length: int = 60) -> str:
    """Text that can be part of a folder's name, and be typed back with no quotes."""
    return re.sub(r"[^\w.-]+", "-", text).strip("-.")[:length]


def pair_name(configs: list[Tree]) -> str:
    """Such as `ppo_lane`, leaving out whichever of the two differs among the configs."""
    algos = {config["algo"]["name"] for config in configs}
    envs = {_env_name(config["env"]) for config in configs}
    return "_".join(slug(names.pop()) for names in (algos, envs) if len(names) == 1) or "mixed"


def _env_name(env: Tree) -> str:
    """Those choices that take any env are named after its id."""
    is_general = built_in("env", env["name"]).get("id", "") is None
    return re.split(r"[:.]", env["id"])[-1] if is_general and env.get("id") else env["name"]


def name_job(composition: Composition, configs: list[Tree]) -> Setting:
    """Fill in `hydra.job.name: auto`."""
    job = composition.cfg.hydra.job
    job.name = pair_name(configs) if job.name == "auto" else job.name
    return Setting("hydra.job.name", job.name)


def folder_setting(composition: Composition, key: str, config: Tree) -> Path:
    """The value of a key such as `hydra.run.dir`, which may refer to any other."""
    try:
        with composition.as_job():
            text = str(OmegaConf.select(composition.cfg, key, throw_on_missing=True))
    except OmegaConfBaseException as error:
        raise RlcoreError(f"{key}: {str(error).splitlines()[0]}.") from None
    template = str(value_at(unresolved(composition.cfg), key.split(".")))
    folder = Path()
    for name in Path(text).expanduser().parts:
        # A secret such as a user's name may also stand in the path by chance.
        is_given = name in Path(template).parts or os.path.exists(folder / name)  # noqa: PTH110
        folder /= name if is_given else redacted(name, config).replace(WITHHELD, "secret")
    return folder


@contextlib.contextmanager
def output_folder(composition: Composition, kind: str, config: Tree) -> Iterator[Path]:
    """Create `hydra.<kind>.dir`, and remove it if it stays empty, as after a refusal.

    A folder that is named after the time is never shared with another.
    """
    if not is_first_rank():  # the others write nothing
        yield Path()
        return
    folder = folder_setting(composition, f"hydra.{kind}.dir", config)
    timed = _is_timed(composition, kind)
    new_parents = list(itertools.takewhile(lambda path: not path.exists(), folder.parents))
    new = timed or not folder.exists()
    try:
        folder = _make_unique(folder) if timed else folder
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise RlcoreError(f"Cannot create the folder {folder}: {error.strerror}.") from None
    if holds_sweep(folder) if kind == "run" else RunFolder(folder).holds_run():
        other = "sweep" if kind == "run" else "run"
        raise RlcoreError(f"{folder} holds a {other}. Give the {kind} a folder of its own.")
    try:
        yield folder
    finally:
        with contextlib.suppress(OSError):
            for path in [folder, *new_parents] * new:
                path.rmdir()


@contextlib.contextmanager
def run_folder(composition: Composition, config: Tree) -> Iterator[tuple[Path, bool]]:
    """A run's folder, and whether the same command began the run there before a restart."""
    launch = Launch(config)
    earlier = (
        launch.earlier_attempt(_folders_like(composition, config)) if is_first_rank() else None
    )
    if earlier := join_ranks().from_first(earlier):
        yield earlier, True
        return
    with output_folder(composition, "run", config) as folder, launch.marking(folder):
        yield folder, False


def _folders_like(composition: Composition, config: Tree) -> Iterator[Path]:
    """Those that `hydra.run.dir` may have named at any time."""
    folder = folder_setting(composition, "hydra.run.dir", config)
    if not _is_timed(composition, "run"):
        yield folder
        return
    pattern = re.sub(r"\d+", "*", glob.escape(str(folder)) + "0")  # `_make_unique` adds a number
    yield from map(Path, glob.glob(pattern))  # noqa: PTH207  (Path's takes no absolute pattern)


def _is_timed(composition: Composition, kind: str) -> bool:
    return "${now:" in str(unresolved(composition.cfg.hydra[kind]))


def _make_unique(folder: Path) -> Path:
    candidate, numbers = folder, itertools.count(2)
    while True:
        try:
            candidate.mkdir(parents=True)
        except FileExistsError:
            candidate = folder.with_name(f"{folder.name}-{next(numbers)}")
        else:
            return candidate
