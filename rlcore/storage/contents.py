"""What a checkpoint holds. Any change here raises `FORMAT`, and comes with a migration."""

from typing import Any, TypedDict

from rlcore.interfaces import State
from rlcore.keys.tree import Tree


class AgentCheckpoint(TypedDict):
    """All that acting needs. It is the whole of `best.pt`, and of a file from `agent.save`."""

    config: Tree  # without its secrets
    steps: int
    observation_space: State
    action_space: State
    env_from_factory: bool  # true if the env came from a Python function, which cannot be stored
    agent: State  # the weights and the normalisers
    greedy: bool  # whether the agent takes its best action, or samples one


class TrainingState(TypedDict):
    """How far one process has come."""

    algorithm: State  # its modules, learners, random stream and any replay
    attributes: State  # all its other attributes
    collector: State  # the envs, and the agent's memory and random streams in them
    monitor: State  # the episodes in progress, the times, and the evidence for findings
    evaluation_due: bool


class RankState(TypedDict):
    """What each process of a run has for itself."""

    agent: State
    training: TrainingState
    generators: State  # the global ones of Python, NumPy and PyTorch


class Checkpoint(AgentCheckpoint, RankState):
    """`last.pt`: the agent and the first rank's state, with all else that resuming needs."""

    other_ranks: list[RankState]
    scorer: State  # the evaluations so far
    env_attributes: dict[str, Any]  # what hooks have set on the training envs
    stopped_by: str | None  # the key that is ending the run before `total_steps`
