"""Builds a run's parts from its config, which is plain data by now."""

import functools
import inspect
import os
from typing import Any

import psutil
import torch
from gymnasium import Space
from gymnasium.spaces import Box

from rlcore.agents.base import Agent
from rlcore.agents.origin import EnvFactory
from rlcore.algorithms.base import Algorithm
from rlcore.distributed import Ranks
from rlcore.errors import RlcoreError
from rlcore.interfaces import BatchEnv, ObservationLayout, Setup
from rlcore.keys.defaults import constructor_keys
from rlcore.keys.network import torso_keys
from rlcore.networks.sight import Torsos
from rlcore.secrets import unmarked
from rlcore.spaces import ObservationCodec
from rlcore.untrusted.targets import resolve

Config = dict[str, Any]

ALONE = Ranks()
WIDTH_WORTH_A_GPU = 512


def env_class(config: Config) -> Any:
    return resolve(config["env"]["_target_"], BatchEnv)


def build_env(
    config: Config, num_envs: int, factory: EnvFactory | None, changes: Config
) -> BatchEnv:
    keys = unmarked(_changed(constructor_keys(config["env"]), changes))
    if factory:
        keys["factory"] = factory
    return env_class(config)(num_envs, **keys)


def build_algorithm(config: Config) -> Algorithm:
    keys = unmarked(constructor_keys(config["algo"]))
    return resolve(config["algo"]["_target_"], Algorithm)(**keys)


def build_setup(
    config: Config, observations: Space, actions: Space, mdp: Any = None, ranks: Ranks = ALONE
) -> Setup:
    torso = resolve(config["network"]["_target_"], torch.nn.Module)
    make_torso = functools.partial(torso, **unmarked(torso_keys(config["network"])))
    layout = ObservationCodec(observations).layout
    large = _is_large(config, layout)
    return Setup(
        observation_space=observations,
        action_space=actions,
        gamma=config["gamma"],
        seed=config["seed"],
        num_envs=config["num_envs"] // ranks.count,
        total_steps=config["total_steps"],
        make_torso=Torsos(make_torso),
        normalize_observations=_standardises(config["normalize"]["observations"], observations),
        normalize_rewards=config["normalize"]["rewards"],
        device=_device(config["device"], large, ranks),
        threads=_threads(config["threads"], large, ranks),
        compiled=config["compiled"],
        precision=config["precision"],
        pretrained=bool(config["init"]),
        mdp=mdp,
        rank=ranks.rank,
        ranks=ranks.count,
        all_reduce=ranks.all_reduce,
        critic_only=config["network"].get("critic_only", ()),
        unstandardized=config["normalize"].get("skip", ()),
        pointers=config["network"].get("pointers") or {},
    )


def require_memory_is_used(config: Config, agent: Agent) -> None:
    """A table ignores the network, which would leave its user counting on a memory in vain."""
    torso: Any = resolve(config["network"]["_target_"], torch.nn.Module)
    if not hasattr(agent, "model") and "memory" in inspect.signature(torso.forward).parameters:
        raise RlcoreError(
            f"algo={config['algo']['name']} has no network, and so no memory. Use algo=ppo, a2c or "
            f"reinforce, or leave out network={config['network']['name']}."
        )


def torch_thread_count(config: Config, layout: ObservationLayout, ranks: Ranks = ALONE) -> int:
    """On small layers, handing work to more threads costs more than it saves."""
    if config["threads"] == "auto" and not _is_large(config, layout):
        return 1
    return _threads(config["threads"], True, ranks)


def _standardises(asked: bool | str, observations: Space) -> bool:
    """With "auto", not numbers that lie within -1..1: a board's rare cells would grow loud."""
    if asked != "auto":
        return bool(asked)
    parts = [leaf.space for leaf in ObservationCodec(observations).leaves]
    return any((p.low < -1).any() or (p.high > 1).any() for p in parts if isinstance(p, Box))


def _is_large(config: Config, layout: ObservationLayout) -> bool:
    """Whether arithmetic outweighs the cost of handing work to a GPU or to many threads."""
    hidden = config["network"].get("hidden")
    widest = max(hidden, default=0) if isinstance(hidden, list) else 0
    return bool(layout.images) or widest >= WIDTH_WORTH_A_GPU


def _device(asked: str, large: bool, ranks: Ranks) -> str:
    """The ranks of one machine take a GPU each. With "auto", all ranks do or none does."""
    sharing = ranks.local_count > 1
    if asked == "auto":
        (too_few,) = ranks.any(not large or torch.cuda.device_count() < ranks.local_count)
        asked = "cpu" if too_few else "cuda"
    if torch.device(asked).type == "cpu":
        return asked
    if sharing and asked != "cuda":
        raise RlcoreError(f"Processes cannot share device={asked}. Type device=cuda for one each.")
    device = f"cuda:{ranks.local_rank}" if sharing else asked
    if (torch.device(device).index or 0) >= torch.cuda.device_count():
        raise RlcoreError(f"device={device} is not available. Use device=cpu or device=auto.")
    return device


def _threads(asked: int | str, large: bool, ranks: Ranks) -> int:
    if isinstance(asked, int):
        return asked
    share = max(usable_cores() // ranks.local_count, 1)
    return share if large else min(share, 2)


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(allowed or 1, max(psutil.cpu_count(logical=False) or 1, 2))


def _changed(keys: Config, changes: Config) -> Config:
    result = dict(keys)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(keys.get(key), dict)
        result[key] = _changed(keys[key], value) if nested else value
    return result
