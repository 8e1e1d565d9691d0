"""Opens a saved run in order to act."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rlcore.agents.base import Agent
from rlcore.errors import RlcoreError
from rlcore.interfaces import BatchEnv, State
from rlcore.keys.defaults import constructor_keys
from rlcore.keys.run import CHANGEABLE
from rlcore.keys.tree import flattened, merged
from rlcore.runs.build import (
    Config,
    build_algorithm,
    build_env,
    build_setup,
    env_class,
    torch_thread_count,
)
from rlcore.runs.process import ONE_RUN_AT_A_TIME, seeded_globals
from rlcore.secrets import require_secrets, with_values, withheld, without_secrets
from rlcore.spaces import space_from_data
from rlcore.storage.checkpoint import is_intact, read_checkpoint
from rlcore.storage.folder import RunFolder
from rlcore.untrusted.arguments import AGENT, ENV, StoredArguments, passed_on
from rlcore.untrusted.imports import as_data
from rlcore.untrusted.writes import watched

FACTORY_NEEDED = "This run's env came from a Python function, which a run cannot store."
_NOT_THE_AGENTS = {"format", "training", "scorer", "generators", "other_ranks", "opponent_weights"}


@dataclass(frozen=True)
class SavedRun:
    path: Path
    config: Config
    steps: int
    agent: Agent
    env_from_factory: bool
    stored: State  # the checkpoint, less what only resuming needs
    arguments: StoredArguments

    def evaluation_copies(self, episodes: int, changes: Config) -> int:
        """How many copies should play that many episodes."""
        with as_data(self.path):
            cls, keys = env_class(self.config), self.env_keys(changes)
            if cls.builds_indivisible(keys):  # as many as each process trained on
                return self.config["num_envs"] // self.agent.summary.get("processes", 1)
            return min(episodes, cls.evaluation_copies(keys))

    @property
    def torch_threads(self) -> int:
        return torch_thread_count(self.config | {"threads": "auto"}, self.agent.observations.layout)

    def env_keys(self, changes: Config) -> Config:
        """The keys of the env on which the run is scored, with `changes`."""
        keys = constructor_keys(self.config["env"])
        with as_data(self.path):
            scored = next(iter(env_class(self.config).evaluation_variants(keys).values()))
        return merged(keys, scored, changes)

    def make_env(self, num_envs: int, /, **changes: Any) -> BatchEnv:
        """The env on which the run is scored, with `changes` to its keys."""
        from rlcore.runs import opponents  # which opens runs in its turn

        if self.env_from_factory and "id" not in changes:
            raise RlcoreError(f"{FACTORY_NEEDED} Name it with env.id=module:Class.")
        require_secrets({"env": merged(self.config["env"], changes)})
        with as_data(self.path):
            if "opponent" in changes:
                opponent = opponents.named_opponent(self.config, changes)
            else:
                opponent = opponents.kept_opponent(self.config, self.path)
            config = self.config | {"env": self.config["env"] | self.env_keys(changes)}

            def build(config: Config) -> BatchEnv:
                return build_env(config, num_envs, None, opponents.seated(opponent))

            typed = {"env": changes}
            env = self.arguments.retrying(lambda: self.arguments.build(build, config, ENV, typed))
        if env.observation_space != self.agent.observations.space or (
            env.action_space != self.agent.actions.space
        ):
            env.close()
            raise RlcoreError(f"The spaces of {env.name} are not those that the agent learned on.")
        env.attach(self.agent)
        return env


def open_run(run: str | Path) -> SavedRun:
    path = Path(run).expanduser()
    file = checkpoint_at(path)
    folder = RunFolder.around(path)
    saved = read_run(file, folder.config() if folder and folder.config_file.exists() else None)
    config = saved["config"]
    # Acting should need no secret, since the weights are here.
    without = with_values(config, dict.fromkeys(withheld(config))) | {"device": "cpu"}
    arguments = StoredArguments(passed_on(config), folder.path if folder else None)
    with as_data(path), _undisturbed_globals():
        spaces = space_from_data(saved["observation_space"]), space_from_data(saved["action_space"])

        def build(config: Config) -> Agent:
            agent = build_algorithm(config).build_agent(build_setup(config, *spaces))
            watched(getattr(agent, "policy", None))  # an export runs a copy of it
            return agent

        agent = arguments.retrying(lambda: arguments.build(build, without, AGENT))
    agent.load_state_dict(saved["agent"])
    agent.greedy = saved["greedy"]
    with contextlib.suppress(RlcoreError):  # the agent is whole without it
        agent.summary = (folder and folder.summary()) or {}
    stored = {key: saved[key] for key in saved.keys() - _NOT_THE_AGENTS}
    return SavedRun(
        path, config, saved["steps"], agent, saved["env_from_factory"], stored, arguments
    )


def checkpoint_at(path: Path) -> Path:
    file = RunFolder(path).last if path.is_dir() else path
    if not file.is_file():
        problem = "holds no checkpoints/last.pt" if path.exists() else "does not exist"
        raise RlcoreError(f"Cannot load a run: {path} {problem}.")
    return file


def read_run(file: Path, readable: Config | None) -> State:
    """A checkpoint, provided that its config is the one that the user can read beside it."""
    try:
        saved = read_checkpoint(file)
    except RlcoreError as error:
        best = file.with_name("best.pt")
        if file.name != "last.pt" or not is_intact(best):
            raise
        raise RlcoreError(
            f"{error} The agent in {best} is whole: load that, or train on from it with init."
        ) from None
    if readable is not None:
        shown, used = (flattened(without_secrets(tree)) for tree in (readable, saved["config"]))
        for key in shown | used:
            if key.partition(".")[0] not in CHANGEABLE and shown.get(key) != used.get(key):
                raise RlcoreError(
                    f"{key} in the run's config.yaml is not what {file} was trained with, which "
                    f"is {used.get(key)!r:.200}. To train on with other settings, use init."
                )
    return saved


@contextlib.contextmanager
def _undisturbed_globals() -> Iterator[None]:
    """Building a network draws random weights. Seeding would upset a run in another thread."""
    if not ONE_RUN_AT_A_TIME.acquire(blocking=False):
        yield
        return
    try:
        with seeded_globals(0):
            yield
    finally:
        ONE_RUN_AT_A_TIME.release()
