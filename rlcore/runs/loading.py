"""Opens a saved run in order to act."""

import contextlib
import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from rlcore.agents.base import Agent
from rlcore.agents.origin import EnvFactory, Origin
from rlcore.errors import RlcoreError
from rlcore.interfaces import BatchEnv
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
from rlcore.spaces import are_alike, space_from_data
from rlcore.storage.checkpoint import is_intact, read_checkpoint
from rlcore.storage.contents import AgentCheckpoint
from rlcore.storage.folder import RunFolder
from rlcore.untrusted.arguments import AGENT, ENV, StoredArguments, passed_on
from rlcore.untrusted.imports import as_data
from rlcore.untrusted.writes import watched

FACTORY_NEEDED = "This run's env came from a Python function, which a run cannot store."


class SavedRun:
    """An agent, with the means to build the env that its run is scored on."""

    def __init__(self, agent: Agent) -> None:
        origin = agent.require_origin()
        self.agent = agent
        self.config, self.steps, self.path = origin.config, origin.steps, origin.path
        self.arguments = origin.arguments
        self.env_from_factory, self.env_factory = origin.env_from_factory, origin.env_factory

    @property
    def env_class(self) -> type[BatchEnv]:
        with self.as_data():
            return env_class(self.config)

    @property
    def torch_threads(self) -> int:
        return torch_thread_count(self.config | {"threads": "auto"}, self.agent.observations.layout)

    def as_data(self) -> contextlib.AbstractContextManager[None]:
        """Within the block, no code that came with the run can be imported."""
        return as_data(self.path)

    def use_factory(self, env_factory: EnvFactory) -> None:
        """Make the env with this function, in place of the one that it was trained on."""
        if not callable(env_factory):
            raise RlcoreError("env should make a new env at each call, as in env=lambda: MyEnv().")
        if "factory" not in inspect.signature(self.env_class).parameters:
            name = self.config["env"]["name"]
            raise RlcoreError(f"A run on env={name} cannot take a function as its env.")
        self.env_factory = env_factory

    def env_keys(self, changes: Config) -> Config:
        """The keys of the env on which the run is scored, with `changes`."""
        keys = constructor_keys(self.config["env"])
        with self.as_data():
            variants = self.env_class.evaluation_variants(keys)
        return merged(keys, next(iter(variants.values())), changes)

    def evaluation_copies(self, episodes: int, changes: Config) -> int:
        """How many copies should play that many episodes."""
        keys = self.env_keys(changes)
        with self.as_data():
            if self.env_class.builds_indivisible(keys):  # as many as each process trained on
                return self.config["num_envs"] // self.agent.summary.get("processes", 1)
            return min(episodes, self.env_class.evaluation_copies(keys))

    def make_env(self, num_envs: int, /, **changes: Any) -> BatchEnv:
        """The env on which the run is scored, with `changes` to its keys."""
        from rlcore.runs import opponents  # which opens runs in its turn

        factory = None if "id" in changes else self.env_factory
        if self.env_from_factory and not factory and "id" not in changes:
            raise RlcoreError(
                f"{FACTORY_NEEDED} Name it with env.id=module:Class, or in Python give it again, "
                "as in rlcore.evaluate(run, env=...)."
            )
        require_secrets({"env": merged(self.config["env"], changes)})
        with self.as_data():
            if "opponent" in changes:
                opponent = opponents.named_opponent(self.config, changes)
            else:
                opponent = opponents.kept_opponent(self.config, self.path)
            config = self.config | {"env": self.config["env"] | self.env_keys(changes)}

            def build(config: Config) -> BatchEnv:
                return build_env(config, num_envs, factory, opponents.seated(opponent))

            typed = {"env": changes}
            env = self.arguments.retrying(lambda: self.arguments.build(build, config, ENV, typed))
        learned_on = self.agent.observations.space, self.agent.actions.space
        if not are_alike((env.observation_space, env.action_space), learned_on):
            env.close()
            raise RlcoreError(f"The spaces of {env.name} are not those that the agent learned on.")
        env.attach(self.agent)
        return env


def open_run(run: str | Path) -> SavedRun:
    """`run` is a run folder or a checkpoint file."""
    path = Path(run).expanduser()
    file = checkpoint_at(path)
    folder = RunFolder.around(path)
    readable = folder.config() if folder and folder.config_file.exists() else None
    saved = read_run(file, readable)
    config = saved["config"]
    arguments = StoredArguments(passed_on(config), folder.path if folder else None)
    with as_data(path), _undisturbed_globals():
        agent = arguments.retrying(lambda: _untrained_agent(saved, arguments))
    agent.load_state_dict(saved["agent"])
    agent.greedy = saved["greedy"]
    agent.origin = Origin(config, saved["steps"], path, arguments, saved["env_from_factory"])
    if folder:
        with contextlib.suppress(RlcoreError):  # the agent is whole without it
            agent.summary = folder.summary() or {}
    return SavedRun(agent)


def checkpoint_at(path: Path) -> Path:
    file = RunFolder(path).last if path.is_dir() else path
    if not file.is_file():
        problem = "holds no checkpoints/last.pt" if path.exists() else "does not exist"
        raise RlcoreError(f"Cannot load a run: {path} {problem}.")
    return file


def read_run(file: Path, readable: Config | None) -> AgentCheckpoint:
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
        _require_same_config(readable, saved["config"], file)
    return cast(AgentCheckpoint, saved)


def _require_same_config(readable: Config, stored: Config, file: Path) -> None:
    shown = flattened(without_secrets(readable))
    used = flattened(without_secrets(stored))
    for key in shown | used:
        if key.partition(".")[0] not in CHANGEABLE and shown.get(key) != used.get(key):
            raise RlcoreError(
                f"{key} in the run's config.yaml is not what {file} was trained with, which "
                f"is {used.get(key)!r:.200}. To train on with other settings, use init."
            )


def _untrained_agent(saved: AgentCheckpoint, arguments: StoredArguments) -> Agent:
    observations = space_from_data(saved["observation_space"])
    actions = space_from_data(saved["action_space"])

    def build(config: Config) -> Agent:
        agent = build_algorithm(config).build_agent(build_setup(config, observations, actions))
        watched(getattr(agent, "policy", None))  # an export runs a copy of it
        return agent

    # Acting should need no secret, since the weights are here.
    config = with_values(saved["config"], dict.fromkeys(withheld(saved["config"])))
    return arguments.build(build, config | {"device": "cpu"}, AGENT)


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
