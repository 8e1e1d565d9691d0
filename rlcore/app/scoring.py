"""Scores an agent on the env of its run, for `evaluate.py` and `rlcore.evaluate` alike."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import yaml
from omegaconf import OmegaConf

from rlcore.app.config.classes import schema_of
from rlcore.app.config.interpolation import resolved
from rlcore.app.config.overrides import as_tree
from rlcore.app.working_directory import allow_working_directory
from rlcore.errors import RlcoreError
from rlcore.keys.defaults import CONFIG_DIR, constructor_keys
from rlcore.keys.evaluate import EvaluateSettings
from rlcore.keys.tree import Tree, merged
from rlcore.keys.validation import validated

if TYPE_CHECKING:
    from rlcore.agents.base import Agent
    from rlcore.agents.origin import EnvFactory
    from rlcore.interfaces import BatchEnv
    from rlcore.runs.loading import SavedRun

Overrides = Mapping[str, Any] | Iterable[str] | None
_SCORING_KEYS = ("episodes", "seed", "greedy", "max_episode_steps", "env")


class Scoring:
    """How a run is to be played: as the user asks, and otherwise as the run was scored."""

    def __init__(self, run: "SavedRun", settings: EvaluateSettings, env_changes: Tree) -> None:
        stored = run.config["eval"]
        self.run = run
        self.seed = settings.seed
        self.episodes: int = settings.episodes or stored["episodes"]
        self.max_episode_steps: int = settings.max_episode_steps or stored["max_episode_steps"]
        choices = settings.greedy, stored["greedy"], run.agent.greedy
        self.greedy = next(choice for choice in choices if isinstance(choice, bool))
        with run.as_data():
            self.env_changes = _checked_env_changes(run.config["env"], env_changes)

    def scores(self) -> dict[str, Any]:
        """The fields of `eval` in summary.json."""
        from rlcore.evaluation.episodes import evaluate

        copies = self.run.evaluation_copies(self.episodes, self.env_changes)
        with self.env(copies) as env:
            played = evaluate(
                self.run.agent,
                env,
                self.episodes,
                self.seed,
                self.greedy,
                self.max_episode_steps,
                traced=False,
            )
        return played.summary()

    @contextlib.contextmanager
    def env(self, copies: int, **more_changes: Any) -> Iterator["BatchEnv"]:
        from rlcore.runs.process import ONE_RUN_AT_A_TIME, seeded_globals, torch_threads

        with (
            ONE_RUN_AT_A_TIME,
            self.run.as_data(),
            seeded_globals(self.seed),
            torch_threads(self.run.torch_threads),
        ):
            env = self.run.make_env(copies, **(self.env_changes | more_changes))
            with contextlib.closing(env):
                yield env


def checked_settings(typed: Tree) -> tuple[EvaluateSettings, Tree]:
    """The keys of `evaluate.py` with their defaults, and the changes to the env."""
    keys = yaml.safe_load((CONFIG_DIR / "evaluate.yaml").read_bytes()) | typed
    env_changes = keys.pop("env", {})
    if not isinstance(env_changes, dict):
        raise RlcoreError("A run is evaluated on its own env. Change its keys with env.KEY=VALUE.")
    checked = validated(EvaluateSettings, keys, neighbours=["env.opponent"])
    return EvaluateSettings(**checked), env_changes


def score_agent(
    agent: "Agent", keys: Tree, overrides: Overrides, env_factory: "EnvFactory | None"
) -> dict[str, Any]:
    """What `rlcore.evaluate` returns."""
    from rlcore.agents.base import Agent
    from rlcore.app.config.keywords import as_overrides
    from rlcore.runs.loading import SavedRun

    if not isinstance(agent, Agent):
        raise RlcoreError(f"{agent!r:.100} is no agent, run folder or checkpoint.")
    run = SavedRun(agent)
    if env_factory is not None:
        run.use_factory(env_factory)
    allow_working_directory()
    typed = resolved(OmegaConf.create(as_tree(as_overrides(keys, overrides or {}))))
    settings, env_changes = checked_settings(typed)
    for key in typed:
        if key not in _SCORING_KEYS:
            raise RlcoreError(f"{key} is a key of evaluate.py, and not of rlcore.evaluate.")
    return run.arguments.retrying(Scoring(run, settings, env_changes).scores)


def _checked_env_changes(node: Tree, changes: Tree) -> Tree:
    """The changes, with their declared types. A user's own class checks its keys itself."""
    if not changes:
        return changes
    schema = schema_of("env", node["_target_"])
    if schema.takes_any_key:
        return changes
    # Stored keys are not checked again: a path among them may lead nowhere by now.
    kept = [(key, Any, None) for key in schema.keys if key not in changes]
    settings = dataclasses.make_dataclass("Changes", kept, bases=(schema.settings,), kw_only=True)
    checked = validated(settings, merged(constructor_keys(node), changes), "env.")
    return {key: checked[key] for key in changes}
