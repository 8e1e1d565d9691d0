"""Starts a new run from a saved agent, as `init` asks."""

import copy
import json

import numpy as np

from rlcore.agents.base import Agent
from rlcore.errors import RlcoreError
from rlcore.keys.spelling import spelled
from rlcore.keys.tree import flattened
from rlcore.native.random import streams
from rlcore.runs.build import Config
from rlcore.runs.loading import SavedRun
from rlcore.spaces.sequences import DEFAULT_MAX_ITEMS


def start_from(saved: SavedRun, agent: Agent, config: Config) -> None:
    """Make `agent` the saved one. Its keys may differ as long as it still acts the same."""
    start, old = f"init={saved.path}", saved.agent
    for kind, before, now in (
        ("observation", old.observations.space, agent.observations.space),
        ("action", old.actions.space, agent.actions.space),
    ):
        if before != now:
            spaces = " ".join(f"{before!s:.200}, and this env's is {now!s:.200}".split())
            raise RlcoreError(f"{start} has the {kind} space {spaces}.")
    if (old.observations.layout, old.actions.layout) != (
        agent.observations.layout,
        agent.actions.layout,
    ):
        keys = {"max_items": DEFAULT_MAX_ITEMS, "units": {}, "depends_on": {}}
        typed = (f"'env.{k}={spelled(saved.config['env'].get(k, x))}'" for k, x in keys.items())
        raise RlcoreError(f"{start} read its spaces in another way: with {' '.join(typed)}.")
    if old.state_dict().keys() != agent.state_dict().keys() or old.value_based != agent.value_based:
        algos = saved.config["algo"]["name"], config["algo"]["name"]
        raise RlcoreError(
            f"{start} holds an agent of algo={algos[0]}, which algo={algos[1]} cannot train. "
            "PPO, A2C and REINFORCE can train one another's. "
            "So can DQN and PQN, with the same algo.dueling."
        )
    try:
        agent.load_state_dict(old.state_dict())
        fits = _act_alike(old, agent)
    except RlcoreError:
        fits = False
    if not fits:
        raise RlcoreError(
            f"{start} has another network: it was trained with {_differences(saved, config)}."
        )
    agent.greedy = old.greedy
    agent.episodes_restarted()


def _act_alike(first: Agent, second: Agent, count: int = 8) -> bool:
    """Weights can fit a network that computes something else, as with another activation."""
    space = copy.deepcopy(first.observations.padding.space)
    space.seed(0)
    obs = np.stack([first.observations.encode(space.sample()) for _ in range(count)])
    mask = np.ones((count, first.actions.layout.mask_width), bool)

    def answers(agent: Agent) -> np.ndarray:
        memory = agent.new_memory(count)
        if agent.value_based:
            values = agent.action_values(obs, mask, memory=memory)
            return np.argsort(values, axis=1, kind="stable")  # their scale is free to differ
        log_prob = np.zeros(count, np.float32)
        actions = agent.choose(obs, mask, streams(0, count), log_prob=log_prob, memory=memory)
        return np.column_stack([actions, log_prob])

    return np.allclose(answers(first), answers(second), rtol=1e-3, atol=1e-4, equal_nan=True)


def _differences(saved: SavedRun, config: Config) -> str:
    before, now = flattened(saved.config), flattened(config)
    changed = [key for key in before if key in now and before[key] != now[key]]
    if "network._target_" in changed:
        return f"network={before['network.name']}"
    keys = [key for key in changed if key.startswith(("network.", "normalize.observations"))]
    keys = keys or [key for key in changed if key.startswith("algo.")]
    typed = [
        f"{key}={json.dumps(before[key], separators=(',', ':'))}".replace('"', "") for key in keys
    ]
    return " ".join(typed) or "other code in its classes"
